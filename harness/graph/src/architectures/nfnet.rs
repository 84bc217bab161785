//! timm's `eca_nfnet_l0`: a normaliser-free network (Brock et al., 2021) with efficient channel
//! attention (Wang et al., 2020).

use chorus_core::Result;

use super::NetworkOptions;
use super::builder::{Builder, INPUT, Value};
use super::layers::Conv;
use super::parameters::Init;
use crate::tensor::{count, integers};

/// Each stem convolution's channels and stride.
const STEM: [(usize, usize); 4] = [(16, 2), (32, 1), (64, 1), (128, 2)];
/// Each stage's blocks and channels.
const STAGES: [(usize, usize); 4] = [(1, 256), (2, 512), (6, 1536), (3, 1536)];
const GROUP_WIDTH: usize = 64;
/// The weight of a residual branch.
const ALPHA: f32 = 0.2;
/// Makes up for a gate that starts at one half.
const ATTENTION_GAIN: f32 = 2.0;
/// Makes up for the variance that SiLU takes away.
const SILU_GAIN: f32 = 1.788_129_3;

pub(super) fn build(net: &mut Builder, options: &NetworkOptions) -> Result<Value> {
    let names = net.parameters.timm_names("conv1.weight");
    let root = &names.root;
    let mut x = Value::from(INPUT);
    for (index, (channels, stride)) in STEM.into_iter().enumerate() {
        x = if index == 0 { x } else { net.silu(&x)? };
        let name = names.of("stem", format_args!("conv{}", index + 1));
        x = standardized_conv(net, &name, &x, Conv::new(channels, 3, stride), 1.0)?;
    }
    let mut variance = 1_f32;
    for (stage, (blocks, channels)) in STAGES.into_iter().enumerate() {
        for index in 0..blocks {
            let stride = if stage > 0 && index == 0 { 2 } else { 1 };
            let at = format!("{}.{index}", names.of("stages", stage));
            x = block(net, &at, &x, Conv::new(channels, 1, stride), variance.sqrt().recip())?;
            variance = if index == 0 { 1.0 } else { variance } + ALPHA * ALPHA;
        }
    }
    x = standardized_conv(net, &format!("{root}final_conv"), &x, Conv::new(2304, 1, 1), 1.0)?;
    if !names.is_features_only {
        x = net.silu(&x)?;
    }
    net.image_head(&format!("{root}head.fc"), &x, options.pool)
}

/// `outer` has the block's output channels and stride. `beta` scales its input to unit variance.
fn block(net: &mut Builder, at: &str, x: &str, outer: Conv, beta: f32) -> Result<Value> {
    let narrow = outer.channels / 4;
    let stride = outer.stride[0];
    let widen = Conv::new(outer.channels, 1, 1);
    let active = net.silu(x)?;
    let mut shortcut = Value::from(x);
    if stride > 1 || net.channels(x) != outer.channels {
        shortcut = if stride > 1 { halve(net, &active)? } else { active.clone() };
        shortcut =
            standardized_conv(net, &format!("{at}.downsample.conv"), &shortcut, widen, beta)?;
    }
    let grouped = |stride| Conv { groups: narrow / GROUP_WIDTH, ..Conv::new(narrow, 3, stride) };
    let mut branch =
        standardized_conv(net, &format!("{at}.conv1"), &active, Conv::new(narrow, 1, 1), beta)?;
    for (name, conv) in [("conv2", grouped(stride)), ("conv2b", grouped(1)), ("conv3", widen)] {
        branch = net.silu(&branch)?;
        branch = standardized_conv(net, &format!("{at}.{name}"), &branch, conv, 1.0)?;
    }
    let gate = channel_gate(net, &format!("{at}.attn_last.conv.weight"), &branch)?;
    branch = net.op("Mul", &[&branch, &gate])?;
    net.op("Add", &[&branch, &shortcut])
}

/// 2x2 average pooling that keeps an odd last row or column. Padding that is not counted gives the
/// result of `ceil_mode`, and engines agree on it.
fn halve(net: &mut Builder, x: &str) -> Result<Value> {
    let pads = integers(&[0, 0, net.shape(x)[2] % 2, net.width(x) % 2]);
    let (kernel, strides) = (("kernel_shape", vec![2, 2].into()), ("strides", vec![2, 2].into()));
    net.op_with("AveragePool", &[x], [kernel, strides, ("pads", pads.into())])
}

/// The gate carries the branch's constant factors, which saves two passes over the whole map.
fn channel_gate(net: &mut Builder, name: &str, x: &str) -> Result<Value> {
    let channels = net.channels(x);
    let weight = net.parameter(name, &[1, 1, 5], Init::Gain(1.0))?;
    let mut gate = net.op("GlobalAveragePool", &[x])?;
    gate = net.reshape(&gate, &[0, 1, channels])?;
    let attributes = [("kernel_shape", vec![5].into()), ("pads", vec![2, 2].into())];
    gate = net.op_with("Conv", &[&gate, &weight], attributes)?;
    gate = net.op("Sigmoid", &[&gate])?;
    gate = net.scalar_op("Mul", &gate, ATTENTION_GAIN * ALPHA)?;
    net.reshape(&gate, &[0, channels, 1, 1])
}

/// Convolves `input_scale * x` with standardised weights and a learned gain. The standardising
/// reads only constants, so engines fold it at load.
fn standardized_conv(
    net: &mut Builder,
    name: &str,
    x: &str,
    conv: Conv,
    input_scale: f32,
) -> Result<Value> {
    let per_filter = |net: &mut Builder, x: &str| {
        net.op_with("ReduceMean", &[x], [("axes", vec![1, 2, 3].into())])
    };
    let weight = net.conv_weight(name, x, conv)?;
    let mean = per_filter(net, &weight)?;
    let centred = net.op("Sub", &[&weight, &mean])?;
    let mut deviation = net.op("Mul", &[&centred, &centred])?;
    deviation = per_filter(net, &deviation)?;
    deviation = net.scalar_op("Add", &deviation, 1e-5)?;
    deviation = net.op("Sqrt", &[&deviation])?;
    let fan_in = count(&net.shape(&weight)[1..]) as f32;
    let mut gain =
        net.parameter(&format!("{name}.gain"), &[conv.channels, 1, 1, 1], Init::Near(1.0))?;
    gain = net.scalar_op("Mul", &gain, input_scale * SILU_GAIN / fan_in.sqrt())?;
    gain = net.op("Div", &[&gain, &deviation])?;
    let weight = net.op("Mul", &[&centred, &gain])?;
    net.convolve(name, x, &weight, conv)
}
