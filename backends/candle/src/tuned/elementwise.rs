//! Copies, reductions and row-wise operators, which keep their input's layout where they can.

use std::mem::MaybeUninit;

use candle_core::{Result, Tensor};

use super::sink::{CHUNK, Partition, Sink, Work, inverse, memory_order};
use crate::kernels::math;
use crate::kernels::runs::{self, Merge, Runs, offsets};
use crate::plan::{Reduction, Unary};
use crate::stock;

/// Copies `x` in that order of axes, and has `change` rewrite whole rows of `width`.
fn copy_rows(
    sink: &Sink,
    x: &Tensor,
    order: &[usize],
    width: usize,
    change: &(dyn Fn(&mut [f32]) + Sync),
) -> Result<Tensor> {
    let source = x.broadcast_as(sink.shape)?.permute(order)?;
    let partition = Partition { order, length: CHUNK.next_multiple_of(width), cost: 0 };
    if source.is_contiguous() {
        let work: Work<MaybeUninit<f32>> = &|data, first, block| {
            change(block.write_copy_of_slice(&data[first..][..block.len()]));
        };
        // SAFETY: the copy covers the block.
        return unsafe { sink.overwrite(&source, partition, work) };
    }
    let runs = Runs::new(source.dims(), source.stride());
    sink.fill(&source, partition, &|data, first, block| {
        runs::merge(Merge::Assign, block, data, &runs, first, &[0]);
        change(block);
    })
}

/// Passes `x` through the sink's element-wise operators.
pub fn copy(sink: &Sink, x: &Tensor) -> Result<Tensor> {
    copy_rows(sink, x, &memory_order(&x.broadcast_as(sink.shape)?), 1, &|_| ())
}

pub fn contiguous(sink: &Sink, x: &Tensor) -> Result<Tensor> {
    let sink = sink.plain(x.dims());
    if x.is_contiguous() {
        Ok(x.clone())
    } else {
        copy_rows(&sink, x, &sink.row_major(), 1, &|_| ())
    }
}

pub fn reshape(sink: &Sink, x: &Tensor) -> Result<Tensor> {
    stock::view(x, sink.shape)?.map_or_else(|| contiguous(sink, x)?.reshape(sink.shape), Ok)
}

pub fn concat(sink: &Sink, parts: &[Tensor], axis: usize) -> Result<Tensor> {
    let order =
        parts.iter().max_by_key(|part| part.elem_count()).map(memory_order).unwrap_or_default();
    let parts = parts
        .iter()
        .map(|part| contiguous(sink, &part.permute(&order[..])?))
        .collect::<Result<Vec<_>>>()?;
    let places = inverse(&order);
    Tensor::cat(&parts, places[axis])?.permute(places)
}

pub fn softmax(sink: &Sink, x: &Tensor) -> Result<Tensor> {
    let width = x.dims()[x.rank() - 1];
    copy_rows(sink, x, &sink.row_major(), width, &|rows| math::softmax(rows, width))
}

pub fn layer_norm(sink: &Sink, inputs: &[Tensor], epsilon: f32) -> Result<Tensor> {
    let (scale, shift) = (inputs[1].to_vec1()?, inputs[2].to_vec1()?);
    copy_rows(sink, &inputs[0], &sink.row_major(), scale.len(), &|rows| {
        math::layer_norm(rows, &scale, &shift, epsilon)
    })
}

pub fn reduce(sink: &Sink, x: &Tensor, kind: Reduction, axes: &[usize]) -> Result<Tensor> {
    /// Terms in each partial sum, which keeps the rounding error of long sums small.
    const TERMS: usize = 256;

    let order = memory_order(x);
    let source = x.permute(&order[..])?;
    let long_axes = order.iter().filter(|&&axis| x.dims()[axis] > 1);
    if matches!(kind, Reduction::Sum | Reduction::Mean)
        && source.is_contiguous()
        && long_axes.map(|axis| axes.contains(axis)).is_sorted()
    {
        let width: usize = axes.iter().map(|&axis| x.dims()[axis]).product();
        let scale = if kind == Reduction::Mean { 1.0 / width as f32 } else { 1.0 };
        let partition = Partition { order: &order, length: CHUNK.div_ceil(width), cost: 4 * width };
        return sink.fill(&source, partition, &|data, first, sums| {
            math::sum_rows(&data[first * width..], width, scale, sums)
        });
    }
    let (how, start) = match kind {
        _ if kind == Reduction::Min || order.last().is_none_or(|last| axes.contains(last)) => {
            // candle is quick along the axes that are fastest in memory.
            let places = inverse(&order);
            let axes: Vec<_> = axes.iter().map(|&axis| places[axis]).collect();
            return copy(sink, &stock::reduce(kind, &source, &axes)?.permute(places)?);
        }
        Reduction::Max => (Merge::Max, f32::NEG_INFINITY),
        _ => (Merge::Add, 0.0),
    };
    let sizes = |reduced: bool| -> Vec<_> {
        order
            .iter()
            .map(|axis| if axes.contains(axis) == reduced { x.dims()[*axis] } else { 1 })
            .collect()
    };
    let kept = Runs::new(&sizes(false), source.stride());
    let terms = offsets(&sizes(true), source.stride());
    let partition = Partition { order: &order, length: CHUNK, cost: terms.len() * 4 };
    sink.fill(&source, partition, &|data, first, block| {
        let (mut partial, whole) = (vec![start; block.len()], Runs::new(&[block.len()], &[1]));
        block.fill(start);
        for terms in terms.chunks(TERMS) {
            runs::merge(how, &mut partial, data, &kept, first, terms);
            runs::merge(how, block, &partial, &whole, 0, &[0]);
            partial.fill(start);
        }
        if kind == Reduction::Mean {
            math::apply(Unary::times(1.0 / terms.len() as f32), block);
        }
    })
}
