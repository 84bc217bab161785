//! Expected values are PyTorch's, from `tests/reference/make.py`. Graphs run on tract.

mod architectures;
mod checkpoints;
mod formula;
mod onnx_files;
mod protobuf;
mod simplify;
mod support;
