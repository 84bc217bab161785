//! The OpenVINO backend, for ONNX and TFLite files.

mod compiler;
mod mistakes;
mod pooling;

use std::sync::{Arc, Mutex, PoisonError};

use chorus_core::backend::{Backend, Format, LoadOptions, Model, Network, Session};
use chorus_core::signature::{Call, Sessions};
use chorus_core::{Error, Result};
use chorus_graph::Graph;
use chorus_runtime::OPENVINO;
use chorus_tflite::{Encoding, Tflite};
use openvino::{ElementType, InferRequest, Tensor};

use crate::compiler::{Compiler, Engine, refusal};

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

    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
        options.require_cpu(OPENVINO.engine)?;
        let engine = Engine::new(options)?;
        let model = match network.format {
            Format::Onnx => load_onnx(engine, network, options),
            Format::Tflite => load_tflite(engine, &Tflite::read(network)?, options),
        };
        model.map_err(|error| error.in_file(&network.path))
    }
}

fn load_onnx(engine: Engine, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
    let graph = Graph::from_network(network)?;
    // OpenVINO may know an output by the name of another value that equals it.
    let signature = graph.signature();
    let floats = (Encoding::F32, Encoding::F32);
    if !graph.nodes.iter().any(|node| pooling::may_be_mistaken(&graph, node)) {
        mistakes::refuse(&graph)?;
        drop(graph);
        let compiler = Arc::new(Mutex::new(engine.read_onnx(network)?));
        return signature.prepare(options, |call| Ok(sessions(&compiler, call, floats)));
    }
    // Restating a pooling needs the size of its input, so the graph is read for each shape.
    signature.prepare(options, |call| {
        let mut graph = graph.simplify(&call.shape)?;
        graph.replace_nodes(&pooling::without_ceil_mode);
        mistakes::refuse(&graph)?;
        let restated = Network { built: Some(Arc::new(graph.to_bytes())), ..network.clone() };
        let compiler = Engine::new(options)?.read_onnx(&restated)?;
        Ok(sessions(&Arc::new(Mutex::new(compiler)), call, floats))
    })
}

fn load_tflite(engine: Engine, file: &Tflite, options: &LoadOptions) -> Result<Box<dyn Model>> {
    let graph = file.graph();
    graph.check_stateless()?;
    let compiler = Arc::new(Mutex::new(engine.read_tflite(&file.clone().without_signatures())?));
    let signature = graph.signature();
    signature.prepare(options, |call| Ok(sessions(&compiler, call, graph.encodings(call.output)?)))
}

fn sessions(
    compiler: &Arc<Mutex<Compiler>>,
    call: &Call,
    encodings: (Encoding, Encoding),
) -> Sessions {
    let (compiler, call) = (Arc::clone(compiler), call.clone());
    Box::new(move || {
        let request = compiler
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .request(&call.shape)
            .map_err(refusal)?;
        Ok(Box::new(OpenVinoSession::new(request, call.clone(), encodings)?))
    })
}

struct OpenVinoSession {
    input: Tensor,
    request: InferRequest,
    call: Call,
    encodings: (Encoding, Encoding),
}

impl OpenVinoSession {
    fn new(request: InferRequest, call: Call, encodings: (Encoding, Encoding)) -> Result<Self> {
        let input = request.get_input_tensor().map_err(refusal)?;
        check_type(&input, encodings.0)?;
        check_type(
            &request.get_output_tensor_by_index(call.output).map_err(refusal)?,
            encodings.1,
        )?;
        Ok(Self { input, request, call, encodings })
    }
}

fn check_type(tensor: &Tensor, encoding: Encoding) -> Result<()> {
    let expected = match encoding {
        Encoding::F32 => ElementType::F32,
        Encoding::I8(_) => ElementType::I8,
        Encoding::U8(_) => ElementType::U8,
        Encoding::I16(_) => ElementType::I16,
    };
    match tensor.get_element_type().map_err(refusal)? {
        actual if actual == expected => Ok(()),
        actual => Err(Error::input(format!(
            "the network's input or output holds {actual}, not {expected}"
        ))
        .help("export it with float32 inputs and outputs")),
    }
}

impl Session for OpenVinoSession {
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        self.encodings.0.write(inputs, self.input.get_raw_data_mut().map_err(refusal)?);
        self.request.infer().map_err(refusal)?;
        let answer = self.request.get_output_tensor_by_index(self.call.output).map_err(refusal)?;
        let shape = answer.get_shape().map_err(refusal)?;
        self.call.check_output(shape.get_dimensions().iter().map(|&length| length as usize))?;
        self.encodings.1.read(answer.get_raw_data().map_err(refusal)?, output);
        Ok(())
    }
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
