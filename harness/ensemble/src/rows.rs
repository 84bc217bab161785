//! Arithmetic on rows of scores that several steps share.

use chorus_core::Matrix;

/// `into[i] = merge(into[i], row[i])`.
#[inline(always)]
pub(crate) fn fold_row(into: &mut [f32], row: &[f32], merge: impl Fn(f32, f32) -> f32) {
    into.iter_mut().zip(row).for_each(|(held, value)| *held = merge(*held, *value));
}

/// Makes each row sum to 1. A row of zeros stays as it is.
pub(crate) fn normalise_rows(scores: &mut Matrix) {
    for row in scores.rows_mut() {
        let sum: f64 = row.iter().map(|value| f64::from(*value)).sum();
        if sum > 0.0 {
            row.iter_mut().for_each(|value| *value = (f64::from(*value) / sum) as f32);
        }
    }
}

/// Each class's highest probability; 0 if there are no rows.
pub(crate) fn column_max(scores: &Matrix) -> Vec<f32> {
    let mut highest = vec![0.0; scores.column_count()];
    scores.rows().for_each(|row| fold_row(&mut highest, row, f32::max));
    highest
}

/// Each class's mean of `term(class, score)`; 0 if there are no rows.
pub(crate) fn column_mean(scores: &Matrix, term: impl Fn(usize, f32) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; scores.column_count()];
    for row in scores.rows() {
        sums.iter_mut()
            .zip(row)
            .enumerate()
            .for_each(|(class, (sum, value))| *sum += term(class, *value));
    }
    sums.iter_mut().for_each(|sum| *sum /= scores.row_count().max(1) as f64);
    sums
}

/// Each class's mean over its `count` highest rows, or over all if there are fewer.
pub(crate) fn column_top_mean(scores: &Matrix, count: usize) -> Vec<f32> {
    if count == 1 {
        return column_max(scores);
    }
    if count >= scores.row_count() {
        let means = column_mean(scores, |_, value| value.into());
        return means.into_iter().map(|mean| mean as f32).collect();
    }
    let mut column = Vec::with_capacity(scores.row_count());
    let top_mean = |class: usize| {
        column.clear();
        column.extend(scores.rows().map(|row| row[class]));
        let (top, _, _) = column.select_nth_unstable_by(count, |a, b| b.total_cmp(a));
        (top.iter().map(|value| f64::from(*value)).sum::<f64>() / count as f64) as f32
    };
    (0..scores.column_count()).map(top_mean).collect()
}
