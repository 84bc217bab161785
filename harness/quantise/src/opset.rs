//! Raising an older graph to opset 13, the first in which weights have a scale for each channel.

use chorus_core::{Error, Result};
use chorus_graph::{Graph, Node, Tensor, resolve_index};

const NEEDED: i64 = 13;
const OLDEST: i64 = 11;

/// The graph's `types` must be known.
pub fn raise(graph: &mut Graph) -> Result<()> {
    if graph.opset >= NEEDED {
        return Ok(());
    }
    let refusal = Error::input(format!(
        "int8 needs opset {NEEDED}, to which this network of opset {} cannot be raised",
        graph.opset
    ))
    .help(format!("export it with opset {NEEDED} or later"));
    if graph.opset < OLDEST || !graph.functions.is_empty() {
        return Err(refusal);
    }
    graph.replace_nodes(&restated);
    graph.opset = NEEDED;
    Ok(())
}

/// The nodes of opset 13 that do what `node` did before.
fn restated(graph: &mut Graph, mut node: Node) -> Vec<Node> {
    let list = match node.op.as_str() {
        _ if !node.domain.is_empty() || node.input(0).is_none() || node.outputs.is_empty() => {
            return vec![node];
        }
        "Softmax" | "LogSoftmax" | "Hardmax" => return over_last_axes(graph, node),
        "Dropout" => {
            // It has no effect outside training.
            node.attributes.remove("ratio");
            return vec![node];
        }
        "Squeeze" | "Unsqueeze" | "ReduceSum" => "axes",
        "Split" => "split",
        _ => return vec![node],
    };
    if let Some(values) = node.ints(list) {
        let name = format!("{}:{list}", node.outputs[0]);
        graph.constants.insert(name.clone(), Tensor::list(values));
        node.attributes.remove(list);
        node.inputs.push(name);
    }
    vec![node]
}

/// These operators took all the axes from `axis` on as one, and now take that axis alone.
fn over_last_axes(graph: &Graph, node: Node) -> Vec<Node> {
    let (input, output) = (node.inputs[0].as_str(), node.outputs[0].as_str());
    let axis = node.int("axis").unwrap_or(1);
    let is_last = |shape: &[usize]| resolve_index(axis, shape.len()) == shape.len().checked_sub(1);
    if axis == -1 || graph.shape(input).is_some_and(is_last) {
        return vec![node.with("axis", -1)];
    }
    let [shape, rows, result] = ["axes", "rows", "result"].map(|part| format!("{output}:{part}"));
    vec![
        Node::new("Shape", &[input], &shape),
        Node::new("Flatten", &[input], &rows).with("axis", axis),
        Node::new(&node.op, &[&rows], &result).with("axis", -1),
        Node::new("Reshape", &[&result, &shape], output),
    ]
}
