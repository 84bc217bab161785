//! Layer normalisation, and batch normalisation outside a fused block.

use candle_core::{Result, Tensor, bail};

use super::rules::sum_to;
use super::{BackwardContext, Differentiable, ForwardContext, Gradients, Saves};
use crate::kernels::runs::Merge::{Add, Mul, Sub};
use crate::plan::{Binary, Reduction, Unary};
use crate::tuned::eager::PostOp::{Map, With};
use crate::tuned::eager::{binary, chain, reduce, unary, values};

/// The mean and the variance over some axes, which are kept.
fn moments(x: &Tensor, axes: &[usize]) -> Result<[Tensor; 2]> {
    let mean = reduce(Reduction::Mean, x, axes)?;
    let squares = chain(x, &[With(Sub), Map(Unary::Square)], std::slice::from_ref(&mean))?;
    Ok([mean, reduce(Reduction::Mean, &squares, axes)?])
}

/// The reciprocal of the standard deviation.
fn factor(variance: &Tensor, epsilon: f32) -> Result<Tensor> {
    chain(variance, &[Map(Unary::plus(epsilon)), Map(Unary::Sqrt), Map(Unary::Reciprocal)], &[])
}

/// The gradients of the values, the gain and the shift. `axes` are those that the mean and the
/// variance were taken over, unless these are constants.
fn gradients(
    x: &Tensor,
    gain: &Tensor,
    [mean, factor]: [Tensor; 2],
    axes: Option<&[usize]>,
    gradient: &Tensor,
) -> Result<[Tensor; 3]> {
    let standard = chain(x, &[With(Sub), With(Mul)], &[mean, factor.clone()])?;
    let products = binary(Binary::Mul, &standard, gradient)?;
    let (of_gain, of_shift) = (sum_to(&products, gain.dims())?, sum_to(gradient, gain.dims())?);
    let Some(axes) = axes else {
        return Ok([
            binary(Binary::Mul, gradient, &binary(Binary::Mul, gain, &factor)?)?,
            of_gain,
            of_shift,
        ]);
    };
    let scaled = binary(Binary::Mul, gradient, gain)?;
    let along = reduce(Reduction::Mean, &binary(Binary::Mul, &products, gain)?, axes)?;
    let operands = [
        unary(Unary::times(-1.0), &along)?,
        reduce(Reduction::Mean, &scaled, axes)?,
        scaled,
        factor,
    ];
    Ok([
        chain(&standard, &[With(Mul), With(Sub), With(Add), With(Mul)], &operands)?,
        of_gain,
        of_shift,
    ])
}

pub fn layer_norm(inputs: &[Tensor], gradient: &Tensor, epsilon: f32) -> Result<Gradients> {
    let (x, axes) = (&inputs[0], [inputs[0].rank() - 1]);
    let [mean, variance] = moments(x, &axes)?;
    Ok(gradients(x, &inputs[1], [mean, factor(&variance, epsilon)?], Some(&axes), gradient)?
        .map(Some)
        .into())
}

pub struct BatchNorm {
    epsilon: f32,
    /// The latest mean and factor, and the axes that they were taken over if they are the batch's.
    used: Option<([Tensor; 2], Option<Vec<usize>>)>,
}

impl BatchNorm {
    pub fn new(epsilon: f32) -> Self {
        Self { epsilon, used: None }
    }
}

/// Shapes an input so that it runs along the channels of the first one.
fn by_channel(inputs: &[Tensor], index: usize) -> Result<Tensor> {
    let mut shape = vec![1; inputs[0].rank()];
    shape[1] = inputs[index].elem_count();
    inputs[index].reshape(shape)
}

impl Differentiable for BatchNorm {
    fn forward(&mut self, inputs: &[Tensor], context: &mut ForwardContext) -> Result<Tensor> {
        let x = &inputs[0];
        let axes = context
            .is_updated(3)
            .then(|| (0..x.rank()).filter(|&axis| axis != 1).collect::<Vec<_>>());
        let [mean, variance] = match &axes {
            Some(axes) => moments(x, axes)?,
            None => [by_channel(inputs, 3)?, by_channel(inputs, 4)?],
        };
        if axes.is_some() {
            let count = (x.elem_count() / mean.elem_count()) as f32;
            context.observe(
                3,
                [values(&mean)?, values(&unary(Unary::times(count / (count - 1.0)), &variance)?)?],
            );
        }
        let factor = factor(&variance, self.epsilon)?;
        let operands = [
            mean.clone(),
            binary(Binary::Mul, &factor, &by_channel(inputs, 1)?)?,
            by_channel(inputs, 2)?,
        ];
        self.used = Some(([mean, factor], axes));
        chain(x, &[With(Sub), With(Mul), With(Add)], &operands)
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }

    fn backward(
        &mut self,
        BackwardContext { inputs, gradient, .. }: BackwardContext,
    ) -> Result<Gradients> {
        let Some((used, axes)) = self.used.take() else {
            bail!("a backward pass follows a forward pass")
        };
        let [x, gain, shift] =
            gradients(&inputs[0], &by_channel(inputs, 1)?, used, axes.as_deref(), gradient)?;
        Ok(vec![Some(x), Some(gain.flatten_all()?), Some(shift.flatten_all()?)])
    }
}
