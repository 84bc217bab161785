//! timm's `convnext_tiny` (Liu et al., 2022).

use chorus_core::Result;

use super::builder::{Builder, INPUT, Value};
use super::layers::Conv;
use super::parameters::Init;
use super::{NetworkOptions, Pooling};

/// Each stage's blocks and channels.
const STAGES: [(usize, usize); 4] = [(3, 96), (3, 192), (9, 384), (3, 768)];
const EPSILON: f32 = 1e-6;
const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];
const CHANNELS_FIRST: [usize; 4] = [0, 3, 1, 2];

pub(super) fn build(net: &mut Builder, options: &NetworkOptions) -> Result<Value> {
    let names = net.parameters.timm_names("0.weight");
    let mut x = net.conv(&names.of("stem", 0), INPUT, Conv::new(STAGES[0].1, 4, 4).unpadded())?;
    x = normalize_channels(net, &names.of("stem", 1), &x)?;
    for (stage, (blocks, channels)) in STAGES.into_iter().enumerate() {
        let at = names.of("stages", stage);
        if stage > 0 {
            x = normalize_channels(net, &format!("{at}.downsample.0"), &x)?;
            x =
                net.conv(&format!("{at}.downsample.1"), &x, Conv::new(channels, 2, 2).unpadded())?;
        }
        for index in 0..blocks {
            x = block(net, &format!("{at}.blocks.{index}"), &x)?;
        }
    }
    let root = &names.root;
    let norm = format!("{root}head.norm");
    if options.pool == Some(Pooling::Attention) {
        // With `global_pool=""` timm keeps the head's normalisation; with `features_only` it does not.
        if net.parameters.has(&format!("{norm}.weight")) {
            x = normalize_channels(net, &norm, &x)?;
        }
        return net.attention_head(&x);
    }
    x = net.adaptive_pool(&x, [1, 1], options.pool)?;
    if !names.is_features_only {
        x = net.layer_norm(&norm, &x, EPSILON)?;
    }
    net.classifier(&format!("{root}head.fc"), &x)
}

fn normalize_channels(net: &mut Builder, name: &str, x: &str) -> Result<Value> {
    let x = net.transpose(x, &CHANNELS_LAST)?;
    let x = net.layer_norm(name, &x, EPSILON)?;
    net.transpose(&x, &CHANNELS_FIRST)
}

fn block(net: &mut Builder, at: &str, x: &str) -> Result<Value> {
    let channels = net.channels(x);
    let mut branch =
        net.conv(&format!("{at}.conv_dw"), x, Conv::new(channels, 7, 1).depthwise())?;
    branch = net.transpose(&branch, &CHANNELS_LAST)?;
    branch = net.layer_norm(&format!("{at}.norm"), &branch, EPSILON)?;
    branch = net.feed_forward(
        [format!("{at}.mlp.fc1"), format!("{at}.mlp.fc2")],
        &branch,
        4 * channels,
    )?;
    // Next to the matrix product, an engine can move this scale into its weights.
    let scale = net.parameter(&format!("{at}.gamma"), &[channels], Init::Near(0.3))?;
    branch = net.op("Mul", &[&branch, &scale])?;
    branch = net.transpose(&branch, &CHANNELS_FIRST)?;
    net.op("Add", &[&branch, x])
}
