//! Finding and installing the engines' native libraries, which come from their makers' Python wheels.

mod damage;
mod find;
mod install;
mod packages;
mod python;
#[cfg(test)]
mod tests;
mod warned;
mod wheels;

pub use find::{Library, Source};
pub use python::{python, set_host_python};
pub use warned::{SLOWER_INT8, with_warning};
pub use wheels::{LITERT, ONNX_RUNTIME, OPENVINO, WHEELS, Wheel};
