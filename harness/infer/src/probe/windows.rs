//! The windows that a model is tried on.

use std::path::Path;

use chorus_audio::{Audio, FrontEnd, Signal, Window, probes};
use chorus_core::{Error, Result};

/// Enough to show a flipped decision, and few enough for a large network on a slow engine.
pub(super) const MAX_WINDOWS: usize = 16;
const SYNTHETIC_WINDOWS: usize = 3;
/// A recording that is compared with a reference is held whole, in several copies.
const MAX_HELD_SAMPLES: usize = 1 << 24;

pub(super) fn read_audio(path: &Path, warnings: &mut Vec<String>) -> Result<Audio> {
    let opened = Signal::open_clean(path, None, |_| ())?;
    let (samples, rate) = (opened.signal.sample_count(), opened.signal.rate());
    if samples > MAX_HELD_SAMPLES {
        let cause = format!(
            "the recording is too long to compare with a reference: at its rate, the limit is {} s",
            MAX_HELD_SAMPLES / rate as usize
        );
        return Err(Error::input(cause).in_file(path).help("save the reference for a shorter one"));
    }
    warnings.extend(opened.warnings);
    opened.signal.into_audio()
}

/// The features of the windows that `choose` picks by number, given how many there are. A window
/// that the card repeats counts each time, as it does in Python.
fn features_of(
    front_end: &FrontEnd,
    signal: &Signal,
    choose: impl FnOnce(usize) -> Vec<usize>,
) -> Result<Vec<Vec<f32>>> {
    front_end.chosen_features(signal, |windows| {
        let copies = |(index, window): (usize, &Window)| std::iter::repeat_n(index, window.copies);
        let all: Vec<usize> = windows.iter().enumerate().flat_map(copies).collect();
        choose(all.len()).into_iter().map(|number| all[number]).collect()
    })
}

fn features(
    front_end: &FrontEnd,
    audio: Audio,
    choose: impl FnOnce(usize) -> Vec<usize>,
) -> Vec<Vec<f32>> {
    features_of(front_end, &Signal::new(audio), choose).expect("samples in memory can be read")
}

fn evenly(count: usize) -> Vec<usize> {
    (0..count).step_by(count.div_ceil(MAX_WINDOWS)).collect()
}

/// Like [`sample`], for a file that may be too long to hold.
pub(super) fn sample_file(
    front_end: &FrontEnd,
    path: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<Vec<f32>>> {
    let opened = Signal::open_clean(path, None, |_| ())?;
    warnings.extend(opened.warnings);
    features_of(front_end, &opened.signal, evenly)
}

pub(super) fn first(front_end: &FrontEnd, audio: Audio, max_windows: usize) -> Vec<Vec<f32>> {
    features(front_end, audio, |count| (0..count.min(max_windows)).collect())
}

/// Where the padding starts in each of the [`first`] windows, for a network that takes a mask.
pub(super) fn real_steps(front_end: &FrontEnd, audio: Audio) -> Vec<Option<usize>> {
    let signal = Signal::new(audio);
    let windows = front_end.windows(&signal);
    let copies = |window: &Window| std::iter::repeat_n(front_end.real_steps(window), window.copies);
    windows.list().iter().flat_map(copies).take(MAX_WINDOWS).collect()
}

/// Synthetic sounds to run a model on where there is no recording. Pure tones are left out: they
/// drive some networks so far that rounding alone makes engines differ.
pub fn noises(rate: u32, seconds: f64) -> impl Iterator<Item = Audio> {
    probes(rate, seconds).into_iter().rev().take(SYNTHETIC_WINDOWS).map(|(_, audio)| audio)
}

/// Windows from all through a recording or, without one, of noises.
pub(super) fn sample(front_end: &FrontEnd, recording: Option<Audio>) -> Vec<Vec<f32>> {
    match recording {
        Some(audio) => features(front_end, audio, evenly),
        None => noises(front_end.sample_rate(), front_end.window_seconds())
            .flat_map(|audio| first(front_end, audio, 1))
            .collect(),
    }
}
