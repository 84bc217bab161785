//! White, pink and brown noise.

use std::ops::Range;
use std::sync::OnceLock;

use chorus_core::Seed;
use multiversion::multiversion;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::gaussian::fill_gaussian;
use crate::band::{FADE, FADE_IN, TILE};
use crate::fft::{Complex, ComplexFft};
use crate::vector::add_scaled;

/// Where pink and brown noise start, in cycles per sample. Without a start, most of their power
/// would be rumble that no model hears.
pub(super) const START: f64 = 1.0 / 2000.0;
/// The shortest transform that resolves [`START`].
const MIN_TILE: usize = 4096;

/// Gaussian noise whose power falls by 0, 3 or 6 dB an octave.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Colour {
    White,
    Pink,
    Brown,
}

impl Colour {
    pub fn name(self) -> &'static str {
        match self {
            Self::White => "white",
            Self::Pink => "pink",
            Self::Brown => "brown",
        }
    }

    /// The expected share of the variance between two frequencies, in cycles per sample.
    pub(super) fn share(self, [low, high]: [f64; 2]) -> f64 {
        let below = |frequency: f64| match self {
            Self::White => frequency.clamp(0.0, 0.5),
            Self::Pink => frequency.clamp(START, 0.5).ln(),
            Self::Brown => -frequency.clamp(START, 0.5).recip(),
        };
        (below(high) - below(low)) / (below(0.5) - below(0.0))
    }

    /// Noise whose expected variance is one.
    pub(crate) fn samples(self, len: usize, seed: Seed) -> Vec<f32> {
        self.part(len, seed, 0..len)
    }

    /// The same bits as `samples(len, seed)[range]`, without making the rest.
    pub(crate) fn part(self, len: usize, seed: Seed, range: Range<usize>) -> Vec<f32> {
        if self != Self::White {
            let tile = (2 * len).next_power_of_two().clamp(MIN_TILE, TILE);
            return shaped(self.amplitudes(tile), range, seed);
        }
        let mut pairs = vec![[0.0; 2]; range.end.div_ceil(2) - range.start / 2];
        fill_gaussian(&mut pairs, seed, range.start / 2);
        let mut samples = pairs.into_flattened();
        samples.drain(..range.start % 2);
        samples.truncate(range.len());
        samples
    }

    /// The amplitude of each bin of a complex transform whose length is a power of two.
    fn amplitudes(self, tile: usize) -> &'static [f32] {
        const SIZES: usize = TILE.ilog2() as usize + 1;
        static TABLES: [[OnceLock<Vec<f32>>; SIZES]; 3] =
            [const { [const { OnceLock::new() }; SIZES] }; 3];
        TABLES[self as usize][tile.ilog2() as usize].get_or_init(|| {
            let edges = |bin: usize| {
                [-0.5, 0.5].map(|side| (bin.min(tile - bin) as f64 + side) / tile as f64)
            };
            (0..tile).map(|bin| (self.share(edges(bin)) / 2.0).sqrt() as f32).collect()
        })
    }
}

/// Draws spectra directly, and fades each tile into the next. The real and the imaginary part
/// of one inverse transform are two independent tiles.
#[multiversion(targets = "simd")]
fn shaped(amplitudes: &[f32], range: Range<usize>, seed: Seed) -> Vec<f32> {
    const HOP: usize = TILE - FADE;
    let fft = ComplexFft::inverse(amplitudes.len());
    let (mut bins, mut scratch) = (vec![Complex::ZERO; fft.len()], Vec::new());
    let mut tile = vec![0.0; fft.len()];
    let mut samples: Vec<f32> = Vec::with_capacity(range.len());
    let first = range.start.saturating_sub(FADE) / HOP;
    for index in first..range.end.div_ceil(HOP) {
        if index % 2 == 0 || index == first {
            fill_gaussian(bytemuck::cast_slice_mut(&mut bins), seed.nth(index / 2), 0);
            bins.iter_mut().zip(amplitudes).for_each(|(bin, amplitude)| *bin *= amplitude);
            fft.run(&mut bins, &mut scratch);
        }
        for (sample, bin) in tile.iter_mut().zip(&bins) {
            *sample = if index % 2 == 0 { bin.re } else { bin.im };
        }
        if index > 0 {
            tile.iter_mut().zip(FADE_IN.iter()).for_each(|(sample, gain)| *sample *= gain);
        }
        for (sample, gain) in tile.iter_mut().skip(HOP).zip(FADE_IN.iter().rev()) {
            *sample *= gain;
        }
        let (from, to) = (range.start.max(index * HOP), range.end.min(index * HOP + tile.len()));
        let shared = &mut samples[from - range.start..];
        let (head, body) = tile[from - index * HOP..to - index * HOP].split_at(shared.len());
        add_scaled(shared, head, 1.0);
        samples.extend_from_slice(body);
    }
    samples
}
