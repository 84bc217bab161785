//! A card's front end as written, which is what the search changes and what it hands back.

use std::collections::BTreeMap;

use chorus_audio::{AudioSpec, FeatureSpec, FrontEnd, Normalize, Resampler, WindowSpec};
use chorus_core::Result;
use serde::{Deserialize, Serialize};

pub(crate) const RESAMPLERS: [Resampler; 5] = [
    Resampler::Soxr,
    Resampler::KaiserBest,
    Resampler::KaiserFast,
    Resampler::Torchaudio,
    Resampler::Scipy,
];
pub(crate) const NORMALIZATIONS: [Normalize; 3] =
    [Normalize::None, Normalize::Peak, Normalize::Standardize];

/// Each value by its dotted key, such as `features.hop`.
pub(crate) type Keys = BTreeMap<String, toml::Value>;

/// A card's `[audio]`, `[windows]` and `[features]`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tables {
    pub audio: AudioSpec,
    pub windows: WindowSpec,
    pub features: Option<FeatureSpec>,
}

impl Tables {
    /// One window, of the first `len` samples at `rate`.
    pub(crate) fn one_window(rate: u32, len: usize, features: Option<FeatureSpec>) -> Self {
        let seconds = Some(len as f64 / f64::from(rate));
        Self {
            audio: AudioSpec { sample_rate: rate, ..AudioSpec::default() },
            windows: WindowSpec { seconds, count: Some(1), ..WindowSpec::default() },
            features,
        }
    }

    /// `None` if the keys do not go together.
    pub fn front_end(&self) -> Option<FrontEnd> {
        self.checked_front_end().ok()
    }

    pub fn checked_front_end(&self) -> Result<FrontEnd> {
        FrontEnd::new(&self.audio, &self.windows, self.features.as_ref())
    }

    /// The three tables as TOML.
    pub fn lines(&self) -> String {
        toml::to_string(self).expect("a card's tables are plain data")
    }

    /// What to do to `card` to get these tables, such as `features.hop = 160` or `no features.fmax`.
    pub fn changes_from(&self, card: &Self) -> Vec<String> {
        let (ours, theirs) = (self.keys(), card.keys());
        let set = ours.iter().filter(|(key, value)| theirs.get(*key) != Some(value));
        let removed = theirs.keys().filter(|key| !ours.contains_key(*key));
        let set = set.map(|(key, value)| format!("{key} = {value}"));
        set.chain(removed.map(|key| format!("no {key}"))).collect()
    }

    pub(crate) fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    /// A waveform's tables stay as they are.
    pub(crate) fn with_features(&self, change: impl FnOnce(&mut FeatureSpec)) -> Self {
        self.with(|tables| tables.features.as_mut().map_or((), change))
    }

    pub(crate) fn keys(&self) -> Keys {
        fn flatten(prefix: &str, table: toml::Table, keys: &mut Keys) {
            for (key, value) in table {
                match value {
                    toml::Value::Table(inner) => flatten(&format!("{prefix}{key}."), inner, keys),
                    value => _ = keys.insert(format!("{prefix}{key}"), value),
                }
            }
        }
        let mut keys = Keys::new();
        flatten(
            "",
            toml::Table::try_from(self).expect("a card's tables are plain data"),
            &mut keys,
        );
        keys
    }

    /// `None` if a key that a card must have is missing.
    pub(crate) fn with_keys(&self, change: impl FnOnce(&mut Keys)) -> Option<Self> {
        let mut keys = self.keys();
        change(&mut keys);
        let mut root = toml::Table::new();
        for (key, value) in keys {
            let (path, name) = key.rsplit_once('.')?;
            let table = path.split('.').try_fold(&mut root, |table, inner| {
                table.entry(inner).or_insert(toml::Table::new().into()).as_table_mut()
            })?;
            table.insert(name.to_owned(), value);
        }
        root.try_into().ok()
    }
}
