//! Rules over neighbouring windows.
//!
//! An event is a run of windows at or above a threshold, from the first's start to the last's
//! end. The event rules are the opening and closing of mathematical morphology, so they need no
//! threshold: cutting their result at any level gives what the rule would do at that level.

use chorus_core::{MatrixOf, Score, Span};

use crate::rows::{Value, fold_row};

/// Window edges are rounded to samples; that must not decide whether an event is long enough.
pub(super) const SLACK_SECONDS: f64 = 0.005;

/// At a recording's ends, the weights that fall inside it are scaled to sum to 1.
pub(super) fn smooth(scores: &MatrixOf<Score>, kernel: &[f64]) -> MatrixOf<Score> {
    let (rows, half) = (scores.row_count(), kernel.len() / 2);
    let mut smoothed = MatrixOf::zeros(rows, scores.column_count());
    let mut shares = Vec::with_capacity(kernel.len());
    for (index, into) in smoothed.rows_mut().enumerate() {
        let reach = index.saturating_sub(half)..rows.min(index + half + 1);
        let weight = |row: usize| kernel[row + half - index];
        let total: f64 = reach.clone().map(weight).sum();
        if total == 0.0 {
            into.copy_from_slice(scores.row(index));
            continue;
        }
        shares.clear();
        shares.extend(reach.map(|row| (weight(row) / total, scores.row(row))));
        Score::mean(into, &shares);
    }
    smoothed
}

/// Lowers each score to the highest level at which it lies in an event of at least `seconds`.
pub(super) fn drop_short_events(
    scores: &MatrixOf<Score>,
    windows: &[Span],
    seconds: f64,
) -> MatrixOf<Score> {
    let mut kept = MatrixOf::zeros(scores.row_count(), scores.column_count());
    let mut level = vec![Score::ZERO; scores.column_count()];
    let lasts = |first: usize, last: usize| {
        windows[last].end - windows[first].start >= seconds - SLACK_SECONDS
    };
    let mut keep = |first: usize, last: usize| {
        level.fill(Score::ONE);
        (first..=last).for_each(|row| fold_row(&mut level, scores.row(row), Score::min));
        (first..=last).for_each(|row| fold_row(kept.row_mut(row), &level, Score::max));
    };
    for index in 0..windows.len() {
        if let Some(last) = (index..windows.len()).find(|last| lasts(index, *last)) {
            keep(index, last);
        }
        // Where windows are unevenly spaced, as at a recording's end, the shortest event that
        // ends here need not be the shortest from its start.
        let first = (0..=index).rev().find(|first| lasts(*first, index));
        if let Some(first) = first.filter(|first| *first < index && lasts(*first, index - 1)) {
            keep(first, index);
        }
    }
    kept
}

/// Raises each score to the highest level at which it lies in a gap of at most `seconds`.
pub(super) fn fill_short_gaps(
    scores: &MatrixOf<Score>,
    windows: &[Span],
    seconds: f64,
) -> MatrixOf<Score> {
    let mut filled = scores.clone();
    let mut bridge = vec![Score::ZERO; scores.column_count()];
    for (before, window) in windows.iter().enumerate() {
        let reach =
            windows.partition_point(|after| after.start - window.end <= seconds + SLACK_SECONDS);
        bridge.fill(Score::ZERO);
        for gap in (before + 1..reach.saturating_sub(1)).rev() {
            // The lower of the two sides of the gap, for the best far side within reach.
            let sides = scores.row(before).iter().zip(scores.row(gap + 1));
            bridge
                .iter_mut()
                .zip(sides)
                .for_each(|(best, (near, far))| *best = (*near).min(*far).max(*best));
            fold_row(filled.row_mut(gap), &bridge, Score::max);
        }
    }
    filled
}
