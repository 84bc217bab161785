//! The statistics of values that go by in pieces.

use crate::vector::{Moments, extremes, moments};

#[derive(Clone, Copy)]
pub(crate) struct Tally {
    count: usize,
    pub moments: Moments,
    /// The least and the greatest value.
    pub extremes: (f32, f32),
}

impl Default for Tally {
    fn default() -> Self {
        let moments = Moments { mean: 0.0, variance: 0.0 };
        Self { count: 0, moments, extremes: (f32::INFINITY, f32::NEG_INFINITY) }
    }
}

impl Tally {
    /// Adds one or more values. The variance of equal values stays exactly zero.
    pub fn add(&mut self, values: &[f32]) {
        let (before, added) = (self.moments, moments(values));
        self.count += values.len();
        let (share, step) = (values.len() as f64 / self.count as f64, added.mean - before.mean);
        self.moments = Moments {
            mean: before.mean + share * step,
            variance: (1.0 - share) * (before.variance + share * step * step)
                + share * added.variance,
        };
        let (least, greatest) = extremes(values);
        self.extremes = (self.extremes.0.min(least), self.extremes.1.max(greatest));
    }
}
