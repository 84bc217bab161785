//! Turning an ONNX graph into one in int8 or f16, and counting its size.
//!
//! [`to_int8`] takes these steps:
//!
//! 1. `layout` estimates which layers would save time in int8.
//! 2. The network runs on the calibration windows, in `segments`, and `statistics` notes its values.
//! 3. `equalise` evens out the channels of each of the `groups`, which changes no answer.
//! 4. `range` fits each value's levels, and `rounding` rounds the weights.
//! 5. Each layer's harm is measured, and `select` leaves those in f32 that are not worth theirs.
//! 6. The biases are corrected, layer by layer, and `write` gives standard ONNX.
//!
//! It knows tensors, not audio, and sees engines only through `chorus_core::backend`.

mod equalise;
mod float16;
mod groups;
mod int8;
mod layout;
mod network;
mod opset;
mod passes;
mod product;
mod range;
mod report;
mod rounding;
mod segments;
mod select;
mod size;
mod statistics;
mod write;

use chorus_core::Result;
use chorus_core::backend::{Backend, LoadOptions};
use chorus_graph::Graph;

pub use float16::{Float16Network, to_float16};
pub use int8::{MIN_WINDOWS, to_int8};
pub use report::{Layer, Treatment, relative_error};
pub use size::{NetworkSize, measure};

/// What [`to_int8`] needs besides the graph.
pub struct Job<'a> {
    /// How the network is called.
    pub options: &'a LoadOptions,
    /// Some dozens of the network's inputs, each of [`LoadOptions::input_shape`].
    pub windows: &'a [Vec<f32>],
    /// The engine that runs the network's parts.
    pub backend: &'a dyn Backend,
    /// From one call's raw outputs to the logits in which errors are measured.
    pub logits: &'a (dyn Fn(&[f32]) -> Result<Vec<f32>> + Sync),
    /// Asked between steps; an error ends the work.
    pub proceed: &'a (dyn Fn() -> Result<()> + Sync),
    pub selection: Selection,
}

/// Which layers to quantise.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Selection {
    /// Those that save enough time for their error, with an estimated [`relative_error`] of at most
    /// `max_error` together.
    Worthwhile { max_error: f64 },
    /// All that can be, for the smallest file.
    Every,
}

impl Selection {
    pub const DEFAULT_MAX_ERROR: f64 = 0.1;
}

impl Default for Selection {
    fn default() -> Self {
        Self::Worthwhile { max_error: Self::DEFAULT_MAX_ERROR }
    }
}

pub struct Int8Network {
    /// `None` if no layer was worth quantising.
    pub graph: Option<Graph>,
    /// In the network's order.
    pub layers: Vec<Layer>,
}
