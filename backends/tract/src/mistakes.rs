//! The nodes that tract reads otherwise than ONNX defines them: restated where that is simple, and
//! otherwise refused.

use chorus_core::Result;
use chorus_graph::{Element, Graph, Mistake, Node, Tensor};

use crate::ENGINE;

/// Takes a simplified graph.
pub fn restate_or_refuse(graph: &mut Graph) -> Result<()> {
    let opset = graph.opset;
    graph.replace_nodes(&|graph, node| restate(graph, node, opset));
    graph.refuse_mistakes(ENGINE, |node| mistake(graph, node))
}

fn restate(graph: &mut Graph, mut node: Node, opset: i64) -> Vec<Node> {
    match node.op.as_str() {
        _ if !node.domain.is_empty() || node.input(0).is_none() || node.outputs.is_empty() => {}
        "STFT" => return with_a_last_axis(graph, node),
        "ReduceLogSumExp" => return without_overflow(node),
        // Given a constant, tract pads with it whatever the mode.
        "Pad" if node.text("mode").is_some_and(|mode| mode != "constant") => match node.input(3) {
            Some(_) => node.inputs[2].clear(),
            None => node.inputs.truncate(2),
        },
        // Opset 10 rounds down when it enlarges, but tract takes the default of later opsets.
        "Resize" if opset < 11 && only_enlarges(graph, &node) => {
            node = node.with("nearest_mode", "floor");
        }
        _ => {}
    }
    vec![node]
}

fn only_enlarges(graph: &Graph, resize: &Node) -> bool {
    let scales = graph.constant(resize, 1).and_then(Tensor::to_f32);
    scales.is_some_and(|scales| scales.iter().all(|&scale| scale >= 1.0))
}

/// PyTorch gives `STFT` a real signal as `[batch, samples]`, and tract insists on `[batch, samples, 1]`.
fn with_a_last_axis(graph: &mut Graph, mut stft: Node) -> Vec<Node> {
    let Some(&[batch, samples]) = graph.shape(&stft.inputs[0]) else { return vec![stft] };
    let output = &stft.outputs[0];
    let (shape, signal) = (format!("{output}:signal-shape"), format!("{output}:signal"));
    let reshape = Node::new("Reshape", &[&stft.inputs[0], &shape], &signal);
    graph.constants.insert(shape, Tensor::list([batch as i64, samples as i64, 1]));
    stft.inputs[0] = signal;
    vec![reshape, stft]
}

/// tract takes the exponentials of the values as they are, so the largest is taken out first.
fn without_overflow(node: Node) -> Vec<Node> {
    let (input, output) = (&node.inputs[0], &node.outputs[0]);
    let [peak, largest, shifted, rest] =
        ["peak", "largest", "shifted", "rest"].map(|part| format!("{output}:{part}"));
    let reduce = |op: &str, from: &str, to: &str| {
        let mut like = Node { op: op.into(), name: to.into(), ..node.clone() };
        (like.inputs[0], like.outputs[0]) = (from.into(), to.into());
        like
    };
    vec![
        reduce("ReduceMax", input, &peak).with("keepdims", 1),
        reduce("ReduceMax", input, &largest),
        Node::new("Sub", &[input, &peak], &shifted),
        reduce("ReduceLogSumExp", &shifted, &rest),
        Node::new("Add", &[&rest, &largest], output),
    ]
}

fn mistake(graph: &Graph, node: &Node) -> Option<Mistake> {
    const UINT8: i64 = Element::Uint8 as i64;
    let is_recurrent = matches!(node.op.as_str(), "LSTM" | "GRU" | "RNN");
    let (cause, export) = match node.op.as_str() {
        _ if !node.domain.is_empty() => return None,
        _ if is_recurrent && node.attributes.contains_key("clip") => {
            ("ignores `clip`", "without clipping")
        }
        _ if is_recurrent && !node.has_usual_activations() => {
            ("ignores `activations`", "with the default activations")
        }
        "LSTM" if node.int("input_forget") == Some(1) => {
            ("ignores `input_forget`", "without coupled gates")
        }
        "MaxPool" | "AveragePool"
            if node.int("ceil_mode") == Some(1) && node.text("auto_pad") == Some("VALID") =>
        {
            ("ignores `ceil_mode` beside `auto_pad`", "with explicit `pads`")
        }
        "Resize"
            if graph.opset < 11
                && node.text("mode").is_none_or(|mode| mode == "nearest")
                && node.text("nearest_mode").is_none() =>
        {
            ("rounds positions otherwise than opset 10 does", "with opset 11 or later")
        }
        "Pad" if reflects_twice(graph, node) == Some(true) => {
            ("reflects only as far as the input is long", "with a longer input or less padding")
        }
        "QuantizeLinear"
            if node.input(2).is_none()
                && node.int("output_dtype").is_some_and(|kind| ![0, UINT8].contains(&kind)) =>
        {
            ("ignores `output_dtype`", "with a zero point of that type")
        }
        _ => return None,
    };
    Some(Mistake { cause, export })
}

fn reflects_twice(graph: &Graph, pad: &Node) -> Option<bool> {
    let mut axes = graph.shape(pad.input(0)?)?.iter().zip(graph.paddings(pad)?);
    let too_far = axes.any(|(&size, (before, after))| before.max(after) >= size.max(1) as i64);
    Some(too_far && pad.text("mode")? == "reflect")
}
