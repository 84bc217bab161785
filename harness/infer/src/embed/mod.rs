//! Each window of a recording as a row of numbers: its features, or a network's embedding of it.

mod backbone;
mod embedder;
mod feature_set;
mod long;
mod standardizer;

pub use backbone::{Backbone, Linear};
pub use embedder::{Embedded, Embedder, overlap_by_half};
pub use feature_set::{FeatureSet, Item};
pub use standardizer::Standardizer;
