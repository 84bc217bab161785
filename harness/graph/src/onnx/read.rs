//! From ONNX's protobuf form to a [`Graph`].

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use chorus_core::backend::{Format, Network};
use chorus_core::{Error, Result};

use super::proto::{
    AttributeProto, AttributeType, GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto,
};
use super::{decode, decode_file, skeleton, tensors};
use crate::{Attribute, Dim, Element, Graph, Node, Port, Tensor, ValueType};

impl Graph {
    /// Reads an ONNX file and its external weights. Operators need not be known.
    pub fn read(path: &Path) -> Result<Self> {
        model(decode_file(path)?, Some(path)).map_err(|error| error.in_file(path))
    }

    /// Reads a self-contained ONNX model.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        model(decode(bytes)?, None)
    }

    /// Reads what an engine is asked to load.
    pub fn from_network(network: &Network) -> Result<Self> {
        match (network.format, &network.built) {
            (Format::Tflite, _) => {
                Err(Error::input("this is a TFLite file, not an ONNX graph").in_file(&network.path))
            }
            (Format::Python, _) => {
                Err(Error::input("this is Python code, not an ONNX graph").in_file(&network.path))
            }
            (Format::Onnx, Some(bytes)) => {
                Self::from_bytes(bytes).map_err(|error| error.in_file(&network.path))
            }
            (Format::Onnx, None) => Self::read(&network.path),
        }
    }

    /// As [`from_network`](Self::from_network) in a fraction of the time, since a file's large
    /// constants may get only their [`types`](Self::types).
    pub fn without_weights(network: &Network) -> Result<Self> {
        let is_file = network.format == Format::Onnx && network.built.is_none();
        let Some((header, mut body)) = is_file.then(|| skeleton::read(&network.path)).flatten()
        else {
            return Self::from_network(network);
        };
        let is_large = |tensor: &mut TensorProto| {
            tensors::byte_length(tensor).is_ok_and(|length| length > skeleton::MAX_SMALL_TENSOR)
        };
        let inputs = inputs(&body);
        let types = body.initializer.extract_if(.., is_large).map(|tensor| {
            let shape = tensor.dims.iter().map(|size| *size as usize).collect();
            (tensor.name.clone(), ValueType { element: tensor.data_type(), shape })
        });
        let types = types.collect();
        let graph = model((header, body), Some(&network.path));
        Ok(Self { inputs, types, ..graph.map_err(|error| error.in_file(&network.path))? })
    }
}

fn model((header, body): (ModelProto, GraphProto), file: Option<&Path>) -> Result<Graph> {
    let mut graph = Graph { functions: header.functions, ..graph(body, file)? };
    graph.other_opsets = header
        .opset_import
        .into_iter()
        .map(|opset| (domain(opset.domain), opset.version))
        .collect();
    graph.opset = graph.other_opsets.remove("").unwrap_or(1);
    Ok(graph)
}

fn domain(name: String) -> String {
    if name == "ai.onnx" { String::new() } else { name }
}

fn graph(proto: GraphProto, file: Option<&Path>) -> Result<Graph> {
    let mut graph = Graph {
        inputs: inputs(&proto),
        outputs: proto.output.iter().map(port).collect(),
        ..Graph::default()
    };
    for tensor in proto.initializer {
        graph.constants.insert(tensor.name.clone(), tensors::read(&tensor, file)?);
    }
    for proto in proto.node {
        let node = node(proto, file)?;
        match constant(&node) {
            Some((name, tensor)) => _ = graph.constants.insert(name, tensor),
            None => graph.nodes.push(node),
        }
    }
    graph.nodes = in_order(graph.nodes)?;
    Ok(graph)
}

/// Older files list their weights among the inputs.
pub(super) fn inputs(proto: &GraphProto) -> Vec<Port> {
    let weights: HashSet<&str> =
        proto.initializer.iter().map(|tensor| tensor.name.as_str()).collect();
    proto.input.iter().filter(|input| !weights.contains(input.name.as_str())).map(port).collect()
}

pub(super) fn port(proto: &ValueInfoProto) -> Port {
    let tensor = proto.r#type.as_ref().and_then(|kind| kind.tensor_type.as_ref());
    let dims = tensor.and_then(|tensor| tensor.shape.as_ref()).map(|shape| {
        shape.dim.iter().map(|dim| match dim.dim_value {
            Some(size @ 1..) => Dim::Fixed(size as usize),
            _ => Dim::Free(dim.dim_param.clone().unwrap_or_default()),
        })
    });
    Port {
        name: proto.name.clone(),
        element: tensor.map_or(Element::Undefined, |tensor| tensor.elem_type()),
        shape: dims.map(Iterator::collect),
    }
}

fn node(mut proto: NodeProto, file: Option<&Path>) -> Result<Node> {
    let attributes = std::mem::take(&mut proto.attribute)
        .into_iter()
        .map(|proto| Ok((proto.name.clone(), attribute(proto, file)?)))
        .collect::<Result<_>>()?;
    Ok(Node { attributes, ..bare_node(proto) })
}

/// A node without its attributes.
pub(super) fn bare_node(proto: NodeProto) -> Node {
    Node {
        op: proto.op_type,
        domain: domain(proto.domain),
        name: proto.name,
        inputs: proto.input,
        outputs: proto.output,
        ..Node::default()
    }
}

fn attribute(mut proto: AttributeProto, file: Option<&Path>) -> Result<Attribute> {
    if let Some(tensor) = &proto.t {
        return tensors::read(tensor, file).map(Attribute::Tensor);
    }
    if let Some(body) = proto.g.take() {
        return Ok(Attribute::Graph(Box::new(graph(body, file)?)));
    }
    Ok(plain_attribute(proto))
}

/// An attribute that is neither a tensor nor a graph.
pub(super) fn plain_attribute(proto: AttributeProto) -> Attribute {
    let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
    match proto.r#type() {
        AttributeType::Int => Attribute::Int(proto.i),
        AttributeType::Ints => Attribute::Ints(proto.ints),
        AttributeType::Float => Attribute::Float(proto.f),
        AttributeType::Floats => Attribute::Floats(proto.floats),
        AttributeType::String => Attribute::Text(text(&proto.s)),
        AttributeType::Strings => Attribute::Texts(proto.strings.iter().map(text).collect()),
        _ => Attribute::Other(Box::new(proto)),
    }
}

fn constant(node: &Node) -> Option<(String, Tensor)> {
    let tensor = match node.attributes.values().next().filter(|_| node.is("Constant"))? {
        Attribute::Tensor(tensor) => tensor.clone(),
        Attribute::Int(value) => Tensor::i64([], vec![*value]),
        Attribute::Ints(values) => Tensor::list(values.clone()),
        Attribute::Float(value) => Tensor::f32([], vec![*value]),
        Attribute::Floats(values) => Tensor::f32([values.len()], values.clone()),
        _ => return None,
    };
    Some((node.outputs.first()?.clone(), tensor))
}

/// ONNX asks for topological order, but quantisers and graph editors write files without it.
/// Nodes that are in order stay so.
fn in_order(mut nodes: Vec<Node>) -> Result<Vec<Node>> {
    let numbered = || nodes.iter().enumerate();
    let producers: HashMap<&str, usize> = numbered()
        .flat_map(|(at, node)| node.outputs.iter().map(move |name| (name.as_str(), at)))
        .collect();
    let (mut waits, mut followers) = (vec![0_usize; nodes.len()], vec![Vec::new(); nodes.len()]);
    for (at, node) in numbered() {
        // A body may reuse the name of its own node's output.
        let sources = node.reads().into_iter().filter_map(|name| producers.get(name));
        for &producer in sources.filter(|&&producer| producer != at) {
            waits[at] += 1;
            followers[producer].push(at);
        }
    }
    let mut ready: BTreeSet<usize> = (0..nodes.len()).filter(|&at| waits[at] == 0).collect();
    let mut ordered = Vec::with_capacity(nodes.len());
    while let Some(at) = ready.pop_first() {
        ordered.push(std::mem::take(&mut nodes[at]));
        for &follower in &followers[at] {
            waits[follower] -= 1;
            if waits[follower] == 0 {
                ready.insert(follower);
            }
        }
    }
    match waits.iter().position(|&count| count > 0) {
        Some(at) => Err(Error::input(format!("{} depends on a cycle of nodes", nodes[at]))
            .help("export the model again")),
        None => Ok(ordered),
    }
}
