//! A network's parameters, and the multiply-adds of one window.

use chorus_core::Result;
use chorus_core::backend::LoadOptions;
use chorus_graph::{Element, Graph, Node, Tensor};

use crate::network::call_without_padding;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NetworkSize {
    /// With batch normalisation merged into the convolutions, and without quantisation's scales.
    pub parameters: u64,
    /// Of the convolutions, matrix products, attention and recurrent layers. `None` if the shape of one is unknown.
    pub multiply_adds: Option<u64>,
}

/// The size of what gives the scores, for one input of the shape in `options`.
pub fn measure(graph: &Graph, options: &LoadOptions) -> Result<NetworkSize> {
    let call = call_without_padding(graph, options)?;
    let fixed = graph.for_call(&call)?;
    let mut names: Vec<&String> = fixed.nodes.iter().flat_map(inputs_with_parameters).collect();
    names.sort_unstable();
    names.dedup();
    let constants = names.into_iter().filter_map(|name| fixed.constants.get(name));
    // Single numbers and lists of integers are an operator's settings.
    let count = |tensor: &Tensor| tensor.shape.iter().product::<usize>() as u64;
    let learned =
        constants.filter(|tensor| tensor.element() != Element::Int64 && count(tensor) > 1);
    let total: Option<u64> = fixed.nodes.iter().map(|node| multiply_adds(&fixed, node)).sum();
    Ok(NetworkSize {
        parameters: learned.map(count).sum(),
        multiply_adds: total.map(|total| total / call.batch as u64),
    })
}

fn inputs_with_parameters(node: &Node) -> impl Iterator<Item = &String> {
    let holds_parameters = |place: usize| match node.op.as_str() {
        "QuantizeLinear" | "DequantizeLinear" => place == 0,
        "MatMulInteger" | "ConvInteger" => place == 1,
        "QLinearConv" | "QLinearMatMul" => place == 3 || place == 8,
        _ => true,
    };
    node.inputs
        .iter()
        .enumerate()
        .filter(move |(place, _)| holds_parameters(*place))
        .map(|(_, name)| name)
}

/// `None` for a product whose shapes are unknown.
pub fn multiply_adds(graph: &Graph, node: &Node) -> Option<u64> {
    let shape = |input| graph.shape(node.input(input)?);
    let count = |shape: &[usize]| shape.iter().map(|&size| size as u64).product::<u64>();
    let outputs = || graph.shape(node.outputs.first()?).map(count);
    Some(match node.op.as_str() {
        "Conv" | "ConvInteger" => outputs()? * count(shape(1)?.get(1..)?),
        "QLinearConv" => outputs()? * count(shape(3)?.get(1..)?),
        "ConvTranspose" => count(shape(0)?) * count(shape(1)?.get(1..)?),
        "MatMul" | "MatMulInteger" | "QLinearMatMul" => outputs()? * *shape(0)?.last()? as u64,
        "Gemm" => outputs()? * *shape(0)?.get(usize::from(node.int("transA") != Some(1)))? as u64,
        "LSTM" | "GRU" | "RNN" => {
            count(shape(0)?.get(..2)?) * (count(shape(1)?) + count(shape(2)?))
        }
        "Attention" => (count(shape(0)?) + outputs()?) * *shape(1)?.iter().nth_back(1)? as u64,
        "Einsum" | "Loop" | "Scan" | "If" => return None,
        _ if !node.domain.is_empty() => return None,
        _ => 0,
    })
}
