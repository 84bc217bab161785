//! Arithmetic that runs once in `f64` for a figure itself, and across vector lanes for its
//! resamples, so that each formula is written once.

use std::ops::{Add, Div, Mul, Sub};

/// The resamples that are computed together: one cache line of weights for each group.
pub const LANES: usize = 64;

/// The most times that a group counts in a resample.
pub const MAX_WEIGHT: u8 = 7;

pub trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn splat(value: f64) -> Self;
    /// Division that gives 0 where `/` gives NaN.
    fn over(self, whole: Self) -> Self;
    /// 1 if above zero, else 0.
    fn present(self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
}

/// How often each group counts.
pub trait Weights: Copy {
    type Number: Number;
    fn of(self, group: u32) -> Self::Number;
    /// `sum` plus the weights of `groups`.
    fn add_all(self, sum: Self::Number, groups: &[u32]) -> Self::Number;
    /// This block's part of a sum's cached totals, if it has any.
    fn cached_total(self, totals: &[[f32; LANES]]) -> Option<Self::Number>;
}

/// The data as it is.
#[derive(Clone, Copy)]
pub struct Unweighted;

impl Weights for Unweighted {
    type Number = f64;

    fn of(self, _: u32) -> f64 {
        1.0
    }

    fn add_all(self, sum: f64, groups: &[u32]) -> f64 {
        sum + groups.len() as f64
    }

    fn cached_total(self, _: &[[f32; LANES]]) -> Option<f64> {
        None
    }
}

impl Number for f64 {
    fn splat(value: f64) -> Self {
        value
    }

    fn over(self, whole: Self) -> Self {
        if whole > 0.0 { self / whole } else { 0.0 }
    }

    fn present(self) -> Self {
        f64::from(self > 0.0)
    }

    fn abs(self) -> Self {
        self.abs()
    }

    fn sqrt(self) -> Self {
        self.sqrt()
    }
}

/// One value for each of [`LANES`] resamples.
#[derive(Clone, Copy)]
pub struct Lanes(pub [f32; LANES]);

/// [`LANES`] resamples: a line of weights for each group.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub index: usize,
    pub lines: &'a [[u8; LANES]],
}

// Everything below must be inlined, to be compiled with the caller's vector instructions.
impl Weights for Block<'_> {
    type Number = Lanes;

    #[inline(always)]
    fn of(self, group: u32) -> Lanes {
        Lanes::of_bytes(&self.lines[group as usize])
    }

    /// Runs of weights are summed as bytes, which is four times the lanes of floats in an instruction.
    #[inline(always)]
    fn add_all(self, mut sum: Lanes, groups: &[u32]) -> Lanes {
        for run in groups.chunks(usize::from(u8::MAX / MAX_WEIGHT)) {
            let mut bytes = [0u8; LANES];
            for group in run {
                let line = &self.lines[*group as usize];
                for lane in 0..LANES {
                    bytes[lane] += line[lane];
                }
            }
            sum = sum + Lanes::of_bytes(&bytes);
        }
        sum
    }

    #[inline(always)]
    fn cached_total(self, totals: &[[f32; LANES]]) -> Option<Lanes> {
        totals.get(self.index).copied().map(Lanes)
    }
}

impl Lanes {
    #[inline(always)]
    fn of_bytes(bytes: &[u8; LANES]) -> Self {
        let mut lanes = [0.0; LANES];
        for (lane, byte) in lanes.iter_mut().zip(bytes) {
            *lane = f32::from(*byte);
        }
        Self(lanes)
    }

    #[inline(always)]
    fn zip(mut self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        for lane in 0..LANES {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),+) => {$(
        impl $operator for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, f32::$method)
            }
        }
    )+};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Number for Lanes {
    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([value as f32; LANES])
    }

    #[inline(always)]
    fn over(self, whole: Self) -> Self {
        (self / whole).zip(whole, |share, whole| if whole > 0.0 { share } else { 0.0 })
    }

    #[inline(always)]
    fn present(self) -> Self {
        self.zip(self, |value, _| f32::from(value > 0.0))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.zip(self, |value, _| value.abs())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.zip(self, |value, _| value.sqrt())
    }
}
