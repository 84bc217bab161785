//! Recurrent layers as single operators. [`Op`](crate::plan::Op) describes their inputs.

use candle_core::{Result, Tensor};

use super::Kernel;
use super::elementwise::contiguous;
use super::matmul::pack;
use super::sink::Partition;
use crate::kernels::math::{gru_cell, lstm_cell};
use crate::kernels::product::{Epilogue, Gathered};
use crate::kernels::runs::offsets;

/// A layer is a GRU if it has a `bias`, and otherwise an LSTM. The kernel takes the gates and the
/// first states.
pub fn layer(weights: &Tensor, bias: Option<&Tensor>, reverse: bool) -> Result<Kernel> {
    let (size, width) = weights.dims2()?;
    let weights =
        pack(weights, &bias.map(Tensor::to_vec1).transpose()?.unwrap_or_default(), Epilogue::NONE)?;
    Ok(Box::new(move |sink, inputs| {
        let (steps, batch, _) = inputs[0].dims3()?;
        let states = inputs[1..]
            .iter()
            .map(|state| state.flatten_all()?.to_vec1())
            .collect::<Result<Vec<Vec<f32>>>>()?;
        let (rows, columns) = (offsets(&[batch], &[size]), offsets(&[size], &[1]));
        let partition =
            Partition { order: &[0, 1, 2], length: sink.shape.iter().product(), cost: 0 };
        sink.fill(&contiguous(sink, &inputs[0])?, partition, &|gates, _, out| {
            let (mut hidden, mut cells) = (states[0].clone(), states.get(1).cloned());
            let mut sums = vec![0.0; batch * width];
            for count in 0..steps {
                let time = if reverse { steps - 1 - count } else { count };
                let left = Gathered { data: &hidden, rows: &rows, columns: &columns };
                weights.multiply(left, &mut sums, width);
                for (row, (hidden, sums)) in
                    hidden.chunks_mut(size).zip(sums.chunks_mut(width)).enumerate()
                {
                    let gates = &gates[(time * batch + row) * width..][..width];
                    match &mut cells {
                        Some(cells) => {
                            lstm_cell(gates, sums, hidden, &mut cells[row * size..][..size])
                        }
                        None => gru_cell(gates, sums, hidden),
                    }
                }
                out[time * hidden.len()..][..hidden.len()].copy_from_slice(&hidden);
            }
            out[steps * hidden.len()..].copy_from_slice(&cells.unwrap_or_default());
        })
    }))
}
