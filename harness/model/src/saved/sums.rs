//! What the sums of a table's rows tell of its scores, given the decimals that it was saved with.

use chorus_core::Task;

use super::Reading;

/// Probabilities saved with all their digits miss 1 by less than this.
pub(super) const SUM_TOLERANCE: f64 = 0.01;
/// Covers the error of adding decimals as binary numbers.
const SLACK: f64 = 1e-6;

/// The most that rounding has moved any of `numbers`: 0.005 if none has over two decimals.
/// Whole numbers are answers, and so exact.
pub(super) fn rounding_error(numbers: impl Iterator<Item = f32> + Clone) -> f64 {
    let suffices = |decimals: &i32| {
        let scale = 10f64.powi(*decimals);
        let mut scaled = numbers.clone().map(|number| f64::from(number) * scale);
        scaled
            .all(|number| (number - number.round()).abs() <= number.abs() * f64::from(f32::EPSILON))
    };
    match (0..=6).find(suffices) {
        None | Some(0) => 0.0,
        Some(decimals) => 0.5 / 10f64.powi(decimals),
    }
}

/// How far from 1 a row of a softmax over `classes` may sum, in a table of these `numbers`.
pub(super) fn tolerance(
    numbers: impl Iterator<Item = f32> + Clone,
    classes: usize,
    reading: &Reading<'_>,
) -> f64 {
    // With many classes and few decimals, rounding could explain any sum. Multi-label scores are
    // seldom a softmax, so there it may explain less.
    let limit = if reading.task() == Some(Task::Multilabel) { 0.05 } else { 0.1 };
    let rounding = rounding_error(numbers) * classes as f64;
    (rounding - SLACK).clamp(SUM_TOLERANCE, limit + SLACK)
}

/// What the rows' sums show of the activation.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sums {
    /// A softmax.
    One,
    /// No softmax.
    SomeHigher,
    /// A sigmoid, or a part of a softmax, such as its highest scores.
    NoneHigher,
}

impl Sums {
    pub fn of(mut sums: impl Iterator<Item = f64> + Clone, tolerance: f64) -> Self {
        if sums.clone().all(|sum| (sum - 1.0).abs() < tolerance) {
            Self::One
        } else if sums.any(|sum| sum - 1.0 >= tolerance) {
            Self::SomeHigher
        } else {
            Self::NoneHigher
        }
    }
}
