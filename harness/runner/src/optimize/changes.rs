//! The rows of `results.csv` that set a faster system against its original.

use chorus_core::Seed;
use chorus_eval::{Estimate, Resamples};
use chorus_infer::units::rules_of;
use chorus_record::{CHANGED, CHANGED_CALLS, CLEAN, ResultRow, SPEEDUP, ScoreBlock, Scores};

use super::answers::answers;
use super::written::Fast;
use crate::Plan;

/// In each condition, the answers are compared with the original's on the same altered audio.
pub fn results(plan: &Plan, fast: &Fast, scores: &Scores) -> Vec<ResultRow> {
    let rules = rules_of(&plan.dataset, plan.suite.threshold);
    let groups = scores.units.iter().map(|unit| unit.group.as_str());
    let resamples = Resamples::new(groups, plan.suite.resamples, Seed(plan.suite.seed));
    let of_original = |block: &ScoreBlock| {
        let is_its_pair = |other: &&ScoreBlock| {
            (&other.cell.system, &other.cell.condition, other.cell.snr_db, other.repeat)
                == (&fast.row.system, &block.cell.condition, block.cell.snr_db, block.repeat)
        };
        let pair = scores.blocks.iter().find(is_its_pair).expect("the original was scored");
        answers(&rules, &pair.scores)
    };
    let mut own =
        Vec::from_iter(scores.blocks.iter().filter(|block| block.cell.system == fast.system.name));
    let mut rows = Vec::new();
    while let Some(cell) = own.first().map(|block| block.cell.clone()) {
        let (mut all, mut of_calls, mut calls) = (Vec::new(), Vec::new(), 0);
        for block in own.extract_if(.., |block| block.cell == cell) {
            let (before, after) = (of_original(block), answers(&rules, &block.scores));
            let is_call = |row: &usize| Some(&before[*row]) != fast.background.as_ref();
            let has_changed = |row: usize| before[row] != after[row];
            all.push(resamples.share(|row| Some(has_changed(row))));
            of_calls.push(resamples.share(|row| Some(row).filter(is_call).map(has_changed)));
            calls += (0..before.len()).filter(is_call).count();
        }
        let row = |metric: &str, figure, n| ResultRow {
            cell: cell.clone(),
            metric: metric.to_owned(),
            figure,
            n,
            ..ResultRow::default()
        };
        let calls = calls.div_ceil(all.len());
        rows.push(row(CHANGED, Estimate::mean(all).interval(), scores.units.len()));
        if fast.background.is_some() && calls > 0 {
            rows.push(row(CHANGED_CALLS, Estimate::mean(of_calls).interval(), calls));
        }
        if cell.condition == CLEAN && !rows.iter().any(|row| row.metric == SPEEDUP) {
            rows.push(row(SPEEDUP, fast.speedup.figure, fast.speedup.files));
        }
    }
    rows
}
