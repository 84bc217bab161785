//! A model card as written.

use std::collections::BTreeMap;

use chorus_audio::{AudioSpec, FeatureSpec, WindowSpec};
use chorus_core::backend::InputValue;
use chorus_core::written::OneOrMany;
use chorus_core::{Activation, Error, Result, TomlSource};
use chorus_ensemble::{LabelMap, Pooling};
use chorus_graph::NetworkOptions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A Hugging Face folder supplies the labels and the front end that the card leaves out.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Card {
    pub labels: Option<Labels>,
    /// The column of a CSV label file.
    pub label_column: Option<String>,
    /// The number of unnamed classes, for a model that is only timed.
    pub classes: Option<usize>,
    /// The model's name for a class, and the name to use in its place.
    #[serde(default)]
    pub label_map: LabelMap,
    /// The classes that stand for "nothing here", and are never listed as detections.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<OneOrMany<String>>,
    pub activation: Activation,
    pub emits: Option<Emits>,
    /// The output to read, where the network has several.
    pub output: Option<String>,
    /// The axes of a frame-wise output after the batch axis, where its shape does not show them.
    pub output_layout: Option<Vec<OutputAxis>>,
    /// Values for the network's further inputs, by name. One named `attention_mask` needs none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, InputValue>,
    /// Inputs that take an output of the window before. They start at zero in each recording.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub state: BTreeMap<String, String>,
    /// What the features are multiplied by, for an integer input whose scale the file does not give.
    pub input_scale: Option<f64>,
    pub pooling: Option<Pooling>,
    /// The engine for this model, in place of the suite's.
    pub backend: Option<String>,
    pub weights: WeightsSpec,
    /// The other files and folders that a Python model reads. Without this key it is not cached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depends_on: Option<OneOrMany<String>>,
    pub architecture: Option<String>,
    pub network: Option<NetworkOptions>,
    pub audio: Option<AudioSpec>,
    pub windows: Option<WindowSpec>,
    pub features: Option<FeatureSpec>,
}

/// One for each output, in the model's order.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`labels` is a file's path, or a list of names as text")]
pub enum Labels {
    File(String),
    Names(Vec<String>),
}

impl Labels {
    /// `column` is the card's `label_column`.
    pub fn read(&self, column: Option<&str>, card: &TomlSource) -> Result<Vec<String>> {
        match self {
            Self::File(file) => chorus_dataset::read_labels(&card.resolve(file), column),
            Self::Names(names)
                if names.is_empty() || names.iter().any(|name| name.trim().is_empty()) =>
            {
                Err(Error::input("a label is missing").help("give one name for each output"))
            }
            Self::Names(names) => Ok(names.iter().map(|name| chorus_table::tidy(name)).collect()),
        }
    }
}

/// What the network's output holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Emits {
    Logits,
    Probabilities,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputAxis {
    Frames,
    Classes,
}

/// Exactly one of these is set, but `python` may stand beside its export. A network's path may be `hf:owner/repo/file`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = chorus_core::written::Alias("checkpoint", "safetensors"))]
#[schemars(transform = chorus_core::written::Alias("checkpoint", "pt"))]
pub struct WeightsSpec {
    pub onnx: Option<String>,
    pub tflite: Option<String>,
    /// A `.safetensors` or `.pt` file, or a Hugging Face folder.
    #[serde(alias = "safetensors", alias = "pt")]
    pub checkpoint: Option<String>,
    /// The seed of random weights, for timing.
    pub random: Option<u64>,
    /// `model.py:load`: a local file, and the function in it that returns the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub python: Option<String>,
}
