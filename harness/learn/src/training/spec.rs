//! A recipe's `[training]` table.

use chorus_core::learn::{LearnOptions, Optimiser};
use chorus_core::written::{OneOrMany, within};
use chorus_core::{Activation, Error, Result, Task, parse_choice};
use chorus_eval::Metric;
use chorus_infer::engines::MAX_BATCH;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Schedule;

const MAX_EPOCHS: usize = 100_000;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = chorus_core::written::Alias("warm_up", "warmup"))]
#[schemars(transform = chorus_core::written::Alias("optimiser", "optimizer"))]
pub struct TrainingSpec {
    pub epochs: usize,
    /// The random windows that an epoch takes from each clip, or from each labelled window.
    #[serde(default = "one")]
    pub windows_per_clip: usize,
    pub batch: usize,
    /// The batches whose gradients make one step.
    #[serde(default = "one")]
    pub accumulate: usize,
    #[serde(default, alias = "optimizer")]
    pub optimiser: Optimiser,
    pub learning_rate: f64,
    #[serde(default)]
    pub weight_decay: f32,
    #[serde(default)]
    pub schedule: Schedule,
    /// The share of all steps over which the learning rate rises from zero.
    #[serde(default, alias = "warmup")]
    pub warm_up: f64,
    #[serde(default)]
    pub class_weights: ClassWeights,
    /// How much more often an epoch takes the examples of rare classes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub class_sampling: ClassWeights,
    /// The target of a label that only the dataset's column of secondary labels gives; 1 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secondary_weight: Option<f32>,
    /// The exponent of focal loss; 0 is plain cross-entropy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub focal_gamma: f32,
    #[serde(default)]
    pub label_smoothing: f32,
    #[serde(default)]
    pub dropout: f32,
    /// Starts of the names of parameters that stay as they are.
    #[serde(default)]
    pub freeze: OneOrMany<String>,
    /// `last`, or the validation metric whose best epoch is kept.
    pub keep: Option<String>,
    #[serde(default = "one")]
    pub validate_every: usize,
    /// The model is the mean of the weights after this epoch and after each later one.
    pub average_from: Option<usize>,
    pub adversarial: Option<Adversarial>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClassWeights {
    #[default]
    None,
    /// Every class counts alike in total.
    Balanced,
    /// The square roots of the balanced weights.
    Sqrt,
}

/// Each step's gradient is taken at weights that have been moved to raise the loss.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adversarial {
    /// The length of each tensor's move, as a share of its own.
    pub size: f32,
    /// The first epoch that does so.
    #[serde(default = "one")]
    pub from: usize,
}

/// What is measured on the validation split. The default measures nothing.
#[derive(Default)]
pub struct ValidationMetrics {
    /// Log loss first.
    pub all: Vec<Metric>,
    /// The one whose best epoch is kept; `None` keeps the last epoch, or the average.
    pub kept_by: Option<Metric>,
}

/// The default of the keys that count something.
pub fn one() -> usize {
    1
}

/// A key that is left out where it has its default keeps the hashes of earlier models as they are.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl TrainingSpec {
    /// One epoch, with every other key left out.
    pub fn one_epoch(batch: usize, learning_rate: f64) -> Self {
        let keys = toml::toml! { epochs = 1 batch = (batch as i64) learning_rate = learning_rate };
        keys.try_into().expect("these are the keys that have no default")
    }

    pub fn check(&self) -> Result<()> {
        within("epochs", self.epochs, 1..=MAX_EPOCHS)?;
        within("windows_per_clip", self.windows_per_clip, 1..=10_000)?;
        within("batch", self.batch, 1..=MAX_BATCH)?;
        within("accumulate", self.accumulate, 1..=1024)?;
        within("learning_rate", self.learning_rate, 1e-12..=10.0)?;
        within("weight_decay", self.weight_decay, 0.0..=10.0)?;
        within("warm_up", self.warm_up, 0.0..=0.9)?;
        within("secondary_weight", self.secondary_weight.unwrap_or(1.0), 0.0..=1.0)?;
        within("focal_gamma", self.focal_gamma, 0.0..=10.0)?;
        within("label_smoothing", self.label_smoothing, 0.0..=0.9)?;
        within("dropout", self.dropout, 0.0..=0.99)?;
        within("validate_every", self.validate_every, 1..=MAX_EPOCHS)?;
        within("average_from", self.average_from.unwrap_or(1), 1..=self.epochs)?;
        if let Some(Adversarial { size, from }) = self.adversarial {
            within("size", size, 1e-9..=1.0)
                .and(within("from", from, 1..=self.epochs))
                .map_err(|error| error.at("adversarial"))?;
        }
        Ok(())
    }

    /// Whether the weights depend on which labels are secondary.
    pub fn tells_secondary_labels_apart(&self) -> bool {
        self.secondary_weight.is_some() || self.class_sampling != ClassWeights::None
    }

    /// `totals` has the sum of each class's targets over the training examples.
    pub fn options(&self, activation: Activation, totals: &[f32]) -> LearnOptions {
        LearnOptions {
            activation,
            class_weights: self.class_weights.of(totals),
            focal_gamma: self.focal_gamma,
            optimiser: self.optimiser,
            weight_decay: self.weight_decay,
            frozen: self.freeze.to_vec(),
        }
    }

    /// Log loss, the task's usual metrics, and the one that chooses the epoch.
    pub fn metrics(&self, task: Task, has_validation: bool) -> Result<ValidationMetrics> {
        let kept_by = self.kept_by(task, has_validation)?;
        if !has_validation {
            return Ok(ValidationMetrics::default());
        }
        let mut all = vec![Metric::LogLoss];
        for metric in Metric::defaults(task).into_iter().chain(kept_by) {
            if !all.contains(&metric) {
                all.push(metric);
            }
        }
        Ok(ValidationMetrics { all, kept_by })
    }

    fn kept_by(&self, task: Task, has_validation: bool) -> Result<Option<Metric>> {
        let refuse = |cause: &str, help: &str| Err(Error::input(cause).help(help).at("keep"));
        match self.keep.as_deref() {
            Some(_) if self.average_from.is_some() => refuse(
                "with `average_from`, the model is the average of several epochs, so none is chosen",
                "remove `keep`",
            ),
            None => {
                Ok((has_validation && self.average_from.is_none())
                    .then(|| Metric::defaults(task)[0]))
            }
            Some(name) if name.eq_ignore_ascii_case("last") => Ok(None),
            Some(_) if !has_validation => refuse(
                "there is no validation split to choose an epoch on",
                "add `validation`, or remove `keep`",
            ),
            Some(name) => match parse_choice::<Metric>(name).map_err(|error| error.at("keep"))? {
                Metric::FlipRate => refuse(
                    "`flip_rate` is measured only on noisy or perturbed audio",
                    "name another metric, or \"last\"",
                ),
                metric => {
                    metric.check(task).map(|()| Some(metric)).map_err(|error| error.at("keep"))
                }
            },
        }
    }
}

impl ClassWeights {
    /// A class's weight is the inverse of its size to this power.
    pub(super) fn power(self) -> f32 {
        match self {
            Self::None => 0.0,
            Self::Balanced => 1.0,
            Self::Sqrt => 0.5,
        }
    }

    /// From each class's total target. Balanced weights are scikit-learn's; an absent class gets 1.
    pub(super) fn of(self, totals: &[f32]) -> Option<Vec<f32>> {
        let power = Some(self.power()).filter(|power| *power > 0.0)?;
        let mean =
            totals.iter().sum::<f32>() / totals.iter().filter(|total| **total > 0.0).count() as f32;
        Some(
            totals
                .iter()
                .map(|&total| if total > 0.0 { (mean / total).powf(power) } else { 1.0 })
                .collect(),
        )
    }
}
