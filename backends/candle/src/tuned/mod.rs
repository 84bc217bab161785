//! The same plan with fused steps and our own operators.
//!
//! Values stay candle tensors in ONNX's order of axes. An operator that wants channels last gives
//! a permuted view of its result, so the next one finds its layout ready, and no pass plans layouts.

pub mod conv;
pub mod eager;
mod elementwise;
mod fuse;
mod layer;
pub mod matmul;
mod recurrent;
mod sink;
#[cfg(test)]
mod tests;
mod winograd;

use candle_core::{Device, Result, Tensor, bail};

use crate::kernels::slide::Filter;
use crate::plan::{Id, Op, Plan, Step};
use crate::program::{Operator, Program};
use crate::stock;
use fuse::{Group, Producer};
use layer::Layer;
use sink::Sink;

type Kernel = Box<dyn Fn(&Sink, &[Tensor]) -> Result<Tensor> + Send + Sync>;

/// With one thread the program never enters a rayon pool. With more, run it in a pool of that size.
pub fn compile(plan: &Plan, threads: usize) -> Result<Program> {
    let steps = fuse::fuse(plan)?.into_iter().map(
        |(output, Group { producer, mut inputs, post_ops, operands })| {
            let kernel: Kernel = match producer {
                Producer::Copy => Box::new(|sink, inputs| elementwise::copy(sink, &inputs[0])),
                Producer::Attention(attention) => {
                    Box::new(move |sink, inputs| matmul::products(sink, inputs, Some(&attention)))
                }
                Producer::Layer(layer) => match layer.conv {
                    Some((window, _)) if inputs.len() == 2 => {
                        conv::gated(&layer, plan.shape(inputs[0]), window)?
                    }
                    Some((window, groups)) => {
                        conv::conv(&layer, plan.shape(inputs[0]), window, groups)?
                    }
                    None => matmul::linear(&layer)?,
                },
                Producer::Op(op) => single(plan, op, &mut inputs)?,
            };
            let (shape, count) = (plan.shape(output).to_vec(), inputs.len());
            let op: Operator = Box::new(move |inputs| {
                let (inputs, operands) = inputs.split_at(count);
                kernel(&Sink { shape: &shape, post_ops: &post_ops, operands, threads }, inputs)
            });
            Ok(Step { op, inputs: [inputs, operands].concat(), output })
        },
    );
    Program::new(plan, steps.collect::<Result<_>>()?, &Device::Cpu)
}

/// Removes from `inputs` the constants that it builds into the kernel.
fn single(plan: &Plan, op: Op, inputs: &mut Vec<Id>) -> Result<Kernel> {
    let mut take_weights = |index: usize| match &plan.values[inputs.remove(index)].constant {
        Some(weights) => Ok(weights),
        None => bail!("a recurrent layer's weights depend on the input"),
    };
    Ok(match op {
        Op::Lstm { reverse } => recurrent::layer(take_weights(1)?, None, reverse)?,
        Op::Gru { reverse } => recurrent::layer(take_weights(1)?, Some(take_weights(2)?), reverse)?,
        _ => Box::new(move |sink, inputs| unfused(&op, sink, inputs)),
    })
}

/// An operator with nothing prepared in advance.
fn unfused(op: &Op, sink: &Sink, inputs: &[Tensor]) -> Result<Tensor> {
    let x = &inputs[0];
    match *op {
        Op::Reshape(_) => elementwise::reshape(sink, x),
        Op::Concat { axis } => elementwise::concat(sink, inputs, axis),
        Op::Reduce { kind, ref axes } => elementwise::reduce(sink, x, kind, axes),
        Op::Softmax => elementwise::softmax(sink, x),
        Op::LayerNorm { epsilon } => elementwise::layer_norm(sink, inputs, epsilon),
        Op::MatMul => matmul::products(sink, inputs, None),
        // These weights are not constant, so each call packs them.
        Op::Conv { window, groups } => {
            let layer = Layer::new(inputs[1].clone(), None);
            conv::conv(&layer, x.dims(), window, groups)?(sink, inputs)
        }
        Op::MaxPool(window) => conv::per_channel(Filter::Max, window)(sink, inputs),
        Op::MeanPool(window) => conv::mean_pool(window, x.dims()[1])(sink, inputs),
        _ => stock::apply(op, inputs),
    }
}
