//! Scores by row and class. Logits and probabilities are different types, so neither can be
//! passed for the other.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Score;
use crate::score::exp_in_order;

/// How many classes can be true of one clip or window.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// One of two, of which one is the positive.
    Binary,
    /// Exactly one.
    Multiclass,
    /// Any number, or none.
    Multilabel,
}

/// A stretch of a recording, in seconds from its start.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub start: f64,
    pub end: f64,
}

impl Span {
    pub fn seconds(self) -> f64 {
        self.end - self.start
    }

    /// The seconds that two spans share.
    pub fn overlap(self, other: Self) -> f64 {
        (self.end.min(other.end) - self.start.max(other.start)).max(0.0)
    }
}

/// Row-major values, one row per window or clip and one column per class.
#[derive(Debug, Clone, PartialEq)]
pub struct MatrixOf<T> {
    columns: usize,
    values: Vec<T>,
}

pub type Matrix = MatrixOf<f32>;

impl<T: Copy + Default> MatrixOf<T> {
    /// # Panics
    /// If `columns` is zero or `values` does not fill whole rows.
    pub fn new(columns: usize, values: Vec<T>) -> Self {
        assert!(
            columns > 0 && values.len().is_multiple_of(columns),
            "{} values do not fill rows of {columns}",
            values.len()
        );
        Self { columns, values }
    }

    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self::new(columns, vec![T::default(); rows * columns])
    }

    pub fn row_count(&self) -> usize {
        self.values.len() / self.columns
    }

    pub fn column_count(&self) -> usize {
        self.columns
    }

    pub fn row(&self, index: usize) -> &[T] {
        &self.values[index * self.columns..][..self.columns]
    }

    pub fn row_mut(&mut self, index: usize) -> &mut [T] {
        &mut self.values[index * self.columns..][..self.columns]
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, T> {
        self.values.chunks_exact(self.columns)
    }

    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        self.values.chunks_exact_mut(self.columns)
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// Appends whole rows.
    pub fn extend(&mut self, rows: &[T]) {
        assert!(rows.len().is_multiple_of(self.columns));
        self.values.extend_from_slice(rows);
    }

    pub fn map<U>(&self, convert: impl Fn(T) -> U) -> MatrixOf<U> {
        let values = self.values.iter().map(|value| convert(*value)).collect();
        MatrixOf { columns: self.columns, values }
    }
}

impl Matrix {
    /// The largest absolute difference from a matrix of the same shape; NaN if either holds one.
    pub fn max_difference(&self, other: &Self) -> f32 {
        assert_eq!((self.columns, self.values.len()), (other.columns, other.values.len()));
        let differences = self.values.iter().zip(&other.values).map(|(a, b)| (a - b).abs());
        differences.max_by(f32::total_cmp).unwrap_or(0.0)
    }
}

/// A network's raw outputs.
#[derive(Debug, Clone, PartialEq)]
pub struct Logits(pub Matrix);

impl Logits {
    /// Stands for a score of exactly zero, in a form that can be averaged: the logarithm of half the
    /// smallest `f32`. An activation turns this one value back into zero.
    pub const OF_ZERO: f32 = -103.972_08;
    /// Stands for a score of exactly 1: just above the logit of any `f64` below 1.
    const OF_ONE: f32 = 37.43;

    /// Divides by a temperature. A class that was not named stays so.
    pub fn divide(&mut self, temperature: f32) {
        for logit in self.0.values_mut() {
            *logit = if *logit == Self::OF_ZERO { *logit } else { *logit / temperature };
        }
    }
}

/// For each class, the score from which it is present, where a system sets its own. Empty if it
/// sets none.
pub type Thresholds = Arc<[Option<f32>]>;

/// Scores from 0 to 1, with the thresholds that their system sets.
#[derive(Debug, Clone, PartialEq)]
pub struct Probabilities {
    pub matrix: MatrixOf<Score>,
    /// Empty, or one for each row: in cross-validation, rows come from different systems.
    thresholds: Vec<Thresholds>,
}

impl Probabilities {
    /// As [`MatrixOf::new`].
    pub fn new(columns: usize, scores: Vec<Score>) -> Self {
        MatrixOf::new(columns, scores).into()
    }

    /// Sets the thresholds of the rows that are there now.
    pub fn set_thresholds(&mut self, thresholds: &Thresholds) {
        let rows = if thresholds.iter().any(Option::is_some) { self.row_count() } else { 0 };
        self.thresholds = vec![thresholds.clone(); rows];
    }

    /// The system's own thresholds for a row, by class; empty if it has none.
    pub fn thresholds(&self, row: usize) -> &[Option<f32>] {
        self.thresholds.get(row).map_or(&[], |thresholds| thresholds)
    }

    /// Whether a class reaches its own threshold, or else `default`.
    pub fn is_present(&self, row: usize, class: usize, default: f32) -> bool {
        let own = self.thresholds(row).get(class).copied().flatten();
        self.row(row)[class] >= Score::lowest_reaching(own.unwrap_or(default))
    }

    /// The classes that [are present](Self::is_present) in a row, in order.
    pub fn present(&self, row: usize, default: f32) -> impl Iterator<Item = usize> {
        let lowest = self.thresholds(row).iter().flatten().fold(default, |a, b| a.min(*b));
        let lowest = Score::lowest_reaching(lowest);
        let candidates =
            self.row(row).iter().enumerate().filter(move |(_, score)| **score >= lowest);
        candidates
            .map(|(class, _)| class)
            .filter(move |class| self.is_present(row, *class, default))
    }

    /// The class that a row puts above all others, and the row's highest score. A row of zeros has
    /// no such class, nor has one whose highest classes tie: their order must not decide.
    pub fn winner(&self, row: usize) -> (Option<usize>, Score) {
        let row = self.row(row);
        let highest = row.iter().copied().fold(Score::ZERO, Score::max);
        let is_alone = row.iter().filter(|score| **score == highest).count() == 1;
        let class = row.iter().position(|score| *score == highest);
        (class.filter(|_| is_alone && highest > Score::ZERO), highest)
    }

    /// Replaces a row, with its thresholds, by the row `from` of a matrix with the same columns.
    pub fn copy_row(&mut self, row: usize, other: &Self, from: usize) {
        self.row_mut(row).copy_from_slice(other.row(from));
        if self.thresholds(row) != other.thresholds(from) {
            self.thresholds.resize(self.matrix.row_count(), Thresholds::default());
            self.thresholds[row] = other.thresholds.get(from).cloned().unwrap_or_default();
        }
    }

    /// Adds the rows of `more`, with their thresholds.
    pub fn append(&mut self, more: &Self) {
        if !(self.thresholds.is_empty() && more.thresholds.is_empty()) {
            self.thresholds.resize(self.matrix.row_count(), Thresholds::default());
            let of_row = |row| more.thresholds.get(row).cloned().unwrap_or_default();
            self.thresholds.extend((0..more.row_count()).map(of_row));
        }
        self.matrix.extend(more.values());
    }

    /// For showing and for training, never for ranking.
    pub fn to_f32(&self) -> Matrix {
        self.map(Score::to_f32)
    }
}

impl From<MatrixOf<Score>> for Probabilities {
    fn from(matrix: MatrixOf<Score>) -> Self {
        Self { matrix, thresholds: Vec::new() }
    }
}

impl From<Matrix> for Probabilities {
    fn from(matrix: Matrix) -> Self {
        matrix.map(Score::from).into()
    }
}

impl Deref for Logits {
    type Target = Matrix;

    fn deref(&self) -> &Matrix {
        &self.0
    }
}

impl Deref for Probabilities {
    type Target = MatrixOf<Score>;

    fn deref(&self) -> &Self::Target {
        &self.matrix
    }
}

impl DerefMut for Probabilities {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.matrix
    }
}

/// What turns logits into probabilities.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// Classes compete, and each row sums to 1.
    Softmax,
    /// Each class is scored by itself.
    Sigmoid,
}

impl Activation {
    pub fn apply(self, logits: &Logits) -> Probabilities {
        match self {
            Self::Softmax => softmax(logits),
            Self::Sigmoid => logits.map(|logit| Score::from_logit(unnamed_as_infinite(logit))),
        }
        .into()
    }

    /// Finite logits that [`apply`](Self::apply) turns back into these probabilities.
    pub fn invert(self, probabilities: &Probabilities) -> Logits {
        Logits(probabilities.map(|score| match (self, score) {
            (_, Score::ZERO) => Logits::OF_ZERO,
            (Self::Softmax, _) => score.ln() as f32,
            (Self::Sigmoid, Score::ONE) => Logits::OF_ONE,
            (Self::Sigmoid, _) => {
                let (probability, complement) = score.sides();
                (probability.max(f64::MIN_POSITIVE) / complement.max(f64::MIN_POSITIVE)).ln() as f32
            }
        }))
    }
}

fn unnamed_as_infinite(logit: f32) -> f32 {
    if logit == Logits::OF_ZERO { f32::NEG_INFINITY } else { logit }
}

fn softmax(logits: &Logits) -> MatrixOf<Score> {
    let mut scores = MatrixOf::zeros(logits.row_count(), logits.column_count());
    let mut weights = Vec::with_capacity(logits.column_count());
    for (row, shares) in logits.rows().zip(scores.rows_mut()) {
        let row = row.iter().copied().map(unnamed_as_infinite);
        let highest = row.clone().fold(f32::MIN, f32::max);
        weights.clear();
        weights.extend(row.map(|logit| match logit - highest {
            near @ -80.0.. => f64::from(near.exp()),
            _ => exp_in_order(f64::from(logit) - f64::from(highest)),
        }));
        Score::share_out(&weights, shares);
    }
    scores
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn activations_follow_their_formulas_and_invert() {
        let logits = Logits(Matrix::new(2, vec![0.0, 3f32.ln(), 1000.0, -1000.0]));
        for (activation, expected) in [
            (Activation::Softmax, [0.25, 0.75, 1.0, 0.0]),
            (Activation::Sigmoid, [0.5, 0.75, 1.0, 0.0]),
        ] {
            let expected = Matrix::new(2, expected.to_vec());
            let scores = activation.apply(&logits);
            assert!(scores.to_f32().max_difference(&expected) < 1e-6);
            let inverted = activation.invert(&scores);
            assert!(inverted.values().iter().all(|logit| logit.is_finite()));
            assert!(activation.apply(&inverted).to_f32().max_difference(&expected) < 1e-6);
        }
    }

    #[test]
    fn softmax_keeps_the_order_of_margins_at_both_ends() {
        let margins =
            [-9000.0, -800.0, -121.0, -120.0, -18.0, 0.0, 18.0, 19.0, 120.0, 121.0, 9000.0];
        let logits = Logits(Matrix::new(2, margins.iter().flat_map(|a| [*a, 0.0]).collect()));
        let scores = Activation::Softmax.apply(&logits);
        assert!(scores.rows().is_sorted_by(|a, b| a[0] < b[0] && a[1] > b[1]));
    }

    #[test]
    fn a_row_that_names_no_class_names_none_after_a_temperature() {
        for activation in [Activation::Softmax, Activation::Sigmoid] {
            let nothing = Probabilities::from(Matrix::zeros(1, 3));
            let mut logits = activation.invert(&nothing);
            logits.divide(20.0);
            assert_eq!(activation.apply(&logits), nothing);
        }
    }

    #[test]
    fn zeros_and_ties_have_no_winner() {
        let scores = Probabilities::from(Matrix::new(2, vec![0.0, 0.0, 0.4, 0.4, 0.0, 0.1]));
        assert_eq!([0, 1, 2].map(|row| scores.winner(row).0), [None, None, Some(1)]);
        assert_eq!(Probabilities::from(Matrix::zeros(1, 1)).winner(0).0, None);
    }

    #[test]
    fn a_class_has_its_own_threshold_or_the_default_and_a_copied_row_keeps_it() {
        let mut plain = Probabilities::from(Matrix::new(3, [0.2, 0.6, 0.6].repeat(2)));
        let mut ruled = plain.clone();
        ruled.set_thresholds(&[Some(0.15), Some(0.9), None].into());
        plain.copy_row(1, &ruled, 0);
        assert!(plain.present(0, 0.5).eq([1, 2]) && plain.present(1, 0.5).eq([0, 2]));
    }

    #[test]
    fn a_nan_is_never_a_small_difference() {
        let row = |a, b| Matrix::new(2, vec![a, b]);
        assert!(row(f32::NAN, 5.0).max_difference(&row(0.0, 0.0)).is_nan());
    }
}
