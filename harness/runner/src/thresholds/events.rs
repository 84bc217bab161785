//! Thresholds judged by events: the false alarms in an hour, and the true events that are found.

use std::collections::BTreeMap;
use std::sync::Mutex;

use chorus_core::{Error, Result, Score, Seed};
use chorus_dataset::{Recording, Recordings};
use chorus_eval::{Estimate, Resamples};
use chorus_events::{Timeline, counts_at};
use chorus_infer::scoring::Tracks;
use chorus_infer::units::Units;

use super::FittedClass;
use crate::Plan;
use crate::evaluate::{EvaluatedSystem, Evaluation};

/// Refuses recordings in which false alarms cannot be counted by the hour.
pub(super) fn check_countable(plan: &Plan, recordings: &Recordings) -> Result<()> {
    crate::events::check(&plan.dataset, &plan.systems, recordings)?;
    if !recordings.have_audio() {
        return Err(Error::input("without the recordings, their hours are not known")
            .help("put the audio under the dataset's `root`"));
    }
    Ok(())
}

/// One recording's scores at a system's own times.
pub(super) fn timeline(
    entry: &EvaluatedSystem<'_>,
    units: &Units,
    tracks: &Tracks,
    trial: usize,
) -> Timeline {
    let track = &entry.classifier.tracks(tracks, trial)[0];
    units.timeline(track, &entry.projection, &entry.projection.thresholds(entry.system))
}

/// What was found in one recording.
pub(super) struct Heard<T> {
    pub group: String,
    pub hours: f64,
    pub found: T,
}

/// Gathers from all threads, and gives the recordings in one order.
pub(super) struct ByRecording<T>(Mutex<BTreeMap<String, Heard<T>>>);

impl<T> ByRecording<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn add(&self, recording: &Recording, units: &Units, found: T) {
        let hours = units.reference.seconds() / 3600.0;
        let heard = Heard { group: units.group.clone(), hours, found };
        self.0.lock().expect("no holder panics").insert(recording.clip.id.clone(), heard);
    }

    pub fn finish(self) -> Vec<Heard<T>> {
        self.0.into_inner().expect("no holder panics").into_values().collect()
    }
}

#[derive(Clone, Copy, Default)]
struct Counts {
    false_alarms: u32,
    found: u32,
    true_events: u32,
}

/// By the run's block of scores, and then by column. A column with nothing to count is left out.
type BlockCounts = Vec<BTreeMap<usize, Counts>>;

/// Counts events at fitted thresholds while the scored split is heard.
pub(super) struct ThresholdCounter<'a> {
    evaluation: &'a Evaluation<'a>,
    /// For each of the suite's systems.
    fitted: &'a [Vec<FittedClass>],
    recordings: ByRecording<BlockCounts>,
}

pub(super) struct EventCounts {
    recordings: Vec<Heard<BlockCounts>>,
    resamples: Resamples,
}

impl<'a> ThresholdCounter<'a> {
    /// `None` unless the labels are timed, and the systems hear each recording from end to end.
    pub fn new(evaluation: &'a Evaluation<'a>, fitted: &'a [Vec<FittedClass>]) -> Option<Self> {
        let plan = evaluation.plan;
        let hears_all = plan.dataset.has_windows() || plan.suite.scores_events();
        (hears_all && check_countable(plan, &plan.recordings).is_ok()).then(|| Self {
            evaluation,
            fitted,
            recordings: ByRecording::new(),
        })
    }

    pub fn add(&self, recording: &Recording, units: &Units, tracks: &Tracks) {
        let (plan, reference) = (self.evaluation.plan, &units.reference);
        let mut blocks = BlockCounts::new();
        for entry in &self.evaluation.evaluated {
            let system = plan.systems.iter().position(|system| system.name == entry.system.name);
            // Checked detections fit nothing for a system that [optimize] has added.
            let classes =
                system.and_then(|system| self.fitted.get(system)).map_or(&[][..], Vec::as_slice);
            for trial in 0..plan.conditions.trials.len() {
                let timeline = timeline(entry, units, tracks, trial);
                let count = |(column, threshold)| {
                    let lowest = Score::lowest_reaching(threshold);
                    let point = counts_at(&timeline, reference, column, lowest);
                    let (false_alarms, found) = (point.false_alarms, point.found);
                    let true_events = reference.count(column) as u32;
                    (false_alarms + true_events > 0)
                        .then_some((column, Counts { false_alarms, found, true_events }))
                };
                let points = classes.iter().filter_map(FittedClass::operating_point);
                blocks.push(points.filter_map(count).collect());
            }
        }
        self.recordings.add(recording, units, blocks);
    }

    pub fn finish(self) -> EventCounts {
        let (recordings, suite) = (self.recordings.finish(), &self.evaluation.plan.suite);
        let groups = recordings.iter().map(|recording| recording.group.as_str());
        let resamples = Resamples::new(groups, suite.resamples, Seed(suite.seed));
        EventCounts { recordings, resamples }
    }
}

impl EventCounts {
    /// False alarms per hour and the share of true events found, as means over the `blocks`.
    pub fn false_alarms_and_recall(&self, blocks: &[usize], column: usize) -> [Estimate; 2] {
        let of_block = |block: &usize| {
            let counts = |recording: usize| {
                self.recordings[recording].found[*block].get(&column).copied().unwrap_or_default()
            };
            let rate = |at: usize| (counts(at).false_alarms.into(), self.recordings[at].hours);
            let recall = |at: usize| (counts(at).found.into(), counts(at).true_events.into());
            (self.resamples.rate(rate), self.resamples.share_of_counts(recall))
        };
        let (rates, recalls): (Vec<_>, Vec<_>) = blocks.iter().map(of_block).unzip();
        [rates, recalls].map(Estimate::mean)
    }
}
