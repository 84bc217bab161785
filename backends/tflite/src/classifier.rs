//! Replacing a network's last linear layer.

use std::sync::Arc;

use chorus_core::tensor::ElementType;

use crate::flatbuffer::overwrite;
use crate::{Graph, Tflite};

const FULLY_CONNECTED: i32 = 9;
/// Engines read constants in place, with vector instructions.
const ALIGNMENT: usize = 64;

/// The last fully connected layer: its place among the operators, and its tensors.
struct LastLayer {
    operator: usize,
    weight: usize,
    bias: usize,
    output: usize,
    width: usize,
}

impl LastLayer {
    /// `None` unless it is in f32, has a bias and no activation, and shares its constants with nothing.
    fn of(graph: &Graph) -> Option<Self> {
        let operator =
            graph.operators.iter().rposition(|operator| operator.code == FULLY_CONNECTED)?;
        let layer = &graph.operators[operator];
        let [Some(input), Some(weight), Some(bias)] = layer.inputs[..] else { return None };
        let output = *layer.outputs.first()?;
        let [Some(_), Some(width)] = graph.tensors[weight].shape[..] else { return None };
        let buffer = |tensor: usize| graph.tensors[tensor].table.index(2);
        let is_own = |constant: usize| {
            let inputs = graph.operators.iter().flat_map(|operator| &operator.inputs).flatten();
            inputs.filter(|&&other| buffer(other) == buffer(constant)).count() == 1
                && graph.tensors[constant].floats().is_some()
        };
        let options = graph.table.tables(3)?[operator].table(4)?;
        let is_plain = options.scalar(0)? == [0]
            && graph.tensors[input].encoding == Some(ElementType::F32.into())
            && graph.tensors[output].shape.len() == 2;
        // A later layer with weights of its own, such as a 1×1 convolution, would be the classifier.
        let later = graph.operators[operator + 1..].iter().flat_map(|operator| &operator.inputs);
        let is_last = later
            .flatten()
            .all(|&tensor| graph.tensors[tensor].floats().is_none_or(|values| values.len() == 1));
        (is_plain && is_last && is_own(weight) && is_own(bias)).then_some(Self {
            operator,
            weight,
            bias,
            output,
            width,
        })
    }
}

impl Tflite {
    /// The width of what the last layer reads. `None` if that layer cannot be replaced.
    pub fn embedding_width(&self) -> Option<usize> {
        LastLayer::of(&self.graph()).map(|classifier| classifier.width)
    }

    /// The network up to its last fully connected layer, which gets these values: a row of
    /// `weight` for each of `bias`. `None` where [`Tflite::embedding_width`] is.
    pub fn with_classifier(self, weight: &[f32], bias: &[f32]) -> Option<Arc<Vec<u8>>> {
        let graph = self.graph();
        let old = LastLayer::of(&graph).filter(|old| old.width * bias.len() == weight.len())?;
        let outputs = graph.table.vector(2, 4).filter(|outputs| !outputs.range.is_empty())?;
        let mut edits = vec![
            (graph.table.vector(3, 4)?.range.start - 4, vec![old.operator + 1]),
            (outputs.range.start - 4, vec![1, old.output]),
        ];
        for (tensor, axis) in [(old.weight, 0), (old.bias, 0), (old.output, 1)] {
            for field in [0, 7] {
                let axes = graph.tensors[tensor].table.vector(field, 4)?.range;
                edits.extend(
                    (axes.len() > 4 * axis).then(|| (axes.start + 4 * axis, vec![bias.len()])),
                );
            }
        }
        let buffers = graph.model.tables(4)?;
        let data = |tensor: usize| {
            let data = buffers[graph.tensors[tensor].table.index(2)?].vector(0, 1)?;
            (!data.range.is_empty()).then_some((data.field, data.range))
        };
        let constants = [(data(old.weight)?, weight), (data(old.bias)?, bias)];

        let mut bytes = Arc::unwrap_or_clone(self.without_signatures());
        edits.iter().for_each(|(at, words)| overwrite(&mut bytes, *at, words));
        for ((field, old), values) in constants {
            let new: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            bytes[old.clone()].fill(0);
            // FlatBuffer offsets point forwards, so values that do not fit can be appended to the
            // file.
            let start = if new.len() <= old.len() {
                old.start
            } else {
                (bytes.len() + 4).next_multiple_of(ALIGNMENT)
            };
            bytes.resize(bytes.len().max(start + new.len()), 0);
            bytes[start..start + new.len()].copy_from_slice(&new);
            overwrite(&mut bytes, start - 4, &[new.len()]);
            overwrite(&mut bytes, field, &[start - 4 - field]);
        }
        Some(Arc::new(bytes))
    }
}
