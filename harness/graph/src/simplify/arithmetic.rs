//! Evaluates nodes whose inputs are constant: here those that compute. Integers stay exact, and
//! real numbers are worked in `f64`.

use super::batch_norm;
use super::fold::broadcast_positions;
use crate::tensor::count;
use crate::{Graph, Node, Tensor, ValueType};

pub(super) fn value(
    graph: &Graph,
    node: &Node,
    inputs: &[&Tensor],
    result: &ValueType,
) -> Option<Tensor> {
    let (op, shape) = (node.op.as_str(), &result.shape);
    let reals =
        |values: Vec<f64>| Tensor::from_reals(result.element, shape.clone(), values.into_iter());
    match (op, inputs) {
        ("Cast", [input]) => cast(input, result),
        ("Range", [first, _, step]) => {
            let (first, step) = (first.to_f64()?[0], step.to_f64()?[0]);
            reals((0..count(shape)).map(|index| first + index as f64 * step).collect())
        }
        ("BatchNormalization", _) => reals(batch_norm::normalize(node, inputs)?),
        ("Clip", [input, ..]) => {
            let bound = |name, input| {
                node.float(name)
                    .map(f64::from)
                    .or_else(|| graph.constant(node, input)?.to_f64()?.first().copied())
            };
            let low = bound("min", 1).unwrap_or(f64::MIN);
            let high = bound("max", 2).unwrap_or(f64::MAX);
            reals(input.to_f64()?.into_iter().map(|value| value.max(low).min(high)).collect())
        }
        (_, [input, ..]) if op.starts_with("Reduce") => {
            reals(reduce(op, input, &graph.reduced_axes(node)?)?)
        }
        // PyTorch can export the sine of integers. Truncating it would hide that the file is invalid.
        (_, [input])
            if result.element.is_float() || matches!(op, "Abs" | "Neg" | "Not" | "Relu") =>
        {
            let function = unary(op)?;
            reals(input.to_f64()?.into_iter().map(function).collect())
        }
        (_, [left, right]) => {
            let pairs = broadcast_positions(&left.shape, shape)
                .zip(broadcast_positions(&right.shape, shape));
            if let (Some(function), Some(left), Some(right)) =
                (integer_binary(node), left.to_i64(), right.to_i64())
            {
                let values =
                    pairs.map(|(a, b)| function(left[a], right[b])).collect::<Option<_>>()?;
                return Tensor::from_integers(result.element, shape.clone(), values);
            }
            let (function, left, right) = (real_binary(op)?, left.to_f64()?, right.to_f64()?);
            let values = pairs.map(|(a, b)| function(left[a], right[b]));
            Tensor::from_reals(result.element, shape.clone(), values)
        }
        _ => None,
    }
}

pub(super) fn cast(input: &Tensor, result: &ValueType) -> Option<Tensor> {
    match input.element() {
        element if element == result.element => Some(input.clone()),
        element if element.is_float() => {
            Tensor::from_reals(result.element, result.shape.clone(), input.to_f64()?.into_iter())
        }
        _ => Tensor::from_integers(result.element, result.shape.clone(), input.to_i64()?),
    }
}

fn unary(op: &str) -> Option<fn(f64) -> f64> {
    Some(match op {
        "Abs" => f64::abs,
        "Ceil" => f64::ceil,
        "Cos" => f64::cos,
        "Exp" => f64::exp,
        "Floor" => f64::floor,
        "Log" => f64::ln,
        "Neg" => |x| -x,
        "Not" => |x| f64::from(x == 0.0),
        "Reciprocal" => f64::recip,
        "Relu" => |x| x.max(0.0),
        "Round" => f64::round_ties_even,
        "Sigmoid" => |x| 1.0 / (1.0 + (-x).exp()),
        "Sin" => f64::sin,
        "Sqrt" => f64::sqrt,
        "Tanh" => f64::tanh,
        _ => return None,
    })
}

fn real_binary(op: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match op {
        "Add" => |a, b| a + b,
        "Sub" => |a, b| a - b,
        "Mul" => |a, b| a * b,
        "Div" => |a, b| a / b,
        "Pow" => f64::powf,
        "Max" => f64::max,
        "Min" => f64::min,
        "Equal" => |a, b| f64::from(a == b),
        "Less" => |a, b| f64::from(a < b),
        "LessOrEqual" => |a, b| f64::from(a <= b),
        "Greater" => |a, b| f64::from(a > b),
        "GreaterOrEqual" => |a, b| f64::from(a >= b),
        "And" => |a, b| f64::from(a != 0.0 && b != 0.0),
        "Or" => |a, b| f64::from(a != 0.0 || b != 0.0),
        _ => return None,
    })
}

/// Slices end at `i64::MAX`, which `f64` does not hold.
fn integer_binary(node: &Node) -> Option<fn(i64, i64) -> Option<i64>> {
    Some(match node.op.as_str() {
        "Add" => i64::checked_add,
        "Sub" => i64::checked_sub,
        "Mul" => i64::checked_mul,
        "Div" => i64::checked_div,
        "Mod" if node.int("fmod") == Some(1) => i64::checked_rem,
        "Mod" => |a, b| a.checked_rem(b)?.checked_add(b)?.checked_rem(b),
        "Max" => |a, b| Some(a.max(b)),
        "Min" => |a, b| Some(a.min(b)),
        _ => return None,
    })
}

fn reduce(op: &str, input: &Tensor, axes: &[usize]) -> Option<Vec<f64>> {
    let (start, step): (f64, fn(f64, f64) -> f64) = match op {
        "ReduceSum" | "ReduceMean" => (0.0, |sum, x| sum + x),
        "ReduceSumSquare" | "ReduceL2" => (0.0, |sum, x| sum + x * x),
        "ReduceProd" => (1.0, |product, x| product * x),
        "ReduceMax" => (f64::NEG_INFINITY, f64::max),
        "ReduceMin" => (f64::INFINITY, f64::min),
        _ => return None,
    };
    let mut kept = input.shape.clone();
    axes.iter().for_each(|&axis| kept[axis] = 1);
    let mut totals = vec![start; count(&kept)];
    for (at, value) in broadcast_positions(&kept, &input.shape).zip(input.to_f64()?) {
        totals[at] = step(totals[at], value);
    }
    let terms = count(&input.shape) as f64 / totals.len() as f64;
    let finish = |total: f64| match op {
        "ReduceMean" => total / terms,
        "ReduceL2" => total.sqrt(),
        _ => total,
    };
    Some(totals.into_iter().map(finish).collect())
}
