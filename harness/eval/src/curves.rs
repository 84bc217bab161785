//! What a detector does at each threshold: the points of ROC, precision-recall and threshold plots.
//! With more than two classes, every class's score in every row is pooled (the micro average).

use chorus_core::{Probabilities, Score};

use crate::Truth;

/// A curve is drawn at this many quantiles of the positives' scores, and as many of all scores.
const MAX_CORNERS: usize = 66;

/// The quantiles of all scores are estimated from about this many.
const MAX_SAMPLED: usize = 10_000;

/// The outcome of counting a class as present from one threshold up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OperatingPoint {
    pub threshold: f32,
    /// NaN if nothing reaches the threshold, and at the end of a curve, which takes in the scores
    /// of zero: ROC needs that corner, but they were not found.
    pub precision: f64,
    /// The true positive rate; NaN without positives.
    pub recall: f64,
    /// NaN without negatives.
    pub false_positive_rate: f64,
    pub f1: f64,
}

/// The exact point for each of `thresholds`, which must rise.
pub fn operating_points(
    truth: &Truth,
    scores: &Probabilities,
    thresholds: &[f32],
) -> Vec<OperatingPoint> {
    let lowest: Vec<Score> = thresholds.iter().copied().map(Score::lowest_reaching).collect();
    let points = points_from(truth, scores, &lowest).into_iter().zip(thresholds);
    points.map(|(point, &threshold)| OperatingPoint { threshold, ..point }).collect()
}

/// The point from each of these rising scores up.
fn points_from(truth: &Truth, scores: &Probabilities, thresholds: &[Score]) -> Vec<OperatingPoint> {
    // Negatives and positives, by the number of thresholds that they reach.
    let mut counts = vec![[0u64; 2]; thresholds.len() + 1];
    for (score, actual) in truth.all_pairs(scores) {
        counts[thresholds.partition_point(|threshold| *threshold <= score)][usize::from(actual)] +=
            1;
    }
    for reached in (0..thresholds.len()).rev() {
        counts[reached] = [0, 1].map(|side| counts[reached][side] + counts[reached + 1][side]);
    }
    let [negatives, positives] = counts[0].map(|count| count as f64);
    let point = |(&threshold, counts): (&Score, &[u64; 2])| {
        let [false_alarms, hits] = counts.map(|count| count as f64);
        OperatingPoint {
            threshold: threshold.to_f32(),
            precision: if threshold > Score::ZERO {
                hits / (hits + false_alarms)
            } else {
                f64::NAN
            },
            recall: hits / positives,
            false_positive_rate: false_alarms / negatives,
            f1: 2.0 * hits / (hits + false_alarms + positives),
        }
    };
    thresholds.iter().zip(&counts[1..]).map(point).collect()
}

/// About 200 points that trace the ROC and precision-recall curves, from a threshold that nothing
/// reaches down to 0. With few positives, every corner is among them.
pub fn curve_points(truth: &Truth, scores: &Probabilities) -> Vec<OperatingPoint> {
    let step = (truth.rows.len() * truth.rules.scored_classes().len()).div_ceil(MAX_SAMPLED).max(1);
    let rows = truth.rows.iter().step_by(step);
    let mut thresholds =
        quantiles(rows.flat_map(|row| truth.pairs(row, scores)).map(|(score, _)| score).collect());
    let positives = quantiles(truth.positive_scores(scores));
    thresholds.extend(positives.into_iter().flat_map(|score| [score, score.next_up()]));
    thresholds.extend([Score::ZERO, Score::ZERO.next_up()]);
    thresholds.sort_unstable();
    let mut points = points_from(truth, scores, &thresholds);
    // No score lies above 1, so the point that nothing reaches is made by hand.
    let all = points[0];
    points.push(OperatingPoint {
        threshold: f32::INFINITY,
        precision: f64::NAN,
        recall: 0.0 * all.recall,
        false_positive_rate: 0.0 * all.false_positive_rate,
        f1: 0.0 * all.f1,
    });
    points.reverse();
    points.dedup_by_key(|point| (point.recall.to_bits(), point.false_positive_rate.to_bits()));
    points
}

fn quantiles(mut scores: Vec<Score>) -> Vec<Score> {
    scores.sort_unstable();
    if scores.len() <= MAX_CORNERS {
        return scores;
    }
    (0..MAX_CORNERS).map(|corner| scores[corner * (scores.len() - 1) / (MAX_CORNERS - 1)]).collect()
}
