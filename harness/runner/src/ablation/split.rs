//! The recordings that an ablation scores or tunes on, with every model's window scores.

use std::collections::{BTreeSet, HashMap};

use chorus_core::Seed;
use chorus_eval::{Metric, Resamples, Truth};
use chorus_events::Criteria;
use chorus_infer::scoring::Tracks;
use chorus_infer::units::Units;
use chorus_record::Unit;

use crate::Plan;

#[derive(Clone, Copy)]
pub struct ScoredSplit<'a> {
    /// By recording.
    pub units: &'a [Units],
    pub tracks: &'a Tracks,
    /// `None` unless events are scored.
    pub criteria: Option<Criteria>,
}

impl<'a> ScoredSplit<'a> {
    pub fn of((units, tracks): &'a (Vec<Units>, Tracks), plan: &Plan, metrics: &[Metric]) -> Self {
        let has_events = metrics.iter().any(|metric| metric.judges_events());
        Self { units, tracks, criteria: has_events.then(|| plan.suite.events.unwrap_or_default()) }
    }

    /// The group of each recording whose events are scored.
    fn recording_groups(&self) -> impl Iterator<Item = &str> {
        self.units.iter().filter(|_| self.criteria.is_some()).map(|units| units.group.as_str())
    }

    pub fn rows(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().flat_map(|units| &units.units)
    }

    pub fn truth(&self, Plan { suite, dataset, .. }: &Plan, resamples: usize) -> Truth {
        let rules = chorus_infer::units::rules_of(dataset, suite.threshold);
        let resamples = Resamples::with_recordings(
            self.rows().map(|unit| unit.group.as_str()),
            self.recording_groups(),
            resamples,
            Seed(suite.seed),
        );
        Truth::new(rules, self.rows().map(|unit| unit.labels.as_slice()), resamples)
    }

    /// Each row's fold, and then each recording's if events are scored. Groups are dealt out in a seeded order, so none spans two folds.
    pub fn folds(&self, count: usize, seed: Seed) -> Vec<usize> {
        let each = || self.rows().map(|unit| unit.group.as_str()).chain(self.recording_groups());
        let groups: BTreeSet<&str> = each().collect();
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_cached_key(|group| seed.derive("folds").derive(group).0);
        let places: HashMap<&str, usize> = groups.into_iter().zip(0..).collect();
        each().map(|group| places[group] % count).collect()
    }
}

/// The minimum number of ensembles in one parallel task. On a large split they are scored one at a
/// time, each using all threads, so that memory does not grow with the number of cores.
pub fn configs_per_task(truth: &Truth) -> usize {
    const MAX_SCORES_PER_THREAD: usize = 500_000;
    if truth.row_count() * truth.rules().classes > MAX_SCORES_PER_THREAD { usize::MAX } else { 1 }
}
