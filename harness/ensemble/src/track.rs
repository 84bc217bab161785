//! One system's scores for the windows of one recording.

use std::sync::OnceLock;

use chorus_core::{Activation, Logits, MatrixOf, Probabilities, Span};

/// One system's scores for one recording: a row per window, in time order.
///
/// A track keeps its logits, so that nested logit averages are exact. The other form of its
/// scores is worked out on first use and kept, as ablations read a track many times.
#[derive(Debug, Clone)]
pub struct Track {
    windows: Vec<Span>,
    activation: Activation,
    is_detections: bool,
    // At least one of these is always set.
    logits: OnceLock<Logits>,
    probabilities: OnceLock<Probabilities>,
}

impl Track {
    /// Sorts the windows, with their rows, by their start. Scores must be finite.
    ///
    /// # Panics
    /// Unless there is one row for each window.
    pub fn from_logits(windows: Vec<Span>, logits: Logits, activation: Activation) -> Self {
        let (track, scores) = Self::in_time_order(windows, logits.0, activation);
        Self { logits: Logits(scores).into(), ..track }
    }

    /// As [`from_logits`](Self::from_logits); `activation` says whether the classes compete.
    pub fn from_probabilities(
        windows: Vec<Span>,
        probabilities: Probabilities,
        activation: Activation,
    ) -> Self {
        let (track, scores) = Self::in_time_order(windows, probabilities.matrix, activation);
        Self { probabilities: Probabilities::from(scores).into(), ..track }
    }

    /// For a list of detections, whose windows may overlap. A zero in one row then does not rule
    /// out a class that another row has.
    pub fn from_detections(
        windows: Vec<Span>,
        probabilities: Probabilities,
        activation: Activation,
    ) -> Self {
        Self { is_detections: true, ..Self::from_probabilities(windows, probabilities, activation) }
    }

    pub(crate) fn is_detections(&self) -> bool {
        self.is_detections
    }

    pub fn windows(&self) -> &[Span] {
        &self.windows
    }

    pub fn activation(&self) -> Activation {
        self.activation
    }

    /// The logits that the track was made from, or else ones that give its probabilities.
    pub fn logits(&self) -> &Logits {
        self.logits.get_or_init(|| self.activation.invert(self.probabilities()))
    }

    pub fn probabilities(&self) -> &Probabilities {
        self.probabilities.get_or_init(|| self.activation.apply(self.logits()))
    }

    /// The windows and their probabilities, without a copy.
    pub fn into_parts(mut self) -> (Vec<Span>, Probabilities) {
        let scores =
            self.probabilities.take().or_else(|| Some(self.activation.apply(self.logits.get()?)));
        (self.windows, scores.expect("a track holds logits or probabilities"))
    }

    /// A track that has no scores yet, and `scores` in the order of its windows.
    fn in_time_order<T: Copy + Default>(
        mut windows: Vec<Span>,
        mut scores: MatrixOf<T>,
        activation: Activation,
    ) -> (Self, MatrixOf<T>) {
        assert_eq!(windows.len(), scores.row_count(), "a track needs one row for each window");
        if !windows.is_sorted_by(|a, b| a.start <= b.start) {
            let mut order: Vec<usize> = (0..windows.len()).collect();
            order.sort_by(|a, b| windows[*a].start.total_cmp(&windows[*b].start));
            let values = order.iter().flat_map(|row| scores.row(*row)).copied().collect();
            scores = MatrixOf::new(scores.column_count(), values);
            windows = order.iter().map(|row| windows[*row]).collect();
        }
        let (logits, probabilities) = Default::default();
        (Self { windows, activation, is_detections: false, logits, probabilities }, scores)
    }
}
