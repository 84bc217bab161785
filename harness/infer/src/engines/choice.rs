//! From a name such as `auto` or `ort` to an engine that has loaded the model.

use std::collections::BTreeSet;
use std::sync::Arc;

use chorus_core::backend::{Backend, Device, Format};
use chorus_core::{Error, Result, nearest};
use chorus_model::{Model, Setting};

use super::{LoadedModel, Runtime, fastest};
use crate::Env;

#[derive(Clone, Copy)]
pub enum Choice {
    /// The first engine present that loads the model, in a fixed order.
    Auto,
    /// The quickest engine, and batch size up to the one asked for, as measured now.
    Fastest,
    Named(&'static dyn Backend),
}

/// An engine to choose, and how to run it.
#[derive(Clone, Copy, PartialEq)]
pub struct Request {
    pub choice: Choice,
    pub runtime: Runtime,
}

impl PartialEq for Choice {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Choice {
    pub fn parse(name: &str, backends: &[&'static dyn Backend]) -> Result<Self> {
        let choices = || {
            [Self::Auto, Self::Fastest]
                .into_iter()
                .chain(backends.iter().map(|backend| Self::Named(*backend)))
        };
        choices().find(|choice| choice.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<&str> = choices().map(Self::name).collect();
            let near = nearest(name, names.iter().copied())
                .map(|near| format!("did you mean `{near}`? "))
                .unwrap_or_default();
            Error::input(format!("there is no backend `{name}`"))
                .help(format!("{near}the choices are {}", names.join(", ")))
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Fastest => "fastest",
            Self::Named(backend) => backend.name(),
        }
    }
}

impl Request {
    /// One window at a time, on the backend that the environment has chosen, or on `auto`.
    pub fn default_in(env: &Env) -> Result<Self> {
        let choice = env
            .chosen_backend()
            .map_or(Ok(Choice::Auto), |name| Choice::parse(name, env.backends()))?;
        Ok(Self { choice, runtime: Runtime::default() })
    }

    /// This request, unless the model's ensemble file or its card names an engine, a precision or a batch.
    pub fn for_model(self, model: &Model, setting: &Setting, env: &Env) -> Result<Self> {
        let batch = setting.batch.unwrap_or(self.runtime.batch);
        let choice = match setting.backend.as_ref().or(model.card.backend.as_ref()) {
            Some(name) => {
                Choice::parse(name, env.backends()).map_err(|error| error.in_file(&model.path))?
            }
            // A suite's engines and precisions are for its networks. Code runs only one way.
            None if model.network.format == Format::Python => {
                let choice = readers(model, env).next().map_or(Choice::Auto, Choice::Named);
                let precision = setting.precision.unwrap_or_default();
                let runtime = Runtime { batch, precision, device: Device::Cpu, ..self.runtime };
                return Ok(Self { choice, runtime });
            }
            None => self.choice,
        };
        let precision = setting.precision.unwrap_or(self.runtime.precision);
        Ok(Self { choice, runtime: Runtime { batch, precision, ..self.runtime } })
    }

    pub fn label(&self) -> String {
        self.runtime.label(self.choice.name())
    }

    pub fn load(&self, model: &Arc<Model>, env: &Env) -> Result<LoadedModel> {
        match self.choice {
            Choice::Auto => first_that_loads(model, self.runtime, env),
            Choice::Fastest => {
                let reference = first_that_loads(model, Runtime { batch: 1, ..self.runtime }, env)?;
                fastest::measure(reference, self.runtime.batch, env)
            }
            Choice::Named(backend) if !model.is_read_by(backend) => {
                let readers: Vec<&str> = readers(model, env).map(Backend::name).collect();
                let error = Error::input(format!(
                    "{} does not read {} files",
                    backend.name(),
                    format_name(model)
                ));
                Err(error.in_file(&model.path).help(format!("use {}", readers.join(" or "))))
            }
            Choice::Named(backend) => {
                prepare_backend(backend, env)?;
                LoadedModel::new(model, backend, self.runtime)
            }
        }
    }
}

/// As the tables name a system's engines: `ort`, or `litert+ort`.
pub fn joined_label(labels: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(labels)).join("+")
}

/// Installs the library of a backend that the user has named, unless it is present or the run is offline.
pub fn prepare_backend(backend: &dyn Backend, env: &Env) -> Result<()> {
    match backend.version() {
        Ok(_) => Ok(()),
        Err(absent) if env.is_offline() => Err(absent),
        Err(_) => {
            env.observer().notice(&format!(
                "installing the native library of {} with pip, once",
                backend.name()
            ));
            backend.install()
        }
    }
}

pub(super) fn readers<'a>(
    model: &'a Model,
    env: &'a Env,
) -> impl Iterator<Item = &'static dyn Backend> + use<'a> {
    env.backends().iter().copied().filter(move |backend| model.is_read_by(*backend))
}

fn format_name(model: &Model) -> &'static str {
    match model.network.format {
        Format::Onnx => "ONNX",
        Format::Tflite => "TFLite",
        Format::Python => "Python",
    }
}

fn first_that_loads(model: &Arc<Model>, runtime: Runtime, env: &Env) -> Result<LoadedModel> {
    let (mut first_absent, mut first_refusal) = (None, None::<Error>);
    let mut reasons = Vec::new();
    for backend in readers(model, env) {
        let name = backend.name();
        if backend.version().is_err() {
            if first_absent.is_none() {
                first_absent = Some(name);
                reasons.push(format!(
                    "{name} is not installed; `bench runtime install {name}` adds it"
                ));
            }
            continue;
        }
        match LoadedModel::new(model, backend, runtime) {
            Ok(loaded) => {
                if !reasons.is_empty() {
                    env.observer()
                        .notice(&format!("using {name}, since {}", reasons.join("; and ")));
                }
                return Ok(loaded);
            }
            Err(error) => {
                reasons.push(format!("{name} refuses {}", error.message()));
                first_refusal.get_or_insert(error);
            }
        }
    }
    Err(first_refusal.unwrap_or_else(|| {
        let error =
            Error::input(format!("no engine that reads {} files is installed", format_name(model)));
        error.in_file(&model.path).help(
            first_absent
                .map_or("build Chorus with its default cargo features".to_owned(), |absent| {
                    format!("run `bench runtime install {absent}`")
                }),
        )
    }))
}
