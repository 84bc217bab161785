//! Each library's low-pass filter, as a function of time.

use std::f64::consts::PI;

use super::{Ratio, Resampler};

/// A windowed sinc whose time is counted in input samples, with a gain of one.
pub(super) struct Kernel {
    /// As a share of the input's Nyquist frequency.
    cutoff: f64,
    pub half_width: f64,
    /// `None` is a Hann window.
    kaiser_beta: Option<f64>,
    gain: f64,
    /// Where set, the filter is read as resampy reads it.
    table: Option<Table>,
}

/// resampy keeps one half of its filter in a table, and steps through that by whole entries. When
/// it lowers the rate, the step is rounded down, so the taps are not samples of one smooth function.
struct Table {
    entries_per_sample: f64,
    step: f64,
    len: f64,
}

impl Kernel {
    pub fn new(resampler: Resampler, ratio: Ratio) -> Self {
        // The cutoff and the half width, at the lower of the two rates.
        let (cutoff, half_width, kaiser_beta) = match resampler {
            // Kaiser's window for 125 dB, with the slope from 0.913 of Nyquist to 1 fitted to
            // soxr's impulse response.
            Resampler::Soxr => (0.95685, 98.0, Some(0.1102 * (125.0 - 8.7))),
            Resampler::Scipy => (1.0, 10.0, Some(5.0)),
            Resampler::Torchaudio => (0.99, 6.0 / 0.99, None),
            Resampler::KaiserFast => (0.868_212_04, 24.0, Some(9.90322)),
            Resampler::KaiserBest => (0.917_347_37, 50.0, Some(12.9846)),
        };
        let narrowing = (ratio.up as f64 / ratio.down as f64).min(1.0);
        let gain = 1.0 / kaiser_beta.map_or(1.0, bessel_i0);
        let table = |precision: f64| {
            let entries_per_sample = narrowing * precision;
            // resampy itself fails at a step below one entry.
            let step = if entries_per_sample < 1.0 {
                entries_per_sample
            } else {
                entries_per_sample.floor()
            };
            Table { entries_per_sample, step, len: half_width * precision + 1.0 }
        };
        let mut kernel = Self {
            cutoff: cutoff * narrowing,
            half_width: half_width / narrowing,
            kaiser_beta,
            gain,
            table: match resampler {
                Resampler::KaiserFast => Some(table(512.0)),
                Resampler::KaiserBest => Some(table(8192.0)),
                Resampler::Soxr | Resampler::Scipy | Resampler::Torchaudio => None,
            },
        };
        if resampler == Resampler::Scipy {
            // SciPy scales its taps to sum to one. Past 1,024 a lobe the sum no longer changes.
            let reach = 10 * ratio.up.max(ratio.down).min(1024) as i32;
            let step = kernel.half_width / f64::from(reach);
            kernel.gain /=
                (-reach..=reach).map(|tap| kernel.at(f64::from(tap) * step) * step).sum::<f64>();
        }
        kernel
    }

    /// An output that lies between the inputs 0 and 1 depends on those from `1 - reach` to `reach`.
    pub fn reach(&self) -> usize {
        match &self.table {
            // One more leaves room for an output that is taken to lie just before input 0.
            Some(table) => (table.len / table.step) as usize + 1,
            None => self.half_width.ceil() as usize,
        }
    }

    /// The weight of input sample `input` in an output that lies at `base + delay`, for a `delay`
    /// from 0 to 1.
    pub fn tap(&self, base: usize, delay: f64, input: usize) -> f32 {
        let Some(table) = &self.table else {
            return self.at(base as f64 + delay - input as f64) as f32;
        };
        let (gap, steps) =
            if input <= base { (delay, base - input) } else { (1.0 - delay, input - base - 1) };
        let first = gap * table.entries_per_sample;
        if steps as f64 >= ((table.len - first.floor()) / table.step).floor() {
            return 0.0;
        }
        let position = first + steps as f64 * table.step;
        let [below, above] =
            [0.0, 1.0].map(|next| self.at((position.floor() + next) / table.entries_per_sample));
        (below + (above - below) * position.fract()) as f32
    }

    pub fn at(&self, time: f64) -> f64 {
        let position = time / self.half_width;
        if position.abs() >= 1.0 {
            return 0.0;
        }
        let window = match self.kaiser_beta {
            Some(beta) => bessel_i0(beta * (1.0 - position * position).sqrt()),
            None => (PI / 2.0 * position).cos().powi(2),
        };
        let sinc =
            if time == 0.0 { self.cutoff } else { (PI * self.cutoff * time).sin() / (PI * time) };
        self.gain * window * sinc
    }
}

/// The modified Bessel function of order zero, for arguments up to 13.
fn bessel_i0(x: f64) -> f64 {
    let (mut term, mut sum) = (1.0, 1.0);
    for k in 1..=24 {
        term *= x * x * (0.25 / f64::from(k * k));
        sum += term;
    }
    sum
}
