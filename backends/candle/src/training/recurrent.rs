//! One direction of an LSTM, with back-propagation through time. `Op::Lstm` describes its inputs.

use candle_core::{Device, Result, Tensor};

use super::rules::right_factor;
use super::{BackwardContext, Differentiable, ForwardContext, Gradients, Saves};
use crate::kernels::math::{lstm_cell, lstm_cell_gradient};
use crate::kernels::product::{Epilogue, Gathered};
use crate::kernels::runs::offsets;
use crate::tuned::eager::{values, with_row_major};
use crate::tuned::matmul::pack;

pub struct Lstm {
    reverse: bool,
    /// By time, as `lstm_cell` leaves them.
    gates: Vec<f32>,
    /// By time, the states that each step began with.
    hidden: Vec<f32>,
    cells: Vec<f32>,
}

impl Lstm {
    pub fn new(reverse: bool) -> Self {
        Self { reverse, gates: Vec::new(), hidden: Vec::new(), cells: Vec::new() }
    }

    /// In the order in which they are read.
    fn times(&self, steps: usize) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let reverse = self.reverse;
        (0..steps).map(move |count| if reverse { steps - 1 - count } else { count })
    }
}

impl Differentiable for Lstm {
    fn forward(&mut self, inputs: &[Tensor], _: &mut ForwardContext) -> Result<Tensor> {
        let ((steps, batch, width), size) = (inputs[0].dims3()?, inputs[1].dims()[0]);
        let (weights, state) = (pack(&inputs[1], &[], Epilogue::NONE)?, batch * size);
        let (rows, columns) = (offsets(&[batch], &[size]), offsets(&[size], &[1]));
        let (mut hidden, mut cells) = (values(&inputs[2])?, values(&inputs[3])?);
        let mut out = vec![0.0; (steps + 1) * state];
        self.gates.resize(steps * batch * width, 0.0);
        self.hidden.resize(steps * state, 0.0);
        self.cells.resize(steps * state, 0.0);
        with_row_major(&inputs[0], |outer| {
            for time in self.times(steps) {
                self.hidden[time * state..][..state].copy_from_slice(&hidden);
                self.cells[time * state..][..state].copy_from_slice(&cells);
                let gates = &mut self.gates[time * batch * width..][..batch * width];
                let left = Gathered { data: &hidden, rows: &rows, columns: &columns };
                weights.multiply(left, gates, width);
                let states = hidden.chunks_mut(size).zip(cells.chunks_mut(size));
                let gates =
                    gates.chunks_mut(width).zip(outer[time * batch * width..].chunks(width));
                for ((inner, outer), (hidden, cell)) in gates.zip(states) {
                    lstm_cell(outer, inner, hidden, cell);
                }
                out[time * state..][..state].copy_from_slice(&hidden);
            }
        })?;
        out[steps * state..].copy_from_slice(&cells);
        Tensor::from_vec(out, (steps + 1, batch, size), &Device::Cpu)
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }

    fn backward(
        &mut self,
        BackwardContext { inputs, gradient, .. }: BackwardContext,
    ) -> Result<Gradients> {
        let ((steps, batch, width), size) = (inputs[0].dims3()?, inputs[1].dims()[0]);
        let (weights, state) = (pack(&inputs[1].t()?, &[], Epilogue::NONE)?, batch * size);
        let (rows, columns) = (offsets(&[batch], &[width]), offsets(&[width], &[1]));
        let (mut hidden, mut cells) = (vec![0.0; state], values(&gradient.get(steps)?)?);
        let mut gates = std::mem::take(&mut self.gates);
        with_row_major(gradient, |gradient| {
            for time in self.times(steps).rev() {
                hidden
                    .iter_mut()
                    .zip(&gradient[time * state..])
                    .for_each(|(sum, term)| *sum += term);
                let gates = &mut gates[time * batch * width..][..batch * width];
                let states = hidden.chunks(size).zip(cells.chunks_mut(size));
                let before = self.cells[time * state..].chunks(size);
                for ((gates, before), (hidden, cell)) in
                    gates.chunks_mut(width).zip(before).zip(states)
                {
                    lstm_cell_gradient(gates, before, hidden, cell);
                }
                let left = Gathered { data: gates, rows: &rows, columns: &columns };
                weights.multiply(left, &mut hidden, size);
            }
        })?;
        let tensor =
            |values: Vec<f32>, shape: &[usize]| Tensor::from_vec(values, shape, &Device::Cpu);
        let gates = tensor(gates, inputs[0].dims())?;
        let weights = right_factor(
            &tensor(std::mem::take(&mut self.hidden), &[steps, batch, size])?,
            &inputs[1],
            &gates,
        )?;
        Ok([gates, weights, tensor(hidden, &[batch, size])?, tensor(cells, &[batch, size])?]
            .map(Some)
            .into())
    }
}
