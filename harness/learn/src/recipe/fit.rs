//! The training loop. Each epoch depends on the seed and on its own number alone, so one that is
//! resumed goes on exactly as it would have.

use chorus_core::learn::{Arrays, Batch, Learner, Step};
use chorus_core::{Matrix, Result, Seed};
use chorus_eval::Metric;
use chorus_infer::Observer;
use chorus_model::training::Record;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{TrainingSpec, dice};

/// Enough for batch normalisation's statistics to settle.
const RECALIBRATION_BATCHES: usize = 50;

/// The inputs and the targets for some examples' indices.
pub type Draw<'a> = &'a dyn Fn(&[usize], Seed) -> Result<(Vec<f32>, Matrix)>;
/// Each of [`Fit::metrics`] on the validation split.
pub type Validate<'a> = &'a dyn Fn(&mut dyn Learner) -> Result<Vec<f64>>;

pub struct Fit<'a> {
    pub training: &'a TrainingSpec,
    pub seed: Seed,
    pub examples: usize,
    pub draw: Draw<'a>,
    pub validate: Option<Validate<'a>>,
    /// Log loss first.
    pub metrics: &'a [Metric],
    /// One of `metrics`.
    pub kept_by: Option<Metric>,
    pub observer: &'a dyn Observer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// At its last step.
    pub learning_rate: f64,
    /// The mean over its steps, with augmentation.
    pub loss: f64,
    /// Each of [`Fit::metrics`], `None` where undefined. Empty if the epoch was not validated.
    pub scores: Vec<Option<f64>>,
}

/// All that the loop carries from one epoch to the next, beside the learner.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub history: Vec<Epoch>,
    /// The best epoch's weights, or the average so far.
    pub kept: Arrays,
    /// The best epoch, from 1.
    pub best: Option<usize>,
}

impl Fit<'_> {
    pub fn steps_per_epoch(&self) -> usize {
        (self.examples * self.training.windows_per_clip)
            .div_ceil(self.training.batch * self.training.accumulate)
    }

    /// Runs the epoch after those in `progress`.
    pub fn epoch(&self, learner: &mut dyn Learner, progress: &mut Progress) -> Result<()> {
        let (training, number) = (self.training, progress.history.len() + 1);
        let (seed, steps) = (self.seed.nth(number), self.steps_per_epoch());
        let perturbation = training
            .adversarial
            .filter(|adversarial| number >= adversarial.from)
            .map_or(0.0, |adversarial| adversarial.size);
        let mut epoch = Epoch { learning_rate: 0.0, loss: 0.0, scores: Vec::new() };
        for (step, picks) in
            self.order(seed).chunks(training.batch * training.accumulate).enumerate()
        {
            let seed = seed.nth(step);
            let batches = picks
                .chunks(training.batch)
                .enumerate()
                .map(|(index, picks)| (self.draw)(picks, seed.nth(index)));
            let batches = batches.collect::<Result<Vec<_>>>()?;
            epoch.learning_rate = training.learning_rate
                * training.schedule.factor(
                    (number - 1) * steps + step,
                    training.epochs * steps,
                    training.warm_up,
                );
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
        if number.is_multiple_of(training.validate_every) || number == training.epochs {
            epoch.scores = self.scores(learner)?;
        }

        if let Some(earlier) = training.average_from.and_then(|from| number.checked_sub(from)) {
            add_to_mean(&mut progress.kept, earlier, learner.weights());
        } else if self.merit(&epoch)
            > progress.best.and_then(|best| self.merit(&progress.history[best - 1]))
        {
            (progress.kept, progress.best) = (learner.weights(), Some(number));
        }
        progress.history.push(epoch);
        Ok(())
    }

    /// Leaves the weights to keep in `learner`, and returns their validation scores.
    pub fn finish(
        &self,
        learner: &mut dyn Learner,
        progress: &Progress,
    ) -> Result<Vec<Option<f64>>> {
        if !progress.kept.is_empty() {
            learner.set_weights(&progress.kept)?;
        }
        if self.training.average_from.is_none() {
            return Ok(progress.history[progress.best.unwrap_or(progress.history.len()) - 1]
                .scores
                .clone());
        }
        // The mean of the weights has statistics of its own.
        let seed = self.seed.derive("recalibration");
        let picks: Vec<usize> = self
            .order(seed)
            .into_iter()
            .cycle()
            .take(RECALIBRATION_BATCHES * self.training.batch)
            .collect();
        let mut batches = picks
            .chunks(self.training.batch)
            .enumerate()
            .map(|(index, picks)| Ok((self.draw)(picks, seed.nth(index))?.0));
        learner.recalibrate(&mut batches)?;
        self.scores(learner)
    }

    /// `record` with what the loop knows, given the `scores` of [`Fit::finish`].
    pub fn record(&self, scores: &[Option<f64>], progress: &Progress, record: Record) -> Record {
        let Self { training, examples, metrics, .. } = *self;
        Record {
            examples,
            epochs: training.epochs,
            kept_epoch: training
                .average_from
                .is_none()
                .then(|| progress.best.unwrap_or(training.epochs)),
            scores: metrics
                .iter()
                .zip(scores)
                .filter_map(|(metric, score)| Some((metric.name(), (*score)?)))
                .collect(),
            ..record
        }
    }

    fn order(&self, seed: Seed) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.examples).repeat(self.training.windows_per_clip);
        order.shuffle(&mut dice(seed.derive("order")));
        order
    }

    fn scores(&self, learner: &mut dyn Learner) -> Result<Vec<Option<f64>>> {
        let scores = self.validate.map_or(Ok(Vec::new()), |validate| validate(learner))?;
        Ok(scores.into_iter().map(|score| Some(score).filter(|score| score.is_finite())).collect())
    }

    /// Higher is better. Log loss settles ties, which are common on a small validation split.
    fn merit(&self, epoch: &Epoch) -> Option<(f64, f64)> {
        let metric = self.kept_by?;
        let score =
            (*epoch.scores.get(self.metrics.iter().position(|other| *other == metric)?)?)?;
        Some((metric.direction().merit(score), -epoch.scores[0].unwrap_or(f64::INFINITY)))
    }
}

/// Makes `mean`, which is of `count` sets of weights, the mean of those and `weights`.
pub(super) fn add_to_mean(mean: &mut Arrays, count: usize, weights: Arrays) {
    if count == 0 {
        *mean = weights;
        return;
    }
    for (means, added) in mean.values_mut().zip(weights.values()) {
        means
            .values
            .iter_mut()
            .zip(&added.values)
            .for_each(|(mean, value)| *mean += (value - *mean) / (count + 1) as f32);
    }
}
