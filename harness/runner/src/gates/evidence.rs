//! Whether a figure of quality rests on enough for a gate to pass on it.

use std::collections::{HashMap, HashSet};

use chorus_core::Task;
use chorus_eval::Metric;
use chorus_record::{GateRow, GateRule, MetricKind, Run};

use crate::Plan;
use crate::suite::gates::GateSpec;

const DEFAULT_MAX_SKIPPED: f64 = 0.1;
/// A class may lose this share, since of a rare class one clip is a large share.
const MAX_SKIPPED_OF_CLASS: f64 = 0.5;

/// What one gate's figures rest on.
pub(super) struct Evidence<'a> {
    kind: MetricKind,
    too_many_skipped: Option<String>,
    /// Of the whole run, under the empty name, and of each class; none if the run keeps no scores, as
    /// one of active learning does not.
    supports: HashMap<&'a str, Support>,
    /// Under the same names.
    true_events: HashMap<&'a str, usize>,
}

impl<'a> Evidence<'a> {
    pub fn new(gate: &GateSpec, plan: &Plan, run: &'a Run) -> Self {
        let max_skipped = gate.max_skipped.unwrap_or(DEFAULT_MAX_SKIPPED);
        let (dataset, scores) = (&plan.dataset, &run.scores);
        let mut positives = vec![0; scores.classes.len()];
        scores.units.iter().flat_map(|unit| &unit.labels).for_each(|&class| positives[class] += 1);
        let overall = match dataset.positive.filter(|_| dataset.task == Task::Binary) {
            Some(positive) => positives.get(positive..=positive),
            None => positives.get(..dataset.classes.len()),
        };
        let classes = scores.classes.iter().map(String::as_str).zip(positives.chunks(1));
        let supports = classes.chain(overall.map(|positives| ("", positives)));
        let rows = scores.units.len();
        Self {
            kind: gate.kind(),
            true_events: run
                .tables
                .events
                .iter()
                .map(|row| (&*row.class, row.true_events))
                .collect(),
            too_many_skipped: too_many_skipped(max_skipped, plan, run),
            supports: supports
                .filter(|_| rows > 0)
                .map(|(name, positives)| (name, Support { rows, positives: positives.to_vec() }))
                .collect(),
        }
    }

    /// Why `row`'s figure shows nothing about the system, if that is so.
    pub fn lack(&self, row: &GateRow) -> Option<String> {
        match self.kind {
            MetricKind::Timed(_) | MetricKind::LogitDiff => None,
            _ if self.too_many_skipped.is_some() => self.too_many_skipped.clone(),
            // Audio without any event is just what shows false alarms.
            MetricKind::Quality(Metric::FalseAlarmsPerHour) => None,
            MetricKind::Changed | MetricKind::Other => None,
            MetricKind::Quality(metric) if metric.judges_events() => {
                let has_none = self.true_events.get(&*row.class).is_none_or(|count| *count == 0);
                has_none.then(|| "no scored recording has a true event".to_owned())
            }
            MetricKind::Quality(metric) => {
                self.supports.get(&*row.class)?.lack(metric, row.rule, row.limit)
            }
        }
    }
}

fn too_many_skipped(max_share: f64, plan: &Plan, run: &Run) -> Option<String> {
    let excess = |skipped: usize, all: usize, whose: &str, max_share: f64| {
        (skipped as f64 > max_share * all as f64 + 1e-9).then(|| {
            format!("{skipped} of {all} clips{whose} were skipped; fix them, or raise the gate's `max_skipped`")
        })
    };
    let skipped = run.info.dataset.skipped_clips;
    if skipped == 0 {
        return None;
    }
    excess(skipped, run.info.dataset.clips + skipped, "", max_share).or_else(|| {
        let scored = run.tables.clips.iter().filter(|clip| clip.skipped.is_empty());
        let scored: HashSet<&String> = scored.map(|clip| &clip.file).collect();
        let readable = plan.recordings.readable.iter().map(|recording| &recording.clip);
        let unreadable = plan.recordings.skipped.iter().map(|file| &file.clip);
        // Active learning lists no clips, and then only those that were never readable are known.
        let clips = readable
            .map(|clip| (clip, !scored.is_empty() && !scored.contains(&clip.name)))
            .chain(unreadable.map(|clip| (clip, true)));
        let mut counts = vec![(0, 0); plan.dataset.classes.len()];
        for (clip, is_skipped) in clips {
            for &class in &clip.labels {
                counts[class] = (counts[class].0 + usize::from(is_skipped), counts[class].1 + 1);
            }
        }
        counts.into_iter().zip(&plan.dataset.classes).find_map(|((skipped, all), class)| {
            excess(skipped, all, &format!(" of `{class}`"), max_share.max(MAX_SKIPPED_OF_CLASS))
        })
    })
}

/// What the true labels give a metric to work on.
struct Support {
    rows: usize,
    /// The true rows of each class that is judged: in a binary task, only the positive one.
    positives: Vec<usize>,
}

impl Support {
    fn lack(&self, metric: Metric, rule: GateRule, limit: f64) -> Option<String> {
        use Metric::{Accuracy, Brier, Ece, FlipRate, LogLoss, RowF1, Specificity};
        // These tell of false alarms, which a set of negatives alone can show.
        let needs_positives =
            !matches!(metric, Accuracy | Specificity | RowF1 | LogLoss | Brier | Ece | FlipRate);
        // Where every row is positive, these are perfect for any scores.
        let needs_negatives = metric.ranks_scores() || metric == Metric::Precision;
        let empty = self.positives.iter().filter(|count| **count == 0).count();
        let has_contrast = self.positives.iter().any(|count| (1..self.rows).contains(count));
        // Padding gives a class without positives an average precision of 1.
        let free = empty as f64 / self.positives.len() as f64;
        let is_free = match rule {
            GateRule::Min => free >= limit,
            GateRule::MaxDrop => 1.0 - free <= limit,
            GateRule::Max | GateRule::MaxRatio => false,
        };
        if self.rows == 1 {
            Some("only one clip or window was scored".to_owned())
        } else if needs_positives && empty == self.positives.len() {
            Some("no scored clip or window is a positive".to_owned())
        } else if needs_negatives && !has_contrast {
            Some("no class has both a positive and a negative".to_owned())
        } else if metric == Metric::PaddedCmap && empty > 0 && is_free {
            Some(format!(
                "{empty} of {} classes have no positive and so score 1, with which any system passes; gate `macro_ap`",
                self.positives.len()
            ))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lacks(rows: usize, positives: &[usize], metric: Metric, rule: GateRule, limit: f64) -> bool {
        Support { rows, positives: positives.to_vec() }.lack(metric, rule, limit).is_some()
    }

    #[test]
    fn a_metric_needs_the_rows_that_could_lower_it() {
        let lacks = |rows, positives, metric| lacks(rows, positives, metric, GateRule::Min, 0.9);
        assert!(lacks(1, &[1, 0], Metric::Accuracy));
        assert!(lacks(50, &[0, 0], Metric::PaddedCmap) && lacks(50, &[0], Metric::Recall));
        assert!(lacks(50, &[50], Metric::Precision) && lacks(50, &[50, 0], Metric::MacroAp));
        assert!(!lacks(50, &[0], Metric::Specificity) && !lacks(50, &[50], Metric::Recall));
        assert!(!lacks(50, &[10, 0], Metric::MacroAp));
    }

    #[test]
    fn padding_alone_passes_no_gate() {
        let lacks = |rule, limit| lacks(50, &[10, 0, 0, 0], Metric::PaddedCmap, rule, limit);
        assert!(lacks(GateRule::Min, 0.75) && !lacks(GateRule::Min, 0.9));
        assert!(lacks(GateRule::MaxDrop, 0.25) && !lacks(GateRule::MaxDrop, 0.02));
    }
}
