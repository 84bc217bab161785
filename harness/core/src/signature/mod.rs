//! What every adapter does around its engine: choosing the output, filling the further inputs,
//! converting types, carrying state, and finding a batch size at which the network answers each
//! input as it would answer it alone. An adapter is left with a [`Runner`], from tensors to tensors.

mod call;
mod caller;
mod prepared;

use std::fmt::{self, Display};

pub use self::call::{Call, FedInput, ReadOutput, Source};
use crate::backend::{Device, FurtherInputs, LoadOptions, Precision};
use crate::tensor::{Encoding, Tensor, TensorRef};
use crate::{Error, Result, list_some, nearest};

/// Parts of the names of outputs that are not class scores.
const NOT_SCORES: [&str; 6] =
    ["embed", "feature", "hidden", "attention", "spectrogram", "framewise"];

/// A network's inputs and outputs, as its file declares them.
#[derive(Debug, Clone)]
pub struct Signature {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

/// An input or an output.
#[derive(Debug, Clone)]
pub struct Port {
    pub name: String,
    /// `None` for an unknown rank, and within it for an axis of any length.
    pub shape: Option<Vec<Option<usize>>>,
    /// What it holds instead, such as `text`, where that is no number that Chorus converts.
    pub encoding: std::result::Result<Encoding, String>,
}

/// An engine that is prepared for one [`Call`], for one worker.
pub trait Runner: Send {
    /// Takes a tensor for each of the call's inputs, and fills one for each of its outputs.
    fn run(&mut self, inputs: &[TensorRef<'_>], outputs: &mut [Tensor]) -> Result<()>;

    /// Whether each [`FedInput::varying_axis`] may have another length than in the call.
    fn takes_any_length(&self) -> bool {
        false
    }
}

/// Makes runners for one [`Call`].
pub type Runners = Box<dyn Fn() -> Result<Box<dyn Runner>> + Send + Sync>;

/// The error for a network that an engine cannot load.
pub fn refused(engine: &str, cause: impl Display) -> Error {
    Error::input(format!("{engine} cannot run this network: {}", cause.to_string().trim())).help(
        "check that the card's input fits the network; `bench check` tries the other backends",
    )
}

impl LoadOptions {
    pub fn require_f32(&self, engine: &str) -> Result<()> {
        if self.precision == Precision::F32 {
            return Ok(());
        }
        Err(Error::input(format!("{engine} does not compute in {}", self.precision))
            .help("use precision = \"f32\", or the openvino backend"))
    }

    pub fn require_cpu(&self, engine: &str) -> Result<()> {
        if self.device == Device::Cpu {
            return Ok(());
        }
        Err(Error::input(format!("{engine} does not run on cuda"))
            .help("use device = \"cpu\", or the ort backend"))
    }
}

impl Signature {
    /// The place of the output that is `asked` for, or else of the one that holds the class scores.
    pub fn choose_output(&self, asked: Option<&str>, further: &FurtherInputs) -> Result<usize> {
        if let Some(asked) = asked {
            return find_port(&self.outputs, asked, "output", "output");
        }
        let only = |keep: &dyn Fn(&Port) -> bool| {
            let mut kept = (0..self.outputs.len()).filter(|&index| keep(&self.outputs[index]));
            kept.next().filter(|_| kept.next().is_none())
        };
        let is_named = |port: &Port, part: &str| port.name.to_lowercase().contains(part);
        let is_free = |port: &Port| !further.state.values().any(|name| *name == port.name);
        let may_score =
            |port: &Port| is_free(port) && !NOT_SCORES.iter().any(|part| is_named(port, part));
        // Plain integers beside real numbers are a label or a length.
        let is_real = |port: &Port| {
            let is_real = |held: &Encoding| held.element.is_float() || held.quantisation.is_some();
            port.encoding.as_ref().is_ok_and(is_real)
        };
        only(&|_| true)
            .or_else(|| only(&is_free))
            .or_else(|| only(&|port| is_free(port) && is_named(port, "logit")))
            .or_else(|| only(&|port| may_score(port) && is_real(port)))
            .ok_or_else(|| {
                let names = list_some(self.outputs.iter().map(|port| &port.name), 12);
                Error::input(format!("the network has {} outputs: {names}", self.outputs.len()))
                    .help("set `output` in the model card to the one that holds the class scores")
            })
    }
}

/// The place of the input or output that the card's `key` names.
fn find_port(ports: &[Port], name: &str, kind: &str, key: &str) -> Result<usize> {
    let names = || ports.iter().map(|port| port.name.as_str());
    names().position(|own| own == name).ok_or_else(|| {
        let all = list_some(names(), 12);
        let error = Error::input(format!("the network has no {kind} `{name}`; it has {all}"));
        match nearest(name, names()) {
            Some(name) => error.help(format!("did you mean `{name}`?")),
            None => error.help(format!("name one of those under `{key}` in the model card")),
        }
    })
}

impl Port {
    fn numbers(&self, kind: &str) -> Result<Encoding> {
        self.encoding.clone().map_err(|held| {
            Error::input(format!("the {kind} `{}` holds {held}", self.name)).help(format!(
                "export the network with a tensor of floats or signed integers as that {kind}"
            ))
        })
    }
}

/// `` `state` [2, any, 128] ``, for messages.
impl Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}`", self.name)?;
        let Some(axes) = &self.shape else { return Ok(()) };
        let lengths = axes.iter().map(|axis| axis.map_or("any".to_owned(), |n| n.to_string()));
        write!(formatter, " [{}]", list_some(lengths, 12))
    }
}
