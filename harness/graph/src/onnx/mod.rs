//! Reading and writing ONNX files.

mod external;
#[rustfmt::skip] // It is a table, with one line for each field.
pub(crate) mod proto;
mod inspect;
mod outline;
mod read;
mod skeleton;
mod tensors;
mod truncation;
mod write;

use std::fs;
use std::path::Path;

use chorus_core::{Error, Result};
use prost::Message;

pub use inspect::{OnnxInfo, inspect};
pub(crate) use outline::function_body;
use proto::{GraphProto, ModelProto};

use crate::formats;

/// Splits a file's content into the model's header and its graph.
fn decode(bytes: &[u8]) -> Result<(ModelProto, GraphProto)> {
    let model = ModelProto::decode(bytes).ok().filter(|model| !model.opset_import.is_empty());
    if let Some(mut model) = model
        && let Some(graph) = model.graph.take()
    {
        return Ok((model, graph));
    }
    Err(formats::foreign_content(bytes).or_else(|| truncation::explain(bytes)).unwrap_or_else(|| {
        Error::input("this is not an ONNX file, or it is damaged").help("export or copy the model again; a checkpoint needs its `architecture` in the model's card")
    }))
}

fn decode_file(path: &Path) -> Result<(ModelProto, GraphProto)> {
    formats::refuse_saved_model(path)?;
    let bytes = fs::read(path).map_err(|cause| Error::reading(path, &cause))?;
    decode(&bytes).map_err(|error| error.in_file(path))
}
