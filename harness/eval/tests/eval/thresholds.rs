//! Fitted thresholds on new data, and the regression against `tests/reference/checked.py`.

use chorus_core::{Score, Task};
use chorus_eval::Interval;
use chorus_eval::thresholds::{
    CountChange, Example, Fit, Target, fit, fit_checked, fit_false_alarms, precision_and_recall,
    precision_recall_curve,
};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::{assert_near, matrix, truth};

/// A synthetic class whose logits are normal, so that any threshold's true figures are known.
#[derive(Debug, Clone, Copy)]
struct Population {
    /// How far the true rows' logits lie above the others', in standard deviations.
    separation: f64,
    prevalence: f64,
    rows: usize,
    rows_per_group: usize,
    /// The share of the logits' variance that a group's rows have in common.
    correlation: f64,
}

const PLAIN: Population =
    Population { separation: 3.0, prevalence: 0.1, rows: 600, rows_per_group: 1, correlation: 0.0 };
const POPULATIONS: [Population; 5] = [
    PLAIN,
    Population { rows: 300, ..PLAIN },
    Population { separation: 2.0, rows: 3000, ..PLAIN },
    Population { rows_per_group: 20, correlation: 0.4, ..PLAIN },
    Population { separation: 2.5, rows: 3000, rows_per_group: 100, correlation: 0.2, ..PLAIN },
];

impl Population {
    fn draw(self, rng: &mut Xoshiro256PlusPlus) -> Vec<Example> {
        let mut shared = 0.0;
        let example = |row: usize| {
            if row.is_multiple_of(self.rows_per_group) {
                shared = self.correlation.sqrt() * rng.sample::<f64, _>(StandardNormal);
            }
            let own = (1.0 - self.correlation).sqrt() * rng.sample::<f64, _>(StandardNormal);
            let is_true = rng.random_bool(self.prevalence);
            let logit = self.separation * f64::from(is_true) + shared + own;
            let group = (row / self.rows_per_group) as u32;
            Example { score: Score::from_logit(logit as f32).to_f32(), is_true, group }
        };
        (0..self.rows).map(example).collect()
    }

    fn precision_and_recall(self, threshold: f32) -> [f64; 2] {
        let logit = f64::from(threshold / (1.0 - threshold)).ln();
        let [recall, false_positive_rate] =
            [self.separation, 0.0].map(|mean| Normal::standard().sf(logit - mean));
        let hits = self.prevalence * recall;
        [hits / (hits + (1.0 - self.prevalence) * false_positive_rate), recall]
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The lowest threshold at which the examples themselves show `precision`.
fn lowest_that_passes(mut examples: Vec<Example>, precision: f64) -> Option<f32> {
    examples.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut hits = 0.0;
    let passing = examples.iter().zip(1..).filter(|(example, rank)| {
        hits += f64::from(example.is_true);
        hits >= precision * f64::from(*rank)
    });
    passing.last().map(|(example, _)| example.score)
}

/// `--nocapture` prints the figures.
#[test]
fn a_precision_is_reached_on_new_data_and_its_interval_covers_what_is_reached() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(19);
    for population in POPULATIONS {
        let (mut reached, mut naive, mut covered) = (Vec::new(), Vec::new(), [0.0; 2]);
        for _ in 0..400 {
            let tuning = population.draw(&mut rng);
            let Fit::At(threshold) = fit(&tuning, Target::Precision(0.9)) else { continue };
            let expected = population.precision_and_recall(threshold);
            reached.push(expected[0]);
            let lowest = lowest_that_passes(tuning, 0.9).unwrap();
            naive.push(population.precision_and_recall(lowest)[0]);

            let new = population.draw(&mut rng);
            let labels = Vec::from_iter(new.iter().map(|one| vec![usize::from(one.is_true)]));
            let truth = truth(Task::Binary, 2, &labels, new.iter().map(|one| one.group as usize));
            let scores = matrix(&Vec::from_iter(new.iter().map(|one| vec![0.0, one.score])));
            let figures = precision_and_recall(&truth, &[&scores], 1, threshold);
            for ((figure, expected), covered) in figures.iter().zip(expected).zip(&mut covered) {
                let Interval { lo, hi, .. } = figure.interval();
                *covered += f64::from((lo..=hi).contains(&expected));
            }
        }
        let (fits, reached, naive) = (reached.len(), mean(&reached), mean(&naive));
        let covered = covered.map(|count| count / fits as f64);
        println!(
            "{population:?}: {fits} fits, {reached:.3}, naive {naive:.3}, cover {covered:.3?}"
        );
        assert!(fits >= 360 && (0.9..0.94).contains(&reached), "{population:?}: {reached}");
        assert!(naive < 0.9, "{population:?}: {naive}");
        assert!(covered.iter().all(|share| *share >= 0.93), "{population:?}: {covered:?}");
    }
}

#[test]
fn a_recall_is_reached_on_new_data() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(20);
    for population in POPULATIONS {
        let fitted = |_| fit(&population.draw(&mut rng), Target::Recall(0.9)).threshold();
        let thresholds = (0..300).filter_map(fitted);
        let reached = Vec::from_iter(thresholds.map(|at| population.precision_and_recall(at)[1]));
        assert!((0.9..0.94).contains(&mean(&reached)), "{population:?}: {}", mean(&reached));
    }
}

/// Each example in a group of its own.
fn examples(scored: impl IntoIterator<Item = (f32, bool)>) -> Vec<Example> {
    let example = |((score, is_true), group)| Example { score, is_true, group };
    scored.into_iter().zip(0..).map(example).collect()
}

fn repeated(parts: &[(usize, f32, bool)]) -> Vec<Example> {
    examples(parts.iter().flat_map(|&(count, score, is_true)| vec![(score, is_true); count]))
}

#[test]
fn the_number_said_to_be_needed_is_enough_and_one_fewer_is_not() {
    for (share, needed) in [(0.5, 1), (0.8, 4), (0.9, 9), (0.95, 19), (0.99, 99)] {
        for target in [Target::Precision(share), Target::Recall(share)] {
            let with = |count| fit(&repeated(&[(count, 0.8, true), (50, 0.2, false)]), target);
            assert_eq!((with(needed), with(needed - 1)), (Fit::At(0.5), Fit::TooFew { needed }));
        }
    }
}

#[test]
fn ties_are_never_parted_and_a_score_of_zero_is_never_found() {
    let tied = repeated(&[(30, 1.0, true), (30, 1.0, false), (9, 0.0, true)]);
    assert!(matches!(fit(&tied, Target::Precision(0.9)), Fit::OutOfReach { best } if best < 0.5));
    assert_eq!(fit(&tied, Target::Recall(0.9)), Fit::OutOfReach { best: 0.75 });
    assert_eq!(fit(&tied, Target::Recall(0.7)), Fit::At(1.0));
    let neighbours = repeated(&[(9, 0.7f32.next_up(), true), (9, 0.7, false)]);
    assert_eq!(fit(&neighbours, Target::Precision(0.9)), Fit::At(0.7f32.next_up()));
}

#[test]
fn the_best_f1_is_found_and_lies_on_the_curve() {
    let rows = repeated(&[(4, 0.9, true), (1, 0.8, false), (3, 0.6, true), (9, 0.4, false)]);
    let rows = [rows, repeated(&[(1, 0.3, true)])].concat();
    assert_eq!(fit(&rows, Target::BestF1), Fit::At(0.5));
    let curve = precision_recall_curve(&rows, Some(0.5));
    assert_eq!(curve, [(0.5, 1.0), (7.0 / 8.0, 7.0 / 8.0), (1.0, 8.0 / 18.0)]);
}

#[test]
fn false_alarms_keep_to_their_rate_and_merging_does_not_lower_them() {
    let change = |(group, (score, false_alarms))| CountChange {
        score,
        group,
        false_alarms,
        finds_more: false,
    };
    let changes = || Vec::from_iter((0..).zip([(0.9, 1), (0.7, 1), (0.5, 1)]).map(change));
    let merged = [(0, (0.1, -1)), (1, (0.1, -1))].map(change);
    assert_eq!(fit_false_alarms([changes(), merged.into()].concat(), 1.5, 2.0), Fit::At(0.6));
    assert_eq!(fit_false_alarms(changes(), 0.5, 2.0), Fit::At(0.95));
    assert_eq!(fit_false_alarms(changes(), 0.25, 2.0), Fit::OutOfReach { best: 4.0 });

    // Ten hours, each with 20 false alarms of uniform scores.
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(21);
    let reached = |_| {
        let changes = (0..200).map(|index| change((index / 20, (rng.random(), 1))));
        20.0 * f64::from(1.0 - fit_false_alarms(changes.collect(), 10.0, 1.0).threshold().unwrap())
    };
    let rate = mean(&Vec::from_iter((0..500).map(reached)));
    assert!((0.75..=1.0).contains(&rate), "{rate}");
}

fn checked(is_right: impl Fn(u32) -> bool, groups: u32) -> Vec<Example> {
    let example = |index: u32| Example {
        score: (f64::from(index + 12) / 132.0) as f32,
        is_true: is_right(index),
        group: index % groups,
    };
    (0..120).map(example).collect()
}

#[test]
fn a_checked_sample_gives_the_line_the_threshold_and_the_interval_of_statsmodels() {
    let independent = checked(|index| index * 37 % 100 < index + 5, 120);
    let grouped = checked(|index| index % 8 * 12 < index + 5, 8);
    for (sample, expected) in [
        (independent, [0.628_911, 1.525_719, 0.736_512, 0.642_019, 0.867_937]),
        (grouped, [0.990_916, 1.506_346, 0.690_149, 0.516_354, 0.991_650]),
    ] {
        let fitted = fit_checked(&sample, 0.9);
        let (line, (lo, hi)) = (fitted.regression.unwrap(), fitted.range.unwrap());
        let threshold = fitted.fit.threshold().unwrap();
        let found = [line.intercept, line.slope, threshold.into(), lo.into(), hi.into()];
        for (found, expected) in found.into_iter().zip(expected) {
            assert_near(found, expected, 6e-5, "the regression");
        }
    }
    let separated = fit_checked(&checked(|index| index >= 50, 120), 0.9);
    assert_near(separated.regression.unwrap().slope, 27.510_88, 1e-3, "Firth's slope");
    assert_eq!(separated.fit, Fit::At(0.4858));
}

#[test]
fn a_checked_sample_gives_no_threshold_outside_its_scores() {
    let fitted = |is_right: fn(u32) -> bool| fit_checked(&checked(is_right, 120), 0.9).fit;
    let lowest = Fit::At((12.0f64 / 132.0) as f32);
    assert_eq!((fitted(|_| true), fitted(|index| index != 100)), (lowest, lowest));
    assert_eq!(fitted(|_| false), Fit::OutOfReach { best: 0.0 });
    assert!(matches!(fitted(|index| index % 2 == 1), Fit::OutOfReach { best } if best < 0.6));
    assert_eq!(fit_checked(&checked(|_| true, 1)[..19], 0.9).fit, Fit::TooFew { needed: 20 });
    let mut rounded = checked(|index| index * 37 % 100 < index + 5, 120);
    rounded[119].score = 1.0;
    assert_near(fit_checked(&rounded, 0.9).fit.threshold().unwrap().into(), 0.7365, 1e-3, "with 1");
}

/// Scores are spread evenly, as when a sample is drawn from each bin, and the true line is known.
#[test]
fn a_checked_samples_threshold_has_its_chance_and_its_interval_covers_the_true_one() {
    let chance = |score: f32| (1.0 + (f64::from(1.0 - score) / f64::from(score)).powi(2)).recip();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(22);
    let (mut chances, mut covered) = (Vec::new(), Vec::new());
    for _ in 0..1000 {
        let detection = |_| {
            let score = rng.random_range(0.1..0.99);
            (score, rng.random_bool(chance(score)))
        };
        let fitted = fit_checked(&examples((0..100).map(detection)), 0.9);
        chances.extend(fitted.fit.threshold().map(chance));
        covered.push(f64::from(fitted.range.is_some_and(|(lo, hi)| (lo..=hi).contains(&0.75))));
    }
    let (chance, covered) = (mean(&chances), mean(&covered));
    println!("checked: {} fits, chance {chance:.3}, cover {covered:.3}", chances.len());
    assert!((chance - 0.9).abs() < 0.015 && covered >= 0.93, "{chance}, {covered}");
}
