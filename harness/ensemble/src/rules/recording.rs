//! Rules that adjust a class throughout a recording by its highest scores there.

use chorus_core::{MatrixOf, Score};
use multiversion::multiversion;

use crate::rows::{Value, column_max, column_top_mean, fold_row};

/// Products up to `above` are exact, and the rest are squeezed linearly between it and 1. No
/// score that goes unboosted exceeds `above`, so all recordings' scores keep the order that the
/// plain products have, which clipping at 1 would turn into ties.
pub(super) fn boost(scores: &mut MatrixOf<Score>, above: f64, factor: f64) {
    let highest = column_max(scores).into_iter().enumerate();
    let boosted = highest.filter(|(_, highest)| highest.to_f32() > above as f32);
    let boosted: Vec<usize> = boosted.map(|(class, _)| class).collect();
    let squeeze = (1.0 - above) / (factor - above);
    for row in scores.rows_mut() {
        for &class in &boosted {
            let (probability, complement) = row[class].sides();
            let product = probability * factor;
            row[class] = if product <= above {
                Score::new(product)
            } else {
                Score::from_sides(
                    above + (product - above) * squeeze,
                    complement * factor * squeeze,
                )
            };
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
pub(super) fn scale(scores: &mut MatrixOf<Score>, top_k: usize, power: f64) {
    /// From here down, `Score::from_ln` keeps products apart that would round to zero.
    const TINY_LN: f64 = -512.0;
    if power == 0.0 {
        return;
    }
    let ln_factors: Vec<f64> =
        column_top_mean(scores, top_k).iter().map(|mean| power * mean.ln()).collect();
    let factors: Vec<(f64, f64)> = ln_factors.iter().map(|ln| (ln.exp(), -ln.exp_m1())).collect();
    let tiny = Score::from_ln(TINY_LN);
    let mut before = vec![Score::ZERO; scores.column_count()];
    for row in scores.rows_mut() {
        before.copy_from_slice(row);
        fold_row(row, &factors, |score, factor| {
            let (probability, complement) = score.sides();
            Score::from_sides(probability * factor.0, complement + probability * factor.1)
        });
        for ((product, score), ln_factor) in row.iter_mut().zip(&before).zip(&ln_factors) {
            if *product < tiny && *score > Score::ZERO {
                *product = Score::from_ln(score.ln() + ln_factor);
            }
        }
    }
}

pub(super) fn pull(scores: &MatrixOf<Score>, strength: f64) -> MatrixOf<Score> {
    let highest = column_max(scores);
    let mut pulled = MatrixOf::zeros(scores.row_count(), scores.column_count());
    for (into, row) in pulled.rows_mut().zip(scores.rows()) {
        Score::mean(into, &[(1.0 - strength, row), (strength, &highest)]);
    }
    pulled
}
