//! PyTorch's `nn.LSTM(batch_first=True, bidirectional=True)`, pooled over time, and a linear layer.

use chorus_core::Result;

use super::builder::{Builder, INPUT, Value};
use super::parameters::Init;
use super::{NetworkOptions, Pooling};
use crate::Tensor;

const DIRECTIONS: [&str; 2] = ["", "_reverse"];

pub(super) fn build(net: &mut Builder, options: &NetworkOptions) -> Result<Value> {
    let root = if net.parameters.are_random() {
        "lstm.".into()
    } else {
        net.parameters.prefix_of("weight_hh_l0")
    };
    let hidden =
        options.hidden.or(net.parameters.size(&format!("{root}weight_hh_l0"), 1)).unwrap_or(100);
    let layers = options.layers.unwrap_or(
        1 + (1..)
            .take_while(|layer| net.parameters.has(&format!("{root}weight_hh_l{layer}")))
            .count(),
    );
    let frames = net.shape(INPUT)[1];

    // ONNX's LSTM takes [frames, batch, features] and gives [frames, direction, batch, hidden].
    let joined = |net: &mut Builder, states: &str| {
        let states = net.transpose(states, &[0, 2, 1, 3])?;
        net.reshape(&states, &[0, 0, 2 * hidden])
    };
    let mut x = net.transpose(INPUT, &[1, 0, 2])?;
    let mut states = Value::new();
    for layer in 0..layers {
        x = if layer == 0 { x } else { joined(net, &states)? };
        states = lstm(net, &root, layer, &x, hidden)?;
    }
    let pool = options.pool.unwrap_or_default();
    let pooled = match pool {
        Pooling::Attention => {
            x = joined(net, &states)?;
            x = net.transpose(&x, &[1, 2, 0])?;
            return net.attention_head(&x);
        }
        Pooling::FinalStates => {
            let (last, first) = (net.select(&states, 0, frames - 1)?, net.select(&states, 0, 0)?);
            let ends = [net.select(&last, 0, 0)?, net.select(&first, 0, 1)?];
            net.concat(&ends, 1)?
        }
        Pooling::Average | Pooling::Max | Pooling::LastFrame => {
            // Pooling before the directions are joined leaves far less to transpose.
            x = match pool {
                Pooling::LastFrame => net.select(&states, 0, frames - 1)?,
                Pooling::Max => net.reduce("ReduceMax", &states, 0)?,
                _ => net.reduce("ReduceMean", &states, 0)?,
            };
            x = net.transpose(&x, &[1, 0, 2])?;
            net.reshape(&x, &[0, 2 * hidden])?
        }
    };
    net.classifier("head", &pooled)
}

fn lstm(net: &mut Builder, root: &str, layer: usize, x: &str, hidden: usize) -> Result<Value> {
    let features = net.width(x);
    let mut stacked = |parts: &[&str], columns: Option<usize>| {
        let shape: Vec<usize> = [4 * hidden].into_iter().chain(columns).collect();
        let init = if columns.is_some() { Init::Gain(1.0) } else { Init::Near(0.0) };
        let names = DIRECTIONS.iter().flat_map(|direction| {
            parts.iter().map(move |part| format!("{root}{part}_l{layer}{direction}"))
        });
        let tensors =
            names.map(|name| net.parameter(&name, &shape, init)).collect::<Result<Vec<_>>>()?;
        let all = net.concat(&tensors, 0)?;
        let gates = net.reshape(&all, &[tensors.len(), 4, hidden * columns.unwrap_or(1)])?;
        // PyTorch's gates are input, forget, cell, output; ONNX's are input, output, forget, cell.
        let gates = net.gather(&gates, 1, Tensor::list([0, 3, 1, 2]))?;
        net.reshape(
            &gates,
            &[2, parts.len() * 4 * hidden].into_iter().chain(columns).collect::<Vec<_>>(),
        )
    };
    let inputs = [
        x,
        &stacked(&["weight_ih"], Some(features))?,
        &stacked(&["weight_hh"], Some(hidden))?,
        &stacked(&["bias_ih", "bias_hh"], None)?,
    ];
    let attributes =
        [("hidden_size", (hidden as i64).into()), ("direction", "bidirectional".into())];
    net.op_with("LSTM", &inputs, attributes)
}
