//! How much of a recording's variance lies in a band of frequencies.

use std::f64::consts::FRAC_PI_2;
use std::sync::LazyLock;

use chorus_core::{Error, Result};
use multiversion::multiversion;

use crate::fft::{Complex, ComplexFft};
use crate::vector::shift_and_scale;

/// Long signals are analysed, and coloured noise is made, in tiles of this many samples.
pub(crate) const TILE: usize = 1 << 15;
/// The samples over which one tile fades into the next.
pub(crate) const FADE: usize = TILE / 8;

/// Vorbis's slope. Its square and that of its mirror image sum to one, so fading keeps power.
pub(crate) static FADE_IN: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let gain = |index: usize| {
        (FRAC_PI_2 * (FRAC_PI_2 * (index as f64 + 0.5) / FADE as f64).sin().powi(2)).sin()
    };
    (0..FADE).map(|index| gain(index) as f32).collect()
});

/// Checks a `[low, high]` band in hertz.
pub fn check_band([low, high]: [f64; 2]) -> Result<()> {
    if low >= 0.0 && high - low >= 1.0 && high.is_finite() {
        return Ok(());
    }
    Err(Error::input(format!("[{low}, {high}] is not a band of frequencies"))
        .help("give the lower edge, then an upper one at least 1 Hz above it, such as [50, 400]"))
}

/// Up to this many samples a recording is transformed whole: in so short a one, how its ends are
/// treated would move a band's variance.
pub(crate) const MAX_UNTILED: usize = 2 * TILE;

/// Energy by frequency, in evenly spaced bins from zero to Nyquist. Every sample counts equally.
pub(crate) struct Spectrum {
    bins: Vec<f64>,
    fft_len: usize,
    tiled: bool,
}

impl Spectrum {
    /// An empty spectrum for a recording of `len` samples.
    pub fn new(len: usize) -> Self {
        let tiled = len > MAX_UNTILED;
        let fft_len = if tiled { TILE } else { len.max(1) };
        Self { bins: vec![0.0; fft_len / 2 + 1], fft_len, tiled }
    }

    /// Adds a piece of the recording, or all of one that is not tiled.
    pub fn add(&mut self, samples: &[f32], mean: f64) {
        let len = self.fft_len;
        let fft =
            if self.tiled { ComplexFft::forward(len) } else { ComplexFft::forward_uncached(len) };
        let power = tile_power(samples, mean as f32, &fft);
        for (bin, energy) in self.bins.iter_mut().enumerate() {
            // Adding the mirrored bin also cancels the terms between two tiles in one transform.
            let mirrored = if bin == 0 || 2 * bin == len { 0.0 } else { power[len - bin] };
            *energy += (power[bin] + mirrored) / len as f64;
        }
    }

    /// The sum of squares between two frequencies, given in cycles per sample.
    pub fn energy(&self, band: [f64; 2]) -> f64 {
        let [low, high] = band.map(|edge| edge * self.fft_len as f64);
        let share = |bin: f64| {
            // A tile's bins are wide, so one at the band's edge counts in part.
            let [left, right] = [(bin - 0.5).max(0.0), (bin + 0.5).min(self.fft_len as f64 / 2.0)];
            let covered = (high.min(right) - low.max(left)).max(0.0) / (right - left);
            if self.tiled { covered } else { f64::from((low - 1e-9..=high + 1e-9).contains(&bin)) }
        };
        let near =
            self.bins.iter().enumerate().take((high as usize).saturating_add(2)).skip(low as usize);
        near.map(|(bin, energy)| energy * share(bin as f64)).sum()
    }
}

/// The summed power spectra of the tiles, which are transformed two at a time.
#[multiversion(targets = "simd")]
fn tile_power(samples: &[f32], mean: f32, fft: &ComplexFft) -> Vec<f64> {
    let tiles = 1 + samples.len().saturating_sub(fft.len()).div_ceil(TILE - FADE);
    let mut power = vec![0.0; fft.len()];
    let mut pair = [vec![0.0; fft.len()], vec![0.0; fft.len()]];
    let (mut bins, mut scratch) = (vec![Complex::ZERO; fft.len()], Vec::new());
    for first in (0..tiles).step_by(2) {
        for (index, tile) in (first..).zip(&mut pair) {
            let rest = if index < tiles { &samples[index * (TILE - FADE)..] } else { &[] };
            let (filled, empty) = tile.split_at_mut(rest.len().min(fft.len()));
            filled.copy_from_slice(&rest[..filled.len()]);
            empty.fill(0.0);
            shift_and_scale(filled, mean, 1.0);
            if index > 0 {
                filled.iter_mut().zip(FADE_IN.iter()).for_each(|(sample, gain)| *sample *= gain);
            }
            if index + 1 < tiles {
                filled
                    .iter_mut()
                    .rev()
                    .zip(FADE_IN.iter())
                    .for_each(|(sample, gain)| *sample *= gain);
            }
        }
        for ((bin, re), im) in bins.iter_mut().zip(&pair[0]).zip(&pair[1]) {
            *bin = Complex::new(*re, *im);
        }
        fft.run(&mut bins, &mut scratch);
        for (power, bin) in power.iter_mut().zip(&bins) {
            *power += f64::from(bin.norm_sqr());
        }
    }
    power
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::{Moments, moments};

    #[test]
    fn the_bins_add_up_to_the_variance_at_any_length() {
        for len in
            [1, 2, 999, MAX_UNTILED, MAX_UNTILED + 1, 3 * TILE - 2 * FADE, 3 * TILE - 2 * FADE + 1]
        {
            let samples: Vec<f32> =
                (0..len).map(|index| 0.3 + (index as f32).powf(1.3).sin()).collect();
            let Moments { mean, variance: exact } = moments(&samples);
            let mut spectrum = Spectrum::new(len);
            spectrum.add(&samples, mean);
            let sum = spectrum.energy([0.0, 0.5]) / len as f64;
            assert!((sum - exact).abs() < 1e-5, "{len}: {sum} against {exact}");
        }
    }
}
