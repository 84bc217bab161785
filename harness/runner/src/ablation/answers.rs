//! All that one ensemble says of a split.

use chorus_core::{Probabilities, Seed};
use chorus_eval::{Estimate, Evaluation, Metric, Truth};
use chorus_events::{Criteria, Reference, Tally, Timeline};
use rayon::prelude::*;

use crate::events::EventCounter;

#[derive(Clone)]
pub struct Answers {
    /// One for each unit, in the run's columns.
    pub rows: Probabilities,
    /// One for each recording, with its true events. Empty unless events are scored.
    pub timelines: Vec<(Timeline, Reference)>,
    pub criteria: Criteria,
}

impl Answers {
    pub fn estimates(&self, truth: &Truth, metrics: &[Metric]) -> Vec<Estimate> {
        let counter = EventCounter::new(metrics, self.criteria, truth.rules().threshold);
        let tallies: Vec<Tally> = counter.map_or_else(Vec::new, |counter| {
            self.timelines
                .par_iter()
                .map(|(own, reference)| counter.tally(own, reference))
                .collect()
        });
        let evaluation = Evaluation::new(truth, [&self.rows]).with_events([&tallies[..]]);
        metrics.iter().map(|metric| evaluation.estimate(*metric)).collect()
    }

    /// Takes `other`'s answer wherever `is_taken` holds. It is asked for the rows, and then for the
    /// recordings by the numbers that follow.
    pub fn take_from(&mut self, other: Self, is_taken: impl Fn(usize) -> bool) {
        let count = self.rows.row_count();
        for row in (0..count).filter(|row| is_taken(*row)) {
            self.rows.copy_row(row, &other.rows, row);
        }
        for (place, timeline) in other.timelines.into_iter().enumerate() {
            if is_taken(count + place) {
                self.timelines[place] = timeline;
            }
        }
    }

    /// A chance baseline with the same distribution of scores: the rows in a seeded random order.
    /// A timeline gets another's scores from a random time on, so that its events keep their lengths.
    pub fn shuffled(&self, seed: Seed) -> Self {
        let order = |count: usize| {
            let mut order: Vec<usize> = (0..count).collect();
            order.sort_by_cached_key(|place| seed.nth(*place).0);
            order.into_iter().enumerate()
        };
        let mut shuffled = self.clone();
        for (row, from) in order(self.rows.row_count()) {
            shuffled.rows.copy_row(row, &self.rows, from);
        }
        for (place, from) in order(self.timelines.len()) {
            let (own, other) = (&mut shuffled.timelines[place].0, &self.timelines[from].0.scores);
            let skipped = seed.derive("time").nth(place).0 as usize % other.row_count().max(1);
            for (row, from) in own.scores.rows_mut().zip(other.rows().cycle().skip(skipped)) {
                row.copy_from_slice(from);
            }
        }
        shuffled
    }
}
