//! timm's `efficientnet_b0` (Tan and Le, 2019), and `tf_efficientnet_b0`, which has the same tensors
//! but pads and normalises as TensorFlow does.

use chorus_core::Result;

use super::builder::{Builder, INPUT, Value};
use super::layers::{BATCH_NORM_EPSILON, Conv};
use super::{Architecture, NetworkOptions};

/// Each stage's blocks, kernel, first stride and output channels.
const STAGES: [(usize, usize, usize, usize); 7] = [
    (1, 3, 1, 16),
    (2, 3, 2, 24),
    (2, 5, 2, 40),
    (3, 3, 2, 80),
    (3, 5, 1, 112),
    (4, 5, 2, 192),
    (1, 3, 1, 320),
];
const EXPANSION: usize = 6;

pub(super) fn build(net: &mut Builder, options: &NetworkOptions) -> Result<Value> {
    let root = net.parameters.prefix_of("conv_stem.weight");
    net.gain = 1.55;
    let mut x = activated(net, &root, ["conv_stem", "bn1"], INPUT, Conv::new(32, 3, 2))?;
    for (stage, (blocks, kernel, stride, channels)) in STAGES.into_iter().enumerate() {
        for block in 0..blocks {
            let at = format!("{root}blocks.{stage}.{block}.");
            let narrow = net.channels(&x);
            // The first stage does not expand, and timm numbers its layers accordingly.
            let (wide, depthwise_norm, projection) = match stage {
                0 => (x.clone(), "bn1", ["conv_pw", "bn2"]),
                _ => {
                    let expand = Conv::new(narrow * EXPANSION, 1, 1);
                    let wide = activated(net, &at, ["conv_pw", "bn1"], &x, expand)?;
                    (wide, "bn2", ["conv_pwl", "bn3"])
                }
            };
            let depthwise =
                Conv::new(net.channels(&wide), kernel, if block == 0 { stride } else { 1 })
                    .depthwise();
            let wide = activated(net, &at, ["conv_dw", depthwise_norm], &wide, depthwise)?;
            let wide = squeeze_and_excite(net, &at, &wide, narrow / 4)?;
            let branch = normalized(net, &at, projection, &wide, Conv::new(channels, 1, 1))?;
            x = if block == 0 { branch } else { net.op("Add", &[&branch, &x])? };
        }
    }
    // With `features_only=True`, timm leaves this layer out.
    if net.parameters.are_random() || net.parameters.has(&format!("{root}conv_head.weight")) {
        x = activated(net, &root, ["conv_head", "bn2"], &x, Conv::new(1280, 1, 1))?;
    }
    net.image_head(&format!("{root}classifier"), &x, options.pool)
}

fn normalized(
    net: &mut Builder,
    at: &str,
    [name, norm]: [&str; 2],
    x: &str,
    conv: Conv,
) -> Result<Value> {
    let (conv, epsilon) = match net.architecture {
        Architecture::TfEfficientnetB0 => {
            (conv.padded_as_tensorflow([net.shape(x)[2], net.width(x)]), 1e-3)
        }
        _ => (conv, BATCH_NORM_EPSILON),
    };
    let x = net.conv(&format!("{at}{name}"), x, Conv { bias: false, ..conv })?;
    net.batch_norm(&format!("{at}{norm}"), &x, epsilon)
}

fn activated(net: &mut Builder, at: &str, names: [&str; 2], x: &str, conv: Conv) -> Result<Value> {
    let x = normalized(net, at, names, x, conv)?;
    net.silu(&x)
}

fn squeeze_and_excite(net: &mut Builder, at: &str, x: &str, squeezed: usize) -> Result<Value> {
    let mut gate = net.op("GlobalAveragePool", &[x])?;
    gate = net.conv(&format!("{at}se.conv_reduce"), &gate, Conv::new(squeezed, 1, 1))?;
    gate = net.silu(&gate)?;
    gate = net.conv(&format!("{at}se.conv_expand"), &gate, Conv::new(net.channels(x), 1, 1))?;
    gate = net.op("Sigmoid", &[&gate])?;
    net.op("Mul", &[x, &gate])
}
