//! Joining the frames of a frame-wise model's windows into one track.

use chorus_core::{Activation, Logits, Matrix, MatrixOf, Score, Span};

use crate::Track;
use crate::rows::Value;

/// A frame that adds less than this share of its length to the time before it gets no row.
const SLIVER: f64 = 0.01;

impl Track {
    /// One row for each stretch of time, from the `frames` of all windows in the windows' order.
    /// Each frame comes with its row of `logits`.
    ///
    /// A frame gives a row the times that no earlier frame covers. Where windows overlap, a row is
    /// the mean of the probabilities of the frames that hold its middle.
    pub fn from_frames(frames: &[(Span, usize)], logits: Logits, activation: Activation) -> Self {
        let spans = disjoint_spans(frames);
        let middles: Vec<f64> = spans.iter().map(|span| span.start.midpoint(span.end)).collect();
        // Each row of the track, with a row of `logits` that counts in it.
        let mut sources = Vec::with_capacity(frames.len());
        for (span, source) in frames {
            let first = middles.partition_point(|middle| *middle < span.start);
            let held = middles[first..].iter().take_while(|middle| **middle < span.end).count();
            sources.extend((first..first + held).map(|row| (row, *source)));
        }
        let classes = logits.column_count();
        if sources.iter().map(|(row, _)| *row).eq(0..spans.len()) {
            let rows = sources.iter().flat_map(|(_, source)| logits.row(*source));
            let logits = Logits(Matrix::new(classes, rows.copied().collect()));
            return Self::from_logits(spans, logits, activation).with_frames(true);
        }
        sources.sort_unstable();
        let probabilities = activation.apply(&logits);
        let (mut means, mut shares) = (MatrixOf::zeros(spans.len(), classes), Vec::new());
        for same in sources.chunk_by(|a, b| a.0 == b.0) {
            let share = 1.0 / same.len() as f64;
            shares.clear();
            shares.extend(same.iter().map(|(_, source)| (share, probabilities.row(*source))));
            Score::mean(means.row_mut(same[0].0), &shares);
        }
        Self::from_probabilities(spans, means.into(), activation).with_frames(true)
    }
}

/// The part of each frame that lies after all the frames before it.
fn disjoint_spans(frames: &[(Span, usize)]) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::with_capacity(frames.len());
    for (frame, _) in frames {
        let start = spans.last().map_or(frame.start, |last| last.end.max(frame.start));
        if frame.end - start > SLIVER * frame.seconds() {
            spans.push(Span { start, end: frame.end });
        }
    }
    spans
}
