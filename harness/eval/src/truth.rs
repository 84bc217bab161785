//! The labelled rows, and the rules by which scores become answers.

use std::sync::Arc;

use chorus_core::{Probabilities, Score, Task};

use crate::estimate::SampleSize;
use crate::formula::GroupSum;
use crate::{Metric, Resamples};

/// How scores are read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DecisionRule {
    pub task: Task,
    /// How many of the leading columns are the dataset's classes. The rest are only a system's.
    pub classes: usize,
    /// A binary task's positive class: column 0 or 1. Only this column's scores are read.
    pub positive: usize,
    /// The score from which a class counts as present in a binary or multi-label task, unless the
    /// system sets its own.
    pub threshold: f32,
}

impl DecisionRule {
    pub(crate) fn negative(&self) -> usize {
        usize::from(self.positive == 0)
    }

    /// The classes whose scores are judged one by one.
    pub fn scored_classes(&self) -> std::ops::Range<usize> {
        if self.task == Task::Binary { self.positive..self.positive + 1 } else { 0..self.classes }
    }

    /// A row's first answer and its score: the side of a binary threshold, or the class that is
    /// above all others, if one is.
    pub fn top(&self, scores: &Probabilities, row: usize) -> (Option<usize>, Score) {
        if self.task != Task::Binary {
            return scores.winner(row);
        }
        let score = scores.row(row)[self.positive];
        if scores.is_present(row, self.positive, self.threshold) {
            (Some(self.positive), score)
        } else {
            (Some(self.negative()), score.complement())
        }
    }

    /// The classes that a row is said to hold, in order. A multi-class row with none is no answer.
    pub fn answer(&self, scores: &Probabilities, row: usize) -> Vec<usize> {
        match self.task {
            Task::Multilabel => scores.present(row, self.threshold).collect(),
            _ => Vec::from_iter(self.top(scores, row).0),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Row {
    /// The row of the score matrices.
    pub index: usize,
    pub group: u32,
    /// In order, without repeats.
    pub labels: Vec<usize>,
}

impl Row {
    pub fn holds(&self, class: usize) -> bool {
        self.labels.contains(&class)
    }
}

/// The rows against which systems are scored.
#[derive(Debug, Clone)]
pub struct Truth {
    pub(crate) rules: DecisionRule,
    /// In the order of their groups.
    pub(crate) rows: Vec<Row>,
    /// The group and the place of each recording whose events are scored, in the order of the groups.
    pub(crate) recordings: Vec<(u32, usize)>,
    pub(crate) resamples: Arc<Resamples>,
    /// One for each row.
    pub(crate) all: GroupSum,
    /// The rows of which each of the dataset's classes is true.
    pub(crate) support: Vec<usize>,
    /// The data behind a figure in which all classes count alike.
    pub(crate) balanced: SampleSize,
}

impl Truth {
    /// `labels` gives the true columns of each row of `resamples`. A row without a label is a
    /// negative, except in a multi-class task, where it is left out.
    pub fn new<'a>(
        mut rules: DecisionRule,
        labels: impl IntoIterator<Item = &'a [usize]>,
        resamples: Resamples,
    ) -> Self {
        let row = |(index, labels): (usize, &[usize])| {
            let mut labels = match rules.task {
                Task::Binary if labels.contains(&rules.positive) => vec![rules.positive],
                Task::Binary => vec![rules.negative()],
                Task::Multiclass => vec![*labels.first()?],
                Task::Multilabel => labels.to_vec(),
            };
            labels.sort_unstable();
            labels.dedup();
            Some(Row { index, group: resamples.group_of(index), labels })
        };
        let mut rows: Vec<Row> = labels.into_iter().enumerate().filter_map(row).collect();
        rows.sort_by_key(|row| row.group);
        let min = if rules.task == Task::Binary { rules.positive.max(1) + 1 } else { 0 };
        rules.classes = rows
            .iter()
            .flat_map(|row| &row.labels)
            .fold(rules.classes.max(min), |classes, label| classes.max(label + 1));
        let mut recordings =
            Vec::from_iter(resamples.groups_of_recordings().iter().copied().zip(0..));
        recordings.sort_unstable();
        Self { recordings, ..Self::of_rows(rules, rows, Arc::new(resamples)) }
    }

    fn of_rows(rules: DecisionRule, rows: Vec<Row>, resamples: Arc<Resamples>) -> Self {
        let mut classes = vec![GroupSum::default(); rules.classes];
        for row in &rows {
            row.labels.iter().for_each(|label| classes[*label].add(row.group, 1.0));
        }
        let support: Vec<usize> = classes.iter().map(|class| class.total() as usize).collect();
        let influence =
            |row: &Row| row.labels.iter().map(|label| 1.0 / support[*label] as f64).sum();
        let influences: GroupSum = rows.iter().map(|row| (row.group, influence(row))).collect();
        let balanced = SampleSize::balanced(classes.iter(), &influences);
        let all = resamples.with_cached_totals(rows.iter().map(|row| (row.group, 1.0)).collect());
        Self { rules, all, rows, recordings: Vec::new(), resamples, support, balanced }
    }

    /// The rows for each value of `key`, in the order of the values. The parts read the same score
    /// matrices, and share the resamples. Any [recordings](Resamples::with_recordings) are split
    /// too: `key` is asked for them by the numbers that follow the rows'.
    pub fn split_by<Key: Ord>(&self, key: impl Fn(usize) -> Key) -> Vec<(Key, Self)> {
        let mut parts = std::collections::BTreeMap::<Key, (Vec<Row>, Vec<_>)>::new();
        for row in &self.rows {
            parts.entry(key(row.index)).or_default().0.push(row.clone());
        }
        for &(group, place) in &self.recordings {
            parts
                .entry(key(self.resamples.row_count() + place))
                .or_default()
                .1
                .push((group, place));
        }
        let part = |(key, (rows, recordings))| {
            (key, Self { recordings, ..Self::of_rows(self.rules, rows, self.resamples.clone()) })
        };
        parts.into_iter().map(part).collect()
    }

    /// The same rows, answered at another threshold.
    pub fn at_threshold(&self, threshold: f32) -> Self {
        Self { rules: DecisionRule { threshold, ..self.rules }, ..self.clone() }
    }

    pub fn rules(&self) -> &DecisionRule {
        &self.rules
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// What a figure of `metric` rests on: the rows, or for a metric of events, the recordings.
    pub fn count_behind(&self, metric: Metric) -> usize {
        if metric.judges_events() { self.recordings.len() } else { self.rows.len() }
    }

    /// The rows of which `class` is true.
    pub fn support(&self, class: usize) -> usize {
        self.support.get(class).copied().unwrap_or(0)
    }

    /// [`Truth::pairs`] of every row.
    pub(crate) fn all_pairs<'a>(
        &'a self,
        scores: &'a Probabilities,
    ) -> impl Iterator<Item = (Score, bool)> {
        self.rows.iter().flat_map(|row| self.pairs(row, scores))
    }

    /// The scores that the true classes get.
    pub(crate) fn positive_scores(&self, scores: &Probabilities) -> Vec<Score> {
        self.all_pairs(scores).filter(|(_, actual)| *actual).map(|(score, _)| score).collect()
    }

    /// Each judged class's score in a row, and whether the class is true.
    pub(crate) fn pairs<'a>(
        &self,
        row: &'a Row,
        scores: &'a Probabilities,
    ) -> impl Iterator<Item = (Score, bool)> + use<'a> {
        let scored_classes = self.rules.scored_classes();
        scores.row(row.index)[scored_classes.clone()]
            .iter()
            .zip(scored_classes)
            .map(|(score, class)| (*score, row.holds(class)))
    }

    /// An amount for each row, summed by group.
    pub(crate) fn sum(&self, amount: impl Fn(usize, &Row) -> f64) -> GroupSum {
        let rows = self.rows.iter().enumerate();
        rows.map(|(position, row)| (row.group, amount(position, row))).collect()
    }
}
