//! One system's scores over the time of one recording.

use chorus_core::{Probabilities, Span};

use crate::Reference;
use crate::detect::{Detection, detect};
use crate::spans::{parts_within, rounded, union};

/// One system's scores for one recording, at its own times.
#[derive(Debug, Clone, PartialEq)]
pub struct Timeline {
    /// In order of their starts. They may overlap, and may leave gaps, where nothing is detected.
    pub windows: Vec<Span>,
    /// A row for each window, with the system's own thresholds.
    pub scores: Probabilities,
}

/// A window's part in the time that is scored, with its row of the scores.
pub(crate) type Row = (Span, usize);

impl Timeline {
    /// The scored time that lies in no window.
    pub fn unheard_seconds(&self, reference: &Reference) -> f64 {
        let total = |spans: &[Span]| spans.iter().map(|span| span.seconds()).sum::<f64>();
        let heard = union(self.scored_rows(reference).into_iter().map(|(span, _)| span));
        total(&reference.scored) - total(&heard)
    }

    /// In order of their starts.
    pub(crate) fn scored_rows(&self, reference: &Reference) -> Vec<Row> {
        let mut rows = Vec::with_capacity(self.windows.len());
        for (row, window) in self.windows.iter().enumerate() {
            rows.extend(parts_within(rounded(*window), &reference.scored).map(|part| (part, row)));
        }
        if reference.scored.len() > 1 {
            rows.sort_by(|a, b| a.0.start.total_cmp(&b.0.start));
        }
        rows
    }

    /// The detections that can be judged, by class and then by time. `threshold` holds for the
    /// classes to which the system gives none.
    pub(crate) fn detections(
        &self,
        rows: &[Row],
        reference: &Reference,
        threshold: f32,
    ) -> Vec<Detection> {
        let present = rows.iter().flat_map(|&(span, row)| {
            let window = move |class| Detection { span, class, score: self.scores.row(row)[class] };
            self.scores.present(row, threshold).map(window)
        });
        let mut detections = detect(present, self.scores.column_count());
        detections.retain(|&Detection { span, class, .. }| {
            reference.classes().binary_search(&class).is_ok() && !reference.excuses(span, class)
        });
        detections.sort_by_key(|detection| detection.class);
        detections
    }
}
