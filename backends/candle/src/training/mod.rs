//! A network's gradients, by a reverse pass over the plan that inference runs.
//!
//! candle's own differentiation is not used: several of its gradients are wrong or missing.

mod blocks;
mod norm;
mod recurrent;
mod rules;
mod tape;
#[cfg(test)]
mod tests;
mod windows;

use candle_core::{Device, Result, Tensor};
use chorus_core::{Error, Seed};
use chorus_graph::Graph;

pub use tape::{Forward, Role, Tape};

use crate::plan::Id;
use crate::program::Program;
use crate::{lower, tuned};

/// For each input of a step.
type Gradients = Vec<Option<Tensor>>;

/// An operator's forward and backward passes. It may keep state from the first for the second.
trait Differentiable: Send {
    fn forward(&mut self, inputs: &[Tensor], context: &mut ForwardContext) -> Result<Tensor>;

    fn saves(&self) -> Saves;

    /// Gives the gradients of at least the wanted inputs.
    fn backward(&mut self, context: BackwardContext) -> Result<Gradients>;
}

/// Which of a step's values are kept for its backward pass. Of the others it gets only the shapes.
#[derive(Clone, Copy)]
enum Saves {
    Nothing,
    Inputs,
    Output,
    Both,
}

/// What a step's backward pass is given.
#[derive(Clone, Copy)]
struct BackwardContext<'a> {
    inputs: &'a [Tensor],
    output: &'a Tensor,
    /// The gradient of the output.
    gradient: &'a Tensor,
    /// For each input, whether its gradient is needed.
    wanted: &'a [bool],
}

/// What a step's forward pass is given besides its inputs.
struct ForwardContext<'a> {
    seed: Seed,
    inputs: &'a [Id],
    /// By id.
    roles: &'a [Role],
    observed: &'a mut Vec<(Id, Vec<f32>)>,
}

impl ForwardContext<'_> {
    /// Whether this input is a running mean that training updates.
    fn is_updated(&self, input: usize) -> bool {
        self.roles[self.inputs[input]] == Role::Statistic
    }

    /// Reports the batch's mean and unbiased variance, for this input and the next.
    fn observe(&mut self, input: usize, statistics: [Vec<f32>; 2]) {
        self.observed.extend(self.inputs[input..].iter().copied().zip(statistics));
    }
}

/// A network in inference mode, on the tuned operators and one thread.
pub struct Inference {
    program: Program,
    shape: Vec<usize>,
}

impl Inference {
    /// `shape` is the input's, with the batch axis.
    pub fn new(graph: &Graph, shape: &[usize]) -> chorus_core::Result<Self> {
        let plan = lower::lower(&graph.simplify(shape)?)?;
        let program = plan.simplify().and_then(|plan| tuned::compile(&plan, 1)).map_err(failed)?;
        Ok(Self { program, shape: shape.to_vec() })
    }

    pub fn run(&self, inputs: &[f32]) -> chorus_core::Result<Vec<f32>> {
        let run = || self.program.run(Tensor::from_slice(inputs, &self.shape[..], &Device::Cpu)?);
        run().and_then(|logits| logits.flatten_all()?.to_vec1()).map_err(failed)
    }
}

fn failed(cause: candle_core::Error) -> Error {
    Error::failure(format!("training failed in candle: {cause}"))
}
