//! The tract backend: pure Rust, and built into the binary.

mod mistakes;

use std::collections::BTreeSet;

use chorus_core::backend::{Backend, Format, LoadOptions, Model, Network, Session};
use chorus_core::signature::{Call, Sessions, refused};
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

    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
        options.require_f32(ENGINE)?;
        options.require_cpu(ENGINE)?;
        let graph = Graph::from_network(network)?;
        let model = graph
            .signature()
            .prepare(options, |call| compile(&graph, call.clone(), options.threads));
        model.map_err(|error| error.in_file(&network.path))
    }
}

fn compile(graph: &Graph, call: Call, threads: usize) -> Result<Sessions> {
    let model = translate(graph, &call)?;
    check_operators(&model)?;
    let plan = model.into_optimized().and_then(|model| model.into_runnable()).map_err(refusal)?;
    Ok(Box::new(move || {
        let executor =
            if threads > 1 { Executor::multithread(threads) } else { Executor::SingleThread };
        Ok(Box::new(TractSession {
            state: plan.spawn().map_err(refusal)?,
            call: call.clone(),
            executor,
        }))
    }))
}

/// Constants are folded first: tract cannot do that for NFNet's standardised weights.
fn translate(graph: &Graph, call: &Call) -> Result<InferenceModel> {
    let mut graph = graph.clone();
    graph.outputs = vec![graph.outputs.swap_remove(call.output)];
    let mut graph = graph.simplify(&call.shape)?;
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

struct TractSession {
    state: TypedSimpleState,
    call: Call,
    executor: Executor,
}

impl Session for TractSession {
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        let input = Tensor::from_shape(&self.call.shape, inputs).map_err(refusal)?;
        // A recurrent layer would start from where the last input left it.
        self.state.reset_state().map_err(refusal)?;
        let answers =
            multithread_tract_scope(self.executor.clone(), || self.state.run(tvec![input.into()]))
                .map_err(refusal)?;
        self.call.check_output(answers[0].shape().iter().copied())?;
        answers[0]
            .try_as_plain_ram()
            .and_then(|plain| plain.as_slice::<f32>())
            .map_err(refusal)?
            .clone_into(output);
        Ok(())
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
