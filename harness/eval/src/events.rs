//! Each event metric on one system's tallies.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use chorus_events::{ClassTally, Counts, Psds, Scenario, Tally};

use crate::disagreements::{GroupOutcomes, fingerprint};
use crate::estimate::{Estimate, SampleSize, Scale};
use crate::formula::{ClassCounts, Formula, GroupSum};
use crate::lanes::Number;
use crate::{Metric, Truth};

const HOUR: f64 = 3600.0;

/// PSDS overall, and for each class that has true events.
type Areas = (Estimate, BTreeMap<usize, Estimate>);

/// One system's tallies in one trial.
pub struct EventRepeat<'a> {
    truth: &'a Truth,
    /// The truth's recordings, each with its group, in the order of the groups.
    recordings: Vec<(u32, &'a Tally)>,
    /// By scenario.
    areas: [OnceLock<Areas>; 2],
}

impl<'a> EventRepeat<'a> {
    /// `tallies` has one for each recording of the truth's resamples.
    pub fn new(truth: &'a Truth, tallies: &'a [Tally]) -> Self {
        let recordings = truth.recordings.iter().map(|&(group, place)| (group, &tallies[place]));
        Self { truth, recordings: recordings.collect(), areas: Default::default() }
    }

    /// The classes that are true or detected somewhere, with repeats.
    pub fn classes(&self) -> impl Iterator<Item = usize> {
        let own = self.tallies(None).map(|(_, own)| own);
        own.filter(|own| own.events.actual + own.events.detected > 0).map(|own| own.class)
    }

    pub fn true_events(&self, class: usize) -> usize {
        self.sum(Some(class), |own| own.events.actual).total() as usize
    }

    /// For one class, or for all together.
    pub fn estimate(&self, metric: Metric, class: Option<usize>) -> Estimate {
        let resamples = &self.truth.resamples;
        let sum = |amount: &dyn Fn(&ClassTally) -> u32| self.sum(class, amount);
        let counts = |own: &ClassTally| match metric {
            Metric::SegmentPrecision | Metric::SegmentRecall | Metric::SegmentF1 => own.segments,
            Metric::OverlapRecall => Counts { hits: own.found, ..own.events },
            _ => own.events,
        };
        let hits = || sum(&|own| counts(own).hits);
        let actual = || sum(&|own| counts(own).actual);
        let detected = || sum(&|own| counts(own).detected);
        // Each system's precision and F1 divide by a total of its own.
        let with_fingerprints = |estimate| {
            let prints = self.tallies(class).map(|(group, own)| {
                let Counts { actual, detected, hits } = counts(own);
                let counts = [own.class as u32, actual, detected, hits].map(u64::from);
                (group, if actual + detected > 0 { fingerprint(counts.into_iter()) } else { 0.0 })
            });
            let outcomes = GroupOutcomes::fingerprints(GroupSum::from_iter(prints).terms());
            Estimate { outcomes, ..estimate }
        };
        match metric {
            Metric::EventRecall | Metric::SegmentRecall | Metric::OverlapRecall => {
                resamples.share_of(&hits(), &actual())
            }
            Metric::EventPrecision | Metric::SegmentPrecision => {
                let estimate = resamples.share_of(&hits(), &detected());
                let has_events = actual().total() > 0.0;
                with_fingerprints(if has_events { estimate.or_zero() } else { estimate })
            }
            Metric::EventF1 | Metric::SegmentF1 => {
                let either =
                    sum(&|own| counts(own).actual + counts(own).detected - counts(own).hits);
                let size = SampleSize::of(&either);
                let counts = ClassCounts { hits: hits(), either, ..ClassCounts::default() };
                with_fingerprints(resamples.estimate(&Formula::F1(&counts), Scale::F1, size))
            }
            Metric::FalseAlarmsPerHour => {
                let hours = self.recordings.iter().map(|(group, own)| (*group, own.seconds / HOUR));
                resamples.rate_of(&sum(&|own| own.false_alarms), &hours.collect())
            }
            _ => match (metric.scenario().and_then(|scenario| self.areas(scenario)), class) {
                (Some((overall, _)), None) => overall.clone(),
                (Some((_, own)), Some(class)) if own.contains_key(&class) => own[&class].clone(),
                _ => Estimate::undefined(),
            },
        }
    }

    /// One class's tallies, or every class's, each with its group.
    fn tallies(&self, class: Option<usize>) -> impl Iterator<Item = (u32, &'a ClassTally)> {
        self.recordings.iter().flat_map(move |&(group, tally)| {
            tally.of_class_or_all(class).iter().map(move |own| (group, own))
        })
    }

    fn sum(&self, class: Option<usize>, amount: impl Fn(&ClassTally) -> u32) -> GroupSum {
        self.tallies(class).map(|(group, own)| (group, amount(own).into())).collect()
    }

    /// `None` if the tallies were not made for this scenario.
    fn areas(&self, scenario: Scenario) -> Option<&Areas> {
        if !self.recordings.iter().all(|(_, tally)| tally.scenarios.contains(&scenario)) {
            return None;
        }
        // Parallel work inside `get_or_init` could steal a task that waits for this very cell.
        let cell = &self.areas[scenario as usize];
        if cell.get().is_none() {
            _ = cell.set(self.resample(scenario));
        }
        cell.get()
    }

    fn resample(&self, scenario: Scenario) -> Areas {
        let (groups, tallies): (Vec<u32>, Vec<&Tally>) = self.recordings.iter().copied().unzip();
        let (psds, resamples) = (Psds::new(&tallies, scenario), &self.truth.resamples);
        let blocks = resamples.each_block(&groups, |weights| psds.resampled(weights));
        let prints = self.recordings.iter().map(|(group, tally)| {
            (*group, fingerprint([u64::from(tally.scores_hash)].into_iter()))
        });
        let outcomes = GroupOutcomes::fingerprints(GroupSum::from_iter(prints).terms());
        let estimate = |value, step, mut replicates: Vec<f32>, size| {
            replicates.truncate(resamples.count());
            let (scale, outcomes) = (Scale::Area { step }, outcomes.clone());
            Estimate { value, corrected: value, replicates, scale, size, outcomes }
        };

        let events: BTreeMap<usize, GroupSum> = psds
            .classes()
            .map(|(class, _)| (class, self.sum(Some(class), |own| own.joined_events)))
            .collect();
        let steps = psds.class_steps();
        let of_class = |(place, (class, value)): (usize, (usize, f64))| {
            let replicates = blocks.iter().flat_map(|block| block.classes[place]).collect();
            (class, estimate(value, steps[place], replicates, SampleSize::of(&events[&class])))
        };
        let totals: BTreeMap<usize, f64> =
            events.iter().map(|(class, events)| (*class, events.total())).collect();
        let influences = self.tallies(None).map(|(group, own)| {
            (group, f64::from(own.joined_events).over(*totals.get(&own.class).unwrap_or(&0.0)))
        });
        let size = SampleSize::balanced(events.values(), &influences.collect());
        let overall = blocks.iter().flat_map(|block| block.overall).collect();
        (
            estimate(psds.value(), psds.step(), overall, size),
            psds.classes().enumerate().map(of_class).collect(),
        )
    }
}
