//! Recurrent layers, one time step at a time. [`Op`](crate::plan::Op) describes their inputs.

use candle_core::{Result, Tensor};
use candle_nn::ops::sigmoid;

/// Gives the state after each step, in the order of time.
fn scan(
    gates: &Tensor,
    first: &Tensor,
    reverse: bool,
    mut step: impl FnMut(Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Vec<Tensor>> {
    let mut states = vec![first.contiguous()?; gates.dim(0)?];
    let mut state = first.contiguous()?;
    for count in 0..states.len() {
        let time = if reverse { states.len() - 1 - count } else { count };
        state = step(gates.get(time)?, &state)?;
        states[time] = state.clone();
    }
    Ok(states)
}

pub fn lstm(inputs: &[Tensor], reverse: bool) -> Result<Tensor> {
    let (weights, mut cell) = (&inputs[1], inputs[3].clone());
    let mut states = scan(&inputs[0], &inputs[2], reverse, |gates, hidden| {
        let gates = (gates + hidden.matmul(weights)?)?.chunk(4, 1)?;
        cell = ((sigmoid(&gates[2])? * &cell)? + (sigmoid(&gates[0])? * gates[3].tanh()?)?)?;
        sigmoid(&gates[1])? * cell.tanh()?
    })?;
    states.push(cell);
    Tensor::stack(&states, 0)
}

pub fn gru(inputs: &[Tensor], reverse: bool) -> Result<Tensor> {
    let states = scan(&inputs[0], &inputs[2], reverse, |gates, hidden| {
        let from_input = gates.chunk(3, 1)?;
        let from_hidden = hidden.matmul(&inputs[1])?.broadcast_add(&inputs[3])?.chunk(3, 1)?;
        let update = sigmoid(&(&from_input[0] + &from_hidden[0])?)?;
        let reset = sigmoid(&(&from_input[1] + &from_hidden[1])?)?;
        let candidate = (&from_input[2] + (reset * &from_hidden[2])?)?.tanh()?;
        (update * (hidden - &candidate)?)? + candidate
    })?;
    Tensor::stack(&states, 0)
}
