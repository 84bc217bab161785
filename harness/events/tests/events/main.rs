//! What the crate promises beside its formulas, which `chorus-eval` checks against sed_eval and
//! sed_scores_eval.

use chorus_core::{Matrix, Probabilities, Score, Span};
use chorus_events::{
    ClassTally, Criteria, OperatingPoint, Outcome, Psds, Reference, Scenario, Tally, Timeline,
    counts_at, drop_unused_thresholds, judge, operating_points,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

fn span(start: f64, end: f64) -> Span {
    Span { start, end }
}

/// One class, in frames of a second.
fn frames(scores: &[f32]) -> Timeline {
    let windows = (0..scores.len()).map(|row| span(row as f64, row as f64 + 1.0)).collect();
    Timeline { windows, scores: Matrix::new(1, scores.to_vec()).into() }
}

fn reference(seconds: f64, events: &[Span]) -> Reference {
    Reference::new([0], [span(0.0, seconds)], events.iter().map(|event| (*event, 0)))
}

fn tally(timeline: &Timeline, reference: &Reference) -> Tally {
    Tally::new(timeline, reference, &Criteria::default(), 0.5, &Scenario::ALL)
}

fn only_class(timeline: &Timeline, reference: &Reference) -> ClassTally {
    tally(timeline, reference).classes.remove(0)
}

/// Three classes, with windows that overlap, leave gaps, or miss each other by less than a millisecond.
fn ragged(rng: &mut Xoshiro256PlusPlus) -> (Timeline, Reference) {
    let (mut windows, mut start) = (Vec::new(), 0.0);
    for _ in 0..rng.random_range(0..60) {
        let length = [0.0004, 1.0, 1.0, 3.0][rng.random_range(0..4)];
        windows.push(span(start, start + length));
        start += length * [0.0, 0.5, 1.0, 1.0, 1.0002, 1.5][rng.random_range(0..6)];
    }
    let mut events = Vec::new();
    for _ in 0..rng.random_range(0..8) {
        let start = rng.random_range(0.0..60.0);
        events.push((span(start, start + rng.random_range(0.5..9.0)), rng.random_range(0..3)));
    }
    let mut scores = Vec::new();
    for (window, class) in windows.iter().flat_map(|window| [0, 1, 2].map(|class| (window, class)))
    {
        let is_true =
            events.iter().any(|(event, own)| *own == class && event.overlap(*window) > 0.0);
        scores.push(f32::from(rng.random_range(0..12u8) + 8 * u8::from(is_true)) / 20.0);
    }
    let reference = Reference::new(0..3, [span(0.0, 20.0), span(21.0, 60.0)], events);
    let timeline = Timeline { windows, scores: Matrix::new(3, scores).into() };
    (timeline, reference.with_unlabelled(&[span(30.0, 31.0)]))
}

fn ragged_set(seed: u64, count: usize) -> Vec<(Timeline, Reference)> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| ragged(&mut rng)).collect()
}

#[test]
fn every_threshold_at_once_gives_the_events_that_each_gives_alone() {
    for (timeline, reference) in ragged_set(1, 200) {
        for class in 0..3 {
            let points = operating_points(&[(&timeline, &reference)], class);
            for threshold in (0..=20u8).map(|step| Score::from(f32::from(step) / 20.0)) {
                let reached = points.iter().rfind(|point| point.threshold >= threshold);
                let expected = counts_at(&timeline, &reference, class, threshold);
                assert_eq!(
                    OperatingPoint { threshold, ..*reached.unwrap_or(&OperatingPoint::default()) },
                    expected
                );
            }
        }
    }
}

#[test]
fn dropping_unused_thresholds_changes_no_figure_of_the_whole_or_of_a_subset() {
    let full: Vec<Tally> = ragged_set(2, 40).iter().map(|(a, b)| tally(a, b)).collect();
    let (mut small, subset) = (full.clone(), Vec::from_iter(5..20));
    drop_unused_thresholds(&mut small, std::slice::from_ref(&subset));
    let size = |tallies: &[Tally]| -> usize {
        tallies
            .iter()
            .flat_map(|tally| &tally.classes)
            .flat_map(|own| &own.changes)
            .map(Vec::len)
            .sum()
    };
    assert!(size(&small) < size(&full));

    let weights: Vec<[u8; 2]> = (0..40).map(|place| [place % 3, 1]).collect();
    for (scenario, places) in Scenario::ALL.into_iter().flat_map(|one| [(one, 0..40), (one, 5..20)])
    {
        let [full, small] =
            [&full, &small].map(|all| Psds::new(&Vec::from_iter(&all[places.clone()]), scenario));
        assert!(full.value() > 0.0 && (full.value() - small.value()).abs() < 1e-12);
        let weights = Vec::from_iter(&weights[places]);
        assert_eq!(full.resampled(&weights).overall, small.resampled(&weights).overall);
    }
}

#[test]
fn a_resample_scores_as_its_recordings_do_when_repeated() {
    let tallies: Vec<Tally> = ragged_set(3, 60).iter().map(|(a, b)| tally(a, b)).collect();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(4);
    let weights: Vec<[u8; 8]> =
        (0..60).map(|_| std::array::from_fn(|_| rng.random_range(0..3))).collect();
    for scenario in Scenario::ALL {
        let resampled =
            Psds::new(&Vec::from_iter(&tallies), scenario).resampled(&Vec::from_iter(&weights));
        for lane in 0..8 {
            let repeated = tallies.iter().zip(&weights);
            let repeated = repeated.flat_map(|(tally, weights)| vec![tally; weights[lane].into()]);
            let exact = Psds::new(&Vec::from_iter(repeated), scenario);
            assert!((f64::from(resampled.overall[lane]) - exact.value()).abs() < 0.003);
            for (own, (_, exact)) in resampled.classes.iter().zip(exact.classes()) {
                assert!((f64::from(own[lane]) - exact).abs() < 0.003);
            }
        }
    }
}

#[test]
fn a_point_label_is_found_by_the_detection_that_holds_it() {
    let timeline = frames(&[0.0, 0.0, 0.9, 0.9, 0.0, 0.9, 0.0, 0.9]);
    // At a detection's start, at a detection's end, and at the recording's end.
    let own = only_class(&timeline, &reference(8.0, &[2.0, 6.0, 8.0].map(|time| span(time, time))));
    assert_eq!((own.found, own.false_alarms), (2, 1));
    assert_eq!((own.events.actual, own.events.hits), (3, 3));
    assert_eq!((own.segments.actual, own.segments.hits), (3, 2));
}

#[test]
fn a_detection_of_an_unlabelled_event_is_neither_right_nor_wrong() {
    let timeline = frames(&[0.9, 0.9, 0.0, 0.9, 0.9, 0.0, 0.9, 0.0]);
    let reference =
        reference(8.0, &[span(3.0, 5.0)]).with_unlabelled(&[span(0.5, 1.0), span(4.0, 4.5)]);
    let own = only_class(&timeline, &reference);
    assert_eq!((own.events.detected, own.events.hits, own.false_alarms), (2, 1, 1));
    assert_eq!(reference.seconds(), 7.0);
    let outcomes = judge(&timeline, &reference, 0.5).into_iter().map(|event| event.outcome);
    assert!(outcomes.eq([Outcome::Found, Outcome::Right, Outcome::FalseAlarm]));
}

#[test]
fn what_lies_outside_the_scored_time_does_not_count() {
    let own = only_class(
        &frames(&[0.0, 0.9, 0.9, 0.0, 0.9]),
        &reference(2.5, &[span(1.0, 9.0), span(4.0, 5.0)]),
    );
    assert_eq!((own.events.actual, own.events.detected, own.events.hits), (1, 1, 1));
}

#[test]
fn a_class_that_is_never_named_scores_zero_and_a_threshold_of_its_own_holds() {
    let (silent, truth) = (frames(&[0.0; 4]), reference(4.0, &[span(0.0, 4.0)]));
    assert_eq!(Psds::new(&[&tally(&silent, &truth)], Scenario::Second).value(), 0.0);

    let mut faint = frames(&[0.3; 4]);
    assert_eq!(only_class(&faint, &truth).found, 0);
    Probabilities::set_thresholds(&mut faint.scores, &[Some(0.3)].into());
    assert_eq!(only_class(&faint, &truth).found, 1);
}
