//! Training: a recipe in, model folders out.
//!
//! [`Recipe::read`] checks a recipe and lists its [`Job`]s, one for each seed and fold. A job's
//! recordings come from a [`Library`], a [`Sampler`] cuts batches from them, and [`Fit`] hands those
//! to a learner, which is all that it sees of the engine.

mod augment;
mod checkpoint;
mod fit;
pub mod folder;
mod head;
mod heard;
mod job;
mod light;
mod masks;
mod matcher;
mod sampler;
mod schedule;
mod sounds;
mod sources;
mod spec;
mod splits;
mod start;
mod teacher;
#[cfg(test)]
mod tests;
mod training;
mod validation;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus_audio::FrontEnd;
use chorus_core::written::distinct;
use chorus_core::{Activation, Error, Result, Seed, Task, TomlSource};
use chorus_dataset::Dataset;
use chorus_eval::Metric;
use chorus_graph::{Architecture, Blueprint};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub use self::augment::{Augment, AugmentSpec};
pub use self::fit::{Epoch, Fit, Progress};
pub(crate) use self::head::linear_learner;
pub use self::job::{Curves, Job, Options, Trained};
pub use self::light::{LightRecipe, LightSpec};
pub use self::sampler::{Example, Sampler};
pub use self::schedule::Schedule;
pub use self::sounds::{Library, Sound};
pub use self::spec::RecipeSpec;
pub use self::splits::Splits;
pub use self::teacher::Teacher;
pub use self::training::{ClassWeights, TrainingSpec};
pub use self::validation::Validation;

/// The most feature values in one step's batches: 4 GiB.
const MAX_STEP_VALUES: usize = 1 << 30;

pub struct Recipe {
    pub source: TomlSource,
    pub spec: RecipeSpec,
    pub dataset: Dataset,
    pub front_end: Arc<FrontEnd>,
    pub activation: Activation,
    /// One for each fold, or just one.
    splits: Vec<Splits>,
    augment: Augment,
    kept_by: Option<Metric>,
    /// Those of the history, with log loss first.
    metrics: Vec<Metric>,
}

impl Recipe {
    /// Reads no audio. Models that it starts or learns from are read with each job, since an earlier
    /// recipe of the same command may be about to make them.
    pub fn read(path: &Path) -> Result<Self> {
        let source = TomlSource::read(path)?;
        let spec = chorus_core::FileKind::Recipe.parse(&source)?;
        Self::resolve(spec, source.clone()).map_err(|error| located(&source, error))
    }

    fn resolve(mut spec: RecipeSpec, source: TomlSource) -> Result<Self> {
        let dataset = chorus_model::read_dataset(&spec.dataset, &source)?;
        chorus_model::Windows::for_dataset(&dataset).apply(&mut spec.windows);
        let training = &spec.training;
        training.check().map_err(|error| error.at("training"))?;
        distinct("seeds", &spec.seeds)?;
        spec.pooling
            .map_or(Ok(()), |pooling| pooling.check())
            .map_err(|error| error.at("pooling"))?;
        spec.distil
            .as_ref()
            .map_or(Ok(()), |distil| distil.check())
            .map_err(|error| error.at("distil"))?;
        spec.pseudo_labels
            .as_ref()
            .map_or(Ok(()), |labels| labels.check())
            .map_err(|error| error.at("pseudo_labels"))?;
        let front_end =
            Arc::new(FrontEnd::new(&spec.audio, &spec.windows, spec.features.as_ref())?);
        if training.batch * training.accumulate * front_end.input_shape().iter().product::<usize>()
            > MAX_STEP_VALUES
        {
            return Err(Error::input("the inputs of one step would take over 4 GiB")
                .help("lower `batch` or `accumulate`")
                .at("batch")
                .at("training"));
        }
        let augment =
            spec.augment.resolve(&source, &front_end).map_err(|error| error.at("augment"))?;

        let splits = Splits::plan(&dataset, &spec.train, &spec.validation, &spec.folds)?;
        let activation = activation_for(&dataset, spec.activation)?;
        if dataset.has_windows() && spec.audio.trim_db.is_some() {
            return Err(Error::input("trimming would move the sound away from its timed labels")
                .help("remove `trim_db`")
                .at("trim_db")
                .at("audio"));
        }
        let kept_by = training
            .kept_by(dataset.task, !spec.validation.is_empty())
            .map_err(|error| error.at("training"))?;
        let metrics = if spec.validation.is_empty() {
            Vec::new()
        } else {
            history_metrics(dataset.task, kept_by)
        };
        let recipe = Self {
            source,
            spec,
            dataset,
            front_end,
            activation,
            splits,
            augment,
            kept_by,
            metrics,
        };
        if recipe.spec.start_from.is_none() {
            if recipe.spec.architecture == Architecture::Ast {
                return Err(Error::input(
                    "an AST takes its sizes from the model that it starts from",
                )
                .help("add `start_from`, with a Hugging Face folder or an `hf:owner/repo` name")
                .at("architecture"));
            }
            recipe.blueprint().start(Seed(0), None)?;
        }
        Ok(recipe)
    }

    /// Where the models go unless the command says: the recipe's `out`, or `models/NAME`.
    pub fn default_folder(&self) -> PathBuf {
        default_folder(&self.source, self.spec.out.as_deref())
    }

    /// A lone model is `folder` itself. Several seeds are `NAME-seed-N` in it, and folds are `fold-N`.
    pub fn jobs(&self, folder: &Path) -> Vec<Job<'_>> {
        let seeds = if self.spec.seeds.is_empty() { &[0][..] } else { &self.spec.seeds };
        let of_seed = |&seed: &u64| {
            let folder = if seeds.len() == 1 {
                folder.to_owned()
            } else {
                folder.join(format!("{}-seed-{seed}", chorus_core::files::folder_name(folder)))
            };
            self.splits.iter().map(move |splits| {
                let folder = splits
                    .held_out
                    .as_ref()
                    .map_or(folder.clone(), |fold| folder.join(fold_folder(fold)));
                Job { recipe: self, seed, splits, folder: folder::ModelFolder(folder) }
            })
        };
        seeds.iter().flat_map(of_seed).collect()
    }

    fn blueprint(&self) -> Blueprint<'_> {
        Blueprint {
            architecture: self.spec.architecture,
            options: &self.spec.network,
            input_shape: self.front_end.input_shape(),
            classes: self.dataset.classes.len(),
            dropout: self.spec.training.dropout,
        }
    }
}

fn default_folder(source: &TomlSource, out: Option<&str>) -> PathBuf {
    out.map_or_else(|| Path::new("models").join(source.stem()), |out| source.resolve(out))
}

/// Log loss, the task's usual metrics, and the one that chooses the epoch.
fn history_metrics(task: Task, kept_by: Option<Metric>) -> Vec<Metric> {
    let mut metrics = vec![Metric::LogLoss];
    for metric in Metric::defaults(task).into_iter().chain(kept_by) {
        if !metrics.contains(&metric) {
            metrics.push(metric);
        }
    }
    metrics
}

/// A split's name comes from a manifest, and must not lead out of the output folder.
fn fold_folder(fold: &str) -> String {
    format!("fold-{}", fold.replace(['/', '\\'], "-"))
}

fn activation_for(dataset: &Dataset, written: Option<Activation>) -> Result<Activation> {
    match (dataset.task, written) {
        (Task::Multilabel, None | Some(Activation::Sigmoid)) => Ok(Activation::Sigmoid),
        (Task::Multilabel, Some(Activation::Softmax)) => {
            Err(Error::input("under a softmax classes compete, but this dataset is multi-label")
                .help("remove `activation`")
                .at("activation"))
        }
        _ if dataset.classes.len() < 2 => {
            Err(Error::input(format!("{} has only one class", dataset.name))
                .help("add recordings of what the model should tell it from")
                .at("dataset"))
        }
        (_, written) => Ok(written.unwrap_or(Activation::Softmax)),
    }
}

/// An error without a key names its own file, and needs no second name.
fn located(source: &TomlSource, error: Error) -> Error {
    if error.has_key() { source.locate(error) } else { error }
}

pub(crate) fn dice(seed: Seed) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed.0)
}

/// The ends may come in either order.
fn between(dice: &mut Xoshiro256PlusPlus, [from, to]: [f64; 2]) -> f64 {
    from + (to - from) * dice.random::<f64>()
}

fn one() -> usize {
    1
}
