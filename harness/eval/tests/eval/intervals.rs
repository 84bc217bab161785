//! Intervals and paired tests: their edge cases, and their coverage in a short simulation.

use chorus_core::{Probabilities, Seed, Task};
use chorus_eval::{Estimate, Evaluation, Metric, Resamples};

use crate::simulation::{Case, INSECTS};
use crate::{assert_near, matrix, truth};

fn share(rows: usize, group_size: usize, holds: impl Fn(usize) -> bool) -> Estimate {
    let groups: Vec<String> = (0..rows).map(|row| (row / group_size).to_string()).collect();
    Resamples::new(groups.iter().map(String::as_str), 1000, Seed(3)).share(|row| Some(holds(row)))
}

fn answers(classes: &[usize]) -> Probabilities {
    matrix(
        &classes
            .iter()
            .map(|answer| (0..3).map(|class| f32::from(class == *answer)).collect())
            .collect::<Vec<_>>(),
    )
}

#[test]
fn intervals_and_tests_hold_on_a_small_test_set_with_many_classes() {
    let metrics = [Metric::Accuracy, Metric::MacroF1, Metric::MacroRecall, Metric::MacroAp];
    for (metric, outcome) in metrics.iter().zip(INSECTS.simulate(&metrics, 400, Seed(1))) {
        assert!(
            outcome.coverage >= 0.9 && outcome.difference_coverage >= 0.9,
            "{metric}: {}",
            outcome.coverage
        );
        assert!(
            outcome.false_positives <= 0.07 && outcome.false_rankings <= 0.07,
            "{metric}: {}",
            outcome.false_positives
        );
        // Coverage is easy for an interval that says nothing.
        assert!(
            outcome.width < 0.36 && outcome.power > 0.5,
            "{metric}: width {}, power {}",
            outcome.width,
            outcome.power
        );
    }
}

#[test]
fn figures_that_few_clips_bias_are_covered_too() {
    let weak = Case { signal: 0.9, ..INSECTS }.simulate(&[Metric::MacroAp], 400, Seed(1));
    assert!(weak[0].coverage >= 0.93, "{}", weak[0].coverage);
    let ece = INSECTS.simulate(&[Metric::Ece], 400, Seed(1));
    assert!(ece[0].difference_coverage >= 0.93, "{}", ece[0].difference_coverage);
}

#[test]
fn a_share_of_ungrouped_rows_gets_wilsons_interval() {
    // From scipy.stats.binomtest(k, n).proportion_ci(method="wilson").
    for (right, rows, lo, hi) in
        [(0, 20, 0.0, 0.161_125), (2, 2, 0.342_380, 1.0), (81, 263, 0.255_289, 0.366_210)]
    {
        let interval = share(rows, 1, |row| row < right).interval();
        assert_near(interval.lo, lo, 1e-6, "lo");
        assert_near(interval.hi, hi, 1e-6, "hi");
    }
}

#[test]
fn copies_of_a_clip_in_its_group_add_no_certainty() {
    let (once, tenfold) =
        (share(50, 1, |row| row < 20).interval(), share(500, 10, |row| row < 200).interval());
    assert_near(tenfold.lo, once.lo, 0.01, "lo");
    assert_near(tenfold.hi, once.hi, 0.01, "hi");
    let unrelated = share(500, 10, |row| row % 5 < 2).interval();
    assert!(unrelated.hi - unrelated.lo < (once.hi - once.lo) / 2.0);
}

#[test]
fn one_group_gives_a_value_but_no_interval_or_test() {
    let estimate = share(30, 30, |row| row < 15);
    let (interval, difference) = (estimate.interval(), estimate.minus(&share(30, 30, |_| false)));
    assert_eq!((interval.value, difference.interval.value), (0.5, 0.5));
    assert!(
        [interval.lo, interval.hi, difference.interval.lo, difference.p_value]
            .iter()
            .all(|part| part.is_nan())
    );
}

#[test]
fn pairing_finds_a_small_steady_gain_but_not_a_few_lucky_clips() {
    let right_up_to = |end: usize| share(400, 1, |row| row < end);
    assert!(right_up_to(215).minus(&right_up_to(200)).p_value < 0.001);
    assert!(right_up_to(204).minus(&right_up_to(200)).p_value > 0.05);
    let same = right_up_to(200).minus(&right_up_to(200));
    assert!(same.p_value == 1.0 && same.interval.lo < 0.0 && same.interval.hi > 0.0);
}

#[test]
fn repeats_are_averaged_and_identical_ones_add_no_certainty() {
    let truth = truth(Task::Multiclass, 3, &[0, 0, 1, 1, 2, 2].map(|label| vec![label]), 0..);
    let (clean, noisy) = (answers(&[0, 0, 1, 1, 2, 0]), answers(&[0, 1, 1, 0, 0, 0]));
    let both = Evaluation::new(&truth, [&clean, &noisy]).against(Some(&clean));
    assert_near(both.estimate(Metric::Accuracy).value(), 7.0 / 12.0, 1e-12, "accuracy");
    assert_near(both.estimate(Metric::FlipRate).value(), 3.0 / 12.0, 1e-12, "flip rate");
    assert_near(both.of_class(2, Metric::Precision).value(), 0.5, 1e-12, "precision");
    let accuracy = |repeats| {
        Evaluation::new(&truth, vec![&noisy; repeats]).estimate(Metric::Accuracy).interval()
    };
    assert_near(accuracy(5).hi, accuracy(1).hi, 1e-9, "hi");
}
