//! Blocks of convolution, batch normalisation, ReLU and 2x2 max pooling; adaptive pooling; and
//! dense layers with ReLU between them.
//!
//! Everybody names these layers differently, so a checkpoint's are found by their shapes.

use std::f32::consts::SQRT_2;

use chorus_core::{Error, Result};

use super::builder::{Builder, INPUT, Value};
use super::layers::{BATCH_NORM_EPSILON, Conv};
use super::parameters::Parameters;
use super::{NetworkOptions, Pooling};

/// A module's name and the shape of its weight.
type Module = (String, Vec<usize>);

struct ConvLayer {
    name: String,
    conv: Conv,
    norm: Option<String>,
}

struct Structure {
    layers: Vec<ConvLayer>,
    /// The hidden dense layers' names and widths.
    dense: Vec<(String, usize)>,
    classifier: String,
}

pub(super) fn build(net: &mut Builder, options: &NetworkOptions) -> Result<Value> {
    let mut structure = if net.parameters.are_random() {
        Structure::from_options(options)
    } else {
        Structure::from_checkpoint(net, options)?
    };
    net.gain = SQRT_2;
    let mut x = Value::from(INPUT);
    for block in structure.layers.chunks(options.convolutions.unwrap_or(1)) {
        for layer in block {
            x = net.conv(&layer.name, &x, layer.conv)?;
            if let Some(norm) = &layer.norm {
                x = net.batch_norm(norm, &x, BATCH_NORM_EPSILON)?;
            }
            x = net.op("Relu", &[&x])?;
        }
        x = net.pool("MaxPool", &x, [2, 2], [2, 2])?;
    }
    if options.pool == Some(Pooling::Attention) {
        return net.attention_head(&x);
    }
    if structure.head_differs(net, options, net.channels(&x)) {
        net.parameters.reset_head();
        structure.reset_head(options);
    }
    let first_dense = structure.dense.first().map_or(&structure.classifier, |(name, _)| name);
    let grid = options.grid.map_or_else(|| grid(net, &x, first_dense), Ok)?;
    x = net.adaptive_pool(&x, grid, options.pool)?;
    for (layer, (name, width)) in structure.dense.iter().enumerate() {
        x = if layer == 0 { x } else { net.dropout(&x)? };
        x = net.linear(name, &x, *width)?;
        x = net.op("Relu", &[&x])?;
    }
    net.classifier(&structure.classifier, &x)
}

/// A checkpoint's input channels, if each of its convolutions feeds the next.
pub(super) fn input_channels(parameters: &Parameters) -> Option<usize> {
    let layers = chained(parameters.modules("weight", 4));
    let is_chain = layers.is_sorted_by(|(_, before), (_, after)| before[0] == after[1]);
    layers.first().filter(|_| is_chain).map(|(_, shape)| shape[1])
}

/// Infers the pooling grid from the input width of the first dense layer, where only one grid fits.
fn grid(net: &Builder, x: &str, dense: &str) -> Result<[usize; 2]> {
    let name = format!("{dense}.weight");
    let Some(features) = net.parameters.size(&name, 1) else { return Ok([4, 4]) };
    let (channels, mels, frames) = (net.channels(x), net.shape(x)[2], net.width(x));
    let side = (features / channels).isqrt();
    // A square grid, pooling over time alone, and no pooling.
    let mut usual = vec![[side, side], [mels, 1], [mels, frames]];
    usual.retain(|[rows, columns]| channels * rows * columns == features);
    usual.dedup();
    if let [only] = usual[..] {
        return Ok(only);
    }
    let message = format!(
        "tensor `{name}` takes {features} features, which does not show how {channels} maps of {mels} by {frames} were pooled"
    );
    Err(Error::input(message).help(
        "set `grid = [mels, frames]` under [network] to the output size of the adaptive pooling",
    ))
}

impl Structure {
    /// Named as in one `nn.Sequential` that has a dropout after each hidden dense layer.
    fn from_options(options: &NetworkOptions) -> Self {
        let mut index = 0;
        let mut layers = Vec::new();
        for &channels in options.channels.as_deref().unwrap_or(&[16, 32, 64]) {
            for _ in 0..options.convolutions.unwrap_or(1) {
                let conv = Conv::new(channels, options.kernel.unwrap_or(3), 1);
                layers.push(ConvLayer {
                    name: index.to_string(),
                    conv,
                    norm: Some((index + 1).to_string()),
                });
                index += 3;
            }
            index += 1;
        }
        let widths = options.dense.as_deref().unwrap_or(&[128]);
        let name = |layer: usize| (index + 2 + 3 * layer).to_string();
        Self {
            layers,
            dense: widths.iter().enumerate().map(|(layer, &width)| (name(layer), width)).collect(),
            classifier: name(widths.len()),
        }
    }

    fn from_checkpoint(net: &Builder, options: &NetworkOptions) -> Result<Self> {
        let mut norms = in_natural_order(net.parameters.modules("running_mean", 1));
        let parent = |name: &str| name.rsplit_once('.').map(|(parent, _)| parent.to_owned());
        let convolutions =
            chained(net.parameters.modules("weight", 4)).into_iter().map(|(name, shape)| {
                let fitting = norms.iter().enumerate().filter(|(_, (_, size))| size[0] == shape[0]);
                let norm = fitting
                    .min_by_key(|(_, (norm, _))| parent(norm) != parent(&name))
                    .map(|(at, _)| at)
                    .map(|at| norms.remove(at).0);
                let kernel = options.kernel.map_or([shape[2], shape[3]], |side| [side; 2]);
                let bias = net.parameters.has(&format!("{name}.bias")) || norm.is_none();
                ConvLayer {
                    conv: Conv {
                        kernel,
                        padding: [kernel.map(|side| side / 2); 2],
                        bias,
                        ..Conv::new(shape[0].max(1), 1, 1)
                    },
                    name,
                    norm,
                }
            });
        let layers = convolutions.collect();
        let mut dense: Vec<_> = chained(net.parameters.modules("weight", 2))
            .into_iter()
            .map(|(name, shape)| (name, shape[0]))
            .collect();
        let classifier = dense.pop().map_or_else(|| "classifier".into(), |(name, _)| name);
        let structure = Self { layers, dense, classifier };
        let dense = options.dense.clone().filter(|_| net.parameters.new_head.is_none());
        structure.check(&NetworkOptions { dense, ..options.clone() })?;
        Ok(structure)
    }

    /// Whether training asks for other dense layers, or another grid, than its checkpoint has.
    fn head_differs(&self, net: &Builder, options: &NetworkOptions, channels: usize) -> bool {
        let first = self.dense.first().map_or(&self.classifier, |(name, _)| name);
        let features = net.parameters.size(&format!("{first}.weight"), 1);
        let widths = self.dense.iter().map(|(_, width)| width);
        let differs = features.is_none()
            || options.dense.as_ref().is_some_and(|stated| !widths.eq(stated))
            || options
                .grid
                .is_some_and(|[rows, columns]| features != Some(channels * rows * columns));
        differs && net.parameters.new_head.is_some() && !net.parameters.are_random()
    }

    fn reset_head(&mut self, options: &NetworkOptions) {
        let kept = self.dense.iter().map(|(_, width)| *width).collect();
        let widths = options.dense.clone().unwrap_or(kept);
        let name = |layer| format!("head.{}", 3 * layer);
        self.classifier = name(widths.len());
        self.dense =
            widths.into_iter().enumerate().map(|(layer, width)| (name(layer), width)).collect();
    }

    fn check(&self, options: &NetworkOptions) -> Result<()> {
        let refuse = |key: &str, message: String, help| {
            Err(Error::input(message).help(help).at(key).at("network"))
        };
        let (per_block, all): (_, Vec<usize>) = (
            options.convolutions.unwrap_or(1),
            self.layers.iter().map(|layer| layer.conv.channels).collect(),
        );
        if all.is_empty() {
            return Err(Error::input("the checkpoint has no two-dimensional convolution")
                .help("check the card's `architecture`"));
        }
        let comes_in_pairs =
            all.chunks(2).all(|pair| matches!(pair, [first, second] if first == second));
        let is_settled = options.convolutions.is_some() || options.channels.as_ref() == Some(&all);
        if all.len() % per_block != 0 || comes_in_pairs && !is_settled {
            let message =
                format!("convolutions of {all:?} channels do not show where the blocks end");
            let help = "set `convolutions` under [network] to their number between two poolings";
            return refuse("convolutions", message, help);
        }
        let channels: Vec<usize> = all.into_iter().skip(per_block - 1).step_by(per_block).collect();
        let dense = self.dense.iter().map(|(_, width)| *width).collect();
        for (key, stated, found) in
            [("channels", &options.channels, channels), ("dense", &options.dense, dense)]
        {
            if stated.as_ref().is_some_and(|stated: &Vec<usize>| *stated != found) {
                let message = format!("the checkpoint has `{key} = {found:?}`");
                return refuse(key, message, "remove the key, since the checkpoint shows it");
            }
        }
        Ok(())
    }
}

/// Sorts so that `9` comes before `10`, and `conv9` before `conv10`.
fn in_natural_order(mut modules: Vec<Module>) -> Vec<Module> {
    modules.sort_by_cached_key(|(name, _)| {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec()))
            .collect::<Vec<_>>()
    });
    modules
}

/// Orders layers so that each one's input size is the output size of the one before. Ties go by
/// name.
fn chained(modules: Vec<Module>) -> Vec<Module> {
    let mut waiting = in_natural_order(modules);
    let feeds = |from: usize, to: usize| from != to && waiting[from].1[0] == waiting[to].1[1];
    let is_fed = |to: usize| (0..waiting.len()).any(|from| feeds(from, to));
    if waiting.is_sorted_by(|(_, before), (_, after)| before[0] == after[1]) {
        return waiting;
    }
    let mut next = (0..waiting.len()).find(|&at| !is_fed(at));
    let mut chain = Vec::new();
    while !waiting.is_empty() {
        let module = waiting.remove(next.unwrap_or(0));
        next = waiting.iter().position(|(_, shape)| shape[1] == module.1[0]);
        chain.push(module);
    }
    chain
}
