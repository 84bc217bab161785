//! Adds nodes to a graph and keeps track of their shapes.

use chorus_core::{Error, Result};

use super::Architecture;
use super::parameters::{Init, Parameters};
use crate::simplify::infer;
use crate::tensor::integers;
use crate::{Attribute, Dim, Element, Graph, Node, Port, Tensor, ValueType};

/// The name of a value in the graph.
pub(super) type Value = String;

pub(super) const INPUT: &str = "input";
const OUTPUT: &str = "logits";

/// The first opset with `LayerNormalization`, and one whose patterns every engine fuses.
const OPSET: i64 = 17;

pub(super) struct Builder {
    pub parameters: Parameters,
    /// The gain of random layers, which each architecture sets so that signals neither fade nor grow.
    pub gain: f32,
    /// The number of labels in the card.
    pub classes: Option<usize>,
    pub architecture: Architecture,
    /// The share of values that training drops in the head.
    pub dropout: f32,
    /// Its shapes are those for a batch of one.
    graph: Graph,
}

fn batched(shape: &[usize]) -> Vec<Dim> {
    [Dim::Free("batch".into())].into_iter().chain(shape.iter().copied().map(Dim::Fixed)).collect()
}

impl Builder {
    pub fn new(
        architecture: Architecture,
        parameters: Parameters,
        input_shape: &[usize],
        classes: Option<usize>,
    ) -> Self {
        let types = [(
            INPUT.into(),
            ValueType { element: Element::Float, shape: [&[1], input_shape].concat() },
        )]
        .into();
        let graph = Graph {
            inputs: vec![Port::new(INPUT, batched(input_shape))],
            opset: OPSET,
            types,
            ..Graph::default()
        };
        Self { parameters, gain: 1.0, classes, architecture, dropout: 0.0, graph }
    }

    /// A value's shape, where the batch axis has size 1.
    pub fn shape(&self, value: &str) -> &[usize] {
        self.graph.shape(value).expect("every value that the builder hands out has a shape")
    }

    pub fn parameter(&mut self, name: &str, shape: &[usize], init: Init) -> Result<Value> {
        let tensor = self.parameters.take(name, shape, init)?;
        self.graph.constants.insert(name.into(), tensor);
        Ok(name.into())
    }

    /// A value that is not learned. Its name has a `:`, which PyTorch's names never have.
    pub fn constant(&mut self, tensor: Tensor) -> Value {
        let name = format!("constant:{}", self.graph.constants.len());
        self.graph.constants.insert(name.clone(), tensor);
        name
    }

    pub fn op(&mut self, op: &str, inputs: &[&str]) -> Result<Value> {
        self.op_with(op, inputs, [])
    }

    pub fn op_with<const N: usize>(
        &mut self,
        op: &str,
        inputs: &[&str],
        attributes: [(&str, Attribute); N],
    ) -> Result<Value> {
        let output = format!("{op}:{}", self.graph.nodes.len());
        let node = attributes
            .into_iter()
            .fold(Node::new(op, inputs, &output), |node, (name, value)| node.with(name, value));
        let value_type = infer::output_types(&self.graph, &node)
            .and_then(|types| types.into_iter().next())
            .ok_or_else(|| {
                let (input, reached) = (&self.shape(INPUT)[1..], &self.shape(inputs[0])[1..]);
                Error::input(format!(
                    "an input of {input:?} is too small for {}: a {op} gets {reached:?}",
                    self.architecture
                ))
                .help("use longer windows or more mel bands")
            })?;
        self.graph.types.insert(output.clone(), value_type);
        self.graph.nodes.push(node);
        Ok(output)
    }

    /// `Add`, `Mul` or their like, with a number.
    pub fn scalar_op(&mut self, op: &str, x: &str, number: f32) -> Result<Value> {
        let number = self.constant(Tensor::f32([], vec![number]));
        self.op(op, &[x, &number])
    }

    /// A size of 0 keeps that axis, as the batch axis needs.
    pub fn reshape(&mut self, x: &str, shape: &[usize]) -> Result<Value> {
        let target = self.constant(Tensor::list(integers(shape)));
        self.op("Reshape", &[x, &target])
    }

    pub fn transpose(&mut self, x: &str, axes: &[usize]) -> Result<Value> {
        self.op_with("Transpose", &[x], [("perm", integers(axes).into())])
    }

    pub fn concat(&mut self, parts: &[Value], axis: i64) -> Result<Value> {
        let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        self.op_with("Concat", &parts, [("axis", axis.into())])
    }

    pub fn gather(&mut self, x: &str, axis: usize, indices: Tensor) -> Result<Value> {
        let indices = self.constant(indices);
        self.op_with("Gather", &[x, &indices], [("axis", (axis as i64).into())])
    }

    /// One position along an axis, which is dropped.
    pub fn select(&mut self, x: &str, axis: usize, index: usize) -> Result<Value> {
        self.gather(x, axis, Tensor::i64([], vec![index as i64]))
    }

    /// `ReduceMean` or `ReduceMax` over an axis, which is dropped.
    pub fn reduce(&mut self, op: &str, x: &str, axis: usize) -> Result<Value> {
        self.op_with(op, &[x], [("axes", integers(&[axis]).into()), ("keepdims", 0.into())])
    }

    /// Ends the graph at `logits`, which must be the last value made.
    pub fn finish(&mut self, logits: &str) -> Result<Graph> {
        self.parameters.check_all_used()?;
        self.graph.outputs = vec![Port::new(OUTPUT, batched(&self.shape(logits)[1..]))];
        self.graph.nodes.last_mut().expect("a network has nodes").outputs = vec![OUTPUT.into()];
        self.graph.types.clear();
        Ok(std::mem::take(&mut self.graph))
    }
}
