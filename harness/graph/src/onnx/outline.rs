//! Nodes without their weights: those of a file, and those of a call to one of its functions.

use std::fs;

use chorus_core::backend::Network;
use prost::Message;

use super::proto::{AttributeProto, FunctionProto, NodeProto};
use super::{read, skeleton, write};
use crate::{Attribute, Graph, Node};

/// The fields of `ModelProto` that hold nodes. The decoder steps over the others.
#[derive(Message)]
struct ModelOutline {
    #[prost(message, optional, tag = 7)]
    graph: Option<GraphOutline>,
    #[prost(message, repeated, tag = 25)]
    functions: Vec<FunctionProto>,
}

#[derive(Message)]
struct GraphOutline {
    #[prost(message, repeated, tag = 1)]
    node: Vec<NodeProto>,
}

impl Graph {
    /// A network's nodes and functions alone, which is much quicker than [`Graph::from_network`].
    /// `None` if it cannot be read as ONNX.
    pub fn outline(network: &Network) -> Option<Self> {
        let of_file = network.built.is_none().then(|| skeleton::read(&network.path));
        if let Some((model, graph)) = of_file.flatten() {
            let nodes = graph.node.into_iter().map(without_tensors).collect();
            return Some(Self { nodes, functions: model.functions, ..Self::default() });
        }
        let model = match &network.built {
            Some(bytes) => ModelOutline::decode(bytes.as_slice()),
            None => ModelOutline::decode(fs::read(&network.path).ok()?.as_slice()),
        };
        let ModelOutline { graph, functions } = model.ok()?;
        let nodes = graph?.node.into_iter().map(without_tensors).collect();
        Some(Self { nodes, functions, ..Self::default() })
    }
}

/// The nodes of `function`, with the attributes that they take from `call`.
pub(crate) fn function_body(function: &FunctionProto, call: &Node) -> Vec<Node> {
    let bound = function.node.iter().cloned().map(|mut node| {
        bind(&mut node, call);
        without_tensors(node)
    });
    bound.collect()
}

fn bind(node: &mut NodeProto, call: &Node) {
    let bound = |mut attribute: AttributeProto| {
        if !attribute.ref_attr_name.is_empty() {
            let given = call.attributes.get(&attribute.ref_attr_name)?;
            return Some(write::attribute(&attribute.name, given));
        }
        attribute.g.iter_mut().flat_map(|body| &mut body.node).for_each(|node| bind(node, call));
        Some(attribute)
    };
    node.attribute = std::mem::take(&mut node.attribute).into_iter().filter_map(bound).collect();
}

fn without_tensors(mut proto: NodeProto) -> Node {
    let mut attributes = std::mem::take(&mut proto.attribute);
    attributes.retain(|attribute| attribute.t.is_none());
    let mut node = read::bare_node(proto);
    for mut attribute in attributes {
        let name = attribute.name.clone();
        let value = match attribute.g.take() {
            Some(body) => {
                let nodes = body.node.into_iter().map(without_tensors).collect();
                Attribute::Graph(Box::new(Graph { nodes, ..Graph::default() }))
            }
            None => read::plain_attribute(attribute),
        };
        node.attributes.insert(name, value);
    }
    node
}
