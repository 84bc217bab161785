//! Standard ONNX nodes for a network with some layers in int8.
//!
//! Static layers have `QuantizeLinear` and `DequantizeLinear` around a plain operator, which engines
//! fuse. Dynamic ones have `DynamicQuantizeLinear` and `MatMulInteger`.

use std::collections::{HashMap, HashSet};

use chorus_graph::{Element, Graph, Node, Tensor};

use crate::layout::{Layout, operands};
use crate::network::{is_layer, transposed};
use crate::range::Levels;
use crate::rounding::Rounded;

/// The numbers of every layer and value that may be quantised.
#[derive(Default)]
pub struct Parameters {
    pub levels: HashMap<String, Levels>,
    pub layers: HashMap<String, Int8Layer>,
}

pub struct Int8Layer {
    pub weights: Rounded,
    pub bias: Vec<f32>,
    pub is_dynamic: bool,
}

/// A graph without inputs or outputs, which holds `nodes` of `source` and the constants that they read.
pub fn write(source: &Graph, nodes: &[Node], layout: &Layout, parameters: &Parameters) -> Graph {
    let graph = Graph {
        opset: source.opset,
        other_opsets: source.other_opsets.clone(),
        functions: source.functions.clone(),
        ..Graph::default()
    };
    let mut writer =
        Writer { graph, source, parameters, copies: HashMap::new(), dequantised: HashSet::new() };
    for node in nodes {
        writer.add(node.clone(), layout);
    }
    let mut graph = writer.graph;
    for name in graph.nodes.iter().flat_map(Node::reads) {
        graph
            .constants
            .extend(source.constants.get(name).map(|tensor| (name.to_owned(), tensor.clone())));
    }
    graph
}

struct Writer<'a> {
    graph: Graph,
    source: &'a Graph,
    parameters: &'a Parameters,
    /// For each value that has been quantised, the name of what that gives.
    copies: HashMap<String, String>,
    /// The outputs of `DequantizeLinear`, and of nodes that only move them.
    dequantised: HashSet<String>,
}

impl Writer<'_> {
    fn add(&mut self, mut node: Node, layout: &Layout) {
        let output = node.outputs[0].clone();
        let is_integer = layout.integer_nodes.contains(&output);
        let layer = self.parameters.layers.get(&output).filter(|_| is_integer);
        match layer {
            Some(layer) if layer.is_dynamic => return self.add_dynamic_product(&node, layer),
            Some(layer) => self.use_int8_parameters(&mut node, layer),
            None if is_layer(&node) => self.keep_in_floats(&mut node),
            None => {}
        }
        if is_integer {
            for place in 0..operands(&node).len() {
                node.inputs[place] = self.quantised(&node.inputs[place]);
            }
        }
        let is_stored = layout.stored.contains(&output);
        let exact = if is_stored { format!("{output}:exact") } else { output.clone() };
        node.outputs[0].clone_from(&exact);
        const MOVES: [&str; 8] = [
            "Flatten",
            "Identity",
            "MaxPool",
            "Reshape",
            "Slice",
            "Squeeze",
            "Transpose",
            "Unsqueeze",
        ];
        if MOVES.iter().any(|op| node.is(op)) && self.dequantised.contains(&node.inputs[0]) {
            self.dequantised.insert(exact.clone());
        }
        if node.is("MatMul") && node.inputs.len() == 3 {
            let (bias, product) = (node.inputs.swap_remove(2), format!("{output}:product"));
            node.outputs[0].clone_from(&product);
            self.graph.nodes.push(node);
            self.push(Node::new("Add", &[&product, &bias], &exact));
        } else {
            self.graph.nodes.push(node);
        }
        if is_stored {
            self.quantise(&output, &exact, &output);
        }
    }

    /// Adds a node under a name that none of the source's has.
    fn push(&mut self, node: Node) {
        self.graph.nodes.push(Node { name: format!("{}:{}", node.name, node.op), ..node });
    }

    fn constant(&mut self, value: &str, part: &str, tensor: Tensor) -> String {
        let name = format!("{value}:{part}");
        self.graph.constants.insert(name.clone(), tensor);
        name
    }

    /// The name of `value` as rounded to its levels.
    fn quantised(&mut self, value: &str) -> String {
        if !self.copies.contains_key(value) {
            self.quantise(value, value, &format!("{value}:rounded"));
        }
        self.copies[value].clone()
    }

    fn quantise(&mut self, value: &str, from: &str, to: &str) {
        let Levels { step, zero } = self.parameters.levels[value];
        let step = self.constant(value, "step", Tensor::f32([], vec![step]));
        let zero =
            self.constant(value, "zero", Tensor::from_bytes(Element::Uint8, vec![], &[zero]));
        let bytes = format!("{value}:bytes");
        self.push(Node::new("QuantizeLinear", &[from, &step, &zero], &bytes));
        self.push(Node::new("DequantizeLinear", &[&bytes, &step, &zero], to));
        self.copies.insert(value.to_owned(), to.to_owned());
        self.dequantised.insert(to.to_owned());
    }

    /// ONNX Runtime would itself quantise a layer that reads a `DequantizeLinear`, and crudely. A
    /// node that changes no value keeps it from doing so.
    fn keep_in_floats(&mut self, node: &mut Node) {
        if self.dequantised.contains(&node.inputs[0]) {
            let floor = self.constant(&node.outputs[0], "floor", Tensor::f32([], vec![f32::MIN]));
            let floats = format!("{}:floats", node.outputs[0]);
            self.push(Node::new("Max", &[&node.inputs[0], &floor], &floats));
            node.inputs[0] = floats;
        }
    }

    /// The names of the layer's int8 weights in its operator's order, of their steps, and of their zeros.
    fn int8_weights(&mut self, node: &Node, weights: &Rounded) -> [String; 3] {
        let (name, outputs) = (&node.inputs[1], weights.steps.len());
        let shape = self.source.constants[name].shape.clone();
        let bytes: &[u8] = bytemuck::cast_slice(&weights.levels);
        let levels = match node.is("Conv") {
            true => Tensor::from_bytes(Element::Int8, shape, bytes),
            false => {
                Tensor::from_bytes(Element::Int8, shape, &transposed(bytes, bytes.len() / outputs))
            }
        };
        [
            self.constant(name, "bytes", levels),
            self.constant(name, "steps", Tensor::f32([outputs], weights.steps.clone())),
            self.constant(
                name,
                "zeros",
                Tensor::from_bytes(Element::Int8, vec![outputs], &vec![0; outputs]),
            ),
        ]
    }

    fn use_int8_parameters(
        &mut self,
        node: &mut Node,
        Int8Layer { weights, bias, .. }: &Int8Layer,
    ) {
        let [levels, steps, zeros] = self.int8_weights(node, weights);
        let rounded = [1, 2].map(|input| format!("{}:rounded", node.inputs[input]));
        let dequantise = Node::new("DequantizeLinear", &[&levels, &steps, &zeros], &rounded[0]);
        self.push(dequantise.with("axis", i64::from(!node.is("Conv"))));
        if node.is("Conv") {
            // The bias is added to the integer sums, so it has their step.
            let of_input = self.parameters.levels[&node.inputs[0]].step;
            let steps: Vec<f32> = weights.steps.iter().map(|step| step * of_input).collect();
            let sums = bias
                .iter()
                .zip(&steps)
                .flat_map(|(bias, step)| ((bias / step).round() as i32).to_le_bytes());
            let sums = Tensor::from_bytes(Element::Int32, vec![bias.len()], &Vec::from_iter(sums));
            let sums = self.constant(&node.inputs[2], "sums", sums);
            let steps = self.constant(&node.inputs[2], "steps", Tensor::f32([bias.len()], steps));
            self.push(Node::new("DequantizeLinear", &[&sums, &steps], &rounded[1]).with("axis", 0));
        } else {
            self.constant(&node.inputs[2], "rounded", Tensor::f32([bias.len()], bias.clone()));
        }
        node.inputs.splice(1.., rounded);
    }

    fn add_dynamic_product(&mut self, node: &Node, Int8Layer { weights, bias, .. }: &Int8Layer) {
        let output = &node.outputs[0];
        let [levels, steps, zeros] = self.int8_weights(node, weights);
        let bias =
            self.constant(&node.inputs[2], "rounded", Tensor::f32([bias.len()], bias.clone()));
        let [bytes, step, zero, scales, sums, reals, product] =
            ["bytes", "step", "zero", "scales", "sums", "reals", "product"]
                .map(|part| format!("{output}:dynamic_{part}"));
        let mut quantise = Node::new("DynamicQuantizeLinear", &[&node.inputs[0]], &bytes);
        quantise.outputs.extend([step.clone(), zero.clone()]);
        self.push(quantise);
        self.push(Node::new("Mul", &[&step, &steps], &scales));
        let multiply = Node::new("MatMulInteger", &[&bytes, &levels, &zero, &zeros], &sums);
        self.graph.nodes.push(Node { name: node.name.clone(), ..multiply });
        self.push(Node::new("Cast", &[&sums], &reals).with("to", Element::Float as i64));
        self.push(Node::new("Mul", &[&reals, &scales], &product));
        self.push(Node::new("Add", &[&product, &bias], output));
    }
}
