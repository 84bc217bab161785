//! One system's scores for the windows of one recording.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::Duration;

use chorus_core::{Activation, Logits, MatrixOf, Probabilities, Span};

use crate::align::span_bits;

/// One system's scores for one recording: a row per window, in time order.
///
/// A track keeps its logits, so that nested logit averages are exact. The other form of its
/// scores is worked out on first use and kept, as ablations read a track many times.
#[derive(Debug, Clone)]
pub struct Track {
    windows: Vec<Span>,
    activation: Activation,
    is_detections: bool,
    /// Set where a row may stand for many windows, as the silence between two detections does.
    step: Option<Duration>,
    /// Whether the rows are a frame-wise model's, and not its windows.
    has_frames: bool,
    /// The rows, in ascending order, whose windows the system itself does not place.
    added: Vec<usize>,
    /// Empty unless the track is a cascade's.
    left_after: Vec<usize>,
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

    /// Marks the rows, in ascending order, that are there only because a dataset labels their
    /// windows. They have no effect on an ensemble's scores for its own windows.
    pub fn with_added_rows(self, added: Vec<usize>) -> Self {
        Self { added, ..self }
    }

    /// Says that every row begins and ends at a multiple of `step`, however long it is.
    pub fn with_step(self, step: Option<Duration>) -> Self {
        Self { step, ..self }
    }

    pub(crate) fn step(&self) -> Option<Duration> {
        self.step
    }

    /// With each row cut into windows of its [step](Self::with_step), if it has one.
    pub(crate) fn in_steps(self) -> Self {
        let Some(step) = self.step.map(|step| step.as_secs_f64()) else { return self };
        let (mut rows, mut windows) = (Vec::new(), Vec::new());
        for (row, Span { start, end }) in self.windows.iter().enumerate() {
            let count = ((end - start) / step - 0.01).ceil().max(1.0) as usize;
            let edge = |place| if place == count { *end } else { start + place as f64 * step };
            windows
                .extend((0..count).map(|place| Span { start: edge(place), end: edge(place + 1) }));
            rows.extend(std::iter::repeat_n(row, count));
        }
        Self { windows, step: None, ..self.only_rows(&rows) }
    }

    pub(crate) fn with_left_after(self, left_after: Vec<usize>) -> Self {
        Self { left_after, ..self }
    }

    /// For a cascade's track, the index of the last stage that scored each row; otherwise empty.
    pub fn left_after(&self) -> &[usize] {
        &self.left_after
    }

    pub(crate) fn with_frames(self, has_frames: bool) -> Self {
        Self { has_frames, ..self }
    }

    /// Whether the rows are frames, and not the windows that a network takes.
    pub fn has_frames(&self) -> bool {
        self.has_frames
    }

    pub(crate) fn added_rows(&self) -> &[usize] {
        &self.added
    }

    /// The rows whose windows the system itself places, as it does on unlabelled audio.
    pub fn own_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.windows.len()).filter(|row| self.added.binary_search(row).is_err())
    }

    pub(crate) fn without_added_rows(&self) -> Self {
        self.only_rows(&self.own_rows().collect::<Vec<_>>())
    }

    /// A track of these rows, which are in order.
    pub(crate) fn only_rows(&self, rows: &[usize]) -> Self {
        self.of_rows(&rows.iter().map(|row| (self, *row)).collect::<Vec<_>>())
    }

    /// This track, and as added rows those of `more` whose windows it lacks.
    pub(crate) fn with_rows_of(&self, more: &Self) -> Self {
        let own: HashSet<_> = self.windows.iter().map(span_bits).collect();
        let lacking =
            (0..more.windows.len()).filter(|row| !own.contains(&span_bits(&more.windows[*row])));
        let mut rows: Vec<_> = (0..self.windows.len()).map(|row| (self, row)).collect();
        rows.extend(lacking.map(|row| (more, row)));
        rows.sort_by(|(a, row), (b, other)| {
            a.windows[*row].start.total_cmp(&b.windows[*other].start)
        });
        let added = (0..rows.len()).filter(|row| std::ptr::eq(rows[*row].0, more));
        self.of_rows(&rows).with_added_rows(added.collect())
    }

    /// A track of these rows, which are in time order, in each form that this one's scores have.
    fn of_rows(&self, rows: &[(&Self, usize)]) -> Self {
        let logits = self.logits.get().map(|own| {
            let values = rows.iter().flat_map(|(track, row)| track.logits().row(*row));
            Logits(MatrixOf::new(own.column_count(), values.copied().collect()))
        });
        let probabilities = self.probabilities.get().map(|own| {
            let values = rows.iter().flat_map(|(track, row)| track.probabilities().row(*row));
            Probabilities::new(own.column_count(), values.copied().collect())
        });
        Self {
            windows: rows.iter().map(|(track, row)| track.windows[*row]).collect(),
            added: Vec::new(),
            left_after: Vec::from_iter(
                rows.iter().filter_map(|(track, row)| track.left_after.get(*row).copied()),
            ),
            logits: logits.map_or_else(OnceLock::new, OnceLock::from),
            probabilities: probabilities.map_or_else(OnceLock::new, OnceLock::from),
            ..*self
        }
    }

    pub(crate) fn with_detections(self, is_detections: bool) -> Self {
        Self { is_detections, ..self }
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
        (
            Self {
                windows,
                activation,
                is_detections: false,
                step: None,
                has_frames: false,
                added: Vec::new(),
                left_after: Vec::new(),
                logits,
                probabilities,
            },
            scores,
        )
    }
}
