//! Synthetic detectors on synthetic sites, whose true figures are known.
//!
//! A large population of sites is scored once. Each trial draws some of them, and asks whether
//! their intervals hold the population's figures.

use chorus_core::{Probabilities, Score, Seed, Span, Task};
use chorus_eval::{DecisionRule, Estimate, Evaluation, Interval, Metric, Resamples, Truth};
use chorus_events::{Criteria, Reference, Scenario, Tally, Timeline};
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Poisson, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

const FRAME_SECONDS: f64 = 0.25;
/// Two systems of equal skill, and a weaker one.
const SKILLS: [f64; 3] = [1.0, 1.0, 0.8];

pub struct Case {
    /// The groups in a trial.
    pub sites: usize,
    pub recordings_per_site: usize,
    pub seconds: f64,
    /// Each class's mean number of events in a recording.
    pub events: &'static [f64],
    /// How far an event lifts a logit.
    pub signal: f64,
    /// How much sites differ, in their noise, their events and how clear those are.
    pub site_effect: f64,
}

/// Shares of the trials, for one metric.
#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    pub population: f64,
    pub coverage: f64,
    /// For the first class alone.
    pub class_coverage: f64,
    pub difference_coverage: f64,
    /// How often the paired test tells two systems of equal skill apart.
    pub false_positives: f64,
}

fn normal(rng: &mut Xoshiro256PlusPlus) -> f64 {
    StandardNormal.sample(rng)
}

impl Case {
    /// For each of a site's recordings, each system's tally.
    fn site(&self, seed: Seed) -> Vec<[Tally; 3]> {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed.0);
        let (classes, frames) = (self.events.len(), (self.seconds / FRAME_SECONDS) as usize);
        let [noise, clarity, activity] =
            [0.4, 0.8, 0.6].map(|own| own * self.site_effect * normal(rng));
        let time = |frame: usize| frame as f64 * FRAME_SECONDS;
        let windows: Vec<Span> =
            (0..frames).map(|frame| Span { start: time(frame), end: time(frame + 1) }).collect();
        let recording = |_| {
            let (mut events, mut lifts) = (Vec::new(), vec![0f64; frames * classes]);
            for (class, mean) in self.events.iter().enumerate() {
                for _ in 0..Poisson::new(mean * activity.exp()).unwrap().sample(rng) as usize {
                    let first = rng.random_range(0..frames - 2);
                    let end = frames.min(first + rng.random_range(2..14));
                    events.push((Span { start: time(first), end: time(end) }, class));
                    let heard =
                        if rng.random_bool(0.93) { class } else { rng.random_range(0..classes) };
                    let lift = self.signal + clarity + normal(rng);
                    (first..end).for_each(|frame| lifts[frame * classes + heard] = lift);
                }
            }
            let reference =
                Reference::new(0..classes, [Span { start: 0.0, end: self.seconds }], events);
            SKILLS.map(|skill| {
                let mut drifts = vec![0.0; classes];
                let scores = lifts.iter().enumerate().map(|(place, lift)| {
                    let drift = &mut drifts[place % classes];
                    *drift = 0.7 * *drift + 0.7 * normal(rng);
                    Score::from_logit((skill * lift + *drift + noise - 3.2) as f32)
                });
                let scores = Probabilities::new(classes, scores.collect());
                let timeline = Timeline { windows: windows.clone(), scores };
                Tally::new(&timeline, &reference, &Criteria::default(), 0.5, &Scenario::ALL)
            })
        };
        (0..self.recordings_per_site).map(recording).collect()
    }

    /// For each metric: each system's estimate, and then the first system's for the first class.
    fn estimates(
        &self,
        sites: &[&Vec<[Tally; 3]>],
        metrics: &[Metric],
        resamples: usize,
        seed: Seed,
    ) -> Vec<[Estimate; 4]> {
        let names: Vec<String> = (0..sites.len() * self.recordings_per_site)
            .map(|recording| (recording / self.recordings_per_site).to_string())
            .collect();
        let groups = || names.iter().map(String::as_str);
        let rules =
            DecisionRule { task: Task::Multilabel, classes: 0, positive: 0, threshold: 0.5 };
        let resamples = Resamples::with_recordings(groups(), groups(), resamples, seed);
        let truth = Truth::new(rules, groups().map(|_| &[][..]), resamples);
        let recordings = || sites.iter().copied().flatten();
        let tallies =
            [0, 1, 2].map(|system| Vec::from_iter(recordings().map(|all| all[system].clone())));
        let [first, equal, weaker] =
            tallies.each_ref().map(|own| Evaluation::new(&truth, []).with_events([&own[..]]));
        let of_metric = |&metric: &Metric| {
            let [a, b, c] = [&first, &equal, &weaker].map(|system| system.estimate(metric));
            [a, b, c, first.of_class(0, metric)]
        };
        metrics.iter().map(of_metric).collect()
    }

    pub fn simulate(
        &self,
        metrics: &[Metric],
        population: usize,
        trials: usize,
        seed: Seed,
    ) -> Vec<Outcome> {
        let sites: Vec<_> =
            (0..population).into_par_iter().map(|site| self.site(seed.nth(site))).collect();
        let truths = self.estimates(&Vec::from_iter(&sites), metrics, 0, seed);
        let trial = |trial: usize| {
            let seed = seed.derive("trials").nth(trial);
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed.0);
            let drawn = (0..self.sites).map(|_| &sites[rng.random_range(0..population)]);
            let estimates = self.estimates(&Vec::from_iter(drawn), metrics, 256, seed);
            let judge =
                |([first, equal, weaker, class], truth): (&[Estimate; 4], &[Estimate; 4])| {
                    // A figure without an interval claims nothing, and is not counted.
                    let holds = |Interval { lo, hi, .. }, value| {
                        (!f64::is_nan(lo)).then_some(lo <= value && value <= hi)
                    };
                    [
                        holds(first.interval(), truth[0].value()),
                        holds(class.interval(), truth[3].value()),
                        holds(first.minus(weaker).interval, truth[0].value() - truth[2].value()),
                        Some(first.minus(equal).p_value < 0.05),
                    ]
                };
            estimates.iter().zip(&truths).map(judge).collect::<Vec<_>>()
        };
        let results: Vec<_> = (0..trials).into_par_iter().map(trial).collect();
        let outcome = |(place, truth): (usize, &[Estimate; 4])| {
            let [coverage, class_coverage, difference_coverage, false_positives] = [0, 1, 2, 3]
                .map(|check| {
                    let made = || results.iter().filter_map(|trial| trial[place][check]);
                    made().filter(|holds| *holds).count() as f64 / made().count() as f64
                });
            let population = truth[0].value();
            Outcome { population, coverage, class_coverage, difference_coverage, false_positives }
        };
        truths.iter().enumerate().map(outcome).collect()
    }
}
