//! The tuned backend's arithmetic, on plain slices. Vector width is chosen at run time.

pub mod depthwise;
pub mod lanes;
pub mod math;
pub mod norm;
pub mod product;
pub mod runs;
pub mod slide;
pub mod stem;
mod tile;
mod vector;
pub mod winograd;
