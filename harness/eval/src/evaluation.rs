//! One system in one condition, against the truth.

use std::collections::{BTreeMap, BTreeSet};

use chorus_core::{Probabilities, Task};
use chorus_events::Tally;
use rayon::prelude::*;

use crate::events::EventRepeat;
use crate::formula::GroupSum;
use crate::repeat::Repeat;
use crate::{Estimate, Interval, Metric, Truth};

/// A system's scores in one condition. Each figure is the mean over the repeats, which share each
/// resample of the groups. Work that figures have in common is done once.
pub struct Evaluation<'a> {
    truth: &'a Truth,
    repeats: Vec<Repeat<'a>>,
    clean: Option<Repeat<'a>>,
    events: Vec<EventRepeat<'a>>,
}

/// A cell of a confusion matrix.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Confusion {
    pub label: usize,
    /// `None` for the rows without an answer.
    pub predicted: Option<usize>,
    /// Averaged over the repeats.
    pub count: f64,
    /// The share of `label`'s rows.
    pub share: Interval,
}

impl<'a> Evaluation<'a> {
    /// Each matrix has a row for each row that the truth was made from, and a column for each of the
    /// dataset's classes at least.
    pub fn new(truth: &'a Truth, repeats: impl IntoIterator<Item = &'a Probabilities>) -> Self {
        Self {
            truth,
            repeats: repeats.into_iter().map(|scores| Repeat::new(truth, scores)).collect(),
            clean: None,
            events: Vec::new(),
        }
    }

    /// Gives each repeat's tallies, without which there are no event metrics. A repeat has one for
    /// each of the [recordings](crate::Resamples::with_recordings) that the truth was made from.
    pub fn with_events(self, repeats: impl IntoIterator<Item = &'a [Tally]>) -> Self {
        let repeats = repeats.into_iter().filter(|tallies| !tallies.is_empty());
        Self { events: repeats.map(|own| EventRepeat::new(self.truth, own)).collect(), ..self }
    }

    /// Gives the same system's scores on clean audio, without which there is no flip rate.
    pub fn against(self, clean: Option<&'a Probabilities>) -> Self {
        Self { clean: clean.map(|scores| Repeat::new(self.truth, scores)), ..self }
    }

    /// The value is NaN where the metric is not defined, or has no meaning for the task.
    pub fn estimate(&self, metric: Metric) -> Estimate {
        if metric.judges_events() {
            return Estimate::mean(self.events.iter().map(|own| own.estimate(metric, None)));
        }
        Estimate::mean(
            self.repeats.iter().map(|repeat| repeat.estimate(metric, self.clean.as_ref())),
        )
    }

    /// The dataset's classes that are true or predicted of some row.
    pub fn classes(&self) -> Vec<usize> {
        let tallies = self
            .repeats
            .iter()
            .flat_map(|repeat| repeat.tallies().range(..self.truth.rules.classes));
        tallies.map(|(class, _)| *class).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The classes that have a true or a detected event, each with its number of true ones.
    pub fn event_classes(&self) -> Vec<(usize, usize)> {
        let classes: BTreeSet<usize> = self.events.iter().flat_map(EventRepeat::classes).collect();
        classes.into_iter().map(|class| (class, self.events[0].true_events(class))).collect()
    }

    /// The `precision`, `recall`, `f1`, `average_precision` or `roc_auc` of one of
    /// [`classes`](Self::classes) against the rest, or an event metric of one class.
    pub fn of_class(&self, class: usize, metric: Metric) -> Estimate {
        if metric.judges_events() {
            return Estimate::mean(self.events.iter().map(|own| own.estimate(metric, Some(class))));
        }
        Estimate::mean(self.repeats.iter().map(|repeat| repeat.of_class(class, metric)))
    }

    /// The cells that are not zero, by label and then by prediction. A multi-label task has none.
    pub fn confusion(&self) -> Vec<Confusion> {
        if self.truth.rules.task == Task::Multilabel {
            return Vec::new();
        }
        let mut cells = BTreeMap::<(usize, Option<usize>), GroupSum>::new();
        let mut labels = BTreeMap::<usize, GroupSum>::new();
        for (position, row) in self.truth.rows.iter().enumerate() {
            for repeat in &self.repeats {
                cells
                    .entry((row.labels[0], repeat.answers()[position].first().copied()))
                    .or_default()
                    .add(row.group, 1.0);
                labels.entry(row.labels[0]).or_default().add(row.group, 1.0);
            }
        }
        let with_cached_totals =
            |(label, rows)| (label, self.truth.resamples.with_cached_totals(rows));
        let labels: BTreeMap<usize, GroupSum> =
            labels.into_iter().map(with_cached_totals).collect();
        let cell = |((label, predicted), rows): ((usize, Option<usize>), GroupSum)| {
            let share = self.truth.resamples.share_of(&rows, &labels[&label]);
            Confusion {
                label,
                predicted,
                count: rows.total() / self.repeats.len() as f64,
                share: share.interval(),
            }
        };
        cells.into_par_iter().map(cell).collect()
    }
}
