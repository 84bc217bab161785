//! Finding and installing the engines' native libraries, which come from their makers' Python wheels.

mod damage;
mod find;
mod install;
#[cfg(test)]
mod tests;
mod wheels;

pub use find::{Library, Source};
pub use wheels::{LITERT, ONNX_RUNTIME, OPENVINO, WHEELS, Wheel};
