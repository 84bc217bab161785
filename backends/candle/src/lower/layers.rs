//! Products, convolutions, pooling, reductions and normalisations.

use chorus_core::Result;
use chorus_graph::KernelGeometry;

use super::builder::{Builder, single};
use super::{Lowering, known, unsupported};
use crate::plan::{Binary, Id, Op, Reduction, Unary, Window, WindowAxis};

pub fn rule(op: &str) -> Option<Lowering> {
    Some(match op {
        "MatMul" => single!(|b| b.inputs().and_then(|[x, y]| matmul(b, x, y))),
        "Gemm" => single!(|b| gemm(b)),
        "Conv" => single!(|b| b
            .inputs()
            .and_then(|[x, weights]| conv(b, x, weights))
            .and_then(|y| b.with_input(Binary::Add, y, 2, 1))),
        "MaxPool" => single!(|b| pool(b, Op::MaxPool)),
        "AveragePool" => single!(|b| average_pool(b)),
        "GlobalAveragePool" => single!(|b| global_pool(b, Reduction::Mean)),
        "GlobalMaxPool" => single!(|b| global_pool(b, Reduction::Max)),
        "ReduceMean" => single!(|b| reduce(b, &[], Reduction::Mean, &[])),
        "ReduceSum" => single!(|b| reduce(b, &[], Reduction::Sum, &[])),
        "ReduceMax" => single!(|b| reduce(b, &[], Reduction::Max, &[])),
        "ReduceMin" => single!(|b| reduce(b, &[], Reduction::Min, &[])),
        "ReduceL1" => single!(|b| reduce(b, &[Unary::Abs], Reduction::Sum, &[])),
        "ReduceL2" => single!(|b| reduce(b, &[Unary::Square], Reduction::Sum, &[Unary::Sqrt])),
        "ReduceSumSquare" => single!(|b| reduce(b, &[Unary::Square], Reduction::Sum, &[])),
        "ReduceLogSumExp" => single!(|b| reduce_with(b, log_sum_exp)),
        "Softmax" => single!(|b| softmax(b)),
        "LogSoftmax" => single!(|b| log_softmax(b)),
        "BatchNormalization" => single!(|b| batch_norm(b)),
        "InstanceNormalization" => single!(|b| instance_norm(b)),
        "LayerNormalization" => single!(|b| layer_norm(b)),
        _ => return None,
    })
}

/// The layers that training runs differently.
pub fn training_rule(op: &str) -> Option<Lowering> {
    Some(match op {
        "BatchNormalization" => single!(|b| b.inputs::<5>().and_then(|inputs| b
            .plan
            .push(Op::BatchNorm { epsilon: b.float("epsilon", 1e-5) }, &inputs))),
        "Dropout" => single!(|b| dropout(b)),
        _ => return None,
    })
}

fn dropout(b: &mut Builder) -> Result<Id> {
    let (x, rate) = (b.input(0)?, b.number("ratio", 1, 0.5)?);
    b.plan.push(Op::Dropout { rate }, &[x])
}

/// NumPy's `matmul`, where a vector is a row on the left and a column on the right.
pub fn matmul(b: &mut Builder, mut x: Id, mut y: Id) -> Result<Id> {
    if let [depth] = b.shape(x)[..] {
        x = b.reshape(x, &[1, depth])?;
    }
    if let [depth] = b.shape(y)[..] {
        y = b.reshape(y, &[depth, 1])?;
    }
    let product = b.plan.push(Op::MatMul, &[x, y])?;
    b.reshape(product, &b.output_shape(0)?)
}

fn gemm(b: &mut Builder) -> Result<Id> {
    let [x, y] = b.inputs()?;
    let sides =
        [b.swap_axes(x, 0, b.flag("transA").into())?, b.swap_axes(y, 0, b.flag("transB").into())?];
    let product = b.plan.push(Op::MatMul, &sides)?;
    let product = b.map(product, &[Unary::times(b.float("alpha", 1.0))])?;
    let Some(bias) = b.optional(2)? else { return Ok(product) };
    let bias = b.map(bias, &[Unary::times(b.float("beta", 1.0))])?;
    b.binary(Binary::Add, product, bias)
}

/// The node's kernel geometry for height and width, and the same as a [`Window`].
fn window(b: &Builder) -> Result<([KernelGeometry; 2], Window)> {
    let shape = known(b.node.input(0).and_then(|name| b.graph.shape(name)), "input's shape")?;
    let (axes, sizes) = match known(b.graph.kernel_geometry(b.node), "kernel")?[..] {
        [across] => (
            [KernelGeometry { kernel: 1, stride: 1, dilation: 1, pads: (0, 0), output: 1 }, across],
            [1, shape[2]],
        ),
        [down, across] => ([down, across], [shape[2], shape[3]]),
        ref axes => return unsupported(format!("a kernel of {} axes", axes.len())),
    };
    let window = [0, 1].map(|axis| {
        let KernelGeometry { kernel, stride, dilation, pads: (before, _), .. } = axes[axis];
        let after = axes[axis].padding_after(sizes[axis]);
        WindowAxis { kernel, stride, dilation: dilation.max(1), before, after }
    });
    Ok((axes, window))
}

pub fn conv(b: &mut Builder, x: Id, weights: Id) -> Result<Id> {
    let groups = known(usize::try_from(b.node.int("group").unwrap_or(1)).ok(), "group")?;
    b.plan.push(Op::Conv { window: window(b)?.1, groups }, &[x, weights])
}

fn pool(b: &mut Builder, op: fn(Window) -> Op) -> Result<Id> {
    let (x, (_, window)) = (b.input(0)?, window(b)?);
    if window.iter().any(|slide| slide.span() != slide.kernel) {
        return unsupported("the attribute `dilations`");
    }
    b.plan.push(op(window), &[x])
}

fn average_pool(b: &mut Builder) -> Result<Id> {
    let (x, means, (axes, window)) = (b.input(0)?, pool(b, Op::MeanPool)?, window(b)?);
    let [.., height, width] = known(crate::plan::planar(b.plan.shape(x)), "input's shape")?;
    // Those means count all padding. These factors take out what should not count.
    let [down, across] = [(0, height), (1, width)].map(|(axis, size)| {
        let (slide, (before, after)) = (window[axis], axes[axis].pads);
        let (slide, size) = if b.flag("count_include_pad") {
            (WindowAxis { before: 0, ..slide }, before + size + after)
        } else {
            (slide, size)
        };
        (0..axes[axis].output)
            .map(|place| slide.kernel as f32 / slide.inside(place, size).1.len().max(1) as f32)
            .collect::<Vec<_>>()
    });
    let factors =
        down.iter().flat_map(|down| across.iter().map(move |across| down * across)).collect();
    let factors = b.constant(&b.shape(means)[2..], factors)?;
    b.binary(Binary::Mul, means, factors)
}

fn global_pool(b: &mut Builder, kind: Reduction) -> Result<Id> {
    let x = b.input(0)?;
    b.reduce(kind, x, 2..b.shape(x).len())
}

fn reduce_with(
    b: &mut Builder,
    reduce: impl FnOnce(&mut Builder, Id, &[usize]) -> Result<Id>,
) -> Result<Id> {
    let (x, axes) = (b.input(0)?, known(b.graph.reduced_axes(b.node), "axes")?);
    let reduced = reduce(b, x, &axes)?;
    b.reshape(reduced, &b.output_shape(0)?)
}

fn reduce(b: &mut Builder, before: &[Unary], kind: Reduction, after: &[Unary]) -> Result<Id> {
    reduce_with(b, |b, x, axes| {
        let terms = b.map(x, before)?;
        let reduced = b.reduce(kind, terms, axes.to_vec())?;
        b.map(reduced, after)
    })
}

fn log_sum_exp(b: &mut Builder, x: Id, axes: &[usize]) -> Result<Id> {
    let largest = b.reduce(Reduction::Max, x, axes.to_vec())?;
    let shifted = b.binary(Binary::Sub, x, largest)?;
    let terms = b.map(shifted, &[Unary::Exp])?;
    let sum = b.reduce(Reduction::Sum, terms, axes.to_vec())?;
    let logarithm = b.map(sum, &[Unary::Log])?;
    b.binary(Binary::Add, logarithm, largest)
}

/// Before opset 13, a softmax covers every axis from the named one on.
fn softmax_axes(b: &Builder, x: Id) -> Result<Vec<usize>> {
    Ok(if b.graph.opset < 13 {
        (b.axis(x, 1)?..b.shape(x).len()).collect()
    } else {
        vec![b.axis(x, -1)?]
    })
}

fn softmax(b: &mut Builder) -> Result<Id> {
    let x = b.input(0)?;
    let [axis] = softmax_axes(b, x)?[..] else {
        return log_softmax(b).and_then(|logarithms| b.map(logarithms, &[Unary::Exp]));
    };
    let last = b.shape(x).len() - 1;
    let rows = b.swap_axes(x, axis, last)?;
    let shares = b.plan.push(Op::Softmax, &[rows])?;
    b.swap_axes(shares, axis, last)
}

fn log_softmax(b: &mut Builder) -> Result<Id> {
    let x = b.input(0)?;
    let total = log_sum_exp(b, x, &softmax_axes(b, x)?)?;
    b.binary(Binary::Sub, x, total)
}

fn batch_norm(b: &mut Builder) -> Result<Id> {
    b.refuse_flags(&["training_mode"])?;
    let [x, gain, _, _, variance] = b.inputs()?;
    let deviation = b.map(variance, &[Unary::plus(b.float("epsilon", 1e-5)), Unary::Sqrt])?;
    let scale = b.binary(Binary::Div, gain, deviation)?;
    let (scale, centred) = (b.along(scale, x, 1)?, b.with_input(Binary::Sub, x, 3, 1)?);
    let scaled = b.binary(Binary::Mul, centred, scale)?;
    b.with_input(Binary::Add, scaled, 2, 1)
}

/// Normalises over the axes from `axis` on, and applies a scale and a shift that broadcast to those.
fn normalise(
    b: &mut Builder,
    x: Id,
    axis: usize,
    scale: Option<Id>,
    shift: Option<Id>,
) -> Result<Id> {
    let shape = b.shape(x);
    let (outer, inner) = known(shape.split_at_checked(axis), "axis")?;
    let width = inner.iter().product();
    let mut list = |given: Option<Id>, default: f32| match given {
        Some(given) => b
            .plan
            .push(Op::Expand([&vec![1; axis], inner].concat()), &[given])
            .and_then(|whole| b.reshape(whole, &[width])),
        None => b.filled(&[width], default),
    };
    let (scale, shift) = (list(scale, 1.0)?, list(shift, 0.0)?);
    let rows = b.reshape(x, &[outer, &[width]].concat())?;
    let normalised =
        b.plan.push(Op::LayerNorm { epsilon: b.float("epsilon", 1e-5) }, &[rows, scale, shift])?;
    b.reshape(normalised, &shape)
}

fn layer_norm(b: &mut Builder) -> Result<Id> {
    let ([x, scale], shift) = (b.inputs()?, b.optional(2)?);
    normalise(b, x, b.axis(x, -1)?, Some(scale), shift)
}

fn instance_norm(b: &mut Builder) -> Result<Id> {
    let x = b.input(0)?;
    let normalised = normalise(b, x, 2, None, None)?;
    let scaled = b.with_input(Binary::Mul, normalised, 1, 1)?;
    b.with_input(Binary::Add, scaled, 2, 1)
}
