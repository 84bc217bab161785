//! How each class and each slice changed between two runs, on clean audio. An overall figure can
//! hide the loss of a whole class.

use std::collections::{BTreeMap, HashMap};

use chorus_eval::{Estimate, Metric, holm};
use chorus_record::{
    CLEAN, Cell, ClassDifferenceRow, FigureChange, PairedChange, SliceDifferenceRow, Tables,
};

use super::compare::{PairedRuns, change};

/// With the p-value as it is before any correction, and no verdict.
pub(super) fn paired_change(old: &Estimate, new: &Estimate) -> PairedChange {
    let difference = new.minus(old);
    PairedChange {
        before: old.value(),
        after: new.value(),
        difference: difference.interval,
        p_adjusted: difference.p_value,
        change: FigureChange::default(),
    }
}

/// Corrects one metric's changes for their number, and gives each its verdict.
fn judge(metric: Metric, changes: Vec<&mut PairedChange>) {
    let adjusted = holm(&Vec::from_iter(changes.iter().map(|paired| paired.p_adjusted)));
    for (paired, p_adjusted) in changes.into_iter().zip(adjusted) {
        paired.p_adjusted = p_adjusted;
        paired.change = change(paired.before, &paired.difference, p_adjusted, metric.direction());
    }
}

impl<'a> PairedRuns<'a> {
    /// By name, for the earlier run's counterpart of `cell`.
    pub(super) fn earlier_classes(
        &self,
        cell: &Cell,
        metric: Metric,
    ) -> HashMap<&'a str, Estimate> {
        let Some(((estimator, _), cell)) = self.estimators.as_ref().zip(self.pairing.earlier(cell))
        else {
            return HashMap::new();
        };
        let classes = estimator.estimate_classes(&cell, metric).into_iter();
        classes.map(|class| (class.name, class.estimate)).collect()
    }

    /// Fills `class_differences` and `slice_differences`.
    pub(super) fn breakdown(&self) -> Tables {
        let names = self.after.info.metrics.iter().map(|metric| &metric.name);
        let metrics: Vec<Metric> = names.filter_map(|name| Metric::from_name(name)).collect();
        // F1 and AUC would only repeat these.
        let mut by_class = vec![Metric::Recall, Metric::Precision];
        if metrics.iter().any(|metric| metric.ranks_scores()) {
            by_class.push(Metric::AveragePrecision);
        }
        if metrics.iter().any(|metric| metric.judges_events()) {
            by_class.extend([Metric::OverlapRecall, Metric::FalseAlarmsPerHour]);
        }
        Tables {
            class_differences: by_class.into_iter().flat_map(|own| self.classes(own)).collect(),
            slice_differences: metrics.into_iter().flat_map(|own| self.slices(own)).collect(),
            ..Tables::default()
        }
    }

    fn classes(&self, metric: Metric) -> Vec<ClassDifferenceRow> {
        let Some((_, later)) = &self.estimators else { return Vec::new() };
        let mut rows = Vec::new();
        for &cell in later.cells().iter().filter(|cell| cell.condition == CLEAN) {
            let earlier = self.earlier_classes(cell, metric);
            rows.extend(later.estimate_classes(cell, metric).into_iter().filter_map(|class| {
                Some(ClassDifferenceRow {
                    cell: cell.clone(),
                    class: class.name.to_owned(),
                    metric: metric.name(),
                    paired: paired_change(earlier.get(class.name)?, &class.estimate),
                    support: class.rows,
                })
            }));
        }
        rows.retain(|row| !row.paired.difference.value.is_nan());
        judge(metric, rows.iter_mut().map(|row| &mut row.paired).collect());
        rows
    }

    /// By the later run's slices, or if it has none, by the earlier's.
    fn slices(&self, metric: Metric) -> Vec<SliceDifferenceRow> {
        let Some((earlier, later)) = &self.estimators else { return Vec::new() };
        let members = [self.after, self.before].map(|run| &run.tables.slice_members);
        // A run keeps the thresholds that PSDS needs for its own slices, and no others.
        if !self.before.scores.can_give(metric)
            || (metric.scenario().is_some() && members[0] != members[1])
        {
            return Vec::new();
        }
        let mut columns = BTreeMap::<&str, HashMap<&str, &str>>::new();
        for row in members.into_iter().find(|rows| !rows.is_empty()).into_iter().flatten() {
            columns.entry(&row.column).or_default().insert(&row.file, &row.slice);
        }
        let mut rows = Vec::new();
        for &cell in later.cells().iter().filter(|cell| cell.condition == CLEAN) {
            let Some(old_cell) = self.pairing.earlier(cell) else { continue };
            for (column, slices) in &columns {
                let old = earlier.estimate_slices(&old_cell, metric, slices);
                let new = later.estimate_slices(cell, metric, slices);
                rows.extend(old.into_iter().zip(new).map(|(old, new)| SliceDifferenceRow {
                    cell: cell.clone(),
                    column: (*column).to_owned(),
                    slice: new.name.to_owned(),
                    metric: metric.name(),
                    paired: paired_change(&old.estimate, &new.estimate),
                    n: new.rows,
                }));
            }
        }
        rows.retain(|row| !row.paired.difference.value.is_nan());
        judge(metric, rows.iter_mut().map(|row| &mut row.paired).collect());
        rows
    }
}
