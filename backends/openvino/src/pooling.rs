//! Pooling with `ceil_mode`, restated with padding where OpenVINO would mistake its last window.

use chorus_graph::{Element, Graph, KernelGeometry, Node, Tensor};

/// Whether there is a size of input for which OpenVINO differs from ONNX's definition.
pub fn may_be_mistaken(graph: &Graph, node: &Node) -> bool {
    if node.int("ceil_mode") != Some(1) {
        return false;
    }
    let pads = node.ints("pads").unwrap_or_default();
    if node.is("AveragePool") {
        // It counts what lies past the padding as padding too.
        return counts_padding(node) && pads.iter().any(|&pad| pad != 0);
    }
    // It keeps a window that starts past the input.
    let strides = node.ints("strides").unwrap_or_default();
    let starts_past = |(axis, &stride): (usize, &i64)| {
        let after = pads.get(strides.len() + axis).copied().unwrap_or(0);
        after.saturating_add(stride) > graph.least_reach(node, axis)
    };
    node.is("MaxPool") && strides.iter().enumerate().any(starts_past)
}

/// The node itself if it is sound, or if the size of its input is not known.
pub fn without_ceil_mode(graph: &mut Graph, node: Node) -> Vec<Node> {
    restate(graph, &node).unwrap_or_else(|| vec![node])
}

fn counts_padding(node: &Node) -> bool {
    node.int("count_include_pad") == Some(1)
}

fn restate(graph: &mut Graph, node: &Node) -> Option<Vec<Node>> {
    let input = node.input(0).filter(|_| may_be_mistaken(graph, node))?;
    let (axes, sizes) = (graph.kernel_geometry(node)?, graph.shape(input)?.get(2..)?);
    let before = axes.iter().map(|axis| axis.pads.0);
    let after = axes.iter().zip(sizes).map(|(axis, &size)| axis.padding_after(size));
    let pads: Vec<i64> = before.chain(after).map(|pad| pad as i64).collect();
    let mut pool = node.clone().with("pads", pads).with("ceil_mode", 0).with("auto_pad", "NOTSET");
    if !counts_padding(node) {
        return Some(vec![pool]);
    }
    (graph.element(input)? == Element::Float).then_some(())?;
    let factors = axes.iter().zip(sizes).fold(vec![1.0], |outer: Vec<f32>, (axis, &size)| {
        let scaled = |outer: f32| corrections(*axis, size).map(move |factor| outer * factor);
        outer.into_iter().flat_map(scaled).collect()
    });
    let output = node.outputs.first()?;
    let (means, name) = (format!("{output}:padded"), format!("{output}:corrections"));
    let scaled = Node::new("Mul", &[&means, &name], output);
    let shape: Vec<usize> = axes.iter().map(|axis| axis.output).collect();
    graph.constants.insert(name, Tensor::f32(shape, factors));
    pool.outputs[0] = means;
    Some(vec![pool, scaled])
}

/// For each window, the factor that takes the added padding out of its mean.
fn corrections(axis: KernelGeometry, size: usize) -> impl Iterator<Item = f32> {
    let end = axis.pads.0 + size + axis.pads.1;
    (0..axis.output).map(move |place| {
        let taps = (0..axis.kernel).map(|tap| place * axis.stride + tap * axis.dilation);
        axis.kernel as f32 / taps.filter(|&at| at < end).count() as f32
    })
}
