//! The kinds of perturbation, and what a level means to each.

use std::ops::RangeInclusive;
use std::path::Path;

use chorus_core::encode::{Choice, Encode};
use chorus_core::{Error, Result, Seed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::BandFilter;
use super::reverb::{MAX_RESPONSE_SECONDS, Response, check_responses, reverberate};
use super::stretch::{change_speed, shift_pitch, stretch_time};
use crate::check::{checked, unused};
use crate::folder::AudioFolder;
use crate::random::{random_index, seeded_rng};
use crate::vector::{add_scaled, peak, shift_and_scale};
use crate::{Colour, Signal};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PerturbKind {
    Gain,
    GaussianNoise,
    Speed,
    TimeStretch,
    PitchShift,
    TimeMask,
    LowPass,
    HighPass,
    BandPass,
    Clipping,
    ImpulseResponse,
}

impl PerturbKind {
    /// The name, the title of its axis, and the levels that it takes.
    fn facts(self) -> (&'static str, &'static str, RangeInclusive<f64>) {
        match self {
            Self::Gain => ("gain", "Gain (factor)", 0.0..=1000.0),
            Self::GaussianNoise => {
                ("gaussian_noise", "Noise amplitude (RMS, full scale 1)", 0.0..=10.0)
            }
            Self::Speed => ("speed", "Speed (factor)", 0.1..=10.0),
            Self::TimeStretch => ("time_stretch", "Duration (factor)", 0.1..=10.0),
            Self::PitchShift => ("pitch_shift", "Pitch shift (semitones)", -36.0..=36.0),
            Self::TimeMask => ("time_mask", "Time masked (share of the clip)", 0.0..=1.0),
            Self::LowPass => ("low_pass", "Low-pass cutoff (Hz)", 1.0..=1e6),
            Self::HighPass => ("high_pass", "High-pass cutoff (Hz)", 1.0..=1e6),
            Self::BandPass => ("band_pass", "Pass band width (octaves)", 0.1..=12.0),
            Self::Clipping => ("clipping", "Clipping level (share of the peak)", 0.0001..=1.0),
            Self::ImpulseResponse => {
                ("impulse_response", "Reverberant sound (share of the mix)", 0.0..=1.0)
            }
        }
    }

    pub(super) fn name(self) -> &'static str {
        self.facts().0
    }

    pub(super) fn axis_title(self) -> &'static str {
        self.facts().1
    }

    pub(super) fn unit(self) -> &'static str {
        match self {
            Self::Gain | Self::Speed | Self::TimeStretch => "×",
            Self::PitchShift => "semitones",
            Self::LowPass | Self::HighPass => "Hz",
            Self::BandPass => "octaves",
            _ => "",
        }
    }

    pub(super) fn check_level(self, level: f64) -> Result<()> {
        let (name, title, levels) = self.facts();
        if levels.contains(&level) {
            return Ok(());
        }
        let help = format!("its level is \"{title}\", from {} to {}", levels.start(), levels.end());
        Err(Error::input(format!("{name} cannot have the level {level}")).help(help))
    }

    /// What times in the recording are multiplied by.
    pub(super) fn time_scale(self, level: f64) -> f64 {
        match self {
            Self::Speed => level.recip(),
            Self::TimeStretch => level,
            _ => 1.0,
        }
    }
}

/// A kind with the settings that it needs beside a level.
pub(super) struct Effect {
    pub kind: PerturbKind,
    center_hz: Option<f64>,
    responses: Option<AudioFolder>,
}

impl Effect {
    pub fn new(
        kind: PerturbKind,
        center_hz: Option<f64>,
        folder: Option<&str>,
        base: &Path,
    ) -> Result<Self> {
        let missing = |key: &str, meaning: &str| {
            Error::input(format!("{} needs `{key}`", kind.name()))
                .help(format!("add `{key}`, {meaning}"))
                .at("kind")
        };
        let when = format!("on {}", kind.name());
        let mut effect = Self { kind, center_hz: None, responses: None };
        if kind == PerturbKind::BandPass {
            let center_hz =
                center_hz.ok_or_else(|| missing("center_hz", "the middle of the band"))?;
            effect.center_hz = Some(checked("center_hz", center_hz, 1.0..=1e6)?);
        } else {
            unused("center_hz", &center_hz, &when)?;
        }
        if kind == PerturbKind::ImpulseResponse {
            let folder = folder
                .ok_or_else(|| missing("folder", "which holds the responses as audio files"))?;
            let responses =
                AudioFolder::open(&base.join(folder.replace('\\', "/")), MAX_RESPONSE_SECONDS);
            let responses = responses.and_then(check_responses);
            effect.responses = Some(responses.map_err(|error| error.at("folder"))?);
        } else {
            unused("folder", &folder, &when)?;
        }
        Ok(effect)
    }

    pub fn fingerprint(&self) -> String {
        let Self { kind, center_hz, responses } = self;
        (Choice(kind), center_hz, responses.as_ref().map(AudioFolder::fingerprint)).encoded()
    }

    /// Whether the seed matters at a fixed level.
    pub fn is_random(&self) -> bool {
        matches!(self.kind, PerturbKind::GaussianNoise | PerturbKind::TimeMask)
            || self.responses.as_ref().is_some_and(|folder| folder.len() > 1)
    }

    pub fn apply(&self, sound: &Signal, level: f64, seed: Seed) -> Result<Signal> {
        let (len, rate) = (sound.sample_count(), sound.rate());
        let keep_band = |band_hz| {
            let mut filter = BandFilter::new(band_hz, rate);
            sound.map_blocks(move |_, block| filter.run(block))
        };
        match self.kind {
            PerturbKind::Gain => {
                sound.map_blocks(move |_, block| shift_and_scale(block, 0.0, level as f32))
            }
            PerturbKind::GaussianNoise => sound.map_blocks(move |start, block| {
                let noise = Colour::White.part(len, seed, start..start + block.len());
                add_scaled(block, &noise, level as f32)
            }),
            PerturbKind::Speed => change_speed(sound, level),
            PerturbKind::TimeStretch => stretch_time(sound, level),
            PerturbKind::PitchShift => shift_pitch(sound, level),
            PerturbKind::TimeMask => {
                let masked = (level * len as f64).round() as usize;
                let first = random_index(&mut seeded_rng(seed), len - masked + 1);
                sound.map_blocks(move |start, block| {
                    let [from, to] = [first, first + masked]
                        .map(|index| index.saturating_sub(start).min(block.len()));
                    block[from..to].fill(0.0)
                })
            }
            PerturbKind::LowPass => keep_band([0.0, level]),
            PerturbKind::HighPass => keep_band([level, f64::INFINITY]),
            PerturbKind::BandPass => {
                let (center, reach) =
                    (self.center_hz.expect("checked by `new`"), (level / 2.0).exp2());
                keep_band([center / reach, center * reach])
            }
            PerturbKind::Clipping => {
                let mut highest = 0.0;
                sound.visit(|piece| highest = peak(piece).max(highest))?;
                let limit = highest * level as f32;
                sound.map_blocks(move |_, block| {
                    block.iter_mut().for_each(|sample| *sample = sample.min(limit).max(-limit))
                })
            }
            PerturbKind::ImpulseResponse => {
                let responses = self.responses.as_ref().expect("checked by `new`");
                let index = random_index(&mut seeded_rng(seed), responses.len());
                let response = Response::new(&*responses.sound(index)?.whole()?, rate)
                    .map_err(|error| error.in_file(responses.file(index)))?;
                reverberate(sound, response, level as f32)
            }
        }
    }
}
