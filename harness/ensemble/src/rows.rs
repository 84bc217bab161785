//! Arithmetic on rows of scores that several steps share.

use chorus_core::{MatrixOf, Score};
use multiversion::multiversion;

/// `into[i] = merge(into[i], row[i])`.
#[inline(always)]
pub(crate) fn fold_row<T: Copy, U: Copy>(into: &mut [T], row: &[U], merge: impl Fn(T, U) -> T) {
    into.iter_mut().zip(row).for_each(|(held, value)| *held = merge(*held, *value));
}

/// A logit or a score: what can be carried from one window to another.
pub(crate) trait Value: Copy + Default + PartialOrd {
    /// Fills `into` with the mean of `rows`, whose weights sum to 1.
    fn mean(into: &mut [Self], rows: &[(f64, &[Self])]);

    fn higher(self, other: Self) -> Self {
        if other > self { other } else { self }
    }
}

/// The columns that a mean sums at a time, on the stack.
const STRIP: usize = 64;

impl Value for f32 {
    fn mean(into: &mut [Self], rows: &[(f64, &[Self])]) {
        for (strip, into) in into.chunks_mut(STRIP).enumerate() {
            let mut sums = [0.0; STRIP];
            for (weight, row) in rows {
                fold_row(&mut sums, &row[strip * STRIP..], |sum, logit| {
                    sum + weight * f64::from(logit)
                });
            }
            fold_row(into, &sums, |_, sum| sum as f32);
        }
    }
}

impl Value for Score {
    fn mean(into: &mut [Self], rows: &[(f64, &[Self])]) {
        mean_of_scores(into, rows);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn mean_of_scores(into: &mut [Score], rows: &[(f64, &[Score])]) {
    for (strip, into) in into.chunks_mut(STRIP).enumerate() {
        let (mut sums, mut complements) = ([0.0; STRIP], [0.0; STRIP]);
        for (weight, row) in rows {
            let cells = sums.iter_mut().zip(&mut complements).zip(&row[strip * STRIP..]);
            for ((sum, complement), score) in cells {
                let sides = score.sides();
                *sum += weight * sides.0;
                *complement += weight * sides.1;
            }
        }
        for ((mean, sum), complement) in into.iter_mut().zip(sums).zip(complements) {
            *mean = Score::from_sides(sum, complement);
        }
    }
}

/// Multiplies each class by its factor, and makes each row sum to 1. A row of zeros stays as it is.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn normalise_rows(scores: &mut MatrixOf<Score>, factors: Option<&[f32]>) {
    let mut weights = vec![0.0; scores.column_count()];
    for row in scores.rows_mut() {
        fold_row(&mut weights, row, |_, score| score.value());
        if let Some(factors) = factors {
            fold_row(&mut weights, factors, |weight, factor| weight * f64::from(factor));
        }
        Score::share_out(&weights, row);
    }
}

/// Each class's highest probability; 0 if there are no rows.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn column_max(scores: &MatrixOf<Score>) -> Vec<Score> {
    let mut highest = vec![Score::ZERO; scores.column_count()];
    for row in scores.rows() {
        fold_row(&mut highest, row, Score::max);
    }
    highest
}

/// Each class's mean over its `count` highest rows, or over all if there are fewer.
pub(crate) fn column_top_mean(scores: &MatrixOf<Score>, count: usize) -> Vec<Score> {
    let count = count.min(scores.row_count());
    if count <= 1 {
        return column_max(scores);
    }
    let mean = |scores: &MatrixOf<Score>| {
        let mut means = vec![Score::ZERO; scores.column_count()];
        let rows: Vec<_> = scores.rows().map(|row| (1.0 / count as f64, row)).collect();
        Score::mean(&mut means, &rows);
        means
    };
    if count == scores.row_count() {
        return mean(scores);
    }
    let mut top = MatrixOf::zeros(count, scores.column_count());
    let mut column = Vec::with_capacity(scores.row_count());
    for class in 0..scores.column_count() {
        column.clear();
        column.extend(scores.rows().map(|row| row[class]));
        column.select_nth_unstable_by(count, |a, b| b.cmp(a));
        top.rows_mut().zip(&column).for_each(|(row, score)| row[class] = *score);
    }
    mean(&top)
}
