//! Small networks, and batches for them.

use chorus_core::learn::{Batch, LearnOptions, Learner, Step, Trainer};
use chorus_core::{Activation, Result, Seed};
use chorus_graph::{Architecture, Blueprint, InitialNetwork, NetworkOptions};
use chorus_train::CandleTrainer;
use serde_json::Value;

use crate::formula::noise;

pub const CLASSES: usize = 3;

pub fn inputs(index: usize, batch: usize, shape: &[usize]) -> Vec<f32> {
    noise(&format!("input {index}"), &[&[batch], shape].concat()).collect()
}

/// One-hot, with the classes in turn.
pub fn targets(index: usize, batch: usize) -> Vec<f32> {
    (0..batch * CLASSES)
        .map(|at| f32::from((at / CLASSES + index) % CLASSES == at % CLASSES))
        .collect()
}

/// A network with dropout.
pub struct Design {
    pub architecture: Architecture,
    pub options: NetworkOptions,
    pub shape: Vec<usize>,
    pub classes: usize,
}

impl Design {
    pub fn new(architecture: Architecture, options: Value, shape: &[usize]) -> Self {
        Self {
            architecture,
            options: serde_json::from_value(options).unwrap(),
            shape: shape.to_vec(),
            classes: CLASSES,
        }
    }

    pub fn cnn(options: Value) -> Self {
        Self::new(Architecture::BlockCnn, options, &[1, 12, 21])
    }

    pub fn blueprint(&self) -> Blueprint<'_> {
        let Self { architecture, ref options, ref shape, classes } = *self;
        Blueprint { architecture, options, input_shape: shape, classes, dropout: 0.25 }
    }

    pub fn learner(&self, seed: u64) -> Box<dyn Learner> {
        learner(&self.blueprint().start(Seed(seed), None).unwrap())
    }

    pub fn step(&self, learner: &mut dyn Learner, index: usize, batch: usize) -> Result<f32> {
        let batch =
            Batch { inputs: &inputs(index, batch, &self.shape), targets: &targets(index, batch) };
        learner.step(&[batch], step(index))
    }
}

pub fn learner(start: &InitialNetwork) -> Box<dyn Learner> {
    CandleTrainer.learner(&start.network, &LearnOptions::new(Activation::Softmax)).unwrap()
}

pub fn step(index: usize) -> Step {
    Step { learning_rate: 0.01, seed: Seed(0).nth(index), perturbation: 0.0 }
}

pub fn message<T>(result: Result<T>) -> String {
    result.err().expect("this should be an error").to_string()
}
