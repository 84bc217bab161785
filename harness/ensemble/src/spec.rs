//! An ensemble file as written.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use chorus_core::Activation;
use chorus_core::backend::Precision;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CascadeSpec, LabelMap, Pooling, Rule};

/// An ensemble file. [`Combiner::new`](crate::Combiner::new) checks all but the members' paths
/// and engines.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EnsembleSpec {
    pub average: Average,
    /// Applied after averaging logits; after another average, it says whether rows sum to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation: Option<Activation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pooling: Option<Pooling>,
    pub members: Vec<MemberSpec>,
    #[serde(default, rename = "rule", skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cascade: Option<CascadeSpec>,
}

impl EnsembleSpec {
    /// Every path in the file, for moving it to another folder.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let members = self.members.iter_mut();
        let stages = self.cascade.iter_mut().flat_map(|cascade| &mut cascade.stages);
        let paths = members.flat_map(|member| member.model.iter_mut().chain(&mut member.ensemble));
        paths.chain(stages.flat_map(|stage| &mut stage.model))
    }

    /// An ensemble that only averages.
    pub fn of_members(average: Average, members: Vec<MemberSpec>) -> Self {
        Self { average, activation: None, pooling: None, members, rules: Vec::new(), cascade: None }
    }

    /// This ensemble under another average, without the settings that that one cannot take.
    pub fn with_average(&self, average: Average) -> Self {
        let mut spec = Self { average, ..self.clone() };
        if average == Average::Rank {
            spec.activation = None;
        }
        if !average.is_weighted() {
            for member in &mut spec.members {
                let weights = member.class_weights.values_mut().chain([&mut member.weight]);
                weights.filter(|weight| **weight > 0.0).for_each(|weight| *weight = 1.0);
            }
        }
        spec
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table such as { model = \"../models/a\" }")]
pub struct MemberSpec {
    /// The path of a model. A member has this or `ensemble`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The path of another ensemble file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ensemble: Option<String>,
    /// The engine for this member, in place of the suite's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
    /// At 0 the member has no say, yet the ensemble keeps its classes and its windows.
    #[serde(skip_serializing_if = "is_one")]
    pub weight: f64,
    /// Divides the member's logits.
    #[serde(skip_serializing_if = "is_one")]
    pub temperature: f64,
    /// Seconds by which the member's windows are also moved; see [`merge_shifted`](crate::merge_shifted).
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shifts: Vec<f64>,
    /// The member's name for a class, and the ensemble's.
    #[serde(skip_serializing_if = "LabelMap::is_empty")]
    pub label_map: LabelMap,
    /// Factors on `weight`, by the ensemble's name for a class.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub class_weights: BTreeMap<String, f64>,
}

impl Default for MemberSpec {
    fn default() -> Self {
        Self {
            model: None,
            ensemble: None,
            backend: None,
            precision: None,
            weight: 1.0,
            temperature: 1.0,
            shifts: Vec::new(),
            label_map: LabelMap::default(),
            class_weights: BTreeMap::new(),
        }
    }
}

pub(crate) fn is_one(value: &f64) -> bool {
    *value == 1.0
}

/// How members' scores for one window become one. In TOML: a name, or `{ power = 2 }`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Average {
    /// The mean of logits, then the activation.
    Logits,
    Probabilities,
    Geometric,
    /// `mean(p^r)^(1/r)`.
    Power(f64),
    /// The mean of each score's quantile among its class's scores in all the recordings.
    Rank,
    Min,
    Max,
    /// The share of members that name the class, with ties broken by the mean probability.
    Vote,
}

impl Average {
    /// One of each kind, for an ablation to try.
    pub const ALL: [Self; 8] = [
        Self::Logits,
        Self::Probabilities,
        Self::Geometric,
        Self::Power(2.0),
        Self::Rank,
        Self::Min,
        Self::Max,
        Self::Vote,
    ];

    /// False where a weight can only say whether a member takes part.
    pub fn is_weighted(self) -> bool {
        !matches!(self, Self::Min | Self::Max)
    }
}

impl Display for Average {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Logits => "logits",
            Self::Probabilities => "probabilities",
            Self::Geometric => "geometric",
            Self::Power(power) => return write!(formatter, "power {power}"),
            Self::Rank => "rank",
            Self::Min => "min",
            Self::Max => "max",
            Self::Vote => "vote",
        })
    }
}
