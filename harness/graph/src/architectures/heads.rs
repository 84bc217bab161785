//! From features to logits: pooling, classifiers and the attention head.

use std::ops::Range;

use chorus_core::{Error, Result};

use super::Pooling;
use super::builder::{Builder, Value};
use super::parameters::Init;
use crate::Tensor;
use crate::tensor::integers;

impl Builder {
    /// The number of classes, which the layer `name` and the card must agree on.
    fn class_count(&self, name: &str) -> Result<usize> {
        match (self.parameters.size(&format!("{name}.weight"), 0), self.classes) {
            (Some(trained), Some(listed)) if trained != listed => {
                let message = format!(
                    "tensor `{name}.weight` has {trained} classes, but the card lists {listed} labels"
                );
                Err(Error::input(message)
                    .help("the labels need one entry per output, in the model's order"))
            }
            (Some(count), _) | (None, Some(count)) => Ok(count),
            (None, None) if self.parameters.are_random() => {
                Err(Error::input("random weights need a number of classes")
                    .help("give the card `labels`"))
            }
            // Any count will do for the error that names the missing tensor.
            (None, None) => Ok(1),
        }
    }

    /// The last linear layer. Users who wrap a backbone name it as they like, so if `usual` is
    /// absent and one linear layer is left, that is the one.
    pub fn classifier(&mut self, usual: &str, x: &str) -> Result<Value> {
        let left = self.parameters.modules("weight", 2);
        let name = if let [(only, _)] = &left[..] { only } else { usual };
        if self.parameters.head_differs(name, &[self.classes.unwrap_or(0), self.width(x)]) {
            self.parameters.reset_head();
        }
        if !self.parameters.has(&format!("{name}.weight")) && self.parameters.has_attention_head() {
            let message = format!(
                "tensor `{name}.weight` is missing, but the checkpoint has an attention head"
            );
            return Err(Error::input(message).help("set `pool = \"attention\"` under [network]"));
        }
        self.gain = 1.0;
        let x = self.dropout(x)?;
        self.linear(name, &x, self.class_count(name)?)
    }

    /// Global pooling of `[batch, channels, mels, frames]`, then the classifier.
    pub fn image_head(
        &mut self,
        classifier: &str,
        x: &str,
        pool: Option<Pooling>,
    ) -> Result<Value> {
        if pool == Some(Pooling::Attention) {
            return self.attention_head(x);
        }
        let pooled = self.adaptive_pool(x, [1, 1], pool)?;
        self.classifier(classifier, &pooled)
    }

    /// Takes `[batch, channels, frames]`, or a map that it first averages over its mel axis, to
    /// `sum over frames of softmax(tanh(att(x))) * cla(x)`. Both layers are `Conv1d` of size 1.
    pub fn attention_head(&mut self, x: &str) -> Result<Value> {
        let frames =
            if self.shape(x).len() == 4 { self.reduce("ReduceMean", x, 2)? } else { x.into() };
        let frames = self.dropout(&frames)?;
        let prefix = self.parameters.prefix_of("att.weight");
        let shape = [self.classes.unwrap_or(0), self.channels(&frames), 1];
        if self.parameters.head_differs(&format!("{prefix}cla"), &shape) {
            self.parameters.reset_head();
        }
        let classes = self.class_count(&format!("{prefix}cla"))?;
        let channels = self.channels(&frames);
        let mut layer = |name| {
            let weight = self.parameter(
                &format!("{prefix}{name}.weight"),
                &[classes, channels, 1],
                Init::Gain(1.0),
            )?;
            let bias = self.bias(&format!("{prefix}{name}"), classes)?;
            self.op_with("Conv", &[&frames, &weight, &bias], [("kernel_shape", vec![1].into())])
        };
        let (scores, logits) = (layer("att")?, layer("cla")?);
        let scores = self.op("Tanh", &[&scores])?;
        let shares = self.op_with("Softmax", &[&scores], [("axis", (-1).into())])?;
        let weighted = self.op("Mul", &[&shares, &logits])?;
        let time = self.constant(Tensor::list([2]));
        self.op_with("ReduceSum", &[&weighted, &time], [("keepdims", 0.into())])
    }

    /// PyTorch's `AdaptiveAvgPool2d` or `AdaptiveMaxPool2d`, flattened to `[batch, features]`.
    pub fn adaptive_pool(
        &mut self,
        x: &str,
        grid: [usize; 2],
        pool: Option<Pooling>,
    ) -> Result<Value> {
        let size = [self.shape(x)[2], self.shape(x)[3]];
        let is_max = pool == Some(Pooling::Max);
        let bins = [0, 1].map(|axis| bins(size[axis], grid[axis]));
        let pooled = match bins.each_ref().map(|bins| regular(bins)) {
            _ if grid == size => x.into(),
            _ if grid == [1, 1] => {
                self.op(if is_max { "GlobalMaxPool" } else { "GlobalAveragePool" }, &[x])?
            }
            [Some(rows), Some(columns)] => self.pool(
                if is_max { "MaxPool" } else { "AveragePool" },
                x,
                [rows.0, columns.0],
                [rows.1, columns.1],
            )?,
            _ => {
                let columns = self.pool_last_axis(x, &bins[1], is_max)?;
                let turned = self.transpose(&columns, &[0, 1, 3, 2])?;
                let rows = self.pool_last_axis(&turned, &bins[0], is_max)?;
                self.transpose(&rows, &[0, 1, 3, 2])?
            }
        };
        self.op_with("Flatten", &[&pooled], [("axis", 1.into())])
    }

    /// Pools over bins of uneven sizes, which no pooling operator does.
    fn pool_last_axis(&mut self, x: &str, bins: &[Range<usize>], is_max: bool) -> Result<Value> {
        if is_max {
            // A short bin repeats its last member, which leaves its maximum as it is.
            let longest = bins.iter().map(Range::len).max().unwrap_or(1);
            let members: Vec<usize> = bins
                .iter()
                .flat_map(|bin| (bin.start..).take(longest).map(|at| at.min(bin.end - 1)))
                .collect();
            let grouped =
                self.gather(x, 3, Tensor::i64([bins.len(), longest], integers(&members)))?;
            return self.reduce("ReduceMax", &grouped, 4);
        }
        let size = self.width(x);
        let shares = (0..size).flat_map(|at| {
            bins.iter().map(move |bin| f32::from(bin.contains(&at)) / bin.len() as f32)
        });
        let shares = self.constant(Tensor::f32([size, bins.len()], shares.collect()));
        self.op("MatMul", &[x, &shares])
    }
}

/// The positions that each of PyTorch's adaptive cells covers. Neighbours may overlap.
fn bins(size: usize, cells: usize) -> Vec<Range<usize>> {
    (0..cells).map(|cell| cell * size / cells..((cell + 1) * size).div_ceil(cells)).collect()
}

/// The kernel and the stride of an ordinary pooling that has these bins, if one has.
fn regular(bins: &[Range<usize>]) -> Option<(usize, usize)> {
    let kernel = bins[0].len();
    let stride = bins.get(1).map_or(1, |bin| bin.start);
    let is_regular =
        bins.iter().enumerate().all(|(cell, bin)| *bin == (cell * stride..cell * stride + kernel));
    (is_regular && stride > 0).then_some((kernel, stride))
}
