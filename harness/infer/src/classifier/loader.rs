//! Loading systems on engines, each model once however many systems run it.

use std::sync::Arc;

use chorus_core::{Error, Result};
use chorus_model::{BySplit, ConfiguredModel, Model, System, distinct_models};
use chorus_record::EngineInfo;

use super::{Classifier, add_once};
use crate::Env;
use crate::conditions::Conditions;
use crate::engines::{LoadedModel, Pipeline, Request, describe_engine};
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
        let (mut loader, models) = (Loader::default(), distinct_models(systems));
        let (mut loaded, mut refusals) = (Vec::new(), vec![Vec::new(); models.len()]);
        for &request in requests {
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
        let mut sources = Sources { models: loader.pipelines, saved: Vec::new() };
        systems
            .iter()
            .flat_map(System::saved)
            .for_each(|saved| add_once(&mut sources.saved, saved));
        warnings.extend(sources.pipelines().filter_map(|pipeline| pipeline.loaded().warning()));
        Ok(Self { loaded, sources, env: env.clone(), warnings })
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
