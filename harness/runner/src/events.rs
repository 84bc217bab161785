//! What a suite needs in order to score events, and how it counts them.

use chorus_core::{Error, Result};
use chorus_dataset::{Dataset, Recordings};
use chorus_eval::Metric;
use chorus_events::{Criteria, Reference, Scenario, Tally, Timeline};
use chorus_model::System;

/// How detections are set against true events.
pub(crate) struct EventCounter {
    criteria: Criteria,
    /// For the classes to which a system gives none.
    threshold: f32,
    scenarios: Vec<Scenario>,
}

impl EventCounter {
    /// `None` if none of the `metrics` scores events.
    pub fn new(metrics: &[Metric], criteria: Criteria, threshold: f32) -> Option<Self> {
        let scenarios = metrics.iter().filter_map(|metric| metric.scenario()).collect();
        let is_needed = metrics.iter().any(|metric| metric.judges_events());
        is_needed.then_some(Self { criteria, threshold, scenarios })
    }

    pub fn tally(&self, timeline: &Timeline, reference: &Reference) -> Tally {
        Tally::new(timeline, reference, &self.criteria, self.threshold, &self.scenarios)
    }
}

/// Refuses labels and systems that do not say when a class is heard.
pub(crate) fn check(dataset: &Dataset, systems: &[System], recordings: &Recordings) -> Result<()> {
    let clips = Vec::from_iter(recordings.readable.iter().map(|recording| &recording.clip));
    dataset
        .check_labels_are_timed(&clips)
        .map_err(|error| error.context("events cannot be scored"))?;
    match systems.iter().flat_map(System::saved).find(|saved| !saved.is_timed()) {
        Some(saved) => Err(Error::input(format!(
            "events cannot be scored: the predictions of {} have no times",
            saved.name
        ))
        .help("save a row for each window, with its start and end, as `bench predict` does")),
        None => Ok(()),
    }
}
