//! Which values are held as bytes, given the layers that compute in int8; and the time that takes.
//!
//! Engines run a convolution in int8 only if its output is quantised too, and a chain of them is
//! quick only if the activations, poolings and sums between them stay in bytes. A matrix product
//! takes bytes and gives floats.

use std::collections::{BTreeSet, HashMap, HashSet};

use chorus_graph::{Graph, Node};

use crate::network::{elements, is_layer, readers};
use crate::size::multiply_adds;

/// Layers, by their outputs' names.
pub type Layers = BTreeSet<String>;

#[derive(Default)]
pub struct Layout {
    /// The nodes that read bytes, by their outputs' names.
    pub integer_nodes: HashSet<String>,
    /// The values that exist only as bytes.
    pub stored: HashSet<String>,
    /// Those, and the floats of which some node reads a quantised copy.
    pub quantised: HashSet<String>,
}

/// A graph's connections, for trying many sets of layers.
pub struct Planner<'a> {
    graph: &'a Graph,
    readers: HashMap<&'a str, Vec<usize>>,
}

// Times are in those of one f32 multiply-add. They are round figures from ONNX Runtime on x86, and
// fixed, so that a model is quantised alike on every machine.

/// Between the 0.5 of AVX2 and the 0.3 of VNNI.
const INT8_MULTIPLY_ADD: f64 = 0.4;
/// A convolution with one channel in each group is no matrix product, and int8 does not help it.
const DEPTHWISE_MULTIPLY_ADD: f64 = 2.5;
/// Fetching one byte of weights.
const WEIGHT_BYTE: f64 = 1.0;
/// Scaling one int32 sum.
const RESCALING: f64 = 12.0;
/// One element of any other operator.
const ELEMENT: f64 = 15.0;
/// Converting one element to or from bytes. A convolution's is put in another order too.
const CONVERSION: f64 = 12.0;
const REORDERING: f64 = 35.0;

impl<'a> Planner<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, readers: readers(graph) }
    }

    pub fn layout(&self, layers: &Layers) -> Layout {
        let nodes = &self.graph.nodes;
        let is_chosen = |node: &Node| layers.contains(&node.outputs[0]);
        // The values that lead to a convolution in int8 through nodes that can work on bytes.
        let mut wanted = HashSet::new();
        for node in nodes.iter().rev() {
            let carries =
                self.can_carry_bytes(node) && wanted.contains(self.after_activation(node));
            if carries || (is_chosen(node) && node.is("Conv")) {
                wanted.extend(operands(node).iter().map(String::as_str));
            }
        }
        let mut layout = Layout::default();
        layout
            .quantised
            .extend(nodes.iter().filter(|node| is_chosen(node)).map(|node| node.inputs[0].clone()));
        for node in nodes {
            let result = self.after_activation(node);
            let carries = self.can_carry_bytes(node)
                && wanted.contains(result)
                && operands(node).iter().all(|name| layout.quantised.contains(name))
                && operands(node).iter().any(|name| layout.stored.contains(name));
            if carries || is_chosen(node) {
                layout.integer_nodes.insert(node.outputs[0].clone());
                if !node.is("MatMul") {
                    layout.stored.insert(result.to_owned());
                    layout.quantised.insert(result.to_owned());
                }
            }
        }
        layout
    }

    /// An estimate of one call's time.
    pub fn time(&self, layers: &Layers) -> f64 {
        let (graph, layout) = (self.graph, self.layout(layers));
        let is_integer = |node: &Node| layout.integer_nodes.contains(&node.outputs[0]);
        let mut time = 0.0;
        for node in &graph.nodes {
            let outputs = elements(graph, &node.outputs[0]) as f64;
            let products = multiply_adds(graph, node).unwrap_or(0) as f64;
            let weights = graph.constant(node, 1).filter(|_| is_layer(node));
            time += match weights {
                Some(weights) if node.int("group") > Some(1) && weights.shape[1] == 1 => {
                    products * DEPTHWISE_MULTIPLY_ADD
                }
                Some(weights) if is_integer(node) => {
                    let bytes = weights.bytes().len() as f64 / 4.0;
                    products * INT8_MULTIPLY_ADD + bytes * WEIGHT_BYTE + outputs * RESCALING
                }
                Some(weights) => products + weights.bytes().len() as f64 * WEIGHT_BYTE,
                None if self.is_activation(node) || node.is("Reshape") || node.is("Identity") => {
                    0.0
                }
                None => products + outputs * ELEMENT,
            };
        }
        // Summed as integers, so that the set's order does not matter.
        let mut conversions = 0;
        for value in &layout.quantised {
            let readers = || self.readers_of(value).iter().map(|&place| &graph.nodes[place]);
            let cost = match layout.stored.contains(value) {
                true if readers().all(is_integer) => 0.0,
                false if !readers().any(|node| is_integer(node) && node.is("Conv")) => CONVERSION,
                _ => CONVERSION + REORDERING,
            };
            conversions += cost as usize * elements(graph, value);
        }
        time + conversions as f64
    }

    fn readers_of(&self, value: &str) -> &[usize] {
        self.readers.get(value).map_or(&[], Vec::as_slice)
    }

    fn can_carry_bytes(&self, node: &Node) -> bool {
        let shape = |name: &String| self.graph.types.get(name).map(|known| &known.shape);
        let is_sum =
            node.is("Add") && node.inputs.iter().all(|name| shape(name) == shape(&node.outputs[0]));
        (is_sum || node.is("MaxPool"))
            && node.outputs.len() == 1
            && shape(&node.outputs[0]).is_some()
    }

    /// A ReLU or a ReLU6, which quantising does by itself.
    fn is_activation(&self, node: &Node) -> bool {
        let floor = || self.graph.constant(node, 1)?.to_f32()?.first().copied();
        node.is("Relu") || (node.is("Clip") && floor() == Some(0.0))
    }

    /// A node's output, or that of an activation which alone reads it.
    fn after_activation(&self, node: &'a Node) -> &'a str {
        let output = &node.outputs[0];
        let is_graph_output = self.graph.outputs.iter().any(|port| port.name == *output);
        match *self.readers_of(output) {
            [next]
                if self.is_activation(&self.graph.nodes[next])
                    && !is_graph_output
                    && !node.is("MaxPool") =>
            {
                &self.graph.nodes[next].outputs[0]
            }
            _ => output,
        }
    }
}

/// The inputs that a node reads as bytes, if it reads any so.
pub fn operands(node: &Node) -> &[String] {
    &node.inputs[..if node.is("Add") { 2 } else { 1 }]
}
