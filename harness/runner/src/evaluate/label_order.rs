//! Finds the systems whose labels are in the wrong order.

use chorus_core::{Activation, Probabilities, Result, Task};
use chorus_dataset::Recordings;
use chorus_eval::{DecisionRule, LabelledRow, Reordering, find_reordering, is_near_chance};
use chorus_infer::columns::Projection;
use chorus_infer::units::{Units, rules_of};
use chorus_record::{FittedOutput, RunInfo, Scores, Unit, WrongLabelOrder};

use super::{EvaluatedSystem, Evaluation};

/// About the most scores that are gathered from a system with more classes than the run keeps.
const MAX_GATHERED: usize = 1 << 24;

impl Evaluation<'_> {
    /// Looks at each system's clean scores on its first backend.
    pub(super) fn wrong_label_orders(&self, scores: &Scores) -> Result<Vec<WrongLabelOrder>> {
        let rules = rules_of(&self.plan.dataset, self.plan.suite.threshold);
        let rows = labelled_rows(&scores.units);
        let clean = scores.blocks.iter().step_by(self.plan.conditions.trials.len());
        let mut systems: Vec<_> = self.evaluated.iter().zip(clean).collect();
        systems.dedup_by_key(|(entry, _)| &entry.system.name);

        let mut found = Vec::new();
        for (entry, block) in systems {
            let own = &entry.system.classes;
            if own.len() < 2 || !is_near_chance(rules, &rows, &block.scores) {
                continue;
            }
            let reordering = match self.kept_outputs(entry, &block.scores) {
                Some(outputs) => self.reorder(entry, rules, &rows, &outputs),
                None => {
                    let (units, outputs) = self.gather_outputs(entry, scores.units.len())?;
                    self.reorder(entry, rules, &labelled_rows(&units), &outputs)
                }
            };
            found.extend(reordering.map(|reordering| self.describe_order(entry, reordering)));
        }
        Ok(found)
    }

    fn reorder(
        &self,
        entry: &EvaluatedSystem<'_>,
        rules: DecisionRule,
        rows: &[LabelledRow<'_>],
        outputs: &Probabilities,
    ) -> Option<Reordering> {
        let listed = positions(&self.plan.dataset.classes, &entry.system.classes);
        find_reordering(rules, rows, outputs, &listed)
    }

    /// The system's scores in its own order, if the run's columns hold them all.
    fn kept_outputs(
        &self,
        entry: &EvaluatedSystem<'_>,
        scores: &Probabilities,
    ) -> Option<Probabilities> {
        // A binary run's other column is the positive's complement, which only a softmax's is too.
        if self.plan.dataset.task == Task::Binary && entry.system.activation != Activation::Softmax
        {
            return None;
        }
        let columns = positions(&entry.system.classes, &self.columns.classes);
        let columns: Vec<usize> = columns.into_iter().collect::<Option<_>>()?;
        let values = scores.rows().flat_map(|row| columns.iter().map(|column| row[*column]));
        Some(Probabilities::new(columns.len(), values.collect()))
    }

    /// Scores the recordings again, which the cache makes quick, and keeps all the system's classes.
    fn gather_outputs(
        &self,
        entry: &EvaluatedSystem<'_>,
        unit_count: usize,
    ) -> Result<(Vec<Unit>, Probabilities)> {
        let (dataset, width) = (&self.plan.dataset, entry.system.classes.len());
        let step = (unit_count * width).div_ceil(MAX_GATHERED);
        let readable = self.plan.recordings.readable.iter().step_by(step).cloned().collect();
        let recordings = Recordings { readable, skipped: Vec::new() };
        let scored =
            entry.classifier.score_dataset(dataset, &recordings, &mut RunInfo::default())?;
        let (mut units, mut values, all) = (Vec::new(), Vec::new(), Projection::identity(width));
        for ((recording, facts), track) in scored.recordings.iter().zip(&scored.kept) {
            let own = Units::of(dataset, recording, facts.seconds);
            own.score(track, entry.system.pooling(), &all, &mut values);
            units.extend(own.units);
        }
        Ok((units, Probabilities::new(width, values)))
    }

    fn describe_order(&self, entry: &EvaluatedSystem<'_>, found: Reordering) -> WrongLabelOrder {
        let own = &entry.system.classes;
        let mut fits: Vec<Option<&String>> = vec![None; own.len()];
        for (class, output) in self.plan.dataset.classes.iter().zip(found.outputs) {
            if let Some(output) = output {
                fits[output] = Some(class);
            }
        }
        // A last output, such as a binary task's negative, can only have the last label.
        if let [last] = Vec::from_iter((0..own.len()).filter(|output| fits[*output].is_none()))[..]
        {
            fits[last] = own.iter().find(|label| !fits.contains(&Some(label)));
        }
        let outputs = own.iter().zip(fits).zip(1..).filter_map(|((listed, fits), position)| {
            Some(FittedOutput { position, listed: listed.clone(), fits: fits?.clone() })
        });
        WrongLabelOrder {
            system: entry.system.name.clone(),
            metric: found.metric.name(),
            chance: found.chance,
            as_listed: found.as_listed,
            reordered: found.reordered,
            output_count: own.len(),
            outputs: outputs.collect(),
        }
    }
}

/// Where each of `names` is in `list`.
fn positions(names: &[String], list: &[String]) -> Vec<Option<usize>> {
    chorus_ensemble::ClassNames::new(list).pair_with(names)
}

/// Where all units are of one group, no group can be held out, so files are.
fn labelled_rows(units: &[Unit]) -> Vec<LabelledRow<'_>> {
    let has_groups = units.iter().any(|unit| unit.group != units[0].group);
    let rows = units.iter().map(|unit| LabelledRow {
        labels: &unit.labels,
        group: if has_groups { &unit.group } else { &unit.file },
    });
    rows.collect()
}
