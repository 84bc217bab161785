//! Reading an ONNX file without its weights, which are nearly all of it.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use prost::Message;
use prost::encoding::{WireType, encode_varint};

use super::proto::{GraphProto, ModelProto, TensorProto};
use super::tensors::byte_length;

const MODEL_GRAPH: u64 = 7;
const GRAPH_INITIALIZER: u64 = 5;
const TENSOR_RAW_DATA: u64 = 9;

/// A tensor of more bytes than this is a layer's weights, and no shape or list of axes.
pub(super) const MAX_SMALL_TENSOR: usize = 1024;

/// The model's header and its graph, whose large initializers have no `raw_data`. `None` for a file
/// with any fault, which reading it whole will explain.
pub(super) fn read(path: &Path) -> Option<(ModelProto, GraphProto)> {
    let file = File::open(path).ok()?;
    let (end, mut graph) = (file.metadata().ok()?.len(), None);
    let mut source = Source { reader: BufReader::new(file), position: 0 };
    let header = source.fields_but(MODEL_GRAPH, end, |source, end| {
        graph.replace(source.graph(end)?).is_none().then_some(())
    })?;
    let model = ModelProto::decode(&header[..]).ok()?;
    (!model.opset_import.is_empty()).then_some((model, graph?))
}

struct Source {
    reader: BufReader<File>,
    position: u64,
}

impl Source {
    fn graph(&mut self, end: u64) -> Option<GraphProto> {
        let mut initializer = Vec::new();
        let rest = self.fields_but(GRAPH_INITIALIZER, end, |source, end| {
            initializer.push(source.tensor(end)?);
            Some(())
        })?;
        Some(GraphProto { initializer, ..GraphProto::decode(&rest[..]).ok()? })
    }

    fn tensor(&mut self, end: u64) -> Option<TensorProto> {
        let (mut raw_data, mut skipped) = (Vec::new(), None);
        let rest = self.fields_but(TENSOR_RAW_DATA, end, |source, end| {
            let length = end - source.position;
            if length <= MAX_SMALL_TENSOR as u64 {
                raw_data.clear();
                return source.copy(length, &mut raw_data);
            }
            (skipped, source.position) = (Some(length), end);
            source.reader.seek_relative(length.try_into().ok()?).ok()
        })?;
        let tensor = TensorProto { raw_data, ..TensorProto::decode(&rest[..]).ok()? };
        let fits = |length| byte_length(&tensor).is_ok_and(|own| own as u64 == length);
        skipped.is_none_or(fits).then_some(tensor)
    }

    /// The bytes of the message that ends at `end`, without the fields that have this `tag`. For each
    /// of those, `take` must read on to the place that it is given.
    fn fields_but(
        &mut self,
        tag: u64,
        end: u64,
        mut take: impl FnMut(&mut Self, u64) -> Option<()>,
    ) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        while self.position < end {
            let key = self.varint()?;
            let wire_type = WireType::try_from(key & 7).ok()?;
            let (number, length) = match wire_type {
                WireType::Varint => (Some(self.varint()?), 0),
                WireType::LengthDelimited => self.varint().map(|length| (Some(length), length))?,
                WireType::SixtyFourBit => (None, 8),
                WireType::ThirtyTwoBit => (None, 4),
                WireType::StartGroup | WireType::EndGroup => return None,
            };
            let field_end = self.position.checked_add(length).filter(|own| *own <= end)?;
            if key >> 3 == tag && wire_type == WireType::LengthDelimited {
                take(self, field_end)?;
            } else {
                [key].into_iter().chain(number).for_each(|value| encode_varint(value, &mut bytes));
                self.copy(length, &mut bytes)?;
            }
        }
        Some(bytes)
    }

    fn varint(&mut self) -> Option<u64> {
        let (mut value, mut byte) = (0, [0]);
        for shift in (0..64).step_by(7) {
            self.reader.read_exact(&mut byte).ok()?;
            self.position += 1;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn copy(&mut self, length: u64, into: &mut Vec<u8>) -> Option<()> {
        let copied = self.reader.by_ref().take(length).read_to_end(into).ok()?;
        self.position += length;
        (copied as u64 == length).then_some(())
    }
}
