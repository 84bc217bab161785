//! LSTM and GRU layers. The inputs' share of the gates is one product over all time steps.

use chorus_core::Result;

use super::builder::Builder;
use super::{Lowering, unsupported};
use crate::plan::{Binary, Id, Op};

pub fn rule(op: &str) -> Option<Lowering> {
    matches!(op, "LSTM" | "GRU").then_some(layer)
}

fn layer(b: &mut Builder) -> Result<Vec<Id>> {
    let x = b.input(0)?;
    check_settings(b, b.dims::<3>(x)?[0])?;
    let reversals: &[bool] = match b.node.text("direction").unwrap_or("forward") {
        "forward" => &[false],
        "reverse" => &[true],
        "bidirectional" => &[false, true],
        other => return unsupported(format!("the direction `{other}`")),
    };
    let directions = reversals
        .iter()
        .enumerate()
        .map(|(index, &reverse)| one_direction(b, x, index, reverse))
        .collect::<Result<Vec<_>>>()?;
    let joined = (0..directions[0].len()).map(|output| {
        let parts: Vec<_> = directions.iter().map(|outputs| outputs[output]).collect();
        b.plan.push(Op::Concat { axis: usize::from(output == 0) }, &parts)
    });
    joined.collect()
}

fn check_settings(b: &Builder, steps: usize) -> Result<()> {
    b.refuse_flags(&["layout", "input_forget"])?;
    let whole = |lengths: Vec<f32>| lengths.iter().all(|&length| length == steps as f32);
    let refusals = [
        (!b.node.has_usual_activations(), "the attribute `activations`"),
        (b.node.attributes.contains_key("clip"), "the attribute `clip`"),
        (b.node.is("GRU") && !b.flag("linear_before_reset"), "`linear_before_reset` = 0"),
        (
            b.node.input(4).is_some() && !b.numbers(4).is_some_and(whole),
            "the input `sequence_lens`",
        ),
        (b.node.input(7).is_some(), "the peephole input `P`"),
    ];
    refusals.into_iter().find(|(refused, _)| *refused).map_or(Ok(()), |(_, what)| unsupported(what))
}

/// One direction's part of an input, or zeros.
fn part(b: &mut Builder, input: usize, direction: usize, shape: &[usize]) -> Result<Id> {
    let Some(both) = b.optional(input)? else { return b.filled(shape, 0.0) };
    let one = b.narrow(both, 0, direction, 1)?;
    b.reshape(one, shape)
}

/// One direction's part of each of the node's outputs.
fn one_direction(b: &mut Builder, x: Id, direction: usize, reverse: bool) -> Result<Vec<Id>> {
    let recurrence = b.input(2)?;
    let ([steps, batch, features], [_, width, size]) = (b.dims(x)?, b.dims(recurrence)?);
    let mut weights = |input: usize, depth: usize| {
        part(b, input, direction, &[width, depth]).and_then(|weights| b.swap_axes(weights, 0, 1))
    };
    let (input_weights, hidden_weights) = (weights(1, features)?, weights(2, size)?);
    let biases = part(b, 3, direction, &[2 * width])?;
    let input_bias = b.narrow(biases, 0, 0, width)?;
    let hidden_bias = b.narrow(biases, 0, width, width)?;
    let product = b.plan.push(Op::MatMul, &[x, input_weights])?;
    let hidden = part(b, 5, direction, &[batch, size])?;

    let (states, cell) = if b.node.is("LSTM") {
        let bias = b.binary(Binary::Add, input_bias, hidden_bias)?;
        let inputs = [
            b.binary(Binary::Add, product, bias)?,
            hidden_weights,
            hidden,
            part(b, 6, direction, &[batch, size])?,
        ];
        let all = b.plan.push(Op::Lstm { reverse }, &inputs)?;
        (b.narrow(all, 0, 0, steps)?, Some(b.narrow(all, 0, steps, 1)?))
    } else {
        let gates = b.binary(Binary::Add, product, input_bias)?;
        (b.plan.push(Op::Gru { reverse }, &[gates, hidden_weights, hidden, hidden_bias])?, None)
    };
    let last = b.narrow(states, 0, if reverse { 0 } else { steps - 1 }, 1)?;
    Ok([b.reshape(states, &[steps, 1, batch, size])?, last].into_iter().chain(cell).collect())
}
