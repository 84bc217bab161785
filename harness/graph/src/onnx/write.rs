//! From a [`Graph`] to a self-contained ONNX file.

use prost::Message;

use super::proto::{
    AttributeProto, AttributeType, Dimension, GraphProto, ModelProto, NodeProto,
    OperatorSetIdProto, TensorShapeProto, TensorTypeProto, TypeProto, ValueInfoProto,
};
use super::tensors;
use crate::{Attribute, Dim, Graph, Node, Port};

impl Graph {
    /// The graph as an ONNX file with its weights inside. Equal graphs give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let others = self.other_opsets.iter().map(|(domain, &version)| (domain.clone(), version));
        let opsets = [(String::new(), self.opset)].into_iter().chain(others);
        ModelProto {
            // The oldest that holds the opset, as engines refuse versions newer than they know.
            ir_version: match self.opset {
                ..=18 => 8,
                19..=20 => 9,
                21..=22 => 10,
                _ => 11,
            },
            opset_import: opsets
                .map(|(domain, version)| OperatorSetIdProto { domain, version })
                .collect(),
            producer_name: "chorus".into(),
            graph: Some(graph(self)),
            functions: self.functions.clone(),
        }
        .encode_to_vec()
    }
}

fn graph(graph: &Graph) -> GraphProto {
    GraphProto {
        name: "network".into(),
        node: graph.nodes.iter().map(node).collect(),
        initializer: graph
            .constants
            .iter()
            .map(|(name, tensor)| tensors::write(name, tensor))
            .collect(),
        input: graph.inputs.iter().map(port).collect(),
        output: graph.outputs.iter().map(port).collect(),
        ..GraphProto::default()
    }
}

fn port(port: &Port) -> ValueInfoProto {
    let dimension = |dim: &Dim| Dimension {
        dim_value: dim.fixed().map(|size| size as i64),
        dim_param: match dim {
            Dim::Free(name) if !name.is_empty() => Some(name.clone()),
            _ => None,
        },
        ..Dimension::default()
    };
    let shape = port
        .shape
        .as_ref()
        .map(|dims| TensorShapeProto { dim: dims.iter().map(dimension).collect() });
    let tensor_type = Some(TensorTypeProto { elem_type: port.element.into(), shape });
    ValueInfoProto {
        name: port.name.clone(),
        r#type: Some(TypeProto { tensor_type, ..TypeProto::default() }),
        ..ValueInfoProto::default()
    }
}

fn node(node: &Node) -> NodeProto {
    NodeProto {
        op_type: node.op.clone(),
        domain: node.domain.clone(),
        name: node.name.clone(),
        input: node.inputs.clone(),
        output: node.outputs.clone(),
        attribute: node.attributes.iter().map(|(name, value)| attribute(name, value)).collect(),
        ..NodeProto::default()
    }
}

pub(super) fn attribute(name: &str, value: &Attribute) -> AttributeProto {
    let of = |kind: AttributeType| AttributeProto {
        name: name.into(),
        r#type: kind.into(),
        ..AttributeProto::default()
    };
    match value.clone() {
        Attribute::Int(i) => AttributeProto { i, ..of(AttributeType::Int) },
        Attribute::Ints(ints) => AttributeProto { ints, ..of(AttributeType::Ints) },
        Attribute::Float(f) => AttributeProto { f, ..of(AttributeType::Float) },
        Attribute::Floats(floats) => AttributeProto { floats, ..of(AttributeType::Floats) },
        Attribute::Text(text) => AttributeProto { s: text.into(), ..of(AttributeType::String) },
        Attribute::Texts(texts) => AttributeProto {
            strings: texts.into_iter().map(Vec::from).collect(),
            ..of(AttributeType::Strings)
        },
        Attribute::Tensor(tensor) => {
            AttributeProto { t: Some(tensors::write("", &tensor)), ..of(AttributeType::Tensor) }
        }
        Attribute::Graph(body) => {
            AttributeProto { g: Some(graph(&body)), ..of(AttributeType::Graph) }
        }
        Attribute::Other(proto) => *proto,
    }
}
