//! A card's `[network]` table.

use chorus_core::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Architecture::{self, Ast, Bilstm, BlockCnn};

/// What a checkpoint does not show, and the sizes of a network with random weights.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NetworkOptions {
    /// Block CNN: each block's output channels.
    pub channels: Option<Vec<usize>>,
    /// Block CNN: the convolutions in a block.
    pub convolutions: Option<usize>,
    /// Block CNN: the side of each kernel.
    pub kernel: Option<usize>,
    /// Block CNN: the mel and time cells that adaptive pooling leaves.
    pub grid: Option<[usize; 2]>,
    /// Block CNN: the widths of the dense layers before the classifier.
    pub dense: Option<Vec<usize>>,
    /// Bi-LSTM and AST: the width of the state.
    pub hidden: Option<usize>,
    /// Bi-LSTM and AST: the number of layers.
    pub layers: Option<usize>,
    pub pool: Option<Pooling>,
    /// Starts of the names of tensors that are no part of the network, such as a mel filter bank.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
}

/// How features are pooled over time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pooling {
    #[default]
    Average,
    Max,
    /// Each frame's logits, weighted by a learned softmax over time.
    Attention,
    /// Bi-LSTM: its output at the last frame.
    LastFrame,
    /// Bi-LSTM: each direction's state once it has read every frame.
    FinalStates,
}

/// Far above any real network's counts and widths.
const MAX_LAYERS: usize = 256;
const MAX_WIDTH: usize = 65_536;

impl NetworkOptions {
    pub(super) fn check(&self, architecture: Architecture) -> Result<()> {
        let one = |value: Option<usize>| value.map(|value| vec![value]);
        let sizes: [(_, _, _, &[Architecture]); _] = [
            ("channels", self.channels.clone(), MAX_WIDTH, &[BlockCnn]),
            ("convolutions", one(self.convolutions), MAX_LAYERS, &[BlockCnn]),
            ("kernel", one(self.kernel), MAX_LAYERS, &[BlockCnn]),
            ("grid", self.grid.map(Vec::from), MAX_WIDTH, &[BlockCnn]),
            ("dense", self.dense.clone(), MAX_WIDTH, &[BlockCnn]),
            ("hidden", one(self.hidden), MAX_WIDTH, &[Bilstm, Ast]),
            ("layers", one(self.layers), MAX_LAYERS, &[Bilstm, Ast]),
        ];
        let refuse = |key, message: &str, help| Err(Error::input(message).help(help).at(key));
        for (key, values, max, architectures) in sizes {
            let Some(values) = values else { continue };
            if !architectures.contains(&architecture) {
                return refuse(key, &format!("{architecture} has no `{key}` setting"), "remove it");
            }
            if values.len() > MAX_LAYERS || values.iter().any(|size| !(1..=max).contains(size)) {
                let message = format!("`{key}` takes sizes from 1 to {max}");
                return refuse(key, &message, "check the value");
            }
        }
        let can_pool = match self.pool {
            None => true,
            Some(Pooling::LastFrame | Pooling::FinalStates) => architecture == Bilstm,
            Some(_) => architecture != Ast,
        };
        if !can_pool {
            let message = format!("{architecture} does not pool in this way");
            return refuse("pool", &message, "remove `pool`");
        }
        if self.pool == Some(Pooling::Attention) && (self.grid.is_some() || self.dense.is_some()) {
            let message = "attention pooling takes the place of `grid` and `dense`";
            return refuse("pool", message, "remove them");
        }
        Ok(())
    }
}
