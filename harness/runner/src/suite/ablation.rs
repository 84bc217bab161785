//! A suite's `[ablation]` table.

use chorus_core::written::{OneOrMany, SplitName, within};
use chorus_core::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AblationSpec {
    /// The splits on which to search for a better ensemble.
    #[serde(default)]
    pub tune_on: OneOrMany<SplitName>,
    /// Searches by grouped cross-validation within the scored split instead.
    pub folds: Option<usize>,
    pub budget: Option<Budget>,
}

/// The wall time allowed for an amount of audio.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub seconds: f64,
    pub audio_hours: f64,
}

impl AblationSpec {
    pub(crate) fn check(&self) -> Result<()> {
        if let Some(folds) = self.folds {
            within("folds", folds, 2..=20)?;
            if !self.tune_on.is_empty() {
                let error = Error::input("`tune_on` and `folds` each say where to search");
                return Err(error.help("keep one of them").at("folds"));
            }
        }
        let Some(Budget { seconds, audio_hours }) = self.budget else { return Ok(()) };
        if self.tune_on.is_empty() && self.folds.is_none() {
            let error = Error::input("a budget needs a split on which to choose the members");
            return Err(error.help("add `tune_on = \"validation\"`, or `folds = 5`").at("budget"));
        }
        let numbers = within("seconds", seconds, 0.001..=1e9).and(within(
            "audio_hours",
            audio_hours,
            0.0001..=1e7,
        ));
        numbers.map_err(|error| error.at("budget"))
    }
}
