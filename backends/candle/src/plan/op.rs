//! The typed operators that ONNX nodes are lowered to. Every value is `f32`: integers and truth
//! values are held as whole numbers.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq)]
pub enum Op {
    Unary(Unary),
    /// Broadcasts as NumPy does, as do `Where` and `MatMul`.
    Binary(Binary),
    Where,
    Reshape(Vec<usize>),
    Permute(Vec<usize>),
    Expand(Vec<usize>),
    Narrow {
        axis: usize,
        start: usize,
        length: usize,
    },
    Select {
        axis: usize,
        indices: Vec<u32>,
    },
    Concat {
        axis: usize,
    },
    /// Keeps the axes, with size 1.
    Reduce {
        kind: Reduction,
        axes: Vec<usize>,
    },
    /// Over the last axis.
    Softmax,
    /// Over the last axis. Takes the values, a scale and a shift.
    LayerNorm {
        epsilon: f32,
    },
    /// Both sides have two axes or more.
    MatMul,
    /// Takes `[batch, channels, height, width]` and `[outputs, channels / groups, height, width]`.
    /// Here and in pooling, a signal has no height and its window starts with [`WindowAxis::UNIT`].
    Conv {
        window: Window,
        groups: usize,
    },
    /// Padding is ignored. No dilation.
    MaxPool(Window),
    /// Padding counts as zeros. No dilation.
    MeanPool(Window),
    /// Takes the inputs' share of the gates `[time, batch, 4 * size]` in ONNX's order (input,
    /// output, forget, candidate), weights `[size, 4 * size]`, and the first hidden and cell states
    /// `[batch, size]`. Gives `[time + 1, batch, size]`: each hidden state, then the last cell state.
    Lstm {
        reverse: bool,
    },
    /// Takes the inputs' share of the gates `[time, batch, 3 * size]` (update, reset, candidate),
    /// weights `[size, 3 * size]`, the first state and the weights' bias. The reset gate applies
    /// after the weights, as in PyTorch. Gives `[time, batch, size]`.
    Gru {
        reverse: bool,
    },
    /// Only in training, as is `Dropout`. Takes the values, then for each index of their second
    /// axis a gain, a shift, a running mean and a running variance.
    BatchNorm {
        epsilon: f32,
    },
    Dropout {
        rate: f32,
    },
}

impl Op {
    /// Whether it only rearranges values.
    pub fn is_movement(&self) -> bool {
        use Op::{Concat, Expand, Narrow, Permute, Reshape, Select};
        matches!(
            self,
            Reshape(_) | Permute(_) | Expand(_) | Narrow { .. } | Select { .. } | Concat { .. }
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unary {
    Affine {
        scale: f32,
        shift: f32,
    },
    Clip {
        low: f32,
        high: f32,
    },
    LeakyRelu(f32),
    Elu(f32),
    Sigmoid,
    Silu,
    Tanh,
    Erf,
    Gelu,
    GeluTanh,
    Exp,
    Log,
    Sqrt,
    Square,
    Power(f32),
    Reciprocal,
    Abs,
    Floor,
    Ceil,
    /// Halves go to the even neighbour.
    Round,
    Sin,
    Cos,
    /// Replaces NaN with zero.
    ZeroNan,
}

impl Unary {
    pub const RELU: Self = Self::Clip { low: 0.0, high: f32::INFINITY };

    pub fn times(scale: f32) -> Self {
        Self::Affine { scale, shift: 0.0 }
    }

    pub fn plus(shift: f32) -> Self {
        Self::Affine { scale: 1.0, shift }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
}

/// How a window moves down an image, and across it.
pub type Window = [WindowAxis; 2];

/// How a window moves along one axis.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct WindowAxis {
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: usize,
    pub after: usize,
}

impl WindowAxis {
    /// Leaves an axis as it is.
    pub const UNIT: Self = Self { kernel: 1, stride: 1, dilation: 1, before: 0, after: 0 };

    /// The distance from the first tap to the last, both included.
    pub fn span(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    pub fn padded(&self, length: usize) -> usize {
        self.before + length + self.after
    }

    /// The number of places that the window takes on an axis of `length`.
    pub fn places(&self, length: usize) -> usize {
        self.padded(length).checked_sub(self.span()).map_or(0, |room| room / self.stride + 1)
    }

    /// For the window at position `place`: the index of the first input that it covers, and the
    /// range of its taps that are outside the padding.
    #[inline]
    pub fn inside(&self, place: usize, length: usize) -> (usize, Range<usize>) {
        let start = place * self.stride;
        if start >= self.before && start + self.span() <= self.before + length {
            return (start - self.before, 0..self.kernel);
        }
        let taps_before =
            |edge: usize| edge.saturating_sub(start).div_ceil(self.dilation).min(self.kernel);
        let taps = taps_before(self.before)..taps_before(self.before + length);
        ((start + taps.start * self.dilation).saturating_sub(self.before), taps)
    }
}
