//! Each window of a recording as a row of numbers: its features, or a network's embedding of it.

mod backbone;
mod moments;
mod rows;
mod set;

pub use backbone::{Backbone, Linear};
pub use moments::Moments;
pub use rows::{Embedded, Embedder, is_same_stretch};
pub use set::FeatureSet;
