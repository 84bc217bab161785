//! A network as a list of typed steps on values of known shape.

mod op;
mod shape;
mod simplify;

use candle_core::Tensor;
use chorus_core::{Error, Result};

pub use op::{Binary, Op, Reduction, Unary, Window, WindowAxis};
pub use shape::planar;

/// An index into [`Plan::values`].
pub type Id = usize;

/// 16 GB of `f32`.
const MAX_ELEMENTS: usize = u32::MAX as usize;

#[derive(Clone)]
pub struct Value {
    pub shape: Vec<usize>,
    pub constant: Option<Tensor>,
}

#[derive(Debug, Clone)]
pub struct Step<T = Op> {
    pub op: T,
    pub inputs: Vec<Id>,
    pub output: Id,
}

/// Steps come after those that make their inputs.
#[derive(Clone)]
pub struct Plan {
    pub values: Vec<Value>,
    pub steps: Vec<Step>,
    pub output: Id,
}

impl Plan {
    pub const INPUT: Id = 0;

    /// A plan that gives back its input.
    pub fn new(input_shape: &[usize]) -> Self {
        Self {
            values: vec![Value { shape: input_shape.to_vec(), constant: None }],
            steps: Vec::new(),
            output: Self::INPUT,
        }
    }

    pub fn shape(&self, id: Id) -> &[usize] {
        &self.values[id].shape
    }

    pub fn constant(&mut self, tensor: Tensor) -> Id {
        self.values.push(Value { shape: tensor.dims().to_vec(), constant: Some(tensor) });
        self.values.len() - 1
    }

    /// A value that is given with each run, as the input is.
    pub fn variable(&mut self, shape: &[usize]) -> Id {
        self.values.push(Value { shape: shape.to_vec(), constant: None });
        self.values.len() - 1
    }

    /// Adds a step, if its inputs fit it.
    pub fn push(&mut self, op: Op, inputs: &[Id]) -> Result<Id> {
        let shapes: Vec<_> = inputs.iter().map(|&id| self.shape(id)).collect();
        let shape = op.shape(&shapes).ok_or_else(|| {
            Error::input(format!("inputs of the shapes {shapes:?} do not fit it"))
        })?;
        let count = shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size));
        if !matches!(count, Some(1..=MAX_ELEMENTS)) {
            return Err(Error::input(format!(
                "its result has the shape {shape:?}, but must have from 1 to {MAX_ELEMENTS} values"
            )));
        }
        let output = self.variable(&shape);
        self.steps.push(Step { op, inputs: inputs.to_vec(), output });
        Ok(output)
    }

    /// How often each value is read, the plan's output included.
    pub fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.values.len()];
        for &id in self.steps.iter().flat_map(|step| &step.inputs).chain([&self.output]) {
            uses[id] += 1;
        }
        uses
    }
}
