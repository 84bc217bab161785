//! The sets of values whose channels can only be scaled together, and the scaling itself.
//!
//! A positive factor for each channel passes through ReLU, pooling and sums. It comes from the
//! weights of the layers before, and goes into those of the layers after. Any other node at the
//! edge of the set gets a multiplication.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chorus_graph::{Element, Graph, Node, Tensor, resolve_index};

use crate::network::{bias_name, elements, is_layer, readers, weights_name};
use crate::product::Product;

/// Nodes are given by their outputs' names.
#[derive(Default)]
pub struct Group {
    /// Each value, with the axis that counts its channels.
    pub values: BTreeMap<String, usize>,
    /// The layers that read one of them.
    pub readers: BTreeSet<String>,
    /// The nodes that carry a factor from their inputs to their output.
    carriers: BTreeSet<String>,
    /// The values that come from a layer or a layer normalisation, whose weights can hold the factor.
    absorbed: BTreeSet<String>,
    /// The elements that new multiplications would cover.
    pub extra_elements: usize,
    /// Whether scaling would change the network's answers, or keep an engine from fusing nodes.
    pub is_rigid: bool,
    /// Whether a number can be taken from each channel too, at no cost.
    pub can_shift: bool,
}

/// Each channel of a group becomes `(value - shift) / divisor`.
pub struct Scaling {
    pub shifts: Vec<f32>,
    pub divisors: Vec<f32>,
}

/// The groups of the inputs of `layers`, and of the outputs of those that are convolutions.
pub fn find(
    graph: &Graph,
    products: &HashMap<String, Product>,
    layers: &BTreeSet<String>,
) -> Vec<Group> {
    let producers = graph.nodes.iter().map(|node| (node.outputs[0].as_str(), node)).collect();
    let finder = Finder { graph, products, producers, readers: readers(graph) };
    let mut groups: Vec<Group> = Vec::new();
    for product in layers.iter().map(|layer| &products[layer]) {
        let output = product.is_convolution.then_some(&product.output);
        for value in [&product.input].into_iter().chain(output) {
            match groups.iter_mut().find(|group| group.values.contains_key(value)) {
                Some(group) => group.is_rigid |= group.values[value] != product.channel_axis,
                None => groups.push(finder.group_of(value, product.channel_axis)),
            }
        }
    }
    groups
}

struct Finder<'a> {
    graph: &'a Graph,
    products: &'a HashMap<String, Product>,
    producers: HashMap<&'a str, &'a Node>,
    readers: HashMap<&'a str, Vec<usize>>,
}

impl Finder<'_> {
    fn group_of(&self, start: &str, axis: usize) -> Group {
        let graph = self.graph;
        let mut group = Group { can_shift: true, ..Group::default() };
        let mut pending = vec![(start.to_owned(), axis)];
        while let Some((value, axis)) = pending.pop() {
            if let Some(&known) = group.values.get(&value) {
                group.is_rigid |= known != axis;
                continue;
            }
            group.values.insert(value.clone(), axis);
            group.is_rigid |= graph.outputs.iter().any(|port| port.name == value);
            match self.producers.get(value.as_str()) {
                Some(node) if self.carries(node) => {
                    let turned = graph.permutation(node).filter(|_| node.is("Transpose"));
                    let axis = turned.map_or(axis, |axes| axes[axis]);
                    let inputs = node.inputs.iter().filter(|name| graph.types.contains_key(*name));
                    pending.extend(inputs.map(|name| (name.clone(), axis)));
                    group.carriers.insert(value.clone());
                    group.can_shift &= node.is("Transpose");
                    group.is_rigid |= node.is("Clip") || (node.op.ends_with("Pool") && axis != 1);
                }
                Some(node) if self.absorbs(node, axis) => _ = group.absorbed.insert(value.clone()),
                Some(_) => {
                    group.extra_elements += elements(graph, &value);
                    group.can_shift = false;
                }
                None => group.is_rigid = true,
            }
            let places = self.readers.get(value.as_str()).into_iter().flatten();
            for node in places.map(|&place| &graph.nodes[place]).filter(|node| !node.is("Shape")) {
                let output = node.outputs[0].clone();
                if let Some(product) = self.products.get(&output) {
                    group.is_rigid |= product.channel_axis != axis;
                    group.can_shift &= !product.reads_padding();
                    group.readers.insert(output);
                } else if self.carries(node) {
                    let turned = graph.permutation(node).filter(|_| node.is("Transpose"));
                    let moved = turned.and_then(|axes| axes.iter().position(|&from| from == axis));
                    pending.push((output, moved.unwrap_or(axis)));
                } else {
                    group.is_rigid |= node.captures().contains(&value.as_str());
                    group.extra_elements += elements(graph, &value);
                    group.can_shift = false;
                }
            }
        }
        group
    }

    /// A `Clip` does not carry a factor, but it is quantised as one with the layer before it.
    fn carries(&self, node: &Node) -> bool {
        const OPERATORS: &str =
            "AveragePool Clip GlobalAveragePool GlobalMaxPool LeakyRelu MaxPool Relu Transpose";
        let types = &self.graph.types;
        let (Some(output), [_]) = (types.get(&node.outputs[0]), &node.outputs[..]) else {
            return false;
        };
        let is_sum =
            node.is("Add") && node.inputs.iter().all(|name| types.get(name) == Some(output));
        is_sum || OPERATORS.split(' ').any(|op| node.is(op))
    }

    fn absorbs(&self, node: &Node, axis: usize) -> bool {
        if let Some(product) = self.products.get(&node.outputs[0]) {
            return product.channel_axis == axis;
        }
        let Some(shape) = self.graph.shape(&node.outputs[0]) else { return false };
        let is_per_channel = |input| {
            let constant = self.graph.constant(node, input);
            constant.is_some_and(|tensor| {
                tensor.shape == shape[axis..] && tensor.element() == Element::Float
            })
        };
        node.is("LayerNormalization")
            && axis + 1 == shape.len()
            && resolve_index(node.int("axis").unwrap_or(-1), shape.len()) == Some(axis)
            && is_per_channel(1)
            && is_per_channel(2)
    }
}

impl Group {
    /// Scales the group's values in `graph`, and leaves the network's outputs as they were.
    pub fn scale(&self, scaling: &Scaling, products: &HashMap<String, Product>, graph: &mut Graph) {
        let inverses: Vec<f32> = scaling.divisors.iter().map(|divisor| divisor.recip()).collect();
        let mut restored = BTreeSet::new();
        for mut node in std::mem::take(&mut graph.nodes) {
            let output = node.outputs[0].clone();
            if self.readers.contains(&output) {
                take_scaled_input(graph, &products[&output], scaling);
            } else if !self.carriers.contains(&output) && !node.is("Shape") {
                for input in node.inputs.iter_mut().filter(|name| self.values.contains_key(*name)) {
                    let original = format!("{input}:restored");
                    if restored.insert(original.clone()) {
                        multiply(graph, input, &original, self.values[input], &scaling.divisors);
                    }
                    *input = original;
                }
            }
            match self.values.get(&output) {
                Some(_) if self.absorbed.contains(&output) => {
                    give_scaled_output(graph, &mut node, scaling);
                    graph.nodes.push(node);
                }
                Some(&axis) if !self.carriers.contains(&output) => {
                    let unscaled = format!("{output}:unscaled");
                    node.outputs[0].clone_from(&unscaled);
                    graph.nodes.push(node);
                    multiply(graph, &unscaled, &output, axis, &inverses);
                }
                _ => graph.nodes.push(node),
            }
        }
    }
}

/// Adds a node that multiplies each channel by its factor. The type of one of its ends is known.
fn multiply(graph: &mut Graph, input: &str, output: &str, axis: usize, factors: &[f32]) {
    let known = graph.types.get(input).unwrap_or_else(|| &graph.types[output]).clone();
    let mut shape = vec![1; known.shape.len() - axis];
    shape[0] = factors.len();
    let name = format!("{output}:factors");
    graph.nodes.push(Node { name: name.clone(), ..Node::new("Mul", &[input, &name], output) });
    graph.constants.insert(name, Tensor::f32(shape, factors.to_vec()));
    graph.types.extend([input, output].map(|name| (name.to_owned(), known.clone())));
}

fn take_scaled_input(graph: &mut Graph, product: &Product, Scaling { shifts, divisors }: &Scaling) {
    let (weights, bias) = (weights_name(&product.output), bias_name(&product.output));
    let mut gained = vec![0.0; product.outputs];
    change(graph, &weights, &weights, |weights| {
        if !product.is_convolution {
            for (own, (shift, divisor)) in
                weights.chunks_mut(product.outputs).zip(shifts.iter().zip(divisors))
            {
                for (weight, gained) in own.iter_mut().zip(&mut gained) {
                    *gained += *weight * shift;
                    *weight *= divisor;
                }
            }
            return;
        }
        let for_taps = |values: &[f32]| {
            Vec::from_iter(values.iter().flat_map(|&value| vec![value; product.taps()]))
        };
        let (shifts, divisors) = (for_taps(shifts), for_taps(divisors));
        for (row, own) in weights.chunks_mut(product.row_length()).enumerate() {
            gained[row] = crate::rounding::dot(own, product.columns_of(row, &shifts));
            own.iter_mut()
                .zip(product.columns_of(row, &divisors))
                .for_each(|(weight, divisor)| *weight *= divisor);
        }
    });
    change(graph, &bias, &bias, |bias| {
        bias.iter_mut().zip(gained).for_each(|(bias, gained)| *bias += gained)
    });
}

fn give_scaled_output(graph: &mut Graph, node: &mut Node, Scaling { shifts, divisors }: &Scaling) {
    // A normalisation may share its parameters with another, so it gets copies.
    let own = |input: usize| match is_layer(node) {
        true => node.inputs[input].clone(),
        false => format!("{}:scaled{input}", node.outputs[0]),
    };
    let names = [own(1), own(2)];
    change(graph, &node.inputs[1], &names[0], |weights| {
        if node.is("Conv") {
            for (row, divisor) in weights.chunks_mut(weights.len() / divisors.len()).zip(divisors) {
                row.iter_mut().for_each(|weight| *weight /= divisor);
            }
        } else {
            for row in weights.chunks_mut(divisors.len()) {
                row.iter_mut().zip(divisors).for_each(|(weight, divisor)| *weight /= divisor);
            }
        }
    });
    change(graph, &node.inputs[2], &names[1], |bias| {
        for (bias, (shift, divisor)) in bias.iter_mut().zip(shifts.iter().zip(divisors)) {
            *bias = (*bias - shift) / divisor;
        }
    });
    node.inputs.splice(1.., names);
}

/// Stores an edited copy of the f32 constant `from` as `to`.
fn change(graph: &mut Graph, from: &str, to: &str, edit: impl FnOnce(&mut [f32])) {
    let tensor = &graph.constants[from];
    let mut values = tensor.to_f32().expect("the constant is f32").into_owned();
    edit(&mut values);
    graph.constants.insert(to.to_owned(), Tensor::f32(tensor.shape.clone(), values));
}
