//! Lists of stretches of time.

use chorus_core::Span;

/// Times are compared in whole microseconds, which is how `predict` writes them. Scoring its
/// files with another tool then gives the same figures.
pub(crate) fn rounded(span: Span) -> Span {
    let round = |seconds: f64| (seconds * 1e6).round() / 1e6;
    Span { start: round(span.start), end: round(span.end) }
}

/// The time that any of `spans` covers, as stretches in order that lie apart.
pub(crate) fn union(spans: impl IntoIterator<Item = Span>) -> Vec<Span> {
    let mut spans = Vec::from_iter(spans);
    spans.sort_by(|a, b| a.start.total_cmp(&b.start));
    spans.dedup_by(|later, earlier| {
        let joins = later.start <= earlier.end;
        if joins {
            earlier.end = earlier.end.max(later.end);
        }
        joins
    });
    spans
}

/// The parts of `span` that lie within a [`union`].
pub(crate) fn parts_within(span: Span, union: &[Span]) -> impl Iterator<Item = Span> {
    let first = union.partition_point(|other| other.end <= span.start);
    let near = union[first..].iter().take_while(move |other| other.start < span.end);
    near.map(move |other| Span { start: span.start.max(other.start), end: span.end.min(other.end) })
        .filter(|part| part.end > part.start)
}

/// Spans that may overlap each other, searchable by time.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct SpanList {
    /// In order of their starts.
    spans: Vec<Span>,
    /// The latest end up to each span.
    reach: Vec<f64>,
}

impl SpanList {
    pub const EMPTY: &Self = &Self { spans: Vec::new(), reach: Vec::new() };

    pub fn new(mut spans: Vec<Span>) -> Self {
        spans.sort_by(|a, b| a.start.total_cmp(&b.start).then(a.end.total_cmp(&b.end)));
        let reach = spans.iter().scan(f64::NEG_INFINITY, |latest, span| {
            *latest = span.end.max(*latest);
            Some(*latest)
        });
        Self { reach: reach.collect(), spans }
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// Whether any of them shares some time with `other`.
    pub fn overlaps(&self, other: Span) -> bool {
        let started = self.spans.partition_point(|span| span.start < other.end);
        self.reach[..started].last().is_some_and(|end| *end > other.start)
    }

    /// The time that they cover, as a [`union`].
    pub fn joined(&self) -> Vec<Span> {
        union(self.spans.iter().copied())
    }
}

/// For each of the ascending `times`, the seconds of a [`union`] that lie before it.
pub(crate) fn seconds_before(mut union: &[Span], times: &[f64]) -> Vec<f64> {
    let mut passed = 0.0;
    let before = |&time: &f64| {
        while let [first, rest @ ..] = union
            && first.end <= time
        {
            passed += first.seconds();
            union = rest;
        }
        passed + union.first().map_or(0.0, |next| (time - next.start).max(0.0))
    };
    times.iter().map(before).collect()
}
