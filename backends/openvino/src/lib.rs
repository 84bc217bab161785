//! The OpenVINO backend, for ONNX and TFLite files.

mod compiler;
mod mistakes;
mod pooling;
mod runner;

use std::sync::{Arc, Mutex, PoisonError};

use chorus_core::Result;
use chorus_core::backend::{Backend, Format, InputValue, LoadOptions, Model, Network};
use chorus_core::signature::{FedInput, Runners, Signature};
use chorus_graph::{Graph, Int8Weights, Processor};
use chorus_runtime::{OPENVINO, SLOWER_INT8, with_warning};
use chorus_tflite::Tflite;

use crate::compiler::{Compiler, Engine, refusal};
use crate::runner::OpenVinoRunner;

pub struct OpenVino;

impl Backend for OpenVino {
    fn name(&self) -> &'static str {
        OPENVINO.backend
    }

    fn description(&self) -> &'static str {
        "OpenVINO's CPU plugin, with the network compiled for its exact input shape, in f32 unless bf16 is asked for."
    }

    fn reads(&self, format: Format) -> bool {
        matches!(format, Format::Onnx | Format::Tflite)
    }

    fn version(&self) -> Result<String> {
        Ok(OPENVINO.find()?.version)
    }

    fn install(&self) -> Result<()> {
        OPENVINO.install().map(drop)
    }

    fn feeds_further_inputs(&self) -> bool {
        true
    }

    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
        options.require_cpu(OPENVINO.engine)?;
        let can_overflow = can_overflow(network);
        let engine = Engine::new(options, can_overflow)?;
        let model = match network.format {
            Format::Tflite => load_tflite(engine, &Tflite::read(network)?, options),
            _ => load_onnx(engine, network, options, can_overflow),
        };
        let model = model.map_err(|error| error.in_file(&network.path))?;
        Ok(with_warning(model, can_overflow.then_some(SLOWER_INT8)))
    }
}

/// OpenVINO may turn uint8 weights into int8, so only those of seven bits are safe everywhere.
fn can_overflow(network: &Network) -> bool {
    let processor = Processor::this();
    if network.format == Format::Tflite {
        let is_quantised = || Tflite::read(network).is_ok_and(|file| file.is_quantised());
        return processor.int8_can_overflow && is_quantised();
    }
    Int8Weights::at_risk(network, processor) > Int8Weights::SevenBits
}

fn load_onnx(
    engine: Engine,
    network: &Network,
    options: &LoadOptions,
    can_overflow: bool,
) -> Result<Box<dyn Model>> {
    let graph = Graph::without_weights(network)?;
    // OpenVINO may know an output by the name of another value that equals it.
    let signature = graph.signature();
    // OpenVINO cannot settle the shapes in a branch that a constant input rules out.
    let has_constants = options.further.inputs.values().any(InputValue::is_constant);
    if !has_constants && !graph.nodes.iter().any(|node| pooling::may_be_mistaken(&graph, node)) {
        mistakes::refuse(&graph)?;
        drop(graph);
        return prepare_as_read(engine.read_onnx(network)?, &signature, options);
    }
    // Restating a pooling needs the size of its input, so the graph is read for each shape.
    let graph = Graph::from_network(network)?;
    let (network, settings) = (network.clone(), options.clone());
    signature.prepare(options, move |call| {
        let mut graph = graph.for_call(call)?;
        graph.replace_nodes(&pooling::without_ceil_mode);
        mistakes::refuse(&graph)?;
        let restated = Network { built: Some(Arc::new(graph.to_bytes())), ..network.clone() };
        let compiler = Engine::new(&settings, can_overflow)?.read_onnx(&restated)?;
        let fed = call.inputs.iter().cloned().enumerate().filter(|(_, input)| !input.is_constant());
        let fed = fed.map(|(place, input)| (place, FedInput { varying_axis: None, ..input }));
        let read = (0..call.outputs.len()).collect();
        Ok(runners(&Arc::new(Mutex::new(compiler)), fed.collect(), read))
    })
}

fn load_tflite(engine: Engine, file: &Tflite, options: &LoadOptions) -> Result<Box<dyn Model>> {
    let graph = file.graph();
    graph.check_stateless()?;
    let compiler = engine.read_tflite(&file.clone().without_signatures())?;
    prepare_as_read(compiler, &graph.signature(), options)
}

/// For a network that has all the signature's inputs and outputs.
fn prepare_as_read(
    compiler: Compiler,
    signature: &Signature,
    options: &LoadOptions,
) -> Result<Box<dyn Model>> {
    let compiler = Arc::new(Mutex::new(compiler));
    signature.prepare(options, move |call| {
        let read = call.outputs.iter().map(|output| output.index).collect();
        Ok(runners(&compiler, call.inputs.iter().cloned().enumerate().collect(), read))
    })
}

/// `fed` has the network's inputs, each with its place in the call, and `read` the network's number
/// for each of the call's outputs.
fn runners(
    compiler: &Arc<Mutex<Compiler>>,
    fed: Vec<(usize, FedInput)>,
    read: Vec<usize>,
) -> Runners {
    let compiler = Arc::clone(compiler);
    Box::new(move || {
        let mut compiler = compiler.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Box::new(OpenVinoRunner::new(&mut compiler, &fed, read.clone()).map_err(refusal)?))
    })
}

#[cfg(test)]
mod tests {
    use chorus_conformance::{Case, operators};
    use chorus_core::backend::Format;

    chorus_conformance::suite!(crate::OpenVino, onnx, quantised_onnx, tflite);

    #[test]
    fn a_node_that_it_would_mistake_is_named_also_in_a_branch_or_a_function() {
        let case = Case::new(&crate::OpenVino, Format::Onnx);
        operators::assert_refused(
            &case,
            "antialias=1",
            &["plain.onnx", "Resize node", "`antialias`"],
        );
    }
}
