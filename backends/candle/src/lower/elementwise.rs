//! Activations, arithmetic and logic.

use chorus_core::Result;
use chorus_graph::Element;

use super::builder::{Builder, single};
use super::{Lowering, unsupported};
use crate::plan::{Binary, Id, Op, Unary};

const NEGATIVE_PART: Unary = Unary::Clip { low: f32::NEG_INFINITY, high: 0.0 };

pub fn rule(op: &str) -> Option<Lowering> {
    Some(match op {
        "Identity" => single!(|b| b.input(0)),
        "Relu" => single!(|b| map(b, &[Unary::RELU])),
        "LeakyRelu" => single!(|b| map(b, &[Unary::LeakyRelu(b.float("alpha", 0.01))])),
        "PRelu" => single!(|b| prelu(b)),
        "Elu" => single!(|b| map(b, &[Unary::Elu(b.float("alpha", 1.0))])),
        "Selu" => single!(|b| selu(b)),
        "Sigmoid" => single!(|b| map(b, &[Unary::Sigmoid])),
        "HardSigmoid" => single!(|b| hard_sigmoid(b, b.float("alpha", 0.2), b.float("beta", 0.5))),
        "HardSwish" => single!(|b| hard_sigmoid(b, 1.0 / 6.0, 0.5).and_then(|gate| gated(b, gate))),
        "Softplus" => single!(|b| softplus(b)),
        "Mish" => single!(|b| softplus(b)
            .and_then(|soft| b.map(soft, &[Unary::Tanh]))
            .and_then(|gate| gated(b, gate))),
        "Gelu" => single!(|b| match b.node.text("approximate") {
            Some("tanh") => map(b, &[Unary::GeluTanh]),
            _ => map(b, &[Unary::Gelu]),
        }),
        "Clip" => single!(|b| clip(b)),
        "Tanh" => single!(|b| map(b, &[Unary::Tanh])),
        "Erf" => single!(|b| map(b, &[Unary::Erf])),
        "Exp" => single!(|b| map(b, &[Unary::Exp])),
        "Log" => single!(|b| map(b, &[Unary::Log])),
        "Sqrt" => single!(|b| map(b, &[Unary::Sqrt])),
        "Reciprocal" => single!(|b| map(b, &[Unary::Reciprocal])),
        "Abs" => single!(|b| map(b, &[Unary::Abs])),
        "Neg" => single!(|b| map(b, &[Unary::times(-1.0)])),
        "Floor" => single!(|b| map(b, &[Unary::Floor])),
        "Ceil" => single!(|b| map(b, &[Unary::Ceil])),
        "Round" => single!(|b| map(b, &[Unary::Round])),
        "Sin" => single!(|b| map(b, &[Unary::Sin])),
        "Cos" => single!(|b| map(b, &[Unary::Cos])),
        "Pow" => single!(|b| power(b)),
        "Add" | "Sum" => single!(|b| fold(b, Binary::Add)),
        "Sub" => single!(|b| fold(b, Binary::Sub)),
        "Mul" | "And" => single!(|b| fold(b, Binary::Mul)),
        "Div" => single!(|b| match b.output_element() {
            Ok(element) if !element.is_float() => unsupported("dividing integers"),
            _ => fold(b, Binary::Div),
        }),
        "Max" | "Or" => single!(|b| fold(b, Binary::Max)),
        "Min" => single!(|b| fold(b, Binary::Min)),
        "Equal" => single!(|b| fold(b, Binary::Equal)),
        "Less" => single!(|b| fold(b, Binary::Less)),
        "LessOrEqual" => single!(|b| fold(b, Binary::LessOrEqual)),
        "Greater" => single!(|b| b.inputs().and_then(|[x, y]| b.binary(Binary::Less, y, x))),
        "GreaterOrEqual" => {
            single!(|b| b.inputs().and_then(|[x, y]| b.binary(Binary::LessOrEqual, y, x)))
        }
        "Not" => single!(|b| map(b, &[Unary::Affine { scale: -1.0, shift: 1.0 }])),
        "IsNaN" => single!(|b| b.input(0).and_then(|x| b.binary(Binary::NotEqual, x, x))),
        "Where" => single!(|b| b.inputs::<3>().and_then(|inputs| b.plan.push(Op::Where, &inputs))),
        "Cast" | "CastLike" => single!(|b| cast(b)),
        _ => return None,
    })
}

fn map(b: &mut Builder, functions: &[Unary]) -> Result<Id> {
    let x = b.input(0)?;
    b.map(x, functions)
}

fn selu(b: &mut Builder) -> Result<Id> {
    let (alpha, gamma) = (b.float("alpha", 1.673_263_2), b.float("gamma", 1.050_701));
    map(b, &[Unary::Elu(alpha), Unary::times(gamma)])
}

fn hard_sigmoid(b: &mut Builder, scale: f32, shift: f32) -> Result<Id> {
    map(b, &[Unary::Affine { scale, shift }, Unary::Clip { low: 0.0, high: 1.0 }])
}

fn gated(b: &mut Builder, gate: Id) -> Result<Id> {
    let x = b.input(0)?;
    b.binary(Binary::Mul, x, gate)
}

fn fold(b: &mut Builder, kind: Binary) -> Result<Id> {
    let first = b.input(0)?;
    (1..b.node.inputs.len())
        .try_fold(first, |total, index| b.input(index).and_then(|next| b.binary(kind, total, next)))
}

fn clip(b: &mut Builder) -> Result<Id> {
    if let (Ok(low), Ok(high)) =
        (b.number("min", 1, f32::NEG_INFINITY), b.number("max", 2, f32::INFINITY))
    {
        return map(b, &[Unary::Clip { low, high }]);
    }
    // A limit that follows the input, such as a floor below the loudest bin.
    let x = b.input(0)?;
    let floored = b.with_input(Binary::Max, x, 1, 0)?;
    b.with_input(Binary::Min, floored, 2, 0)
}

fn prelu(b: &mut Builder) -> Result<Id> {
    let (positive, negative, slope) =
        (map(b, &[Unary::RELU])?, map(b, &[NEGATIVE_PART])?, b.input(1)?);
    let negative = b.binary(Binary::Mul, negative, slope)?;
    b.binary(Binary::Add, negative, positive)
}

/// In a form that cannot overflow.
fn softplus(b: &mut Builder) -> Result<Id> {
    let ramp = map(b, &[Unary::RELU])?;
    let bend = map(b, &[Unary::Abs, Unary::times(-1.0), Unary::Exp, Unary::plus(1.0), Unary::Log])?;
    b.binary(Binary::Add, bend, ramp)
}

fn power(b: &mut Builder) -> Result<Id> {
    let [base, exponent] = b.inputs()?;
    let all = |index: usize, test: fn(f32) -> bool| {
        b.numbers(index).is_some_and(|values| values.into_iter().all(test))
    };
    let function = match b.numbers(1).as_deref() {
        Some([2.0]) => Unary::Square,
        Some([0.5]) => Unary::Sqrt,
        Some(&[exponent]) => Unary::Power(exponent),
        // Logarithms fail only for a base that is not positive under a whole exponent.
        _ if all(0, |base| base > 0.0) || all(1, |exponent| exponent.fract() != 0.0) => {
            let logarithm = b.map(base, &[Unary::Log])?;
            let scaled = b.binary(Binary::Mul, logarithm, exponent)?;
            return b.map(scaled, &[Unary::Exp]);
        }
        _ => return unsupported("an exponent of several whole or computed values"),
    };
    let result = b.map(base, &[function])?;
    b.reshape(result, &b.output_shape(0)?)
}

fn cast(b: &mut Builder) -> Result<Id> {
    let x = b.input(0)?;
    match b.output_element()? {
        element if element.is_float() => Ok(x),
        Element::Bool => b.with_number(Binary::NotEqual, x, 0.0),
        Element::Int32 | Element::Int64 => {
            let positive = b.map(x, &[Unary::RELU, Unary::Floor])?;
            let negative = b.map(x, &[NEGATIVE_PART, Unary::Ceil])?;
            b.binary(Binary::Add, positive, negative)
        }
        element => unsupported(format!("a cast to {element:?}")),
    }
}
