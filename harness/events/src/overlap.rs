//! The most lenient criterion: a detection is right if it overlaps a true event of its class at
//! all, and that event is then found. Every other detection is a false alarm.

use std::cmp::Reverse;

use chorus_core::{Score, Span};
use rayon::prelude::*;

use crate::detect::{Detection, detect};
use crate::spans::parts_within;
use crate::steps::{Candidate, Steps, peaks_and_dips};
use crate::{Reference, Timeline};

/// One class's counts at one threshold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct OperatingPoint {
    pub threshold: Score,
    /// The true events that a detection overlaps.
    pub found: u32,
    /// The detections that overlap a true event.
    pub right: u32,
    pub false_alarms: u32,
}

/// The counts of one class in all these recordings, from the highest threshold down, with a point
/// wherever a count changes.
///
/// False alarms need not rise all the way: at a low enough threshold a whole recording is one
/// event, which overlaps every true one. To meet a budget, stop at the first point that exceeds it.
pub fn operating_points(
    recordings: &[(&Timeline, &Reference)],
    class: usize,
) -> Vec<OperatingPoint> {
    operating_points_by_class(recordings, &[class]).remove(0)
}

/// [`operating_points`] for each of the `classes`, which share some of the work.
pub fn operating_points_by_class(
    recordings: &[(&Timeline, &Reference)],
    classes: &[usize],
) -> Vec<Vec<OperatingPoint>> {
    let steps =
        recordings.par_iter().map(|(own, reference)| Steps::new(&own.scored_rows(reference)));
    let steps: Vec<Steps> = steps.collect();
    let of_class = |&class: &usize| {
        let each = recordings.par_iter().zip(&steps);
        let changes =
            each.flat_map_iter(|((own, reference), steps)| changes(own, reference, steps, class));
        add_up(changes.collect())
    };
    classes.par_iter().map(of_class).collect()
}

fn add_up(mut changes: Vec<CountChange>) -> Vec<OperatingPoint> {
    changes.par_sort_unstable_by_key(|(threshold, ..)| Reverse(*threshold));

    let (mut points, mut counts) = (Vec::new(), [0u32; 3]);
    for same in changes.chunk_by(|a, b| a.0 == b.0) {
        let before = counts;
        for &(_, place, amount) in same {
            counts[usize::from(place)] = counts[usize::from(place)].wrapping_add_signed(amount);
        }
        let [right, false_alarms, found] = counts;
        if counts != before {
            points.push(OperatingPoint { threshold: same[0].0, found, right, false_alarms });
        }
    }
    points
}

const RIGHT: usize = 0;
const FALSE_ALARMS: usize = 1;
const FOUND: usize = 2;

/// A threshold, the place of the count that it changes, and the amount.
type CountChange = (Score, u8, i32);

fn changes(
    timeline: &Timeline,
    reference: &Reference,
    steps: &Steps,
    class: usize,
) -> Vec<CountChange> {
    let (levels, events) = (steps.levels(&timeline.scores, class), reference.of_class(class));
    if reference.rules_out(class) {
        let change = |(threshold, amount)| (threshold, FALSE_ALARMS as u8, amount);
        return peaks_and_dips(&levels).into_iter().map(change).collect();
    }
    let count = |&Candidate { span, .. }: &Candidate, worth: &mut [i32]| {
        if events.overlaps(span) {
            worth[RIGHT] = 1;
        } else if !reference.excuses(span, class) {
            worth[FALSE_ALARMS] = 1;
        }
    };
    let mut changes = Vec::new();
    let keep = |threshold, place, amount| changes.push((threshold, place as u8, amount));
    steps.changes(&levels, 2, count, keep);
    let highest = events.spans().iter().filter_map(|span| levels[steps.within(*span)].iter().max());
    let found_at = highest.filter(|level| **level > Score::ZERO);
    changes.extend(found_at.map(|level| (*level, FOUND as u8, 1)));
    changes
}

/// One class's counts in one recording, where it is present from `threshold`.
pub fn counts_at(
    timeline: &Timeline,
    reference: &Reference,
    class: usize,
    threshold: Score,
) -> OperatingPoint {
    let rows = timeline.scored_rows(reference).into_iter();
    let windows =
        rows.map(|(span, row)| Detection { span, class, score: timeline.scores.row(row)[class] });
    let present = windows.filter(|window| window.score >= threshold && window.score > Score::ZERO);
    let spans = detect(present, class + 1).into_iter().map(|detection| detection.span);
    let spans: Vec<Span> = spans.filter(|span| !reference.excuses(*span, class)).collect();
    OperatingPoint { threshold, ..count(&spans, reference, class) }
}

/// The counts of one class's `detections`, which are in order and lie apart. It sets no threshold.
pub(crate) fn count(detections: &[Span], reference: &Reference, class: usize) -> OperatingPoint {
    let events = reference.of_class(class);
    let right = detections.iter().filter(|span| events.overlaps(**span)).count();
    let found = events.spans().iter().filter(|event| is_found(**event, detections)).count();
    OperatingPoint {
        threshold: Score::ZERO,
        found: found as u32,
        right: right as u32,
        false_alarms: (detections.len() - right) as u32,
    }
}

fn is_found(event: Span, detections: &[Span]) -> bool {
    parts_within(event, detections).next().is_some()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// A true event that a detection overlaps.
    Found,
    /// A true event that none does.
    Missed,
    /// A detection that overlaps a true event.
    Right,
    FalseAlarm,
}

impl Outcome {
    pub fn is_mistake(self) -> bool {
        matches!(self, Self::Missed | Self::FalseAlarm)
    }
}

/// A true or a detected event, with what became of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Judged {
    pub span: Span,
    pub class: usize,
    pub outcome: Outcome,
}

/// Every true and detected event of a recording, by class. `threshold` holds for the classes to
/// which the system gives none.
pub fn judge(timeline: &Timeline, reference: &Reference, threshold: f32) -> Vec<Judged> {
    let detections = timeline.detections(&timeline.scored_rows(reference), reference, threshold);
    let mut judged = Vec::new();
    for &class in reference.classes() {
        let (events, spans) = (reference.of_class(class), spans_of(&detections, class));
        judged.extend(events.spans().iter().map(|&span| {
            let outcome = if is_found(span, &spans) { Outcome::Found } else { Outcome::Missed };
            Judged { span, class, outcome }
        }));
        judged.extend(spans.into_iter().map(|span| {
            let outcome = if events.overlaps(span) { Outcome::Right } else { Outcome::FalseAlarm };
            Judged { span, class, outcome }
        }));
    }
    judged
}

/// The times of one class's among `detections`, which are in order of their classes.
pub(crate) fn spans_of(detections: &[Detection], class: usize) -> Vec<Span> {
    let first = detections.partition_point(|detection| detection.class < class);
    let own = detections[first..].iter().take_while(|detection| detection.class == class);
    own.map(|detection| detection.span).collect()
}
