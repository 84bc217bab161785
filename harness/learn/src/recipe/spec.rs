//! A recipe file as written.

use chorus_audio::{AudioSpec, FeatureSpec, WindowSpec};
use chorus_core::written::{OneOrMany, SplitName};
use chorus_core::{Activation, Error, FileKind, Result, TomlSource};
use chorus_ensemble::Pooling;
use chorus_graph::{Architecture, NetworkOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::head::HeadSpec;
use super::matcher::MatcherSpec;
use super::network::{AugmentSpec, DistilSpec, PseudoLabelSpec, UnlabelledSpec};
use super::training_set::MoreDataSpec;
use crate::training::TrainingSpec;

/// The two forms of the file. Each is serialised into a model's key, so a new key in either must
/// be left out where it is not set.
pub(super) enum RecipeSpec {
    Network(Box<NetworkRecipeSpec>),
    HeadOrMatcher(Box<HeadOrMatcherSpec>),
}

impl RecipeSpec {
    pub fn parse(source: &TomlSource) -> Result<Self> {
        let table: toml::Table = source.parse()?;
        if !table.contains_key("head") && !table.contains_key("matcher") {
            return FileKind::Recipe.parse(source).map(Self::Network);
        }

        let (foreign_keys, reason): (&[&str], _) = if table.contains_key("head") {
            (
                &["matcher", "audio", "windows", "features"],
                "a head takes its front end from its backbone's card",
            )
        } else {
            (&["seed", "activation", "training", "more_data"], "a matcher is not trained")
        };
        let spec = source.parse()?;
        if let Some(key) = foreign_keys.iter().find(|key| table.contains_key(**key)) {
            let error = Error::input(format!("`{key}` has no place here: {reason}"));
            return Err(error.help("remove it").at(key));
        }
        Ok(Self::HeadOrMatcher(spec))
    }
}

/// The keys that both forms have, read from a file that [`RecipeSpec::parse`] has accepted.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CommonKeys {
    pub title: Option<String>,
    pub dataset: String,
    pub train: OneOrMany<SplitName>,
    pub validation: OneOrMany<SplitName>,
    pub folds: OneOrMany<SplitName>,
    pub more_data: Vec<MoreDataSpec>,
    #[serde(alias = "seed")]
    pub seeds: OneOrMany<u64>,
    pub out: Option<String>,
    pub pooling: Option<Pooling>,
}

impl CommonKeys {
    pub fn pooling_for(&self, activation: Activation) -> Pooling {
        self.pooling.unwrap_or(Pooling::default_for(activation))
    }
}

/// A recipe for a whole network.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = chorus_core::written::Alias("seeds", "seed"))]
pub struct NetworkRecipeSpec {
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
    /// Further datasets to learn from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_data: Vec<MoreDataSpec>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlabelled: Option<UnlabelledSpec>,
}

/// A recipe for a new head on a backbone, or for a matcher.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HeadOrMatcherSpec {
    pub title: Option<String>,
    pub dataset: String,
    #[serde(default)]
    pub train: OneOrMany<SplitName>,
    #[serde(default)]
    pub validation: OneOrMany<SplitName>,
    #[serde(default)]
    pub folds: OneOrMany<SplitName>,
    /// Further datasets to learn from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_data: Vec<MoreDataSpec>,
    pub out: Option<String>,
    pub pooling: Option<Pooling>,

    pub head: Option<HeadSpec>,
    pub seed: Option<u64>,
    pub activation: Option<Activation>,
    pub training: Option<TrainingSpec>,

    pub matcher: Option<MatcherSpec>,
    pub audio: Option<AudioSpec>,
    pub windows: Option<WindowSpec>,
    pub features: Option<FeatureSpec>,
}
