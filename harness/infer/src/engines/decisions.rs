//! Comparing two engines, or two forms of a network, by what they decide.
//!
//! Engines round a quantised network's values at different points, and one step early on moves all
//! that follows. Their logits then differ by as much as quantising changed them, and neither is wrong.

use chorus_core::backend::Format;
use chorus_core::{Activation, Matrix};
use chorus_graph::Graph;
use chorus_model::{Emits, Model};
use chorus_tflite::Tflite;

/// A decision that leads by less than this share of the largest output is a close call.
const CLOSE_CALL: f32 = 0.1;
/// Outputs that differ by more than this share of the largest are another network's, whatever they decide.
const UNRELATED: f32 = 0.5;

/// Whether the model's network holds or computes 8-bit integers in place of floats.
pub fn is_quantised(model: &Model) -> bool {
    match model.network.format {
        Format::Onnx => Graph::outline(&model.network).is_some_and(|graph| graph.is_quantised()),
        Format::Tflite => Tflite::read(&model.network).is_ok_and(|file| file.is_quantised()),
        Format::Python => false,
    }
}

/// How some outputs differ from the expected ones.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Changes {
    pub rows: usize,
    /// The rows with another top class or, under a sigmoid, another set of classes.
    pub changed: usize,
    /// The largest lead that one of the changed decisions had.
    lead: f32,
    difference: f32,
    largest_output: f32,
}

impl Changes {
    /// Both have the network's own outputs, with a row for each window or frame.
    pub fn between(model: &Model, given: &Matrix, expected: &Matrix) -> Self {
        let cut = match model.activation {
            Activation::Softmax => None,
            Activation::Sigmoid if model.card.emits == Some(Emits::Probabilities) => Some(0.5),
            Activation::Sigmoid => Some(0.0),
        };
        Self::at_cut(cut, given, expected)
    }

    /// A class is predicted if it reaches `cut`, or without one if it is the top class.
    fn at_cut(cut: Option<f32>, given: &Matrix, expected: &Matrix) -> Self {
        let cut = |row: &[f32]| cut.unwrap_or_else(|| row.iter().copied().fold(f32::MIN, f32::max));
        let mut changes = Self { rows: expected.row_count(), ..Self::default() };
        for (given, expected) in given.rows().zip(expected.rows()) {
            let (given_cut, expected_cut) = (cut(given), cut(expected));
            let mut is_changed = false;
            for (&given, &expected) in given.iter().zip(expected) {
                if (given >= given_cut) != (expected >= expected_cut) {
                    is_changed = true;
                    changes.lead = changes.lead.max((expected - expected_cut).abs());
                }
                let gap = if given.is_finite() { (given - expected).abs() } else { f32::INFINITY };
                changes.difference = changes.difference.max(gap);
                changes.largest_output = changes.largest_output.max(expected.abs());
            }
            changes.changed += usize::from(is_changed);
        }
        changes
    }

    /// What is wrong, if they are more than two engines' rounding of a quantised network explains.
    pub fn beyond_rounding(&self) -> Option<String> {
        let Self { rows, changed, lead, difference, .. } = *self;
        let scale = self.largest_output.max(1.0);
        if difference > UNRELATED * scale {
            Some(format!(
                "its logits are off by {difference:.2e}, which is more than int8 explains"
            ))
        } else if lead > CLOSE_CALL * scale {
            Some(format!("{changed} of its {rows} decisions differ, and one led by {lead:.2}"))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(cut: Option<f32>, given: [f32; 4]) -> (usize, bool) {
        let expected = Matrix::new(2, vec![10.0, 7.0, -0.2, -0.4]);
        let changes = Changes::at_cut(cut, &Matrix::new(2, given.into()), &expected);
        (changes.changed, changes.beyond_rounding().is_none())
    }

    #[test]
    fn only_close_calls_may_change() {
        assert_eq!(judged(None, [9.0, 8.0, -0.9, -1.5]), (0, true));
        assert_eq!(judged(None, [10.0, 7.0, -0.4, -0.2]), (1, true));
        assert_eq!(judged(None, [8.0, 9.0, -0.2, -0.4]), (1, false));
        assert_eq!(judged(Some(0.0), [8.0, 9.0, 0.2, -0.4]), (1, true));
        assert_eq!(judged(Some(8.5), [8.0, 7.0, -0.2, -0.4]), (1, false));
    }

    #[test]
    fn unrelated_outputs_are_wrong_whatever_they_decide() {
        assert_eq!(judged(None, [1.0, 0.0, 1.0, 0.0]), (0, false));
        assert_eq!(judged(Some(0.0), [10.0, 7.0, f32::NAN, -0.4]), (0, false));
    }
}
