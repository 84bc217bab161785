//! A new linear layer on a backbone's cached embeddings.

use chorus_core::files::folder_of;
use chorus_core::learn::{LearnOptions, Learner};
use chorus_core::{Activation, Error, Key, Matrix, Result, Seed};
use chorus_ensemble::Pooling;
use chorus_eval::Metric;
use chorus_graph::{Architecture, Blueprint, NetworkOptions};
use chorus_infer::Env;
use chorus_infer::embed::{Backbone, Linear, Moments};
use chorus_model::training::Record;
use chorus_model::{Card, WeightsSpec};
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::folder::{self};
use super::heard::Heard;
use super::light::{LightRecipe, Work};
use super::sampler::finish_target;
use super::{
    Fit, Options, Progress, TrainingSpec, Validation, activation_for, dice, history_metrics,
};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HeadSpec {
    /// A model's folder or card.
    backbone: String,
    /// The value to read; what the backbone's last linear layer reads, unless given.
    embedding: Option<String>,
}

pub(super) struct Head<'a> {
    recipe: &'a LightRecipe,
    training: &'a TrainingSpec,
    pub backbone: Backbone,
    activation: Activation,
    kept_by: Option<Metric>,
}

impl<'a> Head<'a> {
    pub fn new(recipe: &'a LightRecipe, spec: &HeadSpec, env: &Env) -> Result<Self> {
        let Some(training) = &recipe.spec.training else {
            return Err(Error::input("a head needs [training]")
                .help("add it, with `epochs = 100`, `batch = 64` and `learning_rate = 0.003`")
                .at("head"));
        };
        let check = || {
            if !training.freeze.is_empty() {
                return Err(Error::input("the backbone of a head is always frozen")
                    .help("remove `freeze`")
                    .at("freeze"));
            }
            training.check().and_then(|()| {
                training.kept_by(recipe.dataset.task, !recipe.spec.validation.is_empty())
            })
        };
        let kept_by = check().map_err(|error| error.at("training"))?;
        let activation = activation_for(&recipe.dataset, recipe.spec.activation)?;
        let backbone = Backbone::load(
            &recipe.source.resolve(&spec.backbone),
            spec.embedding.as_deref(),
            chorus_model::Windows::for_dataset(&recipe.dataset),
            env,
        );
        Ok(Self {
            recipe,
            training,
            backbone: backbone.map_err(|error| error.at("head"))?,
            activation,
            kept_by,
        })
    }

    /// What decides the embeddings. Adds what the backbone has learned from to `heard`.
    pub fn origin(&self, heard: &mut Heard<'_>) -> Result<Key> {
        let model = &self.backbone.embedder.pipeline().loaded().model;
        heard.add(folder_of(&model.path)).map_err(|error| error.at("backbone").at("head"))?;
        Ok(model.content_key())
    }

    pub fn train(&self, mut work: Work<'_>, options: Options, env: &Env) -> Result<Record> {
        let (LightRecipe { spec, dataset, .. }, training, width) =
            (self.recipe, self.training, self.backbone.width());
        let (moments, classes) = (work.train.moments(), dataset.classes.len());
        work.train.standardize(&moments);
        let pool = &work.train;
        let pooling = spec.pooling.unwrap_or(Pooling::default_for(self.activation));
        let validation = work.validation.map(|(mut pool, sources)| {
            pool.standardize(&moments);
            Validation::of_rows(
                dataset,
                sources.into_iter().zip(pool.recordings),
                self.activation,
                pooling,
            )
        });
        let validation = validation.transpose()?;
        let metrics = if validation.is_some() {
            history_metrics(dataset.task, self.kept_by)
        } else {
            Vec::new()
        };
        let validate = validation.map(|validation| {
            let metrics = &metrics;
            move |learner: &mut dyn Learner| {
                validation.score(metrics, |inputs| learner.predict(inputs))
            }
        });
        let draw = |picks: &[usize], seed: Seed| {
            let (mut dice, mut inputs, mut targets) =
                (dice(seed), Vec::new(), Matrix::zeros(picks.len(), classes));
            for (&item, target) in picks.iter().zip(targets.rows_mut()) {
                inputs.extend_from_slice(pool.row(item, dice.random()));
                pool.items[item].labels.iter().for_each(|&class| target[class] = 1.0);
                finish_target(self.activation, target, training.label_smoothing);
            }
            Ok((inputs, targets))
        };
        let fit = Fit {
            training,
            seed: Seed(work.record.seed).derive("epochs"),
            examples: pool.items.len(),
            draw: &draw,
            validate: validate.as_ref().map(|validate| validate as _),
            metrics: &metrics,
            kept_by: self.kept_by,
            observer: env.observer(),
        };

        let mut totals = vec![0.0; classes];
        pool.items.iter().flat_map(|item| &item.labels).for_each(|&class| totals[class] += 1.0);
        let learning = training.options(self.activation, &totals);
        let mut learner = linear_learner(
            [width, classes],
            training.dropout,
            &learning,
            Seed(work.record.seed),
            env,
        )?;
        let mut progress = Progress::default();
        env.observer().begin("Training", (training.epochs * fit.steps_per_epoch()) as u64);
        let ran = (0..training.epochs).try_for_each(|_| fit.epoch(&mut *learner, &mut progress));
        env.observer().end();
        let record = fit.record(
            &ran.and_then(|()| fit.finish(&mut *learner, &progress))?,
            &progress,
            work.record,
        );

        let card = self.card();
        work.folder.unfinish()?;
        let file = card.weights.tflite.as_deref().unwrap_or(folder::ONNX);
        work.folder.write(file, self.backbone.with_head(folded(&*learner, &moments)))?;
        work.folder.write_history(&progress.history, &metrics, dataset.synthetic, options)?;
        work.folder.finish(&card, &dataset.classes, spec.title.as_deref(), &record).map(|()| record)
    }

    /// The backbone's front end and engine, and nothing else of its card.
    fn card(&self) -> Card {
        let own = self.backbone.card.clone();
        let card = folder::card(
            self.activation,
            self.recipe.spec.pooling,
            own.audio,
            own.windows,
            own.features,
        );
        let card = Card { backend: own.backend, ..card };
        if own.weights.tflite.is_none() {
            return card;
        }
        let weights = WeightsSpec { tflite: Some(folder::TFLITE.into()), ..WeightsSpec::default() };
        Card { weights, architecture: own.architecture, ..card }
    }
}

/// An untrained linear layer of `[inputs, outputs]`: a block CNN with no blocks.
pub(crate) fn linear_learner(
    [width, classes]: [usize; 2],
    dropout: f32,
    options: &LearnOptions,
    seed: Seed,
    env: &Env,
) -> Result<Box<dyn Learner>> {
    let network = NetworkOptions {
        channels: Some(Vec::new()),
        grid: Some([1, 1]),
        dense: Some(Vec::new()),
        ..NetworkOptions::default()
    };
    let blueprint = Blueprint {
        architecture: Architecture::BlockCnn,
        options: &network,
        input_shape: &[width, 1, 1],
        classes,
        dropout,
    };
    env.trainer()?.learner(&blueprint.start(seed, None)?.network, options)
}

/// The layer that gives for raw embeddings what `learner` gives for standardised ones.
fn folded(learner: &dyn Learner, Moments { mean, scale }: &Moments) -> Linear {
    let weights = learner.weights();
    let part = |name| {
        weights
            .iter()
            .find(|(key, _)| key.ends_with(name))
            .expect("a linear layer has both")
            .1
            .values
            .clone()
    };
    let (mut weight, mut bias) = (part("weight"), part("bias"));
    for (row, bias) in weight.chunks_exact_mut(mean.len()).zip(&mut bias) {
        row.iter_mut().zip(scale).for_each(|(weight, scale)| *weight *= scale);
        *bias -= row
            .iter()
            .zip(mean)
            .map(|(weight, mean)| f64::from(*weight) * f64::from(*mean))
            .sum::<f64>() as f32;
    }
    Linear { weight, bias }
}
