//! Families of paired tests. Within a family, the chance that any test supports a difference which
//! is not there is at most 5%.

use chorus_eval::{Difference, Direction, Estimate, SIGNIFICANCE, holm};
use chorus_record::PairedTest;
use rayon::prelude::*;

/// In a family of more pairs, only each ranking's best is tested against the others.
const MAX_PAIRS: usize = 20_000;

/// Treats the differences as one family of tests, with Holm's correction.
pub fn paired_tests(differences: Vec<Difference>) -> Vec<PairedTest> {
    let test = |Difference { interval, p_value }| PairedTest {
        difference: interval,
        p_value,
        ..PairedTest::default()
    };
    let mut tests: Vec<PairedTest> = differences.into_iter().map(test).collect();
    correct_together(tests.iter_mut().collect());
    tests
}

/// Makes one family of these tests, whatever they were corrected for before.
pub fn correct_together(tests: Vec<&mut PairedTest>) {
    let adjusted = holm(&Vec::from_iter(tests.iter().map(|test| test.p_value)));
    for (test, p_adjusted) in tests.into_iter().zip(adjusted) {
        (test.p_adjusted, test.supported) = (p_adjusted, p_adjusted < SIGNIFICANCE);
    }
}

/// Leaves out what has no figure, and puts the best first.
pub(super) fn best_first<T>(ranking: &mut Vec<(T, &Estimate)>, direction: Direction) {
    ranking.retain(|(_, estimate)| !estimate.value().is_nan());
    let merit = |estimate: &Estimate| direction.merit(estimate.value());
    ranking.sort_by(|a, b| merit(b.1).total_cmp(&merit(a.1)));
}

/// Tests the pairs within each ranking, all as one family. The better of a pair comes first.
pub(super) fn test_rankings<T: Copy + Sync>(
    mut rankings: Vec<Vec<(T, &Estimate)>>,
    direction: Direction,
) -> Vec<(T, T, PairedTest)> {
    rankings.iter_mut().for_each(|ranking| best_first(ranking, direction));
    let family: usize =
        rankings.iter().map(|all| all.len() * all.len().saturating_sub(1) / 2).sum();
    let leaders = if family > MAX_PAIRS { 1 } else { usize::MAX };
    let mut pairs = Vec::new();
    for ranking in &rankings {
        for (place, ahead) in ranking.iter().enumerate().take(leaders) {
            pairs.extend(ranking[place + 1..].iter().map(|behind| (ahead, behind)));
        }
    }
    let mut differences: Vec<Difference> =
        pairs.par_iter().with_min_len(16).map(|(ahead, behind)| ahead.1.minus(behind.1)).collect();
    // The data picked the leaders, so the pairs that were left out still count in the correction.
    let untested = Difference { interval: Default::default(), p_value: 1.0 };
    differences.resize(family, untested);
    let tests = pairs.into_iter().zip(paired_tests(differences));
    tests.map(|((ahead, behind), test)| (ahead.0, behind.0, test)).collect()
}
