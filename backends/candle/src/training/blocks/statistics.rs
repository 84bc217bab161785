//! The parameters and statistics of a block's batch normalisation.

use std::array::from_fn;

use candle_core::{Result, Tensor};

use crate::kernels::lanes::{LANES, Lanes, grouped};
use crate::kernels::norm::{Norm, Totals};
use crate::tuned::eager::values;

/// The sum of several parts' totals, in their order, for each channel.
pub fn combine(parts: &[Vec<Totals>], channels: usize) -> Vec<[f64; 2]> {
    let total = |channel: usize, which: usize| {
        parts.iter().map(|part| part[channel / LANES][which][channel % LANES]).sum()
    };
    (0..channels).map(|channel| from_fn(|which| total(channel, which))).collect()
}

/// Channel by channel.
#[derive(Default)]
pub struct Statistics {
    /// The convolution's, which is never added: it only moves the mean.
    bias: Vec<f32>,
    gain: Vec<f32>,
    shift: Vec<f32>,
    /// Without the bias.
    mean: Vec<f32>,
    variance: Vec<f32>,
    epsilon: f32,
    /// The number of values behind the batch's mean and variance; `None` for the running ones.
    count: Option<f64>,
}

impl Statistics {
    /// Takes the bias, the gain, the shift, the running mean and the running variance.
    pub fn running(inputs: &[Tensor], epsilon: f32) -> Result<Self> {
        let list = |index: usize| values(&inputs[index]);
        let bias = list(0)?;
        let mean = list(3)?.iter().zip(&bias).map(|(mean, bias)| mean - bias).collect();
        Ok(Self {
            bias,
            gain: list(1)?,
            shift: list(2)?,
            mean,
            variance: list(4)?,
            epsilon,
            count: None,
        })
    }

    /// Switches to the batch's statistics. Returns the mean with the bias and the unbiased
    /// variance, which is how the running ones are kept.
    pub fn observe(&mut self, moments: &[[f64; 2]], count: f64) -> [Vec<f32>; 2] {
        let variance =
            |[sum, squares]: &[f64; 2]| (squares / count - (sum / count).powi(2)).max(0.0);
        self.mean = moments.iter().map(|[sum, _]| (sum / count) as f32).collect();
        self.variance = moments.iter().map(|moments| variance(moments) as f32).collect();
        self.count = Some(count);
        [
            self.mean.iter().zip(&self.bias).map(|(mean, bias)| mean + bias).collect(),
            moments
                .iter()
                .map(|moments| (variance(moments) * count / (count - 1.0)) as f32)
                .collect(),
        ]
    }

    pub fn gains(&self) -> Vec<Lanes> {
        grouped(&self.gain)
    }

    fn precision(&self, channel: usize) -> f64 {
        f64::from(self.variance[channel] + self.epsilon).recip()
    }

    fn scale(&self, channel: usize) -> f64 {
        f64::from(self.gain[channel]) * self.precision(channel).sqrt()
    }

    fn each(&self, value: impl Fn(usize) -> f64) -> Vec<f32> {
        (0..self.gain.len()).map(|channel| value(channel) as f32).collect()
    }

    fn about_the_mean(&self, scale: &[f32], shift: &[f32]) -> Vec<Norm> {
        let [mean, scale, shift] = [&self.mean, scale, shift].map(grouped);
        (0..mean.len())
            .map(|group| Norm { mean: mean[group], scale: scale[group], shift: shift[group] })
            .collect()
    }

    pub fn norms(&self) -> Vec<Norm> {
        self.about_the_mean(&self.each(|channel| self.scale(channel)), &self.shift)
    }

    /// The gradient that reaches each value through the batch's mean and variance, given the totals
    /// of `activate_gradient`.
    pub fn through_statistics(&self, totals: &[[f64; 2]]) -> Vec<Norm> {
        let share = |channel: usize| self.count.map_or(0.0, |count| -self.scale(channel) / count);
        self.about_the_mean(
            &self.each(|channel| share(channel) * totals[channel][1] * self.precision(channel)),
            &self.each(|channel| share(channel) * totals[channel][0]),
        )
    }

    /// The gradients of the bias, the gain and the shift.
    pub fn gradients(&self, totals: &[[f64; 2]]) -> [Vec<f32>; 3] {
        [
            self.each(|channel| {
                if self.count.is_some() { 0.0 } else { totals[channel][0] * self.scale(channel) }
            }),
            self.each(|channel| totals[channel][1] * self.precision(channel).sqrt()),
            self.each(|channel| totals[channel][0]),
        ]
    }
}
