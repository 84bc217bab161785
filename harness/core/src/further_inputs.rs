//! What a network takes besides a window's features, as a model's card says it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::encode::{Choice, Encode, fill};

/// An input of this name is a [`Padding::Mask`] unless the card says otherwise.
pub const ATTENTION_MASK: &str = "attention_mask";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FurtherInputs {
    /// The card's `inputs`, by the input's name.
    pub inputs: BTreeMap<String, InputValue>,
    /// The card's `state`: each input, and the output of the window before that it takes.
    pub state: BTreeMap<String, String>,
    /// The card's `input_scale`: what the features are multiplied by for an integer input.
    pub input_scale: Option<f64>,
}

// A card's numbers are checked to be finite.
impl Eq for FurtherInputs {}

impl FurtherInputs {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "an input's value is a number, true or false, a list of numbers, or one of \"mask\", \"padding_mask\", \"length\" and \"relative_length\""
)]
pub enum InputValue {
    /// It fills the whole input.
    Number(f64),
    Flag(bool),
    /// The input's values for one window, in row-major order.
    Numbers(Vec<f64>),
    Padding(Padding),
}

impl InputValue {
    pub fn is_constant(&self) -> bool {
        !matches!(self, Self::Padding(_))
    }
}

/// A way to tell a network how much of a window is sound. It counts steps along the time axis:
/// samples of a waveform, or frames of a spectrogram.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::enum_variant_names, reason = "these are the words of the card")]
pub enum Padding {
    /// 1 over sound and 0 over padding, as Hugging Face has it.
    Mask,
    /// 0 over sound and 1 over padding, as fairseq has it.
    PaddingMask,
    /// The number of steps with sound, as NeMo and torchaudio have it.
    Length,
    /// The share of steps with sound, as SpeechBrain has it.
    RelativeLength,
}

impl Encode for InputValue {
    fn encode(&self, out: &mut String) {
        match self {
            Self::Number(number) => number.encode(out),
            Self::Flag(flag) => flag.encode(out),
            Self::Numbers(numbers) => numbers.encode(out),
            Self::Padding(padding) => Choice(padding).encode(out),
        }
    }
}

impl Encode for FurtherInputs {
    fn encode(&self, out: &mut String) {
        let Self { inputs, state, input_scale } = self;
        let (inputs, state) = (Vec::from_iter(inputs), Vec::from_iter(state));
        let template = "FurtherInputs { inputs: $, state: $, input_scale: $ }";
        fill(out, template, &[&inputs, &state, input_scale]);
    }
}
