//! Putting models on engines.

mod choice;
mod decisions;
mod deferred;
mod fastest;
mod feeder;
mod hidden_activation;
mod layout;
mod loaded;
mod pipeline;
mod turns;

pub use choice::{Choice, Request, joined_label, prepare_backend};
pub use chorus_model::MAX_BATCH;
pub use decisions::{Changes, is_quantised};
pub(crate) use feeder::{Feeder, Position};
pub use loaded::{LoadedModel, Runtime, describe_engine};
pub use pipeline::Pipeline;

#[cfg(test)]
mod tests;
