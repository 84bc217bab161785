//! How often the true share of changed answers passes its limit, over many draws of the tuning data.

use chorus_core::Activation;
use rayon::prelude::*;

use crate::world::World;

const DRAWS: u64 = 200;
/// The groups that stand for the whole population.
const POPULATION: usize = 20_000;

/// Prints what it finds, for docs/results.md. Returns in how many draws either limit was passed, and
/// in how many it would have been if the boldest rung that seemed safe had not been tested.
fn misses(name: &str, world: &World, groups: usize, max_changed: f64) -> (usize, usize) {
    let population = world.draw(POPULATION / world.rows_in_group.min(4), u64::MAX);
    let (original, no_call) = (world.original_answers(&population), world.no_call());
    let outcome = |seed: u64| {
        let (ladder, judge, passed) = world.tune(groups, max_changed, seed);
        let truth = |rung: usize| {
            let (answers, speedup) = world.run(&ladder, rung, &population);
            let share = |calls_only: bool| {
                let pairs = original.iter().zip(&answers);
                let pairs =
                    pairs.filter(|(before, _)| !calls_only || Some(*before) != no_call.as_ref());
                pairs.clone().filter(|(before, after)| before != after).count() as f64
                    / pairs.count() as f64
            };
            (share(false) > max_changed || share(true) > judge.limit_for_calls, speedup)
        };
        let untested = ladder.candidates.checked_sub(1).is_some_and(|boldest| truth(boldest).0);
        (passed.map_or((false, 1.0), |passed| truth(passed.rung)), untested)
    };
    let outcomes = Vec::from_par_iter((0..DRAWS).into_par_iter().map(outcome));
    let missed = outcomes.iter().filter(|((missed, _), _)| *missed).count();
    let untested = outcomes.iter().filter(|(_, missed)| *missed).count();
    let mut speedups = Vec::from_iter(outcomes.iter().map(|((_, speedup), _)| *speedup));
    speedups.sort_by(f64::total_cmp);
    let median = speedups[speedups.len() / 2];
    println!(
        "{name}: {missed} of {DRAWS} pass a limit; {untested} without the test; median speed-up {median:.2}"
    );
    assert!(median > 1.2, "a bound that is kept by doing nothing shows nothing: {median}");
    (missed, untested)
}

#[track_caller]
fn assert_bound_holds((missed, untested): (usize, usize)) {
    assert!(missed as f64 <= 0.05 * DRAWS as f64, "{missed}");
    assert!(
        untested as f64 > 0.2 * DRAWS as f64,
        "the world is too easy to test anything: {untested}"
    );
}

#[test]
fn with_a_rare_class() {
    let mut world = World::new(Activation::Softmax, 2, 0.9);
    world.strange = 0.01;
    assert_bound_holds(misses("a rare class", &world, 1000, 0.01));
}

#[test]
fn with_balanced_classes_in_groups_that_err_together() {
    let mut world = World::new(Activation::Softmax, 4, 0.25);
    (world.strange, world.rows_in_group) = (0.1, 4);
    assert_bound_holds(misses("groups of four rows", &world, 200, 0.05));
}

#[test]
fn with_several_labels() {
    let mut world = World::new(Activation::Sigmoid, 3, 0.5);
    world.strange = 0.05;
    assert_bound_holds(misses("several labels", &world, 500, 0.02));
}
