//! Whether a system scores near chance only because its labels are in the wrong order.
//!
//! The best of all orders flatters any system, the more so with many classes and few rows. So the
//! order is cross-validated: each row is scored in the order that fits the other groups' rows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chorus_core::{Probabilities, Score, Seed, Task};
use rayon::prelude::*;

use crate::assignment::best_assignment;
use crate::lanes::LANES;
use crate::{DecisionRule, Estimate, Evaluation, Metric, Resamples, Truth};

/// These three are shares of the way from chance to a perfect score.
const NEAR_CHANCE: f64 = 0.3;
const GOOD: f64 = 0.4;
const MIN_GAIN: f64 = 0.3;
/// Far below the usual level, since every weak system of every run is tested.
const MAX_P_VALUE: f64 = 0.001;
const FOLDS: usize = 5;
const RESAMPLES: usize = 256;
/// Enough rows to see that a system is well above chance.
const GLANCE_ROWS: usize = 2000;
/// The search's time can grow with the cube of this. The rarest classes beyond it are left out.
const MAX_CLASSES: usize = 1000;

/// A row's true classes, and the group of rows that may resemble it.
#[derive(Debug, Clone, Copy)]
pub struct LabelledRow<'a> {
    pub labels: &'a [usize],
    pub group: &'a str,
}

/// An order of a system's labels that scores well, where its own scores near chance.
#[derive(Debug, Clone, PartialEq)]
pub struct Reordering {
    pub metric: Metric,
    pub chance: f64,
    pub as_listed: f64,
    /// On rows that had no part in choosing the order.
    pub reordered: f64,
    /// For each of the dataset's classes, the output that fits it on all rows.
    pub outputs: Vec<Option<usize>>,
}

/// A quick look at some of the rows of a system's `scores`, which are in the dataset's columns.
pub fn is_near_chance(
    rules: DecisionRule,
    rows: &[LabelledRow<'_>],
    scores: &Probabilities,
) -> bool {
    let picked = || (0..rows.len()).step_by(rows.len().div_ceil(GLANCE_ROWS).max(1));
    let sample: Vec<LabelledRow<'_>> = picked().map(|row| rows[row]).collect();
    let values = picked().flat_map(|row| scores.row(row)).copied().collect();
    let scale = Scale::new(rules, &sample, LANES);
    let value = scale.estimate(&Probabilities::new(scores.column_count(), values)).value();
    // A sample without a positive shows nothing either way.
    value.is_nan() || scale.skill(value) <= NEAR_CHANCE
}

/// `outputs` has a column for each of the system's outputs, and `listed` gives the output that
/// bears the name of each of the dataset's classes.
pub fn find_reordering(
    rules: DecisionRule,
    rows: &[LabelledRow<'_>],
    outputs: &Probabilities,
    listed: &[Option<usize>],
) -> Option<Reordering> {
    let scale = Scale::new(rules, rows, RESAMPLES);
    let as_listed = scale.estimate(&arrange(rules, outputs, |_| listed));
    let listed_skill = scale.skill(as_listed.value());
    if listed_skill.is_nan() || listed_skill > NEAR_CHANCE {
        return None;
    }
    let mut classes: Vec<usize> =
        scale.classes.iter().copied().filter(|class| listed[*class].is_some()).collect();
    classes.sort_by_key(|class| Reverse(scale.truth.support(*class)));
    classes.truncate(MAX_CLASSES);

    let folds = deal_folds(rows);
    let fit_without = |fold: usize| {
        let kept = (0..rows.len()).filter(|row| folds[*row] != fold);
        fit(&classes, listed.len(), kept.map(|row| (rows[row].labels, outputs.row(row))))
    };
    // No row is in the fold after the last, so that order is fitted on all of them.
    let mut orders: Vec<_> = (0..=FOLDS).into_par_iter().map(fit_without).collect();
    let reordered = scale.estimate(&arrange(rules, outputs, |row| &orders[folds[row]]));
    let skill = scale.skill(reordered.value());
    let is_found = skill >= GOOD
        && skill - listed_skill >= MIN_GAIN
        && reordered.minus(&as_listed).p_value < MAX_P_VALUE;
    is_found.then(|| Reordering {
        metric: scale.metric,
        chance: scale.chance,
        as_listed: as_listed.value(),
        reordered: reordered.value(),
        outputs: orders.swap_remove(FOLDS),
    })
}

/// A metric in which every class counts alike, so that naming the commonest one gains nothing.
struct Scale {
    metric: Metric,
    chance: f64,
    /// The scored classes that some row holds.
    classes: Vec<usize>,
    truth: Truth,
}

impl Scale {
    fn new(rules: DecisionRule, rows: &[LabelledRow<'_>], resamples: usize) -> Self {
        // Three sites that each hold twelve classes are 36 pieces of evidence for an order, not three.
        let clusters: Vec<String> =
            rows.iter().map(|row| format!("{:?}{}", row.labels, row.group)).collect();
        let resamples = Resamples::new(clusters.iter().map(String::as_str), resamples, Seed(0));
        let truth = Truth::new(rules, rows.iter().map(|row| row.labels), resamples);
        let classes: Vec<usize> =
            rules.scored_classes().filter(|class| truth.support(*class) > 0).collect();
        let positives: usize = classes.iter().map(|class| truth.support(*class)).sum();
        let prevalence = positives as f64 / (truth.row_count() * classes.len()) as f64;
        let (metric, chance) = match rules.task {
            Task::Binary => (Metric::RocAuc, 0.5),
            Task::Multiclass => (Metric::BalancedAccuracy, prevalence),
            Task::Multilabel => (Metric::MacroAp, prevalence),
        };
        Self { metric, chance, classes, truth }
    }

    fn estimate(&self, scores: &Probabilities) -> Estimate {
        Evaluation::new(&self.truth, [scores]).estimate(self.metric)
    }

    /// 0 at chance and below, and 1 for a perfect score.
    fn skill(&self, value: f64) -> f64 {
        ((value - self.chance) / (1.0 - self.chance)).clamp(0.0, 1.0)
    }
}

/// Each row's fold. A group stays whole, and each class's groups are dealt round in turn.
fn deal_folds(rows: &[LabelledRow<'_>]) -> Vec<usize> {
    let mut first_label = BTreeMap::new();
    for row in rows {
        let label = row.labels.first().copied().unwrap_or(usize::MAX);
        first_label
            .entry(row.group)
            .and_modify(|first| *first = label.min(*first))
            .or_insert(label);
    }
    let in_turn: BTreeSet<(usize, &str)> =
        first_label.into_iter().map(|(group, label)| (label, group)).collect();
    let folds: BTreeMap<&str, usize> =
        in_turn.into_iter().zip(0..).map(|((_, group), turn)| (group, turn % FOLDS)).collect();
    rows.iter().map(|row| folds[row.group]).collect()
}

/// Gives each of `classes` that the rows hold an output of its own, which is as far as possible
/// above its usual score where that class is present.
fn fit<'a>(
    classes: &[usize],
    class_count: usize,
    rows: impl Iterator<Item = (&'a [usize], &'a [Score])>,
) -> Vec<Option<usize>> {
    #[derive(Default)]
    struct Total {
        rows: f64,
        scores: Vec<f64>,
    }
    let mut all = Total::default();
    let mut present: BTreeMap<usize, Total> =
        classes.iter().map(|class| (*class, Total::default())).collect();
    for (labels, scores) in rows {
        let scores: Vec<f64> = scores.iter().map(|score| score.value()).collect();
        let add_to = |total: &mut Total| {
            total.rows += 1.0;
            total.scores.resize(scores.len(), 0.0);
            total.scores.iter_mut().zip(&scores).for_each(|(sum, score)| *sum += score);
        };
        add_to(&mut all);
        labels.iter().for_each(|label| present.get_mut(label).into_iter().for_each(add_to));
    }
    present.retain(|_, total| total.rows > 0.0);
    let lift = |total: &Total| {
        let absent_rows = (all.rows - total.rows).max(1.0);
        let sums = total.scores.iter().zip(&all.scores);
        sums.map(|(own, all)| own / total.rows - (all - own) / absent_rows).collect()
    };
    let merits: Vec<Vec<f64>> = present.values().map(lift).collect();
    let mut order = vec![None; class_count];
    for (class, output) in present.keys().zip(best_assignment(&merits)) {
        order[*class] = Some(output);
    }
    order
}

/// The outputs in the dataset's columns, by each row's order. One more column follows, which in a
/// multi-class task holds the highest of the other outputs: to name one of those is a wrong answer.
fn arrange<'a>(
    rules: DecisionRule,
    outputs: &Probabilities,
    order_of: impl Fn(usize) -> &'a [Option<usize>],
) -> Probabilities {
    let (mut arranged, mut others) = (Vec::new(), Vec::new());
    for (row, scores) in outputs.rows().enumerate() {
        let order = order_of(row);
        arranged.extend(order.iter().map(|output| output.map_or(Score::ZERO, |own| scores[own])));
        others.clear();
        if rules.task == Task::Multiclass {
            others.extend_from_slice(scores);
            order.iter().flatten().for_each(|output| others[*output] = Score::ZERO);
        }
        arranged.push(others.iter().copied().fold(Score::ZERO, Score::max));
    }
    Probabilities::new(rules.classes + 1, arranged)
}
