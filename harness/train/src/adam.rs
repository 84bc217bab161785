//! Adam (Kingma and Ba, 2015) and AdamW (Loshchilov and Hutter, 2019), as PyTorch has them.

use chorus_core::learn::Optimiser;
use multiversion::multiversion;

const BETAS: [f64; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;

/// What one update does to every parameter.
#[derive(Clone, Copy)]
pub struct Update {
    /// AdamW's decoupled weight decay, as a factor on the weights.
    decay_factor: f32,
    /// Adam's L2 penalty: the multiple of the weights that is added to the gradient.
    l2_penalty: f32,
    /// The learning rate, with the first moment's bias correction.
    rate: f32,
    /// The bias correction for the square root of the second moment.
    correction: f32,
}

impl Update {
    /// `step` counts from 1.
    pub fn new(optimiser: Optimiser, decay: f32, rate: f32, step: f32) -> Self {
        let (decay_factor, l2_penalty) = match optimiser {
            Optimiser::Adam => (1.0, decay),
            Optimiser::AdamW => (1.0 - rate * decay, 0.0),
        };
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powf(step.into()));
        Self {
            decay_factor,
            l2_penalty,
            rate: (f64::from(rate) / first) as f32,
            correction: second.sqrt().recip() as f32,
        }
    }
}

/// Updates the weights, and the running means of the gradient and of its square.
#[multiversion(targets = "simd")]
pub fn apply(
    update: Update,
    weights: &mut [f32],
    first: &mut [f32],
    second: &mut [f32],
    gradient: &[f32],
) {
    let [new_first, new_second] = BETAS.map(|beta| (1.0 - beta) as f32);
    // The moments of a weight with no gradient would decay into subnormal numbers, which are slow.
    let flushed = |x: f32| if x.abs() < 1e-30 { 0.0 } else { x };
    for (((weight, first), second), grad) in weights.iter_mut().zip(first).zip(second).zip(gradient)
    {
        let grad = grad + update.l2_penalty * *weight;
        *first = flushed(*first + new_first * (grad - *first));
        *second = flushed(*second + new_second * (grad * grad - *second));
        *weight = *weight * update.decay_factor
            - update.rate * *first / (second.sqrt() * update.correction + EPSILON);
    }
}
