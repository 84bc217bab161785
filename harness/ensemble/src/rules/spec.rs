//! A rule as written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One `[[rule]]` table, whose only key is the rule's name: `boost = { above = 0.96, factor = 1.5 }`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Multiplies a class by `factor` throughout a recording in which it ever exceeds `above`.
    Boost(Boost),
    /// A weighted mean of neighbouring windows, earliest first.
    Smooth(Vec<f64>),
    /// Multiplies a class by the mean of its `top_k` windows in the recording, to a power.
    Scale(Scale),
    /// Moves each score this share of the way to its class's maximum in the recording.
    Pull(Pull),
    /// Multiplies the odds of the named classes.
    Prior(BTreeMap<String, f64>),
    /// Sets all other classes to 0.
    Allow(Allowed),
    /// Sets scores below their class's threshold to 0. The class is present from that threshold.
    Threshold(Threshold),
    /// Keeps each window's highest classes, and sets the rest to 0.
    TopK(usize),
    /// Removes events shorter than this, at every threshold at once.
    MinEvent(Length),
    /// Fills gaps up to this long between events, at every threshold at once.
    MergeGaps(Length),
    /// A median filter over neighbouring windows.
    Median(Median),
    /// Two thresholds: an event is a run that stays at `low` or above, and reaches `high`.
    Hysteresis(Hysteresis),
}

impl Rule {
    /// The rule's key in a file.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Boost(_) => "boost",
            Self::Smooth(_) => "smooth",
            Self::Scale(_) => "scale",
            Self::Pull(_) => "pull",
            Self::Prior(_) => "prior",
            Self::Allow(_) => "allow",
            Self::Threshold(_) => "threshold",
            Self::TopK(_) => "top_k",
            Self::MinEvent(_) => "min_event",
            Self::MergeGaps(_) => "merge_gaps",
            Self::Median(_) => "median",
            Self::Hysteresis(_) => "hysteresis",
        }
    }

    /// Whether the rule reweights the classes, so that softmax rows must be normalised again. The
    /// others keep the sum, or remove some detections and leave the rest as they are.
    pub(super) fn reweights(&self) -> bool {
        matches!(self, Self::Boost(_) | Self::Scale(_) | Self::Pull(_))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Boost {
    pub above: f64,
    pub factor: f64,
}

impl Default for Boost {
    fn default() -> Self {
        Self { above: 0.96, factor: 1.5 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Scale {
    pub top_k: usize,
    pub power: f64,
}

impl Default for Scale {
    fn default() -> Self {
        Self { top_k: 1, power: 1.0 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pull {
    pub strength: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Threshold {
    /// For the classes that `classes` leaves out.
    pub default: Level,
    /// Applies the thresholds to each answer, once windows have been pooled into it. A mean of
    /// windows is then that of their scores, and not of what the thresholds left of them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub after_pooling: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub classes: BTreeMap<String, Level>,
}

/// The score from which a class is present.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", expecting = "a threshold is a number from 0 to 1, or \"never\"")]
pub enum Level {
    /// No score is enough, not even 1.
    Never,
    #[serde(untagged)]
    From(f64),
}

impl Default for Level {
    fn default() -> Self {
        Self::From(0.0)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`allow` is a file's path, or a list of names")]
pub enum Allowed {
    /// Whoever reads the ensemble file puts this file's names in its place.
    File(String),
    Names(Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Length {
    pub seconds: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Median {
    /// The filter's length, for the classes that `classes` leaves out.
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub classes: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hysteresis {
    pub low: f64,
    pub high: f64,
}
