//! What follows from the systems' timelines on clean audio: recall against false alarms, and
//! warnings of figures that say more about a system's windows than about its answers.

use chorus_eval::Metric;
use chorus_events::{
    OperatingPoint, Reference, Timeline, drop_unused_thresholds, operating_points_by_class, pooled,
    recall_curve,
};
use chorus_record::{Cell, EventCurveRow, Scores};
use rayon::prelude::*;

use super::Evaluation;
use crate::figures::Slicing;

/// A curve keeps a corner for each rise in recall of this size.
const RECALL_STEP: f64 = 0.005;
/// A system that hears less of the audio than this is warned of.
const MIN_HEARD_SHARE: f64 = 0.95;

/// The true events, and the scores over time on clean audio. Empty unless events are scored.
#[derive(Default)]
pub struct Timelines {
    /// By recording.
    pub references: Vec<Reference>,
    /// By evaluated system, then by recording.
    pub systems: Vec<Vec<Timeline>>,
}

impl Timelines {
    pub fn of_system(&self, system: usize) -> Vec<(&Timeline, &Reference)> {
        self.systems[system].iter().zip(&self.references).collect()
    }

    fn seconds(&self) -> f64 {
        self.references.iter().map(Reference::seconds).sum()
    }
}

/// Keeps of PSDS's counts what the run's figures, and later comparisons with it, can use.
pub(super) fn compact(scores: &mut Scores, slicings: &[Slicing]) {
    let mut slices = Vec::new();
    for slicing in slicings {
        let values = &slicing.values[scores.units.len()..];
        let mut places: Vec<usize> = (0..values.len()).collect();
        places.sort_by_key(|place| &values[*place]);
        slices.extend(places.chunk_by(|a, b| values[*a] == values[*b]).map(<[usize]>::to_vec));
    }
    let blocks = scores.blocks.par_iter_mut();
    blocks.for_each(|block| drop_unused_thresholds(&mut block.tallies, &slices));
}

impl Evaluation<'_> {
    pub(super) fn event_curves(
        &self,
        timelines: &Timelines,
        scores: &Scores,
    ) -> Vec<EventCurveRow> {
        let classes: Vec<usize> = self.plan.dataset.event_classes().collect();
        let count = |class: &usize| timelines.references.iter().map(|own| own.count(*class)).sum();
        let events: Vec<usize> = classes.iter().map(count).collect();
        let hours = timelines.seconds() / 3600.0;
        let clean = scores.blocks.iter().step_by(self.plan.conditions.trials.len());
        let mut rows = Vec::new();
        for (system, block) in clean.enumerate().take(timelines.systems.len()) {
            let points = operating_points_by_class(&timelines.of_system(system), &classes);
            rows.extend(curve(&block.cell, "", &pooled(&points), events.iter().sum(), hours));
            for ((class, points), events) in classes.iter().zip(&points).zip(&events) {
                rows.extend(curve(&block.cell, &scores.classes[*class], points, *events, hours));
            }
        }
        rows
    }

    pub(super) fn event_warnings(&self, timelines: &Timelines) -> Vec<String> {
        use Metric::{EventF1, EventPrecision, EventRecall};
        let has_collar = |metric: &Metric| matches!(metric, EventPrecision | EventRecall | EventF1);
        let collar = self.plan.suite.events.unwrap_or_default().collar_seconds;
        let mut warnings = Vec::new();
        for (entry, own) in self.evaluated.iter().zip(&timelines.systems) {
            let name = &entry.system.name;
            // Trimming leaves out silence on purpose, and a list leaves out what it did not detect.
            let is_list = entry.system.saved().iter().any(|saved| saved.is_list());
            let pairs = own.iter().zip(&timelines.references);
            let unheard: f64 = pairs.map(|(own, reference)| own.unheard_seconds(reference)).sum();
            let share = unheard / timelines.seconds();
            if share > 1.0 - MIN_HEARD_SHARE && !is_list {
                warnings.push(format!(
                    "{name} has no window in {:.0}% of the scored audio, where it misses every event and raises no false alarm; check its card's `hop_seconds` and `trim_db`",
                    100.0 * share
                ));
            }
            if let Some(hop) = usual_hop(own).filter(|hop| *hop > 2.0 * collar + 1e-6 && !is_list)
                && self.plan.metrics.iter().any(has_collar)
            {
                warnings.push(format!(
                    "{name} answers every {hop:.2} s, which is too coarse to start each event within the collar of {collar} s; widen `collar_seconds` under [events], or judge it by `segment_f1` or `psds2`"
                ));
            }
        }
        warnings
    }
}

/// The median time from one window's start to the next, or to its end if it is the only one.
fn usual_hop(timelines: &[Timeline]) -> Option<f64> {
    let hop = |timeline: &Timeline| match timeline.windows
        [timeline.windows.len().saturating_sub(1) / 2..]
    {
        [first, second, ..] => Some(second.start - first.start),
        [only] => Some(only.seconds()),
        [] => None,
    };
    let mut hops: Vec<f64> = timelines.iter().filter_map(hop).collect();
    hops.sort_by(f64::total_cmp);
    hops.get(hops.len() / 2).copied()
}

/// Empty without a true event.
fn curve(
    cell: &Cell,
    class: &str,
    points: &[OperatingPoint],
    events: usize,
    hours: f64,
) -> Vec<EventCurveRow> {
    let corners = if events == 0 { Vec::new() } else { recall_curve(points) };
    let mut rows: Vec<EventCurveRow> = Vec::new();
    for (place, corner) in corners.iter().enumerate() {
        let recall = f64::from(corner.found) / events as f64;
        let has_risen = rows.last().is_none_or(|last| recall >= last.recall + RECALL_STEP);
        if has_risen || place + 1 == corners.len() {
            rows.push(EventCurveRow {
                cell: cell.clone(),
                class: class.to_owned(),
                threshold: corner.threshold.value(),
                false_alarms_per_hour: f64::from(corner.false_alarms) / hours,
                recall,
            });
        }
    }
    rows
}
