//! Signs that a clip's score should not be trusted.

use std::fmt::{self, Display};

use multiversion::multiversion;

use crate::noise::is_silent;
use crate::vector::extremes;

/// About one step of 16-bit audio.
const SILENT_DBFS: f64 = -90.0;
/// This many samples in a row at an extreme are a flat top; a waveform's own crest is shorter.
const FLAT_RUN: usize = 3;
/// Samples this close to an extreme, as a share of the range, are at it: two steps of 16 bits.
const FLAT_TOLERANCE: f32 = 3e-5;
/// A recording whose peak is lower has flat tops only from coarse quantisation.
const MIN_CLIPPING_PEAK: f32 = 0.1;
const FULL_SCALE: f32 = 0.999;
const CLIPPED_SHARE: f64 = 0.001;
const SHORT_SHARE: f64 = 0.5;

/// What is wrong with a clip. It displays as its name and the reason.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum QualityFlag {
    /// The RMS level about the mean; `None` for digital silence, which has no SNR.
    Silent {
        dbfs: Option<f64>,
    },
    /// The share of the samples that are at full scale or in a flat top.
    Clipped {
        share: f64,
    },
    TooShort {
        seconds: f64,
        window_seconds: f64,
    },
}

pub(crate) fn flags(
    variance: f64,
    peaks: &[Peaks],
    seconds: f64,
    window_seconds: f64,
) -> Vec<QualityFlag> {
    let mut flags = Vec::new();
    let dbfs = 10.0 * variance.log10();
    if dbfs < SILENT_DBFS {
        flags.push(QualityFlag::Silent { dbfs: (!is_silent(variance)).then_some(dbfs) });
    } else {
        let share = clipped_share(peaks);
        flags.extend((share >= CLIPPED_SHARE).then_some(QualityFlag::Clipped { share }));
    }
    if seconds < SHORT_SHARE * window_seconds {
        flags.push(QualityFlag::TooShort { seconds, window_seconds });
    }
    flags
}

/// The signs of clipping in one piece of a recording.
pub(crate) struct Peaks {
    len: usize,
    /// The negative and the positive peak: its height, and the samples in flat tops at that height.
    sides: [(f32, usize); 2],
    at_full_scale: usize,
}

fn clipped_share(pieces: &[Peaks]) -> f64 {
    let heights =
        [0, 1].map(|side| pieces.iter().map(|piece| piece.sides[side].0).fold(f32::MIN, f32::max));
    let tolerance = FLAT_TOLERANCE * (heights[0] + heights[1]);
    let sides = pieces.iter().flat_map(|piece| piece.sides.into_iter().zip(heights));
    let flat: usize = sides
        .filter(|((own, _), height)| height - own <= tolerance)
        .map(|((_, flat), _)| flat)
        .sum();
    // Lossy coding and high pitch both break flat tops up, so full scale counts by itself,
    // unless the file's values go far beyond it and so are on another scale.
    let is_scaled = heights[0].max(heights[1]) < 2.0;
    let at_full_scale =
        if is_scaled { pieces.iter().map(|piece| piece.at_full_scale).sum() } else { 0 };
    flat.max(at_full_scale) as f64 / pieces.iter().map(|piece| piece.len).sum::<usize>() as f64
}

#[multiversion(targets = "simd")]
pub(crate) fn find_peaks(samples: &[f32]) -> Peaks {
    let (least, greatest) = extremes(samples);
    let tolerance = FLAT_TOLERANCE * (greatest - least);
    let at_full_scale = if greatest.max(-least) >= FULL_SCALE {
        samples.iter().filter(|sample| sample.abs() >= FULL_SCALE).count()
    } else {
        0
    };
    let flat_at = |extreme: f32| {
        let is_at = move |sample: &f32| (sample - extreme).abs() <= tolerance;
        // Counting vectorises, and spares nearly every clip the search for runs.
        let count = samples.iter().filter(|sample| is_at(sample)).count();
        if extreme.abs() < MIN_CLIPPING_PEAK
            || (count as f64) < CLIPPED_SHARE / 10.0 * samples.len() as f64
        {
            return 0;
        }
        samples
            .split(|sample| !is_at(sample))
            .map(<[f32]>::len)
            .filter(|run| *run >= FLAT_RUN)
            .sum()
    };
    Peaks {
        len: samples.len(),
        sides: [(-least, flat_at(least)), (greatest, flat_at(greatest))],
        at_full_scale,
    }
}

impl Display for QualityFlag {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Silent { dbfs: None } => write!(formatter, "silent: every sample is the same"),
            Self::Silent { dbfs: Some(dbfs) } => {
                write!(formatter, "silent: its level is {dbfs:.0} dBFS")
            }
            Self::Clipped { share } => {
                write!(formatter, "clipped: {:.1}% of its samples are at the limit", 100.0 * share)
            }
            Self::TooShort { seconds, window_seconds } => {
                write!(
                    formatter,
                    "too short: {seconds:.2} s fills under half of a {window_seconds:.2} s window"
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Audio, Signal};

    fn flags(shape: impl Fn(f32) -> f32, window_seconds: f64) -> Vec<String> {
        let samples = (0..16_000).map(|index| shape((index as f32 * 0.173).sin())).collect();
        Signal::new(Audio { samples, rate: 16_000 })
            .quality_flags(window_seconds)
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[test]
    fn sound_clips_have_no_flag() {
        assert!(flags(|wave| 0.9 * wave, 2.0).is_empty());
        assert!(flags(|wave| (3.0 * wave).round() / 32_768.0, 1.0).is_empty());
        assert!(flags(|wave| 20_000.0 * wave, 1.0).is_empty());
    }

    #[test]
    fn each_flag_gives_its_reason() {
        assert_eq!(flags(|_| 0.25, 1.0), ["silent: every sample is the same"]);
        assert_eq!(flags(|wave| 1e-5 * wave, 1.0), ["silent: its level is -103 dBFS"]);
        assert_eq!(
            flags(|wave| 0.5 * wave, 3.0),
            ["too short: 1.00 s fills under half of a 3.00 s window"]
        );
    }

    #[test]
    fn clipping_is_found_after_the_level_was_lowered() {
        // A sine is beyond half of its peak for two thirds of the time.
        assert_eq!(
            flags(|wave| wave.clamp(-0.5, 0.5), 1.0),
            ["clipped: 66.7% of its samples are at the limit"]
        );
    }
}
