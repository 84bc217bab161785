//! The real part of a windowed DFT, at a quarter of a complex FFT's cost.
//!
//! Folding a frame of `2m` samples onto itself leaves a DCT-I of `m + 1` points. Folding that again
//! with a sine weight leaves a real DFT of `m` points, whose real parts are the even bins and whose
//! imaginary parts are the steps between odd bins. Two frames then share one complex FFT.
//!
//! It works in f64, as TFLite's own FFT does. BirdNET raises the bins to a power near 0.4, which
//! would turn f32's rounding in silent bands into features.

use std::f64::consts::PI;
use std::sync::Arc;

use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

/// Running sums that a compiler can keep in vector registers.
const SUMS: usize = 16;

pub struct CosineTransform {
    window: Vec<f32>,
    /// `sin(πj/m)` and `cos(πj/m)` for `j` below `m`.
    sines: Vec<f64>,
    cosines: Vec<f64>,
    fft: Arc<dyn Fft<f64>>,
}

pub struct Scratch {
    folded: [Vec<f64>; 2],
    packed: Vec<Complex64>,
    spectrum: Vec<Complex64>,
    fft: Vec<Complex64>,
}

impl CosineTransform {
    /// `None` unless the window's length is a multiple of 32.
    pub fn new(window: Vec<f32>) -> Option<Self> {
        let m = window.len() / 2;
        let table =
            |function: fn(f64) -> f64| (0..m).map(|j| function(PI * j as f64 / m as f64)).collect();
        (m > 0 && window.len().is_multiple_of(2 * SUMS)).then(|| Self {
            window,
            sines: table(f64::sin),
            cosines: table(f64::cos),
            fft: FftPlanner::new().plan_fft_forward(m),
        })
    }

    pub fn frame_length(&self) -> usize {
        self.window.len()
    }

    pub fn scratch(&self) -> Scratch {
        let m = self.sines.len();
        let zeros = |length| vec![Complex64::ZERO; length];
        let fft = zeros(self.fft.get_outofplace_scratch_len());
        Scratch {
            folded: [vec![0.0; m + 1], vec![0.0; m + 1]],
            packed: zeros(m),
            spectrum: zeros(m),
            fft,
        }
    }

    /// Gives `emit` the two frames' values in each bin from 0 up, for `2 * bin_pairs` bins.
    #[inline(always)]
    pub fn apply(
        &self,
        frames: [&[f32]; 2],
        bin_pairs: usize,
        scratch: &mut Scratch,
        mut emit: impl FnMut(usize, [f32; 2]),
    ) {
        let m = self.sines.len();
        let Scratch { folded: [first, second], packed, spectrum, fft } = scratch;
        let mut odd = Complex64::new(self.fold(frames[0], first), self.fold(frames[1], second));
        let (first, second, sines, packed) =
            (&first[..=m], &second[..=m], &self.sines[..m], &mut packed[..m]);
        for j in 0..m {
            let refold = |f: &[f64]| 0.5 * (f[j] + f[m - j]) - sines[j] * (f[j] - f[m - j]);
            packed[j] = Complex64::new(refold(first), refold(second));
        }
        self.fft.process_outofplace_with_scratch(packed, spectrum, fft);
        for k in 0..bin_pairs {
            let (here, mirrored) = (spectrum[k], spectrum[if k == 0 { 0 } else { m - k }]);
            let even = 0.5 * (here + mirrored);
            odd -= 0.5 * Complex64::new(here.im - mirrored.im, mirrored.re - here.re);
            emit(2 * k, [even.re as f32, even.im as f32]);
            emit(2 * k + 1, [odd.re as f32, odd.im as f32]);
        }
    }

    /// Windows and folds a frame, and returns its bin 1, from which the other odd bins follow.
    #[inline(always)]
    fn fold(&self, frame: &[f32], folded: &mut [f64]) -> f64 {
        let m = self.sines.len();
        let (frame, window, folded) = (&frame[..2 * m], &self.window[..2 * m], &mut folded[..=m]);
        // The product is rounded to f32, as it is in the graph.
        let windowed = |(sample, weight): (&f32, &f32)| f64::from(sample * weight);
        let rising = frame[1..].iter().zip(&window[1..]).map(windowed);
        let falling = frame.iter().rev().zip(window.iter().rev()).map(windowed);
        folded[1..].iter_mut().zip(rising.zip(falling)).for_each(|(sum, (a, b))| *sum = a + b);
        folded[0] = 2.0 * windowed((&frame[0], &window[0]));

        let mut sums = [0.0; SUMS];
        for (values, cosines) in
            folded.as_chunks::<SUMS>().0.iter().zip(self.cosines.as_chunks::<SUMS>().0)
        {
            (0..SUMS).for_each(|lane| sums[lane] += values[lane] * cosines[lane]);
        }
        sums.iter().sum::<f64>() - 0.5 * (folded[0] + folded[m])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_equals_the_sum_of_cosines() {
        let wiggle = |n: usize, step: f64| {
            (0..n).map(|i| ((i * i) as f64 * step).sin() as f32).collect::<Vec<_>>()
        };
        for n in [32, 2048] {
            let (window, frames) =
                (wiggle(n + 1, 0.11)[1..].to_vec(), [wiggle(n, 0.37), vec![-1.0; n]]);
            let transform = CosineTransform::new(window.clone()).unwrap();
            let mut bins = 0;
            transform.apply(
                [&frames[0], &frames[1]],
                n / 4 + 1,
                &mut transform.scratch(),
                |bin, values| {
                    for (frame, value) in frames.iter().zip(values) {
                        let term = |i: usize| {
                            f64::from(frame[i] * window[i])
                                * (2.0 * PI * (i * bin) as f64 / n as f64).cos()
                        };
                        let expected: f64 = (0..n).map(term).sum();
                        assert!(
                            (f64::from(value) - expected).abs() < 1e-9 + 1e-7 * expected.abs(),
                            "bin {bin} of {n}"
                        );
                    }
                    bins += 1;
                },
            );
            assert_eq!(bins, n / 2 + 2);
        }
    }
}
