//! One class against the rest, in the rows of a [`Truth`].

use chorus_core::{Probabilities, Score};

use super::Example;
use crate::truth::Row;
use crate::{Estimate, Truth};

/// One for each row of `truth`.
pub fn examples(truth: &Truth, scores: &Probabilities, class: usize) -> Vec<Example> {
    let example = |row: &Row| Example {
        score: scores.row(row.index)[class].to_f32(),
        is_true: row.holds(class),
        group: row.group,
    };
    truth.rows.iter().map(example).collect()
}

/// Of detecting `class` from `threshold` up, as the means over the `repeats`. The precision is not
/// defined without a detection, nor the recall without a true row.
pub fn precision_and_recall(
    truth: &Truth,
    repeats: &[&Probabilities],
    class: usize,
    threshold: f32,
) -> [Estimate; 2] {
    let lowest = Score::lowest_reaching(threshold);
    let actual = truth.sum(|_, row| row.holds(class).into());
    let of_repeat = |scores: &&Probabilities| {
        let is_detected = |row: &Row| scores.row(row.index)[class] >= lowest;
        let detected = truth.sum(|_, row| is_detected(row).into());
        let hits = truth.sum(|_, row| (row.holds(class) && is_detected(row)).into());
        (truth.resamples.share_of(&hits, &detected), truth.resamples.share_of(&hits, &actual))
    };
    let (precisions, recalls): (Vec<_>, Vec<_>) = repeats.iter().map(of_repeat).unzip();
    [precisions, recalls].map(Estimate::mean)
}
