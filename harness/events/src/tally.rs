//! All that the metrics need to know of one system on one recording.

use chorus_core::written::within;
use chorus_core::{Result, Score};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::collar::Collar;
use crate::intersection::{Change, Intersections, Scenario};
use crate::steps::Steps;
use crate::{Reference, Timeline, overlap, segments};

/// A suite's `[events]` table: how near a detection must come to a true event.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Criteria {
    /// How far a detection's start and end may lie from a true event's.
    pub collar_seconds: f64,
    /// The end may also be out by this share of the true event's length.
    pub offset_share: f64,
    /// Whether ends are compared at all.
    pub match_offsets: bool,
    pub segment_seconds: f64,
}

impl Default for Criteria {
    fn default() -> Self {
        Self { collar_seconds: 0.2, offset_share: 0.2, match_offsets: true, segment_seconds: 1.0 }
    }
}

impl Criteria {
    pub fn check(&self) -> Result<()> {
        within("collar_seconds", self.collar_seconds, 0.0..=60.0)?;
        within("offset_share", self.offset_share, 0.0..=1.0)?;
        within("segment_seconds", self.segment_seconds, 0.001..=3600.0)
    }

    fn collar(&self) -> Collar {
        Collar {
            seconds: self.collar_seconds,
            offset_share: self.match_offsets.then_some(self.offset_share),
        }
    }
}

/// How many events or segments are true, are detected, and are both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub actual: u32,
    pub detected: u32,
    pub hits: u32,
}

/// One class in one recording.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClassTally {
    pub class: usize,
    /// A hit is a pair within the collar.
    pub events: Counts,
    pub segments: Counts,
    /// The true events that a detection overlaps.
    pub found: u32,
    /// The detections that overlap no true event.
    pub false_alarms: u32,
    /// The true events as PSDS counts them, with those that touch or overlap joined.
    pub joined_events: u32,
    /// The time that they cover.
    pub true_seconds: f64,
    /// For each [`Scenario`], in no particular order.
    pub changes: [Vec<Change>; 2],
}

/// One system on one recording.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tally {
    /// The time that is scored.
    pub seconds: f64,
    /// In ascending order, without those that have nothing to count.
    pub classes: Vec<ClassTally>,
    /// The scenarios whose changes were worked out.
    pub scenarios: Vec<Scenario>,
    /// Stands for the true events and the criteria, which must be the same in runs that are compared.
    pub truth_hash: u32,
    /// Stands for the scores, and tells a paired test of PSDS where two systems differ.
    pub scores_hash: u32,
}

impl Tally {
    /// `threshold` holds for the classes to which the system gives none. The `scenarios` take far
    /// longer than the rest, so they are worked out only where named.
    pub fn new(
        timeline: &Timeline,
        reference: &Reference,
        criteria: &Criteria,
        threshold: f32,
        scenarios: &[Scenario],
    ) -> Self {
        let rows = timeline.scored_rows(reference);
        let detections = timeline.detections(&rows, reference, threshold);
        let steps = (!scenarios.is_empty()).then(|| Steps::new(&rows));
        let intersections = steps.as_ref().map(|steps| Intersections::new(steps, reference));

        let of_class = |&class: &usize| {
            let (events, spans) =
                (reference.of_class(class).spans(), overlap::spans_of(&detections, class));
            let changes = intersections.as_ref().map_or_else(Default::default, |intersections| {
                intersections.changes(&timeline.scores, class, scenarios)
            });
            if events.is_empty() && spans.is_empty() && changes.iter().all(Vec::is_empty) {
                return None;
            }
            let joined = reference.of_class(class).joined();
            let overlaps = overlap::count(&spans, reference, class);
            let [actual, detected, hits] =
                segments::count(events, &spans, criteria.segment_seconds);
            Some(ClassTally {
                class,
                events: Counts {
                    actual: events.len() as u32,
                    detected: spans.len() as u32,
                    hits: criteria.collar().matches(events, &spans) as u32,
                },
                segments: Counts { actual, detected, hits },
                found: overlaps.found,
                false_alarms: overlaps.false_alarms,
                joined_events: joined.len() as u32,
                true_seconds: joined.iter().fold(0.0, |sum, event| sum + event.seconds()),
                changes,
            })
        };
        let Collar { seconds, offset_share } = criteria.collar();
        let settings = [seconds, offset_share.unwrap_or(-1.0), criteria.segment_seconds];
        let scores = if scenarios.is_empty() { &[][..] } else { timeline.scores.values() };
        Self {
            seconds: reference.seconds(),
            classes: reference.classes().iter().filter_map(of_class).collect(),
            scenarios: Scenario::ALL.into_iter().filter(|one| scenarios.contains(one)).collect(),
            truth_hash: hash(reference.times().chain(settings).map(f64::to_bits)),
            scores_hash: hash(scores.iter().map(|score| Score::order(*score).into())),
        }
    }

    pub fn of_class(&self, class: usize) -> Option<&ClassTally> {
        let place = self.classes.binary_search_by_key(&class, |own| own.class).ok()?;
        Some(&self.classes[place])
    }

    /// One class's counts if it has any, or with `None`, every class's.
    pub fn of_class_or_all(&self, class: Option<usize>) -> &[ClassTally] {
        match class {
            Some(class) => self.of_class(class).map_or(&[], std::slice::from_ref),
            None => &self.classes,
        }
    }
}

/// Run folders store this, so it must not depend on the version of Rust.
fn hash(values: impl Iterator<Item = u64>) -> u32 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |hash: u64, value: u64| (hash.rotate_left(26) ^ value).wrapping_mul(ODD);
    (mix(values.fold(0, mix), 0) >> 32) as u32
}
