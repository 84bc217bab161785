//! What became of each layer, and why.

use std::collections::HashMap;
use std::fmt::{self, Display};

use chorus_graph::{Graph, Node};

use crate::Int8Network;
use crate::layout::Layers;
use crate::network::{Network, is_layer};
use crate::passes::mean_square_difference;
use crate::size::multiply_adds;
use crate::statistics::average;

/// A node that multiplies and adds.
#[derive(Debug, Clone, PartialEq)]
pub struct Layer {
    pub name: String,
    pub operator: String,
    /// For one window; 0 where that is unknown.
    pub multiply_adds: u64,
    /// The [`relative_error`] of the logits with this layer alone in int8, if that was tried.
    pub error: Option<f64>,
    pub treatment: Treatment,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Treatment {
    /// In int8, with the input's levels fixed by calibration.
    Static,
    /// In int8, with the input's levels fitted to each call.
    Dynamic,
    /// In f32, for this reason.
    Float(String),
}

impl Display for Treatment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Static => formatter.write_str("static int8"),
            Self::Dynamic => formatter.write_str("dynamic int8"),
            Self::Float(reason) => write!(formatter, "f32: {reason}"),
        }
    }
}

/// Each set of layers lies within the one before.
#[derive(Default)]
pub struct Choices {
    pub possible: Layers,
    /// Those whose errors were measured.
    pub tried: Layers,
    pub chosen: Layers,
    pub dynamic: Layers,
    pub errors: HashMap<String, f64>,
}

impl Choices {
    pub fn describe(&self, network: &Network, graph: Option<Graph>) -> Int8Network {
        let fixed = &network.fixed;
        let layer = |node: &Node| {
            let (output, count) = (&node.outputs[0], multiply_adds(fixed, node));
            (count != Some(0)).then(|| Layer {
                name: if node.name.is_empty() { output.clone() } else { node.name.clone() },
                operator: node.op.clone(),
                multiply_adds: count.unwrap_or(0) / network.call.batch as u64,
                error: self.errors.get(output).copied(),
                treatment: self.treatment(node),
            })
        };
        Int8Network { graph, layers: fixed.nodes.iter().filter_map(layer).collect() }
    }

    fn treatment(&self, node: &Node) -> Treatment {
        let output = &node.outputs[0];
        let reason = match node.op.as_str() {
            _ if self.chosen.contains(output) && self.dynamic.contains(output) => {
                return Treatment::Dynamic;
            }
            _ if self.chosen.contains(output) => return Treatment::Static,
            _ if self.tried.contains(output) => "too much error for the time saved",
            _ if self.possible.contains(output) => "int8 would save too little time",
            _ if is_layer(node) => "it follows an operator whose output's shape is unknown",
            "Conv" | "MatMul" | "Gemm" => "it has no plain, constant f32 weights",
            _ => "this operator is not quantised",
        };
        Treatment::Float(reason.to_owned())
    }
}

/// The root mean square of the differences between `given` and `exact`, over that of the differences
/// between `exact` and its mean. Each has a list of logits for each window.
pub fn relative_error(given: &[Vec<f32>], exact: &[Vec<f32>]) -> f64 {
    let squares =
        given.iter().zip(exact).map(|(given, exact)| mean_square_difference(given, exact));
    (squares.sum::<f64>() / exact.len() as f64).sqrt() / spread(exact)
}

/// How far the windows' logits lie from their mean, as a root mean square.
pub fn spread(logits: &[Vec<f32>]) -> f64 {
    if logits.iter().all(|own| *own == logits[0]) {
        return 0.0;
    }
    let mean = average(logits);
    (logits.iter().map(|own| mean_square_difference(own, &mean)).sum::<f64>() / logits.len() as f64)
        .sqrt()
}
