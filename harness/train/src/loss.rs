//! Cross-entropy and binary cross-entropy, with soft targets, class weights and the focal factor
//! of Lin et al. (2017).

use chorus_core::Activation;
use chorus_core::learn::LearnOptions;

/// The mean loss, and its gradient for each logit. `weights` has one value for each class.
pub fn with_gradient(
    options: &LearnOptions,
    logits: &[f32],
    targets: &[f32],
    weights: &[f32],
) -> (f64, Vec<f32>) {
    let gamma = f64::from(options.focal_gamma);
    let mut total = 0.0;
    let mut count = 0.0;
    let mut gradient = Vec::with_capacity(logits.len());
    for (logits, targets) in logits.chunks(weights.len()).zip(targets.chunks(weights.len())) {
        let classes = || {
            (0..weights.len())
                .map(|class| [logits[class], targets[class], weights[class]].map(f64::from))
        };
        if options.activation == Activation::Softmax {
            let largest =
                classes().fold(f64::NEG_INFINITY, |largest, [logit, ..]| largest.max(logit));
            let log_sum_exp =
                largest + classes().map(|[logit, ..]| (logit - largest).exp()).sum::<f64>().ln();
            let first = gradient.len();
            for [logit, target, weight] in classes() {
                let entropy = log_sum_exp - logit;
                let (factor, slope) = focal_factor(gamma, || -(-entropy).exp_m1());
                total += weight * target * entropy * factor;
                // The loss's derivative by this class's entropy.
                gradient.push(weight * target * (factor + slope * (-entropy).exp() * entropy));
            }
            count += classes().map(|[_, target, weight]| weight * target).sum::<f64>();
            let row = &mut gradient[first..];
            let sum: f64 = row.iter().sum();
            for (grad, [logit, ..]) in row.iter_mut().zip(classes()) {
                *grad = sum * (logit - log_sum_exp).exp() - *grad;
            }
        } else {
            for [logit, target, weight] in classes() {
                let (if_present, if_absent) = (softplus(-logit), softplus(logit));
                let (present, absent) = ((-if_present).exp(), (-if_absent).exp());
                let entropy = weight * target * if_present + (1.0 - target) * if_absent;
                let (factor, slope) =
                    focal_factor(gamma, || target * absent + (1.0 - target) * present);
                total += entropy * factor;
                gradient.push(
                    ((1.0 - target) * present - weight * target * absent) * factor
                        + entropy * slope * (1.0 - 2.0 * target) * present * absent,
                );
            }
            count += weights.len() as f64;
        }
    }
    // If every class in the batch has a weight of 0, the loss and its gradient are 0.
    let share = if count == 0.0 { 0.0 } else { count.recip() };
    (total * share, gradient.into_iter().map(|grad| (grad * share) as f32).collect())
}

/// `wrong ^ gamma` and its derivative, where `wrong` is the probability of the wrong answer.
fn focal_factor(gamma: f64, wrong: impl FnOnce() -> f64) -> (f64, f64) {
    if gamma == 0.0 {
        return (1.0, 0.0);
    }
    // At 0 the derivative is infinite for a gamma under 1, but what it multiplies is 0.
    let wrong = wrong().max(f64::MIN_POSITIVE);
    let factor = wrong.powf(gamma);
    (factor, gamma * factor / wrong)
}

/// `ln(1 + e^x)`, in a form that cannot overflow.
fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn focal_loss_stays_finite_where_an_answer_is_certain() {
        for activation in [Activation::Softmax, Activation::Sigmoid] {
            let options = LearnOptions { focal_gamma: 0.01, ..LearnOptions::new(activation) };
            let (loss, gradient) =
                with_gradient(&options, &[900.0, -900.0], &[1.0, 0.0], &[1.0; 2]);
            assert_eq!((loss, gradient), (0.0, vec![0.0, 0.0]));
            let (loss, gradient) =
                with_gradient(&options, &[900.0, -900.0], &[0.0, 1.0], &[1.0; 2]);
            assert!(loss >= 900.0 && gradient[0] > 0.0 && gradient[1] < 0.0, "{gradient:?}");
        }
    }
}
