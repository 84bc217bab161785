//! Telling, before any recording is scored, that a network gives probabilities.
//!
//! A sigmoid that is followed by a mean or a reshaping, or is in a file that is not ONNX, cannot be
//! seen in the graph. It shows in that no input drives an output out of the range from 0 to 1.

use chorus_core::Result;

use super::LoadedModel;
use super::loaded::test_features;

/// The test sounds' features are multiplied by these. Logits grow with their inputs, so even a
/// network that is unsure of every ordinary sound soon leaves the range.
const SCALES: [f32; 8] = [1.0, -1.0, 4.0, -4.0, 30.0, -30.0, 1000.0, -1000.0];

/// Refuses a network whose card takes its outputs for logits without saying so, if they are not.
/// `first_answer` is its answer to one test sound, which clears nearly every network at no cost.
pub(super) fn check(loaded: &LoadedModel, first_answer: &[f32]) -> Result<()> {
    let card = &loaded.model.card;
    let leaves_range = |values: &[f32]| values.iter().any(|value| *value < 0.0 || *value > 1.0);
    if card.emits.is_some() || card.weights.random.is_some() || leaves_range(first_answer) {
        return Ok(());
    }
    let (sounds, mut is_varied) = (test_features(&loaded.model.front_end, usize::MAX), false);
    for (features, scale) in sounds.iter().flat_map(|sound| SCALES.map(|scale| (sound, scale))) {
        // An engine that refuses such an input tells nothing either way.
        let Ok(answer) = loaded.outputs(&[features.iter().map(|value| value * scale).collect()])
        else {
            return Ok(());
        };
        if leaves_range(answer.values()) {
            return Ok(());
        }
        is_varied |= answer.values().iter().zip(first_answer).any(|(a, b)| (a - b).abs() > 0.0);
    }
    // One answer to everything is another fault, of which scoring warns.
    if !is_varied {
        return Ok(());
    }
    let inputs = sounds.len() * SCALES.len();
    Err(loaded.emits_probabilities(&format!(
        "its outputs for {inputs} test inputs all lie between 0 and 1"
    )))
}
