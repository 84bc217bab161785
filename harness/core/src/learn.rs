//! The seam between Chorus and a training engine. A trainer knows tensors, not audio.

use std::collections::BTreeMap;

use crate::backend::Network;
use crate::{Activation, Logits, Result, Seed};

/// A training engine.
pub trait Trainer: Send + Sync {
    /// Prepares to train a network that `chorus_graph` built, from the weights that it holds.
    fn learner(&self, network: &Network, options: &LearnOptions) -> Result<Box<dyn Learner>>;
}

/// A network in training, with its optimiser. It works on rayon's current pool, and no result
/// depends on the number of threads. Inputs are row-major, and any number of them make a batch.
pub trait Learner: Send {
    /// Makes one update from the mean of the batches' gradients, and returns their mean loss.
    /// A loss or a gradient that is not finite is an error.
    fn step(&mut self, batches: &[Batch], step: Step) -> Result<f32>;

    /// The logits in inference mode: no dropout, and batch normalisation by its running statistics.
    fn predict(&mut self, inputs: &[f32]) -> Result<Logits>;

    /// Replaces the running statistics of batch normalisation with their mean over these batches
    /// of inputs, as averaged weights need.
    fn recalibrate(&mut self, batches: &mut dyn Iterator<Item = Result<Vec<f32>>>) -> Result<()>;

    /// Every parameter and running statistic, as in PyTorch's `state_dict`.
    fn weights(&self) -> Arrays;

    /// Takes arrays of the names and shapes that [`Learner::weights`] gives.
    fn set_weights(&mut self, weights: &Arrays) -> Result<()>;

    /// The weights and the optimiser's state: all that is needed to go on exactly as before.
    fn state(&self) -> Arrays;

    /// Takes what [`Learner::state`] gave, for the same network and options.
    fn set_state(&mut self, state: &Arrays) -> Result<()>;
}

/// Tensors by name.
pub type Arrays = BTreeMap<String, Array>;

/// A row-major tensor.
#[derive(Debug, Clone, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

/// Examples that go through the network together.
#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    pub inputs: &'a [f32],
    /// For each input, every class's share from 0 to 1. Under softmax they sum to 1.
    pub targets: &'a [f32],
}

/// What may change from one update to the next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    pub learning_rate: f32,
    /// Draws this step's dropout.
    pub seed: Seed,
    /// Adversarial weight perturbation: the gradient is taken after each weight matrix and kernel
    /// has moved uphill by this share of its norm. 0 turns it off; otherwise a step costs double.
    pub perturbation: f32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LearnOptions {
    /// Softmax is trained with cross-entropy, and sigmoid with binary cross-entropy.
    pub activation: Activation,
    /// One for each class. They are the `weight` of PyTorch's `CrossEntropyLoss`, whose mean is
    /// over the targets' weights, or the `pos_weight` of its `BCEWithLogitsLoss`.
    pub class_weights: Option<Vec<f32>>,
    /// The exponent of focal loss, which plays down the answers that are right already. 0 turns it off.
    pub focal_gamma: f32,
    pub optimiser: Optimiser,
    pub weight_decay: f32,
    /// Starts of the names of parameters that stay as they are. A frozen batch normalisation
    /// keeps and uses its running statistics. A start that matches nothing is an error.
    pub frozen: Vec<String>,
}

impl LearnOptions {
    /// AdamW with no decay, no class weights, no focal loss and nothing frozen.
    pub fn new(activation: Activation) -> Self {
        Self {
            activation,
            class_weights: None,
            focal_gamma: 0.0,
            optimiser: Optimiser::AdamW,
            weight_decay: 0.0,
            frozen: Vec::new(),
        }
    }
}

/// PyTorch's optimisers of these names, with its default betas and epsilon.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Optimiser {
    /// Weight decay is added to the gradient.
    Adam,
    /// Weight decay shrinks the weights directly.
    #[default]
    AdamW,
}
