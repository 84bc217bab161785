//! Random numbers made with integer and basic float operations alone, so all machines agree.

use chorus_core::Seed;
use rand::{Rng as _, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub(crate) struct Rng(Xoshiro256PlusPlus);

impl Rng {
    pub fn new(seed: Seed) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed.0))
    }

    pub fn uniform(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * (self.0.next_u64() >> 40) as f32 / (1 << 24) as f32
    }

    pub fn log_uniform(&mut self, low: f32, high: f32) -> f32 {
        low * libm::powf(high / low, self.uniform(0.0, 1.0))
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.0.next_u64() % count as u64) as usize
    }

    pub fn chance(&mut self, probability: f32) -> bool {
        self.uniform(0.0, 1.0) < probability
    }

    /// Close to a standard normal, and bounded by 3.5: the sum of four uniform numbers.
    pub fn normal(&mut self) -> f32 {
        let bits = self.0.next_u64();
        let sum: i32 = [0, 16, 32, 48].map(|shift| i32::from((bits >> shift) as i16)).iter().sum();
        sum as f32 / 37_837.0
    }

    /// A factor near 1 with this standard deviation.
    pub fn jitter(&mut self, deviation: f32) -> f32 {
        1.0 + deviation * self.normal()
    }
}
