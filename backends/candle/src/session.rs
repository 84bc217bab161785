//! Loading a network, and running it.

use std::sync::Arc;

use candle_core::Tensor;
use chorus_core::backend::{Device, LoadOptions, Model, Network, Session};
use chorus_core::signature::{Call, Sessions, refused};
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
    let model =
        signature.prepare(options, |call| compile(operators, &graph, call, &device, threads));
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
) -> Result<Sessions> {
    let graph = Graph { outputs: vec![graph.outputs[call.output].clone()], ..graph.clone() };
    let plan = lower::lower(&graph.simplify(&call.shape)?)?;
    call.check_output(plan.shape(plan.output).iter().copied())?;
    let program = plan.simplify().and_then(|plan| match operators {
        Operators::Stock => stock::compile(&plan, device),
        Operators::Tuned => tuned::compile(&plan, threads),
    });
    let program = program.map_err(|cause| refused(operators.name(), cause))?;
    let compiled = Arc::new(Compiled {
        operators,
        program,
        shape: call.shape.clone(),
        device: device.clone(),
    });
    let needs_pool = operators == Operators::Stock || threads > 1;
    Ok(Box::new(move || {
        let pool = needs_pool.then(|| SessionPool::new(threads)).transpose()?;
        Ok(Box::new(CandleSession { compiled: Arc::clone(&compiled), pool }))
    }))
}

/// What a model's sessions share.
struct Compiled {
    operators: Operators,
    program: Program,
    shape: Vec<usize>,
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

struct CandleSession {
    compiled: Arc<Compiled>,
    pool: Option<SessionPool>,
}

impl Session for CandleSession {
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        let (compiled, inputs) = (Arc::clone(&self.compiled), inputs.to_vec());
        *output = match &self.pool {
            Some(pool) => pool.run(move || compiled.run(inputs))??,
            None => compiled.run(inputs)?,
        };
        Ok(())
    }
}
