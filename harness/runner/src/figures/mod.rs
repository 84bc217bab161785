//! The one place that turns scores into a run's tables.

mod breakdown;
mod calibration;
mod cell;
mod comparisons;
mod curves;
mod estimator;
mod events;
mod paired;
mod predictions;
mod sweep_comparisons;
mod sweeps;
#[cfg(test)]
mod tests;

pub use calibration::calibrate;
use chorus_core::{Seed, Task};
use chorus_eval::{DecisionRule, Estimate, Metric};
use chorus_record::{Cell, ConditionInfo, Scores, Tables};
pub use estimator::Estimator;
pub use paired::{correct_together, paired_tests};
use rayon::prelude::*;

/// A table that would pass this many rows covers clean audio only. The stored scores hold the rest.
const MAX_CLASS_ROWS: usize = 300_000;
const MAX_PREDICTION_ROWS: usize = 2_000_000;

/// What the metrics need besides the scores.
#[derive(Debug, Clone, Copy)]
pub struct Settings<'a> {
    pub task: Task,
    /// How many of the leading [`Scores::classes`] are the dataset's.
    pub classes: usize,
    /// A binary task's positive class, as an index into [`Scores::classes`].
    pub positive: Option<usize>,
    pub metrics: &'a [Metric],
    /// The score from which a class counts as present in a binary or multi-label task.
    pub threshold: f32,
    pub resamples: usize,
    pub seed: Seed,
    pub conditions: &'a [ConditionInfo],
    pub slices: &'a [Slicing],
}

impl Settings<'_> {
    /// The decision rules for scores with this many columns.
    pub fn rules(&self, columns: usize) -> DecisionRule {
        let Self { task, classes, positive, threshold, .. } = *self;
        DecisionRule {
            task,
            classes: classes.min(columns),
            positive: positive.unwrap_or(1),
            threshold,
        }
    }
}

/// A column by whose values the metrics are broken down.
#[derive(Debug, Clone, PartialEq)]
pub struct Slicing {
    pub column: String,
    /// One for each unit, and then one for each of [`Scores::recordings`].
    pub values: Vec<String>,
}

/// A cell with an estimate for each of the suite's metrics.
struct CellEstimates<'a> {
    cell: &'a Cell,
    estimates: Vec<Estimate>,
}

/// Fills `results`, `per_class`, `confusion`, `comparisons`, `standings`, `slices`, `curves`,
/// the sweeps' tables and `predictions`, with cells in the order of their first blocks.
pub fn measure(scores: &Scores, settings: &Settings<'_>) -> Tables {
    let estimator = Estimator::new(scores, settings);
    let tabulator = cell::Tabulator::new(&estimator, settings);
    let (measured, parts): (Vec<_>, Vec<_>) =
        estimator.cells.par_iter().map(|cell| tabulator.measure(cell)).unzip();
    let (rankings, curves) =
        (comparisons::rankings(&measured), sweeps::curves(&measured, settings));
    let mut tables = Tables {
        sweeps: sweeps::rows(&curves, &measured, settings.metrics),
        sweep_comparisons: sweep_comparisons::rows(&curves, &rankings, settings.metrics),
        slice_members: breakdown::slice_members(scores, settings.slices),
        predictions: predictions::rows(&estimator),
        ..comparisons::tables(&measured, &rankings, settings.metrics)
    };
    parts.into_iter().for_each(|part| tables.append(part));
    tables
}
