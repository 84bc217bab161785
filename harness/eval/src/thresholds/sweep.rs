//! What one class's examples give as the threshold falls.

use std::collections::HashMap;

use super::{Example, Mistakes};

/// A curve has a point each time that its recall has risen by this much.
const RECALL_STEP: f64 = 0.02;

/// The outcome of detecting from one score up.
pub(super) struct Step {
    pub score: f32,
    /// The highest score that is not detected; 0 if there is none.
    pub next_score: f32,
    pub adds_hits: bool,
    pub hits: f64,
    pub false_alarms: Mistakes,
    pub misses: Mistakes,
}

/// From the highest score down to that of the lowest true example.
pub(super) fn steps(examples: &[Example]) -> Vec<Step> {
    let named = || examples.iter().filter(|example| example.score > 0.0);
    let true_scores = named().filter(|example| example.is_true).map(|example| example.score);
    let lowest = true_scores.fold(f32::INFINITY, f32::min);
    let scores_below = named().map(|example| example.score).filter(|score| *score < lowest);
    let below_all = scores_below.fold(0.0, f32::max);
    let mut sorted: Vec<Example> = named().filter(|one| one.score >= lowest).copied().collect();
    sorted.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));

    let (mut hits, mut false_alarms, mut misses) = (0.0, Mistakes::default(), Mistakes::default());
    // Each group's false alarms and misses.
    let mut groups = HashMap::<u32, [f64; 2]>::new();
    for example in examples.iter().filter(|example| example.is_true) {
        misses.change(&mut groups.entry(example.group).or_default()[1], 1.0);
    }
    let mut steps = Vec::<Step>::new();
    for tied in sorted.chunk_by(|a, b| a.score == b.score) {
        let (score, hits_before) = (tied[0].score, hits);
        for example in tied {
            let [own_false_alarms, own_misses] = groups.entry(example.group).or_default();
            if example.is_true {
                hits += 1.0;
                misses.change(own_misses, -1.0);
            } else {
                false_alarms.change(own_false_alarms, 1.0);
            }
        }
        if let Some(last) = steps.last_mut() {
            last.next_score = score;
        }
        let adds_hits = hits > hits_before;
        steps.push(Step { score, next_score: below_all, adds_hits, hits, false_alarms, misses });
    }
    steps
}

/// How many of the examples reach `threshold`.
pub fn detections(examples: &[Example], threshold: f32) -> usize {
    examples.iter().filter(|example| example.score > 0.0 && example.score >= threshold).count()
}

/// About 50 points of recall and precision, in order of recall. One is that of `threshold`.
pub fn precision_recall_curve(examples: &[Example], threshold: Option<f32>) -> Vec<(f64, f64)> {
    let steps = steps(examples);
    let mut points: Vec<(f64, f64)> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let recall = step.hits / (step.hits + step.misses.count);
        let is_due = points.last().is_none_or(|last| recall >= last.0 + RECALL_STEP);
        let is_chosen = threshold.is_some_and(|at| step.next_score < at && at <= step.score);
        if (step.adds_hits && is_due) || is_chosen || index + 1 == steps.len() {
            points.push((recall, step.hits / (step.hits + step.false_alarms.count)));
        }
    }
    points
}
