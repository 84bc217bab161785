//! `training.json`: how a model was made, and what it has learned from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use chorus_core::files::read_text;
use chorus_core::{Error, Result};
use chorus_dataset::{Dataset, Recording};
use serde::{Deserialize, Serialize};

/// The version of the folder's format.
const FORMAT_VERSION: u32 = 1;
pub const RECORD_FILE: &str = "training.json";

/// `training.json`: how a model was made.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TrainingRecord {
    pub format_version: u32,
    pub chorus_version: String,
    /// A digest of all that decides the weights.
    pub key: String,
    pub dataset: String,
    pub credit: Option<String>,
    pub synthetic: bool,
    pub train: Vec<String>,
    pub validation: Vec<String>,
    /// The splits that it, its starting point or its teachers have learned from.
    pub learned_from: Vec<String>,
    pub seed: u64,
    pub examples: usize,
    pub epochs: usize,
    /// `None` for an average of epochs.
    pub kept_epoch: Option<usize>,
    /// Only for a matcher, which has no epochs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f32>,
    /// The kept weights' scores on the validation split.
    pub scores: BTreeMap<String, f64>,
    pub recipe: serde_json::Value,
    /// The files that it, its starting point or its teachers have learned from.
    #[serde(default)]
    pub learned_files: Digests,
    /// A digest of each file that makes up the model, by its name. Chorus 0.1.0 wrote none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub model_files: BTreeMap<String, String>,
}

impl TrainingRecord {
    /// With the versions and the dataset filled in.
    pub fn of(dataset: &Dataset) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            chorus_version: env!("CARGO_PKG_VERSION").into(),
            dataset: dataset.name.clone(),
            credit: dataset.credit.clone(),
            synthetic: dataset.synthetic,
            ..Self::default()
        }
    }

    /// `None` if `folder` has no record.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(RECORD_FILE);
        if !path.is_file() {
            return Ok(None);
        }
        let damaged = |cause| {
            Error::input(cause).in_file(&path).help("train the model again, or delete this file")
        };
        let value: serde_json::Value = serde_json::from_str(&read_text(&path)?).map_err(damaged)?;
        if let Some(version) = value["format_version"].as_u64()
            && version > FORMAT_VERSION.into()
        {
            let cause = format!(
                "the model folder has format {version}, and this Chorus reads up to {FORMAT_VERSION}"
            );
            return Err(Error::input(cause).in_file(&path).help("update Chorus"));
        }
        serde_json::from_value(value).map(Some).map_err(damaged)
    }

    /// Judged by the recording's content, or by the names of its dataset and split where the record lists no files.
    pub fn has_learned_from(&self, dataset: &Dataset, recording: &Recording) -> bool {
        if self.learned_files.0.is_empty() {
            let split = recording.clip.split.as_ref();
            return self.dataset == dataset.name
                && split.is_some_and(|split| self.learned_from.contains(split));
        }
        self.learned_files.0.contains(&digest(recording))
    }
}

/// With 100,000 training files and as many scored ones, two share a digest by chance in one run of 28,000.
const DIGEST_DIGITS: usize = 12;

/// Short hashes of audio files, stored as one string.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Digests(pub BTreeSet<String>);

impl From<String> for Digests {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().map(str::to_owned).collect())
    }
}

impl From<Digests> for String {
    fn from(digests: Digests) -> Self {
        Vec::from_iter(digests.0).join(" ")
    }
}

pub fn digest(recording: &Recording) -> String {
    recording.hash.to_hex()[..DIGEST_DIGITS].to_owned()
}
