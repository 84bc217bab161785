//! What is true of one recording.

use std::collections::BTreeMap;

use chorus_core::Span;

use crate::spans::{SpanList, parts_within, rounded, union};

/// A point label is given this length, below the microsecond to which all other times are rounded.
/// It then lies in exactly one window and one segment.
const POINT_SECONDS: f64 = 5e-7;

pub(crate) fn is_point(span: Span) -> bool {
    span.seconds() < 1.5 * POINT_SECONDS
}

/// One recording's true events, and what is scored of it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reference {
    /// The classes whose detections count, in ascending order.
    classes: Vec<usize>,
    /// The stretches that are scored, as a [`union`].
    pub(crate) scored: Vec<Span>,
    events: BTreeMap<usize, SpanList>,
    unlabelled: SpanList,
}

impl Reference {
    /// `classes` are the columns to score, in ascending order, and `scored` is the time to score,
    /// which is usually the whole recording. The `events`, each with its class, are cut to both. One
    /// of no length is a point label.
    pub fn new(
        classes: impl IntoIterator<Item = usize>,
        scored: impl IntoIterator<Item = Span>,
        events: impl IntoIterator<Item = (Span, usize)>,
    ) -> Self {
        let classes = Vec::from_iter(classes);
        let scored = union(scored.into_iter().map(rounded));
        let mut by_class = BTreeMap::<usize, Vec<Span>>::new();
        for (span, class) in events {
            if classes.binary_search(&class).is_ok() {
                parts(span, &scored).for_each(|part| by_class.entry(class).or_default().push(part));
            }
        }
        let events = by_class.into_iter().map(|(class, spans)| (class, SpanList::new(spans)));
        Self { classes, events: events.collect(), scored, unlabelled: SpanList::default() }
    }

    /// Marks events of an unknown class. A detection that overlaps one, and no true event of its
    /// own class, is neither right nor wrong, and their time does not count.
    pub fn with_unlabelled(self, spans: &[Span]) -> Self {
        let spans = union(spans.iter().flat_map(|span| parts(*span, &self.scored)));
        Self { unlabelled: SpanList::new(spans), ..self }
    }

    /// Joins the events of a class that touch or overlap, as labels that are given window by window need.
    pub fn with_events_joined(mut self) -> Self {
        for events in self.events.values_mut() {
            *events = SpanList::new(events.joined());
        }
        self
    }

    /// The time in which a false alarm would count.
    pub fn seconds(&self) -> f64 {
        let total = |spans: &[Span]| spans.iter().map(|span| span.seconds()).sum::<f64>();
        (total(&self.scored) - total(self.unlabelled.spans())).max(0.0)
    }

    /// The number of true events of a class.
    pub fn count(&self, class: usize) -> usize {
        self.of_class(class).spans().len()
    }

    /// The classes whose detections count, in ascending order.
    pub fn classes(&self) -> &[usize] {
        &self.classes
    }

    /// The classes that have true events here, in ascending order.
    pub(crate) fn events(&self) -> impl Iterator<Item = (usize, &SpanList)> {
        self.events.iter().map(|(class, events)| (*class, events))
    }

    pub(crate) fn of_class(&self, class: usize) -> &SpanList {
        self.events.get(&class).unwrap_or(SpanList::EMPTY)
    }

    /// Whether every detection of `class` is false, wherever it lies.
    pub(crate) fn rules_out(&self, class: usize) -> bool {
        self.count(class) == 0 && self.unlabelled.spans().is_empty()
    }

    /// Whether a detection cannot be judged, since it may be of an unlabelled event.
    pub(crate) fn excuses(&self, detection: Span, class: usize) -> bool {
        self.unlabelled.overlaps(detection) && !self.of_class(class).overlaps(detection)
    }

    /// Every time that decides a count, but the end of the audio, which can differ a little between
    /// two copies of a recording.
    pub(crate) fn times(&self) -> impl Iterator<Item = f64> {
        let events = self.events.values().flat_map(SpanList::spans);
        let spans = self.scored.iter().chain(self.unlabelled.spans()).chain(events);
        let end = self.scored.last().map(|last| last.end);
        spans.flat_map(|span| [span.start, span.end]).filter(move |time| Some(*time) != end)
    }
}

/// The parts of a label that are scored.
fn parts(label: Span, scored: &[Span]) -> impl Iterator<Item = Span> {
    let mut span = rounded(label);
    if span.end <= span.start {
        // A point at the very end of a recording lies in its last window.
        let is_last = scored.last().is_some_and(|last| last.end == span.start);
        span.start -= if is_last { POINT_SECONDS } else { 0.0 };
        span.end = span.start + POINT_SECONDS;
    }
    parts_within(span, scored)
}
