//! Making models: training recipes, active learning and the labelling page.

pub mod active;
pub mod label;
pub mod matcher;
pub mod recipe;
