//! Putting models on engines.

mod choice;
mod fastest;
mod feeder;
mod hidden_activation;
mod layout;
mod loaded;
mod pipeline;

pub use choice::{Choice, Request, joined_label, prepare_backend};
pub(crate) use feeder::{Feeder, Position};
pub use loaded::{LoadedModel, Runtime, describe_engine};
pub use pipeline::Pipeline;

/// The most windows in one call of an engine.
pub const MAX_BATCH: usize = 4096;

#[cfg(test)]
mod tests;
