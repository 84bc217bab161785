//! Loops over samples, compiled for each vector instruction set and chosen at run time.
//!
//! Sums run in a fixed number of lanes and nothing is fused, so each gives the same bits on
//! every instruction set.

use std::array;
use std::borrow::Cow;
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use multiversion::multiversion;

pub(crate) const LANES: usize = 16;

/// Values that are worked on side by side.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f32; LANES]);

macro_rules! lanewise {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(array::from_fn(|lane| self.0[lane].$method(other.0[lane])))
            }
        }

        impl $operator<f32> for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(Self([other; LANES]))
            }
        }
    )*};
}
lanewise!(Add add, Sub sub, Mul mul);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Moments {
    pub mean: f64,
    pub variance: f64,
}

impl Moments {
    pub fn mean_square(self) -> f64 {
        self.variance + self.mean * self.mean
    }
}

/// The mean and the population variance, which is exactly zero for equal values or none.
#[multiversion(targets = "simd")]
pub(crate) fn moments(values: &[f32]) -> Moments {
    let pivot = values.first().map_or(0.0, |&first| f64::from(first));
    let (mut sums, mut squares) = ([0.0; 2 * LANES], [0.0; 2 * LANES]);
    let (chunks, rest) = values.as_chunks::<{ 2 * LANES }>();
    let mut last = [pivot as f32; 2 * LANES];
    last[..rest.len()].copy_from_slice(rest);
    for chunks in [chunks, &[last]] {
        for chunk in chunks {
            for lane in 0..2 * LANES {
                let value = f64::from(chunk[lane]) - pivot;
                sums[lane] += value;
                squares[lane] += value * value;
            }
        }
    }
    let count = values.len().max(1) as f64;
    let (mean, square) = (sums.iter().sum::<f64>() / count, squares.iter().sum::<f64>() / count);
    Moments { mean: pivot + mean, variance: (square - mean * mean).max(0.0) }
}

/// The largest absolute value.
pub(crate) fn peak(samples: &[f32]) -> f32 {
    peak_of_mix(samples, samples, 0.0)
}

/// The largest absolute value of `clean + gain * noise`.
#[multiversion(targets = "simd")]
pub(crate) fn peak_of_mix(clean: &[f32], noise: &[f32], gain: f32) -> f32 {
    // Positive floats are ordered as their bits are, and an integer maximum vectorises.
    let bits = clean.iter().zip(noise).map(|(clean, noise)| (clean + gain * noise).abs().to_bits());
    f32::from_bits(bits.fold(0, u32::max))
}

/// The least and the greatest value.
#[multiversion(targets = "simd")]
pub(crate) fn extremes(values: &[f32]) -> (f32, f32) {
    // Its own inverse: maps the bits of floats to integers in the same order.
    let ordered = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let (mut least, mut greatest) = (i32::MAX, i32::MIN);
    for value in values {
        let key = ordered(value.to_bits() as i32);
        (least, greatest) = (least.min(key), greatest.max(key));
    }
    (f32::from_bits(ordered(least) as u32), f32::from_bits(ordered(greatest) as u32))
}

/// `samples += gain * other`.
#[multiversion(targets = "simd")]
pub(crate) fn add_scaled(samples: &mut [f32], other: &[f32], gain: f32) {
    for (sample, other) in samples.iter_mut().zip(other) {
        *sample += gain * other;
    }
}

/// `values = (values - centre) * scale`.
#[multiversion(targets = "simd")]
pub(crate) fn shift_and_scale(values: &mut [f32], centre: f32, scale: f32) {
    for value in values {
        *value = (*value - centre) * scale;
    }
}

/// The natural logarithm of a normal positive number, to about one part in ten million. Unlike
/// [`f32::ln`] it vectorises.
#[inline(always)]
pub(crate) fn ln(value: f32) -> f32 {
    let exponent = (value.to_bits() as i32).wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits(value.to_bits().wrapping_sub((exponent << 23) as u32));
    // ln m = 2 atanh((m - 1) / (m + 1)), whose series is short for m between √½ and √2.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = 2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0)));
    exponent as f32 * LN_2 + ratio * series
}

/// The exponential, kept among the normal numbers. Unlike [`f32::exp`] it vectorises.
#[inline(always)]
pub(crate) fn exp(value: f32) -> f32 {
    // Adding this rounds to a whole number, which then stands in the sum's low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let value = value.clamp(-87.0, 88.0);
    let rounded = value * LOG2_E + ROUNDER;
    let rest = value - (rounded - ROUNDER) * LN_2;
    let series = [6.0, 5.0, 4.0, 3.0, 2.0, 1.0f32]
        .iter()
        .fold(1.0, |sum, order| 1.0 + sum * (rest * order.recip()));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// The `len` samples from `start` on, with zeros wherever that is outside `samples`.
pub(crate) fn excerpt(samples: &[f32], start: isize, len: usize) -> Cow<'_, [f32]> {
    if let Some(inside) =
        usize::try_from(start).ok().and_then(|start| samples.get(start..start + len))
    {
        return inside.into();
    }
    let mut padded = vec![0.0; len];
    copy_excerpt(samples, start, &mut padded);
    padded.into()
}

/// Like [`excerpt`], into a buffer.
pub(crate) fn copy_excerpt(samples: &[f32], start: isize, out: &mut [f32]) {
    let clamp = |index: isize| index.clamp(0, samples.len() as isize) as usize;
    let inside = &samples[clamp(start)..clamp(start + out.len() as isize)];
    let before = (-start).clamp(0, out.len() as isize) as usize;
    out.fill(0.0);
    out[before..][..inside.len()].copy_from_slice(inside);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_is_accurate_over_the_whole_range() {
        for bits in (f32::MIN_POSITIVE.to_bits()..f32::MAX.to_bits()).step_by(9973) {
            let value = f32::from_bits(bits);
            let exact = f64::from(value).ln();
            assert!((f64::from(ln(value)) - exact).abs() <= 2e-7 * exact.abs().max(1.0), "{value}");
        }
    }

    #[test]
    fn the_exponential_is_accurate_over_the_whole_range() {
        for value in (-8700..8800).map(|step| step as f32 * 0.01) {
            let error = f64::from(exp(value)) / f64::from(value).exp() - 1.0;
            assert!(error.abs() <= 3e-7 * f64::from(value).abs().max(1.0), "{value}: {error}");
        }
    }

    #[test]
    fn equal_values_have_no_variance() {
        let Moments { mean, variance } = moments(&[-100.00001; 1001]);
        assert_eq!((mean as f32, variance), (-100.00001, 0.0));
        assert_eq!(moments(&[1.0, 2.0, 3.0, 6.0]).variance, 3.5);
    }

    #[test]
    fn extremes_order_negative_values() {
        assert_eq!(extremes(&[-1.0, -3.0, -0.5]), (-3.0, -0.5));
        assert_eq!(extremes(&[2.0, -3.0, 0.0]), (-3.0, 2.0));
    }

    #[test]
    fn an_excerpt_is_padded_on_either_side() {
        assert_eq!(*excerpt(&[1.0, 2.0], -1, 4), [0.0, 1.0, 2.0, 0.0]);
        assert_eq!(*excerpt(&[1.0, 2.0], -9, 2), [0.0, 0.0]);
        assert_eq!(*excerpt(&[1.0, 2.0], 9, 2), [0.0, 0.0]);
    }
}
