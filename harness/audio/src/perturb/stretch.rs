//! Changes of speed, duration and pitch.

use crate::fft::{Complex, RealFft};
use crate::resample::ResamplePlan;
use crate::vector::excerpt;
use crate::{Resampler, Taper};

/// Plays the sound `factor` times as fast, which moves its pitch too.
pub(super) fn change_speed(samples: &[f32], factor: f64) -> Vec<f32> {
    // Fine enough to keep an hour's timed labels within 20 ms.
    const STEPS: u32 = 100_000;
    let from = (factor * f64::from(STEPS)).round() as u32;
    if from == STEPS {
        return samples.to_vec();
    }
    let mut changed = ResamplePlan::new(Resampler::Soxr, from, STEPS).whole(samples);
    changed.resize(changed.len().max(1), 0.0);
    changed
}

/// Moves the pitch and keeps the length, as librosa's `pitch_shift` does.
pub(super) fn shift_pitch(samples: &[f32], rate: u32, semitones: f64) -> Vec<f32> {
    let factor = (semitones / 12.0).exp2();
    let mut shifted = change_speed(&stretch_time(samples, rate, factor), factor);
    shifted.resize(samples.len(), 0.0);
    shifted
}

/// Makes the sound `factor` times as long at the same pitch, with librosa's phase vocoder.
pub(super) fn stretch_time(samples: &[f32], rate: u32, factor: f64) -> Vec<f32> {
    if factor == 1.0 {
        return samples.to_vec();
    }
    // Frames last 46 to 92 ms at any rate: librosa's 2,048 samples at 44.1 kHz.
    let size = (rate as usize * 46 / 1000).next_power_of_two().max(16);
    let (hop, half) = (size / 4, size / 2);
    let (fft, taper) = (RealFft::new(size), Taper::Hann.weights(size));
    let frames = 1 + samples.len() / hop;
    let analyse = |frame: usize| {
        let samples = if frame < frames { samples } else { &[] };
        let sound = excerpt(samples, (frame * hop) as isize - half as isize, size);
        Polar::new(fft.tapered(&sound, 0.0, &taper))
    };

    let len = ((samples.len() as f64 * factor).round() as usize).max(1);
    let steps = (frames as f64 * factor).ceil() as usize;
    let mut output = vec![0.0; (steps * hop).max(len) + size];
    let mut coverage = output.clone();
    let (mut frame, mut before, mut after) = (0, analyse(0), analyse(1));
    let mut phases = before.phases.clone();
    for step in 0..steps {
        let position = step as f64 * factor.recip();
        while frame < position as usize {
            frame += 1;
            before = std::mem::replace(&mut after, analyse(frame + 1));
        }
        let share = position.fract() as f32;
        let magnitudes = before
            .magnitudes
            .iter()
            .zip(&after.magnitudes)
            .map(|(before, after)| before + (after - before) * share);
        let sound = fft.inverse(
            phases.iter().zip(magnitudes).map(|(phase, magnitude)| phase * magnitude).collect(),
        );
        for (((sum, covered), sample), weight) in
            output[step * hop..].iter_mut().zip(&mut coverage[step * hop..]).zip(sound).zip(&taper)
        {
            *sum += sample * weight;
            *covered += weight * weight;
        }
        for ((phase, before), after) in phases.iter_mut().zip(&before.phases).zip(&after.phases) {
            *phase *= after * before.conj();
            // One step of Newton's method keeps rounding from changing its length.
            *phase *= 1.5 - 0.5 * phase.norm_sqr();
        }
    }
    let scaled =
        |(sum, covered): (&f32, &f32)| sum / (covered.max(f32::MIN_POSITIVE) * size as f32);
    output.iter().zip(&coverage).skip(half).take(len).map(scaled).collect()
}

/// A spectrum whose phases are complex numbers of length one, which need no trigonometry.
struct Polar {
    magnitudes: Vec<f32>,
    phases: Vec<Complex>,
}

impl Polar {
    fn new(mut bins: Vec<Complex>) -> Self {
        let magnitudes: Vec<f32> = bins.iter().map(|bin| bin.norm_sqr().sqrt()).collect();
        for (bin, &magnitude) in bins.iter_mut().zip(&magnitudes) {
            *bin = if magnitude > 1e-18 { *bin / magnitude } else { Complex::ONE };
        }
        Self { magnitudes, phases: bins }
    }
}
