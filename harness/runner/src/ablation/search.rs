//! The search for members, weights and rule settings.
//!
//! Equal weights are hard to beat on a small split, so the search starts there and moves only on
//! evidence. Its result is not trusted as it is: gains are tested on data that it never saw.

use chorus_core::Seed;
use chorus_eval::{Estimate, Metric, Truth};
use rayon::prelude::*;

use super::answers::Answers;
use super::config::EnsembleConfig;
use super::moves;
use super::split::configs_per_task;

/// A step is taken only if it gains about one standard error of the paired difference.
const STEP_P: f64 = 0.32;
/// A member must beat its own shuffled scores at this two-sided level.
const SKILL_P: f64 = 0.05;
const MAX_SWEEPS: usize = 3;
/// Each member that greedy selection adds costs a trial of all the others.
const MAX_GREEDY_MEMBERS: usize = 8;
/// The beam width: the most sets of one size that the search under a budget extends.
const BEAM_WIDTH: usize = 8;

/// Gives an ensemble's scores for all tuning rows; `None` if the ensemble is invalid.
pub type ScoresOf<'a> = &'a (dyn Fn(&EnsembleConfig) -> Option<Answers> + Sync);

pub struct Search<'a> {
    pub scores_of: ScoresOf<'a>,
    /// The rows that the search may see.
    pub truth: &'a Truth,
    pub metric: Metric,
    pub seed: Seed,
}

/// An ensemble with its figure on the tuning rows.
#[derive(Clone)]
pub struct Attempt {
    pub config: EnsembleConfig,
    pub estimate: Estimate,
}

impl Search<'_> {
    /// The members that do better than chance, at equal weights; all of them if none does.
    pub fn screen(&self, full: &EnsembleConfig) -> EnsembleConfig {
        let has_skill = |place: &usize| {
            (self.scores_of)(&without_rules(full, *place)).is_some_and(|scores| {
                self.beats(
                    &self.estimate(&scores),
                    &self.estimate(&scores.shuffled(self.seed)),
                    SKILL_P,
                )
            })
        };
        let skilled: Vec<usize> = (0..full.picks.len()).filter(has_skill).collect();
        let screened = full.only(skilled).with_equal_weights();
        if self.evaluate(screened.clone()).is_some() { screened } else { full.with_equal_weights() }
    }

    pub fn best_member(&self, full: &EnsembleConfig) -> Option<Attempt> {
        self.best((0..full.picks.len()).map(|place| single(full, place)).collect())
    }

    /// The screened members, or fewer of them if that is a step worth taking. Among many members, to
    /// drop any one gains too little to show, so whole sets are tried: the best k, and those that
    /// greedy selection passes through.
    pub fn select(&self, full: &EnsembleConfig) -> EnsembleConfig {
        let screened = self.screen(full);
        let Some(mut current) = self.evaluate(screened.clone()) else { return screened };
        let ranked = self.ranked_members(&screened);
        let best_k = (1..ranked.len()).map(|count| set_of(&screened, ranked[..count].to_vec()));
        self.step(best_k.collect(), &mut current);
        // Greedy selection fits more of the tuning rows' noise, so it has to beat the best k too.
        self.step(self.greedy_sets(&screened, ranked), &mut current);
        current.config
    }

    /// The members' places, from the best alone to the worst.
    fn ranked_members(&self, full: &EnsembleConfig) -> Vec<usize> {
        let alone = (0..full.picks.len()).map(|place| without_rules(full, place));
        let mut attempts = self.evaluate_all(alone.collect());
        attempts.sort_by(|a, b| self.merit(&b.estimate).total_cmp(&self.merit(&a.estimate)));
        let place = |attempt: &Attempt| {
            full.picks.iter().position(|pick| [*pick] == attempt.config.picks[..])
        };
        attempts.iter().filter_map(place).collect()
    }

    /// The best member with its best partner, and then with whichever gains most, while any gains.
    fn greedy_sets(&self, full: &EnsembleConfig, mut others: Vec<usize>) -> Vec<EnsembleConfig> {
        let mut chosen: Vec<usize> = others.drain(..others.len().min(1)).collect();
        let (mut sets, mut highest) = (Vec::new(), f64::NEG_INFINITY);
        while chosen.len() < MAX_GREEDY_MEMBERS {
            let larger = others.iter().map(|place| set_of(full, [&chosen, &[*place][..]].concat()));
            let best = self.best(larger.collect());
            let Some(best) = best.filter(|best| self.merit(&best.estimate) > highest) else {
                break;
            };
            highest = self.merit(&best.estimate);
            chosen.extend(
                others.extract_if(.., |place| best.config.picks.contains(&full.picks[*place])),
            );
            sets.push(best.config);
        }
        sets
    }

    /// Sweeps over the members, the average and the rules until no step is worth taking. It never
    /// adds a member, so the result costs no more than `start`.
    pub fn refine(&self, start: EnsembleConfig) -> Option<Attempt> {
        let mut current = self.evaluate(start)?;
        for _ in 0..MAX_SWEEPS {
            let before = current.config.clone();
            // All members' steps compete, so that the order in which they are listed does not matter.
            for _ in 0..before.picks.len() {
                let steps = current
                    .config
                    .picks
                    .iter()
                    .flat_map(|pick| moves::of_member(&current.config, *pick));
                if !self.step(steps.collect(), &mut current) {
                    break;
                }
            }
            self.step(moves::of_average(&current.config), &mut current);
            for place in (0..before.spec.rules.len()).rev() {
                self.step(moves::of_rule(&current.config, place), &mut current);
            }
            if current.config == before {
                break;
            }
        }
        Some(current)
    }

    /// The Pareto front of cost and score among equally weighted sets, cheapest first. `clash`
    /// tells whether two picks are one member on two engines.
    pub fn frontier(
        &self,
        full: &EnsembleConfig,
        cost: impl Fn(&EnsembleConfig) -> f64,
        clash: impl Fn(usize, usize) -> bool,
    ) -> Vec<Attempt> {
        let (mut all, mut beam) = (Vec::new(), vec![Vec::new()]);
        while !beam.is_empty() {
            let mut sets: Vec<Vec<usize>> = Vec::new();
            for set in &beam {
                let fits = |place: &usize| {
                    !set.iter()
                        .any(|current: &usize| clash(full.picks[*current], full.picks[*place]))
                };
                sets.extend(
                    (0..full.picks.len()).filter(fits).map(|place| [set, &[place][..]].concat()),
                );
            }
            sets.iter_mut().for_each(|set| set.sort_unstable());
            sets.sort_unstable();
            sets.dedup();
            let config = |set: Vec<usize>| set_of(full, set);
            let front =
                self.undominated(self.evaluate_all(sets.into_iter().map(config).collect()), &cost);
            let places = |attempt: &Attempt| {
                (0..full.picks.len())
                    .filter(|place| attempt.config.picks.contains(&full.picks[*place]))
                    .collect()
            };
            beam = front
                .iter()
                .rev()
                .step_by(front.len().div_ceil(BEAM_WIDTH).max(1))
                .map(places)
                .collect();
            all.extend(front);
        }
        self.undominated(all, &cost)
    }

    /// A `frontier` with those of the `rivals` that nothing cheaper matches.
    pub fn with_rivals(
        &self,
        mut frontier: Vec<Attempt>,
        rivals: Vec<EnsembleConfig>,
        cost: impl Fn(&EnsembleConfig) -> f64,
    ) -> Vec<Attempt> {
        frontier.extend(self.evaluate_all(rivals));
        self.undominated(frontier, &cost)
    }

    fn undominated(
        &self,
        mut attempt: Vec<Attempt>,
        cost: &impl Fn(&EnsembleConfig) -> f64,
    ) -> Vec<Attempt> {
        attempt.sort_by(|a, b| cost(&a.config).total_cmp(&cost(&b.config)));
        attempt.dedup_by(|dearer, cheaper| {
            self.merit(&dearer.estimate) <= self.merit(&cheaper.estimate)
        });
        attempt
    }

    /// Takes the best of the `steps` that are worth taking, if there is one.
    fn step(&self, mut steps: Vec<EnsembleConfig>, current: &mut Attempt) -> bool {
        steps.retain(|step| *step != current.config);
        let worthy = self
            .evaluate_all(steps)
            .into_iter()
            .filter(|step| self.beats(&step.estimate, &current.estimate, STEP_P));
        self.first_best(worthy).map(|best| *current = best).is_some()
    }

    fn best(&self, configs: Vec<EnsembleConfig>) -> Option<Attempt> {
        self.first_best(self.evaluate_all(configs).into_iter())
    }

    fn first_best(&self, attempt: impl Iterator<Item = Attempt>) -> Option<Attempt> {
        attempt.reduce(|best, next| {
            if self.merit(&next.estimate) > self.merit(&best.estimate) { next } else { best }
        })
    }

    fn evaluate_all(&self, configs: Vec<EnsembleConfig>) -> Vec<Attempt> {
        configs
            .into_par_iter()
            .with_min_len(configs_per_task(self.truth))
            .filter_map(|config| self.evaluate(config))
            .collect()
    }

    fn evaluate(&self, config: EnsembleConfig) -> Option<Attempt> {
        let estimate = self.estimate(&(self.scores_of)(&config)?);
        (!estimate.value().is_nan()).then_some(Attempt { config, estimate })
    }

    fn estimate(&self, answers: &Answers) -> Estimate {
        answers.estimates(self.truth, &[self.metric]).remove(0)
    }

    fn merit(&self, estimate: &Estimate) -> f64 {
        self.metric.direction().merit(estimate.value())
    }

    fn beats(&self, one: &Estimate, other: &Estimate, level: f64) -> bool {
        self.merit(one) > self.merit(other) && one.minus(other).p_value < level
    }
}

fn single(full: &EnsembleConfig, place: usize) -> EnsembleConfig {
    full.only([place]).with_equal_weights().with_plain_average()
}

/// Rules that name classes may need other members, and add no skill.
fn without_rules(full: &EnsembleConfig, place: usize) -> EnsembleConfig {
    single(full, place).edited(|spec| spec.rules.clear())
}

/// The members at these places, in the order in which they are listed.
fn set_of(full: &EnsembleConfig, mut places: Vec<usize>) -> EnsembleConfig {
    places.sort_unstable();
    if let [place] = places[..] { single(full, place) } else { full.only(places) }
}
