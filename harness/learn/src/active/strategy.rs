//! Which unlabelled clips are worth a label.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    Random,
    /// The clips that the learner is least sure of.
    Entropy,
    /// The clips that it most believes to be positive.
    TopScore,
    /// The clips on which learners from different seeds differ most.
    Disagreement,
    /// Top mean scores of learners that also take random unlabelled clips as negatives. Where calls are
    /// rare, nearly all such clips are negative, and they show more kinds of noise than the labels do.
    RareCall,
}

impl Display for Strategy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Strategy {
    pub(super) fn learners(self) -> usize {
        if matches!(self, Self::Disagreement | Self::RareCall) { 3 } else { 1 }
    }

    /// Clips of a higher priority are labelled first. `logits` has each learner's logit for one clip.
    pub(super) fn priority(self, logits: &[f32]) -> f64 {
        let count = logits.len() as f64;
        let mean = f64::from(logits.iter().sum::<f32>()) / count;
        match self {
            Self::Random => 0.0,
            // This ranks as entropy does, but large logits do not tie as their probabilities would.
            Self::Entropy => -mean.abs(),
            Self::TopScore | Self::RareCall => mean,
            Self::Disagreement => {
                let probabilities = || logits.iter().map(|logit| probability(*logit));
                entropy(probabilities().sum::<f64>() / count)
                    - probabilities().map(entropy).sum::<f64>() / count
            }
        }
    }
}

pub(super) fn probability(logit: f32) -> f64 {
    (1.0 + (-f64::from(logit)).exp()).recip()
}

fn entropy(probability: f64) -> f64 {
    [probability, 1.0 - probability]
        .into_iter()
        .filter(|share| *share > 0.0)
        .map(|share| -share * share.ln())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_strategy_wants_its_own_kind_of_clip() {
        let clips = [
            [-9.0, -9.0, -9.0],
            [0.1, 0.1, 0.1],
            [40.0, 40.0, 40.0],
            [41.0, 41.0, 41.0],
            [-4.0, 5.0, 6.0],
        ];
        let best = |strategy: Strategy| {
            (0..clips.len()).max_by(|a, b| {
                strategy.priority(&clips[*a]).total_cmp(&strategy.priority(&clips[*b]))
            })
        };
        let wanted = [Strategy::Entropy, Strategy::TopScore, Strategy::Disagreement].map(best);
        assert_eq!(wanted, [Some(1), Some(3), Some(4)]);
    }

    #[test]
    fn two_learners_that_are_sure_and_opposed_disagree_by_one_bit() {
        assert!(
            (Strategy::Disagreement.priority(&[-50.0, 50.0]) - std::f64::consts::LN_2).abs()
                < 1e-12
        );
    }
}
