//! Fitting on a labelled split.

use std::collections::HashMap;

use chorus_core::Result;
use chorus_eval::thresholds::{CountChange, Target, detections, examples, fit, fit_false_alarms};
use chorus_events::{OperatingPoint, operating_points_by_class};
use chorus_record::{Run, ThresholdRow, ThresholdTarget};
use rayon::prelude::*;

use super::events::{ByRecording, timeline};
use super::{FittedClass, columns_to_fit, first_backends, row_of, truth_of};
use crate::evaluate::{EvaluatedSystem, Evaluation};
use crate::held_out::HeldOut;

/// The classes of each of the suite's systems.
pub(super) fn fit_each(
    evaluation: &Evaluation<'_>,
    held_out: &HeldOut,
    target: ThresholdTarget,
    run: &mut Run,
) -> Result<Vec<Vec<FittedClass>>> {
    let target = match target {
        ThresholdTarget::Precision(share) | ThresholdTarget::ChanceOfBeingRight(share) => {
            Target::Precision(share)
        }
        ThresholdTarget::Recall(share) => Target::Recall(share),
        ThresholdTarget::BestF1 => Target::BestF1,
        ThresholdTarget::FalseAlarmsPerHour(rate) => {
            return fit_on_events(evaluation, held_out, rate, run);
        }
    };
    let scores = evaluation.held_out_scores(held_out, run, &|_, _, _| {})?;
    let truth = truth_of(evaluation.plan, &scores, 0);
    let of_system = |entry: &EvaluatedSystem<'_>| {
        let name = &entry.system.name;
        let block = scores.blocks.iter().find(|block| block.cell.system == *name);
        let own = &block.expect("every system was scored").scores;
        let of_class = |column: usize| {
            let examples = examples(&truth, own, column);
            let fitted = fit(&examples, target);
            let row = ThresholdRow {
                tuning_detections: fitted.threshold().map(|at| detections(&examples, at)),
                ..row_of(name, &scores.classes[column], fitted, truth.support(column))
            };
            FittedClass { source: entry.projection.source(column), column: Some(column), row }
        };
        columns_to_fit(evaluation.plan).into_par_iter().map(of_class).collect()
    };
    Ok(first_backends(evaluation).into_iter().map(of_system).collect())
}

/// One class in one recording.
struct Sweep {
    points: Vec<OperatingPoint>,
    true_events: usize,
}

fn fit_on_events(
    evaluation: &Evaluation<'_>,
    held_out: &HeldOut,
    per_hour: f64,
    run: &mut Run,
) -> Result<Vec<Vec<FittedClass>>> {
    let (systems, columns) = (first_backends(evaluation), columns_to_fit(evaluation.plan));
    let lengths = held_out.recordings.readable.iter().map(|recording| recording.header.seconds());
    let seconds: f64 = lengths.map(|seconds| seconds.unwrap_or(f64::INFINITY)).sum();
    let most_allowed = per_hour * seconds / 3600.0;

    let recordings = ByRecording::<Vec<Vec<Sweep>>>::new();
    evaluation.held_out_scores(held_out, run, &|recording, units, tracks| {
        let of_system = |entry: &&EvaluatedSystem<'_>| {
            let timeline = timeline(entry, units, tracks, 0);
            let sweep = |(points, column): (Vec<OperatingPoint>, &usize)| {
                // The fit never goes below where one recording alone has too many.
                let is_over = |point: &OperatingPoint| f64::from(point.false_alarms) > most_allowed;
                let kept = points.iter().position(is_over).map_or(points.len(), |last| last + 1);
                Sweep { points: points[..kept].into(), true_events: units.reference.count(*column) }
            };
            let points = operating_points_by_class(&[(&timeline, &units.reference)], &columns);
            points.into_iter().zip(&columns).map(sweep).collect()
        };
        recordings.add(recording, units, systems.iter().map(of_system).collect());
    })?;
    let recordings = recordings.finish();
    let hours = recordings.iter().map(|recording| recording.hours).sum();
    let groups: HashMap<&String, u32> =
        recordings.iter().map(|recording| &recording.group).zip(0..).collect();

    let of_system = |(system, entry): (usize, &&EvaluatedSystem<'_>)| {
        let of_class = |(place, &column): (usize, &usize)| {
            let sweeps =
                recordings.iter().map(|one| (&one.found[system][place], groups[&one.group]));
            let true_events = sweeps.clone().map(|(sweep, _)| sweep.true_events).sum();
            let changes = sweeps.flat_map(|(sweep, group)| changes(&sweep.points, group));
            let fitted = fit_false_alarms(changes.collect(), hours, per_hour);
            let class = &evaluation.columns.classes[column];
            let row = row_of(&entry.system.name, class, fitted, true_events);
            FittedClass { source: entry.projection.source(column), column: Some(column), row }
        };
        columns.par_iter().enumerate().map(of_class).collect()
    };
    Ok(systems.iter().enumerate().map(of_system).collect())
}

fn changes(points: &[OperatingPoint], group: u32) -> impl Iterator<Item = CountChange> {
    let earlier = std::iter::once(OperatingPoint::default()).chain(points.iter().copied());
    points.iter().zip(earlier).map(move |(point, before)| CountChange {
        score: point.threshold.to_f32(),
        group,
        false_alarms: i64::from(point.false_alarms) - i64::from(before.false_alarms),
        finds_more: point.found > before.found,
    })
}
