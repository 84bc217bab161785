//! What fitted thresholds achieve on the scored split.

use chorus_core::Probabilities;
use chorus_eval::thresholds::{examples, precision_and_recall, precision_recall_curve};
use chorus_eval::{Estimate, Interval, Truth};
use chorus_record::{CLEAN, Cell, ClassCurve, ClassCurveRow, Scores, Tables, ThresholdRow};
use rayon::prelude::*;

use super::FittedClass;
use super::events::EventCounts;

/// All that is known of the scored split.
pub(super) struct Scored<'a> {
    pub truth: &'a Truth,
    pub scores: &'a Scores,
    /// `None` unless its labels are timed.
    pub events: Option<&'a EventCounts>,
}

impl Scored<'_> {
    /// The rows of `system` on each backend and in each condition, and its curves on clean audio.
    pub fn tables(&self, system: &str, classes: &[FittedClass]) -> Tables {
        // Each cell's blocks, one for each repeat.
        let mut cells: Vec<(&Cell, Vec<usize>)> = Vec::new();
        let blocks = self.scores.blocks.iter().enumerate();
        for (index, block) in blocks.filter(|(_, block)| block.cell.system == system) {
            match cells.iter_mut().find(|(cell, _)| **cell == block.cell) {
                Some((_, repeats)) => repeats.push(index),
                None => cells.push((&block.cell, vec![index])),
            }
        }
        let mut tables = Tables::default();
        for (cell, blocks) in &cells {
            let rows = classes.par_iter().map(|class| self.row(cell, blocks, class));
            if cell.condition == CLEAN {
                tables.thresholds.par_extend(rows);
            } else {
                tables.thresholds_by_condition.par_extend(rows);
            }
        }
        if let Some((_, blocks)) = cells.iter().find(|(cell, _)| cell.condition == CLEAN) {
            let clean = &self.scores.blocks[blocks[0]].scores;
            let curves = classes.par_iter().flat_map_iter(|class| curve(self.truth, clean, class));
            tables.class_curves.par_extend(curves);
        }
        tables
    }

    fn row(&self, cell: &Cell, blocks: &[usize], class: &FittedClass) -> ThresholdRow {
        let mut row = ThresholdRow {
            backend: cell.backend.clone(),
            condition: cell.condition.clone(),
            snr_db: cell.snr_db,
            support: class.column.map(|column| self.truth.support(column)),
            ..class.row.clone()
        };
        let Some((column, threshold)) = class.operating_point() else { return row };
        let repeats = Vec::from_iter(blocks.iter().map(|block| &self.scores.blocks[*block].scores));
        let [precision, recall] = precision_and_recall(self.truth, &repeats, column, threshold);
        [row.precision, row.precision_lo, row.precision_hi] = cells_of(&precision);
        [row.recall, row.recall_lo, row.recall_hi] = cells_of(&recall);
        if let Some(events) = self.events {
            let [rate, found] = events.false_alarms_and_recall(blocks, column);
            [
                row.false_alarms_per_hour,
                row.false_alarms_per_hour_lo,
                row.false_alarms_per_hour_hi,
            ] = cells_of(&rate);
            [row.overlap_recall, row.overlap_recall_lo, row.overlap_recall_hi] = cells_of(&found);
        }
        row
    }
}

/// A figure's value and ends, where they are defined.
fn cells_of(estimate: &Estimate) -> [Option<f64>; 3] {
    let Interval { value, lo, hi } = estimate.interval();
    [value, lo, hi].map(|part| Some(part).filter(|part| !part.is_nan()))
}

fn curve(truth: &Truth, scores: &Probabilities, class: &FittedClass) -> Vec<ClassCurveRow> {
    let Some(column) = class.column else { return Vec::new() };
    let point = |(x, y)| ClassCurveRow {
        system: class.row.system.clone(),
        class: class.row.class.clone(),
        curve: ClassCurve::PrecisionRecall,
        x,
        y,
        ..ClassCurveRow::default()
    };
    let points = precision_recall_curve(&examples(truth, scores, column), class.row.threshold);
    points.into_iter().map(point).collect()
}
