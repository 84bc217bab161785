//! The counts behind PSDS in one recording, at every threshold.
//!
//! The criteria are those of Bilen et al., "A framework for the robust evaluation of sound event
//! detection" (2020). A detection is relevant if true events of its class fill enough of it, and
//! false otherwise. A true event is found if relevant detections fill enough of it. A false
//! detection that another class's events fill enough of is also a cross-trigger.
//!
//! These are defined only for true events that lie apart, so those of one class that touch or
//! overlap count as one, as they do in DCASE's labels.

use std::cmp::Reverse;

use chorus_core::{Probabilities, Score, Span};

use crate::Reference;
use crate::spans::seconds_before;
use crate::steps::{Candidate, Steps, peaks_and_dips};

/// The two sets of criteria of the DCASE challenge's task 4.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scenario {
    /// Rewards exact times.
    First,
    /// Rewards telling the classes apart, with loose times.
    Second,
}

impl Scenario {
    pub const ALL: [Self; 2] = [Self::First, Self::Second];

    /// The share of a detection, and of a true event, that the other kind must fill.
    fn needed_share(self) -> f64 {
        match self {
            Self::First => 0.7,
            Self::Second => 0.1,
        }
    }

    /// The share of a false detection that another class must fill to make it a cross-trigger.
    fn cross_trigger_share(self) -> Option<f64> {
        (self == Self::Second).then_some(0.3)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Counter {
    /// True events that are found.
    Found,
    /// Detections that are not relevant.
    False,
    /// False detections of the events of this other class.
    CrossTriggers(u32),
}

/// What happens to one count when the threshold falls to a score.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Change {
    pub threshold: Score,
    pub counter: Counter,
    pub amount: i32,
}

const FOUND: usize = 0;
const FALSE: usize = 1;
const CROSS_TRIGGERS: usize = 2;

/// One recording, prepared for all of its classes.
pub(crate) struct Intersections<'a> {
    steps: &'a Steps,
    reference: &'a Reference,
    /// Each class that has true events.
    truths: Vec<ClassTruth>,
}

struct ClassTruth {
    class: usize,
    /// In order, and apart.
    events: Vec<Span>,
    /// Their seconds before each edge of the steps.
    before: Vec<f64>,
}

/// A change in the seconds of a true event that are filled: the event's place, the threshold, the amount.
type Filling = (usize, Score, f64);

impl<'a> Intersections<'a> {
    pub fn new(steps: &'a Steps, reference: &'a Reference) -> Self {
        let truths = reference.events().map(|(class, events)| {
            let events = events.joined();
            ClassTruth { class, before: seconds_before(&events, &steps.edges), events }
        });
        Self { steps, reference, truths: truths.collect() }
    }

    /// One class's changes in each of the `scenarios`, in no particular order.
    pub fn changes(
        &self,
        scores: &Probabilities,
        class: usize,
        scenarios: &[Scenario],
    ) -> [Vec<Change>; 2] {
        let levels = self.steps.levels(scores, class);
        Scenario::ALL.map(|scenario| match scenarios.contains(&scenario) {
            true => self.in_scenario(&levels, class, scenario),
            false => Vec::new(),
        })
    }

    fn in_scenario(&self, levels: &[Score], class: usize, scenario: Scenario) -> Vec<Change> {
        let (needed, cross_share) = (scenario.needed_share(), scenario.cross_trigger_share());
        let own = self.truths.iter().find(|truth| truth.class == class);
        let events = own.map_or(&[][..], |own| &own.events);
        let is_other = |truth: &&ClassTruth| truth.class != class && cross_share.is_some();
        let others: Vec<&ClassTruth> = self.truths.iter().filter(is_other).collect();

        if others.is_empty() && self.reference.rules_out(class) {
            let change =
                |(threshold, amount)| Change { threshold, counter: Counter::False, amount };
            return peaks_and_dips(levels).into_iter().map(change).collect();
        }

        let mut fillings = Vec::new();
        let count = |detection: &Candidate, worth: &mut [i32]| {
            let Candidate { span, edges: [first, last], .. } = *detection;
            let is_filled = |truth: &ClassTruth, share| {
                fills(truth.before[last] - truth.before[first], span, share)
            };
            if own.is_some_and(|own| is_filled(own, needed)) {
                worth[FOUND] = fill(events, detection, &mut fillings);
            } else if !self.reference.excuses(span, class) {
                worth[FALSE] = 1;
                for (crossed, other) in worth[CROSS_TRIGGERS..].iter_mut().zip(&others) {
                    *crossed = cross_share.is_some_and(|share| is_filled(other, share)).into();
                }
            }
        };
        let mut changes = Vec::new();
        let keep = |threshold, place, amount| {
            let counter = match place {
                FOUND => Counter::Found,
                FALSE => Counter::False,
                _ => Counter::CrossTriggers(others[place - CROSS_TRIGGERS].class as u32),
            };
            changes.push(Change { threshold, counter, amount });
        };
        self.steps.changes(levels, CROSS_TRIGGERS + others.len(), count, keep);
        add_found_in_parts(fillings, events, needed, &mut changes);
        changes.shrink_to_fit();
        changes
    }
}

/// Whether `seconds` are at least a `share` of `span`. Both sides are rounded to microseconds, as
/// sed_scores_eval rounds them.
fn fills(seconds: f64, span: Span, share: f64) -> bool {
    let microseconds = |seconds: f64| (seconds * 1e6 + 0.5) as i64;
    microseconds(seconds) >= microseconds(share * span.seconds()).max(1)
}

/// Counts the true events that lie wholly inside a relevant detection, and notes what it fills of
/// those that reach out of it, which other detections may fill too.
fn fill(events: &[Span], detection: &Candidate, fillings: &mut Vec<Filling>) -> i32 {
    let Candidate { span, level, merges_at, .. } = *detection;
    let first = events.partition_point(|event| event.end <= span.start);
    let last = events.partition_point(|event| event.start < span.end) - 1;
    let mut inside = last + 1 - first;
    let reaches_out =
        |place: &usize| events[*place].start < span.start || events[*place].end > span.end;
    for place in [first].into_iter().chain((last > first).then_some(last)).filter(reaches_out) {
        let seconds = events[place].overlap(span);
        inside -= 1;
        fillings.push((place, level, seconds));
        fillings.extend((merges_at > Score::ZERO).then_some((place, merges_at, -seconds)));
    }
    inside as i32
}

/// Adds a change wherever the filled part of a true event passes the `needed` share.
fn add_found_in_parts(
    mut fillings: Vec<Filling>,
    events: &[Span],
    needed: f64,
    changes: &mut Vec<Change>,
) {
    fillings.sort_unstable_by_key(|(place, threshold, _)| (*place, Reverse(*threshold)));
    for of_event in fillings.chunk_by(|a, b| a.0 == b.0) {
        let (mut filled, mut was_found) = (0.0, false);
        for same in of_event.chunk_by(|a, b| a.1 == b.1) {
            let (place, threshold, _) = same[0];
            filled += same.iter().map(|(.., seconds)| seconds).sum::<f64>();
            let is_found = fills(filled, events[place], needed);
            if is_found != was_found {
                let amount = if is_found { 1 } else { -1 };
                changes.push(Change { threshold, counter: Counter::Found, amount });
            }
            was_found = is_found;
        }
    }
}
