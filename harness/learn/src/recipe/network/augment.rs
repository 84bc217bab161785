//! A recipe's `[augment]` table, and its changes to a window's sound.

use chorus_audio::{Audio, ChainSpec, Colour, FrontEnd, Noise, Perturbation, Signal};
use chorus_core::files::folder_of;
use chorus_core::written::{OneOrMany, within};
use chorus_core::{Error, Result, Seed, TomlSource};
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::masks::{Cutout, Masks};
use crate::training::seeded_rng;

/// Changes to each training window, made in the order of these fields.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AugmentSpec {
    pub chain: Option<ChainSpec>,
    pub mix: Option<Mix>,
    #[serde(default)]
    pub noise: Vec<NoiseStep>,
    /// The most rows by which the spectrogram moves up or down.
    #[serde(default)]
    pub shift_mels: usize,
    /// The size, in the features' units, of a smooth random curve that is added along frequency.
    #[serde(default)]
    pub tilt: f32,
    /// The chance that time runs backwards.
    #[serde(default)]
    pub flip: f64,
    #[serde(default)]
    pub cutout: Vec<Cutout>,
    /// The share of the spectrogram's values that are blanked.
    #[serde(default)]
    pub pixel_dropout: f64,
}

/// Windows of other training recordings, added with their labels.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mix {
    /// The chance of each of the `others`.
    pub probability: f64,
    #[serde(default = "crate::training::one")]
    pub others: usize,
    /// An added window's power, relative to the first one's.
    pub level_db: [f64; 2],
}

/// Noise of one of `kinds` and `backgrounds`, at an SNR drawn evenly from `snr_db`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoiseStep {
    #[serde(default)]
    pub kinds: OneOrMany<Colour>,
    #[serde(default)]
    pub backgrounds: OneOrMany<String>,
    pub snr_db: [f64; 2],
    pub probability: Option<f64>,
}

/// An [`AugmentSpec`], checked and with its folders opened.
pub(in crate::recipe) struct Augment {
    pub(super) chain: Option<Perturbation>,
    pub(super) mix: Option<Mix>,
    noises: Vec<(NoiseStep, Vec<Noise>)>,
    pub(super) masks: Option<Masks>,
}

impl AugmentSpec {
    /// Errors name their key within the table.
    pub(super) fn resolve(&self, source: &TomlSource, front_end: &FrontEnd) -> Result<Augment> {
        let chain = self.chain.as_ref().map(|chain| chain.resolve(folder_of(source.path())));
        if let Some(mix) = self.mix {
            mix.check().map_err(|error| error.at("mix"))?;
        }
        let noises = self.noise.iter().enumerate().map(|(index, step)| {
            Ok((step.clone(), step.sources(source).map_err(|error| error.at(index).at("noise"))?))
        });
        Ok(Augment {
            chain: chain.transpose().map_err(|error| error.at("chain"))?,
            mix: self.mix,
            noises: noises.collect::<Result<_>>()?,
            masks: Masks::new(self, front_end)?,
        })
    }
}

impl Mix {
    fn check(self) -> Result<()> {
        within("probability", self.probability, 0.0..=1.0)?;
        within("others", self.others, 1..=16)?;
        check_decibels("level_db", self.level_db)
    }
}

impl NoiseStep {
    fn sources(&self, source: &TomlSource) -> Result<Vec<Noise>> {
        within("probability", self.probability.unwrap_or(1.0), 0.0..=1.0)?;
        check_decibels("snr_db", self.snr_db)?;
        if self.kinds.is_empty() && self.backgrounds.is_empty() {
            return Err(Error::input("this step names no noise")
                .help("add `kinds = [\"pink\"]`, or `backgrounds = [\"a/folder\"]`"));
        }
        let recorded = self.backgrounds.iter().map(|folder| {
            Noise::recorded(&source.resolve(folder)).map_err(|error| error.at("backgrounds"))
        });
        self.kinds.iter().map(|colour| Ok(Noise::coloured(*colour))).chain(recorded).collect()
    }
}

fn check_decibels(key: &str, range: [f64; 2]) -> Result<()> {
    range.into_iter().try_for_each(|level| within(key, level, -120.0..=120.0))
}

/// A uniform draw between two ends, which may come in either order.
pub(super) fn uniform(rng: &mut impl RngExt, [from, to]: [f64; 2]) -> f64 {
    from + (to - from) * rng.random::<f64>()
}

impl Augment {
    /// A silent window has no SNR, and stays silent.
    pub(super) fn add_noise(&self, mut audio: Audio, seed: Seed) -> Result<Audio> {
        for (index, (step, sources)) in self.noises.iter().enumerate() {
            let mut rng = seeded_rng(seed.nth(index));
            if !rng.random_bool(step.probability.unwrap_or(1.0)) {
                continue;
            }
            let clean = Signal::new(audio);
            let noise = &sources[rng.random_range(0..sources.len())];
            audio = match noise.draw(&clean, None, Seed(rng.random()))? {
                Some(draw) => draw.mix(clean.audio(), 0, uniform(&mut rng, step.snr_db))?,
                None => clean.audio().clone(),
            };
        }
        Ok(audio)
    }

    /// Changes with the content of the folders that it reads.
    pub fn fingerprint(&self) -> Vec<String> {
        let noises = self.noises.iter().flat_map(|(_, sources)| sources).map(Noise::fingerprint);
        noises.chain(self.chain.as_ref().map(Perturbation::fingerprint)).collect()
    }
}
