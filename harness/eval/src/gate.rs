//! The rules by which a figure passes or fails a gate.

use serde::{Deserialize, Serialize};

use crate::Interval;
use crate::timing::across_launches_at;

/// Keeps 0.85 − 0.83 within a limit of 0.02, and covers the rounding of stored figures.
const ROUNDING: f64 = 1e-6;

/// A timing gate decides on no fewer launches than this.
pub const MIN_LAUNCHES: usize = 4;

/// The chance that any of a timing gate's intervals misses, however often it looks. Half of that is
/// on the side that gives a wrong verdict.
const ALPHA: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Limit {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    #[default]
    Fail,
    Inconclusive,
}

impl Limit {
    pub fn value(self) -> f64 {
        let (Self::AtLeast(limit) | Self::AtMost(limit)) = self;
        limit
    }

    /// A figure that is not defined, or is infinite, fails.
    pub fn judge_value(self, value: f64) -> Verdict {
        let slack = ROUNDING * self.value().abs().clamp(1e-3, 1.0);
        let holds = match self {
            Self::AtLeast(limit) => value >= limit - slack,
            Self::AtMost(limit) => value <= limit + slack,
        };
        if holds && value.is_finite() { Verdict::Pass } else { Verdict::Fail }
    }

    /// Decides only if the whole interval lies on one side.
    pub fn judge_interval(self, Interval { lo, hi, .. }: Interval) -> Verdict {
        match (self.judge_value(lo), self.judge_value(hi)) {
            (low, high) if low == high && lo.is_finite() && hi.is_finite() => low,
            _ => Verdict::Inconclusive,
        }
    }

    /// The verdict once no more samples will come. Lack of them excuses no value beyond the limit.
    pub fn judge_finally(self, interval: Interval) -> Verdict {
        match self.judge_value(interval.value) {
            Verdict::Pass if self.judge_interval(interval) == Verdict::Pass => Verdict::Pass,
            Verdict::Pass => Verdict::Inconclusive,
            _ => Verdict::Fail,
        }
    }
}

/// The launches' geometric mean, with an interval that may be looked at after every launch: the
/// k-th look spends 4 / ((k + 3)(k + 4)) of [`ALPHA`], and those shares add up to one.
pub fn sequential_interval(launches: &[f64]) -> Interval {
    let count = launches.len() as f64;
    let interval = across_launches_at(
        launches,
        ALPHA * MIN_LAUNCHES as f64 / (count * (count + 1.0)).max(1.0),
    );
    if launches.len() < MIN_LAUNCHES {
        return Interval::value_only(interval.value);
    }
    interval
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::{Distribution, LogNormal};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn a_value_on_the_limit_passes_and_an_undefined_one_fails() {
        assert_eq!(Limit::AtMost(0.02).judge_value(0.85 - 0.83), Verdict::Pass);
        assert_eq!(Limit::AtMost(0.02).judge_value(0.0201), Verdict::Fail);
        assert_eq!(Limit::AtLeast(0.55).judge_value(0.549), Verdict::Fail);
        assert_eq!(Limit::AtLeast(0.0).judge_value(f64::NAN), Verdict::Fail);
        assert_eq!(Limit::AtMost(0.0).judge_value(f64::NEG_INFINITY), Verdict::Fail);
    }

    #[test]
    fn an_interval_decides_only_from_one_side() {
        let judge = |lo, hi| Limit::AtMost(1.05).judge_interval(Interval { value: lo, lo, hi });
        assert_eq!(
            [judge(0.9, 1.0), judge(1.0, 1.1), judge(1.1, 1.2), judge(f64::NAN, f64::NAN)],
            [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail, Verdict::Inconclusive]
        );
    }

    #[test]
    fn looking_after_every_launch_keeps_false_alarms_within_the_risk() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
        let mut failures = |truth: f64| {
            let noise = LogNormal::new(truth.ln(), 0.03).unwrap();
            let fails = |_: &usize| {
                let launches: Vec<f64> = noise.sample_iter(&mut rng).take(30).collect();
                let verdicts = (1..=launches.len()).map(|count| {
                    Limit::AtMost(1.05).judge_interval(sequential_interval(&launches[..count]))
                });
                { verdicts }.find(|verdict| *verdict != Verdict::Inconclusive)
                    == Some(Verdict::Fail)
            };
            (0..1000).filter(fails).count()
        };
        let (on_the_limit, slower) = (failures(1.05), failures(1.15));
        assert!(on_the_limit <= 25, "{on_the_limit} false alarms in 1,000");
        assert!(slower >= 990, "{slower} of 1,000 slowdowns found");
    }
}
