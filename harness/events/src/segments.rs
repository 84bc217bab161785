//! Segment-based counts, as sed_eval makes them: time is cut into equal segments, and a class is
//! active in each that one of its events reaches into.

use chorus_core::Span;

use crate::spans::{parts_within, union};

/// The segments in which one class is true, is detected, and is both.
pub(crate) fn count(events: &[Span], detections: &[Span], seconds: f64) -> [u32; 3] {
    let (actual, detected) = (active(events, seconds), active(detections, seconds));
    let both: Vec<Span> = actual.iter().flat_map(|run| parts_within(*run, &detected)).collect();
    [actual, detected, both].map(|runs| runs.iter().map(|run| run.seconds()).sum::<f64>() as u32)
}

/// The runs of active segments, in units of one segment.
fn active(spans: &[Span], seconds: f64) -> Vec<Span> {
    union(spans.iter().map(|span| Span {
        start: (span.start / seconds).floor(),
        end: (span.end / seconds).ceil(),
    }))
}
