//! What an ONNX file takes, gives and depends on, without its external weights.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use chorus_core::{Activation, Result};

use super::external::Extent;
use super::proto::{GraphProto, NodeProto, SparseTensorProto, TensorProto};
use super::{decode_file, read, skeleton};
use crate::plain_ports::{LEVELS, is_zip_map};
use crate::{OwnClasses, Port};

#[derive(Debug, Clone, PartialEq)]
pub struct OnnxInfo {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// For each output, the activation that is its last computation, if one is.
    pub activations: Vec<Option<Activation>>,
    /// The files that hold external weights, sorted. They are part of the model's identity.
    pub external_files: Vec<PathBuf>,
    /// Whether [`Graph::with_plain_ports`](crate::Graph::with_plain_ports) may have work to do.
    pub has_wrapped_ports: bool,
    pub own_classes: Option<OwnClasses>,
}

/// Reads an ONNX file's signature. External weights that lie outside the model's folder, are
/// missing or are cut short are errors, so a file that passes is safe to hand to an engine.
pub fn inspect(path: &Path) -> Result<OnnxInfo> {
    let (model, graph) = skeleton::read(path).map_or_else(|| decode_file(path), Ok)?;
    let mut tensors = tensors_of_graph(&graph);
    tensors.extend(
        model.functions.iter().flat_map(|function| &function.node).flat_map(tensors_of_node),
    );
    let mut files = BTreeSet::new();
    for tensor in tensors {
        let extent = Extent::of(tensor, Some(path)).map_err(|error| error.in_file(path))?;
        files.extend(extent.map(|extent| extent.file));
    }
    let activations = graph.output.iter().map(|output| last_activation(&graph, &output.name));
    let (inputs, outputs) =
        (read::inputs(&graph), Vec::from_iter(graph.output.iter().map(read::port)));
    let has_levels = inputs.iter().chain(&outputs).any(|port| LEVELS.contains(&port.element));
    let wraps = |node: &NodeProto| {
        is_zip_map(&node.domain, &node.op_type)
            || (has_levels && matches!(&*node.op_type, "QuantizeLinear" | "DequantizeLinear"))
    };
    Ok(OnnxInfo {
        inputs,
        outputs,
        has_wrapped_ports: graph.node.iter().any(wraps),
        own_classes: own_classes(&graph),
        activations: activations.collect(),
        external_files: files.into_iter().collect(),
    })
}

/// Those of the last node that has any: a `ZipMap`, or else the classifier itself.
fn own_classes(graph: &GraphProto) -> Option<OwnClasses> {
    let attributes = graph.node.iter().rev().flat_map(|node| &node.attribute);
    attributes.filter(|attribute| attribute.name.starts_with("classlabels_")).find_map(
        |attribute| OwnClasses::of(&attribute.name, read::plain_attribute(attribute.clone())),
    )
}

fn last_activation<'a>(graph: &'a GraphProto, mut value: &'a String) -> Option<Activation> {
    for node in graph.node.iter().rev() {
        match node.op_type.as_str() {
            _ if !node.output.contains(value) => {}
            "Softmax" => return Some(Activation::Softmax),
            "Sigmoid" => return Some(Activation::Sigmoid),
            "Identity" | "Reshape" | "Squeeze" | "Unsqueeze" | "Flatten" | "Cast" | "Transpose"
            | "ReduceMean" | "ReduceMax" => value = node.input.first()?,
            _ => break,
        }
    }
    None
}

fn tensors_of_graph(graph: &GraphProto) -> Vec<&TensorProto> {
    let sparse = graph.sparse_initializer.iter().flat_map(tensors_of_sparse);
    let in_nodes = graph.node.iter().flat_map(tensors_of_node);
    graph.initializer.iter().chain(sparse).chain(in_nodes).collect()
}

fn tensors_of_sparse(sparse: &SparseTensorProto) -> impl Iterator<Item = &TensorProto> {
    sparse.values.iter().chain(&sparse.indices)
}

fn tensors_of_node(node: &NodeProto) -> Vec<&TensorProto> {
    let mut tensors = Vec::new();
    for attribute in &node.attribute {
        let sparse = attribute.sparse_tensor.iter().chain(&attribute.sparse_tensors);
        tensors.extend(sparse.flat_map(tensors_of_sparse));
        tensors.extend(attribute.t.iter().chain(&attribute.tensors));
        tensors.extend(attribute.g.iter().chain(&attribute.graphs).flat_map(tensors_of_graph));
    }
    tensors
}
