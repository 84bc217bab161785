//! The quantiser on small networks that are built here, with ONNX Runtime in f32 as the reference.

mod float16;
mod int8;
mod support;
