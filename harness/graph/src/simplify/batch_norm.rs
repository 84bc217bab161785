//! Batch normalisation, which exporters also use to standardise NFNet's weights.

use std::collections::HashMap;

use crate::tensor::count;
use crate::{Data, Graph, Node, Tensor};

/// Each channel's `(gain, shift)`, such that the output is `gain * input + shift`.
fn affine(
    node: &Node,
    [scale, bias, mean, variance]: [Vec<f64>; 4],
    channels: usize,
) -> Option<Vec<(f64, f64)>> {
    let epsilon = f64::from(node.float("epsilon").unwrap_or(1e-5));
    let of = |channel: usize| {
        let gain = scale.get(channel)? / (variance.get(channel)? + epsilon).sqrt();
        Some((gain, bias.get(channel)? - gain * mean.get(channel)?))
    };
    (0..channels).map(of).collect()
}

/// Whether the node normalises by the batch's statistics. Before opset 14, only its extra outputs
/// show that.
fn is_training(node: &Node) -> bool {
    node.int("training_mode") == Some(1) || node.outputs.len() > 1
}

/// The output of a `BatchNormalization` of constants.
pub(super) fn normalize(node: &Node, inputs: &[&Tensor]) -> Option<Vec<f64>> {
    let [input, scale, bias, mean, variance] = inputs else { return None };
    let channels = *input.shape.get(1)?;
    let mut values = input.to_f64().filter(|values| !values.is_empty())?;
    let run = count(&input.shape[2..]);
    let (mut mean, mut variance) = (mean.to_f64()?, variance.to_f64()?);
    if is_training(node) {
        let terms = (values.len() / channels) as f64;
        let of = |channel| values.chunks(run).skip(channel).step_by(channels).flatten();
        mean = (0..channels).map(|channel| of(channel).sum::<f64>() / terms).collect();
        variance = (0..channels)
            .map(|channel| of(channel).map(|x| (x - mean[channel]).powi(2)).sum::<f64>() / terms)
            .collect();
    }
    let affine = affine(node, [scale.to_f64()?, bias.to_f64()?, mean, variance], channels)?;
    for (values, (gain, shift)) in values.chunks_mut(run).zip(affine.iter().cycle()) {
        values.iter_mut().for_each(|value| *value = gain * *value + shift);
    }
    Some(values)
}

/// Moves each normalisation that is the only reader of a convolution into its weights.
pub(super) fn merge_into_convolutions(graph: &mut Graph) {
    let readers = graph.readers();
    let mut convolutions: HashMap<String, usize> = HashMap::new();
    for node in std::mem::take(&mut graph.nodes) {
        if node.is("BatchNormalization")
            && let Some(&at) = node.input(0).and_then(|input| convolutions.get(input))
            && let Some(merged) = merged(graph, &graph.nodes[at], &node)
        {
            let names = ["weight", "bias"].map(|part| format!("{}:{part}", node.outputs[0]));
            graph.constants.extend(names.clone().into_iter().zip(merged));
            graph.nodes[at].inputs.splice(1.., names);
            graph.nodes[at].outputs = node.outputs;
            continue;
        }
        if node.is("Conv") && readers.get(&node.outputs[0]) == Some(&1) {
            convolutions.insert(node.outputs[0].clone(), graph.nodes.len());
        }
        graph.nodes.push(node);
    }
}

/// The weight and the bias of the one convolution that does the work of both nodes.
fn merged(graph: &Graph, convolution: &Node, norm: &Node) -> Option<[Tensor; 2]> {
    let Tensor { shape, data: Data::F32(weights) } =
        graph.constant(convolution, 1).filter(|_| !is_training(norm))?
    else {
        return None;
    };
    let channels = *shape.first()?;
    let setting = |input| graph.constant(norm, input)?.to_f64();
    let affine = affine(norm, [setting(1)?, setting(2)?, setting(3)?, setting(4)?], channels)?;
    let bias = match convolution.input(2) {
        Some(_) => graph.constant(convolution, 2)?.to_f64()?,
        None => vec![0.0; channels],
    };
    let filters = weights.chunks(count(&shape[1..]).max(1)).zip(&affine);
    let weights = filters.flat_map(|(filter, (gain, _))| {
        filter.iter().map(move |&weight| (f64::from(weight) * gain) as f32)
    });
    let bias: Vec<f32> = bias
        .iter()
        .zip(&affine)
        .map(|(bias, (gain, shift))| (gain * bias + shift) as f32)
        .collect();
    Some([Tensor::f32(shape.clone(), weights.collect()), Tensor::f32([bias.len()], bias)])
}
