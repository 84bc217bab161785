//! The training loop and its settings, which recipes and the active learner share.

mod epochs;
mod sampling;
mod schedule;
mod spec;
#[cfg(test)]
pub mod tests;

use chorus_core::learn::{LearnOptions, Learner};
use chorus_core::{Result, Seed};
use chorus_graph::{Architecture, Blueprint, NetworkOptions};
use chorus_infer::Env;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

pub use self::epochs::{Epoch, TrainingLoop, TrainingState, Validate};
pub use self::sampling::{Sampling, class_totals};
pub use self::schedule::Schedule;
pub use self::spec::{ClassWeights, TrainingSpec, ValidationMetrics, one};

pub fn seeded_rng(seed: Seed) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed.0)
}

/// An untrained linear layer of `[inputs, outputs]`: a block CNN with no blocks.
pub fn linear_learner(
    [width, classes]: [usize; 2],
    dropout: f32,
    options: &LearnOptions,
    seed: Seed,
    env: &Env,
) -> Result<Box<dyn Learner>> {
    let network = NetworkOptions {
        channels: Some(Vec::new()),
        grid: Some([1, 1]),
        dense: Some(Vec::new()),
        ..NetworkOptions::default()
    };
    let blueprint = Blueprint {
        architecture: Architecture::BlockCnn,
        options: &network,
        input_shape: &[width, 1, 1],
        classes,
        dropout,
    };
    env.trainer()?.learner(&blueprint.start(seed, None)?.network, options)
}
