//! Expected values are from `tests/reference/bounds.py`.

use chorus_core::Seed;
use chorus_optimize::{Division, Judge, Tally, divide};

fn single_rows(changed: usize, rows: usize) -> Tally {
    (0..rows).map(|row| (1, usize::from(row < changed))).collect()
}

#[test]
fn with_one_row_in_each_group_it_is_clopper_and_pearsons() {
    for (changed, rows, expected) in [
        (0, 299, 0.009969147),
        (1, 500, 0.009452282),
        (3, 789, 0.009797626),
        (25, 400, 0.08620109),
        (40, 20000, 0.002602683),
    ] {
        let bound = single_rows(changed, rows).upper_bound();
        assert!((bound / expected - 1.0).abs() < 1e-4, "{changed} of {rows}: {bound}");
    }
    assert_eq!(single_rows(0, 10).groups_needed(0.01), 299);
}

#[test]
fn unequal_groups_get_the_bound_that_sampling_their_weights_gives() {
    let groups = [vec![(1, 0); 30], vec![(5, 0); 20], vec![(5, 2); 2], vec![(12, 1)]].concat();
    let bound = Tally::from_iter(groups).upper_bound();
    assert!((bound - 0.2266).abs() < 5e-4, "{bound}");
}

#[test]
fn more_rows_in_the_same_groups_are_no_more_evidence() {
    let of_fifty: Tally = (0..100).map(|_| (50, 0)).collect();
    assert!((of_fifty.tightest_bound() - single_rows(0, 100).tightest_bound()).abs() < 1e-9);
}

#[test]
fn as_many_groups_as_were_said_to_be_needed_are_enough() {
    for (rows, limit) in [(1, 0.01), (1, 0.05), (30, 0.01), (7, 0.2)] {
        let division = |count: usize, limit| {
            let names = Vec::from_iter((0..count).map(|group| group.to_string()));
            divide(&Vec::from_iter(names.iter().map(|name| (name.as_str(), rows))), limit, Seed(1))
        };
        let Division::TooFew { needed, .. } = division(10, limit) else { panic!("{rows} {limit}") };
        assert!(matches!(division(needed, limit), Division::Parts { .. }), "{rows} {limit}");
        let Division::TooFew { tightest_bound, .. } = division(needed - 1, limit) else { panic!() };
        assert!(matches!(division(needed - 1, tightest_bound), Division::Parts { .. }));
    }
}

#[test]
fn one_lost_call_ends_the_climb_although_few_rows_have_changed() {
    let original = Vec::from_iter((0..2000).map(|row| vec![usize::from(row < 50)]));
    let rows = original.iter().cloned().enumerate().collect();
    let judge = Judge::new(rows, Some(&vec![0]), 0.01);
    assert!((judge.limit_for_calls - (1.0 - 0.05_f64.powf(1.0 / 50.0))).abs() < 1e-9);
    // Rung 1 adds a call, rung 2 loses one, and rung 3 would pass again.
    let answers_at = |rung: usize| {
        let mut answers = original.clone();
        match rung {
            1 => answers[100] = vec![1],
            2 => answers[0] = vec![0],
            _ => {}
        }
        answers
    };
    let passed = judge.climb(4, answers_at).unwrap();
    assert_eq!(
        (passed.rung, passed.changes.all.changed(), passed.changes.calls.changed()),
        (1, 1, 0)
    );
}
