//! From a recording's windows to one score for each class.

use chorus_core::written::check_range;
use chorus_core::{Activation, MatrixOf, Result, Score};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Track;
use crate::checks::at_least_one;
use crate::rows::{column_max, column_top_mean};

/// In TOML: `"mean"`, `"max"`, `{ top_k = 3 }` or `{ log_sum_exp = 10 }`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pooling {
    Mean,
    Max,
    /// The mean of each class's highest windows.
    TopK(usize),
    /// `ln(mean(exp(r p))) / r` for a sharpness `r`: near the mean when small, the maximum when large.
    LogSumExp(f64),
}

impl Pooling {
    /// The mean for softmax, and the maximum for sigmoid, so that one call is enough.
    pub fn default_for(activation: Activation) -> Self {
        match activation {
            Activation::Softmax => Self::Mean,
            Activation::Sigmoid => Self::Max,
        }
    }

    pub fn check(self) -> Result<()> {
        match self {
            Self::Mean | Self::Max => Ok(()),
            Self::TopK(count) => at_least_one(count),
            Self::LogSumExp(sharpness) => {
                check_range("the sharpness of `log_sum_exp`", sharpness, 0.001..=1e6)
            }
        }
    }

    /// The clip's probability for each class; zeros if the track has no window.
    pub fn pool(self, track: &Track) -> Vec<Score> {
        let scores = track.probabilities();
        match self {
            Self::Mean => column_top_mean(scores, usize::MAX),
            Self::Max => column_max(scores),
            Self::TopK(count) => column_top_mean(scores, count),
            Self::LogSumExp(sharpness) => log_sum_exp(scores, sharpness),
        }
    }
}

/// Measured from the maximum so that nothing overflows; `exp_m1` keeps tiny differences apart.
fn log_sum_exp(scores: &MatrixOf<Score>, sharpness: f64) -> Vec<Score> {
    let highest = column_max(scores);
    let mut sums = vec![0.0; highest.len()];
    for row in scores.rows() {
        for ((sum, score), top) in sums.iter_mut().zip(row).zip(&highest) {
            *sum += (sharpness * score.minus(*top)).exp_m1();
        }
    }
    let pooled = |(top, sum): (&Score, f64)| {
        let change = (sum / scores.row_count().max(1) as f64).ln_1p() / sharpness;
        let (probability, complement) = top.sides();
        Score::from_sides(probability + change, complement - change)
    };
    highest.iter().zip(sums).map(pooled).collect()
}
