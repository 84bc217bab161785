//! A suite's `[optimize]` table.

use std::fmt::{self, Display};

use chorus_core::written::{OneOrMany, SplitName, distinct, within};
use chorus_core::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Looks for a faster form of each system, with a bound on the answers that change.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OptimizeSpec {
    /// The splits on which to choose and to certify. Their labels are not read.
    pub tune_on: OneOrMany<SplitName>,
    /// The share of answers that may change, with 95% confidence.
    #[serde(default = "default_max_changed")]
    pub max_changed: f64,
    /// By default, all that this processor gains from.
    pub precisions: Option<OneOrMany<StagePrecision>>,
}

fn default_max_changed() -> f64 {
    0.01
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StagePrecision {
    F32,
    Bf16,
    Int8,
}

impl Display for StagePrecision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl OptimizeSpec {
    pub(crate) fn check(&self) -> Result<()> {
        if self.tune_on.is_empty() {
            let error = Error::input("`tune_on` is empty");
            return Err(error.help("name a split that is not scored").at("tune_on"));
        }
        within("max_changed", self.max_changed, 0.0001..=0.5).map_err(|error| {
            error.help("give a share, such as 0.01 for 1%; no finite sample can certify 0")
        })?;
        match &self.precisions {
            Some(precisions) if precisions.is_empty() => Err(Error::input("`precisions` is empty")
                .help("list any of f32, bf16 and int8, or remove the key")
                .at("precisions")),
            Some(precisions) => distinct("precisions", precisions),
            None => Ok(()),
        }
    }
}
