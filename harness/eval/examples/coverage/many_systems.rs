//! Synthetic rankings of many systems, to count how often the best is ruled out, and the worst kept.

use chorus_core::Seed;
use chorus_eval::{Comparisons, Direction, Estimate, Resamples, SIGNIFICANCE, holm};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

/// The chance that a clip is as hard for a system as it is for most.
const SHARED: f64 = 0.5;

/// Shares of the test sets.
pub struct Shares {
    /// The first system, which no other is better than, was ruled out as the best.
    pub first_ruled_out: f64,
    /// All but one were ruled out.
    pub one_left: f64,
    pub last_ruled_out: f64,
    /// Some lead over the last system was supported after Holm's correction for all pairs.
    pub last_behind: f64,
}

/// `accuracies` are the systems' in the population, from the highest down.
pub fn simulate(accuracies: &[f64], clips: usize, trials: usize, seed: Seed) -> Shares {
    let outcomes: Vec<[bool; 4]> =
        (0..trials).into_par_iter().map(|trial| rank(accuracies, clips, seed.nth(trial))).collect();
    let [first_ruled_out, one_left, last_ruled_out, last_behind] = std::array::from_fn(|event| {
        outcomes.iter().filter(|outcome| outcome[event]).count() as f64 / trials as f64
    });
    Shares { first_ruled_out, one_left, last_ruled_out, last_behind }
}

/// Whether each event of [`Shares`] happens on one test set.
fn rank(accuracies: &[f64], clips: usize, seed: Seed) -> [bool; 4] {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.0);
    let names: Vec<String> = (0..clips).map(|clip| clip.to_string()).collect();
    let resamples = Resamples::new(names.iter().map(String::as_str), 1000, seed);
    let hardness: Vec<f64> = (0..clips).map(|_| random.random()).collect();
    let estimate = |accuracy: &f64| {
        let own = |common: &f64| if random.random_bool(SHARED) { *common } else { random.random() };
        let hardness: Vec<f64> = hardness.iter().map(own).collect();
        resamples.share(|clip| Some(hardness[clip] < *accuracy))
    };
    let estimates: Vec<Estimate> = accuracies.iter().map(estimate).collect();

    let mut order: Vec<usize> = (0..estimates.len()).collect();
    order.sort_by(|a, b| estimates[*b].value().total_cmp(&estimates[*a].value()));
    let ranking: Vec<&Estimate> = order.iter().map(|system| &estimates[*system]).collect();
    let Comparisons { pairs, differences, p_best } =
        Comparisons::of(&ranking, Direction::HigherIsBetter);

    let places = (0..order.len()).filter(|place| p_best[*place] < SIGNIFICANCE);
    let ruled_out: Vec<usize> = places.map(|place| order[place]).collect();
    let last = order.len() - 1;
    let adjusted = holm(&Vec::from_iter(differences.iter().map(|difference| difference.p_value)));
    let last_behind = (pairs.iter().zip(adjusted))
        .any(|((_, behind), p_value)| order[*behind] == last && p_value < SIGNIFICANCE);
    [ruled_out.contains(&0), ruled_out.len() == last, ruled_out.contains(&last), last_behind]
}
