//! The recordings that an ablation scores or tunes on, with every model's window scores.

use std::collections::{BTreeSet, HashMap};

use chorus_core::{Result, Seed};
use chorus_dataset::Recordings;
use chorus_eval::{Resamples, Truth};
use chorus_infer::conditions::Conditions;
use chorus_infer::scoring::Tracks;
use chorus_infer::units::Units;
use chorus_record::{Run, Unit};

use crate::Plan;
use crate::evaluate::Evaluation;

#[derive(Clone, Copy)]
pub struct ScoredSplit<'a> {
    /// By recording.
    pub units: &'a [Units],
    pub tracks: &'a Tracks,
}

impl<'a> ScoredSplit<'a> {
    pub fn of((units, tracks): &'a (Vec<Units>, Tracks)) -> Self {
        Self { units, tracks }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().flat_map(|units| &units.units)
    }

    pub fn truth(&self, Plan { suite, dataset, .. }: &Plan, resamples: usize) -> Truth {
        let rules = chorus_infer::units::rules_of(dataset, suite.threshold);
        let resamples = Resamples::new(
            self.rows().map(|unit| unit.group.as_str()),
            resamples,
            Seed(suite.seed),
        );
        Truth::new(rules, self.rows().map(|unit| unit.labels.as_slice()), resamples)
    }

    /// Each row's fold. Groups are dealt out in a seeded order, so none spans two folds.
    pub fn folds(&self, count: usize, seed: Seed) -> Vec<usize> {
        let groups: BTreeSet<&str> = self.rows().map(|unit| unit.group.as_str()).collect();
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_cached_key(|group| seed.derive("folds").derive(group).0);
        let places: HashMap<&str, usize> = groups.into_iter().zip(0..).collect();
        self.rows().map(|unit| places[unit.group.as_str()] % count).collect()
    }
}

/// What [`ScoredSplit::of`] takes, for clean audio.
pub fn score(
    evaluation: &Evaluation<'_>,
    recordings: &Recordings,
    run: &mut Run,
) -> Result<(Vec<Units>, Tracks)> {
    let (dataset, conditions) = (&evaluation.plan.dataset, Conditions::clean());
    let scorer = evaluation.classifiers.scorer(&conditions, dataset.channel);
    let scored =
        scorer.score_dataset(dataset, recordings, &mut run.info, |recording, facts, tracks| {
            (Units::of(dataset, recording, facts.seconds), tracks)
        })?;
    let skipped = scored.skipped.iter().map(|file| format!("skipped {}", file.cause.message()));
    run.info.warnings.extend(skipped);
    let (units, tracks): (_, Vec<_>) = scored.kept.into_iter().unzip();
    Ok((units, Tracks::join(tracks)))
}

/// The minimum number of ensembles in one parallel task. On a large split they are scored one at a
/// time, each using all threads, so that memory does not grow with the number of cores.
pub fn configs_per_task(truth: &Truth) -> usize {
    const MAX_SCORES_PER_THREAD: usize = 500_000;
    if truth.row_count() * truth.rules().classes > MAX_SCORES_PER_THREAD { usize::MAX } else { 1 }
}
