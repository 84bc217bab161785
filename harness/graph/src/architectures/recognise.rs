//! Which architecture a checkpoint belongs to, for drafting its card.

use std::path::Path;

use chorus_core::files::{folder_of, read_text};
use chorus_core::{Error, Result, list_some, parse_choice};

use super::Architecture::{self, Ast, Bilstm, BlockCnn, ConvnextTiny, EcaNfnetL0, EfficientnetB0};
use super::parameters::Parameters;
use crate::checkpoint::{CONFIG_FILE, WEIGHT_FILES, read_tensors, weights_file};

/// What a checkpoint's tensors suggest. Only [`build`](super::build) shows that all of them fit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Recognised {
    pub architecture: Architecture,
    /// A CNN's input channels, or a Bi-LSTM's features.
    pub inputs: usize,
    pub has_attention_head: bool,
}

/// Each architecture's first layer, whose second axis is its input's, and a tensor that its
/// relatives lack. The names with `stem_` are those of timm's `features_only=True`.
const FIRST_LAYERS: [(Architecture, &str, &str); 7] = [
    (EfficientnetB0, "conv_stem.weight", "blocks.6.0.se.conv_reduce.weight"),
    (ConvnextTiny, "stem.0.weight", "stages.0.blocks.0.conv_dw.weight"),
    (ConvnextTiny, "stem_0.weight", "stages_0.blocks.0.conv_dw.weight"),
    (EcaNfnetL0, "stem_conv1.weight", "stages_0.0.attn_last.conv.weight"),
    (EcaNfnetL0, "stem.conv1.weight", "stages.0.0.attn_last.conv.weight"),
    (Ast, "embeddings.patch_embeddings.projection.weight", "embeddings.distillation_token"),
    (Bilstm, "weight_ih_l0", "weight_ih_l0_reverse"),
];

pub fn recognise(path: &Path) -> Result<Recognised> {
    let file = weights_file(path)?;
    let state = read_tensors(&file)?;
    let names = list_some(state.keys(), 4);
    let tensors = Parameters::trained(state);
    let named = FIRST_LAYERS.into_iter().find_map(|(architecture, first, distinctive)| {
        let root = tensors.prefix_of(first);
        let inputs = tensors.size(&format!("{root}{first}"), 1)?;
        tensors.has(&format!("{root}{distinctive}")).then_some((architecture, inputs))
    });
    let plain = || Some((BlockCnn, super::block_cnn::input_channels(&tensors)?));
    let (architecture, inputs) = named.or_else(plain).ok_or_else(|| {
        let error = Error::input(format!(
            "these tensors belong to no architecture that Chorus builds: {names}"
        ));
        error.in_file(path).help("export the model with `torch.onnx.export`, and name that file")
    })?;
    let architecture =
        declared(&file).and_then(|name| parse_choice(&name).ok()).unwrap_or(architecture);
    check_declared(architecture, &file)?;
    Ok(Recognised { architecture, inputs, has_attention_head: tensors.has_attention_head() })
}

/// The architecture that timm's `config.json` gives for the weights of a Hugging Face folder.
fn declared(weights: &Path) -> Option<String> {
    WEIGHT_FILES.iter().find(|name| weights.ends_with(name))?;
    let config: serde_json::Value =
        serde_json::from_str(&read_text(&folder_of(weights).join(CONFIG_FILE)).ok()?).ok()?;
    config.get("num_features").and(config.get("architecture"))?.as_str().map(str::to_owned)
}

/// Some of timm's networks differ in their arithmetic alone, so their tensors fit each other.
pub(super) fn check_declared(architecture: Architecture, weights: &Path) -> Result<()> {
    let Some(name) = declared(weights).filter(|name| *name != architecture.to_string()) else {
        return Ok(());
    };
    let help = match parse_choice::<Architecture>(&name) {
        Ok(_) => format!("set `architecture = \"{name}\"`"),
        Err(_) => {
            "Chorus does not build that one; export it with `torch.onnx.export`, and name that file"
                .into()
        }
    };
    Err(Error::input(format!(
        "{CONFIG_FILE} says that these are the weights of {name}, not of {architecture}"
    ))
    .in_file(weights)
    .help(help))
}
