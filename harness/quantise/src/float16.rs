//! Storing a network's weights in f16.

use chorus_graph::{Data, Element, Graph, Node, Tensor};
use half::f16;

/// Smaller tensors are biases and settings, which take no room and may need every bit.
const MIN_ELEMENTS: usize = 1024;
/// Rounding to f16 changes a number by at most 2^-11 of itself, unless it is too large or too small.
const MAX_RELATIVE_ERROR: f32 = 1e-3;

pub struct Float16Network {
    pub graph: Graph,
    /// The number of tensors that are now in f16.
    pub narrowed: usize,
    /// The large tensors that f16 cannot hold, which stay in f32.
    pub kept: Vec<String>,
}

/// The network at half its size. Engines widen the weights as they load them and compute in f32, so
/// no value can overflow, whatever the sound.
pub fn to_float16(graph: Graph) -> Float16Network {
    let mut graph = graph.with_constants_folded();
    let (mut casts, mut kept) = (Vec::new(), Vec::new());
    for (name, tensor) in std::mem::take(&mut graph.constants) {
        if let Data::F32(values) = &tensor.data
            && values.len() >= MIN_ELEMENTS
        {
            let short: Vec<f16> = values.iter().map(|&value| f16::from_f32(value)).collect();
            if holds(values, &short, tensor.shape[0]) {
                let stored = format!("{name}:f16");
                let bytes = Vec::from_iter(short.iter().flat_map(|value| value.to_le_bytes()));
                casts.push(Node::new("Cast", &[&stored], &name).with("to", Element::Float as i64));
                graph
                    .constants
                    .insert(stored, Tensor::from_bytes(Element::Float16, tensor.shape, &bytes));
                continue;
            }
            kept.push(name.clone());
        }
        graph.constants.insert(name, tensor);
    }
    let narrowed = casts.len();
    graph.nodes.splice(..0, casts);
    Float16Network { graph, narrowed, kept }
}

/// Whether the error is small beside the whole tensor, and for most of its rows beside the row. A few
/// rows of next to nothing are usual, and harmless.
fn holds(values: &[f32], short: &[f16], rows: usize) -> bool {
    let is_close = |values: &[f32], short: &[f16]| {
        let size: f64 = values.iter().map(|&value| f64::from(value).powi(2)).sum();
        let errors = values
            .iter()
            .zip(short)
            .map(|(&value, short)| f64::from(value - short.to_f32()).powi(2));
        errors.sum::<f64>().sqrt() <= f64::from(MAX_RELATIVE_ERROR) * size.sqrt()
    };
    let length = values.len() / rows;
    let close_rows = values
        .chunks(length)
        .zip(short.chunks(length))
        .filter(|(values, short)| is_close(values, short));
    is_close(values, short) && close_rows.count() * 2 >= rows
}
