//! The seam between Chorus and an inference engine. A backend knows tensors, not audio.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::further_inputs::{ATTENTION_MASK, FurtherInputs, InputValue, Padding};
use crate::python::PythonCode;
pub use crate::tensor::{ElementType, Tensor, TensorRef};
use crate::{Error, Result};

/// An inference engine.
pub trait Backend: Send + Sync {
    /// The name that suites and `--backend` use.
    fn name(&self) -> &'static str;

    /// One sentence for reports, saying what this backend's figures stand for.
    fn description(&self) -> &'static str;

    fn reads(&self, format: Format) -> bool;

    /// The engine's version, or an error if its native library is not present. Never installs.
    fn version(&self) -> Result<String>;

    /// Fetches the engine's native library. An embedded engine has nothing to fetch.
    fn install(&self) -> Result<()> {
        Ok(())
    }

    /// Whether [`Backend::load`] honours [`LoadOptions::further`], or refuses what it cannot do of
    /// it. If not, a model whose card sets any of it is refused for this backend.
    fn feeds_further_inputs(&self) -> bool {
        false
    }

    /// Prepares a network. Whatever this engine cannot do (an operator, the input's shape, the
    /// precision, the device) is an input error here, never a fallback or a later failure.
    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>>;
}

/// A prepared network, shared by all workers.
pub trait Model: Send + Sync {
    /// The number of inputs in each call: the batch asked for, unless the file fixes another.
    fn batch(&self) -> usize;

    /// The most batches that one [`Session::run_batch`] takes, one after the other. A backend in
    /// another process or thread saves a round trip for each.
    fn batches_at_once(&self) -> usize {
        1
    }

    /// State for one worker. Sessions share weights where the engine allows.
    fn session(&self) -> Result<Box<dyn Session>>;

    /// The times of the calls that loading made to try the network: the engine's very first.
    fn trial_calls(&self) -> &[Duration] {
        &[]
    }

    /// The versions of what the model itself has loaded, which decide its outputs too.
    fn libraries(&self) -> &str {
        ""
    }

    /// Something that the user should know of this model, to follow its name in a sentence.
    fn warning(&self) -> Option<&str> {
        None
    }
}

/// Runs a model, one call at a time.
pub trait Session: Send {
    /// Takes exactly [`Model::batch`] inputs, row-major, and replaces `output` with as many rows.
    /// Quantised inputs and outputs are converted from and to `f32`.
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()>;

    /// The time that the last call spent on carrying arrays to and from another process. Latency
    /// leaves it out.
    fn time_in_transit(&self) -> Duration {
        Duration::ZERO
    }

    /// [`Session::run`] for any network: also one with a mask or a state, or whose inputs vary in
    /// length, or whose output has more axes. This is what Chorus calls.
    fn run_batch(&mut self, batch: Batch<'_>, output: &mut Output) -> Result<()> {
        let lacking = match batch {
            Batch { state: Some(_), .. } => "carry a state from window to window",
            Batch { shape: Some(_), .. } => "take inputs whose length varies",
            _ => {
                output.shape = None;
                return self.run(batch.values, &mut output.values);
            }
        };
        Err(Error::input(format!("this backend does not {lacking}"))
            .help("use another backend, or give this one `Session::run_batch`"))
    }
}

/// The inputs of one call.
#[derive(Debug)]
pub struct Batch<'a> {
    /// [`Model::batch`] inputs, row-major; or up to [`Model::batches_at_once`] times as many.
    pub values: &'a [f32],
    /// The shape of each, given only under [`LoadOptions::length_varies`].
    pub shape: Option<&'a [usize]>,
    /// For each, the steps along [`LoadOptions::time_axis`] that come before its padding. Empty if
    /// none has padding.
    pub real_steps: &'a [usize],
    /// Given only for a network with a state: what the window before left, which the call replaces.
    pub state: Option<&'a mut State>,
}

impl<'a> Batch<'a> {
    /// Inputs of the shape that the network was loaded for, without padding or state.
    pub fn of(values: &'a [f32]) -> Self {
        Self { values, shape: None, real_steps: &[], state: None }
    }
}

/// What a network remembers of one recording, as its backend chooses to keep it. It is empty at the
/// recording's start. The caller holds it, so any session can take any recording's next window.
#[derive(Debug, Clone, Default)]
pub struct State(pub Vec<Tensor>);

/// The scores of one call.
#[derive(Debug, Clone, Default)]
pub struct Output {
    /// Each input's scores in turn.
    pub values: Vec<f32>,
    /// The shape of one input's scores, such as `[classes]` or `[frames, classes]`, if the backend
    /// tells it.
    pub shape: Option<Vec<usize>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Onnx,
    Tflite,
    /// Code in place of a network; see [`LoadOptions::python`].
    Python,
}

/// A network in a form that engines read.
#[derive(Debug, Clone)]
pub struct Network {
    pub format: Format,
    /// The user's file, which messages name.
    pub path: PathBuf,
    /// A self-contained network made from that file, to load in its place.
    pub built: Option<Arc<Vec<u8>>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadOptions {
    /// The shape of one input, without the batch axis.
    pub input_shape: Vec<usize>,
    /// The axis of `input_shape` that counts samples or frames.
    pub time_axis: Option<usize>,
    /// Whether each call has its own length along `time_axis`. `input_shape` is then only an example.
    pub length_varies: bool,
    pub further: FurtherInputs,
    pub batch: usize,
    /// The output to read, where the network has several.
    pub output: Option<String>,
    /// Threads that one call may use.
    pub threads: usize,
    pub precision: Precision,
    pub device: Device,
    /// The card's `weights.python`, for a backend that reads [`Format::Python`].
    pub python: Option<PythonCode>,
}

impl LoadOptions {
    /// One input at a time, on one CPU thread, in f32.
    pub fn new(input_shape: Vec<usize>) -> Self {
        Self {
            input_shape,
            time_axis: None,
            length_varies: false,
            further: FurtherInputs::default(),
            batch: 1,
            output: None,
            threads: 1,
            precision: Precision::F32,
            device: Device::Cpu,
            python: None,
        }
    }
}

/// The floating-point type that an engine computes in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    #[default]
    F32,
    Bf16,
}

impl Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::F32 => "f32",
            Self::Bf16 => "bf16",
        })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    #[default]
    Cpu,
    Cuda,
}
