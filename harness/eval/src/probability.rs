//! How good scores are as probabilities: log loss, Brier score and calibration.

use chorus_core::{Probabilities, Score, Task};

use crate::Truth;
use crate::formula::GroupSum;
use crate::truth::Row;

const BINS: usize = 10;

/// Rounding moves a softmax's sum far less than this.
const SUM_TOLERANCE: f64 = 1e-3;

fn negative_log(probability: f64) -> f64 {
    -probability.clamp(f64::EPSILON, 1.0 - f64::EPSILON).ln()
}

fn mean_over_classes(
    truth: &Truth,
    row: &Row,
    scores: &Probabilities,
    loss: impl Fn(f64) -> f64,
) -> f64 {
    let given_to_truth =
        |(score, actual): (Score, bool)| if actual { score } else { score.complement() }.value();
    truth.pairs(row, scores).map(given_to_truth).map(loss).sum::<f64>()
        / truth.rules.scored_classes().len() as f64
}

pub fn log_loss(truth: &Truth, row: &Row, scores: &Probabilities) -> f64 {
    if truth.rules.task != Task::Multiclass {
        return mean_over_classes(truth, row, scores, negative_log);
    }
    let scores = scores.row(row.index);
    let (score, sum) =
        (scores[row.labels[0]].value(), scores.iter().copied().map(Score::value).sum::<f64>());
    // Otherwise a sigmoid model that says yes to every class would have no loss.
    negative_log(if (sum - 1.0).abs() > SUM_TOLERANCE && sum > 0.0 { score / sum } else { score })
}

pub fn brier(truth: &Truth, row: &Row, scores: &Probabilities) -> f64 {
    if truth.rules.task != Task::Multiclass {
        return mean_over_classes(truth, row, scores, |probability| (1.0 - probability).powi(2));
    }
    let errors = (0..)
        .zip(scores.row(row.index))
        .map(|(class, score)| score.value() - f64::from(class == row.labels[0]));
    // scikit-learn halves it for two classes, so that it agrees with the binary score.
    errors.map(|error| error * error).sum::<f64>()
        / if truth.rules.classes == 2 { 2.0 } else { 1.0 }
}

/// Gives the group, bin, confidence and outcome of each prediction that calibration is judged on:
/// the answer of a multi-class row, if it has one, or else each class's score.
fn each_prediction(
    truth: &Truth,
    scores: &Probabilities,
    mut visit: impl FnMut(u32, usize, f64, f64),
) {
    for row in &truth.rows {
        let mut record = |(score, right): (Score, bool)| {
            let bin = (f64::from(score.to_f32()) * BINS as f64).ceil() as usize;
            visit(row.group, bin.clamp(1, BINS) - 1, score.value(), right.into());
        };
        if truth.rules.task != Task::Multiclass {
            truth.pairs(row, scores).for_each(record);
        } else if let (Some(class), score) = scores.winner(row.index) {
            record((score, row.holds(class)));
        }
    }
}

/// Confidence minus outcome in each bin, and the number of predictions.
pub fn gaps(truth: &Truth, scores: &Probabilities) -> ([GroupSum; BINS], GroupSum) {
    let (mut gaps, mut predictions) = <([GroupSum; BINS], GroupSum)>::default();
    each_prediction(truth, scores, |group, bin, confidence, outcome| {
        gaps[bin].add(group, confidence - outcome);
        predictions.add(group, 1.0);
    });
    (gaps, predictions)
}

/// A point of a reliability plot.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Bin {
    pub confidence: f64,
    pub accuracy: f64,
    pub count: usize,
}

/// The bins that hold a prediction, from the least confident up.
pub fn reliability(truth: &Truth, scores: &Probabilities) -> Vec<Bin> {
    let mut sums = [Bin::default(); BINS];
    each_prediction(truth, scores, |_, bin, confidence, outcome| {
        sums[bin].confidence += confidence;
        sums[bin].accuracy += outcome;
        sums[bin].count += 1;
    });
    let mean = |sum: Bin| Bin {
        confidence: sum.confidence / sum.count as f64,
        accuracy: sum.accuracy / sum.count as f64,
        ..sum
    };
    sums.into_iter().filter(|sum| sum.count > 0).map(mean).collect()
}
