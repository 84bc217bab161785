//! Reading, simplifying, building and writing ONNX graphs.
//!
//! The graph is the one description of a network that every engine runs. A user's ONNX file is
//! one already, and a checkpoint of a known architecture becomes one.

mod architectures;
mod call;
mod checkpoint;
mod formats;
mod geometry;
mod graph;
mod low_precision;
mod mistakes;
mod node;
mod onnx;
mod plain_ports;
mod simplify;
mod tensor;

pub use architectures::{
    Architecture, AstFolder, Blueprint, InitialNetwork, NetworkOptions, Pooling, Recognised,
    Weights, build, recognise,
};
pub use checkpoint::{
    CONFIG_FILE, PREPROCESSOR_FILE, WEIGHT_FILES, read_arrays, read_tensors, write_arrays,
};
pub use geometry::{AxisSlice, KernelGeometry, broadcast, resolve_index};
pub use graph::{Dim, Graph, Port, ValueType};
pub use low_precision::{Int8Weights, Processor, SAFE_INT8_WEIGHT};
pub use mistakes::Mistake;
pub use node::{Attribute, Node};
pub use onnx::proto::Element;
pub use onnx::{OnnxInfo, inspect};
pub use plain_ports::OwnClasses;
pub use tensor::{Data, Tensor};
