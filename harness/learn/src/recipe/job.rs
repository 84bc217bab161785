//! One model's training, from its recordings to its folder.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use chorus_core::backend::Network;
use chorus_core::encode::Choice;
use chorus_core::files::display_path;
use chorus_core::learn::Learner;
use chorus_core::{Error, Key, Result, Seed, list_some};
use chorus_dataset::{Dataset, Recordings};
use chorus_ensemble::Pooling;
use chorus_graph::{Architecture, write_arrays};
use chorus_infer::Env;
use chorus_infer::embed::Embedder;
use chorus_model::training::Record;

use super::checkpoint::Checkpoint;
use super::folder::{self, Found, ModelFolder};
use super::heard::Heard;
use super::sources::Sources;
use super::start::{AST_CONFIG, ast_config};
use super::{
    Epoch, Example, Fit, Library, Progress, Recipe, RecipeSpec, Sampler, Splits, Validation,
    located,
};

/// The least time between two checkpoints, so that short epochs are not spent on writing.
const CHECKPOINT_GAP: Duration = Duration::from_secs(20);

pub struct Job<'a> {
    pub(super) recipe: &'a Recipe,
    pub(super) seed: u64,
    pub(super) splits: &'a Splits,
    pub folder: ModelFolder,
}

/// What the command line says.
#[derive(Clone, Copy)]
pub struct Options {
    /// Trains from the start, whatever the folder holds.
    pub overwrite: bool,
    /// Stops with a checkpoint after this many more epochs.
    pub pause_after: Option<usize>,
    /// Gives `history.png`.
    pub plot: fn(&Curves) -> Vec<u8>,
}

/// A training's history, as named lists of each epoch's number and value.
pub struct Curves {
    pub title: String,
    pub is_synthetic: bool,
    pub losses: Vec<(String, Vec<(f64, f64)>)>,
    pub scores: Vec<(String, Vec<(f64, f64)>)>,
}

pub enum Trained {
    Now(Box<Record>),
    /// The folder held this very model already.
    Before(Box<Record>),
    Paused {
        epochs_done: usize,
    },
}

/// What a job reads.
struct Inputs {
    train: Recordings,
    validation: Recordings,
    sources: Sources,
    /// All that is known before the training.
    record: Record,
}

impl Job<'_> {
    /// Goes on from the folder's checkpoint if there is one. `library` is for the recipe's front end.
    pub fn run(&self, library: &mut Library, options: Options, env: &Env) -> Result<Trained> {
        self.train(library, options, env).map_err(|error| located(&self.recipe.source, error))
    }

    fn train(&self, library: &mut Library, options: Options, env: &Env) -> Result<Trained> {
        let Recipe { spec, dataset, front_end, activation, .. } = self.recipe;
        let (training, observer) = (&spec.training, env.observer());
        let inputs = self.inputs(env)?;
        let checkpoint = match if options.overwrite {
            Found::Nothing
        } else {
            self.folder.inspect(&inputs.record.key)?
        } {
            Found::Finished(record) => return Ok(Trained::Before(record)),
            Found::Interrupted(checkpoint) => Some(checkpoint),
            Found::Nothing => None,
        };
        let seed = Seed(self.seed).derive(self.splits.held_out.as_deref().unwrap_or_default());
        let start = self
            .recipe
            .blueprint()
            .start(seed.derive("weights"), inputs.sources.checkpoint.as_deref())?;
        for (names, fate) in
            [(&start.fresh, "start untrained"), (&start.dropped, "of the checkpoint are left out")]
        {
            if !names.is_empty() {
                observer.notice(&format!("the tensors {} {fate}", list_some(names, 6)));
            }
        }
        let examples = self.examples(&inputs, library, env)?;
        let mut learner = self.learner(&start.network, &examples, env)?;
        let validation = (!self.splits.validation.is_empty()).then(|| {
            shared_groups(&inputs.train, &inputs.validation).inspect(|line| observer.notice(line));
            Validation::new(
                dataset,
                &inputs.validation,
                Embedder::features(front_end.clone()),
                *activation,
                spec.pooling.unwrap_or(Pooling::default_for(*activation)),
                env,
            )
        });
        let validate = validation.transpose()?.map(|validation| {
            move |learner: &mut dyn Learner| {
                validation.score(&self.recipe.metrics, |inputs| learner.predict(inputs))
            }
        });
        let sampler = Sampler {
            front_end,
            augment: &self.recipe.augment,
            activation: *activation,
            classes: dataset.classes.len(),
            label_smoothing: training.label_smoothing,
        };
        let fit = Fit {
            training,
            seed: seed.derive("epochs"),
            examples: examples.len(),
            draw: &|picks, seed| sampler.batch(&examples, picks, seed),
            validate: validate.as_ref().map(|validate| validate as _),
            metrics: &self.recipe.metrics,
            kept_by: self.recipe.kept_by,
            observer,
        };

        self.folder.create()?;
        let mut progress = checkpoint.map_or_else(
            || Ok(Progress::default()),
            |checkpoint| checkpoint.restore(&mut *learner),
        )?;
        let ran = self.run_epochs(&fit, &mut *learner, &mut progress, &inputs.record.key, options);
        observer.end();
        ran?;
        if progress.history.len() < training.epochs {
            return Ok(Trained::Paused { epochs_done: progress.history.len() });
        }
        let scores = fit.finish(&mut *learner, &progress)?;
        let record = fit.record(&scores, &progress, inputs.record.clone());
        self.write(&inputs.sources, &*learner, &progress.history, &record, options)?;
        Ok(Trained::Now(Box::new(record)))
    }

    fn inputs(&self, env: &Env) -> Result<Inputs> {
        let Recipe { spec, dataset, front_end, augment, .. } = self.recipe;
        let train = Recordings::select(dataset, &self.splits.train)?;
        let validation = if self.splits.validation.is_empty() {
            Recordings::default()
        } else {
            Recordings::select(dataset, &self.splits.validation)?
        };
        let mut heard = Heard::new(dataset, self.splits, &train, &validation.readable);
        let sources = self.sources(&mut heard, env.is_offline())?;
        let contents = [&train, &validation].map(|recordings| contents(dataset, recordings));
        // Adding a seed, or moving the output or the dataset file, leaves a model as it is.
        let settings = RecipeSpec {
            title: None,
            out: None,
            dataset: String::new(),
            seeds: Default::default(),
            ..spec.clone()
        };
        let settings = (
            chorus_core::written::to_json(&settings).to_string(),
            front_end.fingerprint(),
            augment.fingerprint(),
        );
        let key = Key::of((
            settings,
            self.seed,
            self.splits,
            (&dataset.classes, Choice(dataset.task), dataset.channel),
            contents,
            sources.key,
        ))
        .hex();
        let record = Record {
            key,
            seed: self.seed,
            recipe: chorus_core::written::to_json(spec),
            ..heard.into_record()
        };
        Ok(Inputs { train, validation, sources, record })
    }

    fn examples(&self, inputs: &Inputs, library: &mut Library, env: &Env) -> Result<Vec<Example>> {
        let Recipe { spec, dataset, .. } = self.recipe;
        let mut examples =
            Example::all_of(dataset, &library.load(dataset, &inputs.train, env.observer())?);
        if examples.iter().all(|example| example.labels.is_empty()) {
            return Err(Error::input("no recording to learn from has a label")
                .help("check the dataset's labels and its splits")
                .at("dataset"));
        }
        if let Some((labels, teacher)) =
            spec.pseudo_labels.as_ref().zip(inputs.sources.pseudo_labels.as_ref())
        {
            let added = labels.teach(teacher, &mut examples, dataset, env)?;
            env.observer().notice(&format!(
                "{}: {added} pseudo-labels for {} examples",
                display_path(&self.folder.0),
                examples.len()
            ));
        }
        if let Some((distil, teacher)) = spec.distil.as_ref().zip(inputs.sources.distil.as_ref()) {
            distil.teach(teacher, &mut examples, dataset, env)?;
        }
        Ok(examples)
    }

    fn learner(
        &self,
        network: &Network,
        examples: &[Example],
        env: &Env,
    ) -> Result<Box<dyn Learner>> {
        let (training, classes) = (&self.recipe.spec.training, &self.recipe.dataset.classes);
        let mut totals = vec![0.0; classes.len()];
        examples
            .iter()
            .flat_map(|example| &example.labels)
            .for_each(|&(class, value)| totals[class] += value);
        let absent: Vec<&String> = classes
            .iter()
            .zip(&totals)
            .filter(|(_, total)| **total == 0.0)
            .map(|(class, _)| class)
            .collect();
        if !absent.is_empty() {
            env.observer().notice(&format!(
                "{} has no example of {}",
                display_path(&self.folder.0),
                list_some(absent, 5)
            ));
        }
        env.trainer()?.learner(network, &training.options(self.recipe.activation, &totals))
    }

    fn run_epochs(
        &self,
        fit: &Fit<'_>,
        learner: &mut dyn Learner,
        progress: &mut Progress,
        key: &str,
        options: Options,
    ) -> Result<()> {
        let (name, done, all) =
            (display_path(&self.folder.0), progress.history.len(), fit.training.epochs);
        if done > 0 {
            fit.observer.notice(&format!("{name}: going on after epoch {done}"));
        }
        let last = options.pause_after.map_or(all, |more| all.min(done.saturating_add(more)));
        fit.observer.begin(&name, (last.saturating_sub(done) * fit.steps_per_epoch()) as u64);
        let mut saved = Instant::now();
        for number in done + 1..=last {
            fit.epoch(learner, progress)?;
            if number < all && (number == last || saved.elapsed() >= CHECKPOINT_GAP) {
                Checkpoint::save(&self.folder.checkpoint(), key, learner, progress)?;
                fit.observer.notice(&format!(
                    "{name}: epoch {number} of {all}, loss {:.3}",
                    progress.history[number - 1].loss
                ));
                saved = Instant::now();
            }
        }
        Ok(())
    }

    fn write(
        &self,
        sources: &Sources,
        learner: &dyn Learner,
        history: &[Epoch],
        record: &Record,
        options: Options,
    ) -> Result<()> {
        let Recipe { spec, dataset, activation, metrics, .. } = self.recipe;
        self.folder.unfinish()?;
        self.folder.write(folder::WEIGHTS, write_arrays(&learner.weights()))?;
        if let Some(checkpoint) =
            sources.checkpoint.as_ref().filter(|_| spec.architecture == Architecture::Ast)
        {
            self.folder.write(AST_CONFIG, ast_config(checkpoint, &dataset.classes)?)?;
        }
        let graph =
            self.recipe.blueprint().finish(sources.checkpoint.as_deref(), learner.weights())?;
        self.folder.write(folder::ONNX, graph.to_bytes())?;
        self.folder.write_history(history, metrics, dataset.synthetic, options)?;
        let card = folder::card(
            *activation,
            spec.pooling,
            Some(spec.audio.clone()),
            Some(spec.windows.clone()),
            spec.features.clone(),
        );
        self.folder.finish(&card, &dataset.classes, spec.title.as_deref(), record)
    }
}

/// For each recording, a digest of its sound and its labels.
pub(super) fn contents(dataset: &Dataset, recordings: &Recordings) -> Vec<Key> {
    let content = |recording: &chorus_dataset::Recording| {
        let (clip, seconds) = (&recording.clip, recording.header.seconds().unwrap_or(0.0));
        Key::of((recording.hash, &clip.labels, &clip.events, dataset.windows(clip, seconds)))
    };
    recordings.readable.iter().map(content).collect()
}

/// A warning if validation will flatter the model.
pub(super) fn shared_groups(train: &Recordings, validation: &Recordings) -> Option<String> {
    let learned: HashSet<&String> =
        train.readable.iter().map(|recording| &recording.clip.group).collect();
    let shared = validation
        .readable
        .iter()
        .filter(|recording| learned.contains(&recording.clip.group))
        .count();
    (shared > 0).then(|| format!("{shared} of {} validation clips share a group with a training clip, so their scores may be too high", validation.readable.len()))
}
