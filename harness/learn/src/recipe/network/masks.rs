//! Changes to a training window's spectrogram.

use std::f32::consts::PI;

use chorus_audio::FrontEnd;
use chorus_core::written::within;
use chorus_core::{Error, Result, Seed};
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AugmentSpec;
use crate::training::seeded_rng;

/// The cosines of which a tilt is made. The `k`th has `1 / k` of the first one's size.
const TILT_TERMS: usize = 3;

/// A blanked rectangle of up to these shares of each axis. It spans an axis that is left out.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cutout {
    pub mels: Option<f64>,
    pub frames: Option<f64>,
    pub probability: Option<f64>,
}

pub(super) struct Masks {
    spec: AugmentSpec,
    /// The length and the stride of channels, mels and frames.
    axes: [(usize, usize); 3],
}

impl Masks {
    /// `None` if `spec` leaves the spectrogram alone.
    pub fn new(spec: &AugmentSpec, front_end: &FrontEnd) -> Result<Option<Self>> {
        within("tilt", spec.tilt, 0.0..=1000.0)?;
        within("flip", spec.flip, 0.0..=1.0)?;
        within("pixel_dropout", spec.pixel_dropout, 0.0..=0.99)?;
        for (index, cutout) in spec.cutout.iter().enumerate() {
            cutout.check().map_err(|error| error.at(index).at("cutout"))?;
        }
        let uses = [
            ("shift_mels", spec.shift_mels > 0),
            ("tilt", spec.tilt > 0.0),
            ("flip", spec.flip > 0.0),
            ("cutout", !spec.cutout.is_empty()),
            ("pixel_dropout", spec.pixel_dropout > 0.0),
        ];
        let Some((key, _)) = uses.into_iter().find(|(_, is_used)| *is_used) else {
            return Ok(None);
        };
        let axes = front_end.spectrogram_axes().ok_or_else(|| {
            Error::input(format!(
                "`{key}` changes a spectrogram, but this model takes the waveform"
            ))
            .help("remove it, or add [features]")
            .at(key)
        })?;
        within("shift_mels", spec.shift_mels, 0..=axes[1].0 - 1)?;
        Ok(Some(Self { spec: spec.clone(), axes }))
    }

    /// Every channel is changed alike. Blanks take the window's mean.
    pub fn apply(&self, features: &mut [f32], seed: Seed) {
        let [(channels, channel_stride), (mels, mel_stride), (frames, frame_stride)] = self.axes;
        let spec = &self.spec;
        let mut rng = seeded_rng(seed);
        let shift = rng.random_range(0..=2 * spec.shift_mels);
        let tilts: [f32; TILT_TERMS] =
            std::array::from_fn(|_| spec.tilt * rng.random_range(-1.0..=1.0));
        let is_flipped = rng.random_bool(spec.flip);
        let index_of = |channel: usize, mel: usize, frame: usize| {
            channel * channel_stride + mel * mel_stride + frame * frame_stride
        };

        let original = features.to_vec();
        for mel in 0..mels {
            let from = (mel + shift).saturating_sub(spec.shift_mels).min(mels - 1);
            let angle = PI * (mel as f32 + 0.5) / mels as f32;
            let tilt: f32 = tilts
                .iter()
                .zip(1u8..)
                .map(|(size, term)| size * (f32::from(term) * angle).cos() / f32::from(term))
                .sum();
            for channel in 0..channels {
                for frame in 0..frames {
                    let source = if is_flipped { frames - 1 - frame } else { frame };
                    features[index_of(channel, mel, frame)] =
                        original[index_of(channel, from, source)] + tilt;
                }
            }
        }
        if spec.cutout.is_empty() && spec.pixel_dropout == 0.0 {
            return;
        }

        let mean = (features.iter().map(|value| f64::from(*value)).sum::<f64>()
            / features.len() as f64) as f32;
        let mut blank = |mel, frame| {
            (0..channels).for_each(|channel| features[index_of(channel, mel, frame)] = mean)
        };
        for cutout in &spec.cutout {
            if !rng.random_bool(cutout.probability.unwrap_or(1.0)) {
                continue;
            }
            let [rows, columns] =
                [(cutout.mels, mels), (cutout.frames, frames)].map(|(share, len)| {
                    let size = share.map_or(len, |share| {
                        rng.random_range(0..=(share * len as f64).round() as usize)
                    });
                    let start = rng.random_range(0..=len - size);
                    start..start + size
                });
            rows.for_each(|mel| columns.clone().for_each(|frame| blank(mel, frame)));
        }
        if spec.pixel_dropout > 0.0 {
            for pixel in (0..mels * frames).filter(|_| rng.random_bool(spec.pixel_dropout)) {
                blank(pixel / frames, pixel % frames);
            }
        }
    }
}

impl Cutout {
    fn check(&self) -> Result<()> {
        if self.mels.is_none() && self.frames.is_none() {
            return Err(Error::input("this cutout would blank the whole spectrogram")
                .help("add `mels`, `frames` or both, as shares such as 0.2"));
        }
        [("mels", self.mels), ("frames", self.frames), ("probability", self.probability)]
            .into_iter()
            .try_for_each(|(key, share)| within(key, share.unwrap_or(1.0), 0.0..=1.0))
    }
}
