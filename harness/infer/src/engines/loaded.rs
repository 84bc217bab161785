//! A model that an engine has loaded and that has answered once.

use std::sync::Arc;

use chorus_audio::{FrontEnd, Signal, probes};
use chorus_core::backend::{self, Backend, Device, Format, LoadOptions, Precision, Session};
use chorus_core::encode::Choice;
use chorus_core::files::display_path;
use chorus_core::{Activation, Error, HashedFile, Key, Logits, Matrix, Probabilities, Result};
use chorus_model::{Emits, Model};
use chorus_record::EngineInfo;

use super::Feeder;

/// How an engine is to run a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Runtime {
    pub batch: usize,
    pub threads: usize,
    pub precision: Precision,
    pub device: Device,
}

impl Default for Runtime {
    fn default() -> Self {
        Self { batch: 1, threads: 1, precision: Precision::F32, device: Device::Cpu }
    }
}

impl Runtime {
    /// The name of `backend` run this way, as tables give it: `ort`, `openvino-bf16`, `ort-cuda`.
    pub fn label(&self, backend: &str) -> String {
        let precision = if self.precision == Precision::F32 {
            String::new()
        } else {
            format!("-{}", self.precision)
        };
        let device = if self.device == Device::Cuda { "-cuda" } else { "" };
        format!("{backend}{precision}{device}")
    }

    /// The [`label`](Self::label) of `backend` at each precision on each device.
    pub fn all_labels(backend: &str) -> impl Iterator<Item = String> {
        [Precision::F32, Precision::Bf16].into_iter().flat_map(move |precision| {
            let runtime = |device| Self { precision, device, ..Self::default() };
            [Device::Cpu, Device::Cuda].map(|device| runtime(device).label(backend))
        })
    }

    pub fn options_for(&self, model: &Model) -> LoadOptions {
        let Self { batch, threads, precision, device } = *self;
        LoadOptions {
            batch,
            output: model.card.output.clone(),
            threads,
            precision,
            device,
            python: model.python.as_ref().map(|python| python.code.clone()),
            ..LoadOptions::new(model.input_shape())
        }
    }
}

pub struct LoadedModel {
    pub model: Arc<Model>,
    pub backend: &'static dyn Backend,
    pub version: String,
    /// Its batch is the one that the network takes, which may not be the one asked for.
    pub runtime: Runtime,
    engine: Box<dyn backend::Model>,
}

impl LoadedModel {
    /// Loads the network, and checks its answer to a test sound against the card.
    pub fn new(
        model: &Arc<Model>,
        backend: &'static dyn Backend,
        runtime: Runtime,
    ) -> Result<Self> {
        let version = backend.version()?;
        let load = || backend.load(&model.network, &runtime.options_for(model));
        let engine = HashedFile::while_all_unchanged(&model.network_files, load)?
            .map_err(|error| error.in_file(&model.path))?;
        let runtime = Runtime { batch: engine.batch(), ..runtime };
        let loaded = Self { model: Arc::clone(model), backend, version, runtime, engine };
        let answer = loaded.outputs(&test_features(&model.front_end, 1))?;
        let sum: f32 = answer.values().iter().sum();
        let is_distribution = answer.values().iter().all(|value| (0.0..=1.0).contains(value))
            && (sum - 1.0).abs() < 0.02;
        if is_distribution && model.activation == Activation::Softmax && model.card.emits.is_none()
        {
            return Err(loaded.emits_probabilities("its outputs are positive and sum to 1"));
        }
        super::hidden_activation::check(&loaded, answer.values())?;
        Ok(loaded)
    }

    pub fn label(&self) -> String {
        self.runtime.label(self.backend.name())
    }

    /// False for Python code that may read files which its card does not list.
    pub fn is_cacheable(&self) -> bool {
        !self.backend.reads(Format::Python)
            || self.model.python.as_ref().is_some_and(|python| python.has_known_inputs)
    }

    pub fn warning(&self) -> Option<String> {
        self.engine.warning().map(|warning| format!("{} {warning}", self.model.name))
    }

    pub fn session(&self) -> Result<Box<dyn Session>> {
        self.engine.session()
    }

    /// The network's raw outputs for these windows' features.
    pub fn outputs(&self, windows: &[Vec<f32>]) -> Result<Matrix> {
        let mut outputs = Matrix::zeros(0, self.model.classes.len());
        let mut feeder = Feeder::new(Some(self));
        let mut keep = |(), row: &[f32]| outputs.extend(row);
        windows.iter().try_for_each(|features| feeder.push((), features, &mut keep))?;
        feeder.flush(&mut keep)?;
        Ok(outputs)
    }

    /// Raw outputs as logits, whatever the network emits.
    pub fn logits(&self, outputs: Matrix) -> Result<Logits> {
        let refuse = |cause: String, help: &str| {
            Err(Error::input(format!("on {}, the network {cause}", self.label()))
                .in_file(&self.model.path)
                .help(help))
        };
        if let Some(value) = outputs.values().iter().find(|value| !value.is_finite()) {
            return refuse(
                format!("answers {value}"),
                "check that the card's front end is the one used in training, and that the weights are whole",
            );
        }
        if self.model.card.emits != Some(Emits::Probabilities) {
            return Ok(Logits(outputs));
        }
        match outputs.values().iter().find(|value| !(-1e-3..=1.001).contains(*value)) {
            Some(value) => refuse(
                format!("answers {value}, which is not a probability"),
                "remove `emits` from the card",
            ),
            None => Ok(self.model.activation.invert(&Probabilities::from(outputs))),
        }
    }

    pub(crate) fn emits_probabilities(&self, evidence: &str) -> Error {
        let network = display_path(&self.model.network.path);
        Error::input(format!("{network} gives probabilities, not logits: {evidence}"))
            .in_file(&self.model.path)
            .help("add `emits = \"probabilities\"` to the card (or `emits = \"logits\"`, if you are sure of that)")
    }

    /// Covers all that decides the raw outputs for a given sound.
    pub(crate) fn key(&self, front_end: &FrontEnd) -> Key {
        let Runtime { batch, threads, precision, device } = self.runtime;
        let version = format!("{}{}", self.version, self.engine.libraries());
        let engine =
            (self.backend.name(), &version, batch, threads, Choice(precision), Choice(device));
        Key::of((
            env!("CARGO_PKG_VERSION"),
            self.model.network_key,
            &self.model.card.output,
            front_end.fingerprint(),
            engine,
        ))
    }
}

/// Adds to a run's `engines` that `model` ran on `backend` in this way.
pub fn describe_engine(
    engines: &mut Vec<EngineInfo>,
    model: &Model,
    backend: &dyn Backend,
    runtime: Runtime,
) {
    let name = runtime.label(backend.name());
    let engine = match engines.iter().position(|engine| engine.name == name) {
        Some(known) => &mut engines[known],
        None => engines.push_mut(EngineInfo {
            name,
            description: backend.description().to_owned(),
            version: backend.version().unwrap_or_default(),
            precision: runtime.precision,
            device: runtime.device,
            models: Vec::new(),
        }),
    };
    let model = (model.name.clone(), runtime.batch);
    if !engine.models.contains(&model) {
        engine.models.push(model);
    }
}

/// The features of up to `count` made-up sounds, noises first.
pub(super) fn test_features(front_end: &FrontEnd, count: usize) -> Vec<Vec<f32>> {
    let sounds = probes(front_end.sample_rate(), front_end.window_seconds());
    let features = |(_, audio)| {
        let mut features = vec![0.0; front_end.input_shape().iter().product()];
        front_end.windows(&Signal::new(audio)).features(0, &mut features);
        features
    };
    sounds.into_iter().rev().take(count).map(features).collect()
}
