//! Training: a recipe in, model folders out.
//!
//! A [`Recipe`] has one method: a whole network, a new head on a backbone, or a matcher. It makes
//! one job for each seed and fold, and `job.rs` takes a job from its recordings to its folder.

pub(crate) mod folder;
mod head;
mod history;
mod job;
mod matcher;
mod network;
mod provenance;
mod spec;
mod splits;
mod targets;
mod training_set;
mod validation;
mod verify;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use chorus_core::files::{direct_path, folder_name};
use chorus_core::written::{distinct, to_json};
use chorus_core::{Error, Result, TomlSource};
use chorus_dataset::Dataset;
use chorus_infer::Env;
use chorus_model::Windows;
pub use chorus_model::training::TrainingRecord;

use self::head::HeadMethod;
pub(crate) use self::head::{file_and_card, fold_standardizer};
pub use self::history::LearningCurves;
use self::job::{Job, LoadedMethod};
pub use self::job::{JobOutcome, TrainOptions};
use self::matcher::MatcherMethod;
use self::network::NetworkMethod;
pub use self::network::Teacher;
use self::spec::{CommonKeys, RecipeSpec};
pub use self::spec::{HeadOrMatcherSpec, NetworkRecipeSpec};
use self::splits::Splits;
use self::training_set::MoreData;
pub use self::validation::Validation;

/// A recipe file, checked and with its dataset read.
pub struct Recipe {
    source: TomlSource,
    keys: CommonKeys,
    /// All its keys with their defaults, as `training.json` records them.
    settings: serde_json::Value,
    dataset: Dataset,
    more_data: Vec<MoreData>,
    /// The audio that a teacher is to label.
    unlabelled: Option<MoreData>,
    warnings: Vec<String>,
    /// One for each fold, or just one.
    splits: Vec<Splits>,
    method: Method,
}

enum Method {
    Network(Box<NetworkMethod>),
    Head(Box<HeadMethod>),
    Matcher(Box<MatcherMethod>),
}

/// What a recipe would make.
pub struct RecipeSummary {
    /// One line on the model's front end.
    pub input: String,
    pub folders: Vec<PathBuf>,
}

impl Recipe {
    /// Reads no audio, and none of the models that the recipe builds on: an earlier recipe of the
    /// same command may be about to make them.
    pub fn read(path: &Path, env: &Env) -> Result<Self> {
        let source = TomlSource::read(path)?;
        env.install(|| Self::resolve(source.clone())).map_err(|error| locate(&source, error))
    }

    fn resolve(source: TomlSource) -> Result<Self> {
        let spec = RecipeSpec::parse(&source)?;
        let keys: CommonKeys = source.parse()?;
        distinct("seeds", &keys.seeds)?;
        if let Some(pooling) = keys.pooling {
            pooling.check().map_err(|error| error.at("pooling"))?;
        }
        let dataset = chorus_model::read_dataset(&keys.dataset, &source)?;
        let splits = Splits::plan(&dataset, &keys.train, &keys.validation, &keys.folds)?;
        let read_more = |(index, spec)| {
            MoreData::read(spec, &source).map_err(|error| {
                if error.has_key() { error.at(index).at("more_data") } else { error }
            })
        };
        let more_data: Vec<_> =
            keys.more_data.iter().enumerate().map(read_more).collect::<Result<_>>()?;
        let labelled = Vec::from_iter(
            [&dataset].into_iter().chain(more_data.iter().map(|more| &more.dataset)),
        );
        let warnings = labelled.iter().flat_map(|dataset| dataset.warnings.clone()).collect();
        let mut unlabelled = None;
        let (settings, method) = match spec {
            RecipeSpec::Network(mut spec) => {
                if let Some(spec) = &spec.unlabelled {
                    let audio = MoreData::unlabelled(&spec.audio, &source, &dataset);
                    unlabelled = Some(audio.map_err(|error| error.at("unlabelled.audio"))?);
                }
                Windows::for_dataset(&dataset).apply(&mut spec.windows);
                let settings = to_json(&spec);
                (settings, Method::Network(NetworkMethod::new(*spec, &source, &labelled)?.into()))
            }
            RecipeSpec::HeadOrMatcher(mut spec) => {
                if let Some(windows) = &mut spec.windows {
                    Windows::for_dataset(&dataset).apply(windows);
                }
                let method = match (&spec.head, &spec.matcher) {
                    (Some(head), _) => {
                        Method::Head(HeadMethod::new(head, &spec, &labelled)?.into())
                    }
                    (None, Some(matcher)) => {
                        Method::Matcher(MatcherMethod::new(matcher, &spec, &dataset)?.into())
                    }
                    (None, None) => unreachable!("this form is told by one of the two tables"),
                };
                (to_json(&spec), method)
            }
        };
        Ok(Self {
            source,
            keys,
            settings,
            dataset,
            more_data,
            unlabelled,
            warnings,
            splits,
            method,
        })
    }

    /// What looked wrong in the datasets.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Makes the checks that need a head's backbone, and trains nothing.
    pub fn check(&self, env: &Env) -> Result<RecipeSummary> {
        let input = env
            .install(|| LoadedMethod::load(self, env).map(|method| method.front_end().summary()))
            .map_err(|error| locate(&self.source, error))?;
        let folders = self.models(None).into_iter().map(|(.., folder)| folder).collect();
        Ok(RecipeSummary { input, folders })
    }

    /// Trains each model that is not up to date, and tells `report` of each with its folder. `out`
    /// replaces the recipe's own folder. Breaks at the first model that pauses.
    pub fn train(
        &self,
        out: Option<&Path>,
        options: TrainOptions,
        env: &Env,
        mut report: impl FnMut(&Path, &JobOutcome) + Send,
    ) -> Result<ControlFlow<()>> {
        let train_all = || {
            let mut method = LoadedMethod::load(self, env)?;
            for (seed, splits, folder) in self.models(out) {
                let outcome =
                    Job::new(self, seed, splits, &folder, options, env)?.run(&mut method)?;
                report(&folder, &outcome);
                if matches!(outcome, JobOutcome::Paused { .. }) {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        env.install(train_all).map_err(|error| locate(&self.source, error))
    }

    /// Each model's seed, splits and folder. A lone model is the output folder itself; several
    /// seeds are `NAME-seed-N` in it, and folds are `fold-N`.
    fn models(&self, out: Option<&Path>) -> Vec<(u64, &Splits, PathBuf)> {
        let out = match (out, &self.keys.out) {
            (Some(out), _) => out.to_owned(),
            (None, Some(written)) => self.source.resolve(written),
            (None, None) => Path::new("models").join(self.source.stem()),
        };
        let out = direct_path(&out);
        let seeds = if self.keys.seeds.is_empty() { &[0][..] } else { &self.keys.seeds };
        let mut models = Vec::new();
        for &seed in seeds {
            for splits in &self.splits {
                let mut folder = out.clone();
                if seeds.len() > 1 {
                    folder.push(format!("{}-seed-{seed}", folder_name(&out)));
                }
                if let Some(fold) = &splits.held_out {
                    // A split's name comes from a manifest, and must not lead out of the folder.
                    folder.push(format!("fold-{}", fold.replace(['/', '\\'], "-")));
                }
                models.push((seed, splits, folder));
            }
        }
        models
    }
}

/// Shows the recipe's line if the error has a key. One without a key names its own file.
fn locate(source: &TomlSource, error: Error) -> Error {
    if error.has_key() { source.locate(error) } else { error }
}
