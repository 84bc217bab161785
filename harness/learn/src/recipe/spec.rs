//! A recipe file as written.

use chorus_audio::{AudioSpec, FeatureSpec, WindowSpec};
use chorus_core::Activation;
use chorus_core::written::{OneOrMany, SplitName};
use chorus_ensemble::Pooling;
use chorus_graph::{Architecture, NetworkOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::teacher::{DistilSpec, PseudoLabelSpec};
use super::{AugmentSpec, TrainingSpec};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = chorus_core::written::Alias("seeds", "seed"))]
pub struct RecipeSpec {
    /// Heads the model's card.
    pub title: Option<String>,
    pub dataset: String,
    /// The splits to learn from.
    #[serde(default)]
    pub train: OneOrMany<SplitName>,
    /// The splits on which each epoch is scored.
    #[serde(default)]
    pub validation: OneOrMany<SplitName>,
    /// One model for each, which learns from the others.
    #[serde(default)]
    pub folds: OneOrMany<SplitName>,
    /// One model for each.
    #[serde(default, alias = "seed")]
    pub seeds: OneOrMany<u64>,
    /// The output folder, unless the command names one.
    pub out: Option<String>,

    pub architecture: Architecture,
    /// A trained model's folder, or a checkpoint.
    pub start_from: Option<String>,
    /// Sigmoid for a multi-label task and softmax for the others, unless given.
    pub activation: Option<Activation>,
    pub pooling: Option<Pooling>,
    #[serde(default)]
    pub network: NetworkOptions,
    pub audio: AudioSpec,
    pub windows: WindowSpec,
    pub features: Option<FeatureSpec>,

    pub training: TrainingSpec,
    #[serde(default)]
    pub augment: AugmentSpec,
    pub distil: Option<DistilSpec>,
    pub pseudo_labels: Option<PseudoLabelSpec>,
}
