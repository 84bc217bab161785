//! Each operator's gradient, written with the operators that inference has.

use candle_core::{Device, Result, Tensor, bail};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{
    BackwardContext, Differentiable, ForwardContext, Gradients, Saves, norm, recurrent, windows,
};
use crate::kernels::math::has_derivative;
use crate::kernels::runs::Merge;
use crate::plan::Binary::{Add, Div, Equal, Mul, Sub};
use crate::plan::{Op, Reduction, Unary};
use crate::tuned::eager::PostOp::{Derivative, Map, With};
use crate::tuned::eager::{apply, binary, chain, contiguous, inverse, reduce, unary};

pub fn of(op: &Op) -> Box<dyn Differentiable> {
    match *op {
        Op::BatchNorm { epsilon } => Box::new(norm::BatchNorm::new(epsilon)),
        Op::Dropout { rate } => Box::new(Dropout { rate, factors: None }),
        Op::Lstm { reverse } => Box::new(recurrent::Lstm::new(reverse)),
        _ => Box::new(op.clone()),
    }
}

/// An operator whose gradient follows from its inputs and its output.
impl Differentiable for Op {
    fn forward(&mut self, inputs: &[Tensor], _: &mut ForwardContext) -> Result<Tensor> {
        apply(self, inputs)
    }

    fn saves(&self) -> Saves {
        match self {
            _ if self.is_movement() => Saves::Nothing,
            Op::Unary(Unary::Affine { .. }) | Op::Binary(Add | Sub) | Op::MeanPool(_) => {
                Saves::Nothing
            }
            Op::Reduce { kind: Reduction::Sum | Reduction::Mean, .. } => Saves::Nothing,
            Op::Softmax => Saves::Output,
            Op::Binary(Div) | Op::Reduce { .. } | Op::MaxPool(_) => Saves::Both,
            _ => Saves::Inputs,
        }
    }

    fn backward(&mut self, context: BackwardContext) -> Result<Gradients> {
        let BackwardContext { inputs, gradient, wanted, .. } = context;
        if let Op::LayerNorm { epsilon } = *self {
            return norm::layer_norm(inputs, gradient, epsilon);
        }
        let of_input = |index| sum_to(&input_gradient(self, index, context)?, inputs[index].dims());
        (0..inputs.len()).map(|index| wanted[index].then(|| of_input(index)).transpose()).collect()
    }
}

/// The gradient of one input, as it was after any broadcasting.
fn input_gradient(op: &Op, index: usize, context: BackwardContext) -> Result<Tensor> {
    let BackwardContext { inputs, output, gradient, .. } = context;
    let x = &inputs[index];
    match (op, index) {
        (&Op::Unary(Unary::Affine { scale, .. }), _) => unary(Unary::times(scale), gradient),
        (&Op::Unary(function), _) if has_derivative(function) => {
            chain(x, &[Derivative(function), With(Merge::Mul)], std::slice::from_ref(gradient))
        }
        (Op::Binary(Add), _) | (Op::Binary(Sub) | Op::Expand(_), 0) => Ok(gradient.clone()),
        (Op::Binary(Sub), _) => unary(Unary::times(-1.0), gradient),
        (Op::Binary(Mul), _) => binary(Mul, gradient, &inputs[1 - index]),
        (Op::Binary(Div), 0) => binary(Div, gradient, &inputs[1]),
        (Op::Binary(Div), _) => {
            let post_ops = [With(Merge::Mul), With(Merge::Div), Map(Unary::times(-1.0))];
            chain(gradient, &post_ops, &[output.clone(), x.clone()])
        }
        (Op::Reshape(_), _) => {
            apply(&Op::Reshape(x.dims().to_vec()), std::slice::from_ref(gradient))
        }
        (Op::Permute(order), _) => gradient.permute(inverse(order)),
        (&Op::Narrow { axis, start, length }, _) => {
            contiguous(gradient)?.pad_with_zeros(axis, start, x.dims()[axis] - start - length)
        }
        (Op::Select { axis, indices }, _) => {
            let zeros = Tensor::zeros(x.shape(), x.dtype(), x.device())?;
            zeros.index_add(&Tensor::new(&indices[..], x.device())?, &contiguous(gradient)?, *axis)
        }
        (&Op::Concat { axis }, _) => {
            let start = inputs[..index].iter().map(|part| part.dims()[axis]).sum();
            gradient.narrow(axis, start, x.dims()[axis])
        }
        (Op::Reduce { kind, axes }, _) => reduction_gradient(*kind, axes, context),
        (Op::Softmax, _) => {
            let expected =
                reduce(Reduction::Sum, &binary(Mul, output, gradient)?, &[x.rank() - 1])?;
            chain(gradient, &[With(Merge::Sub), With(Merge::Mul)], &[expected, output.clone()])
        }
        (Op::MatMul, 0) => apply(op, &[gradient.clone(), inputs[1].t()?]),
        (Op::MatMul, _) => right_factor(&inputs[0], x, gradient),
        (Op::Conv { window, groups }, 0) => windows::conv_input(window, *groups, context),
        (Op::Conv { window, groups }, _) => windows::conv_weights(window, *groups, context),
        (Op::MaxPool(window), _) => windows::max_pool(x, output, gradient, window),
        (Op::MeanPool(window), _) => windows::mean_pool(x, gradient, window),
        _ => bail!("{op:?} has no gradient"),
    }
}

/// Undoes broadcasting.
pub fn sum_to(gradient: &Tensor, shape: &[usize]) -> Result<Tensor> {
    if gradient.dims() == shape {
        return Ok(gradient.clone());
    }
    let added = gradient.rank() - shape.len();
    let axes: Vec<_> =
        (0..gradient.rank()).filter(|&axis| axis < added || shape[axis - added] == 1).collect();
    apply(&Op::Reshape(shape.to_vec()), &[reduce(Reduction::Sum, gradient, &axes)?])
}

fn reduction_gradient(kind: Reduction, axes: &[usize], context: BackwardContext) -> Result<Tensor> {
    let BackwardContext { inputs, output, gradient, .. } = context;
    let x = &inputs[0];
    match kind {
        Reduction::Sum => gradient.broadcast_as(x.shape()),
        Reduction::Mean => {
            unary(Unary::times(output.elem_count() as f32 / x.elem_count() as f32), gradient)?
                .broadcast_as(x.shape())
        }
        // Equal extremes share the gradient, as in PyTorch's `amax`.
        Reduction::Max | Reduction::Min => {
            let hits = binary(Equal, x, output)?;
            binary(Mul, &hits, &binary(Div, gradient, &reduce(Reduction::Sum, &hits, axes)?)?)
        }
    }
}

/// The gradient of `right` in `left * right`.
pub fn right_factor(left: &Tensor, right: &Tensor, gradient: &Tensor) -> Result<Tensor> {
    if right.rank() > 2 {
        return apply(&Op::MatMul, &[left.t()?, gradient.clone()]);
    }
    // One product sums over every leading axis.
    let (left, gradient) = (
        contiguous(left)?.flatten_to(left.rank() - 2)?,
        contiguous(gradient)?.flatten_to(left.rank() - 2)?,
    );
    // A layer's weights are a transposed view, and their gradient is wanted in the same layout.
    if right.t()?.is_contiguous() {
        return apply(&Op::MatMul, &[gradient.t()?, left])?.t();
    }
    apply(&Op::MatMul, &[left.t()?, gradient])
}

struct Dropout {
    rate: f32,
    factors: Option<Tensor>,
}

impl Differentiable for Dropout {
    fn forward(&mut self, inputs: &[Tensor], context: &mut ForwardContext) -> Result<Tensor> {
        let (x, mut random) = (&inputs[0], Xoshiro256PlusPlus::seed_from_u64(context.seed.0));
        let factor = |_| f32::from(random.random::<f32>() >= self.rate) / (1.0 - self.rate);
        let factors =
            Tensor::from_vec((0..x.elem_count()).map(factor).collect(), x.shape(), &Device::Cpu)?;
        binary(Mul, x, self.factors.insert(factors))
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }

    fn backward(&mut self, BackwardContext { gradient, .. }: BackwardContext) -> Result<Gradients> {
        Ok(vec![self.factors.take().map(|factors| binary(Mul, gradient, &factors)).transpose()?])
    }
}
