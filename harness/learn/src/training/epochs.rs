//! The training loop. Each epoch depends on the seed and on its own number alone, so one that is
//! resumed goes on exactly as it would have.

use chorus_core::learn::{Arrays, Batch, Learner, Step};
use chorus_core::{Matrix, Result, Seed};
use chorus_eval::Metric;
use chorus_infer::Observer;
use chorus_model::training::TrainingRecord;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{Sampling, TrainingSpec, ValidationMetrics, seeded_rng};

/// Enough for batch normalisation's statistics to settle.
const RECALIBRATION_BATCHES: usize = 50;

/// The inputs and the targets of a batch.
type DrawnBatch = (Vec<f32>, Matrix);

/// Scores a learner on a validation split.
pub trait Validate {
    fn scores(&self, metrics: &[Metric], learner: &mut dyn Learner) -> Result<Vec<f64>>;
}

pub struct TrainingLoop<'a> {
    pub spec: &'a TrainingSpec,
    pub seed: Seed,
    pub examples: usize,
    /// `None` takes each example once in an epoch.
    pub sampling: Option<&'a Sampling>,
    /// Is given the indices of a batch's examples.
    pub draw_batch: &'a dyn Fn(&[usize], Seed) -> Result<DrawnBatch>,
    pub validation: Option<&'a dyn Validate>,
    pub metrics: &'a ValidationMetrics,
    pub observer: &'a dyn Observer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// At its last step.
    pub learning_rate: f64,
    /// The mean over its steps, with augmentation.
    pub loss: f64,
    /// Each validation metric, `None` where undefined. Empty if the epoch was not validated.
    pub scores: Vec<Option<f64>>,
}

impl Epoch {
    /// The score of the validation metric with this index.
    pub fn score(&self, index: usize) -> Option<f64> {
        *self.scores.get(index)?
    }
}

/// All that the loop carries from one epoch to the next, beside the learner.
#[derive(Debug, Clone, Default)]
pub struct TrainingState {
    pub history: Vec<Epoch>,
    /// The best epoch's weights, or the average so far.
    pub kept: Arrays,
    /// The best epoch, from 1.
    pub best: Option<usize>,
}

impl TrainingLoop<'_> {
    pub fn steps_per_epoch(&self) -> usize {
        (self.sampling.map_or(self.examples, Sampling::draws) * self.spec.windows_per_clip)
            .div_ceil(self.spec.batch * self.spec.accumulate)
    }

    /// Runs the epoch after those in `state`.
    pub fn run_epoch(&self, learner: &mut dyn Learner, state: &mut TrainingState) -> Result<()> {
        let spec = self.spec;
        let number = state.history.len() + 1;
        let seed = self.seed.nth(number);
        let steps = self.steps_per_epoch();
        let adversarial = spec.adversarial.filter(|adversarial| number >= adversarial.from);
        let perturbation = adversarial.map_or(0.0, |adversarial| adversarial.size);
        let mut epoch = Epoch { learning_rate: 0.0, loss: 0.0, scores: Vec::new() };
        for (step, indices) in self.order(seed).chunks(spec.batch * spec.accumulate).enumerate() {
            let seed = seed.nth(step);
            let batches = self.batches(indices, seed).collect::<Result<Vec<_>>>()?;
            let steps_done = (number - 1) * steps + step;
            let factor = spec.schedule.factor(steps_done, spec.epochs * steps, spec.warm_up);
            epoch.learning_rate = spec.learning_rate * factor;
            let batches: Vec<Batch<'_>> = batches
                .iter()
                .map(|(inputs, targets)| Batch { inputs, targets: targets.values() })
                .collect();
            let step = Step {
                learning_rate: epoch.learning_rate as f32,
                seed: seed.derive("dropout"),
                perturbation,
            };
            let loss = learner
                .step(&batches, step)
                .map_err(|error| error.context(format!("in epoch {number}")))?;
            epoch.loss += f64::from(loss) / steps as f64;
            self.observer.advance(1);
        }
        if number.is_multiple_of(spec.validate_every) || number == spec.epochs {
            epoch.scores = self.scores(learner)?;
        }

        if let Some(earlier) = spec.average_from.and_then(|from| number.checked_sub(from)) {
            add_to_mean(&mut state.kept, earlier, learner.weights());
        } else if self.selection_score(&epoch)
            > state.best.and_then(|best| self.selection_score(&state.history[best - 1]))
        {
            state.kept = learner.weights();
            state.best = Some(number);
        }
        state.history.push(epoch);
        Ok(())
    }

    /// Leaves the weights to keep in `learner`, and fills in what `record` says of the training.
    pub fn finish(
        &self,
        learner: &mut dyn Learner,
        state: &TrainingState,
        record: &mut TrainingRecord,
    ) -> Result<()> {
        if !state.kept.is_empty() {
            learner.set_weights(&state.kept)?;
        }
        record.examples = self.examples;
        record.epochs = self.spec.epochs;
        record.kept_epoch =
            self.spec.average_from.is_none().then(|| state.best.unwrap_or(self.spec.epochs));
        let scores = match record.kept_epoch {
            Some(number) => state.history[number - 1].scores.clone(),
            None => {
                self.recalibrate(learner)?;
                self.scores(learner)?
            }
        };
        let scores = self.metrics.all.iter().zip(scores);
        record.scores =
            scores.filter_map(|(metric, score)| Some((metric.name(), score?))).collect();
        Ok(())
    }

    /// Averaged weights need batch normalisation statistics of their own.
    fn recalibrate(&self, learner: &mut dyn Learner) -> Result<()> {
        let seed = self.seed.derive("recalibration");
        let count = RECALIBRATION_BATCHES * self.spec.batch;
        let indices: Vec<usize> = self.order(seed).into_iter().cycle().take(count).collect();
        learner.recalibrate(&mut self.batches(&indices, seed).map(|batch| Ok(batch?.0)))
    }

    fn batches(&self, indices: &[usize], seed: Seed) -> impl Iterator<Item = Result<DrawnBatch>> {
        let draw = move |(number, indices)| (self.draw_batch)(indices, seed.nth(number));
        indices.chunks(self.spec.batch).enumerate().map(draw)
    }

    fn order(&self, seed: Seed) -> Vec<usize> {
        let repeats = self.spec.windows_per_clip;
        let mut order = match self.sampling {
            Some(sampling) => sampling.draw(repeats, seed.derive("sampling")),
            None => Vec::from_iter(0..self.examples).repeat(repeats),
        };
        order.shuffle(&mut seeded_rng(seed.derive("order")));
        order
    }

    fn scores(&self, learner: &mut dyn Learner) -> Result<Vec<Option<f64>>> {
        let Some(validation) = self.validation else { return Ok(Vec::new()) };
        let scores = validation.scores(&self.metrics.all, learner)?;
        Ok(scores.into_iter().map(|score| Some(score).filter(|score| score.is_finite())).collect())
    }

    /// Higher is better. Log loss settles ties, which are common on a small validation split.
    fn selection_score(&self, epoch: &Epoch) -> Option<(f64, f64)> {
        let metric = self.metrics.kept_by?;
        let score = epoch.score(self.metrics.all.iter().position(|other| *other == metric)?)?;
        let log_loss = epoch.score(0).unwrap_or(f64::INFINITY);
        Some((metric.direction().merit(score), -log_loss))
    }
}

/// Makes `mean`, which is of `count` sets of weights, the mean of those and `weights`.
fn add_to_mean(mean: &mut Arrays, count: usize, weights: Arrays) {
    if count == 0 {
        *mean = weights;
        return;
    }
    for (means, added) in mean.values_mut().zip(weights.values()) {
        for (mean, value) in means.values.iter_mut().zip(&added.values) {
            *mean += (value - *mean) / (count + 1) as f32;
        }
    }
}
