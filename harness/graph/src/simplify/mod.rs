//! Specialises a graph for one input shape, so that an executor sees only static compute nodes.

mod any_shape;
mod arithmetic;
mod batch_norm;
mod fold;
pub(crate) mod infer;

use std::collections::{HashMap, HashSet, VecDeque};

use chorus_core::{Error, Result, list_some};

use crate::tensor::{count, integers};
use crate::{Attribute, Dim, Graph, Node, Tensor, ValueType};

/// Which of a graph's computed values are still there once it is simplified.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Names {
    Fewest,
    All,
}

impl Graph {
    /// The same network for one input shape, batch axis included. In the result:
    ///
    /// - [`Graph::shape`] knows every value, short of those after an unknown operator;
    /// - shape arithmetic and whatever depends on constants alone is a constant, except
    ///   `DequantizeLinear`, which engines need to see;
    /// - `Flatten`, `Squeeze` and `Unsqueeze` are `Reshape`, whose target has no `0` or `-1`;
    /// - a `BatchNormalization` after a `Conv` is part of its weights;
    /// - an `If` with a constant condition is its branch;
    /// - nodes that change nothing or feed no output are gone. An `Identity` remains only to name
    ///   an output or a value that a loop reads.
    ///
    /// A shape that the network cannot take is an error, which names the node but not the file.
    pub fn simplify(&self, input_shape: &[usize]) -> Result<Self> {
        let mut graph = self.clone();
        graph.fix_input(input_shape)?;
        graph.simplify_fixed(input_shape, Names::Fewest)
    }

    /// As [`Graph::simplify`], once each input's type is known. Messages give `input_shape`.
    pub(crate) fn simplify_fixed(self, input_shape: &[usize], names: Names) -> Result<Self> {
        let mut graph = self;
        graph.prune();
        graph.check_outputs_exist()?;
        let read = graph.readers();
        let mut pending = VecDeque::from(std::mem::take(&mut graph.nodes));
        let outputs = graph.outputs.iter().map(|port| port.name.as_str());
        let named: HashSet<String> =
            pending.iter().flat_map(Node::captures).chain(outputs).map(str::to_owned).collect();
        let mut aliases: HashMap<String, String> = HashMap::new();

        while let Some(mut node) = pending.pop_front() {
            for input in &mut node.inputs {
                if let Some(source) = aliases.get(input) {
                    input.clone_from(source);
                }
            }
            if let Some(branch) = graph.take_branch(&node) {
                branch.into_iter().rev().for_each(|node| pending.push_front(node));
                continue;
            }
            let types = infer::output_types(&graph, &node)
                .ok_or_else(|| graph.mismatch(&node, input_shape))?;
            types.iter().try_for_each(|result| check_size(&node, result))?;
            let (Some(result), Some(output)) = (types.first(), node.outputs.first().cloned())
            else {
                graph.nodes.push(node);
                continue;
            };
            let has_one_result = node.outputs[1..].iter().all(|name| !read.contains_key(name));
            if has_one_result && let Some(value) = fold::value(&graph, &node, result) {
                graph.constants.insert(output, value);
                continue;
            }
            if has_one_result && graph.changes_nothing(&node, result) {
                if names == Names::Fewest && !named.contains(&output) {
                    aliases.insert(output, node.inputs.swap_remove(0));
                    continue;
                }
                node = Node::new("Identity", &[&node.inputs[0]], &output);
            } else if RESHAPES.contains(&node.op.as_str()) && !result.shape.contains(&0) {
                let target = format!("{output}:shape");
                node = Node {
                    name: node.name,
                    ..Node::new("Reshape", &[&node.inputs[0], &target], &output)
                };
                graph.constants.insert(target, Tensor::list(integers(&result.shape)));
            }
            graph.types.extend(node.outputs.iter().cloned().zip(types));
            graph.nodes.push(node);
        }

        graph.prune();
        graph.bypass_expansions();
        batch_norm::merge_into_convolutions(&mut graph);
        graph.prune();
        let shapes: Vec<_> =
            graph.outputs.iter().map(|port| graph.shape(&port.name).map(fixed)).collect();
        graph.outputs.iter_mut().zip(shapes).for_each(|(port, shape)| port.shape = shape);
        Ok(graph)
    }

    /// The same nodes, with [`Graph::shape`] knowing each value for one input shape. Unlike
    /// [`Graph::simplify`] it leaves the parameters as they are, so it cannot follow shape arithmetic.
    pub fn with_shapes(&self, input_shape: &[usize]) -> Result<Self> {
        let mut graph = self.clone();
        graph.fix_input(input_shape)?;
        for node in &self.nodes {
            let types = infer::output_types(&graph, node)
                .ok_or_else(|| graph.mismatch(node, input_shape))?;
            graph.types.extend(node.outputs.iter().cloned().zip(types));
        }
        Ok(graph)
    }

    fn check_outputs_exist(&self) -> Result<()> {
        let is_made = |name: &String| {
            self.nodes.iter().any(|node| node.outputs.contains(name))
                || self.constants.contains_key(name)
                || self.inputs.iter().any(|input| input.name == *name)
        };
        match self.outputs.iter().find(|output| !is_made(&output.name)) {
            Some(output) => {
                Err(Error::input(format!("no node gives the output `{}`", output.name))
                    .help("the file is damaged; export or copy it again"))
            }
            None => Ok(()),
        }
    }

    fn fix_input(&mut self, shape: &[usize]) -> Result<()> {
        let [input] = &mut self.inputs[..] else {
            let message = format!(
                "the network has {} inputs ({}), but Chorus feeds one",
                self.inputs.len(),
                list_some(&self.inputs, 5)
            );
            return Err(Error::input(message)
                .help("export it with the audio or its features as the only input"));
        };
        if !input.accepts(shape) {
            return Err(Error::input(format!(
                "the network's input is {input}, but it is given {shape:?}"
            ))
            .help(MATCH_INPUT));
        }
        input.shape = Some(fixed(shape));
        self.types = HashMap::from([(
            input.name.clone(),
            ValueType { element: input.element, shape: shape.to_vec() },
        )]);
        Ok(())
    }

    /// The nodes that stand for an `If` whose condition is constant.
    fn take_branch(&mut self, node: &Node) -> Option<Vec<Node>> {
        let holds = *self.constant(node, 0).filter(|_| node.is("If"))?.to_i64()?.first()? != 0;
        let Attribute::Graph(branch) =
            node.attributes.get(if holds { "then_branch" } else { "else_branch" })?
        else {
            return None;
        };
        self.constants.extend(branch.constants.clone());
        let results =
            branch.outputs.iter().zip(&node.outputs).filter(|(inner, outer)| inner.name != **outer);
        let renames = results.map(|(inner, outer)| Node::new("Identity", &[&inner.name], outer));
        Some(branch.nodes.iter().cloned().chain(renames).collect())
    }

    fn changes_nothing(&self, node: &Node, output: &ValueType) -> bool {
        let same = node.input(0).is_some_and(|input| {
            self.shape(input) == Some(&output.shape) && self.element(input) == Some(output.element)
        });
        same && match node.op.as_str() {
            "Identity" | "Dropout" | "Cast" | "CastLike" | "Expand" | "Tile" => true,
            "Concat" => node.inputs.len() == 1,
            "Slice" => {
                self.slices(node).is_some_and(|slices| slices.iter().all(|slice| slice.step == 1))
            }
            "Transpose" => self.permutation(node).is_some_and(|axes| axes.is_sorted()),
            "Pad" => self.paddings(node).is_some_and(|pads| pads.iter().all(|&pad| pad == (0, 0))),
            op => RESHAPES.contains(&op),
        }
    }

    /// Arithmetic operators broadcast, so they can skip an `Expand` and the copy that it makes.
    fn bypass_expansions(&mut self) {
        let (mut nodes, mut sources) = (std::mem::take(&mut self.nodes), HashMap::new());
        for node in &mut nodes {
            let Some(shape) = node.outputs.first().and_then(|output| self.shape(output)) else {
                continue;
            };
            match (node.op.as_str(), &mut node.inputs[..]) {
                ("Expand", [source, _]) => {
                    _ = sources.insert(node.outputs[0].clone(), source.clone())
                }
                ("Add" | "Sub" | "Mul" | "Div", [whole, other])
                    if self.shape(whole) == Some(shape) =>
                {
                    if let Some(source) = sources.get(other) {
                        other.clone_from(source);
                    }
                }
                _ => {}
            }
        }
        self.nodes = nodes;
    }

    fn mismatch(&self, node: &Node, input_shape: &[usize]) -> Error {
        let shapes = node
            .inputs
            .iter()
            .filter_map(|name| self.shape(name))
            .map(|shape| format!("{shape:?}"));
        let message = format!(
            "with an input of {input_shape:?}, {node} gets shapes that it cannot take: {}",
            list_some(shapes, 6)
        );
        Error::input(message).help(MATCH_INPUT)
    }
}

const RESHAPES: [&str; 4] = ["Reshape", "Flatten", "Squeeze", "Unsqueeze"];

const MATCH_INPUT: &str = "make the card's windows and features, and the batch size, match what the network was exported for";

/// Far above any audio network's largest value, and past what an engine could hold.
const MAX_VALUE_ELEMENTS: usize = u32::MAX as usize;

fn check_size(node: &Node, ValueType { shape, .. }: &ValueType) -> Result<()> {
    if count(shape) <= MAX_VALUE_ELEMENTS {
        return Ok(());
    }
    Err(Error::input(format!(
        "{node} gives {shape:?}, which is over {MAX_VALUE_ELEMENTS} elements"
    ))
    .help("use a smaller batch or window; if they are small, the file is damaged"))
}

pub(crate) fn fixed(shape: &[usize]) -> Vec<Dim> {
    shape.iter().copied().map(Dim::Fixed).collect()
}
