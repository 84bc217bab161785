//! Loading a network, and running it.

use std::sync::Arc;

use candle_core::Tensor;
use chorus_core::backend::{Device, LoadOptions, Model, Network};
use chorus_core::signature::{Call, Runner, Runners, Source, refused};
use chorus_core::tensor::{self, ElementType, TensorRef};
use chorus_core::{Error, Result};
use chorus_graph::Graph;

use crate::program::Program;
use crate::threads::SessionPool;
use crate::{lower, stock, tuned};

#[derive(Clone, Copy, PartialEq)]
pub enum Operators {
    Stock,
    Tuned,
}

impl Operators {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stock => "candle",
            Self::Tuned => "candle-tuned",
        }
    }
}

pub fn load(
    operators: Operators,
    network: &Network,
    options: &LoadOptions,
) -> Result<Box<dyn Model>> {
    options.require_f32(operators.name())?;
    let device = device(operators, options)?;
    let graph = Graph::from_network(network)?;
    let threads = options.threads.max(1);
    let signature = graph.signature();
    let graph = graph.in_f32();
    let model =
        signature.prepare(options, move |call| compile(operators, &graph, call, &device, threads));
    model.map_err(|error| error.in_file(&network.path))
}

fn device(operators: Operators, options: &LoadOptions) -> Result<candle_core::Device> {
    if operators == Operators::Tuned {
        options.require_cpu(operators.name())?;
    }
    match options.device {
        Device::Cpu => Ok(candle_core::Device::Cpu),
        Device::Cuda => candle_core::Device::new_cuda(0).map_err(|cause| {
            Error::input(format!("candle cannot use device \"cuda\": {cause}"))
                .help("use device = \"cpu\", or build with `--features cuda` on a machine with an NVIDIA GPU")
        }),
    }
}

fn compile(
    operators: Operators,
    graph: &Graph,
    call: &Call,
    device: &candle_core::Device,
    threads: usize,
) -> Result<Runners> {
    let features = check_one_input(operators, call)?;
    let plan = lower::lower(&graph.for_call(call)?)?;
    let output_shape = plan.shape(plan.output).to_vec();
    let program = plan.simplify().and_then(|plan| match operators {
        Operators::Stock => stock::compile(&plan, device),
        Operators::Tuned => tuned::compile(&plan, threads),
    });
    let program = program.map_err(|cause| refused(operators.name(), cause))?;
    let compiled = Arc::new(Compiled {
        operators,
        program,
        features,
        shape: call.features().shape.clone(),
        output_shape,
        device: device.clone(),
    });
    let needs_pool = operators == Operators::Stock || threads > 1;
    Ok(Box::new(move || {
        let pool = needs_pool.then(|| SessionPool::new(threads)).transpose()?;
        Ok(Box::new(CandleRunner { compiled: Arc::clone(&compiled), pool }))
    }))
}

/// A program has one input, of floats. Gives its place among the call's.
fn check_one_input(operators: Operators, call: &Call) -> Result<usize> {
    let mut features = 0;
    for (place, input) in call.inputs.iter().enumerate() {
        let lacking = match input.source {
            Source::Constant(_) => continue,
            Source::Features if input.encoding.element.is_float() => {
                features = place;
                continue;
            }
            Source::Features => "integers",
            Source::Padding(_) => "a mask or a length",
            Source::State(_) => "a state",
        };
        let (engine, name) = (operators.name(), &input.name);
        return Err(Error::input(format!("{engine} cannot give the input `{name}` {lacking}"))
            .help("use the ort, openvino or tract backend"));
    }
    Ok(features)
}

/// What a model's sessions share.
struct Compiled {
    operators: Operators,
    program: Program,
    /// The place of the one input that is not built into the program.
    features: usize,
    shape: Vec<usize>,
    output_shape: Vec<usize>,
    device: candle_core::Device,
}

impl Compiled {
    fn run(&self, inputs: Vec<f32>) -> Result<Vec<f32>> {
        let run = || {
            self.program
                .run(Tensor::from_vec(inputs, &self.shape[..], &self.device)?)?
                .flatten_all()?
                .to_vec1()
        };
        run().map_err(|cause| refused(self.operators.name(), cause))
    }
}

struct CandleRunner {
    compiled: Arc<Compiled>,
    pool: Option<SessionPool>,
}

impl Runner for CandleRunner {
    fn run(&mut self, inputs: &[TensorRef<'_>], outputs: &mut [tensor::Tensor]) -> Result<()> {
        let (compiled, input) =
            (Arc::clone(&self.compiled), inputs[self.compiled.features].to_f32());
        let scores = match &self.pool {
            Some(pool) => pool.run(move || compiled.run(input))??,
            None => compiled.run(input)?,
        };
        let shape = &self.compiled.output_shape;
        let bytes = TensorRef::of_f32(shape, &scores).bytes;
        outputs[0].reuse_as(ElementType::F32, shape.iter().copied()).copy_from_slice(bytes);
        Ok(())
    }
}
