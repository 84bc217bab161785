//! Estimates any metric of any cell from a run's scores.

use std::collections::{BTreeSet, HashMap};

use chorus_core::{Error, Probabilities, Result};
use chorus_eval::{Estimate, Evaluation, Metric, Resamples, Truth};
use chorus_events::Tally;
use chorus_record::{CLEAN, Cell, ScoreBlock, Scores};

use super::Settings;

type CellKey<'a> = (&'a str, &'a str, &'a str, Option<u64>);

fn key(cell: &Cell) -> CellKey<'_> {
    (
        &cell.system,
        &cell.backend,
        &cell.condition,
        cell.snr_db.map(|snr_db| (snr_db + 0.0).to_bits()),
    )
}

/// Make one for each run and keep the estimates: a difference between two of them
/// ([`Estimate::minus`]) is quick. Estimators of the same units with the same seed and number
/// of resamples give paired estimates, whatever the order of their rows and columns.
pub struct Estimator<'a> {
    pub(super) scores: &'a Scores,
    pub(super) truth: Truth,
    /// In the order of their first blocks.
    pub(super) cells: Vec<&'a Cell>,
    repeats: HashMap<CellKey<'a>, Vec<&'a ScoreBlock>>,
}

impl<'a> Estimator<'a> {
    pub fn new(scores: &'a Scores, settings: &Settings<'_>) -> Self {
        let (Settings { resamples, seed, .. }, rules) =
            (*settings, settings.rules(scores.classes.len()));
        let resamples = Resamples::with_recordings(
            scores.units.iter().map(|unit| unit.group.as_str()),
            scores.recordings.iter().map(|recording| recording.group.as_str()),
            resamples,
            seed,
        );
        let truth =
            Truth::new(rules, scores.units.iter().map(|unit| unit.labels.as_slice()), resamples);
        let (mut cells, mut repeats) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for block in &scores.blocks {
            let repeats = repeats.entry(key(&block.cell)).or_default();
            if repeats.is_empty() {
                cells.push(&block.cell);
            }
            repeats.push(block);
        }
        Self { scores, truth, cells, repeats }
    }

    /// An estimator for `other`, with the positive class found there by its name.
    pub fn for_scores(&self, other: &'a Scores, settings: &Settings<'_>) -> Self {
        let name = self.class_name(self.truth.rules().positive);
        let positive = other.classes.iter().position(|class| class == name).or(settings.positive);
        Self::new(other, &Settings { positive, ..*settings })
    }

    /// `None` if the run has no such cell, or did not count the events that `metric` needs.
    pub fn estimate(&self, cell: &Cell, metric: Metric) -> Option<Estimate> {
        (self.repeats.contains_key(&key(cell)) && self.scores.can_give(metric))
            .then(|| self.evaluate(cell, &self.truth).estimate(metric))
    }

    /// Refuses to pair runs that differ in their clips, windows, groups or labels.
    pub fn check_pairs_with(&self, other: &Self) -> Result<()> {
        let (ours, theirs) = (self.sorted_units(), other.sorted_units());
        let cause = match ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs) {
            Some((ours, theirs)) if ours.0 == theirs.0 => {
                format!("they window, group or label {} differently", ours.0)
            }
            Some((ours, theirs)) => format!("they differ at {}", ours.0.min(theirs.0)),
            None if ours.len() != theirs.len() => {
                format!("one has {} rows and the other {}", ours.len(), theirs.len())
            }
            None => return self.check_events_pair_with(other),
        };
        Err(Error::input(format!("the two runs did not score the same clips: {cause}"))
            .help("run both on the same dataset and split"))
    }

    fn check_events_pair_with(&self, other: &Self) -> Result<()> {
        let (ours, theirs) = (self.sorted_recordings(), other.sorted_recordings());
        if ours.is_empty() || theirs.is_empty() {
            return Ok(());
        }
        let Some((file, ..)) = ours.symmetric_difference(&theirs).next() else { return Ok(()) };
        Err(Error::input(format!(
            "the two runs did not score the same events: their [events] tables differ, or the times of the labels of {file}"
        ))
        .help("run both with the same labels and the same [events]; --no-gates makes a new baseline"))
    }

    /// Each recording's file and group, with what stands for its true events and the criteria.
    fn sorted_recordings(&self) -> BTreeSet<(&str, &str, u32)> {
        let tallies = self.scores.blocks.iter().take(1).flat_map(|block| &block.tallies);
        let both = self.scores.recordings.iter().zip(tallies);
        both.map(|(own, tally)| (&*own.file, &*own.group, tally.truth_hash)).collect()
    }

    /// Each unit's file, start in milliseconds, group and labels.
    fn sorted_units(&self) -> Vec<(&str, Option<i64>, &str, Vec<&str>)> {
        let mut units = Vec::new();
        for unit in &self.scores.units {
            let mut labels: Vec<&str> =
                unit.labels.iter().map(|label| self.class_name(*label)).collect();
            labels.sort_unstable();
            units.push((
                unit.file.as_str(),
                unit.window.map(|span| (span.start * 1e3).round() as i64),
                unit.group.as_str(),
                labels,
            ));
        }
        units.sort_unstable();
        units
    }

    /// One matrix for each repeat; none if the run has no such cell.
    pub(super) fn repeats(&self, cell: &Cell) -> Vec<&'a Probabilities> {
        self.blocks(cell).map(|block| &block.scores).collect()
    }

    /// Each repeat's; none unless events are scored.
    pub(super) fn tallies(&self, cell: &Cell) -> Vec<&'a [Tally]> {
        self.blocks(cell).map(|block| &block.tallies[..]).filter(|own| !own.is_empty()).collect()
    }

    fn blocks(&self, cell: &Cell) -> impl Iterator<Item = &'a ScoreBlock> + use<'a> {
        self.repeats.get(&key(cell)).cloned().unwrap_or_default().into_iter()
    }

    /// `truth` is this estimator's, or a slice of it.
    pub(super) fn evaluate<'b>(&'b self, cell: &Cell, truth: &'b Truth) -> Evaluation<'b> {
        let clean = Cell { condition: CLEAN.to_owned(), snr_db: None, ..cell.clone() };
        Evaluation::new(truth, self.repeats(cell))
            .with_events(self.tallies(cell))
            .against(self.repeats(&clean).first().copied())
    }

    /// No answer is an empty cell, which no class can be mistaken for.
    pub(super) fn answer_name(&self, answer: Option<usize>) -> &'a str {
        answer.map_or("", |class| self.class_name(class))
    }

    /// A binary dataset need not have a name for its negatives.
    pub(super) fn class_name(&self, class: usize) -> &'a str {
        self.scores.classes.get(class).map_or("other", String::as_str)
    }
}
