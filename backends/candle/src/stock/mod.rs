//! Each operator as a program on candle would write it, with candle's own operators only.

mod recurrent;
mod windows;

use candle_core::{Device, Result, Tensor, bail};

use crate::plan::{Binary, Op, Plan, Reduction, Step, Unary};
use crate::program::{Operator, Program};

pub fn compile(plan: &Plan, device: &Device) -> Result<Program> {
    let steps = plan.steps.iter().cloned().map(|Step { op, inputs, output }| Step {
        op: Box::new(move |inputs: &[Tensor]| apply(&op, inputs)) as Operator,
        inputs,
        output,
    });
    Program::new(plan, steps.collect(), device)
}

/// The inputs' shapes must fit the operator.
pub fn apply(op: &Op, inputs: &[Tensor]) -> Result<Tensor> {
    let x = &inputs[0];
    match op {
        Op::Unary(function) => unary(*function, x),
        Op::Binary(kind) => binary(*kind, x, &inputs[1]),
        Op::Where => {
            let shape = inputs[1..].iter().try_fold(x.shape().clone(), |shape, other| {
                shape.broadcast_shape_binary_op(other.shape(), "where")
            })?;
            x.ne(0.0)?
                .broadcast_as(&shape)?
                .where_cond(&inputs[1].broadcast_as(&shape)?, &inputs[2].broadcast_as(&shape)?)
        }
        Op::Reshape(shape) => view(x, shape)?.map_or_else(|| x.reshape(&shape[..]), Ok),
        Op::Permute(order) => x.permute(&order[..]),
        Op::Expand(shape) => x.broadcast_as(&shape[..]),
        Op::Narrow { axis, start, length } => x.narrow(*axis, *start, *length),
        Op::Select { axis, indices } => select(x, *axis, indices),
        Op::Concat { axis } => Tensor::cat(inputs, *axis),
        Op::Reduce { kind, axes } => reduce(*kind, x, axes),
        Op::Softmax => candle_nn::ops::softmax_last_dim(&x.contiguous()?),
        Op::LayerNorm { epsilon } => {
            // candle takes the variance as a difference of squares, which can be negative unless the row is centred.
            let x = x.contiguous()?;
            let centred = x.broadcast_sub(&x.mean_keepdim(x.rank() - 1)?)?;
            let (scale, shift) = (inputs[1].contiguous()?, inputs[2].contiguous()?);
            candle_nn::ops::layer_norm(&centred, &scale, &shift, *epsilon)
        }
        Op::MatMul => matmul(x, &inputs[1]),
        Op::Conv { window, groups } => windows::conv(x, &inputs[1], window, *groups),
        Op::MaxPool(window) => {
            windows::pool(x, window, f32::NEG_INFINITY, Tensor::max_pool2d_with_stride)
        }
        Op::MeanPool(window) => windows::pool(x, window, 0.0, Tensor::avg_pool2d_with_stride),
        Op::Lstm { reverse } => recurrent::lstm(inputs, *reverse),
        Op::Gru { reverse } => recurrent::gru(inputs, *reverse),
        Op::BatchNorm { .. } | Op::Dropout { .. } => bail!("{op:?} is a step of training"),
    }
}

fn unary(function: Unary, x: &Tensor) -> Result<Tensor> {
    match function {
        Unary::Affine { scale, shift } => x.affine(scale.into(), shift.into()),
        Unary::RELU => x.relu(),
        Unary::Clip { low, high } => x.clamp(low, high),
        Unary::LeakyRelu(slope) => candle_nn::ops::leaky_relu(x, slope.into()),
        Unary::Elu(alpha) => x.elu(alpha.into()),
        Unary::Sigmoid => candle_nn::ops::sigmoid(x),
        Unary::Silu => x.silu(),
        Unary::Tanh => x.tanh(),
        Unary::Erf => x.erf(),
        Unary::Gelu => x.gelu_erf(),
        Unary::GeluTanh => x.gelu(),
        Unary::Exp => x.exp(),
        Unary::Log => x.log(),
        Unary::Sqrt => x.sqrt(),
        Unary::Square => x.sqr(),
        Unary::Power(exponent) => x.powf(exponent.into()),
        Unary::Reciprocal => x.recip(),
        Unary::Abs => x.abs(),
        Unary::Floor => x.floor(),
        Unary::Ceil => x.ceil(),
        Unary::Round => {
            // candle rounds halves away from zero.
            let rounded = x.round()?;
            (&rounded - x)?.abs()?.eq(0.5)?.where_cond(&((x * 0.5)?.round()? * 2.0)?, &rounded)
        }
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::ZeroNan => x.ne(x)?.where_cond(&x.zeros_like()?, x),
    }
}

fn binary(kind: Binary, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    match kind {
        Binary::Add => a.broadcast_add(b),
        Binary::Sub => a.broadcast_sub(b),
        Binary::Mul => a.broadcast_mul(b),
        Binary::Div => a.broadcast_div(b),
        Binary::Max => a.broadcast_maximum(b),
        Binary::Min => a.broadcast_minimum(b),
        Binary::Equal => a.broadcast_eq(b)?.to_dtype(a.dtype()),
        Binary::NotEqual => a.broadcast_ne(b)?.to_dtype(a.dtype()),
        Binary::Less => a.broadcast_lt(b)?.to_dtype(a.dtype()),
        Binary::LessOrEqual => a.broadcast_le(b)?.to_dtype(a.dtype()),
    }
}

/// The tensor in another shape, if that takes no copy.
pub fn view(x: &Tensor, shape: &[usize]) -> Result<Option<Tensor>> {
    if x.is_contiguous() {
        return x.reshape(shape).map(Some);
    }
    if !x.dims().iter().filter(|&&size| size != 1).eq(shape.iter().filter(|&&size| size != 1)) {
        return Ok(None);
    }
    let bare = (0..x.rank()).rev().try_fold(x.clone(), |x, axis| x.squeeze(axis))?;
    (0..shape.len())
        .filter(|&axis| shape[axis] == 1)
        .try_fold(bare, |x, axis| x.unsqueeze(axis))
        .map(Some)
}

fn select(x: &Tensor, axis: usize, indices: &[u32]) -> Result<Tensor> {
    x.contiguous()?.index_select(&Tensor::new(indices, x.device())?, axis)
}

pub fn reduce(kind: Reduction, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    match kind {
        Reduction::Sum => x.sum_keepdim(axes),
        Reduction::Mean => x.mean_keepdim(axes),
        Reduction::Max => axes.iter().try_fold(x.clone(), |x, &axis| x.max_keepdim(axis)),
        Reduction::Min => axes.iter().try_fold(x.clone(), |x, &axis| x.min_keepdim(axis)),
    }
}

fn matmul(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    // candle reads a transposed matrix in place, but not every other view.
    let readable = |x: &Tensor| if x.t()?.is_contiguous() { Ok(x.clone()) } else { x.contiguous() };
    if b.rank() == 2 {
        return a.contiguous()?.broadcast_matmul(&readable(b)?);
    }
    if a.rank() > 4 || b.rank() > 4 {
        // candle strides over two batch axes at most.
        let shape = Op::MatMul.shape(&[a.dims(), b.dims()]).unwrap_or_default();
        let batch = &shape[..shape.len().saturating_sub(2)];
        let stack = |x: &Tensor| {
            x.broadcast_as([batch, &x.dims()[x.rank() - 2..]].concat())?
                .flatten_to(batch.len() - 1)?
                .contiguous()
        };
        return stack(a)?.matmul(&stack(b)?)?.reshape(&shape[..]);
    }
    readable(a)?.broadcast_matmul(&readable(b)?)
}
