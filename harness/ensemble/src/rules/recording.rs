//! Rules that adjust a class throughout a recording by its highest scores there.

use chorus_core::Matrix;

use crate::rows::{column_max, column_top_mean, fold_row};

/// Products up to `above` are exact, and the rest are squeezed linearly between it and 1. No
/// score that goes unboosted exceeds `above`, so all recordings' scores keep the order that the
/// plain products have, which clipping at 1 would turn into ties.
pub(super) fn boost(scores: &mut Matrix, above: f32, factor: f32) {
    let highest = column_max(scores);
    let squeeze = (1.0 - above) / (factor - above);
    for row in scores.rows_mut() {
        fold_row(row, &highest, |score, highest| {
            let product = score * factor;
            let boosted = product.min(above + (product - above).max(0.0) * squeeze).min(1.0);
            if highest > above { boosted } else { score }
        });
    }
}

pub(super) fn scale(scores: &mut Matrix, top_k: usize, power: f32) {
    let mut factors = column_top_mean(scores, top_k);
    factors.iter_mut().for_each(|factor| *factor = factor.powf(power));
    scores.rows_mut().for_each(|row| fold_row(row, &factors, |score, factor| score * factor));
}

pub(super) fn pull(scores: &mut Matrix, strength: f32) {
    let highest = column_max(scores);
    for row in scores.rows_mut() {
        fold_row(row, &highest, |score, highest| {
            (score + strength * (highest - score)).min(highest)
        });
    }
}
