//! The event metrics against sed_eval and sed_scores_eval (see `tests/reference/events.py`), and
//! their intervals.

use std::collections::BTreeMap;

use chorus_core::{Matrix, Seed, Span, Task};
use chorus_eval::{DecisionRule, Evaluation, Metric, Resamples, Truth};
use chorus_events::{Criteria, Reference, Scenario, Tally, Timeline, drop_unused_thresholds};
use serde::Deserialize;

use crate::{assert_near, event_simulation};

#[derive(Deserialize)]
struct Case {
    hop: f64,
    window: f64,
    classes: usize,
    threshold: f32,
    criteria: Criteria,
    recordings: Vec<Recording>,
    /// For each metric, its overall value and then each class's.
    expected: BTreeMap<String, Vec<Option<f64>>>,
}

#[derive(Deserialize)]
struct Recording {
    seconds: f64,
    events: Vec<(f64, f64, usize)>,
    /// In 256ths.
    scores: Vec<f32>,
}

impl Case {
    fn tallies(&self) -> Vec<Tally> {
        let tally = |Recording { seconds, events, scores }: &Recording| {
            let scores = Matrix::new(self.classes, scores.iter().map(|own| own / 256.0).collect());
            let starts = (0..scores.row_count()).map(|row| row as f64 * self.hop);
            let windows = starts.map(|start| Span { start, end: start + self.window }).collect();
            let events = events.iter().map(|&(start, end, class)| (Span { start, end }, class));
            let reference =
                Reference::new(0..self.classes, [Span { start: 0.0, end: *seconds }], events);
            let timeline = Timeline { windows, scores: scores.into() };
            Tally::new(&timeline, &reference, &self.criteria, self.threshold, &Scenario::ALL)
        };
        self.recordings.iter().map(tally).collect()
    }
}

/// `EVENT_CASES` can name a larger file from the same script.
fn cases() -> Vec<Case> {
    let text = std::env::var("EVENT_CASES").map_or_else(
        |_| include_str!("../reference/events.jsonl").to_owned(),
        |path| std::fs::read_to_string(path).unwrap(),
    );
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each recording is a group, and has one row.
fn truth_of(recordings: usize) -> Truth {
    let names: Vec<String> = (0..recordings).map(|place| place.to_string()).collect();
    let groups = || names.iter().map(String::as_str);
    let rules = DecisionRule { task: Task::Multilabel, classes: 1, positive: 0, threshold: 0.5 };
    let resamples = Resamples::with_recordings(groups(), groups(), 200, Seed(7));
    Truth::new(rules, groups().map(|_| &[][..]), resamples)
}

#[test]
fn event_metrics_equal_those_of_sed_eval_and_sed_scores_eval() {
    let mut compared = 0;
    for (seed, case) in cases().iter().enumerate() {
        let (truth, mut tallies) = (truth_of(case.recordings.len()), case.tallies());
        drop_unused_thresholds(&mut tallies, &[]);
        let evaluation = Evaluation::new(&truth, []).with_events([&tallies[..]]);
        for (name, values) in &case.expected {
            let metric = Metric::from_name(name).unwrap();
            let by_class = (0..case.classes).map(|class| evaluation.of_class(class, metric));
            for (ours, theirs) in
                [evaluation.estimate(metric)].into_iter().chain(by_class).zip(values)
            {
                let (ours, what) = (ours.value(), format!("{name} in case {seed}"));
                match theirs {
                    Some(theirs) => assert_near(ours, *theirs, 1e-6, what),
                    // sed_eval has no precision or F1 without a detection, where Chorus gives 0.
                    None if name.ends_with("precision") || name.ends_with("f1") => {
                        assert!(ours == 0.0 || ours.is_nan(), "{what}: {ours}")
                    }
                    None => assert!(ours.is_nan(), "{what}: {ours}"),
                }
                compared += usize::from(theirs.is_some());
            }
        }
    }
    assert!(compared > 800, "{compared}");
}

#[test]
fn a_slice_scores_as_its_recordings_do_alone() {
    let case = cases().into_iter().max_by_key(|case| case.recordings.len()).unwrap();
    let (count, tallies) = (case.recordings.len(), case.tallies());
    let (slices, alone) = (truth_of(count).split_by(|place| place % count >= 3), truth_of(3));
    for name in case.expected.keys() {
        let value = |truth, tallies| {
            let evaluation = Evaluation::new(truth, []).with_events([tallies]);
            evaluation.estimate(Metric::from_name(name).unwrap()).value()
        };
        assert_near(value(&slices[0].1, &tallies[..]), value(&alone, &tallies[..3]), 1e-12, name);
    }
}

#[test]
fn recordings_leave_the_draws_of_the_rows_as_they_are() {
    let rows = ["a", "b", "c", "d", "e"];
    let interval = |resamples: Resamples| resamples.share(|row| Some(row < 2)).interval();
    assert_eq!(
        interval(Resamples::with_recordings(rows, ["a", "without rows", "e"], 500, Seed(1))),
        interval(Resamples::new(rows, 500, Seed(1)))
    );
}

#[test]
fn no_false_alarm_in_ten_hours_allows_the_rate_that_a_poisson_count_does() {
    let names: Vec<String> = (0..1000).map(|place| place.to_string()).collect();
    let resamples = Resamples::new(names.iter().map(String::as_str), 500, Seed(1));
    let interval = resamples.rate(|_| (0.0, 0.01)).interval();
    assert_eq!((interval.value, interval.lo), (0.0, 0.0));
    assert_near(interval.hi, -0.025f64.ln() / 10.0, 0.005, "the upper end");
}

#[test]
fn event_intervals_cover_the_truth() {
    let case = event_simulation::Case {
        sites: 30,
        recordings_per_site: 1,
        seconds: 20.0,
        events: &[0.8, 1.2],
        signal: 4.5,
        site_effect: 1.0,
    };
    let metrics = [Metric::EventF1, Metric::SegmentF1, Metric::FalseAlarmsPerHour, Metric::Psds1];
    for (metric, outcome) in metrics.iter().zip(case.simulate(&metrics, 900, 200, Seed(3))) {
        // With 200 trials, a coverage of 95% is measured as less than 90% once in a thousand times.
        let lowest = outcome.coverage.min(outcome.class_coverage).min(outcome.difference_coverage);
        assert!(lowest >= 0.9 && outcome.false_positives <= 0.1, "{metric}: {outcome:?}");
    }
}
