//! Fitting a temperature and a threshold. Give these a validation split, never the scored one.

use chorus_core::{Activation, Logits, Probabilities, Score, Task};
use rayon::prelude::*;

use crate::{Truth, operating_points};

/// The lowest and the highest temperature.
const TEMPERATURES: (f64, f64) = (0.02, 50.0);

fn activation(task: Task) -> Activation {
    if task == Task::Multiclass { Activation::Softmax } else { Activation::Sigmoid }
}

/// The logits behind pooled scores. No temperature names a class that the system did not.
fn logits(task: Task, scores: &Probabilities) -> Logits {
    let mut logits = activation(task).invert(scores);
    let cells = logits.0.values_mut().iter_mut().zip(scores.values());
    cells
        .filter(|(_, score)| **score == Score::ZERO)
        .for_each(|(logit, _)| *logit = f32::NEG_INFINITY);
    logits
}

/// The scores with their logits divided by `temperature`.
pub fn apply_temperature(task: Task, scores: &Probabilities, temperature: f64) -> Probabilities {
    let mut logits = logits(task, scores);
    logits.divide(temperature as f32);
    activation(task).apply(&logits)
}

/// The temperature with the least log loss. It is 1 if the loss falls without end as the scores
/// sharpen, which happens when no answer is wrong.
pub fn fit_temperature(truth: &Truth, scores: &Probabilities) -> f64 {
    let logits = logits(truth.rules.task, scores);
    let derivatives = |inverse: f64| {
        let of_row = |row: &crate::truth::Row| match truth.rules.task {
            Task::Multiclass => softmax_derivatives(logits.row(row.index), row.labels[0], inverse),
            _ => {
                let of_class = |class| {
                    let logits = [0.0, logits.row(row.index)[class]];
                    softmax_derivatives(&logits, row.holds(class).into(), inverse)
                };
                truth.rules.scored_classes().map(of_class).fold([0.0; 2], add)
            }
        };
        // Summed in order, so that the thread count cannot change the result.
        let terms: Vec<_> = truth.rows.par_iter().with_min_len(256).map(of_row).collect();
        terms.into_iter().fold([0.0; 2], add)
    };
    // The loss is convex in 1 / temperature: Newton's method, kept inside a shrinking bracket.
    let (mut low, mut high) = (TEMPERATURES.1.recip(), TEMPERATURES.0.recip());
    if derivatives(high)[0] <= 0.0 {
        return 1.0;
    }
    let mut inverse = 1.0;
    for _ in 0..60 {
        let [slope, curvature] = derivatives(inverse);
        *if slope > 0.0 { &mut high } else { &mut low } = inverse;
        let newton = inverse - slope / curvature;
        let next = if (low..=high).contains(&newton) { newton } else { (low * high).sqrt() };
        if (std::mem::replace(&mut inverse, next) / next - 1.0).abs() < 1e-7 {
            break;
        }
    }
    inverse.recip()
}

fn add(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

/// The first two derivatives of one row's log loss by the inverse temperature.
fn softmax_derivatives(logits: &[f32], label: usize, inverse: f64) -> [f64; 2] {
    if !logits[label].is_finite() {
        return [0.0; 2];
    }
    let highest = f64::from(logits.iter().copied().fold(f32::MIN, f32::max));
    let (mut total, mut mean, mut square) = (0.0, 0.0, 0.0);
    for logit in
        logits.iter().filter(|logit| logit.is_finite()).map(|logit| f64::from(*logit) - highest)
    {
        let weight = (inverse * logit).exp();
        (total, mean, square) =
            (total + weight, mean + weight * logit, square + weight * logit * logit);
    }
    [mean / total - (f64::from(logits[label]) - highest), square / total - (mean / total).powi(2)]
}

/// The one threshold with the best F1 (micro F1 for a multi-label task), halfway down to the next
/// score. `None` for a multi-class task, for a system that sets its own, or if no positive is named.
pub fn fit_threshold(truth: &Truth, scores: &Probabilities) -> Option<f32> {
    let has_own = |class| scores.thresholds(0).get(class).is_some_and(Option::is_some);
    if truth.rules.task == Task::Multiclass || truth.rules.scored_classes().any(has_own) {
        return None;
    }
    let named = truth.positive_scores(scores).into_iter().filter(|score| *score > Score::ZERO);
    let mut candidates: Vec<f32> = named.map(Score::to_f32).collect();
    candidates.sort_unstable_by(f32::total_cmp);
    candidates.dedup();
    let best = operating_points(truth, scores, &candidates)
        .into_iter()
        .max_by(|a, b| a.f1.total_cmp(&b.f1))?
        .threshold;
    let all = truth.all_pairs(scores).map(|(score, _)| score.to_f32());
    let below = all.filter(|score| *score < best).fold(0.0, f32::max);
    Some(best.midpoint(below).max(below.next_up()).min(best))
}
