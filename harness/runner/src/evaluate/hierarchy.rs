//! Hierarchical answers: how often a system can name the species, only the genus, or nothing.

use chorus_core::{Error, Result, Task};
use chorus_ensemble::{Hierarchy, Taxonomy};
use chorus_eval::Resamples;
use chorus_model::{UNKNOWN, read_taxonomy};
use chorus_record::{CLEAN, HierarchyRow, Scores};

use super::Evaluation;
use crate::figures::Settings;
use crate::plan::Plan;

/// The dataset's taxonomy over the run's columns. A clip has one answer only in a multi-class task.
pub(super) fn prepare(plan: &Plan, classes: &[String]) -> Result<Option<(Taxonomy, Hierarchy)>> {
    let Some(path) =
        plan.dataset.taxonomy.as_ref().filter(|_| plan.dataset.task == Task::Multiclass)
    else {
        return Ok(None);
    };
    let taxonomy = read_taxonomy(path)?;
    let hierarchy = taxonomy.over(classes).map_err(|error: Error| error.in_file(path))?;
    Ok(Some((taxonomy, hierarchy)))
}

impl Evaluation<'_> {
    pub(super) fn hierarchy_rows(
        &self,
        scores: &Scores,
        settings: &Settings<'_>,
    ) -> Vec<HierarchyRow> {
        let Some((taxonomy, hierarchy)) = &self.taxonomy else { return Vec::new() };
        let resamples = Resamples::new(
            scores.units.iter().map(|unit| unit.group.as_str()),
            settings.resamples,
            settings.seed,
        );
        let mut rows = Vec::new();
        for (entry, block) in self
            .evaluated
            .iter()
            .zip(scores.blocks.iter().filter(|block| block.cell.condition == CLEAN))
        {
            // Each unit's level, and whether the answer there is right.
            let answers = block.scores.rows().zip(&scores.units).map(|(row, unit)| {
                let answer = hierarchy.answer(
                    row,
                    entry.system.activation,
                    self.plan.suite.hierarchy_threshold,
                )?;
                Some((
                    answer.level,
                    unit.labels
                        .iter()
                        .any(|&label| taxonomy.is_right(answer, &scores.classes[label])),
                ))
            });
            let answers: Vec<Option<(usize, bool)>> = answers.collect();
            let levels = taxonomy
                .levels()
                .iter()
                .enumerate()
                .map(|(level, name)| (Some(level), name.as_str()));
            for (level, name) in levels.chain([(None, UNKNOWN)]) {
                let stops_here = |unit: usize| answers[unit].map(|(level, _)| level) == level;
                let accuracy = resamples
                    .share(|unit| {
                        answers[unit].filter(|_| stops_here(unit)).map(|(_, is_right)| is_right)
                    })
                    .interval();
                rows.push(HierarchyRow {
                    cell: block.cell.clone(),
                    level: name.to_owned(),
                    coverage: resamples.share(|unit| Some(stops_here(unit))).interval(),
                    accuracy: accuracy.value,
                    accuracy_lo: accuracy.lo,
                    accuracy_hi: accuracy.hi,
                    n: (0..answers.len()).filter(|&unit| stops_here(unit)).count(),
                });
            }
        }
        rows
    }
}
