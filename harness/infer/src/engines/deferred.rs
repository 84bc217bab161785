//! A network that is loaded and tried only when its first window arrives.

use std::sync::{Arc, OnceLock};

use chorus_core::Result;
use chorus_core::backend::{self, Session};
use chorus_model::Model;

use super::choice::readers;
use super::{Choice, LoadedModel, Request};
use crate::Env;

#[derive(Clone)]
struct Deferred {
    model: Arc<Model>,
    request: Request,
    env: Env,
    loaded: Arc<OnceLock<Result<LoadedModel>>>,
}

impl Request {
    /// As [`load`](Self::load), but the work and any refusal wait for the first window. `None` unless
    /// the engine and the shape of the outputs can be told without loading.
    pub(crate) fn defer(self, model: &Arc<Model>, env: &Env) -> Option<LoadedModel> {
        if !model.declares_one_row || model.front_end.is_whole() || model.python.is_some() {
            return None;
        }
        let (backend, version) = readers(model, env)
            .filter(|backend| [Choice::Auto, Choice::Named(*backend)].contains(&self.choice))
            .find_map(|backend| Some((backend, backend.version().ok()?)))?;
        let (model, env) = (Arc::clone(model), env.clone());
        let engine =
            Deferred { model: Arc::clone(&model), request: self, env, loaded: Arc::default() };
        Some(LoadedModel::untried(model, backend, version, self.runtime, Box::new(engine)))
    }
}

impl Deferred {
    fn loaded(&self) -> Result<&LoadedModel> {
        let load = || self.request.load(&self.model, &self.env);
        // A worker that waits on an engine's own pool takes up other work, which could come back here.
        let apart = || {
            std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().stack_size(crate::env::STACK_BYTES);
                let Ok(loading) = thread.spawn_scoped(scope, load) else { return load() };
                loading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        };
        self.loaded.get_or_init(apart).as_ref().map_err(Clone::clone)
    }
}

impl backend::Model for Deferred {
    fn batch(&self) -> usize {
        self.request.runtime.batch
    }

    fn session(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(self.clone()))
    }
}

impl Session for Deferred {
    /// The network may turn out to take another batch than was asked for.
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        let windows = inputs.chunks(inputs.len() / self.request.runtime.batch);
        let windows = Vec::from_iter(windows.map(<[f32]>::to_vec));
        *output = self.loaded()?.outputs(&windows)?.values().to_vec();
        Ok(())
    }
}
