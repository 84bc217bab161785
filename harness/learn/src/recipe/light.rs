//! Recipes that train no whole network: a new head on a backbone, or a matcher of references.

use std::path::{Path, PathBuf};

use chorus_audio::{AudioSpec, FeatureSpec, WindowSpec};
use chorus_core::encode::Choice;
use chorus_core::written::{OneOrMany, SplitName};
use chorus_core::{Activation, Error, Key, Result, TomlSource};
use chorus_dataset::{Dataset, Recording, Recordings};
use chorus_ensemble::Pooling;
use chorus_infer::Env;
use chorus_infer::embed::{Embedder, FeatureSet};
use chorus_model::training::Record;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::folder::{Found, ModelFolder};
use super::head::{Head, HeadSpec};
use super::heard::Heard;
use super::matcher::{MatcherSpec, Matching};
use super::{Options, Splits, Trained, TrainingSpec, fold_folder, located};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LightSpec {
    pub title: Option<String>,
    pub dataset: String,
    #[serde(default)]
    pub train: OneOrMany<SplitName>,
    #[serde(default)]
    pub validation: OneOrMany<SplitName>,
    #[serde(default)]
    pub folds: OneOrMany<SplitName>,
    pub out: Option<String>,
    pub pooling: Option<Pooling>,

    pub head: Option<HeadSpec>,
    pub seed: Option<u64>,
    pub activation: Option<Activation>,
    pub training: Option<TrainingSpec>,

    pub matcher: Option<MatcherSpec>,
    pub audio: Option<AudioSpec>,
    pub windows: Option<WindowSpec>,
    pub features: Option<FeatureSpec>,
}

pub struct LightRecipe {
    pub(super) source: TomlSource,
    pub(super) spec: LightSpec,
    pub dataset: Dataset,
    splits: Vec<Splits>,
}

enum Method<'a> {
    Head(Box<Head<'a>>),
    Matcher(Box<Matching<'a>>),
}

/// What one model is made from, and where it goes.
pub(super) struct Work<'a> {
    pub train: FeatureSet,
    /// With the recording behind each of the pool's.
    pub validation: Option<(FeatureSet, Vec<&'a Recording>)>,
    pub folder: &'a ModelFolder,
    pub record: Record,
}

impl LightRecipe {
    /// `None` for a recipe that has neither `[head]` nor `[matcher]`. Reads no audio and no backbone.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let source = TomlSource::read(path)?;
        let table: toml::Table = source.parse()?;
        if !table.contains_key("head") && !table.contains_key("matcher") {
            return Ok(None);
        }
        let spec = source.parse()?;
        Self::resolve(spec, source.clone()).map(Some).map_err(|error| located(&source, error))
    }

    fn resolve(mut spec: LightSpec, source: TomlSource) -> Result<Self> {
        let of_head = [
            ("seed", spec.seed.is_some()),
            ("activation", spec.activation.is_some()),
            ("training", spec.training.is_some()),
        ];
        let of_matcher = [
            ("matcher", spec.matcher.is_some()),
            ("audio", spec.audio.is_some()),
            ("windows", spec.windows.is_some()),
            ("features", spec.features.is_some()),
        ];
        let (foreign, why) = match spec.head {
            Some(_) => (&of_matcher[..], "a head hears as its backbone's card says"),
            None => (&of_head[..], "a matcher is not trained"),
        };
        if let Some((key, _)) = foreign.iter().find(|(_, is_set)| *is_set) {
            return Err(Error::input(format!("`{key}` has no place here: {why}"))
                .help("remove it")
                .at(key));
        }
        spec.pooling.map_or(Ok(()), Pooling::check).map_err(|error| error.at("pooling"))?;
        let dataset = chorus_model::read_dataset(&spec.dataset, &source)?;
        let splits = Splits::plan(&dataset, &spec.train, &spec.validation, &spec.folds)?;
        spec.windows
            .iter_mut()
            .for_each(|windows| chorus_model::Windows::for_dataset(&dataset).apply(windows));
        Ok(Self { source, spec, dataset, splits })
    }

    /// Where the models go unless the command says: the recipe's `out`, or `models/NAME`.
    pub fn default_folder(&self) -> PathBuf {
        super::default_folder(&self.source, self.spec.out.as_deref())
    }

    /// Makes the checks that need the backbone, and returns a line on what the model hears.
    pub fn check(&self, env: &Env) -> Result<String> {
        let method = self.method(env).map_err(|error| located(&self.source, error))?;
        Ok(method.embedder().front_end().summary())
    }

    /// Writes the model, or one for each fold, and gives each to `done` with its folder.
    pub fn run(
        &self,
        folder: &Path,
        options: Options,
        env: &Env,
        mut done: impl FnMut(&Path, Trained),
    ) -> Result<()> {
        let mut all = || {
            let method = self.method(env)?;
            self.splits.iter().try_for_each(|splits| {
                let folder = ModelFolder(
                    splits
                        .held_out
                        .as_ref()
                        .map_or(folder.to_owned(), |fold| folder.join(fold_folder(fold))),
                );
                self.make(&method, splits, &folder, options, env)
                    .map(|trained| done(&folder.0, trained))
            })
        };
        all().map_err(|error| located(&self.source, error))
    }

    fn method(&self, env: &Env) -> Result<Method<'_>> {
        match (&self.spec.head, &self.spec.matcher) {
            (Some(head), _) => Head::new(self, head, env).map(|head| Method::Head(Box::new(head))),
            (None, matcher) => {
                let matcher = matcher.as_ref().expect("the recipe has one of the two tables");
                Matching::new(self, matcher).map(|matching| Method::Matcher(Box::new(matching)))
            }
        }
    }

    fn make(
        &self,
        method: &Method<'_>,
        splits: &Splits,
        folder: &ModelFolder,
        options: Options,
        env: &Env,
    ) -> Result<Trained> {
        let (dataset, embedder) = (&self.dataset, method.embedder());
        let train = Recordings::select(dataset, &splits.train)?;
        let validation = (!splits.validation.is_empty())
            .then(|| Recordings::select(dataset, &splits.validation))
            .transpose()?;
        let contents = [Some(&train), validation.as_ref()].map(|recordings| {
            recordings.map(|recordings| super::job::contents(dataset, recordings))
        });
        let settings = chorus_core::written::to_json(&LightSpec {
            title: None,
            out: None,
            dataset: String::new(),
            ..self.spec.clone()
        })
        .to_string();
        let mut heard = Heard::new(
            dataset,
            splits,
            &train,
            validation.as_ref().map_or(&[], |own| &own.readable),
        );
        let backbone = match method {
            Method::Head(head) => head.origin(&mut heard)?,
            Method::Matcher(_) => Key::of(()),
        };
        let key = Key::of((
            settings,
            backbone,
            splits,
            (&dataset.classes, Choice(dataset.task), dataset.channel),
            contents,
        ))
        .hex();
        if !options.overwrite
            && let Found::Finished(record) = folder.inspect(&key)?
        {
            return Ok(Trained::Before(record));
        }
        folder.create()?;

        let listen = |recordings| {
            let (pool, sources) = FeatureSet::of_dataset(&embedder, dataset, recordings, env)?;
            pool.warnings.iter().for_each(|warning| env.observer().notice(warning));
            Ok((pool, sources))
        };
        let record = Record {
            key,
            seed: self.spec.seed.unwrap_or(0),
            recipe: chorus_core::written::to_json(&self.spec),
            ..heard.into_record()
        };
        if let Some(line) =
            validation.as_ref().and_then(|validation| super::job::shared_groups(&train, validation))
        {
            env.observer().notice(&line);
        }
        let work = Work {
            train: listen(&train)?.0,
            validation: validation.as_ref().map(listen).transpose()?,
            folder,
            record,
        };
        if work.train.items.iter().all(|item| item.labels.is_empty()) {
            return Err(chorus_infer::units::no_units(dataset, "to learn from"));
        }
        let record = match method {
            Method::Head(head) => head.train(work, options, env)?,
            Method::Matcher(matching) => matching.fit(work)?,
        };
        Ok(Trained::Now(Box::new(record)))
    }
}

impl Method<'_> {
    fn embedder(&self) -> Embedder {
        match self {
            Self::Head(head) => head.backbone.embedder.clone(),
            Self::Matcher(matching) => Embedder::features(matching.front_end.clone()),
        }
    }
}
