//! Paired differences, and the correction for making many of them.

use statrs::distribution::ContinuousCDF;

use crate::estimate::{Estimate, Interval, SampleSize, Scale, Spread, critical_t, student};

/// The corrected p-value below which a difference counts.
pub const SIGNIFICANCE: f64 = 0.05;

/// A variance below this is rounding in the resamples' `f32`.
const NO_VARIANCE: f64 = 1e-13;

/// One figure minus another.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Difference {
    pub interval: Interval,
    /// Two-sided; below 0.05 exactly when the interval leaves out zero. NaN without an interval.
    pub p_value: f64,
}

impl Estimate {
    /// Both estimates must come from the same groups and seed.
    pub fn minus(&self, other: &Self) -> Difference {
        let value = self.value - other.value;
        let corrected = self.corrected - other.corrected;
        let groups = self.size.groups.min(other.size.groups);
        let rows = self.size.rows.min(other.size.rows);
        let replicates =
            self.replicates.iter().zip(&other.replicates).map(|(a, b)| a - b).collect();
        let size = SampleSize { groups, rows, ..self.size };
        let paired = Self { value, corrected, replicates, scale: self.scale, size };
        let Spread { variance, centres: (min, max) } = paired.spread();
        if variance.is_nan() {
            return Difference { interval: Interval::value_only(value), p_value: f64::NAN };
        }
        // To stay cautious when two systems rarely disagree, the variance counts one extra
        // disagreement. If they never disagree, it counts a whole group of them.
        let error =
            if variance < NO_VARIANCE { groups.recip() } else { (variance + rows.powi(-2)).sqrt() };
        let margin = critical_t(groups) * error;
        let nearest_zero = 0f64.clamp(min, max).abs();
        let widest = match self.scale {
            Scale::Share | Scale::F1 | Scale::Gaps => 1.0,
            Scale::Between(min, max) => max - min,
            Scale::Loss => f64::INFINITY,
        };
        Difference {
            interval: Interval {
                value,
                lo: (min - margin).max(-widest),
                hi: (max + margin).min(widest),
            },
            p_value: 2.0 * student(groups).sf(nearest_zero / error),
        }
    }
}

/// Holm's adjusted p-values. A NaN stays NaN and does not count as a test.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> =
        (0..p_values.len()).filter(|test| !p_values[*test].is_nan()).collect();
    order.sort_by(|a, b| p_values[*a].total_cmp(&p_values[*b]));
    let (mut adjusted, mut highest) = (vec![f64::NAN; p_values.len()], 0f64);
    for (rank, &test) in order.iter().enumerate() {
        highest = highest.max(p_values[test] * (order.len() - rank) as f64);
        adjusted[test] = highest.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holm_steps_down_and_never_reorders() {
        let adjusted = holm(&[0.04, f64::NAN, 0.01, 0.03, 0.6]);
        assert!(adjusted[1].is_nan());
        assert_eq!([adjusted[0], adjusted[2], adjusted[3], adjusted[4]], [0.09, 0.04, 0.09, 0.6]);
    }
}
