//! Hugging Face's `ASTForAudioClassification` (Gong, Chung and Glass, 2021).

use chorus_core::{Error, Result};

use super::NetworkOptions;
use super::ast_folder::Config;
use super::builder::{Builder, INPUT, Value};
use super::layers::Conv;
use super::parameters::Init;
use crate::Tensor;

/// What a release of `transformers` calls the encoder's parts.
struct Names {
    layers: &'static str,
    query_key_value: [&'static str; 3],
    output: &'static str,
    feed_forward: [&'static str; 2],
}

/// In memory, since version 5.
const CURRENT: Names = Names {
    layers: "layers",
    query_key_value: ["attention.q_proj", "attention.k_proj", "attention.v_proj"],
    output: "attention.o_proj",
    feed_forward: ["mlp.fc1", "mlp.fc2"],
};

/// In published checkpoints.
const PUBLISHED: Names = Names {
    layers: "encoder.layer",
    query_key_value: [
        "attention.attention.query",
        "attention.attention.key",
        "attention.attention.value",
    ],
    output: "attention.output.dense",
    feed_forward: ["intermediate.dense", "output.dense"],
};

const ENCODER: &str = "audio_spectrogram_transformer.";
/// The class and distillation tokens, which stand before the patches.
const TOKENS: [&str; 2] = ["cls_token", "distillation_token"];
/// The width of one attention head in every published size.
const HEAD_WIDTH: usize = 64;

pub(super) fn build(
    net: &mut Builder,
    options: &NetworkOptions,
    mut config: Config,
) -> Result<Value> {
    config.hidden_size = options.hidden.unwrap_or(config.hidden_size);
    if net.parameters.are_random() {
        config.intermediate_size = 4 * config.hidden_size;
        config.num_attention_heads = (config.hidden_size / HEAD_WIDTH).max(1);
    } else if net.shape(INPUT)[1..] != [config.max_length, config.num_mel_bins] {
        let expected = [config.max_length, config.num_mel_bins];
        let given = &net.shape(INPUT)[1..];
        let message = format!(
            "this AST takes [frames, mels] of {expected:?}, but the card's front end gives {given:?}"
        );
        return Err(Error::input(message).help(
            "make [windows] and [features] match `max_length` and `num_mel_bins` in config.json",
        ));
    }
    if !config.hidden_size.is_multiple_of(config.num_attention_heads) {
        let message = format!(
            "{} attention heads do not divide a width of {}",
            config.num_attention_heads, config.hidden_size
        );
        return Err(Error::input(message)
            .help(format!("use a multiple of {HEAD_WIDTH}"))
            .at("network.hidden"));
    }
    let outer = net.parameters.prefix_of(&format!("{ENCODER}embeddings.cls_token"));
    let root = format!("{outer}{ENCODER}");
    let epsilon = config.layer_norm_eps;
    let names = if net.parameters.has(&format!("{root}encoder.layer.0.layernorm_before.weight")) {
        PUBLISHED
    } else {
        CURRENT
    };

    let mut x = embed(net, &format!("{root}embeddings"), &config)?;
    for layer in 0..options.layers.unwrap_or(config.num_hidden_layers) {
        let at = format!("{root}{}.{layer}", names.layers);
        let mut branch = net.layer_norm(&format!("{at}.layernorm_before"), &x, epsilon)?;
        branch = attend(net, &at, &names, &branch, &config)?;
        x = net.op("Add", &[&branch, &x])?;
        branch = net.layer_norm(&format!("{at}.layernorm_after"), &x, epsilon)?;
        branch = net.feed_forward(
            names.feed_forward.map(|name| format!("{at}.{name}")),
            &branch,
            config.intermediate_size,
        )?;
        x = net.op("Add", &[&branch, &x])?;
    }
    x = net.gather(&x, 1, Tensor::list([0, 1]))?;
    x = net.layer_norm(&format!("{root}layernorm"), &x, epsilon)?;
    x = net.reduce("ReduceMean", &x, 1)?;
    x = net.layer_norm(&format!("{outer}classifier.layernorm"), &x, epsilon)?;
    net.classifier(&format!("{outer}classifier.dense"), &x)
}

fn embed(net: &mut Builder, at: &str, config: &Config) -> Result<Value> {
    let (frames, mels, width) = (net.shape(INPUT)[1], net.width(INPUT), config.hidden_size);
    let mut x = net.reshape(INPUT, &[0, 1, frames, mels])?;
    x = net.transpose(&x, &[0, 1, 3, 2])?;
    let patching = Conv {
        stride: [config.frequency_stride, config.time_stride],
        ..Conv::new(width, config.patch_size, 1).unpadded()
    };
    x = net.conv(&format!("{at}.patch_embeddings.projection"), &x, patching)?;
    let patches = net.shape(&x)[2] * net.width(&x);
    x = net.reshape(&x, &[0, width, patches])?;
    x = net.transpose(&x, &[0, 2, 1])?;

    // The tokens are added to rows of padding. Concatenating them would need shape arithmetic,
    // since the batch size is free.
    let pad = |net: &mut Builder, x: &str, before: usize, after: usize| {
        let pads = net.constant(Tensor::list([0, before as i64, 0, 0, after as i64, 0]));
        net.op("Pad", &[x, &pads])
    };
    let mut learned =
        |name, rows| net.parameter(&format!("{at}.{name}"), &[1, rows, width], Init::Near(0.0));
    let tokens = [learned(TOKENS[0], 1)?, learned(TOKENS[1], 1)?];
    let positions = learned("position_embeddings", TOKENS.len() + patches)?;
    let mut offsets = net.concat(&tokens, 1)?;
    offsets = pad(net, &offsets, 0, patches)?;
    offsets = net.op("Add", &[&offsets, &positions])?;
    x = pad(net, &x, TOKENS.len(), 0)?;
    net.op("Add", &[&x, &offsets])
}

fn attend(net: &mut Builder, at: &str, names: &Names, x: &str, config: &Config) -> Result<Value> {
    let width = config.hidden_size;
    let heads = config.num_attention_heads;
    let mut split = |part: usize, axes: [usize; 4]| {
        let name = format!("{at}.{}", names.query_key_value[part]);
        let projected = if config.qkv_bias {
            net.linear(&name, x, width)?
        } else {
            net.project(&name, x, width)?
        };
        let by_head = net.reshape(&projected, &[0, 0, heads, width / heads])?;
        net.transpose(&by_head, &axes)
    };
    let (queries, keys, values) =
        (split(0, [0, 2, 1, 3])?, split(1, [0, 2, 3, 1])?, split(2, [0, 2, 1, 3])?);
    // Scaling the queries is cheaper than scaling the scores, of which there are far more.
    let queries = net.scalar_op("Mul", &queries, ((width / heads) as f32).sqrt().recip())?;
    let mut mixed = net.op("MatMul", &[&queries, &keys])?;
    mixed = net.op_with("Softmax", &[&mixed], [("axis", (-1).into())])?;
    mixed = net.op("MatMul", &[&mixed, &values])?;
    mixed = net.transpose(&mixed, &[0, 2, 1, 3])?;
    mixed = net.reshape(&mixed, &[0, 0, width])?;
    net.linear(&format!("{at}.{}", names.output), &mixed, width)
}
