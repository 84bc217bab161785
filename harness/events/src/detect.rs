//! What a detected event is, for `predict` and for the metrics alike.

use chorus_core::{Score, Span};

/// Windows that are this close touch; resampling moves their ends by less.
const TOUCHING_SECONDS: f64 = 1e-3;

/// Whether what starts at `start` continues an event that has lasted until `end`.
pub(crate) fn touches(end: f64, start: f64) -> bool {
    start <= end + TOUCHING_SECONDS
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Detection {
    pub span: Span,
    pub class: usize,
    /// That of its best window.
    pub score: Score,
}

/// Each run of touching windows in which a class is present, in order of their starts.
///
/// `present` gives each window once for each class that is present in it, in order of the windows'
/// starts. Its classes are below `classes`.
pub fn detect(present: impl IntoIterator<Item = Detection>, classes: usize) -> Vec<Detection> {
    let mut events: Vec<Detection> = Vec::new();
    let mut latest: Vec<Option<usize>> = vec![None; classes];
    for window in present {
        let open = latest[window.class].map(|index| &mut events[index]);
        match open.filter(|event| touches(event.span.end, window.span.start)) {
            Some(event) => {
                event.span.end = event.span.end.max(window.span.end);
                event.score = event.score.max(window.score);
            }
            None => {
                latest[window.class] = Some(events.len());
                events.push(window);
            }
        }
    }
    events
}
