//! A network made ready for quantising, in which every layer has its own weights and bias.

use std::collections::HashMap;
use std::iter::repeat;

use chorus_core::backend::{LoadOptions, Padding};
use chorus_core::signature::{Call, Source};
use chorus_core::{Error, Result, tensor};
use chorus_graph::{Element, Graph, Node, Tensor};

use crate::opset;

/// Both graphs give each value the same name, so that one set of changes applies to either. In
/// both, a `MatMul` with constant weights has its bias as a third input, until it is written.
#[derive(Clone)]
pub struct Network {
    /// For any batch size: what is written. Its `types` are those of `fixed`.
    pub general: Graph,
    /// For the one shape of `call`: what calibration runs.
    pub fixed: Graph,
    pub call: Call,
}

impl Network {
    pub fn new(graph: Graph, options: &LoadOptions) -> Result<Self> {
        if graph.is_quantised() {
            return Err(Error::input("the network is quantised already")
                .help("start from the network in f32"));
        }
        if !options.further.state.is_empty() {
            return Err(Error::input(
                "a network with a state is not quantised, as its errors would add up from window to window",
            )
            .help("keep it in f32"));
        }
        let mut general = graph.in_f32().with_constants_folded();
        let call = call_without_padding(&general, options)?;
        general.types = general.for_call_keeping_names(&call)?.types;
        opset::raise(&mut general)?;
        give_layers_their_own_parameters(&mut general);
        let fixed = general.for_call_keeping_names(&call)?;
        general.types = fixed.types.clone();
        Ok(Self { general, fixed, call })
    }

    /// The values of the features' input for each call. The last call is filled up with the first windows.
    pub fn inputs(&self, windows: &[Vec<f32>]) -> Vec<Vec<f32>> {
        let (features, batch) = (self.call.features(), self.call.batch);
        let of_call = |call: usize| {
            let own = windows.iter().cycle().skip(call * batch).take(batch);
            let values: Vec<f32> = own.flatten().copied().collect();
            if features.encoding.element.is_float() {
                return values;
            }
            let mut integers = tensor::Tensor::default();
            features.encoding.write_f32(&values, &features.shape, &mut integers);
            integers.view().to_f64().into_iter().map(|value| value as f32).collect()
        };
        (0..windows.len().div_ceil(batch)).map(of_call).collect()
    }
}

/// The call for windows that are all sound, in which a mask or a length is a constant.
pub fn call_without_padding(graph: &Graph, options: &LoadOptions) -> Result<Call> {
    let options = LoadOptions { length_varies: false, ..options.clone() };
    let mut call = graph.signature().call(&options)?;
    let steps = options.time_axis.map_or(0, |axis| options.input_shape[axis]);
    for input in &mut call.inputs {
        let value = match input.source {
            Source::Padding(Padding::Mask | Padding::RelativeLength) => 1.0,
            Source::Padding(Padding::PaddingMask) => 0.0,
            Source::Padding(Padding::Length) => steps as f64,
            _ => continue,
        };
        let mut constant = tensor::Tensor::default();
        input.encoding.write(repeat(value), &input.shape, &mut constant);
        input.source = Source::Constant(constant);
    }
    Ok(call)
}

/// The name of the weights of the layer that gives `output`.
pub fn weights_name(output: &str) -> String {
    format!("{output}:weights")
}

/// The name of the bias of the layer that gives `output`.
pub fn bias_name(output: &str) -> String {
    format!("{output}:biases")
}

/// Whether [`Network::new`] has made this node a layer, with f32 weights and a bias of its own.
pub fn is_layer(node: &Node) -> bool {
    node.input(1) == Some(&weights_name(&node.outputs[0]))
}

/// The number of elements of a value whose shape is known, and else 0.
pub fn elements(graph: &Graph, value: &str) -> usize {
    graph.shape(value).map_or(0, |shape| shape.iter().product())
}

/// The nodes that read each value, by their places.
pub fn readers(graph: &Graph) -> HashMap<&str, Vec<usize>> {
    let mut readers: HashMap<&str, Vec<usize>> = HashMap::new();
    for (place, node) in graph.nodes.iter().enumerate() {
        node.reads().into_iter().for_each(|name| readers.entry(name).or_default().push(place));
    }
    readers
}

/// A row-major matrix of this many columns, turned.
pub fn transposed<T: Copy + Default>(values: &[T], columns: usize) -> Vec<T> {
    const TILE: usize = 16;
    let rows = values.len() / columns;
    let mut turned = vec![T::default(); values.len()];
    for first in (0..rows).step_by(TILE) {
        for column in 0..columns {
            for row in first..rows.min(first + TILE) {
                turned[column * rows + row] = values[row * columns + column];
            }
        }
    }
    turned
}

fn give_layers_their_own_parameters(graph: &mut Graph) {
    let counts = graph.readers();
    let readers = readers(graph);
    let mut changes = Vec::new();
    for (place, node) in graph.nodes.iter().enumerate() {
        let Some((weights, mut bias)) = parameters(graph, node) else { continue };
        let mut last = place;
        if node.is("MatMul")
            && counts.get(&node.outputs[0]) == Some(&1)
            && let Some(&[next]) = readers.get(node.outputs[0].as_str()).map(Vec::as_slice)
            && let Some(added) = added_bias(graph, &graph.nodes[next], bias.shape[0])
        {
            (bias, last) = (added, next);
        }
        changes.push((place, last, weights, bias));
    }
    for (place, last, weights, bias) in changes {
        let output = std::mem::take(&mut graph.nodes[last].outputs).swap_remove(0);
        let node = &mut graph.nodes[place];
        if node.is("Gemm") {
            node.op = "MatMul".into();
            node.attributes.clear();
        }
        let names = [weights_name(&output), bias_name(&output)];
        node.inputs.splice(1.., names.clone());
        node.outputs = vec![output];
        graph.constants.extend(names.into_iter().zip([weights, bias]));
    }
    // The additions that have become biases are left without outputs.
    graph.prune();
}

/// A convolution's weights and bias, or a product's with the weights as `[inputs, outputs]`.
fn parameters(graph: &Graph, node: &Node) -> Option<(Tensor, Tensor)> {
    let is_plain = |name| node.float(name).is_none_or(|factor| factor == 1.0);
    let is_plain_gemm = node.is("Gemm")
        && node.int("transA").unwrap_or(0) == 0
        && is_plain("alpha")
        && is_plain("beta");
    let mut weights = graph.constant(node, 1).filter(|weights| is_filled_f32(weights))?.clone();
    let outputs = match weights.shape[..] {
        [outputs, _, _, ..] if node.is("Conv") => outputs,
        [outputs, inputs] if is_plain_gemm && node.int("transB") == Some(1) => {
            weights = Tensor::f32([inputs, outputs], transposed(&weights.to_f32()?, inputs));
            outputs
        }
        [_, outputs] if is_plain_gemm || node.is("MatMul") => outputs,
        _ => return None,
    };
    let bias = match node.input(2) {
        Some(_) => graph.constant(node, 2).filter(|bias| is_bias(bias, outputs))?.clone(),
        None => Tensor::f32([outputs], vec![0.0; outputs]),
    };
    Some((weights, bias))
}

fn added_bias(graph: &Graph, node: &Node, outputs: usize) -> Option<Tensor> {
    let constant = graph.constant(node, 0).or(graph.constant(node, 1))?;
    (node.is("Add") && is_bias(constant, outputs)).then(|| constant.clone())
}

fn is_bias(tensor: &Tensor, outputs: usize) -> bool {
    is_filled_f32(tensor) && tensor.shape == [outputs]
}

fn is_filled_f32(tensor: &Tensor) -> bool {
    tensor.element() == Element::Float && !tensor.shape.contains(&0)
}
