//! A system on its engines: what takes audio to scores, for every command.

mod cascades;
mod files;
mod in_order;
mod loader;
mod resumption;

use std::borrow::Cow;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use chorus_audio::Audio;
use chorus_audio::decode::Header;
use chorus_core::{Error, Result, TomlSource, collect_all};
use chorus_dataset::{Dataset, Recordings};
use chorus_ensemble::Track;
use chorus_model::{BySplit, Catalogue, ConfiguredModel, Folds, Source, System, Windows, saved};
use chorus_record::RunInfo;

pub use self::files::{FileOptions, FilesSummary, ScoredFile};
pub use self::loader::Classifiers;
use self::loader::Loader;
pub(crate) use self::resumption::Resumption;
use crate::Env;
use crate::conditions::Conditions;
use crate::engines::{Pipeline, Request, joined_label};
use crate::hearing;
use crate::inputs::Input;
use crate::scoring::{Scored, Scorer, Sources, Tracks};

/// A model, an ensemble or a table of saved predictions, loaded and ready to score.
#[derive(Clone)]
pub struct Classifier {
    pub system: System,
    /// What runs each of the system's distinct models.
    models: Vec<(Arc<ConfiguredModel>, Arc<BySplit<Pipeline>>)>,
    sources: Sources,
    env: Env,
}

fn add_once<T>(list: &mut Vec<Arc<T>>, item: &Arc<T>) {
    if !list.iter().any(|other| Arc::ptr_eq(other, item)) {
        list.push(Arc::clone(item));
    }
}

impl Classifier {
    /// Reads a model's folder or card, an ensemble file or a table, and loads it on the backend
    /// that `env` has chosen. Where a path holds `{split}`, the folds' models are averaged.
    pub fn open(path: impl AsRef<Path>, windows: Windows, env: &Env) -> Result<Self> {
        let (path, mut catalogue) =
            (path.as_ref(), Catalogue::new(windows, Folds::Averaged, env.is_offline()));
        env.install(|| Self::load(catalogue.system_at(path)?, Request::default_in(env)?, env))
    }

    /// As [`open`](Self::open), for a card or an ensemble that is a table in memory.
    pub fn from_table(table: &TomlSource, windows: Windows, env: &Env) -> Result<Self> {
        let mut catalogue = Catalogue::new(windows, Folds::Averaged, env.is_offline());
        env.install(|| {
            Self::load(catalogue.system_in_memory(table)?, Request::default_in(env)?, env)
        })
    }

    /// The same loaded models, working in `env`: for another observer, say.
    pub fn in_env(&self, env: &Env) -> Self {
        Self { env: env.clone(), ..self.clone() }
    }

    /// Loads each model as `request` says, unless its own files name an engine.
    pub fn load(system: System, request: Request, env: &Env) -> Result<Self> {
        Self::load_with(Loader::default(), system, request, env)
    }

    /// As [`load`](Self::load), to score just these files. If they are few, a cascade's later stages
    /// may never be reached, and each is loaded only when it is. A long job loads all, so that no
    /// refusal comes hours into it.
    pub fn load_for(inputs: &[Input], system: System, request: Request, env: &Env) -> Result<Self> {
        const FEW_WINDOWS: usize = 256;
        let windows_in = |input: &Input| {
            let model = system.models_always_run().first()?.models.first();
            Some(model.front_end.window_count(input.header?.seconds()?))
        };
        let mut loader = Loader::default();
        let windows = inputs.iter().take(FEW_WINDOWS + 1).map(windows_in).sum::<Option<usize>>();
        if windows.is_some_and(|count| (1..=FEW_WINDOWS).contains(&count)) {
            loader.defer_later_stages(&system, request, env);
        }
        Self::load_with(loader, system, request, env)
    }

    fn load_with(loader: Loader, system: System, request: Request, env: &Env) -> Result<Self> {
        let loaded =
            Classifiers::load_with(loader, std::slice::from_ref(&system), &[request], env)?;
        loaded.warnings.iter().for_each(|warning| env.observer().notice(warning));
        Ok(loaded.get(&system, request).expect("a model that the only engine refused is an error"))
    }

    /// Loads each of [`System::models`] exactly as its own request says.
    pub fn load_each(system: System, requests: &[Request], env: &Env) -> Result<Self> {
        let mut loader = Loader::default();
        let models = system.models().into_iter().zip(requests);
        loader.load_together(
            models.flat_map(|(own, request)| own.models.values().map(|model| (model, *request))),
            env,
        );
        let load = |(model, request): (&Arc<ConfiguredModel>, &Request)| {
            loader.load(model, |_| Ok(*request), env)
        };
        let pipelines = collect_all(system.models().into_iter().zip(requests).map(load))?;
        Ok(Self::new(system, pipelines, env))
    }

    /// `pipelines` has one entry for each of [`System::models`].
    fn new(system: System, pipelines: Vec<Arc<BySplit<Pipeline>>>, env: &Env) -> Self {
        let mut sources = Sources::default();
        pipelines.iter().for_each(|pipelines| add_once(&mut sources.models, pipelines));
        system.saved().into_iter().for_each(|saved| add_once(&mut sources.saved, saved));
        let models = system.models().into_iter().cloned().zip(pipelines).collect();
        let mut classifier = Self { system, models, sources, env: env.clone() };
        let cascades = classifier.system.cascades().into_iter().map(|own| classifier.bind(own));
        let always = Vec::from_iter(classifier.always_run().cloned());
        let cascades = cascades.collect();
        classifier.sources.set_cascades(cascades, &always);
        classifier
    }

    fn pipelines_of(&self, wanted: &Arc<ConfiguredModel>) -> &Arc<BySplit<Pipeline>> {
        let found = self.models.iter().find(|(model, _)| Arc::ptr_eq(model, wanted));
        &found.expect("each of the system's models is loaded").1
    }

    /// The names of the columns of its scores.
    pub fn classes(&self) -> &[String] {
        &self.system.classes
    }

    /// Its engines as the tables name them, such as `ort` or `litert+ort`.
    pub fn backend(&self) -> String {
        let engines = self.sources.pipelines().map(|pipeline| pipeline.loaded().label());
        joined_label(engines.chain(self.sources.saved.iter().map(|_| saved::BACKEND.to_owned())))
    }

    /// What runs each of [`System::models`]; the first fold's where each has its own.
    pub fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        self.models.iter().map(|(_, pipelines)| pipelines.first())
    }

    /// [`hearing::warnings`] for its models.
    pub fn hearing_warnings(
        &self,
        recordings: impl Iterator<Item = (impl Display, Header)> + Clone,
    ) -> Vec<String> {
        let models = self
            .pipelines()
            .map(|pipeline| (pipeline.loaded().model.name.as_str(), &*pipeline.front_end));
        hearing::warnings(models, recordings)
    }

    /// The scores for each window of a sound.
    pub fn score(&self, audio: Audio) -> Result<Track> {
        self.check_hears_new_audio()?;
        let refuse =
            |cause: &str| Err(Error::input(cause).help("give finite samples, at 100 Hz to 1 MHz"));
        if audio.samples.is_empty() || !audio.samples.iter().all(|sample| sample.is_finite()) {
            return refuse("the sound is empty, or holds NaN or infinity");
        }
        if !(100..=1_000_000).contains(&audio.rate) {
            return refuse(&format!("the sample rate cannot be {} Hz", audio.rate));
        }
        let clean = Conditions::clean();
        let scorer = Scorer::new(&self.sources, &clean, None, &self.env);
        let tracks = scorer.score_audio("the sound", audio)?;
        scorer.conclude(&mut RunInfo::default())?;
        Ok(self.env.install(|| self.tracks(&tracks, 0)[0].clone()))
    }

    /// The scores for each window of an audio file, with its channels mixed down. Any warning about
    /// the file goes to the environment's observer.
    pub fn score_file(&self, path: impl AsRef<Path>) -> Result<Track> {
        let (inputs, mut tracks) = ([Input::probe(path.as_ref())], Vec::new());
        let keep = |scored: Vec<Track>| {
            tracks = scored;
            Ok(())
        };
        let summary =
            self.score_files(&inputs, FileOptions::default(), |file| file.track().clone(), keep)?;
        summary.warnings.iter().for_each(|warning| self.env.observer().notice(warning));
        Error::join(summary.unreadable).map_or_else(|| Ok(tracks.remove(0)), Err)
    }

    /// The track of each of a dataset's recordings on clean audio, as a suite would score it.
    /// Adds the work done and its warnings to `info`.
    pub fn score_dataset<'r>(
        &self,
        dataset: &Dataset,
        recordings: &'r Recordings,
        info: &mut RunInfo,
    ) -> Result<Scored<'r, Track>> {
        let clean = Conditions::clean();
        let scorer = Scorer::new(&self.sources, &clean, dataset.channel, &self.env);
        let Scored { recordings, kept, skipped } =
            scorer.score_dataset(dataset, recordings, info, |_, _, tracks| tracks)?;
        let kept = self.env.install(|| self.tracks(&Tracks::join(kept), 0).into_owned());
        Ok(Scored { recordings, kept, skipped })
    }

    /// Its own track for each recording in one trial, from its models' tracks.
    ///
    /// # Panics
    /// If it needs every window of a model that was scored only as a later stage of a cascade.
    pub fn tracks<'t>(&self, tracks: &'t Tracks, trial: usize) -> Cow<'t, [Track]> {
        assert!(
            !self.always_run().any(|model| tracks.is_partial(model)),
            "a model skipped windows"
        );
        self.system.tracks(&|source| match source {
            Source::Saved(saved) => tracks.of_saved(saved),
            Source::Model(model) => tracks.of_model(self.pipelines_of(model), trial),
        })
    }

    /// Refuses a system that only knows a dataset's recordings.
    pub fn check_hears_new_audio(&self) -> Result<()> {
        if self.sources.saved.is_empty() {
            return Ok(());
        }
        Err(Error::input("saved predictions cannot score new audio")
            .in_file(&self.system.path)
            .help("name a model, or an ensemble of models"))
    }
}
