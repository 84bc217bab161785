//! The custom operator that every tuned kernel runs in. It shares blocks of the result among
//! threads, and applies the fused element-wise steps to each block while that is in cache.

use std::cmp::Reverse;
use std::mem::MaybeUninit;

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Storage, Tensor, bail};
use rayon::prelude::*;

use crate::kernels::math;
use crate::kernels::product::BLOCK_ROWS;
use crate::kernels::runs::{self, Merge, Runs};
use crate::plan::Unary;

/// Floats that stay in the first-level cache from one element-wise operator to the next.
pub const CHUNK: usize = 2048;

/// Multiply-adds below which waking another thread costs more than it saves.
const PARALLEL_WORK: usize = 2_000_000;

/// About the time that moving a value through memory takes, in multiply-adds.
const MOVE_COST: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PostOp {
    Map(Unary),
    /// The function's derivative.
    Derivative(Unary),
    /// A binary operator, whose right side is the next operand.
    With(Merge),
}

/// Fills a block, given the input's values and the index of the block's first element.
pub type Work<'a, Value = f32> = &'a (dyn Fn(&[f32], usize, &mut [Value]) + Sync);

/// How a kernel's result is laid out and divided.
pub struct Partition<'a> {
    /// The axes from the slowest to the fastest in memory.
    pub order: &'a [usize],
    pub length: usize,
    /// Multiply-adds for each element.
    pub cost: usize,
}

/// Where a kernel writes its result, with the element-wise operators to apply on the way.
pub struct Sink<'a> {
    pub shape: &'a [usize],
    pub post_ops: &'a [PostOp],
    pub operands: &'a [Tensor],
    /// Above 1, the caller is in a rayon pool of that size.
    pub threads: usize,
}

impl Sink<'_> {
    /// The result is a view with the sink's shape, so layouts pass from step to step as strides.
    /// Each block starts as zeros.
    pub fn fill(&self, input: &Tensor, partition: Partition, work: Work) -> Result<Tensor> {
        let clear_first: Work<MaybeUninit<f32>> = &|data, first, block| {
            block.fill(MaybeUninit::new(0.0));
            // SAFETY: it has just been cleared.
            work(data, first, unsafe { block.assume_init_mut() });
        };
        // SAFETY: `clear_first` writes the whole block.
        unsafe { self.overwrite(input, partition, clear_first) }
    }

    /// As [`Sink::fill`], without the clearing, which takes a tenth of EfficientNet's time.
    ///
    /// # Safety
    /// `work` writes every element of its block.
    pub unsafe fn overwrite(
        &self,
        input: &Tensor,
        partition: Partition,
        work: Work<MaybeUninit<f32>>,
    ) -> Result<Tensor> {
        let order = partition.order;
        let operands =
            self.operands.iter().map(|operand| operand.broadcast_as(self.shape)?.permute(order));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        input
            .apply_op1_no_bwd(&Fill { sink: self, operands, partition, work })?
            .permute(inverse(order))
    }

    /// The same sink, for an intermediate result.
    pub fn plain<'a>(&self, shape: &'a [usize]) -> Sink<'a> {
        Sink { shape, post_ops: &[], operands: &[], threads: self.threads }
    }

    /// Cuts the rows of a product into even blocks of whole tiles.
    pub fn block_rows(&self, rows: usize) -> usize {
        rows.div_ceil(rows.div_ceil(BLOCK_ROWS).next_multiple_of(self.threads)).next_multiple_of(8)
    }

    pub fn row_major(&self) -> Vec<usize> {
        (0..self.shape.len()).collect()
    }
}

/// The axes from the slowest to the fastest in memory. Broadcast and unit axes count as slowest.
pub fn memory_order(x: &Tensor) -> Vec<usize> {
    let mut order: Vec<usize> = (0..x.rank()).collect();
    let is_repeated = |axis: usize| x.dims()[axis] == 1 || x.stride()[axis] == 0;
    order.sort_by_key(|&axis| {
        Reverse(if is_repeated(axis) { usize::MAX } else { x.stride()[axis] })
    });
    order
}

pub fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &axis)| inverse[axis] = place);
    inverse
}

/// Lends each tensor's storage, from its first element on.
pub fn with_values<T>(tensors: &[Tensor], read: impl FnOnce(&[&[f32]]) -> Result<T>) -> Result<T> {
    let guards: Vec<_> = tensors.iter().map(Tensor::storage_and_layout).collect();
    let values = guards.iter().map(|(storage, layout)| match &**storage {
        Storage::Cpu(storage) => Ok(&storage.as_slice::<f32>()?[layout.start_offset()..]),
        _ => bail!("the tuned operators run on the CPU"),
    });
    read(&values.collect::<Result<Vec<_>>>()?)
}

struct Fill<'a> {
    sink: &'a Sink<'a>,
    operands: Vec<Tensor>,
    partition: Partition<'a>,
    work: Work<'a, MaybeUninit<f32>>,
}

impl CustomOp1 for Fill<'_> {
    fn name(&self) -> &'static str {
        "chorus-tuned"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (&Sink { shape, post_ops, threads, .. }, Partition { order, length, cost }, work) =
            (self.sink, &self.partition, self.work);
        let input = &storage.as_slice::<f32>()?[layout.start_offset()..];
        let shape = Shape::from(order.iter().map(|&axis| shape[axis]).collect::<Vec<_>>());
        let runs: Vec<_> = self
            .operands
            .iter()
            .map(|operand| Runs::new(operand.dims(), operand.stride()))
            .collect();
        with_values(&self.operands, |operands| {
            let fill = |(index, block): (usize, &mut [MaybeUninit<f32>])| {
                work(input, index * length, block);
                // SAFETY: the promise made to `Sink::overwrite`.
                let block = unsafe { block.assume_init_mut() };
                for (first, chunk) in (index * length..).step_by(CHUNK).zip(block.chunks_mut(CHUNK))
                {
                    let mut next = 0;
                    for post_op in post_ops {
                        match *post_op {
                            PostOp::Map(function) => math::apply(function, chunk),
                            PostOp::Derivative(function) => math::derivative(function, chunk),
                            PostOp::With(how) => {
                                runs::merge(how, chunk, operands[next], &runs[next], first, &[0]);
                                next += 1;
                            }
                        }
                    }
                }
            };
            let count = shape.elem_count();
            let mut out = Vec::with_capacity(count);
            let blocks = &mut out.spare_capacity_mut()[..count];
            if threads > 1 && count.saturating_mul(cost + MOVE_COST) > PARALLEL_WORK {
                blocks.par_chunks_mut(*length).enumerate().for_each(fill);
            } else {
                blocks.chunks_mut(*length).enumerate().for_each(fill);
            }
            // SAFETY: the blocks cover it, and each has been written.
            unsafe { out.set_len(count) };
            Ok((CpuStorage::F32(out), shape))
        })
    }
}
