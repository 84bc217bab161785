//! A model that an engine has loaded and that has answered once.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use chorus_audio::{FrontEnd, Signal, probes};
use chorus_core::backend::{
    self, Backend, Batch, Device, Format, LoadOptions, Output, Precision, Session, State,
};
use chorus_core::encode::Choice;
use chorus_core::files::display_path;
use chorus_core::{Activation, Error, HashedFile, Key, Logits, Matrix, Probabilities, Result};
use chorus_model::{Emits, Model};
use chorus_record::EngineInfo;

use super::layout::OutputLayout;
use super::turns::Turns;
use super::{Feeder, Position};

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
            time_axis: model.birdnet.is_none().then(|| model.front_end.time_axis()),
            further: model.card.further_inputs(),
            length_varies: model.front_end.varying_axis().is_some(),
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
    /// The most that one call takes: a batch, or for some backends several.
    pub(super) windows_at_once: usize,
    /// The layout and the number of one window's outputs, from the call that loading makes.
    first_output: OnceLock<(OutputLayout, usize)>,
    /// Set once a Python model's files are found changed. It stays if they are put back, since an
    /// idle worker may have read them in between.
    changed_files: OnceLock<Error>,
    /// Set where a further session takes long to open.
    pub(super) turns: Option<Turns>,
}

impl LoadedModel {
    /// Loads the network, and checks its answer to a test sound against the card.
    pub fn new(
        model: &Arc<Model>,
        backend: &'static dyn Backend,
        runtime: Runtime,
    ) -> Result<Self> {
        let (version, started) = (backend.version()?, Instant::now());
        check_further_inputs(model, backend)?;
        let load = || backend.load(&model.network, &runtime.options_for(model));
        let engine = HashedFile::while_all_unchanged(&model.network_files, load)?
            .map_err(|error| error.in_file(&model.path))?;
        if model.card.has_state() && engine.batch() != 1 {
            let cause = format!(
                "{} takes {} windows at once, but each needs the state of the one before",
                backend.name(),
                engine.batch()
            );
            return Err(Error::input(cause)
                .in_file(&model.path)
                .help("use another backend, or a batch of 1"));
        }
        let runtime = Runtime { batch: engine.batch(), ..runtime };
        let windows_at_once = runtime.batch * engine.batches_at_once();
        let (model, first_output) = (Arc::clone(model), OnceLock::new());
        let loaded = Self {
            model,
            backend,
            version,
            runtime,
            engine,
            windows_at_once,
            first_output,
            changed_files: OnceLock::new(),
            turns: Turns::new(backend.name(), started.elapsed()),
        };
        let model = &loaded.model;
        let answer = loaded.outputs(&test_features(&model.front_end, 1))?;
        let is_distribution = loaded.rows_of_frames(answer.clone()).rows().all(|row| {
            row.iter().all(|value| (0.0..=1.0).contains(value))
                && (row.iter().sum::<f32>() - 1.0).abs() < 0.02
        });
        if is_distribution && model.activation == Activation::Softmax && model.card.emits.is_none()
        {
            return Err(loaded.emits_probabilities("its outputs are positive and sum to 1"));
        }
        super::hidden_activation::check(&loaded, answer.values())?;
        Ok(loaded)
    }

    /// For an `engine` that is known to answer each window with one row, and checks that itself.
    pub(super) fn untried(
        model: Arc<Model>,
        backend: &'static dyn Backend,
        version: String,
        runtime: Runtime,
        engine: Box<dyn backend::Model>,
    ) -> Self {
        Self {
            first_output: (OutputLayout::OneRow, model.classes.len()).into(),
            model,
            backend,
            version,
            runtime,
            engine,
            windows_at_once: runtime.batch,
            changed_files: OnceLock::new(),
            turns: None,
        }
    }

    /// Opens so many sessions and calls each once, which leaves them ready for the workers.
    pub(crate) fn prepare_sessions(&self, count: usize) -> Result<()> {
        let sessions: Vec<_> = (0..count).map(|_| self.session()).collect::<Result<_>>()?;
        let inputs =
            vec![0.0; self.runtime.batch * self.model.input_shape().iter().product::<usize>()];
        for mut session in sessions {
            let mut state = self.model.card.has_state().then(State::default);
            let batch = Batch { state: state.as_mut(), ..Batch::of(&inputs) };
            session.run_batch(batch, &mut Output::default())?;
        }
        self.turns.iter().for_each(|turns| turns.have_opened(count));
        Ok(())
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
        if !self.backend.reads(Format::Python) {
            return self.engine.session();
        }
        if let Some(error) = self.changed_files.get() {
            return Err(error.clone());
        }
        // A session may start a worker process, which reads the model's files anew.
        let open = || self.engine.session();
        HashedFile::while_all_unchanged(&self.model.network_files, open).map_err(|error| {
            let remedy = "wait until nothing writes to it, and load the model again";
            self.changed_files.get_or_init(|| error.help(remedy)).clone()
        })?
    }

    fn first_output(&self) -> (OutputLayout, usize) {
        *self.first_output.get().expect("loading has called the network")
    }

    /// Whether the network answers a window with frames, and not with one row.
    pub fn has_frames(&self) -> bool {
        self.first_output().0 != OutputLayout::OneRow
    }

    /// The number of one window's raw outputs; for a whole recording, at the nominal length.
    pub fn width(&self) -> usize {
        self.first_output().1
    }

    /// Checks one call's output against the card, and gives the number of each window's values.
    pub(super) fn check_output(&self, output: &Output, windows: usize) -> Result<usize> {
        let (model, width) = (&self.model, output.values.len() / windows);
        let shape = output.shape.as_deref().unwrap_or(std::slice::from_ref(&width));
        if shape.iter().product::<usize>() * windows != output.values.len() {
            return Err(model.wrong_width(width));
        }
        match self.first_output.get() {
            None => _ = self.first_output.set((OutputLayout::of(model, shape)?, width)),
            Some((layout, _)) if model.front_end.varying_axis().is_some() => {
                layout.check(model, shape)?;
            }
            Some((_, first)) if *first == width => {}
            Some((_, first)) => {
                let cause =
                    format!("the network gave one window {first} outputs, and another {width}");
                return Err(Error::input(cause).in_file(&model.path).help(
                    "set `output` to the scores, whose number must not depend on the sound",
                ));
            }
        }
        Ok(width)
    }

    /// A row for each frame, from a row of raw outputs for each window. Without frames they are the same.
    pub fn rows_of_frames(&self, outputs: Matrix) -> Matrix {
        self.first_output().0.rows_of_frames(outputs, self.model.classes.len())
    }

    /// A row of raw outputs for each of these windows' features, which have one length. They count
    /// as one recording's, without padding.
    pub fn outputs(&self, windows: &[Vec<f32>]) -> Result<Matrix> {
        self.padded_outputs(windows, &[])
    }

    /// As [`LoadedModel::outputs`], given the [`FrontEnd::real_steps`] of the first windows.
    pub fn padded_outputs(
        &self,
        windows: &[Vec<f32>],
        real_steps: &[Option<usize>],
    ) -> Result<Matrix> {
        let mut outputs = Vec::new();
        let mut feeder = Feeder::new(Some(self));
        let mut keep = |(), row: &[f32]| outputs.extend_from_slice(row);
        for (index, features) in windows.iter().enumerate() {
            let position =
                Position { sequence: 0, real_steps: real_steps.get(index).copied().flatten() };
            feeder.push((), features, position, &mut keep)?;
        }
        feeder.flush(&mut keep)?;
        Ok(Matrix::new(outputs.len().checked_div(windows.len()).unwrap_or(self.width()), outputs))
    }

    /// Windows' raw outputs as logits, whatever the network emits, with a row for each frame.
    pub fn logits(&self, outputs: Matrix) -> Result<Logits> {
        let outputs = self.rows_of_frames(outputs);
        let refuse = |cause: String, help: &str| {
            Err(Error::input(format!("on {}, the network {cause}", self.label()))
                .in_file(&self.model.path)
                .help(help))
        };
        if let Some(value) = outputs.values().iter().find(|value| !value.is_finite()) {
            return refuse(
                format!("answers {value}"),
                "check that the card's front end is the one used in training, and that the weights are not damaged",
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
            self.model.fed_network_key(),
            &self.model.card.output,
            front_end.fingerprint(),
            engine,
        ))
    }
}

/// A backend that knows nothing of these keys would run the network without them, and say nothing.
fn check_further_inputs(model: &Model, backend: &dyn Backend) -> Result<()> {
    if backend.feeds_further_inputs() || model.card.further_inputs().is_empty() {
        return Ok(());
    }
    let cause = format!(
        "{} gives a network only its features, so it cannot honour `inputs`, `state` or `input_scale`",
        backend.name()
    );
    Err(Error::input(cause)
        .in_file(&model.path)
        .help("use another backend; docs/reference/engines.md shows which takes what"))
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
