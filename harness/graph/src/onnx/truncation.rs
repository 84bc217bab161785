//! Says where an ONNX file was cut short, which the protobuf decoder cannot.

use chorus_core::Error;
use prost::encoding::{WireType, decode_key, decode_varint};

use crate::formats::COPY_AGAIN;

const MODEL_GRAPH: u32 = 7;
const GRAPH_INITIALIZER: u32 = 5;
const TENSOR_NAME: u32 = 8;

/// A length-prefixed field, with as much of its content as is there.
struct Field<'a> {
    tag: u32,
    content: &'a [u8],
    missing: usize,
}

fn fields(mut bytes: &[u8]) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        loop {
            let (tag, wire) = decode_key(&mut bytes).ok()?;
            let number = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
            match wire {
                WireType::Varint => {}
                WireType::LengthDelimited => {
                    let content = bytes.split_off(..number.min(bytes.len()))?;
                    return Some(Field { tag, content, missing: number - content.len() });
                }
                _ => return None,
            }
        }
    })
}

/// `None` unless the bytes start like a model and end inside its graph.
pub(super) fn explain(bytes: &[u8]) -> Option<Error> {
    let cut =
        |bytes, tag| fields(bytes).last().filter(|field| field.tag == tag && field.missing > 0);
    let graph = cut(bytes, MODEL_GRAPH)?;
    let name = cut(graph.content, GRAPH_INITIALIZER)
        .and_then(|tensor| fields(tensor.content).find(|field| field.tag == TENSOR_NAME));
    let place =
        name.map(|name| format!(", inside tensor `{}`", String::from_utf8_lossy(name.content)));
    let (missing, place) = (graph.missing, place.unwrap_or_default());
    let message = format!("the file ends at least {missing} bytes early{place}");
    Some(Error::input(message).help(COPY_AGAIN))
}
