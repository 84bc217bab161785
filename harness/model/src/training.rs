//! `training.json`: how a model was made, and what it has learned from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use chorus_core::files::{folder_of, read_text};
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
    /// The further datasets and the unlabelled audio that it learned from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_data: Vec<DataCredit>,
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
    /// Whether `learned_files` may miss recordings of `dataset`, as where the model learned from
    /// re-encoded copies of the files that users have. The splits in `learned_from` then count too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub match_splits: bool,
    /// A digest of each file that makes up the model, by its name. Chorus 0.1.0 wrote none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub model_files: BTreeMap<String, String>,
    /// The `db_multiplier` of its features, where the card names one. Chorus 0.1.0 wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub db_multiplier: Option<f64>,
}

/// Whose data a model has learned from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DataCredit {
    pub dataset: String,
    pub credit: Option<String>,
    pub synthetic: bool,
}

impl DataCredit {
    pub fn of(Dataset { name, credit, synthetic, .. }: &Dataset) -> Self {
        Self { dataset: name.clone(), credit: credit.clone(), synthetic: *synthetic }
    }
}

impl TrainingRecord {
    /// With the versions and the dataset filled in.
    pub fn of(dataset: &Dataset) -> Self {
        let Dataset { name, credit, synthetic, .. } = dataset;
        Self { credit: credit.clone(), synthetic: *synthetic, ..Self::named(name) }
    }

    /// With the versions and the dataset's name filled in.
    pub fn named(dataset: &str) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            chorus_version: env!("CARGO_PKG_VERSION").into(),
            dataset: dataset.into(),
            ..Self::default()
        }
    }

    /// `None` if `folder` has no record.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(RECORD_FILE);
        if !has_record(folder) {
            return Ok(None);
        }
        let damaged = |cause| {
            Error::input(cause).in_file(&path).help("it lists the recordings that the model learned from, so leaks cannot be found without it; restore it from a copy, or train the model again; if `bench train` did not write it, rename it")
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

    /// Judged by the recording's content, and by its split where the record [goes by names](Self::goes_by_names).
    pub fn has_learned_from(&self, dataset: &Dataset, recording: &Recording) -> bool {
        // A dataset that had no splits then was learned whole, however it is split now.
        let is_split_learned = || {
            let split = recording.clip.split.as_ref();
            self.train.is_empty() || split.is_some_and(|split| self.learned_from.contains(split))
        };
        self.learned_files.0.contains(&digest(recording))
            || (self.goes_by_names(dataset) && is_split_learned())
    }

    /// Whether only the names of its splits can tell all that the model learned of `dataset`. Names
    /// are a last resort: two projects may both call their dataset `data`.
    pub fn goes_by_names(&self, dataset: &Dataset) -> bool {
        self.dataset == dataset.name && (self.match_splits || self.learned_files.0.is_empty())
    }
}

/// A broken link or a folder of that name is a record too, which cannot be read.
fn has_record(folder: &Path) -> bool {
    folder.join(RECORD_FILE).symlink_metadata().is_ok()
}

/// Where a model's record lies if it has one: beside its card, or beside the weights that a card
/// in another folder names.
pub(crate) fn record_folder<'a>(card: &'a Path, weights: &'a Path) -> &'a Path {
    let card_folder = folder_of(card);
    if has_record(card_folder) || !weights.is_file() { card_folder } else { folder_of(weights) }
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
    digest_of(recording.hash)
}

/// The [`digest`] of the file that has this hash.
pub fn digest_of(file: blake3::Hash) -> String {
    file.to_hex()[..DIGEST_DIGITS].to_owned()
}
