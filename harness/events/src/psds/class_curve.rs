//! One class's recall against its rate of false detections.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chorus_core::Score;

use super::pruned::sorted_changes;
use crate::{Change, Counter, Scenario, Tally};

/// The false detections per hour up to which the area is taken.
pub const MAX_RATE: f64 = 100.0;
/// A threshold beyond this rate is not tried in resamples. One comes back within [`MAX_RATE`] only
/// in a resample that lacks the recordings with nine tenths of its false detections.
const MAX_RESAMPLED_RATE: f64 = 10.0 * MAX_RATE;
/// What the mean rate of cross-triggers counts for, beside the rate of false detections.
pub const CROSS_TRIGGER_WEIGHT: f64 = 0.5;
pub const HOUR: f64 = 3600.0;

/// What the counts of some recordings are divided by.
pub struct Totals {
    seconds: f64,
    /// For each class that has true events, their number and their seconds.
    events: BTreeMap<usize, (f64, f64)>,
}

impl Totals {
    pub fn of(recordings: &[&Tally]) -> Self {
        let mut events = BTreeMap::<usize, (f64, f64)>::new();
        let classes = recordings.iter().flat_map(|tally| &tally.classes);
        for own in classes.filter(|own| own.joined_events > 0) {
            let (count, seconds) = events.entry(own.class).or_default();
            *count += f64::from(own.joined_events);
            *seconds += own.true_seconds;
        }
        Self { seconds: recordings.iter().map(|tally| tally.seconds).sum(), events }
    }

    pub fn classes(&self) -> Vec<usize> {
        self.events.keys().copied().collect()
    }

    /// The columns up to the last class.
    pub fn width(&self) -> usize {
        self.events.last_key_value().map_or(0, |(class, _)| class + 1)
    }

    /// What one more false detection of `class` would add to its rate. Where cross-triggers count, it
    /// is taken to lie on one of the other classes' events, each as likely as any other.
    pub fn rate_of_one_more(&self, class: usize, scenario: Scenario) -> f64 {
        let others = || self.events.iter().filter(|(other, _)| **other != class);
        let events: f64 = others().map(|(_, (count, _))| count).sum();
        let mut rate = HOUR / self.seconds;
        if scenario == Scenario::Second {
            let each = self.cross_trigger_rates();
            rate += others().map(|(other, (count, _))| each[*other] * count / events).sum::<f64>();
        }
        rate
    }

    /// What one cross-trigger on each class adds to the rate, by column.
    fn cross_trigger_rates(&self) -> Vec<f64> {
        let mut rates = vec![0.0; self.width()];
        for (class, (_, seconds)) in &self.events {
            rates[*class] = CROSS_TRIGGER_WEIGHT * HOUR / seconds / (self.events.len() - 1) as f64;
        }
        rates
    }
}

/// A threshold, with the rate and the recall that it gives.
#[derive(Clone, Copy)]
struct Point {
    threshold: Score,
    rate: f64,
    recall: f64,
}

/// The thresholds that are of use, from the highest down: of those that find the same true events,
/// the one with the lowest rate.
fn useful_points(
    recordings: &[&Tally],
    class: usize,
    scenario: Scenario,
    totals: &Totals,
) -> Vec<Point> {
    /// Rates that are this close differ by rounding.
    const ROUNDING: f64 = 1e-7;
    let own = recordings.iter().filter_map(|tally| tally.of_class(class));
    let lists = Vec::from_iter(own.map(|own| &own.changes[scenario as usize][..]));
    let changes = sorted_changes(&lists, MAX_RESAMPLED_RATE * totals.seconds / HOUR + 1.0);

    let (events, cross_rates) = (totals.events[&class].0, totals.cross_trigger_rates());
    let (mut found, mut false_detections, mut cross_rate) = (0, 0, 0.0);
    let (mut points, mut best) = (Vec::new(), None::<Point>);
    for same in changes.chunk_by(|a, b| a.threshold == b.threshold) {
        for &Change { counter, amount, .. } in same {
            match counter {
                Counter::Found => {
                    found += amount;
                    points.extend(best.take());
                }
                Counter::False => false_detections += amount,
                Counter::CrossTriggers(other) => {
                    let each = cross_rates.get(other as usize).unwrap_or(&0.0);
                    cross_rate += f64::from(amount) * each;
                }
            }
        }
        let rate = (f64::from(false_detections) * HOUR / totals.seconds + cross_rate).max(0.0);
        let to_beat = best.map_or(MAX_RESAMPLED_RATE, |best| best.rate - ROUNDING);
        if found > 0 && rate <= to_beat {
            let recall = f64::from(found) / events;
            best = Some(Point { threshold: same[0].threshold, rate, recall });
        }
    }
    points.extend(best);
    points
}

/// From the highest down.
pub fn useful_thresholds(
    recordings: &[&Tally],
    class: usize,
    scenario: Scenario,
    totals: &Totals,
) -> Vec<Score> {
    let points = useful_points(recordings, class, scenario, totals);
    points.into_iter().map(|point| point.threshold).collect()
}

/// The changes that give the same counts at these `thresholds`, which descend, with none between them.
pub fn merged(changes: &[Change], thresholds: &[Score]) -> Vec<Change> {
    // Most changes lie between the same two thresholds as the one before.
    let (mut moved, mut between) = (Vec::<Change>::new(), Score::ZERO..Score::ZERO);
    let lowest = thresholds.last().copied();
    for change in changes.iter().filter(|own| lowest.is_some_and(|lowest| own.threshold >= lowest))
    {
        if !between.contains(&change.threshold) {
            let below = thresholds.partition_point(|threshold| *threshold > change.threshold);
            between =
                thresholds[below]..below.checked_sub(1).map_or(Score::ONE, |at| thresholds[at]);
        }
        match moved.last_mut() {
            Some(last) if (last.threshold, last.counter) == (between.start, change.counter) => {
                last.amount += change.amount;
            }
            _ => moved.push(Change { threshold: between.start, ..*change }),
        }
    }
    moved.sort_unstable_by_key(|change| (Reverse(change.threshold), change.counter));
    let runs = moved.chunk_by(|a, b| (a.threshold, a.counter) == (b.threshold, b.counter));
    let sums = runs.map(|run| Change { amount: run.iter().map(|one| one.amount).sum(), ..run[0] });
    sums.filter(|change| change.amount != 0).collect()
}

pub struct ClassCurve {
    pub class: usize,
    /// Each rate up to [`MAX_RATE`] at which the best recall rises, with that recall.
    pub corners: Vec<(f64, f64)>,
    /// Under the corners, as a share of the most that it can be.
    pub area: f64,
    /// About what the area would lose to one more false detection with a high score.
    pub step: f64,
    /// The changes at the useful thresholds, from the highest down, each with its recording's place.
    pub changes: Vec<(usize, Change)>,
    /// Each recording that has true events, with their number and their seconds.
    pub events: Vec<(usize, f32, f32)>,
}

impl ClassCurve {
    pub fn new(recordings: &[&Tally], class: usize, scenario: Scenario, totals: &Totals) -> Self {
        let points = useful_points(recordings, class, scenario, totals);
        let thresholds: Vec<Score> = points.iter().map(|point| point.threshold).collect();
        let (mut changes, mut events) = (Vec::new(), Vec::new());
        for (place, tally) in recordings.iter().enumerate() {
            let Some(own) = tally.of_class(class) else { continue };
            let kept = merged(&own.changes[scenario as usize], &thresholds);
            changes.extend(kept.into_iter().map(|change| (place, change)));
            if own.joined_events > 0 {
                events.push((place, own.joined_events as f32, own.true_seconds as f32));
            }
        }
        changes.sort_by_key(|(_, change)| Reverse(change.threshold));

        let within = points.iter().filter(|point| point.rate <= MAX_RATE);
        let mut corners: Vec<(f64, f64)> = within.map(|point| (point.rate, point.recall)).collect();
        corners.sort_by(|a, b| a.0.total_cmp(&b.0));
        corners.dedup_by(|later, earlier| later.1 <= earlier.1);
        let below = [0.0].into_iter().chain(corners.iter().map(|(_, recall)| *recall));
        let gains = corners.iter().zip(below);
        let area = gains.fold(0.0, |area, ((rate, recall), below)| {
            area + (recall - below) * (1.0 - rate / MAX_RATE)
        });
        let step = area * (totals.rate_of_one_more(class, scenario) / MAX_RATE).min(1.0);
        Self { class, corners, area, step, changes, events }
    }
}
