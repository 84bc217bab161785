//! Sounds that hold no class, to show what a model predicts when none of its classes is present.

use std::f64::consts::{SQRT_2, TAU};

use chorus_core::Seed;

use crate::vector::shift_and_scale;
use crate::{Audio, Colour};

/// 20 dB below full scale.
const RMS: f64 = 0.1;
const TONES_HZ: [u32; 7] = [20, 100, 440, 1_000, 4_000, 12_000, 40_000];

/// Silence, those of a fixed set of tones that `rate` can carry, and three noises, by name.
pub fn probes(rate: u32, seconds: f64) -> Vec<(String, Audio)> {
    let len = ((seconds * f64::from(rate)).round() as usize).max(1);
    let mut sounds = vec![("silence".to_owned(), vec![0.0; len])];
    for hz in TONES_HZ.into_iter().filter(|hz| (rate / 500..rate * 9 / 20).contains(hz)) {
        let step = TAU * f64::from(hz) / f64::from(rate);
        let tone = (0..len).map(|index| (RMS * SQRT_2 * (step * index as f64).sin()) as f32);
        sounds.push((format!("{hz} Hz tone"), tone.collect()));
    }
    for colour in [Colour::White, Colour::Pink, Colour::Brown] {
        let mut samples = colour.samples(len, Seed(0).derive(colour.name()));
        shift_and_scale(&mut samples, 0.0, RMS as f32);
        sounds.push((format!("{} noise", colour.name()), samples));
    }
    sounds.into_iter().map(|(name, samples)| (name, Audio { samples, rate })).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::moments;

    #[test]
    fn probes_fit_the_rate_and_share_a_level() {
        let sounds = probes(2_000, 100.0);
        let names: Vec<&str> = sounds.iter().map(|(name, _)| name.as_str()).collect();
        assert_eq!(
            names,
            [
                "silence",
                "20 Hz tone",
                "100 Hz tone",
                "440 Hz tone",
                "white noise",
                "pink noise",
                "brown noise"
            ]
        );
        for (name, audio) in &sounds[1..] {
            let rms = moments(&audio.samples).variance.sqrt();
            assert!(audio.samples.len() == 200_000 && (rms - 0.1).abs() < 0.005, "{name}: {rms}");
        }
    }
}
