//! A suite with every file that it names read and checked.

use std::path::Path;
use std::sync::Arc;

use chorus_core::backend::Precision;
use chorus_core::files::display_path;
use chorus_core::{Error, FileKind, Result, TomlSource, collect_all};
use chorus_dataset::{Dataset, Recording, Recordings};
use chorus_eval::Metric;
use chorus_infer::Env;
use chorus_infer::cache::upkeep;
use chorus_infer::conditions::{Conditions, Treatment};
use chorus_infer::engines::{Choice, Request, Runtime};
use chorus_model::training::TrainingRecord;
use chorus_model::{
    Catalogue, ConfiguredModel, Folds, Model, Setting, System, Windows, distinct_models,
    each_match, read_dataset,
};
use chorus_record::DatasetInfo;

use crate::suite::Suite;
use crate::{events, without_audio};

/// What reports call the data of a latency suite that names none.
const NO_DATASET: &str = "Synthetic noise";

/// A suite with every file that it names read and checked, ready to [`run`](Plan::run).
#[derive(Clone)]
pub struct Plan {
    pub env: Env,
    pub source: TomlSource,
    pub suite: Suite,
    /// Empty if the suite names none.
    pub dataset: Dataset,
    pub recordings: Recordings,
    /// The suite's models, then its ensembles.
    pub systems: Vec<System>,
    /// The same systems as they would run on new audio, which is how they are timed.
    pub(crate) timed_systems: Vec<System>,
    pub conditions: Arc<Conditions>,
    /// Each backend at each precision.
    pub requests: Vec<Request>,
    /// Empty if the suite judges no answers.
    pub metrics: Vec<Metric>,
    trained_models: Vec<TrainedModel>,
    /// Has read the systems' models, so that a system which is made of them shares their work.
    pub(crate) catalogue: Catalogue,
    /// How many of `systems` the suite names. `[optimize]` adds the others.
    named_systems: usize,
}

/// A model that has a `training.json`.
#[derive(Clone)]
struct TrainedModel {
    name: String,
    /// The one split that it scores, if it is a fold's.
    fold: Option<String>,
    record: TrainingRecord,
}

/// Gathers the errors of independent checks, so that one run shows them all.
#[derive(Default)]
struct Problems(Vec<Error>);

impl Problems {
    fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }
}

impl Plan {
    /// Reads a suite's file and all that it names, and reports all their errors together.
    pub fn read(path: impl AsRef<Path>, env: &Env) -> Result<Self> {
        Self::from_source(TomlSource::read(path.as_ref())?, env)
    }

    /// As [`read`](Self::read), from a suite's text, which may be a table in memory.
    pub fn from_source(source: TomlSource, env: &Env) -> Result<Self> {
        env.install(|| Self::resolve(source, env))
    }

    fn resolve(source: TomlSource, env: &Env) -> Result<Self> {
        upkeep::limit()?;
        let mut suite: Suite = FileKind::Suite.parse(&source)?;
        collect_all(
            suite.check().into_iter().map(|check| check.map_err(|error| source.locate(error))),
        )?;
        if let Some(name) = env.chosen_backend() {
            Choice::parse(name, env.backends()).map_err(|error| error.context("--backend"))?;
            suite.backends.0 = vec![name.to_owned()];
        }

        let mut problems = Problems::default();
        let requests = problems.keep(requests(&suite, env).map_err(|error| source.locate(error)));
        let conditions = problems.keep(Conditions::resolve(&suite.conditions(), &source));
        let (dataset, recordings) = match &suite.dataset {
            Some(written) => {
                let dataset = problems.keep(read_dataset(written, &source));
                let select = |dataset| select(dataset, &suite.split, "split", &source);
                let recordings = dataset.as_ref().and_then(|one| problems.keep(select(one)));
                (dataset, recordings)
            }
            None => (Some(Dataset::empty(NO_DATASET)), Some(Recordings::default())),
        };
        let metrics =
            dataset.as_ref().and_then(|dataset| problems.keep(metrics(&suite, dataset, &source)));
        let splits = recordings.as_ref().map(Recordings::splits);
        let splits =
            splits.unwrap_or_else(|| suite.split.iter().map(|split| split.0.clone()).collect());
        let windows = dataset.as_ref().map_or(Windows::AsCard, |own| scored_windows(&suite, own));
        let mut catalogue = Catalogue::new(windows, Folds::HeldOut(splits), env.is_offline())
            .scored_on(dataset.as_ref());
        let systems = problems.keep(read_systems(&suite, &source, &mut catalogue));
        let recordings = recordings.filter(|recordings| {
            let both = dataset.as_ref().zip(systems.as_ref());
            both.is_none_or(|(dataset, systems)| {
                problems.keep(without_audio::check(&suite, dataset, systems, recordings)).is_some()
            })
        });
        let (
            Some(mut requests),
            Some(mut conditions),
            Some(dataset),
            Some(recordings),
            Some(metrics),
            Some(systems),
        ) = (requests, conditions, dataset, recordings, metrics, systems)
        else {
            return Err(Error::join(problems.0).expect("a missing piece left an error"));
        };
        if suite.scores_events() {
            events::check(&dataset, &systems, &recordings).map_err(|error| source.locate(error))?;
        }
        conditions.fit_band(&recordings.rates()).map_err(|error| source.locate(error))?;
        for request in requests.iter_mut().filter(|request| request.choice == Choice::Fastest) {
            request.runtime.batch = windows_at_once(&recordings, &systems, &conditions);
        }
        let timed_systems = timed_systems(&suite, &source, &dataset, &systems, env)?;
        let trained_models = trained_models(&systems)?;
        Ok(Self {
            trained_models,
            catalogue,
            named_systems: systems.len(),
            env: env.clone(),
            source,
            suite,
            dataset,
            recordings,
            systems,
            timed_systems,
            conditions: Arc::new(conditions),
            requests,
            metrics,
        })
    }

    /// The systems that the suite names.
    pub(crate) fn own_systems(&self) -> &[System] {
        &self.systems[..self.named_systems]
    }

    /// Names a model that scores `recording` although, by its `training.json`, it learned from it.
    pub fn learner_of(&self, recording: &Recording) -> Option<&str> {
        let learner = self.trained_models.iter().find(|TrainedModel { fold, record, .. }| {
            (fold.is_none() || *fold == recording.clip.split)
                && record.has_learned_from(&self.dataset, recording)
        });
        learner.map(|model| &*model.name)
    }

    /// Every model that the systems run, with the split that it scores if it is a fold's.
    pub(crate) fn models(&self) -> impl Iterator<Item = (Option<&str>, &Arc<Model>)> {
        distinct_models(&self.systems).into_iter().flat_map(|configured| configured.models.iter())
    }

    pub(crate) fn has_model_per_fold(&self) -> bool {
        self.models().any(|(split, _)| split.is_some())
    }

    pub fn title(&self) -> String {
        self.suite.title.clone().unwrap_or_else(|| self.source.stem())
    }
}

fn trained_models(systems: &[System]) -> Result<Vec<TrainedModel>> {
    let read = |(fold, model): (Option<&str>, &Arc<Model>)| {
        let (name, fold) = (model.name.clone(), fold.map(str::to_owned));
        let record = TrainingRecord::read(model.record_folder())?;
        Ok(record.map(|record| TrainedModel { name, fold, record }))
    };
    let models =
        distinct_models(systems).into_iter().flat_map(|configured| configured.models.iter());
    Ok(collect_all(models.map(read))?.into_iter().flatten().collect())
}

fn scored_windows(suite: &Suite, dataset: &Dataset) -> Windows {
    if suite.scores_events() { Windows::EndToEnd } else { Windows::for_dataset(dataset) }
}

/// The windows that timing gives a model. A time limit is for long recordings, which `predict` scores from end to end.
pub(crate) fn timed_windows(suite: &Suite, dataset: &Dataset) -> Windows {
    match suite.throughput.as_ref().and_then(|spec| spec.time_limit.as_ref()) {
        Some(_) => Windows::EndToEnd,
        None => scored_windows(suite, dataset),
    }
}

/// Reading a large model takes time, so the systems are read again only if they would differ.
fn timed_systems(
    suite: &Suite,
    source: &TomlSource,
    dataset: &Dataset,
    scored: &[System],
    env: &Env,
) -> Result<Vec<System>> {
    let windows = timed_windows(suite, dataset);
    let differs = |configured: &Arc<ConfiguredModel>| {
        let spec = configured.models.first().card.windows.as_ref();
        configured.models.differs_by_split()
            || (windows == Windows::EndToEnd && spec.is_some_and(|spec| spec.count.is_some()))
    };
    if suite.is_timed() && distinct_models(scored).into_iter().any(differs) {
        read_systems(suite, source, &mut Catalogue::new(windows, Folds::Averaged, env.is_offline()))
    } else {
        Ok(scored.to_vec())
    }
}

/// About how many windows a typical recording brings to an engine together. A larger batch would be padding.
fn windows_at_once(recordings: &Recordings, systems: &[System], conditions: &Conditions) -> usize {
    let mut lengths: Vec<f64> =
        recordings.readable.iter().filter_map(|recording| recording.header.seconds()).collect();
    lengths.sort_by(f64::total_cmp);
    let seconds = lengths.get(lengths.len() / 2).copied().unwrap_or(0.0);
    let models =
        distinct_models(systems).into_iter().flat_map(|configured| configured.models.values());
    let windows = models.map(|model| model.front_end.window_count(seconds));
    let levels = conditions
        .treatments()
        .filter(|treatment| !matches!(treatment, Treatment::Perturbation(_)))
        .count();
    windows.min().unwrap_or(1).max(1) * levels
}

fn requests(suite: &Suite, env: &Env) -> Result<Vec<Request>> {
    let key = if suite.backends.len() == 1 { "backend" } else { "backends" };
    let choices = suite
        .backends
        .iter()
        .map(|name| Choice::parse(name, env.backends()).map_err(|error| error.at(key)));
    let mut choices = choices.collect::<Result<Vec<_>>>()?;
    if choices.is_empty() {
        choices.push(Choice::Auto);
    }
    let precisions =
        if suite.precision.is_empty() { &[Precision::F32][..] } else { &suite.precision };
    let request = |choice, precision| Request {
        choice,
        runtime: Runtime { batch: suite.batch, threads: 1, precision, device: suite.device },
    };
    Ok(choices
        .into_iter()
        .flat_map(|choice| precisions.iter().map(move |precision| request(choice, *precision)))
        .collect())
}

pub(crate) fn select(
    dataset: &Dataset,
    splits: &[impl AsRef<str>],
    key: &str,
    source: &TomlSource,
) -> Result<Recordings> {
    let known = dataset.splits();
    if splits.is_empty() && known.len() > 1 {
        // Scoring every clip by default would score the training clips too.
        let error = Error::input(format!(
            "the suite does not say which split of {} to score",
            dataset.name
        ));
        return Err(source.locate(
            error.help(format!("add `{key}`, with one or a list of: {}", known.join(", "))).at(key),
        ));
    }
    let is_known =
        |split: &str| known.iter().any(|name| name.to_lowercase() == split.trim().to_lowercase());
    let is_suites_fault = !splits.iter().all(|split| is_known(split.as_ref()));
    // Whether the suite can do without the audio is known once its systems are read.
    Recordings::without_audio(dataset, splits)
        .map_or_else(|| Recordings::select(dataset, splits), Ok)
        .map_err(|error| if is_suites_fault { source.locate(error.at(key)) } else { error })
}

fn metrics(suite: &Suite, dataset: &Dataset, source: &TomlSource) -> Result<Vec<Metric>> {
    if !suite.judges_answers() {
        return Ok(Vec::new());
    }
    if suite.metrics.as_ref().is_some_and(|metrics| metrics.is_empty()) {
        return Err(source.locate(
            Error::input("`metrics` is empty").help("name one, or remove the key").at("metrics"),
        ));
    }
    let metrics = match &suite.metrics {
        Some(metrics) => metrics.to_vec(),
        None if suite.events.is_some() => Metric::EVENT_DEFAULTS.to_vec(),
        None => Metric::defaults(dataset.task),
    };
    let of_rows = metrics.iter().enumerate().filter(|(_, metric)| !metric.judges_events());
    let checks = of_rows.map(|(index, metric)| {
        metric.check(dataset.task).map_err(|error| source.locate(error.at(index).at("metrics")))
    });
    collect_all(checks)?;
    if let Some(index) = metrics.iter().position(|metric| *metric == Metric::FlipRate) {
        let error = Error::input("`flip_rate` is measured only on noisy or perturbed audio");
        return Err(source.locate(
            error.help("remove it: every noisy condition gets one anyway").at(index).at("metrics"),
        ));
    }
    Ok(metrics)
}

fn read_systems(
    suite: &Suite,
    source: &TomlSource,
    catalogue: &mut Catalogue,
) -> Result<Vec<System>> {
    let mut systems = Vec::new();
    for (index, written) in suite.models.iter().enumerate() {
        let key = format!("models.{index}");
        systems.push(each_match(source, &key, written, |one| catalogue.model(source, &key, one)));
    }
    for (index, written) in suite.ensembles.iter().enumerate() {
        let key = format!("ensembles.{index}");
        let read = |one: &str| catalogue.ensemble(source, &key, one, &Setting::default());
        systems.push(each_match(source, &key, written, read));
    }
    let systems = collect_all(systems)?.concat();
    for (index, system) in systems.iter().enumerate() {
        if let Some(other) = systems[..index].iter().find(|other| other.name == system.name) {
            let error = Error::input(format!(
                "{} and {} are both called `{}`",
                display_path(&other.path),
                display_path(&system.path),
                system.name
            ));
            return Err(source.locate(error.help(
                "list each once; a model is named after its folder, and a table or an ensemble after its file, or after the folder that `*` fits in runs/*/predictions.csv",
            )));
        }
    }
    Ok(systems)
}

/// What is known of the selected clips without decoding them or reading their labels.
pub(crate) fn describe_dataset(Plan { dataset, recordings, .. }: &Plan) -> DatasetInfo {
    let mut hashes: Vec<&[u8; 32]> =
        recordings.readable.iter().map(|recording| recording.hash.as_bytes()).collect();
    hashes.sort_unstable();
    DatasetInfo {
        name: dataset.name.clone(),
        synthetic: dataset.synthetic,
        credit: dataset.credit.clone(),
        splits: recordings.splits(),
        hash: chorus_core::Key::of(hashes).hex(),
        clips: recordings.readable.len(),
        seconds: recordings
            .readable
            .iter()
            .filter_map(|recording| recording.header.seconds())
            .sum(),
        classes: dataset.classes.len(),
        skipped_clips: recordings.skipped.len(),
        ..DatasetInfo::default()
    }
}
