//! The two rules with which frame-wise detectors usually turn their scores into events.

use std::ops::Range;

use chorus_core::{MatrixOf, Score, Span};

use super::time::SLACK_SECONDS;

/// The runs of windows with no gap between them. Trimming leaves gaps, and an event never crosses one.
fn unbroken(windows: &[Span]) -> Vec<Range<usize>> {
    let (mut runs, mut reached) = (Vec::<Range<usize>>::new(), f64::NEG_INFINITY);
    for (row, window) in windows.iter().enumerate() {
        match runs.last_mut().filter(|_| window.start - reached <= SLACK_SECONDS) {
            Some(run) => run.end = row + 1,
            None => runs.push(row..row + 1),
        }
        reached = reached.max(window.end);
    }
    runs
}

/// Gives each score the median of the odd number of rows that comes nearest to its class's
/// `seconds`. The ends are mirrored, as by SciPy's `median_filter`.
pub(super) fn median(scores: &mut MatrixOf<Score>, windows: &[Span], seconds: &[f32]) {
    let mut hops: Vec<f64> = windows.windows(2).map(|pair| pair[1].start - pair[0].start).collect();
    hops.retain(|hop| *hop > 0.0);
    hops.sort_by(f64::total_cmp);
    let Some(hop) = hops.get(hops.len() / 2) else { return };
    for run in unbroken(windows) {
        for (class, seconds) in seconds.iter().enumerate() {
            // The small addition keeps rounding from deciding between two odd numbers.
            let half = ((f64::from(*seconds) / hop / 2.0 + 1e-3) as usize).min(run.len());
            if half > 0 {
                let column: Vec<Score> = run.clone().map(|row| scores.row(row)[class]).collect();
                for (row, median) in run.clone().zip(medians(&column, half)) {
                    scores.row_mut(row)[class] = median;
                }
            }
        }
    }
}

/// The median of each score and `half` on either side, which is at most their number.
fn medians(scores: &[Score], half: usize) -> Vec<Score> {
    let (before, after) = (&scores[..half], &scores[scores.len() - half..]);
    let mirrored = before.iter().rev().chain(scores).chain(after.iter().rev());
    let padded: Vec<Score> = mirrored.copied().collect();
    let mut sorted = padded[..2 * half].to_vec();
    sorted.sort_unstable();
    let slide = |(leaving, entering): (&Score, &Score)| {
        sorted.insert(sorted.partition_point(|score| score < entering), *entering);
        let median = sorted[half];
        sorted.remove(sorted.partition_point(|score| score < leaving));
        median
    };
    padded.iter().zip(&padded[2 * half..]).map(slide).collect()
}

/// Gives every window in a run that reaches `low` the run's highest score, and the others zero. Any
/// threshold then acts as the higher of two: it keeps or drops whole runs.
pub(super) fn hysteresis(scores: &mut MatrixOf<Score>, windows: &[Span], low: f32) {
    let low = Score::lowest_reaching(low);
    // The highest score so far is carried forwards through each run, and then backwards.
    let mut carry = |rows: &mut dyn Iterator<Item = usize>| {
        let mut highest = vec![Score::ZERO; scores.column_count()];
        for row in rows {
            for (score, highest) in scores.row_mut(row).iter_mut().zip(&mut highest) {
                *highest = if *score >= low { (*score).max(*highest) } else { Score::ZERO };
                *score = *highest;
            }
        }
    };
    for run in unbroken(windows) {
        carry(&mut run.clone());
        carry(&mut run.rev());
    }
}
