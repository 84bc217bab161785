//! Fitting a matcher: its references from the training split, and its threshold on validation.

use std::sync::Arc;

use chorus_audio::{FrontEnd, Preset};
use chorus_core::written::within;
use chorus_core::{Activation, Error, Result, Task};
use chorus_dataset::Dataset;
use chorus_ensemble::Pooling;
use chorus_infer::embed::{Embedder, FeatureSet, Standardizer};
use chorus_model::Card;
use chorus_model::training::TrainingRecord;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HeadOrMatcherSpec;
use super::folder::{self, TrainedModel};
use super::job::{Job, JobFeatures};
use crate::matcher::{Matcher, mean_of_rows};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MatcherSpec {
    #[serde(default)]
    compare: Compare,
    /// Whether each value is first standardised over the training clips of both classes.
    #[serde(default)]
    standardize: bool,
    /// The best on the validation split, unless given.
    threshold: Option<f32>,
}

/// How the similarities to all references become one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Compare {
    #[default]
    Mean,
    Nearest,
}

pub(super) struct MatcherMethod {
    spec: MatcherSpec,
    positive: usize,
    pub front_end: Arc<FrontEnd>,
    card: Card,
}

impl MatcherMethod {
    pub fn new(spec: &MatcherSpec, recipe: &HeadOrMatcherSpec, dataset: &Dataset) -> Result<Self> {
        let refuse = |key, cause, help| Err(Error::input(cause).help(help).at(key));
        let (Some(audio), Some(windows), Some(features)) =
            (&recipe.audio, &recipe.windows, &recipe.features)
        else {
            return refuse(
                "matcher",
                "a matcher needs [audio], [windows] and [features]",
                "copy them from configs/recipes/lpc/weevil-matcher.toml",
            );
        };
        if features.preset != Preset::Lpc || features.layout.is_some() {
            return refuse(
                "features",
                "a matcher compares frames of linear prediction",
                "set preset = \"lpc\", and no `layout`",
            );
        }
        let (Task::Binary, Some(positive)) = (dataset.task, dataset.positive) else {
            return refuse(
                "dataset",
                "a matcher only separates one class from the rest",
                "set task = \"binary\" and `positive` in the dataset file",
            );
        };
        if recipe.pooling.is_some_and(|pooling| pooling != Pooling::Max) {
            return refuse(
                "pooling",
                "a matcher's threshold is for a clip's most similar window",
                "remove `pooling`",
            );
        }
        if spec.threshold.is_none() && recipe.validation.is_empty() {
            return refuse(
                "matcher",
                "there is no validation split to choose the threshold on",
                "add `validation`, or `threshold` under [matcher]",
            );
        }
        within("threshold", spec.threshold.unwrap_or(0.0), -1.0..=1.0)
            .map_err(|error| error.at("matcher"))?;
        let front_end = FrontEnd::new(audio, windows, Some(features))?;
        front_end.check_trainable().map_err(|error| error.at("windows.whole"))?;
        let HeadOrMatcherSpec { audio, windows, features, .. } = recipe.clone();
        let card = folder::card(Activation::Sigmoid, None, audio, windows, features);
        Ok(Self { spec: spec.clone(), positive, front_end: front_end.into(), card })
    }

    pub fn train(&self, job: &Job<'_>, mut record: TrainingRecord) -> Result<TrainedModel> {
        let class = &job.recipe.dataset.classes[self.positive];
        let JobFeatures { mut train, validation } =
            job.features(&Embedder::features(self.front_end.clone()))?;
        let (train, _) = train.swap_remove(0);
        let mut matcher = self.with_references(&train, class)?;
        let features = validation.as_ref().map_or(&train, |(features, _)| features);
        let scored: Vec<(f32, bool)> = (0..features.items.len())
            .map(|item| (matcher.of_clip(features.rows(item)), self.is_positive(features, item)))
            .collect();
        let similarities: Vec<f64> =
            scored.iter().map(|(similarity, _)| f64::from(*similarity)).collect();
        // The slope only spreads the scores between 0 and 1; it moves no decision.
        matcher.slope = 2.0 / chorus_eval::mean_of(&similarities).1.max(1e-4) as f32;
        let threshold = self.spec.threshold.or_else(|| best_threshold(scored.clone()));
        matcher.threshold = threshold.ok_or_else(|| {
            Error::input("the validation split cannot set a threshold")
                .help("it needs clips of both classes that differ; or set `threshold` under [matcher]")
                .at("validation")
        })?;
        record.examples = train.items.len();
        if validation.is_some() {
            let correct = scored
                .iter()
                .filter(|(similarity, is_positive)| {
                    (*similarity >= matcher.threshold) == *is_positive
                })
                .count();
            record.scores.insert("accuracy".into(), correct as f64 / scored.len() as f64);
        }
        record.threshold = Some(matcher.threshold);

        let files = vec![(folder::ONNX, matcher.graph(self.front_end.input_shape()).to_bytes())];
        Ok(TrainedModel { files, card: self.card.clone(), classes: vec![class.clone()], record })
    }

    fn is_positive(&self, features: &FeatureSet, item: usize) -> bool {
        features.items[item].labels.contains(&self.positive)
    }

    /// Each positive clip is a reference, as the mean of all its frames.
    fn with_references(&self, train: &FeatureSet, class: &str) -> Result<Matcher> {
        let width = self.front_end.input_shape()[1];
        let means: Vec<Vec<f32>> = (0..train.items.len())
            .map(|item| {
                mean_of_rows(train.rows(item).flat_map(|row| row.chunks_exact(width)), width)
            })
            .collect();
        let standardizer = match self.spec.standardize {
            true => Standardizer::of(means.iter().map(Vec::as_slice), width),
            false => Standardizer { mean: vec![0.0; width], scale: vec![1.0; width] },
        };
        let mut matcher =
            Matcher { standardizer, references: Vec::new(), threshold: 0.0, slope: 1.0 };
        let positives =
            means.into_iter().enumerate().filter(|(item, _)| self.is_positive(train, *item));
        matcher.references = positives.flat_map(|(_, mean)| matcher.direction(mean)).collect();
        if matcher.references.is_empty() {
            let error = Error::input(format!("no training clip is of the class `{class}`"));
            return Err(error.help("those clips are the matcher's references").at("train"));
        }
        if self.spec.compare == Compare::Mean {
            // The mean of the cosines is the product with the mean of the directions.
            matcher.references = mean_of_rows(matcher.references.chunks_exact(width), width);
        }
        Ok(matcher)
    }
}

/// The threshold with the best balanced accuracy, midway between two clips' similarities.
fn best_threshold(mut scored: Vec<(f32, bool)>) -> Option<f32> {
    scored.sort_by(|one, other| one.0.total_cmp(&other.0));
    let positives = scored.iter().filter(|(_, is_positive)| *is_positive).count() as i64;
    let negatives = scored.len() as i64 - positives;
    // Balanced accuracy, scaled and shifted so that it stays a whole number.
    let mut accuracy = 0;
    let mut candidates = Vec::new();
    for pair in scored.windows(2) {
        accuracy += if pair[0].1 { -negatives } else { positives };
        candidates
            .extend((pair[0].0 < pair[1].0).then(|| (accuracy, pair[0].0.midpoint(pair[1].0))));
    }
    candidates
        .into_iter()
        .max_by_key(|(accuracy, _)| *accuracy)
        .filter(|_| positives > 0 && negatives > 0)
        .map(|(_, threshold)| threshold)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threshold_weighs_the_classes_alike_and_never_splits_a_tie() {
        let scored = [
            (0.1, false),
            (0.2, false),
            (0.3, false),
            (0.5, true),
            (0.5, false),
            (0.6, false),
            (0.9, true),
        ];
        // Plain accuracy would be best at 0.75, which misses half of the positives.
        assert_eq!(best_threshold(scored.into()), Some(0.4));
        assert_eq!(best_threshold(scored[..3].into()), None);
    }
}
