//! Estimates by class and by slice, for gates and for comparing two runs.

use std::collections::HashMap;

use chorus_eval::{Estimate, Metric};
use chorus_record::{Cell, LEAKAGE, Scores, SliceMemberRow};
use rayon::prelude::*;

use super::{Estimator, Slicing};

/// The figure of one class or one slice.
pub struct PartEstimate<'a> {
    pub name: &'a str,
    /// A class's true rows, or a slice's rows. For a metric of events, true events or recordings.
    pub rows: usize,
    pub estimate: Estimate,
}

impl<'a> Estimator<'a> {
    /// The cells that have scores, in the order of their first blocks.
    pub fn cells(&self) -> &[&'a Cell] {
        &self.cells
    }

    /// For each class that is true of some row or event; none if the run has no such cell. False
    /// alarms need no true event, and are given for every class.
    pub fn estimate_classes(&self, cell: &Cell, metric: Metric) -> Vec<PartEstimate<'a>> {
        if self.repeats(cell).is_empty() || !self.scores.can_give(metric) {
            return Vec::new();
        }
        let evaluation = self.evaluate(cell, &self.truth);
        let mut classes = match metric.judges_events() {
            true => evaluation.event_classes(),
            false => {
                evaluation.classes().into_iter().map(|own| (own, self.truth.support(own))).collect()
            }
        };
        classes.retain(|(_, support)| *support > 0);
        if metric == Metric::FalseAlarmsPerHour {
            let events: HashMap<usize, usize> = classes.into_iter().collect();
            let all = self.truth.rules().scored_classes();
            classes = all.map(|class| (class, *events.get(&class).unwrap_or(&0))).collect();
        }
        let of_class = |&(class, rows): &(usize, usize)| PartEstimate {
            name: self.class_name(class),
            rows,
            estimate: evaluation.of_class(class, metric),
        };
        // The first class fills a cache that all classes use. In parallel, each thread would fill it.
        let (first, rest) = classes.split_at(classes.len().min(1));
        let mut estimates: Vec<_> = first.iter().map(of_class).collect();
        estimates.par_extend(rest.par_iter().map(of_class));
        estimates
    }

    /// For each slice, in the order of their names. `slices` gives each file's.
    pub fn estimate_slices<'s>(
        &self,
        cell: &Cell,
        metric: Metric,
        slices: &HashMap<&str, &'s str>,
    ) -> Vec<PartEstimate<'s>> {
        // Events are counted by recording, and those follow the units.
        let units = self.scores.units.iter().map(|unit| &*unit.file);
        let files: Vec<&str> =
            units.chain(self.scores.recordings.iter().map(|own| &*own.file)).collect();
        let parts = self.truth.split_by(|row| slices.get(files[row]).copied());
        let estimates = parts.into_par_iter().filter_map(|(name, truth)| {
            let estimate = self.evaluate(cell, &truth).estimate(metric);
            Some(PartEstimate { name: name?, rows: truth.count_behind(metric), estimate })
        });
        estimates.collect()
    }
}

/// `clips.csv` already tells which clips leak.
pub(super) fn slice_members(scores: &Scores, slices: &[Slicing]) -> Vec<SliceMemberRow> {
    let mut rows = Vec::new();
    for Slicing { column, values } in slices.iter().filter(|slicing| slicing.column != LEAKAGE) {
        // A recording whose events are scored may have no unit.
        let mut members: Vec<_> = match &scores.recordings[..] {
            [] => scores.units.iter().map(|unit| &unit.file).zip(values).collect(),
            all => all.iter().map(|own| &own.file).zip(&values[scores.units.len()..]).collect(),
        };
        members.dedup();
        rows.extend(members.into_iter().map(|(file, slice)| SliceMemberRow {
            file: file.clone(),
            column: column.clone(),
            slice: slice.clone(),
        }));
    }
    rows
}
