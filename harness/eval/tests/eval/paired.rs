//! Paired tests against exact ones, and the tests of a whole ranking. `../reference/paired.py` prints
//! the expected p-values.

use chorus_core::{Seed, Task};
use chorus_eval::{Difference, Estimate, Evaluation, Metric, SIGNIFICANCE};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{assert_near, many_systems, matrix, truth};

const METRICS: &str = "accuracy balanced_accuracy precision recall f1 sensitivity specificity macro_precision macro_recall \
    macro_f1 weighted_precision weighted_recall weighted_f1 mcc roc_auc average_precision macro_auc macro_ap log_loss brier ece";

fn metrics() -> impl Iterator<Item = Metric> {
    METRICS.split_whitespace().map(|name| Metric::from_name(name).unwrap())
}

/// Of a detector on negatives and positives in turn, with a repeat for each list of whether it is right.
fn estimate(metric: Metric, group_size: usize, repeats: &[&[bool]]) -> Estimate {
    let labels: Vec<_> = (0..repeats[0].len()).map(|row| vec![row % 2]).collect();
    let truth = truth(Task::Binary, 2, &labels, (0..).map(|row| row / group_size));
    let row = |(row, is_right): (usize, &bool)| match (row % 2 == 1) == *is_right {
        true => vec![0.1, 0.9],
        false => vec![0.9, 0.1],
    };
    let scores = |right: &&[bool]| matrix(&Vec::from_iter(right.iter().enumerate().map(row)));
    Evaluation::new(&truth, &Vec::from_iter(repeats.iter().map(scores))).estimate(metric)
}

/// Two systems, each of which alone is right on so many rows. Both are wrong on 20 more.
fn rivals(rows: usize, wins: usize, losses: usize) -> [Vec<bool>; 2] {
    let right = |wrong: std::ops::Range<usize>| {
        (0..rows).map(|row| !wrong.contains(&row) && row < rows - 20).collect()
    };
    [right(wins..wins + losses), right(0..wins)]
}

fn difference(metric: Metric, group_size: usize, [one, other]: &[Vec<bool>; 2]) -> Difference {
    estimate(metric, group_size, &[one]).minus(&estimate(metric, group_size, &[other]))
}

#[test]
fn few_disagreements_get_mcnemars_exact_test() {
    for (wins, losses, exact) in [
        (1, 0, 1.0),
        (5, 0, 0.0625),
        (6, 0, 0.03125),
        (7, 1, 0.070_312_5),
        (8, 1, 0.039_062_5),
        (10, 3, 0.092_285_156),
        (15, 6, 0.078_353_882),
        (60, 40, 0.056_887_934),
    ] {
        let found = difference(Metric::Accuracy, 1, &rivals(150, wins, losses)).p_value;
        assert_near(found, exact, 1e-8, format!("{wins} to {losses}"));
    }
}

#[test]
fn a_large_lead_has_about_walds_interval() {
    let lead = difference(Metric::Accuracy, 1, &rivals(1000, 520, 20)).interval;
    let margin = 1.96 * ((0.54 - 0.5 * 0.5) / 1000.0_f64).sqrt();
    assert!((lead.lo - (0.5 - margin)).abs() < 0.008 && (lead.hi - (0.5 + margin)).abs() < 0.008);
}

#[test]
fn five_disagreements_support_no_lead_in_any_metric() {
    for metric in metrics() {
        let p_value = difference(metric, 1, &rivals(72, 5, 0)).p_value;
        assert!(p_value > 0.0625 - 1e-9, "{metric}: {p_value}");
        let p_value = difference(metric, 1, &rivals(200, 40, 0)).p_value;
        assert!(p_value < 0.001, "{metric}: {p_value}");
    }
}

#[test]
fn a_group_is_swapped_whole() {
    assert_near(
        difference(Metric::Accuracy, 4, &rivals(400, 20, 0)).p_value,
        0.0625,
        1e-9,
        "equal",
    );
    let (mut one, mut other) = (vec![true; 400], vec![true; 400]);
    for (group, gain) in [4, 4, 4, 4, 3].into_iter().enumerate() {
        other[4 * group..][..gain].fill(false);
    }
    one[399] = false;
    assert_near(difference(Metric::Accuracy, 4, &[one, other]).p_value, 0.0625, 1e-9, "unequal");
}

#[test]
fn repeats_of_five_disagreements_are_still_five() {
    let [one, other] = rivals(72, 5, 0);
    for metric in [Metric::Accuracy, Metric::MacroF1] {
        let [one, other] = [&one, &other].map(|right| estimate(metric, 1, &[&right[..]; 3]));
        assert_near(one.minus(&other).p_value, 0.0625, 1e-9, metric);
    }
}

#[test]
fn an_interval_leaves_out_zero_exactly_when_its_test_is_significant() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
    let mut significant = 0;
    for _ in 0..60 {
        let mut systems = rivals(80, random.random_range(0..20), random.random_range(0..4));
        let group_size = random.random_range(1..4);
        for metric in metrics() {
            let Difference { interval, p_value } = difference(metric, group_size, &systems);
            let leaves_out_zero = interval.lo > 0.0 || interval.hi < 0.0;
            assert_eq!(
                leaves_out_zero,
                p_value < SIGNIFICANCE,
                "{metric}: {interval:?}, {p_value}"
            );
            assert!(interval.lo < interval.value && interval.value < interval.hi, "{metric}");
            significant += usize::from(leaves_out_zero);

            systems.reverse();
            let reversed = difference(metric, group_size, &systems);
            assert_near(reversed.p_value, p_value, 1e-6, metric);
            assert_near(reversed.interval.hi, -interval.lo, 1e-6, metric);
        }
    }
    assert!((100..1000).contains(&significant), "{significant}");
}

#[test]
fn the_best_of_many_is_seldom_ruled_out_and_a_far_weaker_one_mostly_is() {
    let equal = many_systems::simulate(&[0.5; 12], 100, 200, Seed(1));
    assert!(equal.first_ruled_out <= 0.05 && equal.one_left <= 0.05, "{}", equal.first_ruled_out);

    let falling = Vec::from_iter((0..36).map(|place| 0.65 - 0.3 * f64::from(place) / 35.0));
    let shares = many_systems::simulate(&falling, 72, 60, Seed(1));
    assert!(shares.last_ruled_out >= 0.85, "{}", shares.last_ruled_out);
    assert!(shares.last_behind < shares.last_ruled_out - 0.1, "{}", shares.last_behind);
}
