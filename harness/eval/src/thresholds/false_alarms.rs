//! The threshold for a number of false alarms in an hour.

use std::collections::HashMap;

use super::{Fit, Mistakes, ROUNDING, between};

/// How one group's counts change as the threshold falls to `score`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CountChange {
    pub score: f32,
    pub group: u32,
    /// Negative where detections merge.
    pub false_alarms: i64,
    /// Whether one more true event is found.
    pub finds_more: bool,
}

/// The lowest threshold down to which `hours` of audio keep to `per_hour`. It needs no true event,
/// but the audio must be long enough to allow one false alarm.
pub fn fit_false_alarms(mut changes: Vec<CountChange>, hours: f64, per_hour: f64) -> Fit {
    let allowed = per_hour * hours + ROUNDING;
    if allowed < 1.0 {
        return Fit::OutOfReach { best: hours.recip() };
    }
    changes.retain(|change| change.score > 0.0);
    changes.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
    let (mut false_alarms, mut groups) = (Mistakes::default(), HashMap::<u32, f64>::new());
    let (mut lowest, mut last_find) = (None, None);
    for tied in changes.chunk_by(|a, b| a.score == b.score) {
        let score = tied[0].score;
        for change in tied {
            false_alarms
                .change(groups.entry(change.group).or_default(), change.false_alarms as f64);
        }
        // Further down the count falls again, but only because all detections merge into one.
        if false_alarms.with_one_more_group() > allowed {
            return match lowest.or((score < 1.0).then_some(1.0)) {
                Some(above) => Fit::At(between(score, above)),
                None => Fit::OutOfReach { best: false_alarms.with_one_more_group() / hours },
            };
        }
        lowest = Some(score);
        if tied.iter().any(|change| change.finds_more) {
            last_find = lowest;
        }
    }
    // No threshold passes the limit, so the last that finds a true event has all the recall.
    last_find.or(lowest).map_or(Fit::OutOfReach { best: 0.0 }, Fit::At)
}
