//! The 256 levels that a value is rounded to.

use crate::statistics::{Observed, Summary};

/// Only each channel's extreme in a call is known, so its clipping stands for that of many values.
const CLIPPING_WEIGHT: f64 = 30.0;
/// The factor by which levels fitted to each call must cut the squared error.
const DYNAMIC_GAIN: f32 = 2.0;

/// Level `q` stands for `(q - zero) * step`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Levels {
    pub step: f32,
    pub zero: u8,
}

impl Levels {
    /// Levels that cover this range, and have 0 among them.
    pub fn covering((low, high): (f32, f32)) -> Self {
        let (low, high) = (low.min(0.0), high.max(0.0));
        // Below this, products of steps would not be normal numbers.
        let step = ((high - low) / 255.0).max(1e-12);
        Self { step, zero: (-low / step).round() as u8 }
    }

    /// The levels with the least error on what was observed, from rounding and clipping together.
    pub fn fitted(observed: &Observed) -> Self {
        let ones = vec![1.0; observed.calls[0].lowest.len()];
        let (low, high) = extent(&observed.calls, &ones);
        let error = |range: &(f32, f32)| {
            squared_error(*range, &observed.calls, observed.places, &ones, &ones)
        };
        let ranges =
            [1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3].map(|share| (low * share, high * share));
        let errors = ranges.map(|range| (error(&range), range));
        let best = errors.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        Self::covering(best.expect("there are ranges").1)
    }

    /// What `value` is once quantised.
    pub fn round(self, value: f32) -> f32 {
        let zero = f32::from(self.zero);
        nearest((value / self.step).clamp(-zero, 255.0 - zero)) * self.step
    }
}

/// The nearest integer to a value below 2^22, with ties to even. Unlike `round`, it needs no call
/// on any processor.
#[inline(always)]
pub fn nearest(value: f32) -> f32 {
    const SHIFT: f32 = 12_582_912.0;
    (value + SHIFT) - SHIFT
}

/// The lowest and the highest value, once each channel is divided by its divisor. It includes 0.
pub fn extent(calls: &[Summary], divisors: &[f32]) -> (f32, f32) {
    let (mut low, mut high) = (0.0_f32, 0.0_f32);
    for call in calls {
        for ((lowest, highest), divisor) in call.lowest.iter().zip(&call.highest).zip(divisors) {
            (low, high) = (low.min(lowest / divisor), high.max(highest / divisor));
        }
    }
    (low, high)
}

/// The expected squared error at one place, summed over the channels by their `importance`, when
/// they are divided by `divisors` and quantised to `range`.
pub fn squared_error(
    (low, high): (f32, f32),
    calls: &[Summary],
    places: usize,
    divisors: &[f32],
    importance: &[f32],
) -> f64 {
    let step = f64::from(high - low) / 255.0;
    let weights =
        divisors.iter().zip(importance).map(|(divisor, importance)| divisor * divisor * importance);
    let rounding = step * step / 12.0 * weights.map(f64::from).sum::<f64>();
    let mut clipping = 0.0;
    for call in calls {
        let ends = call.lowest.iter().zip(&call.highest);
        for ((lowest, highest), (divisor, importance)) in ends.zip(divisors.iter().zip(importance))
        {
            let past = (highest - high * divisor).max(low * divisor - lowest).max(0.0);
            clipping += f64::from(past * past * importance);
        }
    }
    rounding + CLIPPING_WEIGHT * clipping / (calls.len() * places) as f64
}

/// Whether levels that are fitted to each call as it runs are so much finer as to be worth it. They
/// tie an input's answer to the others in its batch, and only ONNX Runtime is quick with them.
pub fn gains_from_dynamic_levels(observed: &Observed, fixed: Levels) -> bool {
    let ones = vec![1.0; observed.calls[0].lowest.len()];
    let steps = observed.calls.chunks(1).map(|call| Levels::covering(extent(call, &ones)).step);
    let mean_square = steps.map(|step| step * step).sum::<f32>() / observed.calls.len() as f32;
    mean_square * DYNAMIC_GAIN < fixed.step * fixed.step
}
