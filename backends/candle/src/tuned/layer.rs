//! A convolution's or a linear layer's constants, and the later steps that they can absorb.

use candle_core::{Result, Tensor};

use super::conv::{can_pool, is_depthwise};
use crate::plan::{Binary, Op, Unary, Window};

pub struct Layer {
    /// The first axis is the output channel.
    pub weights: Tensor,
    pub bias: Vec<f32>,
    pub clip: Option<[f32; 2]>,
    pub pool: Option<Window>,
    /// A convolution's window and groups.
    pub conv: Option<(Window, usize)>,
}

impl Layer {
    pub fn new(weights: Tensor, conv: Option<(Window, usize)>) -> Self {
        Self { bias: vec![0.0; weights.dims()[0]], weights, clip: None, pool: None, conv }
    }

    /// Fuses `op` into the layer if it can, and says whether it did. `constant` is the second
    /// operand, if any, and `rank` is that of the layer's result.
    pub fn absorb(&mut self, op: &Op, constant: Option<&Tensor>, rank: usize) -> Result<bool> {
        let linear = self.clip.is_none() && self.pool.is_none();
        let dense = !self.conv.is_some_and(|(_, groups)| is_depthwise(self.weights.dims(), groups));
        let channels = self.bias.len();
        match *op {
            // Clipping keeps order, so it may come before or after a maximum.
            Op::Unary(Unary::Clip { low, high }) if dense && self.clip.is_none() => {
                self.clip = Some([low, high])
            }
            Op::MaxPool(window)
                if dense && self.conv.is_some() && self.pool.is_none() && can_pool(&window) =>
            {
                self.pool = Some(window)
            }
            Op::Unary(Unary::Affine { scale, shift }) if linear && scale.is_finite() => {
                self.scale(&vec![scale; channels])?;
                self.shift(&vec![shift; channels], 1.0);
            }
            Op::Binary(kind) if linear => {
                match (kind, constant.and_then(|constant| self.per_channel(constant, rank))) {
                    (Binary::Add, Some(values)) => self.shift(&values, 1.0),
                    (Binary::Sub, Some(values)) => self.shift(&values, -1.0),
                    (Binary::Mul, Some(values)) => self.scale(&values)?,
                    _ => return Ok(false),
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The values of a constant that varies along the channel axis alone.
    fn per_channel(&self, constant: &Tensor, rank: usize) -> Option<Vec<f32>> {
        let from_end = if self.conv.is_some() { rank - 2 } else { 0 };
        let values = constant.flatten_all().ok()?.to_vec1::<f32>().ok()?;
        (values.len() == self.bias.len()
            && *constant.dims().iter().nth_back(from_end)? == values.len())
        .then_some(values)
    }

    fn shift(&mut self, values: &[f32], sign: f32) {
        self.bias.iter_mut().zip(values).for_each(|(bias, value)| *bias += sign * value);
    }

    fn scale(&mut self, values: &[f32]) -> Result<()> {
        self.bias.iter_mut().zip(values).for_each(|(bias, value)| *bias *= value);
        let mut shape = vec![1; self.weights.rank()];
        shape[0] = values.len();
        let factors = Tensor::from_slice(values, shape, self.weights.device())?;
        self.weights = self.weights.broadcast_mul(&factors)?;
        Ok(())
    }
}
