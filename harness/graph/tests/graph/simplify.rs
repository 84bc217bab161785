use chorus_graph::{Attribute, Dim, Graph, Node, Port, Tensor};

use crate::support::assert_fails;

/// A graph from `x` to `y`, neither of a declared shape.
fn graph<const N: usize>(nodes: [Node; N], constants: &[(&str, Tensor)]) -> Graph {
    let port = |name| vec![Port { shape: None, ..Port::new(name, vec![]) }];
    let constants =
        constants.iter().map(|(name, tensor)| (name.to_string(), tensor.clone())).collect();
    Graph {
        nodes: nodes.into(),
        constants,
        inputs: port("x"),
        outputs: port("y"),
        opset: 17,
        ..Graph::default()
    }
}

fn operators(graph: &Graph) -> Vec<&str> {
    graph.nodes.iter().map(|node| node.op.as_str()).collect()
}

#[test]
fn slices_follow_python() {
    let cases: [([i64; 3], &[i64]); _] = [
        ([1, i64::MAX, 2], &[1, 3]),
        ([-1, i64::MIN, -1], &[4, 3, 2, 1, 0]),
        ([-2, 0, -2], &[3, 1]),
        ([4, 2, 1], &[]),
        ([-9, -1, 3], &[0, 3]),
    ];
    for ([start, end, step], expected) in cases {
        let settings = [
            ("all", vec![0, 1, 2, 3, 4]),
            ("start", vec![start]),
            ("end", vec![end]),
            ("step", vec![step]),
        ];
        let sliced = graph(
            [Node::new("Slice", &["all", "start", "end", "", "step"], "y")],
            &settings.map(|(name, list)| (name, Tensor::list(list))),
        );
        assert_eq!(sliced.simplify(&[1]).unwrap().constants["y"], Tensor::list(expected));
    }
}

#[test]
fn pooling_sizes_follow_the_onnx_formulas() {
    let pool = |kernel: i64, stride: i64| {
        Node::new("MaxPool", &["x"], "y")
            .with("kernel_shape", vec![kernel])
            .with("strides", vec![stride])
    };
    let cases = [
        (pool(2, 2), (0, 0), 2),
        (pool(2, 2).with("ceil_mode", 1), (0, 0), 3),
        (pool(2, 2).with("ceil_mode", 1).with("pads", vec![1, 1]), (1, 1), 3),
        (pool(2, 1).with("dilations", vec![3]), (0, 0), 2),
        (pool(4, 2).with("auto_pad", "SAME_UPPER"), (1, 2), 3),
        (pool(4, 2).with("auto_pad", "SAME_LOWER"), (2, 1), 3),
    ];
    for (node, pads, size) in cases {
        let simple = graph([node], &[]).simplify(&[1, 1, 5]).unwrap();
        assert_eq!(
            (simple.kernel_geometry(&simple.nodes[0]).unwrap()[0].pads, simple.shape("y").unwrap()),
            (pads, &[1, 1, size][..])
        );
    }
}

#[test]
fn nodes_that_change_nothing_or_feed_nothing_are_dropped() {
    let nodes = [
        Node::new("Dropout", &["x"], "a"),
        Node::new("Cast", &["a"], "b").with("to", 1),
        Node::new("Tanh", &["b"], "unread"),
        Node::new("Transpose", &["b"], "c"),
        Node::new("Flatten", &["c"], "d"),
        Node::new("Relu", &["d"], "y"),
    ];
    assert_eq!(operators(&graph(nodes, &[]).simplify(&[2, 2]).unwrap()), ["Transpose", "Relu"]);
}

#[test]
fn a_branch_on_the_input_s_size_is_settled() {
    let branch = |op| {
        let body = Graph {
            nodes: vec![Node::new(op, &["x"], op)],
            outputs: vec![Port::new(op, vec![])],
            ..Graph::default()
        };
        Attribute::Graph(Box::new(body))
    };
    let nodes = [
        Node::new("Size", &["x"], "size"),
        Node::new("Equal", &["size", "one"], "single"),
        Node::new("If", &["single"], "chosen")
            .with("then_branch", branch("Tanh"))
            .with("else_branch", branch("Relu")),
        Node::new("Neg", &["chosen"], "y"),
    ];
    let branching = graph(nodes, &[("one", Tensor::i64([], vec![1]))]);
    assert_eq!(operators(&branching.simplify(&[1]).unwrap()), ["Tanh", "Neg"]);
    assert_eq!(operators(&branching.simplify(&[2]).unwrap()), ["Relu", "Neg"]);
}

#[test]
fn a_shape_that_does_not_fit_names_the_node_or_the_input() {
    let mut product = graph(
        [Node::new("MatMul", &["x", "weight"], "y")],
        &[("weight", Tensor::f32([3, 2], vec![0.0; 6]))],
    );
    assert_fails(product.simplify(&[1, 4]), &["MatMul node `y`", "[1, 4], [3, 2]"]);
    product.inputs = vec![Port::new("x", vec![Dim::Free("batch".into()), Dim::Fixed(3)])];
    assert_fails(product.simplify(&[1, 4]), &["`x` [batch, 3]", "[1, 4]"]);
}

#[test]
fn an_expansion_is_left_to_broadcasting_only_where_the_result_keeps_its_shape() {
    let nodes = [
        Node::new("ReduceMean", &["x"], "mean"),
        Node::new("Expand", &["mean", "size"], "wide"),
        Node::new("Mul", &["x", "wide"], "y"),
    ];
    let gated = graph(nodes, &[("size", Tensor::list([2, 3]))]);
    assert_eq!(operators(&gated.simplify(&[2, 3]).unwrap()), ["ReduceMean", "Mul"]);
    assert_eq!(operators(&gated.simplify(&[1, 3]).unwrap()), ["ReduceMean", "Expand", "Mul"]);
}

#[test]
fn a_value_too_large_for_any_engine_is_refused() {
    let pool = Node::new("MaxPool", &["x"], "y")
        .with("kernel_shape", vec![1, 1])
        .with("pads", vec![1 << 31, 0, 0, 0]);
    let error = graph([pool], &[]).simplify(&[1, 1, 5, 5]).unwrap_err();
    assert!(error.message().contains("over 4294967295 elements"), "{error}");
}
