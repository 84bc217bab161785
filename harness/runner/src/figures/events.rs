//! One cell's events, class by class.

use chorus_eval::{Evaluation, Interval, Metric};
use chorus_events::{ClassTally, Tally};
use chorus_record::{Cell, ClassRow, EventRow};
use rayon::prelude::*;

use super::Estimator;

/// Each of the `metrics` that scores events, for each class that is true or detected.
pub(super) fn class_rows(
    estimator: &Estimator<'_>,
    cell: &Cell,
    evaluation: &Evaluation<'_>,
    metrics: &[Metric],
) -> Vec<ClassRow> {
    let of_class = |(class, support): (usize, usize)| {
        metrics.iter().filter(|metric| metric.judges_events()).map(move |metric| ClassRow {
            cell: cell.clone(),
            class: estimator.class_name(class).to_owned(),
            metric: metric.name(),
            figure: evaluation.of_class(class, *metric).interval(),
            support,
        })
    };
    evaluation.event_classes().into_par_iter().flat_map_iter(of_class).collect()
}

/// A row for all classes together, and then one for each. `cell` has one repeat.
pub(super) fn count_rows(
    estimator: &Estimator<'_>,
    cell: &Cell,
    evaluation: &Evaluation<'_>,
) -> Vec<EventRow> {
    let Some(&tallies) = estimator.tallies(cell).first() else { return Vec::new() };
    let hours = tallies.iter().map(|tally| tally.seconds).sum::<f64>() / 3600.0;
    let row = |class: Option<usize>| {
        let [recall, rate]: [Interval; 2] = [Metric::OverlapRecall, Metric::FalseAlarmsPerHour]
            .map(|metric| match class {
                Some(class) => evaluation.of_class(class, metric).interval(),
                None => evaluation.estimate(metric).interval(),
            });
        EventRow {
            cell: cell.clone(),
            class: class.map_or("", |class| estimator.class_name(class)).to_owned(),
            true_events: total(tallies, class, |own| own.events.actual),
            found: total(tallies, class, |own| own.found),
            false_alarms: total(tallies, class, |own| own.false_alarms),
            hours,
            recall: recall.value,
            recall_lo: recall.lo,
            recall_hi: recall.hi,
            false_alarms_per_hour: rate.value,
            false_alarms_per_hour_lo: rate.lo,
            false_alarms_per_hour_hi: rate.hi,
        }
    };
    let classes = evaluation.event_classes().into_iter().map(|(class, _)| Some(class));
    Vec::from_iter([None].into_iter().chain(classes)).into_par_iter().map(row).collect()
}

fn total(tallies: &[Tally], class: Option<usize>, count: fn(&ClassTally) -> u32) -> usize {
    let own = tallies.iter().flat_map(|tally| tally.of_class_or_all(class));
    own.map(|own| count(own) as usize).sum()
}
