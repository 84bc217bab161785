//! The few random choices that noise and perturbations make.

use chorus_core::Seed;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub(crate) fn seeded_rng(seed: Seed) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed.0)
}

/// An index below `count`. It scales one uniform number, so that a seed gives nearly the same
/// relative place whatever the count.
pub(crate) fn random_index(rng: &mut Xoshiro256PlusPlus, count: usize) -> usize {
    (rng.random::<f64>() * count as f64) as usize
}
