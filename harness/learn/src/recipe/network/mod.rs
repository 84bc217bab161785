//! Training a whole network. Recordings come from an [`AudioStore`], a [`Sampler`] cuts augmented
//! batches from them, and the [`TrainingLoop`] hands those to the engine's learner.

mod audio;
mod augment;
mod checkpoint;
mod earlier_models;
mod masks;
mod sampler;
mod teacher;
#[cfg(test)]
mod tests;
mod unlabelled;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chorus_audio::FrontEnd;
use chorus_core::backend::Network;

use chorus_core::learn::Learner;
use chorus_core::{Activation, Error, Result, Seed, TomlSource, list_some};
use chorus_dataset::Dataset;
use chorus_graph::{Architecture, Blueprint, write_arrays};
use chorus_infer::embed::Embedder;
use chorus_model::training::TrainingRecord;

pub(super) use self::audio::AudioStore;
use self::augment::Augment;
pub(super) use self::augment::AugmentSpec;
pub(super) use self::checkpoint::Checkpoint;
pub(super) use self::earlier_models::EarlierModels;
use self::earlier_models::{AST_CONFIG, ast_config};
use self::sampler::{Example, Sampler};
pub use self::teacher::Teacher;
pub(super) use self::teacher::{DistilSpec, PseudoLabelSpec};
pub(super) use self::unlabelled::UnlabelledSpec;
use super::folder::{self, TrainedModel};
use super::job::{Job, JobOutcome};
use super::targets::{activation_for, check_secondary_weight};
use super::{NetworkRecipeSpec, Validation, history};
use crate::training::{
    Sampling, TrainingLoop, TrainingSpec, TrainingState, ValidationMetrics, class_totals,
};

/// The most feature values in one step's batches: 4 GiB.
const MAX_STEP_VALUES: usize = 1 << 30;
/// So that short epochs are not spent on writing.
const MIN_CHECKPOINT_GAP: Duration = Duration::from_secs(20);

pub(super) struct NetworkMethod {
    spec: NetworkRecipeSpec,
    pub front_end: Arc<FrontEnd>,
    pub augment: Augment,
    activation: Activation,
    metrics: ValidationMetrics,
}

impl NetworkMethod {
    /// The first of the `datasets` is the recipe's own.
    pub fn new(
        spec: NetworkRecipeSpec,
        source: &TomlSource,
        datasets: &[&Dataset],
    ) -> Result<Self> {
        let dataset = datasets[0];
        let training = &spec.training;
        training.check().map_err(|error| error.at("training"))?;
        if let Some(distil) = &spec.distil {
            distil.check().map_err(|error| error.at("distil"))?;
        }
        if let Some(pseudo_labels) = &spec.pseudo_labels {
            pseudo_labels.check().map_err(|error| error.at("pseudo_labels"))?;
        }
        if let Some(unlabelled) = &spec.unlabelled {
            unlabelled.check().map_err(|error| error.at("unlabelled"))?;
        }
        check_secondary_weight(training, datasets)?;
        let front_end =
            Arc::new(FrontEnd::new(&spec.audio, &spec.windows, spec.features.as_ref())?);
        front_end.check_crops()?;
        front_end.check_trainable().map_err(|error| error.at("windows.whole"))?;
        front_end.check_no_context()?;
        let input_len: usize = front_end.input_shape().iter().product();
        if training.batch * training.accumulate * input_len > MAX_STEP_VALUES {
            return Err(Error::input("the inputs of one step would take over 4 GiB")
                .help("lower `batch` or `accumulate`")
                .at("training.batch"));
        }
        let augment =
            spec.augment.resolve(source, &front_end).map_err(|error| error.at("augment"))?;
        let activation = activation_for(dataset, spec.activation)?;
        let is_timed = spec.unlabelled.is_some() || datasets.iter().any(|own| own.has_windows());
        if is_timed && spec.audio.trim_db.is_some() {
            return Err(Error::input("trimming would move the sound away from its timed labels")
                .help("remove `trim_db`")
                .at("audio.trim_db"));
        }
        let metrics = training
            .metrics(dataset.task, !spec.validation.is_empty())
            .map_err(|error| error.at("training"))?;
        let method = Self { spec, front_end, augment, activation, metrics };
        if method.spec.start_from.is_none() {
            if method.spec.architecture == Architecture::Ast {
                let cause = "an AST takes its sizes from the model that it starts from";
                let help =
                    "add `start_from`, with a Hugging Face folder or an `hf:owner/repo` name";
                return Err(Error::input(cause).help(help).at("architecture"));
            }
            // Building the network once checks [network].
            method.blueprint(dataset).start(Seed(0), None)?;
        }
        Ok(method)
    }

    pub fn training(&self) -> &TrainingSpec {
        &self.spec.training
    }

    fn blueprint(&self, dataset: &Dataset) -> Blueprint<'_> {
        Blueprint {
            architecture: self.spec.architecture,
            options: &self.spec.network,
            input_shape: self.front_end.input_shape(),
            classes: dataset.classes.len(),
            dropout: self.spec.training.dropout,
        }
    }

    /// Breaks if the job's options pause the training.
    pub fn train(
        &self,
        job: &Job<'_>,
        earlier: &EarlierModels,
        audio: &mut AudioStore,
        checkpoint: Option<Checkpoint>,
        mut record: TrainingRecord,
    ) -> Result<ControlFlow<JobOutcome, TrainedModel>> {
        let Self { spec, front_end, augment, metrics, .. } = self;
        let dataset = &job.recipe.dataset;
        let observer = job.env.observer();
        let seed = Seed(job.seed).derive(job.splits.held_out.as_deref().unwrap_or_default());
        let blueprint = self.blueprint(dataset);
        let start = earlier.with_checkpoint(|checkpoint| match checkpoint {
            Some(from) if earlier.has_other_labels => {
                blueprint.start_with_new_head(seed.derive("weights"), from)
            }
            from => blueprint.start(seed.derive("weights"), from),
        })?;
        for (names, fate) in
            [(&start.fresh, "start untrained"), (&start.dropped, "of the checkpoint are left out")]
        {
            if !names.is_empty() {
                job.notice(&format!("the tensors {} {fate}", list_some(names, 6)));
            }
        }
        let (examples, sampling) = self.examples(job, earlier, audio)?;
        let sampling = sampling.as_ref();
        let mut learner = self.learner(job, &start.network, &examples, sampling)?;
        let validation = job.validation.as_ref().map(|recordings| {
            let embedder = Embedder::features(front_end.clone());
            let pooling = job.recipe.keys.pooling_for(self.activation);
            Validation::new(dataset, recordings, embedder, self.activation, pooling, job.env)
        });
        let validation = validation.transpose()?;
        let sampler = Sampler {
            front_end,
            augment,
            activation: self.activation,
            classes: dataset.classes.len(),
            label_smoothing: spec.training.label_smoothing,
            sampling,
        };
        let training = TrainingLoop {
            spec: &spec.training,
            seed: seed.derive("epochs"),
            examples: examples.len(),
            sampling,
            draw_batch: &|indices, seed| sampler.batch(&examples, indices, seed),
            validation: validation.as_ref().map(|validation| validation as _),
            metrics,
            observer,
        };

        let mut state = match checkpoint {
            Some(checkpoint) => checkpoint.restore(&mut *learner)?,
            None => TrainingState::default(),
        };
        let ran = run_epochs(job, &training, &mut *learner, &mut state, &record.key);
        observer.end();
        ran?;
        let epochs_done = state.history.len();
        if epochs_done < spec.training.epochs {
            return Ok(ControlFlow::Break(JobOutcome::Paused { epochs_done }));
        }
        training.finish(&mut *learner, &state, &mut record)?;

        let onnx =
            earlier.with_checkpoint(|start| blueprint.finish(start, learner.weights()))?.to_bytes();
        let mut files =
            vec![(folder::WEIGHTS, write_arrays(&learner.weights())), (folder::ONNX, onnx)];
        if let (Architecture::Ast, Some(checkpoint)) = (spec.architecture, &earlier.checkpoint) {
            files.push((AST_CONFIG, ast_config(checkpoint, &dataset.classes)?.into()));
        }
        files.extend(history::files(job, &state.history, &metrics.all));
        let NetworkRecipeSpec { pooling, audio, windows, features, .. } = spec.clone();
        let card = folder::card(self.activation, pooling, Some(audio), Some(windows), features);
        let classes = dataset.classes.to_vec();
        Ok(ControlFlow::Continue(TrainedModel { files, card, classes, record }))
    }

    /// The job's training examples, with what its teachers add to their targets, and how they are drawn.
    fn examples(
        &self,
        job: &Job<'_>,
        earlier: &EarlierModels,
        audio: &mut AudioStore,
    ) -> Result<(Vec<Example>, Option<Sampling>)> {
        let mut examples = Vec::new();
        for (index, set) in job.train.iter().enumerate() {
            let recordings = audio.load(set.dataset, &set.recordings, job.env.observer())?;
            let all = Example::all_of(
                set,
                &recordings,
                self.activation,
                self.training().secondary_weight,
            );
            if let Some(line) = set.left_out(all.iter().filter(|example| example.is_none()).count())
            {
                job.notice(&line);
            }
            let mut own = Vec::from_iter(all.into_iter().flatten());
            if index == 0 && own.iter().all(|example| example.labels.targets.is_empty()) {
                return Err(Error::input("no recording to learn from has a label")
                    .help("check the dataset's labels and its splits")
                    .at("dataset"));
            }
            if own.is_empty() {
                let cause = format!("{} leaves no example to learn from", set.dataset.name);
                return Err(Error::input(cause)
                    .help("give its labels the names of the model's classes, with `labels.map` in its file")
                    .at("dataset").at(index - 1).at("more_data"));
            }
            self.teach(job, earlier, set.dataset, &mut own)?;
            examples.append(&mut own);
        }
        let mut windows = Vec::new();
        if let (Some(spec), Some(teacher), Some(set)) =
            (&self.spec.unlabelled, &earlier.unlabelled, &job.unlabelled)
        {
            let recordings = audio.load(set.dataset, &set.recordings, job.env.observer())?;
            let seconds = self.front_end.window_seconds();
            windows = spec.examples(teacher, (set.dataset, &recordings), seconds, job)?;
        }
        let primary = Vec::from_iter(examples.iter().map(|example| &example.labels.primary[..]));
        let unlabelled =
            self.spec.unlabelled.as_ref().map(|spec| (windows.len(), spec.share.into()));
        let sampling = Sampling::new(self.training().class_sampling, &primary, unlabelled);
        examples.append(&mut windows);
        Ok((examples, sampling))
    }

    /// Adds what the teachers say to the labelled examples of one dataset.
    fn teach(
        &self,
        job: &Job<'_>,
        earlier: &EarlierModels,
        dataset: &Dataset,
        examples: &mut Vec<Example>,
    ) -> Result<()> {
        if let (Some(spec), Some(teacher)) = (&self.spec.pseudo_labels, &earlier.pseudo_labels) {
            let added = spec.apply(teacher, dataset, examples, job)?;
            job.notice(&format!(
                "{}: {added} pseudo-labels for {} examples",
                job.name(),
                examples.len()
            ));
        }
        if let (Some(spec), Some(teacher)) = (&self.spec.distil, &earlier.distil) {
            spec.apply(teacher, dataset, examples, job)?;
        }
        Ok(())
    }

    fn learner(
        &self,
        job: &Job<'_>,
        network: &Network,
        examples: &[Example],
        sampling: Option<&Sampling>,
    ) -> Result<Box<dyn Learner>> {
        let classes = &job.recipe.dataset.classes;
        let targets = examples.iter().map(|example| &example.labels.targets[..]);
        let totals = class_totals(classes.len(), targets, sampling);
        let absent = classes.iter().zip(&totals).filter(|(_, total)| **total == 0.0);
        let absent: Vec<&String> = absent.map(|(class, _)| class).collect();
        if !absent.is_empty() {
            job.notice(&format!("{} has no example of {}", job.name(), list_some(absent, 5)));
        }
        job.env.trainer()?.learner(network, &self.spec.training.options(self.activation, &totals))
    }
}

/// Runs the epochs that are left, or as many as the job's options allow, saving checkpoints under `key`.
fn run_epochs(
    job: &Job<'_>,
    training: &TrainingLoop<'_>,
    learner: &mut dyn Learner,
    state: &mut TrainingState,
    key: &str,
) -> Result<()> {
    let name = job.name();
    let done = state.history.len();
    let all = training.spec.epochs;
    if done > 0 {
        job.notice(&format!("{name}: going on after epoch {done}"));
    }
    let last = job.options.pause_after.map_or(all, |more| all.min(done.saturating_add(more)));
    training.observer.begin(&name, (last.saturating_sub(done) * training.steps_per_epoch()) as u64);
    let mut saved = Instant::now();
    for number in done + 1..=last {
        training.run_epoch(learner, state)?;
        if number < all && (number == last || saved.elapsed() >= MIN_CHECKPOINT_GAP) {
            Checkpoint::save(&job.folder.checkpoint(), key, learner, state)?;
            let loss = state.history[number - 1].loss;
            job.notice(&format!("{name}: epoch {number} of {all}, loss {loss:.3}"));
            saved = Instant::now();
        }
    }
    Ok(())
}
