//! A new linear layer on a backbone's cached embeddings.

use chorus_core::learn::Learner;
use chorus_core::{Activation, Error, Key, Matrix, Result, Seed};
use chorus_dataset::{Dataset, Recording};
use chorus_ensemble::Pooling;
use chorus_infer::Env;
use chorus_infer::embed::{Backbone, FeatureSet, Item, Linear, Standardizer};
use chorus_model::training::TrainingRecord;
use chorus_model::{Card, WeightsSpec, Windows};
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::folder::{self, TrainedModel};
use super::job::{Job, JobFeatures};
use super::provenance::TrainingProvenance;
use super::targets::{activation_for, check_secondary_weight, normalize_and_smooth};
use super::training_set::ExampleLabels;
use super::{HeadOrMatcherSpec, Recipe, Validation, history};
use crate::training::{
    Sampling, TrainingLoop, TrainingSpec, TrainingState, ValidationMetrics, class_totals,
    linear_learner, seeded_rng,
};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HeadSpec {
    /// A model's folder or card.
    backbone: String,
    /// The value to read; what the backbone's last linear layer reads, unless given.
    embedding: Option<String>,
}

pub(super) struct HeadMethod {
    spec: HeadSpec,
    pub training: TrainingSpec,
    activation: Activation,
    metrics: ValidationMetrics,
}

impl HeadMethod {
    /// The first of the `datasets` is the recipe's own.
    pub fn new(spec: &HeadSpec, recipe: &HeadOrMatcherSpec, datasets: &[&Dataset]) -> Result<Self> {
        let dataset = datasets[0];
        let Some(training) = recipe.training.clone() else {
            return Err(Error::input("a head needs [training]")
                .help("add it, with `epochs = 100`, `batch = 64` and `learning_rate = 0.003`")
                .at("head"));
        };
        if !training.freeze.is_empty() {
            return Err(Error::input("the backbone of a head is always frozen")
                .help("remove `freeze`")
                .at("training.freeze"));
        }
        let metrics = training
            .check()
            .and_then(|()| training.metrics(dataset.task, !recipe.validation.is_empty()))
            .map_err(|error| error.at("training"))?;
        check_secondary_weight(&training, datasets)?;
        let activation = activation_for(dataset, recipe.activation)?;
        Ok(Self { spec: spec.clone(), training, activation, metrics })
    }

    pub fn load_backbone(&self, recipe: &Recipe, env: &Env) -> Result<Backbone> {
        let path = recipe.source.resolve(&self.spec.backbone);
        let mut more_data = recipe.more_data.iter().map(|more| &more.dataset);
        let timed = more_data.find(|dataset| dataset.has_windows());
        let windows = Windows::for_dataset(timed.unwrap_or(&recipe.dataset));
        Backbone::load(&path, self.spec.embedding.as_deref(), windows, env)
            .map_err(|error| error.at("head"))
    }

    pub fn train(
        &self,
        job: &Job<'_>,
        backbone: &Backbone,
        mut record: TrainingRecord,
    ) -> Result<TrainedModel> {
        let Recipe { dataset, keys, .. } = job.recipe;
        let spec = &self.training;
        let classes = dataset.classes.len();
        let JobFeatures { train, validation } = job.features(&backbone.embedder)?;
        let (mut train, labels) = self.join(job, train);
        let standardizer = train.standardizer();
        train.standardize(&standardizer);
        let validation = validation.map(|(mut features, recordings)| {
            features.standardize(&standardizer);
            let rows = recordings.into_iter().zip(features.recordings);
            Validation::of_rows(dataset, rows, self.activation, keys.pooling_for(self.activation))
        });
        let validation = validation.transpose()?;
        let draw_batch = |items: &[usize], seed: Seed| {
            let mut rng = seeded_rng(seed);
            let mut inputs = Vec::new();
            let mut targets = Matrix::zeros(items.len(), classes);
            for (&item, target) in items.iter().zip(targets.rows_mut()) {
                inputs.extend_from_slice(train.row(item, rng.random()));
                labels[item].targets.iter().for_each(|&(class, value)| target[class] = value);
                normalize_and_smooth(self.activation, target, spec.label_smoothing);
            }
            Ok((inputs, targets))
        };
        let primary = Vec::from_iter(labels.iter().map(|labels| &labels.primary[..]));
        let sampling = Sampling::new(spec.class_sampling, &primary, None);
        let training = TrainingLoop {
            spec,
            seed: Seed(job.seed).derive("epochs"),
            examples: train.items.len(),
            sampling: sampling.as_ref(),
            draw_batch: &draw_batch,
            validation: validation.as_ref().map(|validation| validation as _),
            metrics: &self.metrics,
            observer: job.env.observer(),
        };

        let targets = labels.iter().map(|labels| &labels.targets[..]);
        let totals = class_totals(classes, targets, sampling.as_ref());
        let options = spec.options(self.activation, &totals);
        let shape = [backbone.width(), classes];
        let mut learner = linear_learner(shape, spec.dropout, &options, Seed(job.seed), job.env)?;
        let mut state = TrainingState::default();
        training.observer.begin("Training", (spec.epochs * training.steps_per_epoch()) as u64);
        let ran = (0..spec.epochs).try_for_each(|_| training.run_epoch(&mut *learner, &mut state));
        training.observer.end();
        ran?;
        training.finish(&mut *learner, &state, &mut record)?;

        let (file, card) = file_and_card(backbone, self.activation, keys.pooling);
        let mut files =
            vec![(file, backbone.with_head(fold_standardizer(&*learner, &standardizer)))];
        files.extend(history::files(job, &state.history, &self.metrics.all));
        Ok(TrainedModel { files, card, classes: dataset.classes.to_vec(), record })
    }

    /// The features of all the job's training sets as one set, and each item's labels.
    fn join(
        &self,
        job: &Job<'_>,
        sets: Vec<(FeatureSet, Vec<&Recording>)>,
    ) -> (FeatureSet, Vec<ExampleLabels>) {
        let (mut joined, mut labels) = (FeatureSet::default(), Vec::new());
        for (set, (features, recordings)) in job.train.iter().zip(sets) {
            let mut left_out = 0;
            for item in features.items {
                let place = (
                    &recordings[item.recording].clip,
                    set.dataset.has_windows().then_some(item.span),
                );
                match set.labels_of(
                    place,
                    &item.labels,
                    self.activation,
                    self.training.secondary_weight,
                ) {
                    Some(own) => {
                        labels.push(own);
                        joined.items.push(Item {
                            recording: joined.recordings.len() + item.recording,
                            ..item
                        });
                    }
                    None => left_out += 1,
                }
            }
            joined.recordings.extend(features.recordings);
            if let Some(line) = set.left_out(left_out) {
                job.notice(&line);
            }
        }
        (joined, labels)
    }
}

/// The model keeps the backbone's format, front end, further inputs and engine, and nothing else of its card.
pub(crate) fn file_and_card(
    backbone: &Backbone,
    activation: Activation,
    pooling: Option<Pooling>,
) -> (&'static str, Card) {
    let Card {
        audio,
        windows,
        features,
        backend,
        weights,
        architecture,
        inputs,
        state,
        input_scale,
        ..
    } = backbone.card.clone();
    let card = Card {
        backend,
        inputs,
        state,
        input_scale,
        ..folder::card(activation, pooling, audio, windows, features)
    };
    if weights.tflite.is_none() {
        return (folder::ONNX, card);
    }
    let weights = WeightsSpec { tflite: Some(folder::TFLITE.into()), ..WeightsSpec::default() };
    (folder::TFLITE, Card { weights, architecture, ..card })
}

/// Adds what the backbone has learned from to `provenance`, and returns a digest of what decides its embeddings.
pub(super) fn add_backbone(
    backbone: &Backbone,
    provenance: &mut TrainingProvenance<'_>,
) -> Result<Key> {
    let model = &backbone.embedder.pipeline().loaded().model;
    provenance.add_model(model.record_folder()).map_err(|error| error.at("head.backbone"))?;
    Ok(model.content_key())
}

/// The layer that gives for raw embeddings what `learner` gives for standardised ones.
pub(crate) fn fold_standardizer(
    learner: &dyn Learner,
    Standardizer { mean, scale }: &Standardizer,
) -> Linear {
    let weights = learner.weights();
    let [mut weight, mut bias] = ["weight", "bias"].map(|suffix| {
        let found = weights.iter().find(|(name, _)| name.ends_with(suffix));
        found.expect("a linear layer has both").1.values.clone()
    });
    for (row, bias) in weight.chunks_exact_mut(mean.len()).zip(&mut bias) {
        row.iter_mut().zip(scale).for_each(|(weight, scale)| *weight *= scale);
        let products =
            row.iter().zip(mean).map(|(weight, mean)| f64::from(*weight) * f64::from(*mean));
        *bias -= products.sum::<f64>() as f32;
    }
    Linear { weight, bias }
}
