//! Networks in fewer bits than f32, and what a processor makes of them.
//!
//! Without VNNI, x86 multiplies bytes with `vpmaddubsw`, which adds each two neighbouring products
//! in 16 bits and saturates. Engines use it unless they are told not to, and say nothing.

use std::collections::HashMap;

use chorus_core::backend::Network;

use crate::{Attribute, Element, Graph, Node, Tensor};

/// The largest size of an int8 weight whose products cannot overflow: 2 · 255 · 64 < 2^15.
pub const SAFE_INT8_WEIGHT: i8 = 64;

/// The instructions for low precision that a processor has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Processor {
    /// Whether it multiplies bytes faster than floats.
    pub gains_from_int8: bool,
    pub gains_from_bf16: bool,
    /// Whether its quick products of bytes overflow for weights past [`SAFE_INT8_WEIGHT`].
    pub int8_can_overflow: bool,
}

impl Processor {
    pub fn this() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self {
            gains_from_int8: is_x86_feature_detected!("avx2"),
            gains_from_bf16: is_x86_feature_detected!("avx512bf16"),
            int8_can_overflow: !is_x86_feature_detected!("avx512vnni")
                && !is_x86_feature_detected!("avxvnni"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        Self {
            gains_from_int8: cfg!(target_arch = "aarch64"),
            gains_from_bf16: false,
            int8_can_overflow: false,
        }
    }
}

/// The second operands of a network's integer products, from the safest to the least safe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Int8Weights {
    /// It has no such products.
    Absent,
    /// All lie within [`SAFE_INT8_WEIGHT`].
    SevenBits,
    /// Some are uint8, which is safe unless an engine turns them into int8.
    Unsigned,
    /// Some are larger int8 values, or are not known before the network runs.
    EightBits,
}

impl Int8Weights {
    /// Those of `network` that could overflow on `processor`. Its weights are read only if it is
    /// quantised and the processor lacks VNNI.
    pub fn at_risk(network: &Network, processor: Processor) -> Self {
        let is_quantised = || Graph::outline(network).is_some_and(|graph| graph.is_quantised());
        if !processor.int8_can_overflow || !is_quantised() {
            return Self::Absent;
        }
        Graph::from_network(network).map_or(Self::EightBits, |graph| graph.int8_weights())
    }
}

impl Graph {
    /// Whether it rounds values to integers anywhere. An [outline](Graph::outline) can tell.
    pub fn is_quantised(&self) -> bool {
        self.nodes.iter().any(is_or_holds_quantised) || self.functions_are_quantised()
    }

    /// Where there is doubt, the answer is the less safe one.
    pub fn int8_weights(&self) -> Int8Weights {
        if self.functions_are_quantised() {
            return Int8Weights::EightBits;
        }
        let producers: HashMap<&str, &Node> = self
            .nodes
            .iter()
            .flat_map(|node| node.outputs.iter().map(move |name| (name.as_str(), node)))
            .collect();
        let of_nodes = self.nodes.iter().map(|node| self.weights_of(node, &producers));
        of_nodes.max().unwrap_or(Int8Weights::Absent)
    }

    fn weights_of(&self, node: &Node, producers: &HashMap<&str, &Node>) -> Int8Weights {
        let stored = |node: &Node, input| self.constant(node, input).map(kind_of_weights);
        let operand = |input| stored(node, input).unwrap_or(Int8Weights::EightBits);
        match node.op.as_str() {
            "MatMulInteger" | "ConvInteger" => operand(1),
            "MatMulIntegerToFloat" | "DynamicQuantizeMatMul" => operand(1),
            "QLinearConv" | "QLinearMatMul" | "QGemm" => operand(3),
            "Conv" | "ConvTranspose" | "Gemm" | "MatMul" => {
                match (dequantiser(node, 0, producers), dequantiser(node, 1, producers)) {
                    (_, Some(weights)) => stored(weights, 0).unwrap_or(Int8Weights::EightBits),
                    // ONNX Runtime quantises such a layer's weights itself, with all 8 bits.
                    (Some(_), None) if !node.is("MatMul") => Int8Weights::EightBits,
                    _ => Int8Weights::Absent,
                }
            }
            "QuantizeLinear" | "DequantizeLinear" | "DynamicQuantizeLinear" => Int8Weights::Absent,
            "QLinearAdd" | "QLinearMul" | "QLinearSigmoid" | "QLinearConcat" => Int8Weights::Absent,
            "QLinearAveragePool" | "QLinearGlobalAveragePool" => Int8Weights::Absent,
            _ if is_or_holds_quantised(node) => Int8Weights::EightBits,
            _ => Int8Weights::Absent,
        }
    }

    fn functions_are_quantised(&self) -> bool {
        let mut nodes = self.functions.iter().flat_map(|function| &function.node);
        nodes.any(|node| is_quantised_operator(&node.op_type))
    }
}

/// The `DequantizeLinear` that gives a node's input, also through nodes that only move values.
fn dequantiser<'a>(
    node: &Node,
    input: usize,
    producers: &HashMap<&str, &'a Node>,
) -> Option<&'a Node> {
    const MOVES: &str = "Cast Flatten Identity MaxPool Reshape Slice Squeeze Transpose Unsqueeze";
    let mut producer = *producers.get(node.input(input)?)?;
    // The limit ends the walk in a damaged file, where a node reads its own output.
    for _ in 0..producers.len() {
        if !MOVES.split(' ').any(|op| producer.is(op)) {
            break;
        }
        producer = producers.get(producer.input(0)?)?;
    }
    (producer.op == "DequantizeLinear").then_some(producer)
}

fn kind_of_weights(weights: &Tensor) -> Int8Weights {
    let largest = || weights.bytes().iter().map(|&byte| (byte as i8).unsigned_abs()).max();
    match weights.element() {
        Element::Uint8 => Int8Weights::Unsigned,
        Element::Int8 if largest() <= Some(SAFE_INT8_WEIGHT as u8) => Int8Weights::SevenBits,
        _ => Int8Weights::EightBits,
    }
}

/// ONNX's own, and ONNX Runtime's such as `QGemm` and `DynamicQuantizeLSTM`.
fn is_quantised_operator(op: &str) -> bool {
    ["uantize", "Integer", "QLinear", "QGemm", "QAttention", "NBits"]
        .iter()
        .any(|part| op.contains(part))
}

fn is_or_holds_quantised(node: &Node) -> bool {
    let holds =
        |attribute: &Attribute| matches!(attribute, Attribute::Graph(body) if body.is_quantised());
    is_quantised_operator(&node.op) || node.attributes.values().any(holds)
}

#[cfg(test)]
mod tests {
    use chorus_core::backend::Format;

    use super::*;

    fn product(op: &str, element: Element, weights: [i8; 2]) -> Graph {
        let tensor = Tensor::from_bytes(element, vec![2, 1], &weights.map(|weight| weight as u8));
        let nodes = vec![
            Node::new("DequantizeLinear", &["levels", "step"], "weights"),
            Node::new("Transpose", &["weights"], "turned"),
            Node::new(op, &["x", if op == "MatMulInteger" { "levels" } else { "turned" }], "y"),
        ];
        Graph { nodes, constants: [("levels".into(), tensor)].into(), ..Graph::default() }
    }

    #[test]
    fn only_weights_past_64_can_overflow() {
        assert!(2 * 255 * i32::from(SAFE_INT8_WEIGHT) <= i16::MAX.into());
        for op in ["Conv", "MatMul", "MatMulInteger"] {
            let kind = |element, weights| product(op, element, weights).int8_weights();
            assert_eq!(kind(Element::Int8, [64, -64]), Int8Weights::SevenBits);
            assert_eq!(kind(Element::Int8, [65, 0]), Int8Weights::EightBits);
            assert_eq!(kind(Element::Int8, [0, -128]), Int8Weights::EightBits);
            assert_eq!(kind(Element::Uint8, [127, -1]), Int8Weights::Unsigned);
        }
    }

    #[test]
    fn nothing_is_at_risk_on_a_processor_with_vnni() {
        let graph = Graph { opset: 13, ..product("MatMul", Element::Int8, [127, 127]) };
        let built = Some(graph.to_bytes().into());
        let network = Network { format: Format::Onnx, path: "a.onnx".into(), built };
        let at_risk = |int8_can_overflow| {
            Int8Weights::at_risk(&network, Processor { int8_can_overflow, ..Processor::this() })
        };
        assert_eq!([true, false].map(at_risk), [Int8Weights::EightBits, Int8Weights::Absent]);
    }

    #[test]
    fn weights_that_cannot_be_seen_count_as_unsafe() {
        let mut computed = product("MatMul", Element::Int8, [1, 1]);
        computed.constants.clear();
        assert_eq!(computed.int8_weights(), Int8Weights::EightBits);

        let body = Attribute::Graph(Box::new(product("MatMul", Element::Int8, [1, 1])));
        let nodes = vec![Node::new("If", &["flag"], "y").with("then_branch", body)];
        let nested = Graph { nodes, ..Graph::default() };
        assert!(nested.is_quantised());
        assert_eq!(nested.int8_weights(), Int8Weights::EightBits);

        let nodes = vec![Node::new("Conv", &["x", "weights"], "y")];
        let mut plain = Graph { nodes, ..Graph::default() };
        assert!(!plain.is_quantised());
        assert_eq!(plain.int8_weights(), Int8Weights::Absent);
        plain.nodes.insert(0, Node::new("DequantizeLinear", &["levels", "step"], "x"));
        assert_eq!(plain.int8_weights(), Int8Weights::EightBits);
    }
}
