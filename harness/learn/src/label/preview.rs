//! A stretch of a recording for a person to see and hear.

use std::path::Path;

use chorus_audio::decode::{Header, Reader};
use chorus_audio::playback::playable;
use chorus_audio::{Audio, resample, spectrogram};
use chorus_core::Result;

use super::Stretch;
use crate::active::rate_for;

pub(super) const WIDTH: usize = 400;
const RANGE_DB: f64 = 60.0;

pub struct ClipPreview {
    pub stretch: Stretch,
    /// Rows of [`WIDTH`] levels, from `top_hz` down to zero.
    pub(super) levels: Vec<u8>,
    pub(super) top_hz: f64,
    pub(super) wav: Vec<u8>,
    /// How many times faster than the recording `wav` plays.
    pub(super) speed: f64,
}

impl ClipPreview {
    /// The `stretches` of one recording, which are in time order. Sound far above `high_hz` is left
    /// out, which enlarges a low call in the picture and lets it be sped up until it can be heard.
    pub(super) fn cut(
        path: &Path,
        channel: Option<usize>,
        stretches: &[Stretch],
        high_hz: f64,
    ) -> Result<Vec<Self>> {
        let mut reader = Reader::open(path, channel)?;
        let Header { rate, stored_rate, .. } = reader.header();
        let cut = |stretch: &Stretch| {
            let [start, end] = [stretch.span.start, stretch.span.end]
                .map(|seconds| (seconds * f64::from(stored_rate)) as usize);
            let sound = Audio { samples: reader.read(start..end.max(start + 1))?.to_vec(), rate };
            let sound = resample(&sound, rate_for(high_hz, rate));
            // So many rows make a cell about as sharp in time as in frequency.
            let rows = (2 * sound.samples.len().isqrt()).clamp(32, 256);
            let row_hz = f64::from(sound.rate) / 2.0 / rows as f64;
            let shown = ((1.2 * high_hz / row_hz).ceil() as usize).min(rows);
            let levels =
                spectrogram(&sound, WIDTH, rows, RANGE_DB).split_off((rows - shown) * WIDTH);
            let (wav, speed) = playable(sound);
            Ok(Self { stretch: stretch.clone(), levels, top_hz: shown as f64 * row_hz, wav, speed })
        };
        stretches.iter().map(cut).collect()
    }
}
