//! The windows that a model is tried on.

use std::path::Path;

use chorus_audio::{Audio, FrontEnd, Signal, decode, probes};
use chorus_core::Result;

/// Enough to show a flipped decision, and few enough for a large network on a slow engine.
pub(super) const MAX_WINDOWS: usize = 16;
const SYNTHETIC_WINDOWS: usize = 3;

pub(super) fn read_audio(path: &Path, warnings: &mut Vec<String>) -> Result<Audio> {
    let decoded = decode::read(path, None)?;
    warnings.extend(decoded.warnings);
    Ok(decoded.audio)
}

/// The features of the windows that `choose` picks by number, given how many there are. A window
/// that the card repeats counts each time, as it does in Python.
fn features(
    front_end: &FrontEnd,
    audio: Audio,
    choose: impl FnOnce(usize) -> Vec<usize>,
) -> Vec<Vec<f32>> {
    let signal = Signal::new(audio);
    let mut windows = front_end.windows(&signal);
    let all: Vec<usize> = windows
        .list()
        .iter()
        .enumerate()
        .flat_map(|(index, window)| std::iter::repeat_n(index, window.copies))
        .collect();
    let compute = |number: usize| {
        let mut features = vec![0.0; front_end.input_shape().iter().product()];
        windows.features(all[number], &mut features);
        features
    };
    choose(all.len()).into_iter().map(compute).collect()
}

pub(super) fn first(front_end: &FrontEnd, audio: Audio, max_windows: usize) -> Vec<Vec<f32>> {
    features(front_end, audio, |count| (0..count.min(max_windows)).collect())
}

/// Synthetic sounds to run a model on where there is no recording. Pure tones are left out: they
/// drive some networks so far that rounding alone makes engines differ.
pub fn noises(rate: u32, seconds: f64) -> impl Iterator<Item = Audio> {
    probes(rate, seconds).into_iter().rev().take(SYNTHETIC_WINDOWS).map(|(_, audio)| audio)
}

/// Windows from all through a recording or, without one, of noises.
pub(super) fn sample(front_end: &FrontEnd, recording: Option<Audio>) -> Vec<Vec<f32>> {
    match recording {
        Some(audio) => features(front_end, audio, |count| {
            (0..count).step_by(count.div_ceil(MAX_WINDOWS)).collect()
        }),
        None => noises(front_end.sample_rate(), front_end.window_seconds())
            .flat_map(|audio| first(front_end, audio, 1))
            .collect(),
    }
}
