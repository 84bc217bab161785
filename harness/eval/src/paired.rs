//! Paired differences, and the correction for making many of them.

use statrs::distribution::ContinuousCDF;

use crate::disagreements::GroupOutcomes;
use crate::estimate::{Estimate, Interval, SampleSize, Scale, Spread, critical_t, student};
use crate::lanes::Number;

/// The corrected p-value below which a difference counts.
pub const SIGNIFICANCE: f64 = 0.05;

/// A variance below this is rounding in the resamples' `f32`.
const NO_VARIANCE: f64 = 1e-13;

/// How far noise may lift one of two sums of gaps alone, as a multiple of the bias that its resamples show.
const LIFT_PER_BIAS: f64 = 2.0;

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
        let paired = self.paired_with(other);
        let (value, SampleSize { groups, rows, inflation }) = (paired.value, paired.size);
        let Spread { variance, centres: (mut min, mut max), .. } = paired.spread();
        if variance.is_nan() {
            return Difference { interval: Interval::value_only(value), p_value: f64::NAN };
        }
        // To stay cautious when two systems rarely disagree, the variance counts one extra
        // disagreement. If they never disagree, it counts a whole group of them.
        let is_share = !matches!(self.scale, Scale::Rate);
        let error = if variance < NO_VARIANCE && is_share {
            groups.recip()
        } else {
            (variance + rows.powi(-2)).sqrt()
        };
        let (critical, margin) = (critical_t(groups), critical_t(groups) * error);
        if matches!(self.scale, Scale::Gaps) {
            // Noise may lift either figure and not the other, as far as the two vary apart.
            let lift = |figure: &Self| (LIFT_PER_BIAS * figure.bias()).min(margin);
            (min, max) = (min.min(value - lift(self)), max.max(value + lift(other)));
        }
        let mut p_value = 2.0 * student(groups).sf(0f64.clamp(min, max).abs() / error);

        // The resamples vary around the difference, and swaps of the systems around zero.
        let swap_error = (variance / inflation + value * value / groups).sqrt();
        let swapped = self.outcomes.p_value(&other.outcomes, value.over(swap_error));
        if let Some(swapped) = swapped.filter(|swapped| *swapped > p_value) {
            p_value = swapped;
            // The interval reaches as much further towards zero as it takes to agree with that test.
            let centre = value
                - shift_to_agree(value.abs() / error, p_value, groups).copysign(value) * error;
            (min, max) = (min.min(centre), max.max(centre));
        }

        // A wider gap means more mistakes by the worse system, and with them more variance. So the end
        // away from zero is a score interval's: the gap whose own margin reaches the one that was seen.
        let (widest, shortfall) = match self.scale {
            Scale::Share | Scale::F1 | Scale::Gaps => (1.0, f64::INFINITY),
            Scale::Between(min, max) => (max - min, max - self.value.min(other.value)),
            Scale::Area { .. } => (1.0, 1.0 - self.value.min(other.value)),
            Scale::Loss | Scale::Rate => (f64::INFINITY, self.value.max(other.value)),
        };
        let growth = critical * critical * variance.over(shortfall) / 2.0;
        let margin_towards =
            |sign: f64| if sign * value > 0.0 { growth + growth.hypot(margin) } else { margin };
        Difference {
            interval: Interval {
                value,
                lo: (min - margin_towards(-1.0)).max(-widest),
                hi: (max + margin_towards(1.0)).min(widest),
            },
            p_value,
        }
    }

    /// This figure minus the other, on the data and on each resample.
    pub(crate) fn paired_with(&self, other: &Self) -> Self {
        let groups = self.size.groups.min(other.size.groups);
        let rows = self.size.rows.min(other.size.rows);
        Self {
            value: self.value - other.value,
            corrected: self.corrected - other.corrected,
            replicates: self.replicates.iter().zip(&other.replicates).map(|(a, b)| a - b).collect(),
            scale: self.scale,
            size: SampleSize { groups, rows, ..self.size },
            outcomes: GroupOutcomes::default(),
        }
    }
}

/// In standard errors, for a difference with this `standard_score` that another test gives `p_value`.
/// Tests also part far out in their tails, which has no bearing on the interval, so the shift fades there.
fn shift_to_agree(standard_score: f64, p_value: f64, groups: f64) -> f64 {
    // Far below this, the search for Student's quantile never ends.
    const LEAST_P: f64 = 1e-9;
    if p_value < LEAST_P {
        return 0.0;
    }
    let agreeing = -student(groups).inverse_cdf(p_value / 2.0);
    (standard_score - agreeing).max(0.0) * (critical_t(groups) / agreeing).powi(2).min(1.0)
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
    fn the_shift_is_found_for_any_p_value() {
        for groups in [2.0, 3.0, 10.0, 31.0, 200.0, 1e3, 1e5] {
            for p_value in (0..300).map(|step| 0.3f64.powi(step)) {
                assert!((0.0..=40.0 + 1e-6).contains(&shift_to_agree(40.0, p_value, groups)));
            }
        }
    }

    #[test]
    fn holm_steps_down_and_never_reorders() {
        let adjusted = holm(&[0.04, f64::NAN, 0.01, 0.03, 0.6]);
        assert!(adjusted[1].is_nan());
        assert_eq!([adjusted[0], adjusted[2], adjusted[3], adjusted[4]], [0.09, 0.04, 0.09, 0.6]);
    }
}
