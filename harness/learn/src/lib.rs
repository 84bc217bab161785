//! Making models: training recipes, active learning and the labelling page.
//!
//! [`label`] builds on [`active`]. That and [`recipe`] share one training loop.

pub mod active;
pub mod label;
pub mod matcher;
pub mod recipe;
mod training;
