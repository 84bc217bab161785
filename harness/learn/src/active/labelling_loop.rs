//! One strategy's labelling loop on one seed, with the true labels as the labeller.

use std::collections::HashMap;

use chorus_core::Result;
use chorus_infer::Observer;
use chorus_record::SeedRoundRow;

use super::split::SimulationSplit;
use super::strategy::probability;
use super::{ActiveLearner, ActiveLearningSpec, Mode, Strategy};

const DEFAULT_MIN_GAIN: f64 = 0.01;

pub(super) struct LabellingLoop<'a> {
    pub spec: &'a ActiveLearningSpec,
    pub split: &'a SimulationSplit,
    /// Counts from 1.
    pub seed: usize,
    pub threshold: f32,
}

impl LabellingLoop<'_> {
    pub fn run(
        &self,
        mut learner: ActiveLearner<'_>,
        observer: &dyn Observer,
    ) -> Result<Vec<SeedRoundRow>> {
        let Self { spec, split, .. } = self;
        let truth: HashMap<usize, bool> = split.pool.iter().copied().collect();
        let mut unlabelled: Vec<usize> = split.pool.iter().map(|(item, _)| *item).collect();
        let mut known = split.start.clone();
        let mut rows = Vec::new();
        for round in 0..=spec.rounds {
            let is_tested = !split.test.is_empty();
            if is_tested || (learner.strategy != Strategy::Random && round < spec.rounds) {
                learner.learn(&known, &unlabelled)?;
            }
            let picked = &known[split.start.len()..];
            let found = picked.iter().filter(|(_, is_positive)| *is_positive).count();
            rows.push(SeedRoundRow {
                system: learner.strategy.to_string(),
                seed: self.seed,
                round,
                pool: split.pool.len(),
                pool_positives: split.pool_positives(),
                labelled: picked.len(),
                found,
                enrichment: found as f64 / (picked.len() as f64 * split.prevalence()),
                f1: if is_tested { self.f1(&mut learner)? } else { f64::NAN },
            });
            if round == spec.rounds || unlabelled.is_empty() || has_levelled_off(spec, &rows) {
                break;
            }
            let batch = learner.pick(&mut unlabelled, spec.batch)?;
            known.extend(batch.into_iter().map(|item| (item, truth[&item])));
            observer.check_cancelled()?;
            observer.advance(1);
        }
        observer.advance((spec.rounds + 1 - rows.len()) as u64);
        Ok(rows)
    }

    fn f1(&self, learner: &mut ActiveLearner<'_>) -> Result<f64> {
        let items: Vec<usize> = self.split.test.iter().map(|(item, _)| *item).collect();
        let logits = learner.logits(&items)?;
        let predictions = logits.rows().map(|logits| {
            logits.iter().map(|logit| probability(*logit)).sum::<f64>() / logits.len() as f64
                >= f64::from(self.threshold)
        });
        Ok(f1_at(
            self.split.prevalence(),
            predictions.zip(self.split.test.iter().map(|(_, is_positive)| *is_positive)),
        ))
    }
}

/// F1 as it would be if this share of the clips were positive. Each answer is a prediction and the truth.
fn f1_at(prevalence: f64, answers: impl Iterator<Item = (bool, bool)>) -> f64 {
    let mut counts = [[0.0; 2]; 2];
    answers
        .for_each(|(predicted, truth)| counts[usize::from(truth)][usize::from(predicted)] += 1.0);
    let [false_positive_rate, recall] =
        counts.map(|[negative, positive]| positive / (negative + positive));
    2.0 * prevalence * recall
        / (prevalence * (1.0 + recall) + (1.0 - prevalence) * false_positive_rate)
}

/// Whether the last `patience` rounds found nothing, or did not raise the best F1 by `min_gain`.
fn has_levelled_off(spec: &ActiveLearningSpec, rows: &[SeedRoundRow]) -> bool {
    let (before, recent) = rows.split_at(rows.len().saturating_sub(spec.patience));
    let best = |rows: &[SeedRoundRow], figure: fn(&SeedRoundRow) -> f64| {
        rows.iter().map(figure).fold(f64::MIN, f64::max)
    };
    let gain = |figure| best(recent, figure) - best(before, figure);
    match spec.mode {
        Mode::Search => gain(|row| row.found as f64) == 0.0,
        Mode::Label => gain(|row| row.f1) < spec.min_gain.unwrap_or(DEFAULT_MIN_GAIN),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn f1_is_the_usual_one_at_the_clips_own_prevalence_and_falls_with_rarity() {
        let answers = || {
            [((true, true), 3), ((false, true), 1), ((true, false), 2), ((false, false), 14)]
                .into_iter()
                .flat_map(|(answer, count)| vec![answer; count])
        };
        assert!((f1_at(0.2, answers()) - 6.0 / 9.0).abs() < 1e-12);
        // Ten times the negatives give ten times the false alarms.
        assert!((f1_at(4.0 / 164.0, answers()) - 6.0 / 27.0).abs() < 1e-12);
    }

    #[test]
    fn each_mode_stops_when_its_own_figure_levels_off() {
        let history = [(0, 0.2), (3, 0.5), (4, 0.505), (6, 0.4), (6, 0.7), (6, 0.9)];
        let rows = history.map(|(found, f1)| SeedRoundRow { found, f1, ..SeedRoundRow::default() });
        let last_round = |mode| {
            let spec = ActiveLearningSpec { mode, patience: 2, ..ActiveLearningSpec::default() };
            (0..rows.len()).find(|round| has_levelled_off(&spec, &rows[..=*round]))
        };
        assert_eq!([Mode::Label, Mode::Search].map(last_round), [Some(3), Some(5)]);
    }
}
