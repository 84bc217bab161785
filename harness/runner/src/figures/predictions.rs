//! Each system's top class for each clip or window.

use chorus_record::{CLEAN, PredictionRow};
use rayon::prelude::*;

use super::{Estimator, MAX_PREDICTION_ROWS};

pub fn rows(estimator: &Estimator<'_>) -> Vec<PredictionRow> {
    let (blocks, units) = (&estimator.scores.blocks, &estimator.scores.units);
    let everywhere = blocks.len() * units.len() <= MAX_PREDICTION_ROWS;
    let names = |labels: &[usize]| {
        labels.iter().map(|label| estimator.class_name(*label)).collect::<Vec<_>>().join(";")
    };
    let labels: &Vec<String> = &units.iter().map(|unit| names(&unit.labels)).collect();
    let blocks = blocks.par_iter().filter(|block| everywhere || block.cell.condition == CLEAN);
    let rows = blocks.flat_map_iter(|block| {
        units.iter().enumerate().map(move |(row, unit)| {
            let (top, score) = estimator.truth.rules().top(&block.scores, row);
            PredictionRow {
                cell: block.cell.clone(),
                file: unit.file.clone(),
                label: labels[row].clone(),
                top_label: estimator.answer_name(top).to_owned(),
                top_score: score.value(),
                repeat: block.repeat,
                start_s: unit.window.map(|span| span.start),
                end_s: unit.window.map(|span| span.end),
            }
        })
    });
    rows.collect()
}
