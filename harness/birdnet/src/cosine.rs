//! The real part of a windowed DFT, at a quarter of a complex FFT's cost.
//!
//! Folding a frame of `2m` samples onto itself leaves a DCT-I of `m + 1` points. Folding that again
//! with a sine weight leaves a real DFT of `m` points, whose real parts are the even bins and whose
//! imaginary parts are the steps between odd bins. Two frames then share one complex FFT.
//!
//! It works in f64, as TFLite's own FFT does. BirdNET raises the bins to a power near 0.4, which
//! would turn f32's rounding in silent bands into features.

use std::f64::consts::PI;

use crate::fft::{Buffer, Fft, LANES, Points};

/// One sample, or one bin, of each of the frames that are transformed together.
pub type Lanes = [f32; LANES];

pub struct CosineTransform {
    window: Vec<f32>,
    /// The sine and cosine of `πj/m`, for `j` below `m/2`.
    weights: Vec<(f64, f64)>,
    fft: Fft,
}

impl CosineTransform {
    /// `None` unless the window's length is a multiple of 32.
    pub fn new(window: Vec<f32>) -> Option<Self> {
        let m = window.len() / 2;
        (m > 0 && window.len().is_multiple_of(32)).then(|| Self {
            window,
            weights: (0..m / 2).map(|j| (PI * j as f64 / m as f64).sin_cos()).collect(),
            fft: Fft::new(m),
        })
    }

    pub fn frame_length(&self) -> usize {
        self.window.len()
    }

    pub fn scratch(&self) -> Buffer {
        self.fft.buffer()
    }

    /// Fills pairs of `bins`, from bin 0 up.
    #[inline(always)]
    pub fn apply(&self, frames: &[Lanes], buffer: &mut Buffer, bins: &mut [[Lanes; 2]]) {
        let mut odd = self.fold(frames, buffer);
        self.fft.transform_blocks(buffer);
        for (k, pair) in bins.iter_mut().enumerate() {
            let here = self.fft.bin(buffer, k);
            let mirrored = self.fft.bin(buffer, if k == 0 { 0 } else { self.window.len() / 2 - k });
            odd = odd.plus_i_times((here - mirrored) * 0.5);
            *pair = [((here + mirrored) * 0.5).narrowed(), odd.narrowed()];
        }
    }

    /// Windows the frames, and folds them twice into the FFT's inputs. Returns their bin 1, from
    /// which the other odd bins follow.
    #[inline(always)]
    fn fold(&self, frames: &[Lanes], buffer: &mut Buffer) -> Points {
        let m = self.window.len() / 2;
        let (first, middle) = (self.windowed(frames, 0), self.windowed(frames, m));
        self.fft.set_input(buffer, 0, first + middle);
        self.fft.set_input(buffer, m / 2, self.folded(frames, m / 2));
        let mut bin_one = first - middle;
        for (j, &(sine, cosine)) in self.weights.iter().enumerate().skip(1) {
            let (early, late) = (self.folded(frames, j), self.folded(frames, m - j));
            let (mean, difference) = ((early + late) * 0.5, early - late);
            self.fft.set_input(buffer, j, mean - difference * sine);
            self.fft.set_input(buffer, m - j, mean + difference * sine);
            bin_one = bin_one + difference * cosine;
        }
        bin_one
    }

    #[inline(always)]
    fn folded(&self, frames: &[Lanes], j: usize) -> Points {
        self.windowed(frames, j) + self.windowed(frames, self.window.len() - j)
    }

    /// The product is rounded to f32, as it is in the graph.
    #[inline(always)]
    fn windowed(&self, frames: &[Lanes], j: usize) -> Points {
        let (samples, weight) = (frames[j], self.window[j]);
        Points::from_fn(|lane| f64::from(samples[lane] * weight))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_equals_the_sum_of_cosines() {
        let wiggle = |i: usize, step: f64| ((i * i) as f64 * step).sin() as f32;
        for n in [32, 96, 1024, 2048] {
            let window = Vec::from_iter((1..=n).map(|i| wiggle(i, 0.11)));
            let sample = |i, lane| if lane == 9 { -1.0 } else { wiggle(i, 0.37 + lane as f64) };
            let frames =
                Vec::from_iter((0..n).map(|i| std::array::from_fn(|lane| sample(i, lane))));
            let transform = CosineTransform::new(window.clone()).unwrap();
            let mut bins = vec![[[f32::NAN; LANES]; 2]; n / 4 + 1];
            transform.apply(&frames, &mut transform.scratch(), &mut bins);
            for (bin, values) in bins.as_flattened().iter().enumerate() {
                let cosine = |i: usize| (2.0 * PI * (i * bin) as f64 / n as f64).cos();
                let cosines = Vec::from_iter((0..n).map(cosine));
                for (lane, value) in values.iter().enumerate() {
                    let term = |i: usize| f64::from(frames[i][lane] * window[i]) * cosines[i];
                    let expected: f64 = (0..n).map(term).sum();
                    let error = (f64::from(*value) - expected).abs();
                    assert!(error < 1e-9 + 1e-7 * expected.abs(), "bin {bin} of {n}");
                }
            }
        }
    }
}
