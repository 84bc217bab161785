//! The nodes that ONNX Runtime accepts and then computes wrongly.

use chorus_core::Result;
use chorus_core::backend::Network;
use chorus_graph::{Graph, Mistake, Node};
use chorus_runtime::ONNX_RUNTIME;

/// Weights are read only where a node's attributes leave a doubt. A file that is not ONNX is left
/// for the engine to explain.
pub fn refuse(network: &Network) -> Result<()> {
    let check =
        |graph: &Graph| graph.refuse_mistakes(ONNX_RUNTIME.engine, |node| mistake(graph, node));
    match Graph::outline(network) {
        Some(outline) if check(&outline).is_err() => {
            check(&Graph::from_network(network)?).map_err(|error| error.in_file(&network.path))
        }
        _ => Ok(()),
    }
}

fn mistake(graph: &Graph, node: &Node) -> Option<Mistake> {
    cropping_padding(graph, node).or_else(|| kept_statistics(graph, node))
}

/// In training mode, ONNX Runtime updates the running statistics in place.
fn kept_statistics(graph: &Graph, node: &Node) -> Option<Mistake> {
    if !node.is("BatchNormalization") || node.int("training_mode") != Some(1) {
        return None;
    }
    let readers = graph.readers();
    node.outputs.iter().skip(1).any(|name| readers.contains_key(name)).then_some(Mistake {
        cause: "carries the running statistics from one call to the next",
        export: "in evaluation mode",
    })
}

/// Where strides leave two or more inputs out, `SAME` padding can come out as -2 or less. That
/// means no padding, but ONNX Runtime crops the input's start.
fn cropping_padding(graph: &Graph, node: &Node) -> Option<Mistake> {
    let slides = ["Conv", "ConvInteger", "QLinearConv", "MaxPool", "AveragePool", "LpPool"];
    if !slides.iter().any(|op| node.is(op)) || !node.text("auto_pad")?.starts_with("SAME") {
        return None;
    }
    let mut strides = node.ints("strides")?.iter().enumerate();
    let skips =
        strides.any(|(axis, &stride)| stride.saturating_sub(2) >= graph.least_reach(node, axis));
    skips.then_some(Mistake {
        cause: "shifts the windows when `auto_pad` meets a stride well over the kernel's size",
        export: "with explicit `pads`",
    })
}
