//! Our protobuf messages against those that tract generates from `onnx.proto`.

use std::fs;
use std::path::Path;

use chorus_graph::{Element, Graph};
use prost::Message;
use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::*;

// These name every field, and give each another value, so that a wrong number or type shows.

fn entries() -> Vec<StringStringEntryProto> {
    vec![StringStringEntryProto { key: "key".into(), value: "value".into() }]
}

fn tensor() -> TensorProto {
    TensorProto {
        dims: vec![1, 2],
        data_type: 3,
        segment: Some(tensor_proto::Segment { begin: 4, end: 5 }),
        float_data: vec![0.5, 1.5],
        int32_data: vec![-6, 7],
        string_data: vec![b"text".into()],
        int64_data: vec![-8, 1 << 40],
        name: "tensor".into(),
        doc_string: "of a tensor".into(),
        raw_data: vec![255, 0],
        double_data: vec![2.5, 3.5],
        uint64_data: vec![u64::MAX, 9],
        data_location: Some(0),
        external_data: entries(),
    }
}

fn sparse() -> SparseTensorProto {
    SparseTensorProto {
        values: Some(tensor()),
        indices: Some(Default::default()),
        dims: vec![3, 4],
    }
}

fn kind() -> TypeProto {
    let values = [dimension::Value::DimValue(0), dimension::Value::DimParam("batch".into())];
    let dim = values.map(|value| Dimension { denotation: "axis".into(), value: Some(value) });
    let shape = Some(TensorShapeProto { dim: dim.into() });
    let value = type_proto::Value::TensorType(type_proto::Tensor { elem_type: 10, shape });
    TypeProto { denotation: "audio".into(), value: Some(value) }
}

fn body() -> GraphProto {
    let value = |name: &str| {
        vec![ValueInfoProto { name: name.into(), r#type: Some(kind()), doc_string: "port".into() }]
    };
    GraphProto {
        node: vec![node(Vec::new())],
        name: "body".into(),
        initializer: vec![tensor()],
        sparse_initializer: vec![sparse()],
        doc_string: "of a graph".into(),
        input: value("in"),
        output: value("out"),
        value_info: value("between"),
        quantization_annotation: vec![TensorAnnotation {
            tensor_name: Some(String::new()),
            quant_parameter_tensor_names: entries(),
        }],
    }
}

fn attribute() -> AttributeProto {
    AttributeProto {
        name: "attribute".into(),
        ref_attr_name: "outer".into(),
        doc_string: "of an attribute".into(),
        r#type: AttributeType::SparseTensors.into(),
        f: 4.5,
        i: -11,
        s: b"one".into(),
        t: Some(tensor()),
        g: Some(body()),
        sparse_tensor: Some(sparse()),
        floats: vec![5.5, 6.5],
        ints: vec![-12, 13],
        strings: vec![b"many".into()],
        tensors: vec![tensor(); 2],
        graphs: vec![body(); 2],
        sparse_tensors: vec![sparse(); 2],
        type_protos: vec![kind()],
    }
}

fn node(attribute: Vec<AttributeProto>) -> NodeProto {
    NodeProto {
        input: vec!["x".into(), String::new()],
        output: vec!["y".into()],
        name: "node".into(),
        op_type: "Chirp".into(),
        domain: "lab".into(),
        attribute,
        doc_string: "of a node".into(),
    }
}

#[test]
fn functions_and_unusual_attributes_are_written_again_byte_for_byte() {
    let opsets = vec![OperatorSetIdProto { domain: String::new(), version: 17 }];
    let function = FunctionProto {
        name: Some("Chirp".into()),
        input: vec!["a".into()],
        output: vec!["b".into()],
        attribute: vec!["outer".into()],
        node: vec![node(vec![attribute()])],
        doc_string: Some(String::new()),
        opset_import: opsets.clone(),
        domain: Some("lab".into()),
    };
    let unusual = AttributeProto { t: None, g: None, ..attribute() };
    let call = NodeProto { doc_string: String::new(), ..node(vec![unusual]) };
    let model = ModelProto {
        ir_version: 8,
        opset_import: opsets,
        producer_name: "chorus".into(),
        graph: Some(GraphProto { name: "network".into(), node: vec![call], ..Default::default() }),
        functions: vec![function],
        ..Default::default()
    };
    let bytes = model.encode_to_vec();
    assert!(Graph::from_bytes(&bytes).unwrap().to_bytes() == bytes);
}

#[test]
fn element_types_have_onnx_s_numbers() {
    for number in 0..32 {
        let ours = Element::try_from(number).ok().map(|element| format!("{element:?}"));
        let theirs = tensor_proto::DataType::try_from(number).ok();
        assert_eq!(ours, theirs.map(|element| format!("{element:?}")));
    }
}

/// Stored hashes cover these bytes.
#[test]
fn a_model_that_version_0_1_wrote_is_written_with_the_same_bytes() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cli/trained/model.onnx");
    assert!(Graph::read(&file).unwrap().to_bytes() == fs::read(&file).unwrap());
}
