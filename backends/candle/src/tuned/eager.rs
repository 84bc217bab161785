//! The tuned operators one call at a time, on rayon's current pool, for weights that change.

use candle_core::{Result, Tensor, bail};

use super::layer::Layer;
pub use super::sink::{PostOp, inverse};
use super::sink::{Sink, with_values};
use super::{elementwise, matmul, unfused};
use crate::kernels::runs::Merge;
use crate::plan::{Binary, Op, Reduction, Unary};

pub(super) fn sink(shape: &[usize]) -> Sink<'_> {
    Sink { shape, post_ops: &[], operands: &[], threads: rayon::current_num_threads() }
}

pub fn apply(op: &Op, inputs: &[Tensor]) -> Result<Tensor> {
    let shapes: Vec<_> = inputs.iter().map(Tensor::dims).collect();
    let Some(shape) = op.shape(&shapes) else { bail!("{op:?} cannot take {shapes:?}") };
    let (sink, x) = (sink(&shape), &inputs[0]);
    if let Op::Binary(kind) = *op
        && let Some((how, commutes)) = Merge::of(kind)
    {
        // The result gets the memory layout of the `lead` operand.
        let is_whole = |x: &Tensor| x.dims() == shape && !x.stride().contains(&0);
        let lead = usize::from(commutes && !is_whole(x) && is_whole(&inputs[1]));
        let operand = std::slice::from_ref(&inputs[1 - lead]);
        return chain(&inputs[lead].broadcast_as(shape)?, &[PostOp::With(how)], operand);
    }
    match *op {
        Op::Unary(function) => unary(function, x),
        Op::MatMul if inputs[1].rank() == 2 => linear(&sink, x, &inputs[1]),
        _ => unfused(op, &sink, inputs),
    }
}

fn linear(sink: &Sink, x: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let (depth, width) = weights.dims2()?;
    let product = |sink: &Sink, left: Tensor, transposed_right: Tensor| {
        matmul::linear(&Layer::new(transposed_right, None))?(sink, &[left])
    };
    match *x.dims() {
        // Only the right side is packed, which for so few rows would cost more than the product.
        [rows, _] if rows < width && 4 * rows <= depth => {
            product(&sink.plain(&[width, rows]), weights.t()?, x.clone())?.t()
        }
        _ => product(sink, x.clone(), weights.t()?),
    }
}

/// Passes `x` through the operators in one pass over memory. The operands broadcast to it.
pub fn chain(x: &Tensor, post_ops: &[PostOp], operands: &[Tensor]) -> Result<Tensor> {
    elementwise::copy(&Sink { post_ops, operands, ..sink(x.dims()) }, x)
}

pub fn unary(function: Unary, x: &Tensor) -> Result<Tensor> {
    chain(x, &[PostOp::Map(function)], &[])
}

pub fn binary(kind: Binary, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    apply(&Op::Binary(kind), &[a.clone(), b.clone()])
}

/// Keeps the axes, with size 1.
pub fn reduce(kind: Reduction, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    apply(&Op::Reduce { kind, axes: axes.to_vec() }, std::slice::from_ref(x))
}

pub fn contiguous(x: &Tensor) -> Result<Tensor> {
    elementwise::contiguous(&sink(x.dims()), x)
}

/// Lends the values, with no copy if they lie in that order.
pub fn with_row_major<T>(x: &Tensor, read: impl FnOnce(&[f32]) -> T) -> Result<T> {
    with_values(&[contiguous(x)?], |values| Ok(read(&values[0][..x.elem_count()])))
}

/// In row-major order.
pub fn values(x: &Tensor) -> Result<Vec<f32>> {
    with_row_major(x, <[f32]>::to_vec)
}
