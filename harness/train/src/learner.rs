//! The training step.

use chorus_candle::training::Role;
use chorus_core::learn::{Array, Arrays, Batch, LearnOptions, Learner, Step};
use chorus_core::{Error, Logits, Matrix, Result, Seed};
use chorus_graph::Graph;
use rayon::prelude::*;

use crate::adam::{self, Update};
use crate::loss;
use crate::network::CompiledNetwork;
use crate::variables::{self, Variable};

/// Batch normalisation's momentum: PyTorch's default.
const MOMENTUM: f32 = 0.1;

/// The name of the number of updates, in a saved state.
const STEPS: &str = ":step";

pub struct CandleLearner {
    network: CompiledNetwork,
    variables: Vec<Variable>,
    options: LearnOptions,
    class_weights: Vec<f32>,
    /// The number of updates. As an `f32` it stops growing at 2^24, when the bias correction has
    /// long been 1.
    steps: f32,
}

/// The mean loss and gradients over the batches of one step.
#[derive(Default)]
struct Accumulated {
    loss: f64,
    /// For each variable.
    gradients: Vec<Vec<f32>>,
    /// Each batch's value for each running statistic, in order.
    statistics: Vec<(usize, Vec<f32>)>,
}

impl CandleLearner {
    pub fn new(graph: Graph, options: &LearnOptions) -> Result<Self> {
        let network = CompiledNetwork::new(graph)?;
        let variables = Variable::all(network.graph(), &options.frozen)?;
        let class_weights =
            options.class_weights.clone().unwrap_or_else(|| vec![1.0; network.classes]);
        if class_weights.len() != network.classes {
            return Err(Error::failure(format!(
                "{} class weights were given for {} classes",
                class_weights.len(),
                network.classes
            )));
        }
        Ok(Self { network, variables, options: options.clone(), class_weights, steps: 0.0 })
    }

    /// Runs each batch forwards and backwards. A variable that has values in `perturbed` uses
    /// those.
    fn accumulate(
        &mut self,
        batches: &[Batch],
        perturbed: &[Option<Vec<f32>>],
        seed: Seed,
    ) -> Result<Accumulated> {
        let mut weights: Vec<&[f32]> =
            self.variables.iter().map(|variable| &variable.values[..]).collect();
        for (weights, perturbed) in weights.iter_mut().zip(perturbed) {
            *weights = perturbed.as_deref().unwrap_or(weights);
        }
        let mut total = Accumulated::default();
        let share = 1.0 / batches.len() as f32;
        for (index, batch) in batches.iter().enumerate() {
            if batch.targets.len() != self.network.count(batch.inputs)? * self.network.classes {
                return Err(Error::failure("a batch needs a row of targets for each input"));
            }
            let tape = self.network.tape(batch.inputs, &self.variables)?;
            let mut forward = tape.forward(batch.inputs, &weights, seed.nth(index))?;
            let (loss, mut logit_gradient) = loss::with_gradient(
                &self.options,
                &forward.logits,
                batch.targets,
                &self.class_weights,
            );
            logit_gradient.iter_mut().for_each(|grad| *grad *= share);
            total.loss += loss * f64::from(share);
            total.statistics.append(&mut forward.statistics);
            let gradients = tape.backward(forward, &logit_gradient)?;
            for (sums, terms) in total.gradients.iter_mut().zip(&gradients) {
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
            if index == 0 {
                total.gradients = gradients;
            }
        }
        let is_finite = |values: &Vec<f32>| {
            values.iter().fold(true, |finite, value| finite & value.is_finite())
        };
        if !total.loss.is_finite() || !total.gradients.iter().all(is_finite) {
            return Err(Error::input(
                "training has diverged: the loss or its gradient is not finite",
            )
            .help("lower the learning rate, or normalise the features"));
        }
        Ok(total)
    }

    /// The adversarial weight perturbation: each trainable matrix and kernel, moved along its
    /// gradient by `size` times its own norm.
    fn perturb(&self, gradients: &[Vec<f32>], size: f32) -> Vec<Option<Vec<f32>>> {
        let norm = |values: &[f32]| {
            values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt()
        };
        let each = self.variables.par_iter().zip(gradients).map(|(variable, gradient)| {
            let gradient_norm =
                Some(norm(gradient)).filter(|&norm| norm > 0.0 && variable.shape.len() > 1)?;
            let factor = f64::from(size) * norm(&variable.values) / gradient_norm;
            let step = |(weight, &grad): (&f32, &f32)| weight + (factor * f64::from(grad)) as f32;
            Some(variable.values.iter().zip(gradient).map(step).collect())
        });
        each.collect()
    }

    /// Blends a batch's statistics into the running ones, with `share` as the momentum.
    fn update_statistics(&mut self, statistics: Vec<(usize, Vec<f32>)>, share: f32) {
        for (index, observed) in statistics {
            let variable = &mut self.variables[index];
            if variable.role == Role::Statistic {
                for (value, new) in variable.values.iter_mut().zip(observed) {
                    *value = (1.0 - share) * *value + share * new;
                }
            }
        }
        self.network.clear_inference();
    }
}

impl Learner for CandleLearner {
    fn step(&mut self, batches: &[Batch], step: Step) -> Result<f32> {
        if batches.is_empty() {
            return Err(Error::failure("a training step needs a batch"));
        }
        let Accumulated { loss, mut gradients, statistics } =
            self.accumulate(batches, &[], step.seed)?;
        if step.perturbation > 0.0 {
            let perturbed = self.perturb(&gradients, step.perturbation);
            gradients = self.accumulate(batches, &perturbed, step.seed)?.gradients;
        }
        self.update_statistics(statistics, MOMENTUM);
        self.steps += 1.0;
        let LearnOptions { optimiser, weight_decay, .. } = self.options;
        let update = Update::new(optimiser, weight_decay, step.learning_rate, self.steps);
        self.variables.par_iter_mut().zip(gradients).for_each(|(variable, gradient)| {
            let [first, second] = &mut variable.moments;
            adam::apply(update, &mut variable.values, first, second, &gradient);
        });
        Ok(loss as f32)
    }

    fn predict(&mut self, inputs: &[f32]) -> Result<Logits> {
        let logits = self.network.infer(inputs, &self.variables)?;
        Ok(Logits(Matrix::new(self.network.classes, logits)))
    }

    fn recalibrate(&mut self, batches: &mut dyn Iterator<Item = Result<Vec<f32>>>) -> Result<()> {
        if self.variables.iter().all(|variable| variable.role != Role::Statistic) {
            return Ok(());
        }
        for (index, inputs) in batches.enumerate() {
            let inputs = inputs?;
            let weights = self.variables.iter().map(|variable| &variable.values[..]);
            let tape = self.network.tape(&inputs, &self.variables)?;
            // Dropout comes after the last batch normalisation, so its seed does not matter.
            let statistics =
                tape.forward(&inputs, &weights.collect::<Vec<_>>(), Seed(0))?.statistics;
            self.update_statistics(statistics, 1.0 / (index + 1) as f32);
        }
        Ok(())
    }

    fn weights(&self) -> Arrays {
        variables::save(&self.variables, false)
    }

    fn set_weights(&mut self, weights: &Arrays) -> Result<()> {
        self.network.clear_inference();
        variables::load(&mut self.variables, weights, false, 0)
    }

    fn state(&self) -> Arrays {
        let mut state = variables::save(&self.variables, true);
        state.insert(STEPS.into(), Array { shape: vec![1], values: vec![self.steps] });
        state
    }

    fn set_state(&mut self, state: &Arrays) -> Result<()> {
        let Some(&[steps]) = state.get(STEPS).map(|steps| &steps.values[..]) else {
            return Err(variables::mismatch("there is no state of an optimiser".into()));
        };
        variables::load(&mut self.variables, state, true, 1)?;
        self.steps = steps;
        self.network.clear_inference();
        Ok(())
    }
}
