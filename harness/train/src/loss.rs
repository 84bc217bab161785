//! Cross-entropy and binary cross-entropy, with soft targets and class weights.

use chorus_core::Activation;

/// The mean loss, and its gradient for each logit. `weights` has one value for each class.
pub fn with_gradient(
    activation: Activation,
    logits: &[f32],
    targets: &[f32],
    weights: &[f32],
) -> (f64, Vec<f32>) {
    let mut total = 0.0;
    let mut count = 0.0;
    let mut gradient = Vec::with_capacity(logits.len());
    for (logits, targets) in logits.chunks(weights.len()).zip(targets.chunks(weights.len())) {
        let classes = || {
            (0..weights.len())
                .map(|class| [logits[class], targets[class], weights[class]].map(f64::from))
        };
        if activation == Activation::Softmax {
            let largest =
                classes().fold(f64::NEG_INFINITY, |largest, [logit, ..]| largest.max(logit));
            let log_sum_exp =
                largest + classes().map(|[logit, ..]| (logit - largest).exp()).sum::<f64>().ln();
            let mass: f64 = classes().map(|[_, target, weight]| weight * target).sum();
            for [logit, target, weight] in classes() {
                total += weight * target * (log_sum_exp - logit);
                gradient.push(mass * (logit - log_sum_exp).exp() - weight * target);
            }
            count += mass;
        } else {
            for [logit, target, weight] in classes() {
                let (if_present, if_absent) = (softplus(-logit), softplus(logit));
                total += weight * target * if_present + (1.0 - target) * if_absent;
                gradient.push(
                    (1.0 - target) * (-if_present).exp() - weight * target * (-if_absent).exp(),
                );
            }
            count += weights.len() as f64;
        }
    }
    // If every class in the batch has a weight of 0, the loss and its gradient are 0.
    let share = if count == 0.0 { 0.0 } else { count.recip() };
    (total * share, gradient.into_iter().map(|grad| (grad * share) as f32).collect())
}

/// `ln(1 + e^x)`, in a form that cannot overflow.
fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}
