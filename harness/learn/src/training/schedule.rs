//! The learning rate at each step.

use std::f64::consts::PI;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the learning rate falls after its warm-up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    #[default]
    Constant,
    Linear,
    Cosine,
}

impl Schedule {
    /// The share of the full rate at a `step` counted from 0, as in the schedules of Hugging Face's
    /// transformers. `warm_up` is the share of `steps` over which it rises from zero.
    pub fn factor(self, step: usize, steps: usize, warm_up: f64) -> f64 {
        let rising = (warm_up * steps as f64).ceil() as usize;
        if step < rising {
            return step as f64 / rising as f64;
        }
        let done = (step - rising) as f64 / (steps - rising) as f64;
        match self {
            Self::Constant => 1.0,
            Self::Linear => 1.0 - done,
            Self::Cosine => (1.0 + (PI * done).cos()) / 2.0,
        }
    }
}
