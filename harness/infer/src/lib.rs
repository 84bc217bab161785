//! From audio to scores: engines, noise and perturbations, the cache, and prediction.
//!
//! A [`Classifier`] is the way there for every command. Engines are seen only through the traits of `chorus_core::backend`.

pub mod cache;
pub mod classes;
mod classifier;
pub mod columns;
pub mod conditions;
pub mod embed;
pub mod engines;
mod env;
pub mod hearing;
pub mod inputs;
mod journal;
pub mod machine;
pub mod predict;
pub mod probe;
pub mod quantise;
pub mod scoring;
pub mod units;

pub use classifier::{Classifier, Classifiers, FileOptions, FilesSummary, ScoredFile};
pub use env::{Env, EnvBuilder, Observer, Unobserved};
