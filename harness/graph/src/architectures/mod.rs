//! Networks built from checkpoints. Each is written once, as an ONNX graph that every engine runs.

mod ast;
mod ast_folder;
mod bilstm;
mod block_cnn;
mod blueprint;
mod builder;
mod convnext;
mod efficientnet;
mod heads;
mod layers;
mod nfnet;
mod options;
mod parameters;
mod recognise;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use chorus_core::files::folder_of;
use chorus_core::{Error, Result, Seed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use ast_folder::AstFolder;
pub use blueprint::{Blueprint, InitialNetwork};
use builder::Builder;
pub use options::{NetworkOptions, Pooling};
use parameters::Parameters;
pub use recognise::{Recognised, recognise};

use crate::{Graph, checkpoint};

/// A card's `architecture`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Architecture {
    #[serde(rename = "block-cnn", alias = "block_cnn")]
    BlockCnn,
    #[serde(alias = "efficientnet-b0")]
    EfficientnetB0,
    #[serde(alias = "tf-efficientnet-b0")]
    TfEfficientnetB0,
    #[serde(alias = "convnext-tiny")]
    ConvnextTiny,
    #[serde(alias = "eca-nfnet-l0")]
    EcaNfnetL0,
    /// The Audio Spectrogram Transformer.
    Ast,
    #[serde(alias = "bi-lstm")]
    Bilstm,
}

#[derive(Debug, Clone, Copy)]
pub enum Weights<'a> {
    /// A `.safetensors` or `.pt` file, or a Hugging Face folder.
    Checkpoint(&'a Path),
    /// Untrained weights, for timing.
    Random(Seed),
}

impl Architecture {
    /// Whether one input is `[frames, features]` rather than `[channels, mels, frames]`.
    pub fn takes_sequence(self) -> bool {
        matches!(self, Self::Ast | Self::Bilstm)
    }
}

impl Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Builds a network from `input` (a free batch axis, then `input_shape`) to `logits`. Its
/// parameters keep the names and layouts that they have in PyTorch.
///
/// Sizes that a checkpoint shows are read from it; `classes` and the options, where given, must
/// agree. A missing, left-over or misshapen tensor is an error that names it. An error about an
/// option carries the key `network.NAME`.
pub fn build(
    architecture: Architecture,
    options: &NetworkOptions,
    weights: Weights,
    input_shape: &[usize],
    classes: Option<usize>,
) -> Result<Graph> {
    let (mut net, file) = begin(architecture, options, weights, input_shape, classes)?;
    assemble(&mut net, options, file.as_deref())
}

/// An empty network, and the file that its parameters come from.
fn begin(
    architecture: Architecture,
    options: &NetworkOptions,
    weights: Weights,
    input_shape: &[usize],
    classes: Option<usize>,
) -> Result<(Builder, Option<PathBuf>)> {
    options.check(architecture).map_err(|error| error.at("network"))?;
    check_input(architecture, input_shape)?;
    let (parameters, file) = match weights {
        Weights::Random(seed) => (Parameters::random(seed), None),
        Weights::Checkpoint(path) => {
            let file = checkpoint::weights_file(path)?;
            recognise::check_declared(architecture, &file)?;
            let mut state = checkpoint::read_tensors(&file)?;
            state.retain(|name, _| !options.ignore.iter().any(|start| name.starts_with(start)));
            (Parameters::trained(state), Some(file))
        }
    };
    Ok((Builder::new(architecture, parameters, input_shape, classes), file))
}

fn assemble(net: &mut Builder, options: &NetworkOptions, file: Option<&Path>) -> Result<Graph> {
    let logits = match net.architecture {
        Architecture::BlockCnn => block_cnn::build(net, options),
        Architecture::EfficientnetB0 | Architecture::TfEfficientnetB0 => {
            efficientnet::build(net, options)
        }
        Architecture::ConvnextTiny => convnext::build(net, options),
        Architecture::EcaNfnetL0 => nfnet::build(net, options),
        Architecture::Ast => ast::build(net, options, ast_folder::config(file.map(folder_of))?),
        Architecture::Bilstm => bilstm::build(net, options),
    };
    logits.and_then(|logits| net.finish(&logits)).map_err(|error| match file {
        Some(file) => error.in_file(file),
        None => error,
    })
}

fn check_input(architecture: Architecture, shape: &[usize]) -> Result<()> {
    let axes: &[&str] = if architecture.takes_sequence() {
        &["frames", "features"]
    } else {
        &["channels", "mels", "frames"]
    };
    if shape.len() == axes.len() && !shape.contains(&0) {
        return Ok(());
    }
    let message = format!(
        "{architecture} takes inputs of [{}], but the card's front end gives {shape:?}",
        axes.join(", ")
    );
    Err(Error::input(message).help("set `layout` under [features] to match"))
}
