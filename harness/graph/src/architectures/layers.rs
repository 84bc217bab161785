//! PyTorch's layers, in the forms that its exporter writes, since engines fuse those.

use std::f32::consts::SQRT_2;

use chorus_core::{Error, Result};

use super::builder::{Builder, INPUT, Value};
use super::parameters::Init;
use crate::tensor::integers;

/// The default of `nn.BatchNorm2d`.
pub(super) const BATCH_NORM_EPSILON: f32 = 1e-5;

/// The settings of a two-dimensional convolution.
#[derive(Clone, Copy)]
pub(super) struct Conv {
    pub channels: usize,
    pub kernel: [usize; 2],
    pub stride: [usize; 2],
    /// Before both axes, and after them.
    pub padding: [[usize; 2]; 2],
    pub groups: usize,
    pub bias: bool,
}

impl Conv {
    /// A square kernel with a bias, padded by half its side.
    pub fn new(channels: usize, kernel: usize, stride: usize) -> Self {
        Self {
            channels,
            kernel: [kernel; 2],
            stride: [stride; 2],
            padding: [[kernel / 2; 2]; 2],
            groups: 1,
            bias: true,
        }
    }

    pub fn unpadded(self) -> Self {
        Self { padding: [[0; 2]; 2], ..self }
    }

    /// TensorFlow's `SAME` for a map of this size, which puts an odd row or column at the end.
    pub fn padded_as_tensorflow(self, size: [usize; 2]) -> Self {
        let total = [0, 1].map(|axis| {
            ((size[axis].div_ceil(self.stride[axis]) - 1) * self.stride[axis] + self.kernel[axis])
                .saturating_sub(size[axis])
        });
        Self {
            padding: [total.map(|total| total / 2), total.map(|total| total.div_ceil(2))],
            ..self
        }
    }

    pub fn depthwise(self) -> Self {
        Self { groups: self.channels, ..self }
    }
}

impl Builder {
    pub fn channels(&self, x: &str) -> usize {
        self.shape(x)[1]
    }

    /// The size of a value's last axis.
    pub fn width(&self, x: &str) -> usize {
        self.shape(x).last().copied().unwrap_or(1)
    }

    pub fn conv(&mut self, name: &str, x: &str, conv: Conv) -> Result<Value> {
        let weight = self.conv_weight(name, x, conv)?;
        self.convolve(name, x, &weight, conv)
    }

    pub fn conv_weight(&mut self, name: &str, x: &str, conv: Conv) -> Result<Value> {
        let name = format!("{name}.weight");
        let given = self.channels(x);
        if let Some(trained) =
            self.parameters.size(&name, 1).filter(|&trained| x == INPUT && trained != given)
        {
            let message = format!(
                "tensor `{name}` takes {trained} input channels, but the card's front end gives {given}"
            );
            return Err(
                Error::input(message).help(format!("set `channels = {trained}` under [features]"))
            );
        }
        self.parameter(
            &name,
            &[conv.channels, given / conv.groups, conv.kernel[0], conv.kernel[1]],
            Init::Gain(self.gain),
        )
    }

    /// A convolution by a weight that is already in the graph.
    pub fn convolve(&mut self, name: &str, x: &str, weight: &str, conv: Conv) -> Result<Value> {
        let bias = conv.bias.then(|| self.bias(name, conv.channels)).transpose()?;
        let inputs: Vec<&str> = [x, weight].into_iter().chain(bias.as_deref()).collect();
        let attributes = [
            ("kernel_shape", integers(&conv.kernel).into()),
            ("strides", integers(&conv.stride).into()),
            ("pads", integers(&conv.padding.concat()).into()),
            ("dilations", vec![1, 1].into()),
            ("group", (conv.groups as i64).into()),
        ];
        self.op_with("Conv", &inputs, attributes)
    }

    pub fn bias(&mut self, name: &str, size: usize) -> Result<Value> {
        self.parameter(&format!("{name}.bias"), &[size], Init::Near(0.0))
    }

    pub fn batch_norm(&mut self, name: &str, x: &str, epsilon: f32) -> Result<Value> {
        let channels = [self.channels(x)];
        let mut part =
            |part, centre| self.parameter(&format!("{name}.{part}"), &channels, Init::Near(centre));
        let inputs = [
            x,
            &part("weight", 1.0)?,
            &part("bias", 0.0)?,
            &part("running_mean", 0.0)?,
            &part("running_var", 1.0)?,
        ];
        self.op_with("BatchNormalization", &inputs, [("epsilon", epsilon.into())])
    }

    /// Normalises the last axis.
    pub fn layer_norm(&mut self, name: &str, x: &str, epsilon: f32) -> Result<Value> {
        let width = self.width(x);
        let weight = self.parameter(&format!("{name}.weight"), &[width], Init::Near(1.0))?;
        let bias = self.bias(name, width)?;
        let attributes = [("axis", (-1).into()), ("epsilon", epsilon.into())];
        self.op_with("LayerNormalization", &[x, &weight, &bias], attributes)
    }

    /// `nn.Linear` on the last axis.
    pub fn linear(&mut self, name: &str, x: &str, width: usize) -> Result<Value> {
        if self.shape(x).len() > 2 {
            let x = self.project(name, x, width)?;
            let bias = self.bias(name, width)?;
            return self.op("Add", &[&bias, &x]);
        }
        let weight = self.matrix(name, x, width)?;
        let bias = self.bias(name, width)?;
        self.op_with("Gemm", &[x, &weight, &bias], [("transB", 1.into())])
    }

    /// `nn.Linear` without a bias. Engines transpose the weight once, at load.
    pub fn project(&mut self, name: &str, x: &str, width: usize) -> Result<Value> {
        let weight = self.matrix(name, x, width)?;
        let weight = self.transpose(&weight, &[1, 0])?;
        self.op("MatMul", &[x, &weight])
    }

    fn matrix(&mut self, name: &str, x: &str, width: usize) -> Result<Value> {
        self.parameter(&format!("{name}.weight"), &[width, self.width(x)], Init::Gain(self.gain))
    }

    /// A module of `fc1`, GELU and `fc2`, which keeps the width.
    pub fn feed_forward(
        &mut self,
        [first, second]: [String; 2],
        x: &str,
        inner: usize,
    ) -> Result<Value> {
        let wide = self.linear(&first, x, inner)?;
        let wide = self.gelu(&wide)?;
        self.linear(&second, &wide, self.width(x))
    }

    pub fn dropout(&mut self, x: &str) -> Result<Value> {
        if self.dropout > 0.0 { self.scalar_op("Dropout", x, self.dropout) } else { Ok(x.into()) }
    }

    pub fn silu(&mut self, x: &str) -> Result<Value> {
        let gate = self.op("Sigmoid", &[x])?;
        self.op("Mul", &[x, &gate])
    }

    fn gelu(&mut self, x: &str) -> Result<Value> {
        let gate = self.scalar_op("Div", x, SQRT_2)?;
        let gate = self.op("Erf", &[&gate])?;
        let gate = self.scalar_op("Add", &gate, 1.0)?;
        let doubled = self.op("Mul", &[x, &gate])?;
        self.scalar_op("Mul", &doubled, 0.5)
    }

    /// `MaxPool` or `AveragePool`, unpadded.
    pub fn pool(
        &mut self,
        op: &str,
        x: &str,
        kernel: [usize; 2],
        stride: [usize; 2],
    ) -> Result<Value> {
        let attributes =
            [("kernel_shape", integers(&kernel).into()), ("strides", integers(&stride).into())];
        self.op_with(op, &[x], attributes)
    }
}
