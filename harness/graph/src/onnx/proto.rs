//! ONNX's protobuf messages, with the field names and numbers of `onnx.proto`.
//!
//! Functions and unusual attributes are written again as they were read, so the messages that they
//! can hold have fields that Chorus never looks at. Stored hashes cover the written bytes: adding
//! such a field, or making one `optional`, changes them.

use prost::{Enumeration, Message};

#[derive(Clone, PartialEq, Message)]
pub struct ModelProto {
    #[prost(int64, tag = 1)] pub ir_version: i64,
    #[prost(string, tag = 2)] pub producer_name: String,
    #[prost(message, optional, tag = 7)] pub graph: Option<GraphProto>,
    #[prost(message, repeated, tag = 8)] pub opset_import: Vec<OperatorSetIdProto>,
    #[prost(message, repeated, tag = 25)] pub functions: Vec<FunctionProto>,
}

#[derive(Clone, PartialEq, Message)]
pub struct OperatorSetIdProto {
    #[prost(string, tag = 1)] pub domain: String,
    #[prost(int64, tag = 2)] pub version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct FunctionProto {
    #[prost(string, optional, tag = 1)] pub name: Option<String>,
    #[prost(string, repeated, tag = 4)] pub input: Vec<String>,
    #[prost(string, repeated, tag = 5)] pub output: Vec<String>,
    #[prost(string, repeated, tag = 6)] pub attribute: Vec<String>,
    #[prost(message, repeated, tag = 7)] pub node: Vec<NodeProto>,
    #[prost(string, optional, tag = 8)] pub doc_string: Option<String>,
    #[prost(message, repeated, tag = 9)] pub opset_import: Vec<OperatorSetIdProto>,
    #[prost(string, optional, tag = 10)] pub domain: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct GraphProto {
    #[prost(message, repeated, tag = 1)] pub node: Vec<NodeProto>,
    #[prost(string, tag = 2)] pub name: String,
    #[prost(message, repeated, tag = 5)] pub initializer: Vec<TensorProto>,
    #[prost(string, tag = 10)] pub doc_string: String,
    #[prost(message, repeated, tag = 11)] pub input: Vec<ValueInfoProto>,
    #[prost(message, repeated, tag = 12)] pub output: Vec<ValueInfoProto>,
    #[prost(message, repeated, tag = 13)] pub value_info: Vec<ValueInfoProto>,
    #[prost(message, repeated, tag = 14)] pub quantization_annotation: Vec<TensorAnnotation>,
    #[prost(message, repeated, tag = 15)] pub sparse_initializer: Vec<SparseTensorProto>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeProto {
    #[prost(string, repeated, tag = 1)] pub input: Vec<String>,
    #[prost(string, repeated, tag = 2)] pub output: Vec<String>,
    #[prost(string, tag = 3)] pub name: String,
    #[prost(string, tag = 4)] pub op_type: String,
    #[prost(message, repeated, tag = 5)] pub attribute: Vec<AttributeProto>,
    #[prost(string, tag = 6)] pub doc_string: String,
    #[prost(string, tag = 7)] pub domain: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct AttributeProto {
    #[prost(string, tag = 1)] pub name: String,
    #[prost(float, tag = 2)] pub f: f32,
    #[prost(int64, tag = 3)] pub i: i64,
    #[prost(bytes, tag = 4)] pub s: Vec<u8>,
    #[prost(message, optional, tag = 5)] pub t: Option<TensorProto>,
    #[prost(message, optional, tag = 6)] pub g: Option<GraphProto>,
    #[prost(float, repeated, tag = 7)] pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = 8)] pub ints: Vec<i64>,
    #[prost(bytes, repeated, tag = 9)] pub strings: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = 10)] pub tensors: Vec<TensorProto>,
    #[prost(message, repeated, tag = 11)] pub graphs: Vec<GraphProto>,
    #[prost(string, tag = 13)] pub doc_string: String,
    #[prost(message, repeated, tag = 15)] pub type_protos: Vec<TypeProto>,
    #[prost(enumeration = "AttributeType", tag = 20)] pub r#type: i32,
    #[prost(string, tag = 21)] pub ref_attr_name: String,
    #[prost(message, optional, tag = 22)] pub sparse_tensor: Option<SparseTensorProto>,
    #[prost(message, repeated, tag = 23)] pub sparse_tensors: Vec<SparseTensorProto>,
}

/// The types that Chorus interprets. Any other reads as `Undefined`, and keeps its number.
#[derive(Debug, Clone, Copy, Enumeration)]
pub enum AttributeType {
    Undefined = 0, Float = 1, Int = 2, String = 3, Tensor = 4, Graph = 5,
    Floats = 6, Ints = 7, Strings = 8,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorProto {
    #[prost(int64, repeated, tag = 1)] pub dims: Vec<i64>,
    #[prost(enumeration = "Element", tag = 2)] pub data_type: i32,
    #[prost(message, optional, tag = 3)] pub segment: Option<Segment>,
    #[prost(float, repeated, tag = 4)] pub float_data: Vec<f32>,
    #[prost(int32, repeated, tag = 5)] pub int32_data: Vec<i32>,
    #[prost(bytes, repeated, tag = 6)] pub string_data: Vec<Vec<u8>>,
    #[prost(int64, repeated, tag = 7)] pub int64_data: Vec<i64>,
    #[prost(string, tag = 8)] pub name: String,
    #[prost(bytes, tag = 9)] pub raw_data: Vec<u8>,
    #[prost(double, repeated, tag = 10)] pub double_data: Vec<f64>,
    #[prost(uint64, repeated, tag = 11)] pub uint64_data: Vec<u64>,
    #[prost(string, tag = 12)] pub doc_string: String,
    #[prost(message, repeated, tag = 13)] pub external_data: Vec<StringStringEntryProto>,
    #[prost(int32, optional, tag = 14)] pub data_location: Option<i32>,
}

/// The `data_location` of a tensor whose values are in another file.
pub const EXTERNAL: i32 = 1;

/// The type of a tensor's elements: ONNX's `TensorProto.DataType`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
pub enum Element {
    Undefined = 0, Float = 1, Uint8 = 2, Int8 = 3, Uint16 = 4, Int16 = 5, Int32 = 6, Int64 = 7,
    String = 8, Bool = 9, Float16 = 10, Double = 11, Uint32 = 12, Uint64 = 13,
    Complex64 = 14, Complex128 = 15, Bfloat16 = 16,
    Float8e4m3fn = 17, Float8e4m3fnuz = 18, Float8e5m2 = 19, Float8e5m2fnuz = 20,
    Uint4 = 21, Int4 = 22, Float4e2m1 = 23,
}

#[derive(Clone, PartialEq, Message)]
pub struct Segment {
    #[prost(int64, tag = 1)] pub begin: i64,
    #[prost(int64, tag = 2)] pub end: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct SparseTensorProto {
    #[prost(message, optional, tag = 1)] pub values: Option<TensorProto>,
    #[prost(message, optional, tag = 2)] pub indices: Option<TensorProto>,
    #[prost(int64, repeated, tag = 3)] pub dims: Vec<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorAnnotation {
    #[prost(string, optional, tag = 1)] pub tensor_name: Option<String>,
    #[prost(message, repeated, tag = 2)] pub quant_parameter_tensor_names: Vec<StringStringEntryProto>,
}

#[derive(Clone, PartialEq, Message)]
pub struct StringStringEntryProto {
    #[prost(string, tag = 1)] pub key: String,
    #[prost(string, tag = 2)] pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct ValueInfoProto {
    #[prost(string, tag = 1)] pub name: String,
    #[prost(message, optional, tag = 2)] pub r#type: Option<TypeProto>,
    #[prost(string, tag = 3)] pub doc_string: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct TypeProto {
    #[prost(message, optional, tag = 1)] pub tensor_type: Option<TensorTypeProto>,
    #[prost(string, tag = 6)] pub denotation: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorTypeProto {
    #[prost(enumeration = "Element", tag = 1)] pub elem_type: i32,
    #[prost(message, optional, tag = 2)] pub shape: Option<TensorShapeProto>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorShapeProto {
    #[prost(message, repeated, tag = 1)] pub dim: Vec<Dimension>,
}

/// It has a value or a parameter's name, or neither.
#[derive(Clone, PartialEq, Message)]
pub struct Dimension {
    #[prost(int64, optional, tag = 1)] pub dim_value: Option<i64>,
    #[prost(string, optional, tag = 2)] pub dim_param: Option<String>,
    #[prost(string, tag = 3)] pub denotation: String,
}
