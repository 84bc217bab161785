//! A tiny network that learns the original's logits from a spectrogram, in about a second.
//!
//! Random filters summarise the spectrogram, and kernel ridge regression maps the summary to the
//! logits. Nothing is trained by gradients, so a few hundred windows are enough.

mod network;
mod ridge;

use chorus_core::{Activation, Matrix};

pub use self::network::Summary;
use self::ridge::Ridge;
use crate::blend::comparable;

/// The most windows that a student keeps. Fitting takes time as the cube of this.
const MAX_EXAMPLES: usize = 640;
/// With more classes than this, a few hundred windows leave most of them unheard.
pub const MAX_CLASSES: usize = 1024;

pub struct Student {
    /// The network, as an ONNX file.
    pub onnx: Vec<u8>,
    /// Each window's logits from a student that learned neither from its group, nor from the
    /// windows most like it. Those may be from one source without the dataset saying so.
    pub held_out: Matrix,
}

impl Student {
    /// `summaries` are the outputs of `summary`'s network. They, the original's `logits` and
    /// `groups` each have a row for every window.
    pub fn fit(
        summary: &Summary,
        summaries: &Matrix,
        logits: &Matrix,
        activation: Activation,
        groups: &[usize],
    ) -> Self {
        let rows = summaries.row_count();
        let (mean, factor) = standardising(summaries);
        let mut points = summaries.clone();
        for row in points.rows_mut() {
            let cells = row.iter_mut().zip(mean.iter().zip(&factor));
            cells.for_each(|(value, (mean, factor))| *value = (*value - mean) * factor);
        }
        let targets = comparable(logits, activation);
        let lowest = targets.values().iter().copied().fold(0.0, f32::min);
        let targets = targets.map(|logit| if logit.is_nan() { lowest } else { logit });
        let kept = rows.min(MAX_EXAMPLES);
        let examples = Vec::from_iter((0..kept).map(|place| place * rows / kept));
        let ridge = Ridge::fit(&points, &targets, examples);
        Self {
            onnx: summary.with_regression(mean, factor, &ridge.centres(), &ridge.weights()),
            held_out: ridge.held_out(groups),
        }
    }
}

/// Each column's mean, and the factor after which two rows are at a squared distance of 1 on average.
fn standardising(rows: &Matrix) -> (Vec<f32>, Vec<f32>) {
    let (count, width) = (rows.row_count() as f64, rows.column_count());
    let of_column = |column: usize| {
        let values = || rows.rows().map(|row| f64::from(row[column]));
        let mean = values().sum::<f64>() / count;
        let variance = values().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        // A column that varies by no more than rounding would only magnify the rounding.
        let varies = variance.sqrt() > 1e-4 * mean.abs().max(1e-6);
        let factor = if varies { (2.0 * variance * width as f64).sqrt().recip() } else { 0.0 };
        (mean as f32, factor as f32)
    };
    (0..width).map(of_column).unzip()
}
