//! Loading systems on engines, each model once however many systems run it.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use chorus_core::python::PythonCode;
use chorus_core::{Error, Result};
use chorus_model::{BySplit, ConfiguredModel, Model, System, distinct_models};
use chorus_record::EngineInfo;
use rayon::prelude::*;

use super::{Classifier, add_once};
use crate::Env;
use crate::conditions::Conditions;
use crate::engines::{Choice, LoadedModel, Pipeline, Request, describe_engine};
use crate::scoring::{Scorer, Sources};

/// Remembers what it has loaded, and what an engine has refused.
#[derive(Default)]
pub(super) struct Loader {
    networks: Vec<(Arc<Model>, Request, Result<Arc<LoadedModel>>)>,
    pipelines: Vec<Arc<BySplit<Pipeline>>>,
}

impl Loader {
    /// `request_for` says how to run each of the folds' models.
    pub fn load(
        &mut self,
        configured: &ConfiguredModel,
        request_for: impl Fn(&Model) -> Result<Request>,
        env: &Env,
    ) -> Result<Arc<BySplit<Pipeline>>> {
        let pipelines = configured.models.try_map(|model| {
            let network = self.network(model, request_for(model)?, env)?;
            Ok(Pipeline::new(model.shifted_front_end(configured.setting.shift)?, network))
        })?;
        let is_same = |other: &&Arc<BySplit<Pipeline>>| identity(other).eq(identity(&pipelines));
        Ok(match self.pipelines.iter().find(is_same) {
            Some(known) => Arc::clone(known),
            None => Arc::clone(self.pipelines.push_mut(Arc::new(pipelines))),
        })
    }

    /// Loads on all threads whatever can be, for [`load`](Self::load) to find. An ensemble's start-up
    /// is then that of its largest member, and not that of them all.
    pub fn load_together<'a>(
        &mut self,
        wanted: impl Iterator<Item = (&'a Arc<Model>, Request)>,
        env: &Env,
    ) {
        let mut new: Vec<(&Arc<Model>, Request)> = Vec::new();
        for (model, request) in wanted {
            let is_same = |other: &Arc<Model>, asked| Arc::ptr_eq(other, model) && asked == request;
            let is_known = self.networks.iter().any(|(other, asked, _)| is_same(other, *asked))
                || new.iter().any(|(other, asked)| is_same(other, *asked));
            // A measurement needs a quiet machine, and an installation must happen once.
            let is_plain = match request.choice {
                Choice::Auto => true,
                Choice::Fastest => false,
                Choice::Named(backend) => backend.version().is_ok(),
            };
            // A function in memory belongs to its caller, and may not expect another thread.
            let code = model.python.as_ref().map(|python| &python.code);
            let is_in_memory = matches!(code, Some(PythonCode::Function(_)));
            if is_plain && !is_known && !is_in_memory {
                new.push((model, request));
            }
        }
        if new.len() < 2 {
            return;
        }
        let size = |model: &Model| model.network.path.metadata().map_or(0, |file| file.len());
        new.sort_by_cached_key(|(model, _)| Reverse(size(model)));
        let load = |(model, request): (&Arc<Model>, Request)| {
            let doing = format!("loading {}", model.name);
            let loaded = env.while_waiting(&doing, || request.load(model, env));
            (Arc::clone(model), request, loaded.map(Arc::new))
        };
        self.networks
            .extend(env.install(|| Vec::from_par_iter(new.into_iter().par_bridge().map(load))));
    }

    /// Leaves the models that only a cascade's later stages run to be loaded when a window reaches them.
    pub fn defer_later_stages(&mut self, system: &System, request: Request, env: &Env) {
        let always = Vec::from_iter(requests_for(system.models_always_run(), request, env));
        for (model, request) in requests_for(system.models(), request, env) {
            let is_same = |other: &Arc<Model>, asked| Arc::ptr_eq(other, model) && asked == request;
            let is_settled = always.iter().any(|(other, asked)| is_same(other, *asked))
                || self.networks.iter().any(|(other, asked, _)| is_same(other, *asked));
            if !is_settled && let Some(deferred) = request.defer(model, env) {
                self.networks.push((Arc::clone(model), request, Ok(Arc::new(deferred))));
            }
        }
    }

    fn network(
        &mut self,
        model: &Arc<Model>,
        request: Request,
        env: &Env,
    ) -> Result<Arc<LoadedModel>> {
        let known = self
            .networks
            .iter()
            .find(|(other, asked, _)| Arc::ptr_eq(other, model) && *asked == request);
        if let Some((.., loaded)) = known {
            return loaded.clone();
        }
        let loaded = request.load(model, env).map(Arc::new);
        self.networks.push((Arc::clone(model), request, loaded.clone()));
        loaded
    }
}

/// Each fold's model with its own form of `request`. Loading reports those that have none.
fn requests_for<'a>(
    models: Vec<&'a Arc<ConfiguredModel>>,
    request: Request,
    env: &Env,
) -> impl Iterator<Item = (&'a Arc<Model>, Request)> {
    models.into_iter().flat_map(move |configured| {
        configured.models.values().filter_map(move |model| {
            Some((model, request.for_model(model, &configured.setting, env).ok()?))
        })
    })
}

fn identity(pipelines: &BySplit<Pipeline>) -> impl Iterator<Item = impl PartialEq> {
    pipelines
        .iter()
        .map(|(split, pipeline)| (split, std::ptr::from_ref(pipeline.loaded()), pipeline.key))
}

/// Some systems on each of some engines. They are scored together, so that they share the decoding,
/// the features and the models that they have in common.
pub struct Classifiers {
    /// Each model under each request, unless that engine refused it.
    loaded: Vec<(Arc<ConfiguredModel>, Request, Arc<BySplit<Pipeline>>)>,
    sources: Sources,
    env: Env,
    pub warnings: Vec<String>,
}

impl Classifiers {
    /// A model that only some engines refuse is left out there, with a warning. One that all refuse is an error.
    pub fn load(systems: &[System], requests: &[Request], env: &Env) -> Result<Self> {
        Self::load_with(Loader::default(), systems, requests, env)
    }

    pub(super) fn load_with(
        mut loader: Loader,
        systems: &[System],
        requests: &[Request],
        env: &Env,
    ) -> Result<Self> {
        let models = distinct_models(systems);
        let (mut loaded, mut refusals) = (Vec::new(), vec![Vec::new(); models.len()]);
        for &request in requests {
            loader.load_together(requests_for(models.clone(), request, env), env);
            for (&configured, refusals) in models.iter().zip(&mut refusals) {
                let doing = format!("loading {}", configured.models.first().name);
                let request_for =
                    |model: &Model| request.for_model(model, &configured.setting, env);
                match env.while_waiting(&doing, || loader.load(configured, request_for, env)) {
                    Ok(pipelines) => loaded.push((Arc::clone(configured), request, pipelines)),
                    Err(error) => refusals.push((request, error)),
                }
            }
        }
        let refused_by_all = refusals.iter().filter(|refusals| refusals.len() == requests.len());
        if let Some(error) = Error::join(refused_by_all.flatten().map(|(_, error)| error.clone())) {
            return Err(error);
        }
        let mut warnings: Vec<String> = systems.iter().flat_map(System::name_warnings).collect();
        for (configured, refusals) in models.iter().zip(refusals) {
            let name = &configured.models.first().name;
            warnings.extend(refusals.iter().map(|(request, error)| {
                format!("{name} is not scored on {}: {}", request.label(), error.message())
            }));
        }
        let mut sources = Sources::of_models(loader.pipelines);
        systems
            .iter()
            .flat_map(System::saved)
            .for_each(|saved| add_once(&mut sources.saved, saved));
        warnings.extend(sources.pipelines().filter_map(|pipeline| pipeline.loaded().warning()));
        Ok(Self { loaded, sources, env: env.clone(), warnings }.with_cascades(systems, requests))
    }

    /// Spares the models that only the cascades among `systems` run.
    fn with_cascades(mut self, systems: &[System], requests: &[Request]) -> Self {
        let mut cascades = Vec::new();
        for cascade in systems.iter().flat_map(System::cascades) {
            let classifiers = requests.iter().filter_map(|request| self.get(cascade, *request));
            cascades.extend(classifiers.map(|classifier| classifier.bind(cascade)));
        }
        let always: HashSet<_> =
            systems.iter().flat_map(System::models_always_run).map(Arc::as_ptr).collect();
        let always = self.loaded.iter().filter(|(model, ..)| always.contains(&Arc::as_ptr(model)));
        let always = Vec::from_iter(always.map(|(.., pipelines)| Arc::clone(pipelines)));
        self.sources.set_cascades(cascades, &always);
        self
    }

    /// Classifiers that are loaded already, to be [scored](Self::scorer) together on every window.
    pub fn of<'a>(classifiers: impl IntoIterator<Item = &'a Classifier>, env: &Env) -> Self {
        let mut sources = Sources::default();
        for model in classifiers.into_iter().flat_map(|one| &one.sources.models) {
            add_once(&mut sources.models, model);
        }
        Self { loaded: Vec::new(), sources, env: env.clone(), warnings: Vec::new() }
    }

    /// One of the systems, or any made of their models, under one of the requests. `None` if that
    /// engine refused one of its models.
    pub fn get(&self, system: &System, request: Request) -> Option<Classifier> {
        let find = |wanted: &Arc<ConfiguredModel>| {
            let found = self
                .loaded
                .iter()
                .find(|(model, asked, _)| Arc::ptr_eq(model, wanted) && *asked == request);
            found.map(|(.., pipelines)| Arc::clone(pipelines))
        };
        let pipelines = system.models().into_iter().map(find).collect::<Option<_>>()?;
        Some(Classifier::new(system.clone(), pipelines, &self.env))
    }

    /// Scores all of them at once; [`Classifier::tracks`] then gives each one's scores.
    pub fn scorer<'a>(&'a self, conditions: &'a Conditions, channel: Option<usize>) -> Scorer<'a> {
        Scorer::new(&self.sources, conditions, channel, &self.env)
    }

    pub fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        self.sources.pipelines()
    }

    pub fn describe_engines(&self) -> Vec<EngineInfo> {
        let mut engines = Vec::new();
        for loaded in self.pipelines().map(Pipeline::loaded) {
            describe_engine(&mut engines, &loaded.model, loaded.backend, loaded.runtime);
        }
        engines
    }
}
