//! Rules that look at one window at a time.

use chorus_core::{Activation, MatrixOf, Score};

use crate::rows::{fold_row, normalise_rows};

/// Bayes' rule for a change of prior.
pub(super) fn weigh(scores: &mut MatrixOf<Score>, factors: &[f32], activation: Activation) {
    if activation == Activation::Softmax {
        return normalise_rows(scores, Some(factors));
    }
    for row in scores.rows_mut() {
        fold_row(row, factors, |score, factor| {
            if factor == 1.0 {
                return score;
            }
            let (probability, against) = score.sides();
            let odds_for = probability * f64::from(factor);
            let unit = (odds_for + against).recip();
            if odds_for > 0.0 {
                Score::from_sides(odds_for * unit, against * unit)
            } else {
                Score::ZERO
            }
        });
    }
}

/// An infinite level is never reached. `after_pooling` leaves the other levels for later.
pub(super) fn threshold(scores: &mut MatrixOf<Score>, levels: &[f32], after_pooling: bool) {
    // As orders, of which one lies above the score of 1.
    let lowest = |level: &f32| match *level {
        f32::INFINITY => u32::MAX,
        _ if after_pooling => 0,
        level => Score::lowest_reaching(level).order(),
    };
    let lowest: Vec<u32> = levels.iter().map(lowest).collect();
    for row in scores.rows_mut() {
        fold_row(
            row,
            &lowest,
            |score, from| if score.order() >= from { score } else { Score::ZERO },
        );
    }
}

/// Classes that tie for the last place all stay, so that their order does not decide.
pub(super) fn keep_top(scores: &mut MatrixOf<Score>, count: usize) {
    if count >= scores.column_count() {
        return;
    }
    let mut sorted = vec![Score::ZERO; scores.column_count()];
    for row in scores.rows_mut() {
        sorted.copy_from_slice(row);
        let last = *sorted.select_nth_unstable_by(count - 1, |a, b| b.cmp(a)).1;
        row.iter_mut().for_each(|score| *score = if *score >= last { *score } else { Score::ZERO });
    }
}
