//! Tensors from and to their protobuf form.

use std::path::Path;

use chorus_core::{Error, Result};

use super::external::Extent;
use super::proto::TensorProto;
use crate::tensor::{count, integers};
use crate::{Element, Tensor};

fn damaged(proto: &TensorProto, fault: &str) -> Error {
    Error::input(format!("tensor `{}` {fault}", proto.name)).help("export or copy the model again")
}

fn shape(proto: &TensorProto) -> Result<Vec<usize>> {
    proto
        .dims
        .iter()
        .map(|&size| usize::try_from(size).map_err(|_| damaged(proto, "has a negative size")))
        .collect()
}

/// The bytes that a tensor's shape and type call for.
pub(super) fn byte_length(proto: &TensorProto) -> Result<usize> {
    let count = count(&shape(proto)?);
    match (proto.data_type(), proto.data_type().size()) {
        (_, Some(width)) => Ok(count.saturating_mul(width)),
        (Element::Int4 | Element::Uint4 | Element::Float4e2m1, _) => Ok(count.div_ceil(2)),
        (element, _) => {
            let (name, element) = (&proto.name, format!("{element:?}").to_uppercase());
            let message =
                format!("tensor `{name}` has the type {element}, which Chorus does not read");
            Err(Error::input(message).help("export the network alone, from numbers to scores"))
        }
    }
}

/// `model` is the file that external weights lie beside.
pub(super) fn read(proto: &TensorProto, model: Option<&Path>) -> Result<Tensor> {
    let (element, shape, expected) = (proto.data_type(), shape(proto)?, byte_length(proto)?);
    let tensor = match Extent::of(proto, model)? {
        Some(extent) => Tensor::from_bytes(element, shape, &extent.read()?),
        None if proto.raw_data.is_empty() => {
            Tensor::from_bytes(element, shape, &typed_bytes(proto))
        }
        None => Tensor::from_bytes(element, shape, &proto.raw_data),
    };
    match tensor.bytes().len() {
        length if length == expected => Ok(tensor),
        length => Err(damaged(
            proto,
            &format!("holds {length} bytes, but its shape {:?} takes {expected}", proto.dims),
        )),
    }
}

/// The bytes of whichever typed field is filled. ONNX stores narrow types in the low bytes of wider
/// integers.
fn typed_bytes(proto: &TensorProto) -> Vec<u8> {
    let width = proto.data_type().size().unwrap_or(1);
    let narrow =
        proto.int32_data.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width));
    let unsigned =
        proto.uint64_data.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width));
    let exact: [&[u8]; 3] = [
        bytemuck::cast_slice(&proto.float_data),
        bytemuck::cast_slice(&proto.double_data),
        bytemuck::cast_slice(&proto.int64_data),
    ];
    exact.concat().into_iter().chain(narrow).chain(unsigned).collect()
}

pub(super) fn write(name: &str, tensor: &Tensor) -> TensorProto {
    TensorProto {
        name: name.into(),
        dims: integers(&tensor.shape),
        data_type: tensor.element().into(),
        raw_data: tensor.bytes().to_vec(),
        ..TensorProto::default()
    }
}
