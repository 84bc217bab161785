//! Quantised graphs. The rounding is reproduced, but the arithmetic stays in `f32`.

use chorus_core::Result;
use chorus_graph::Element;

use super::builder::{Builder, single};
use super::{Lowering, layers, unsupported};
use crate::plan::{Binary, Id, Reduction, Unary};

const BYTE: Unary = Unary::Clip { low: 0.0, high: 255.0 };

pub fn rule(op: &str) -> Option<Lowering> {
    Some(match op {
        "QuantizeLinear" => single!(|b| quantise(b)),
        "DequantizeLinear" => single!(|b| dequantise(b)),
        "DynamicQuantizeLinear" => quantise_dynamically,
        "MatMulInteger" => single!(|b| matmul(b)),
        "ConvInteger" => single!(|b| conv(b)),
        _ => return None,
    })
}

/// The axis along which the scale varies, if it does.
fn scale_axis(b: &mut Builder) -> Result<usize> {
    b.refuse_flags(&["block_size"])?;
    let [x, scale] = b.inputs()?;
    if b.plan.shape(scale).iter().all(|&size| size == 1) { Ok(0) } else { b.axis(x, 1) }
}

fn quantise(b: &mut Builder) -> Result<Id> {
    let (low, high) = match b.output_element()? {
        Element::Uint8 => (0.0, u8::MAX.into()),
        Element::Int8 => (i8::MIN.into(), i8::MAX.into()),
        Element::Uint16 => (0.0, u16::MAX.into()),
        Element::Int16 => (i16::MIN.into(), i16::MAX.into()),
        element => return unsupported(format!("the type {element:?}")),
    };
    let (x, axis) = (b.input(0)?, scale_axis(b)?);
    let steps = b.with_input(Binary::Div, x, 1, axis)?;
    let steps = b.map(steps, &[Unary::Round])?;
    let levels = b.with_input(Binary::Add, steps, 2, axis)?;
    b.map(levels, &[Unary::Clip { low, high }])
}

fn dequantise(b: &mut Builder) -> Result<Id> {
    let (levels, axis) = (b.input(0)?, scale_axis(b)?);
    let steps = b.with_input(Binary::Sub, levels, 2, axis)?;
    b.with_input(Binary::Mul, steps, 1, axis)
}

fn quantise_dynamically(b: &mut Builder) -> Result<Vec<Id>> {
    let x = b.input(0)?;
    let mut extreme = |kind: Reduction, sign: f32| {
        let extreme = b.reduce(kind, x, 0..b.shape(x).len())?;
        let extreme = b.reshape(extreme, &[])?;
        b.map(extreme, &[Unary::times(sign), Unary::RELU])
    };
    let (below, above) = (extreme(Reduction::Min, -1.0)?, extreme(Reduction::Max, 1.0)?);
    let range = b.binary(Binary::Add, below, above)?;
    let scale = b.with_number(Binary::Div, range, 255.0)?;
    // An input of zeros gets the scale 1.
    let silent = b.with_number(Binary::Equal, scale, 0.0)?;
    let scale = b.binary(Binary::Add, scale, silent)?;
    let mut steps =
        |x: Id| b.binary(Binary::Div, x, scale).and_then(|steps| b.map(steps, &[Unary::Round]));
    let (zero, steps) = (steps(below)?, steps(x)?);
    let levels = b.binary(Binary::Add, steps, zero)?;
    Ok(vec![b.map(levels, &[BYTE])?, scale, zero])
}

/// An input less its zero point, which is the input two places on.
fn centred(b: &mut Builder, index: usize, axis: impl Fn(usize) -> usize) -> Result<Id> {
    let levels = b.input(index)?;
    b.with_input(Binary::Sub, levels, index + 2, axis(b.shape(levels).len()))
}

fn matmul(b: &mut Builder) -> Result<Id> {
    let x = centred(b, 0, |rank| rank.saturating_sub(2))?;
    let y = centred(b, 1, |rank| rank.saturating_sub(1))?;
    layers::matmul(b, x, y)
}

fn conv(b: &mut Builder) -> Result<Id> {
    let (x, weights) = (centred(b, 0, |_| 0)?, centred(b, 1, |_| 0)?);
    layers::conv(b, x, weights)
}
