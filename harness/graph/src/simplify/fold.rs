//! Evaluates nodes whose inputs are constant: here those that move elements about.

use super::{RESHAPES, arithmetic, infer};
use crate::tensor::{count, integers, positions, strides};
use crate::{Attribute, Graph, Node, Tensor, ValueType, resolve_index};

/// A larger result is left to the engine, so that a small file cannot ask for gigabytes here.
const MAX_ELEMENTS: usize = 1 << 26;

/// A node's first output, where it can be known without running the network.
pub(super) fn value(graph: &Graph, node: &Node, result: &ValueType) -> Option<Tensor> {
    let (op, shape) = (node.op.as_str(), &result.shape[..]);
    let input_shape = graph.shape(node.input(0)?)?;
    match op {
        "Shape" => {
            let axes = infer::measured_axes(node, input_shape.len());
            return Some(Tensor::i64(shape, integers(&input_shape[axes])));
        }
        "Size" => return Some(Tensor::i64([], vec![count(input_shape) as i64])),
        "CastLike" => return arithmetic::cast(graph.constant(node, 0)?, result),
        _ => {}
    }
    let given = node.inputs.iter().filter(|name| !name.is_empty());
    let inputs: Vec<&Tensor> =
        given.map(|name| graph.constants.get(name)).collect::<Option<_>>()?;
    let (input, steps) = (inputs[0], strides(input_shape));
    let axis = || resolve_index(node.int("axis").unwrap_or(0), input_shape.len());
    match op {
        _ if op == "Identity" || RESHAPES.contains(&op) => Some(input.reshaped(shape)),
        _ if count(shape) > MAX_ELEMENTS => None,
        "ConstantOfShape" => match node.attributes.get("value") {
            Some(Attribute::Tensor(value)) => {
                value.pick(shape, std::iter::repeat_n(0, count(shape)))
            }
            _ => Some(Tensor::f32(shape, vec![0.0; count(shape)])),
        },
        "Expand" => input.pick(shape, broadcast_positions(input_shape, shape)),
        "Transpose" => {
            let steps: Vec<isize> =
                graph.permutation(node)?.into_iter().map(|axis| steps[axis]).collect();
            input.pick(shape, positions(shape, 0, &steps))
        }
        "Slice" => {
            let slices = graph.slices(node)?;
            let first =
                slices.iter().zip(&steps).map(|(slice, &step)| slice.first * step as usize).sum();
            let steps: Vec<isize> =
                slices.iter().zip(&steps).map(|(slice, step)| slice.step * step).collect();
            input.pick(shape, positions(shape, first, &steps))
        }
        "Tile" => {
            let repeats = inputs.get(1)?.to_i64()?;
            let pairs: Vec<usize> = repeats
                .iter()
                .zip(input_shape)
                .flat_map(|(&times, &size)| [times as usize, size])
                .collect();
            let steps: Vec<isize> = steps.iter().flat_map(|&step| [0, step]).collect();
            input.pick(shape, positions(&pairs, 0, &steps))
        }
        "Pad"
            if node.text("mode").is_none_or(|mode| mode == "constant")
                && node.float("value").is_none() =>
        {
            pad(input, graph.constant(node, 2), &graph.paddings(node)?, result)
        }
        "Gather" => gather(input, inputs.get(1)?, axis()?, shape),
        "Concat" => concat(&inputs, axis()?, result),
        "Where" => {
            let [condition, yes, no] = inputs[..] else { return None };
            (yes.element() == no.element()).then_some(())?;
            let holds = condition.to_i64()?;
            let (first_no, bytes) = (count(&yes.shape), [yes.bytes(), no.bytes()].concat());
            let both =
                Tensor::from_bytes(result.element, vec![first_no + count(&no.shape)], &bytes);
            let choices =
                broadcast_positions(&yes.shape, shape).zip(broadcast_positions(&no.shape, shape));
            let choose =
                |(at, (yes, no)): (usize, _)| if holds[at] != 0 { yes } else { first_no + no };
            both.pick(shape, broadcast_positions(&condition.shape, shape).zip(choices).map(choose))
        }
        _ => arithmetic::value(graph, node, &inputs, result),
    }
}

/// For each element of `target`, the element of `shape` that broadcasts to it.
pub(super) fn broadcast_positions(
    shape: &[usize],
    target: &[usize],
) -> impl Iterator<Item = usize> + use<> {
    let mut steps = vec![0; target.len().saturating_sub(shape.len())];
    steps.extend(
        shape.iter().zip(strides(shape)).map(|(&size, step)| if size == 1 { 0 } else { step }),
    );
    positions(target, 0, &steps)
}

fn gather(input: &Tensor, indices: &Tensor, axis: usize, shape: &[usize]) -> Option<Tensor> {
    let (size, inner) = (input.shape[axis], count(&input.shape[axis + 1..]));
    let indices: Vec<usize> = indices
        .to_i64()?
        .into_iter()
        .map(|index| resolve_index(index, size))
        .collect::<Option<_>>()?;
    let rows = (0..count(&input.shape[..axis]))
        .flat_map(|outer| indices.iter().map(move |index| outer * size + index));
    input.pick(shape, rows.flat_map(|row| row * inner..(row + 1) * inner))
}

fn concat(inputs: &[&Tensor], axis: usize, result: &ValueType) -> Option<Tensor> {
    let (width, mut bytes) = (result.element.size()?, Vec::new());
    for outer in 0..count(&result.shape[..axis]) {
        for input in inputs {
            let length = count(&input.shape[axis..]) * width;
            bytes.extend_from_slice(input.bytes().get(outer * length..(outer + 1) * length)?);
        }
    }
    Some(Tensor::from_bytes(result.element, result.shape.clone(), &bytes))
}

fn pad(
    input: &Tensor,
    filler: Option<&Tensor>,
    pads: &[(i64, i64)],
    result: &ValueType,
) -> Option<Tensor> {
    let zero = Tensor::from_bits(result.element, vec![], [0])?;
    let mut padded = input.clone();
    for (axis, &(before, after)) in pads.iter().enumerate() {
        let sized = |size: i64| {
            let mut shape = padded.shape.clone();
            shape[axis] = size.try_into().ok()?;
            Some(shape)
        };
        let border = |shape: Vec<usize>| {
            filler.unwrap_or(&zero).pick(&shape, broadcast_positions(&[], &shape))
        };
        let whole = ValueType { element: result.element, shape: sized(result.shape[axis] as i64)? };
        padded =
            concat(&[&border(sized(before)?)?, &padded, &border(sized(after)?)?], axis, &whole)?;
    }
    Some(padded)
}
