//! The search for members, weights and rule settings.
//!
//! Equal weights are hard to beat on a small split, so the search starts there and moves only on
//! evidence. It makes no claim of its own: gains are tested on data that it never saw.

use chorus_core::{Matrix, Probabilities, Seed};
use chorus_eval::{Estimate, Evaluation, Metric, Truth};
use rayon::prelude::*;

use super::moves;
use super::recipe::Recipe;
use super::sample::recipes_per_task;

/// A step must gain one standard error of the paired difference.
const STEP_P: f64 = 0.32;
/// A member must beat its own shuffled scores at this two-sided level.
const SKILL_P: f64 = 0.05;
const MAX_SWEEPS: usize = 3;
/// Bounds the sets of each size that a budget's search extends.
const BEAM: usize = 8;

/// A recipe's scores for the rows of a truth; `None` if it has no meaning.
pub type ScoresOf<'a> = &'a (dyn Fn(&Recipe) -> Option<Probabilities> + Sync);

pub struct Search<'a> {
    pub scores_of: ScoresOf<'a>,
    /// The rows that the search may see.
    pub truth: &'a Truth,
    pub metric: Metric,
    pub seed: Seed,
}

/// A recipe with its figure on the tuning rows.
#[derive(Clone)]
pub struct Tried {
    pub recipe: Recipe,
    pub estimate: Estimate,
}

impl Search<'_> {
    /// The members that do better than chance, at equal weights; all of them if none does.
    pub fn screen(&self, pool: &Recipe) -> Recipe {
        let has_skill = |place: &usize| {
            // Rules that name classes may need other members, and add no skill.
            let alone = single(pool, *place).edited(|spec| spec.rules.clear());
            (self.scores_of)(&alone).is_some_and(|scores| {
                self.beats(
                    &self.estimate(&scores),
                    &self.estimate(&shuffled(&scores, self.seed)),
                    SKILL_P,
                )
            })
        };
        let skilled: Vec<usize> = (0..pool.picks.len()).filter(has_skill).collect();
        let screened = pool.only(skilled).with_equal_weights();
        if self.attempt(screened.clone()).is_some() { screened } else { pool.with_equal_weights() }
    }

    pub fn best_member(&self, pool: &Recipe) -> Option<Tried> {
        self.best((0..pool.picks.len()).map(|place| single(pool, place)).collect())
    }

    /// Sweeps over the members, the average and the rules until no step is worth taking. It never
    /// adds a member, so the result costs no more than `start`.
    pub fn refine(&self, start: Recipe) -> Option<Tried> {
        let mut held = self.attempt(start)?;
        for _ in 0..MAX_SWEEPS {
            let before = held.recipe.clone();
            // All members' steps compete, so that the order in which they are listed does not matter.
            for _ in 0..before.picks.len() {
                let steps =
                    held.recipe.picks.iter().flat_map(|pick| moves::of_member(&held.recipe, *pick));
                if !self.step(steps.collect(), &mut held) {
                    break;
                }
            }
            self.step(moves::of_average(&held.recipe), &mut held);
            for place in (0..before.spec.rules.len()).rev() {
                self.step(moves::of_rule(&held.recipe, place), &mut held);
            }
            if held.recipe == before {
                break;
            }
        }
        Some(held)
    }

    /// The equally weighted sets of members that no cheaper set matches, cheapest first. `clash`
    /// says whether two picks are one member on two engines.
    pub fn frontier(
        &self,
        pool: &Recipe,
        cost: impl Fn(&Recipe) -> f64,
        clash: impl Fn(usize, usize) -> bool,
    ) -> Vec<Tried> {
        let (mut all, mut beam) = (Vec::new(), vec![Vec::new()]);
        while !beam.is_empty() {
            let mut sets: Vec<Vec<usize>> = Vec::new();
            for set in &beam {
                let fits = |place: &usize| {
                    !set.iter().any(|held: &usize| clash(pool.picks[*held], pool.picks[*place]))
                };
                sets.extend(
                    (0..pool.picks.len()).filter(fits).map(|place| [set, &[place][..]].concat()),
                );
            }
            sets.iter_mut().for_each(|set| set.sort_unstable());
            sets.sort_unstable();
            sets.dedup();
            let recipe = |set: Vec<usize>| {
                if let [place] = set[..] { single(pool, place) } else { pool.only(set) }
            };
            let front =
                self.undominated(self.attempt_all(sets.into_iter().map(recipe).collect()), &cost);
            let places = |tried: &Tried| {
                (0..pool.picks.len())
                    .filter(|place| tried.recipe.picks.contains(&pool.picks[*place]))
                    .collect()
            };
            beam =
                front.iter().rev().step_by(front.len().div_ceil(BEAM).max(1)).map(places).collect();
            all.extend(front);
        }
        self.undominated(all, &cost)
    }

    fn undominated(&self, mut tried: Vec<Tried>, cost: &impl Fn(&Recipe) -> f64) -> Vec<Tried> {
        tried.sort_by(|a, b| cost(&a.recipe).total_cmp(&cost(&b.recipe)));
        tried.dedup_by(|dearer, cheaper| {
            self.merit(&dearer.estimate) <= self.merit(&cheaper.estimate)
        });
        tried
    }

    /// Takes the best of the `steps` that are worth taking, if there is one.
    fn step(&self, mut steps: Vec<Recipe>, held: &mut Tried) -> bool {
        steps.retain(|step| *step != held.recipe);
        let worthy = self
            .attempt_all(steps)
            .into_iter()
            .filter(|step| self.beats(&step.estimate, &held.estimate, STEP_P));
        self.first_best(worthy).map(|best| *held = best).is_some()
    }

    fn best(&self, recipes: Vec<Recipe>) -> Option<Tried> {
        self.first_best(self.attempt_all(recipes).into_iter())
    }

    fn first_best(&self, tried: impl Iterator<Item = Tried>) -> Option<Tried> {
        tried.reduce(|best, next| {
            if self.merit(&next.estimate) > self.merit(&best.estimate) { next } else { best }
        })
    }

    fn attempt_all(&self, recipes: Vec<Recipe>) -> Vec<Tried> {
        recipes
            .into_par_iter()
            .with_min_len(recipes_per_task(self.truth))
            .filter_map(|recipe| self.attempt(recipe))
            .collect()
    }

    fn attempt(&self, recipe: Recipe) -> Option<Tried> {
        let estimate = self.estimate(&(self.scores_of)(&recipe)?);
        (!estimate.value().is_nan()).then_some(Tried { recipe, estimate })
    }

    fn estimate(&self, scores: &Probabilities) -> Estimate {
        Evaluation::new(self.truth, [scores]).estimate(self.metric)
    }

    fn merit(&self, estimate: &Estimate) -> f64 {
        self.metric.direction().merit(estimate.value())
    }

    fn beats(&self, one: &Estimate, other: &Estimate, level: f64) -> bool {
        self.merit(one) > self.merit(other) && one.minus(other).p_value < level
    }
}

fn single(pool: &Recipe, place: usize) -> Recipe {
    pool.only([place]).with_equal_weights().unaveraged()
}

/// The same rows in a seeded order, which have a member's confidence and none of its skill.
fn shuffled(scores: &Probabilities, seed: Seed) -> Probabilities {
    let mut order: Vec<usize> = (0..scores.row_count()).collect();
    order.sort_by_cached_key(|row| seed.nth(*row).0);
    Probabilities(Matrix::new(
        scores.column_count(),
        order.into_iter().flat_map(|row| scores.row(row)).copied().collect(),
    ))
}
