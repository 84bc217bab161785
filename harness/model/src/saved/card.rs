//! The card of saved predictions, as it is written.

use std::collections::BTreeMap;

use chorus_core::written::within;
use chorus_core::{Activation, Result};
use chorus_dataset::TimeBase;
use chorus_ensemble::{LabelMap, Pooling};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::card::Emits;

/// What a table of predictions cannot say of itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SavedCard {
    /// A table, or a folder with a table for each recording.
    pub predictions: String,
    pub activation: Option<Activation>,
    pub emits: Option<Emits>,
    pub pooling: Option<Pooling>,
    /// The length of a window, where the table gives only one of its ends.
    pub window_seconds: Option<f64>,
    /// What the times count in time-expanded recordings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<TimeBase>,
    /// All the classes of a list of detections, which names only those that it found.
    pub labels: Option<String>,
    /// The number by which the table names the first of `labels`, if it names classes by number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_index: Option<usize>,
    #[serde(default)]
    pub label_map: LabelMap,
    /// The column that holds the answers, where the table leaves that in doubt.
    pub label_column: Option<String>,
    /// Columns that are not classes.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// Reads only the rows that have this text in these columns.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rows: BTreeMap<String, String>,
}

impl SavedCard {
    pub(super) fn check(&self) -> Result<()> {
        if let Some(seconds) = self.window_seconds {
            within("window_seconds", seconds, 0.001..=86_400.0)?;
        }
        if let Some(pooling) = self.pooling {
            pooling.check().map_err(|error| error.at("pooling"))?;
        }
        Ok(())
    }
}
