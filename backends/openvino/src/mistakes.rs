//! The ONNX nodes that OpenVINO accepts and then computes wrongly.

use chorus_core::Result;
use chorus_graph::{Element, Graph, Mistake, Node};
use chorus_runtime::OPENVINO;

use crate::pooling;

pub fn refuse(graph: &Graph) -> Result<()> {
    graph.refuse_mistakes(OPENVINO.engine, |node| mistake(graph, node))
}

fn mistake(graph: &Graph, node: &Node) -> Option<Mistake> {
    let flag = |name| node.int(name).is_some_and(|value| value != 0);
    let mode = node.text("mode").unwrap_or("nearest");
    let (cause, export) = match node.op.as_str() {
        _ if !node.domain.is_empty() => return None,
        "Resize" if flag("antialias") && mode != "nearest" => {
            ("ignores `antialias`", "without antialiasing")
        }
        "Resize" if flag("exclude_outside") && mode == "cubic" => {
            ("ignores `exclude_outside`", "without that attribute")
        }
        "Resize" if node.text("keep_aspect_ratio_policy").is_some_and(|is| is != "stretch") => {
            ("ignores `keep_aspect_ratio_policy`", "with the sizes that should result")
        }
        "MaxPool" if flag("storage_order") && node.outputs.len() > 1 => {
            ("ignores `storage_order`", "with row-major indices")
        }
        "LSTM" if flag("input_forget") => ("ignores `input_forget`", "without coupled gates"),
        "LSTM" if node.input(7).is_some() => ("ignores the input `P`", "without peepholes"),
        "ReduceL1" | "ReduceL2"
            if flag("noop_with_empty_axes")
                && graph.integers(node, "axes", 1).is_none_or(|axes| axes.is_empty()) =>
        {
            ("keeps the signs under `noop_with_empty_axes`", "with `Abs` in its place")
        }
        "QuantizeLinear" if has_16_bits(graph, node) => {
            ("leaves out rounding and clipping to 16 bits", "with 8-bit or float activations")
        }
        _ if pooling::may_be_mistaken(graph, node) => (
            "mistakes the last window under `ceil_mode`, and the size of this node's input is not known",
            "with padding in place of `ceil_mode`",
        ),
        _ => return None,
    };
    Some(Mistake { cause, export })
}

fn has_16_bits(graph: &Graph, quantise: &Node) -> bool {
    let of_zero_point = quantise.input(2).and_then(|zero| graph.element(zero));
    let named = || Element::try_from(quantise.int("output_dtype")? as i32).ok();
    matches!(of_zero_point.or_else(named), Some(Element::Int16 | Element::Uint16))
}
