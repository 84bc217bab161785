//! Linear layers, products of two computed values, and attention. All read strided views in place.

use std::mem::MaybeUninit;

use candle_core::{Result, Tensor};

use super::Kernel;
use super::layer::Layer;
use super::sink::{Partition, Sink, Work, with_values};
use crate::kernels::math;
use crate::kernels::product::{BLOCK_ROWS, Epilogue, Gathered, Packed};
use crate::kernels::runs::offsets;
use crate::plan::Unary;

/// Queries whose scores are held at a time, so that they never leave the cache.
const QUERIES: usize = 32;

/// Where the matrices of a tensor's last two axes lie.
struct Stack {
    starts: Vec<usize>,
    rows: Vec<usize>,
    columns: Vec<usize>,
}

impl Stack {
    /// One matrix for each index of `batch`, to which the leading axes broadcast.
    fn new(x: &Tensor, batch: &[usize]) -> Result<Self> {
        let x = x.broadcast_as([batch, &x.dims()[x.rank() - 2..]].concat())?;
        let along = |from: usize, to: usize| offsets(&x.dims()[from..to], &x.stride()[from..to]);
        let axes = batch.len();
        Ok(Self {
            starts: along(0, axes),
            rows: along(axes, axes + 1),
            columns: along(axes + 1, axes + 2),
        })
    }

    fn matrix<'a>(&'a self, data: &'a [f32], index: usize) -> Gathered<'a> {
        Gathered { data: &data[self.starts[index]..], rows: &self.rows, columns: &self.columns }
    }
}

pub fn pack(matrix: &Tensor, bias: &[f32], epilogue: Epilogue) -> Result<Packed> {
    let stack = Stack::new(matrix, &[])?;
    with_values(std::slice::from_ref(matrix), |data| {
        Ok(Packed::new(stack.matrix(data[0], 0), bias, epilogue))
    })
}

pub fn linear(layer: &Layer) -> Result<Kernel> {
    let weights = pack(&layer.weights.t()?, &layer.bias, Epilogue { clip: layer.clip, pool: 1 })?;
    Ok(Box::new(move |sink, inputs| {
        let (x, width) = (&inputs[0], weights.width());
        let (dims, strides, last) = (x.dims(), x.stride(), x.rank() - 1);
        let rows = offsets(&dims[..last], &strides[..last]);
        let columns = offsets(&dims[last..], &strides[last..]);
        let partition = Partition {
            order: &sink.row_major(),
            length: sink.block_rows(rows.len()) * width,
            cost: columns.len(),
        };
        let work: Work<MaybeUninit<f32>> = &|data, first, out| {
            let rows = &rows[first / width..][..out.len() / width];
            weights.overwrite(Gathered { data, rows, columns: &columns }, out, width);
        };
        // SAFETY: a block is whole rows of the product.
        unsafe { sink.overwrite(x, partition, work) }
    }))
}

/// What is done to the scores on either side of the softmax.
pub struct Attention {
    pub before: Vec<Unary>,
    pub after: Vec<Unary>,
}

/// The product of two inputs or, for attention, `softmax(queries * keys) * values`.
pub fn products(sink: &Sink, inputs: &[Tensor], attention: Option<&Attention>) -> Result<Tensor> {
    let (batch, matrix) = sink.shape.split_at(sink.shape.len() - 2);
    let (length, width) = (matrix[0] * matrix[1], matrix[1]);
    let stacks = inputs.iter().map(|x| Stack::new(x, batch)).collect::<Result<Vec<_>>>()?;
    let cost = stacks[1..].iter().map(|stack| stack.rows.len() * stack.columns.len() / width).sum();
    with_values(&inputs[1..], |others| {
        let partition = Partition { order: &sink.row_major(), length, cost };
        sink.fill(&inputs[0], partition, &|data, first, out| {
            let left = stacks[0].matrix(data, first / length);
            let packed = |input: usize| {
                Packed::new(
                    stacks[input].matrix(others[input - 1], first / length),
                    &[],
                    Epilogue::NONE,
                )
            };
            let right = packed(1);
            let Some(attention) = attention else {
                for (rows, out) in
                    left.rows.chunks(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * width))
                {
                    right.multiply(Gathered { rows, ..left }, out, width);
                }
                return;
            };
            let (values, keys) = (packed(2), right.width());
            let (mut scores, starts, columns) =
                (vec![0.0; QUERIES * keys], offsets(&[QUERIES], &[keys]), offsets(&[keys], &[1]));
            for (rows, out) in left.rows.chunks(QUERIES).zip(out.chunks_mut(QUERIES * width)) {
                right.multiply(Gathered { rows, ..left }, &mut scores, keys);
                for row in scores.chunks_mut(keys).take(rows.len()) {
                    attention.before.iter().for_each(|&function| math::apply(function, row));
                    math::softmax(row, keys);
                    attention.after.iter().for_each(|&function| math::apply(function, row));
                }
                let left =
                    Gathered { data: &scores, rows: &starts[..rows.len()], columns: &columns };
                values.multiply(left, out, width);
            }
        })
    })
}
