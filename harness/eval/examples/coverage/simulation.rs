//! Synthetic test sets from known populations, to count how often intervals and tests are wrong.

use chorus_core::{Activation, Logits, Matrix, Probabilities, Seed, Task};
use chorus_eval::{DecisionRule, Estimate, Evaluation, Interval, Metric, Resamples, Truth, holm};
use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

/// The rows from which a population's own figures are taken.
const POPULATION_ROWS: usize = 100_000;

/// Systems that are equally good by construction. One more follows them, with a weaker signal.
const EQUALS: usize = 4;
const WEAKER: f32 = 0.7;

/// Last comes a near copy of the first system, with the second's scores for this share of the groups.
const NEAR_COPY: usize = EQUALS + 1;
const CHANGED_GROUPS: f64 = 0.25;

/// A population of grouped clips, and the size of the test sets drawn from it.
#[derive(Clone, Copy)]
pub struct Case {
    pub task: Task,
    /// How common each class is; for a multi-label task, its chance in percent.
    pub frequencies: &'static [u32],
    /// How many groups of what size a test set has. Each group has one set of labels.
    pub group_sizes: &'static [(usize, usize)],
    /// How far a true class's logit stands above the noise, on average over the classes.
    pub signal: f32,
    /// The share of the noise's variance that a group's clips have in common.
    pub shared: f32,
}

/// The class counts and group sizes of InsectSet32's test split, and a system of accuracy near 0.5.
pub const INSECTS: Case = Case {
    task: Task::Multiclass,
    frequencies: &[
        1, 2, 3, 2, 1, 4, 2, 2, 5, 1, 2, 2, 4, 2, 1, 3, 2, 2, 4, 1, 2, 2, 5, 1, 2, 3, 2, 4, 1, 2,
        2, 1,
    ],
    group_sizes: &[(56, 1), (8, 2)],
    signal: 2.1,
    shared: 0.7,
};

/// Shares of the test sets, for one metric.
#[derive(Default)]
pub struct Outcome {
    pub population: f64,
    /// The interval held the population's figure. A missing interval counts as a miss.
    pub coverage: f64,
    pub width: f64,
    /// The paired interval held the population's difference between a system and a weaker one.
    pub difference_coverage: f64,
    pub difference_width: f64,
    /// That difference had p < 0.05.
    pub power: f64,
    /// A pair of equally good systems had p < 0.05.
    pub false_positives: f64,
    /// The same for a system and its near copy, which disagree on few groups.
    pub false_positives_of_copies: f64,
    /// Any pair of the equally good systems had p < 0.05 after Holm's correction.
    pub false_rankings: f64,
}

impl Outcome {
    /// `level` and `gap` are the population's figure, and its lead over the weaker system's.
    fn of_test_set(systems: &[Estimate], level: f64, gap: f64) -> Self {
        let holds =
            |interval: Interval, value| f64::from((interval.lo..=interval.hi).contains(&value));
        let width = |interval: Interval| (interval.hi - interval.lo).max(0.0);
        let among_equals: Vec<f64> = (0..EQUALS)
            .flat_map(|a| (0..a).map(move |b| systems[a].minus(&systems[b]).p_value))
            .collect();
        let (interval, lead) = (systems[0].interval(), systems[0].minus(&systems[EQUALS]));
        Self {
            population: level,
            coverage: holds(interval, level),
            width: width(interval),
            difference_coverage: holds(lead.interval, gap),
            difference_width: width(lead.interval),
            power: f64::from(lead.p_value < 0.05),
            false_positives: f64::from(among_equals[0] < 0.05),
            false_positives_of_copies: f64::from(
                systems[0].minus(&systems[NEAR_COPY]).p_value < 0.05,
            ),
            false_rankings: f64::from(holm(&among_equals).iter().any(|p_value| *p_value < 0.05)),
        }
    }
}

impl Case {
    pub fn simulate(&self, metrics: &[Metric], trials: usize, seed: Seed) -> Vec<Outcome> {
        let rows: usize = self.group_sizes.iter().map(|(count, size)| count * size).sum();
        let population =
            self.estimates(metrics, POPULATION_ROWS / rows, 0, seed.derive("population"));
        let level = |metric: usize| {
            population[metric][..EQUALS].iter().map(Estimate::value).sum::<f64>() / EQUALS as f64
        };
        let trial = |trial: usize| -> Vec<Outcome> {
            let of_metric = |(metric, systems): (usize, Vec<Estimate>)| {
                let gap = level(metric) - population[metric][EQUALS].value();
                Outcome::of_test_set(&systems, level(metric), gap)
            };
            let estimates = self.estimates(metrics, 1, 1000, seed.nth(trial));
            estimates.into_iter().enumerate().map(of_metric).collect()
        };
        let trials: Vec<_> = (0..trials).into_par_iter().map(trial).collect();
        let outcome = |metric: usize| {
            let mean = |of: fn(&Outcome) -> f64| {
                trials.iter().map(|trial| of(&trial[metric])).sum::<f64>() / trials.len() as f64
            };
            Outcome {
                population: level(metric),
                coverage: mean(|one| one.coverage),
                width: mean(|one| one.width),
                difference_coverage: mean(|one| one.difference_coverage),
                difference_width: mean(|one| one.difference_width),
                power: mean(|one| one.power),
                false_positives: mean(|one| one.false_positives),
                false_positives_of_copies: mean(|one| one.false_positives_of_copies),
                false_rankings: mean(|one| one.false_rankings),
            }
        };
        (0..metrics.len()).map(outcome).collect()
    }

    /// Each metric for each system, on `copies` test sets joined together.
    fn estimates(
        &self,
        metrics: &[Metric],
        copies: usize,
        resamples: usize,
        seed: Seed,
    ) -> Vec<Vec<Estimate>> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.0);
        let classes = self.frequencies.len();
        let (mut groups, mut labels, mut logits) =
            (Vec::new(), Vec::new(), vec![Vec::new(); NEAR_COPY + 1]);
        let sizes = self
            .group_sizes
            .iter()
            .flat_map(|(count, size)| std::iter::repeat_n(*size, count * copies));
        for (group, size) in sizes.enumerate() {
            let present = self.draw_labels(&mut random);
            let of_group = self.draw_noise(&mut random);
            for _ in 0..size {
                let of_clip = self.draw_noise(&mut random);
                for (cell, (of_group, of_clip)) in of_group.iter().zip(of_clip).enumerate() {
                    let (system, class) = (cell / classes, cell % classes);
                    let signal =
                        if present.contains(&class) { self.signal_of(system, class) } else { 0.0 };
                    logits[system].push(self.logit(
                        signal
                            + self.shared.sqrt() * of_group
                            + (1.0 - self.shared).sqrt() * of_clip,
                    ));
                }
                groups.push(group.to_string());
                labels.push(present.clone());
            }
            let copied = &logits[usize::from(random.random_bool(CHANGED_GROUPS))];
            let rows = copied[copied.len() - size * classes..].to_vec();
            logits[NEAR_COPY].extend(rows);
        }
        let rules = DecisionRule { task: self.task, classes, positive: 1, threshold: 0.5 };
        let truth = Truth::new(
            rules,
            labels.iter().map(Vec::as_slice),
            Resamples::new(groups.iter().map(String::as_str), resamples, seed),
        );
        let activation =
            if self.task == Task::Multilabel { Activation::Sigmoid } else { Activation::Softmax };
        let scores: Vec<Probabilities> = logits
            .into_iter()
            .map(|logits| activation.apply(&Logits(Matrix::new(classes, logits))))
            .collect();
        let systems: Vec<_> =
            scores.iter().map(|scores| Evaluation::new(&truth, [scores])).collect();
        metrics
            .iter()
            .map(|metric| systems.iter().map(|system| system.estimate(*metric)).collect())
            .collect()
    }

    fn draw_labels(&self, random: &mut Xoshiro256PlusPlus) -> Vec<usize> {
        match self.task {
            Task::Multilabel => (0..self.frequencies.len())
                .filter(|class| random.random_ratio(self.frequencies[*class], 100))
                .collect(),
            _ => vec![random.sample(
                WeightedIndex::new(self.frequencies).expect("the frequencies are positive"),
            )],
        }
    }

    /// Unit noise for each system and class. Systems share most of it, as real ones share hard clips.
    fn draw_noise(&self, random: &mut Xoshiro256PlusPlus) -> Vec<f32> {
        let mut normal = || random.sample::<f32, _>(StandardNormal);
        let common: Vec<f32> = self.frequencies.iter().map(|_| normal()).collect();
        common.repeat(EQUALS + 1).into_iter().map(|common| 0.8 * common + 0.6 * normal()).collect()
    }

    /// Classes range from half to one and a half times as easy as the average.
    fn signal_of(&self, system: usize, class: usize) -> f32 {
        let ease = 0.5 + class as f32 / (self.frequencies.len() - 1) as f32;
        self.signal * ease * if system == EQUALS { WEAKER } else { 1.0 }
    }

    fn logit(&self, evidence: f32) -> f32 {
        let offset = if self.task == Task::Multilabel { self.signal * 0.8 } else { 0.0 };
        self.signal * (evidence - offset)
    }
}
