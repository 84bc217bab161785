//! Changes to a recording other than noise at an SNR, alone or in a seeded chain.

mod effect;
mod filter;
mod reverb;
mod spec;
mod stretch;

use std::sync::Arc;

use chorus_core::encode::Encode;
use chorus_core::{Result, Seed};
use rand::RngExt;

use self::effect::Effect;
pub use self::effect::PerturbKind;
pub use self::filter::band_pass;
pub use self::spec::{ChainPreset, ChainSpec, PerturbSpec, StepSpec};
use crate::random::seeded_rng;
use crate::{Audio, Signal, noise};

/// Raise this with any change that moves a perturbed sample, so that cached logits are dropped.
const VERSION: u32 = 1;

/// One condition: a level of a sweep, or a chain.
#[derive(Clone)]
pub struct Perturbation {
    name: String,
    family: String,
    axis: Option<(&'static str, f64)>,
    steps: Vec<Step>,
}

#[derive(Clone)]
struct Step {
    effect: Arc<Effect>,
    range: [f64; 2],
    probability: f64,
}

impl Perturbation {
    /// Such as `gain=0.5`, or the chain's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of the sweep or the chain. A seed derived from this is shared by a sweep's levels,
    /// which then differ in nothing but the level.
    pub fn family(&self) -> &str {
        &self.family
    }

    /// The title of the sweep's axis with its unit, and the level; `None` for a chain.
    pub fn axis(&self) -> Option<(&'static str, f64)> {
        self.axis
    }

    /// What follows a sweep's level in a sentence; empty for a share or a chain.
    pub fn unit(&self) -> &'static str {
        self.axis.map_or("", |_| self.steps[0].effect.kind.unit())
    }

    /// All that decides the result beside the recording and the seed.
    pub fn fingerprint(&self) -> String {
        let steps = self.steps.iter().map(|Step { effect, range, probability }| {
            format!(" {} {} {probability}", effect.fingerprint(), range.encoded())
        });
        format!("perturbation {VERSION}.{}{}", noise::VERSION, steps.collect::<String>())
    }

    /// Whether the seed matters, so that repeats differ.
    pub fn is_random(&self) -> bool {
        let varies = |step: &Step| {
            step.probability < 1.0 || step.range[0] < step.range[1] || step.effect.is_random()
        };
        self.steps.iter().any(|step| step.probability > 0.0 && varies(step))
    }

    /// What is at `t` seconds in a recording is at `t` times this after [`Perturbation::apply`].
    pub fn time_scale(&self, seed: Seed) -> f64 {
        self.drawn(seed).map(|(effect, level, _)| effect.kind.time_scale(level)).product()
    }

    /// Keeps the rate, and clips nothing unless asked to. The result is streamed if it is too long
    /// to hold, and has the same samples either way.
    pub fn apply_to(&self, sound: &Signal, seed: Seed) -> Result<Signal> {
        let step = |sound: Signal, (effect, level, seed): (&Effect, f64, Seed)| {
            effect.apply(&sound, level, seed)
        };
        self.drawn(seed).try_fold(sound.shared(), step)?.held_if_short()
    }

    /// [`Perturbation::apply_to`] for a short sound.
    pub fn apply(&self, audio: &Audio, seed: Seed) -> Result<Audio> {
        self.apply_to(&Signal::new(audio.clone()), seed)?.into_audio()
    }

    /// The steps that happen, each with its level and a seed of its own.
    fn drawn(&self, seed: Seed) -> impl Iterator<Item = (&Effect, f64, Seed)> {
        self.steps.iter().enumerate().filter_map(move |(index, step)| {
            let (mut rng, [low, high]) = (seeded_rng(seed.nth(index)), step.range);
            let (chance, place, seed): (f64, f64, u64) = rng.random();
            (chance < step.probability).then_some((
                &*step.effect,
                low + (high - low) * place,
                Seed(seed),
            ))
        })
    }
}
