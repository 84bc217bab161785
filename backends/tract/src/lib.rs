//! The tract backend: pure Rust, and built into the binary.

mod mistakes;

use std::collections::BTreeSet;

use chorus_core::backend::{Backend, Format, LoadOptions, Model, Network};
use chorus_core::signature::{Call, Runner, Runners, refused};
use chorus_core::tensor::{self, ElementType, TensorRef};
use chorus_core::{Error, Result, list_some};
use chorus_graph::Graph;
use tract_linalg::multithread::{Executor, multithread_tract_scope};
use tract_onnx::prelude::*;
use tract_onnx::tract_core::ops::unimpl::UnimplementedOp;

const ENGINE: &str = "tract";
const VERSION: &str = "0.23.12";

pub struct Tract;

impl Backend for Tract {
    fn name(&self) -> &'static str {
        ENGINE
    }

    fn description(&self) -> &'static str {
        "tract, a pure Rust engine built into Chorus, with the network optimised for its exact input shape."
    }

    fn reads(&self, format: Format) -> bool {
        format == Format::Onnx
    }

    fn version(&self) -> Result<String> {
        Ok(VERSION.to_owned())
    }

    fn feeds_further_inputs(&self) -> bool {
        true
    }

    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
        options.require_f32(ENGINE)?;
        options.require_cpu(ENGINE)?;
        let graph = Graph::from_network(network)?;
        let (signature, threads) = (graph.signature(), options.threads);
        let graph = graph.in_f32();
        let model = signature.prepare(options, move |call| compile(&graph, call, threads));
        model.map_err(|error| error.in_file(&network.path))
    }
}

fn compile(graph: &Graph, call: &Call, threads: usize) -> Result<Runners> {
    let model = translate(graph, call)?;
    check_operators(&model)?;
    let plan = model.into_optimized().and_then(|model| model.into_runnable()).map_err(refusal)?;
    let fed: Vec<usize> =
        (0..call.inputs.len()).filter(|&place| !call.inputs[place].is_constant()).collect();
    Ok(Box::new(move || {
        let executor =
            if threads > 1 { Executor::multithread(threads) } else { Executor::SingleThread };
        let state = plan.spawn().map_err(refusal)?;
        Ok(Box::new(TractRunner { state, fed: fed.clone(), executor }))
    }))
}

/// Constants are folded first: tract cannot do that for NFNet's standardised weights.
fn translate(graph: &Graph, call: &Call) -> Result<InferenceModel> {
    let mut graph = graph.for_call(call)?;
    mistakes::restate_or_refuse(&mut graph)?;
    let bytes = graph.to_bytes();
    onnx().with_ignore_output_shapes(true).model_for_read(&mut bytes.as_slice()).map_err(refusal)
}

fn check_operators(model: &InferenceModel) -> Result<()> {
    let lacking = model.nodes().iter().filter(|node| node.op_is::<UnimplementedOp>());
    let names: BTreeSet<_> =
        lacking.map(|node| node.op.name().replace("Unimplemented(", "").replace(')', "")).collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::input(format!("tract lacks these operators: {}", list_some(names, 12)))
        .help("use the ort backend, or export the network without them"))
}

struct TractRunner {
    state: TypedSimpleState,
    /// The places of the call's inputs that are not built into the network.
    fed: Vec<usize>,
    executor: Executor,
}

impl Runner for TractRunner {
    fn run(&mut self, inputs: &[TensorRef<'_>], outputs: &mut [tensor::Tensor]) -> Result<()> {
        let inputs = self.fed.iter().map(|&place| to_tract(inputs[place]).map(TValue::from));
        let inputs = inputs.collect::<TractResult<_>>().map_err(refusal)?;
        // A recurrent layer would start from where the last input left it.
        self.state.reset_state().map_err(refusal)?;
        let answers = multithread_tract_scope(self.executor.clone(), || self.state.run(inputs))
            .map_err(refusal)?;
        let mut pairs = answers.iter().zip(outputs);
        pairs.try_for_each(|(answer, output)| from_tract(answer, output)).map_err(refusal)
    }
}

/// The type in a network that [`Graph::in_f32`] has widened.
fn datum_type(element: ElementType) -> DatumType {
    match element {
        ElementType::F32 | ElementType::F16 | ElementType::Bf16 => DatumType::F32,
        ElementType::F64 => DatumType::F64,
        ElementType::I8 => DatumType::I8,
        ElementType::U8 => DatumType::U8,
        ElementType::I16 => DatumType::I16,
        ElementType::I32 => DatumType::I32,
        ElementType::I64 => DatumType::I64,
        ElementType::Bool => DatumType::Bool,
    }
}

fn to_tract(input: TensorRef<'_>) -> TractResult<Tensor> {
    if matches!(input.element, ElementType::F16 | ElementType::Bf16) {
        return Tensor::from_shape(input.shape, &input.to_f32());
    }
    // SAFETY: the bytes are valid values of that type, and as many as the shape holds.
    unsafe { Tensor::from_raw_dt(datum_type(input.element), input.shape, input.bytes) }
}

fn from_tract(answer: &Tensor, output: &mut tensor::Tensor) -> TractResult<()> {
    let held = answer.datum_type().unquantized();
    match ElementType::ALL.into_iter().find(|&element| datum_type(element) == held) {
        Some(element) => {
            let bytes = answer.try_as_plain_ram()?.as_bytes();
            output.reuse_as(element, answer.shape().iter().copied()).copy_from_slice(bytes);
            Ok(())
        }
        // tract has a type of its own for sizes.
        None => from_tract(&*answer.cast_to::<i64>()?, output),
    }
}

fn refusal(cause: TractError) -> Error {
    refused(ENGINE, format!("{cause:#}"))
}

#[cfg(test)]
mod tests {
    use chorus_conformance::{Case, operators};
    use chorus_core::backend::Format;

    chorus_conformance::suite!(crate::Tract, onnx, quantised_onnx);

    #[test]
    fn a_node_that_it_would_mistake_is_named_with_the_cause() {
        let case = Case::new(&crate::Tract, Format::Onnx);
        operators::assert_refused(&case, "clip=0.5", &["plain.onnx", "node `v00`", "`clip`"]);
    }

    #[test]
    fn the_stated_version_is_the_one_built_in() {
        assert!(
            include_str!("../Cargo.toml")
                .contains(&format!("tract-onnx = \"={}\"", crate::VERSION))
        );
    }
}
