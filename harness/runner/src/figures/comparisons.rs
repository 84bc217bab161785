//! Which differences in each ranking on clean audio a paired test supports.

use std::collections::HashSet;

use chorus_eval::{Difference, Estimate, Metric, SIGNIFICANCE, holm};
use chorus_record::{CLEAN, ComparisonRow, PairedTest};

use super::CellEstimates;

/// Each pair of systems once, the better one first. Where a system ran on several backends, each
/// backend has a ranking of its own.
pub fn rows(measured: &[CellEstimates<'_>], metrics: &[Metric]) -> Vec<ComparisonRow> {
    let mut clean: Vec<_> = measured.iter().filter(|one| one.cell.condition == CLEAN).collect();
    let is_by_backend =
        clean.iter().map(|one| &one.cell.system).collect::<HashSet<_>>().len() < clean.len();
    clean.sort_by_key(|one| is_by_backend.then_some(&one.cell.backend));
    let mut rows = Vec::new();
    for systems in clean.chunk_by(|a, b| !is_by_backend || a.cell.backend == b.cell.backend) {
        for (index, metric) in
            metrics.iter().enumerate().filter(|(_, metric)| **metric != Metric::FlipRate)
        {
            rows.extend(rank(systems, index, *metric));
        }
    }
    rows
}

fn rank(systems: &[&CellEstimates<'_>], index: usize, metric: Metric) -> Vec<ComparisonRow> {
    let mut ranking: Vec<_> =
        systems.iter().map(|system| (system.cell, &system.estimates[index])).collect();
    ranking.retain(|(_, estimate)| !estimate.value().is_nan());
    let merit = |estimate: &Estimate| metric.direction().merit(estimate.value());
    ranking.sort_by(|a, b| merit(b.1).total_cmp(&merit(a.1)));

    let (mut pairs, mut differences) = (Vec::new(), Vec::new());
    for (place, (cell, estimate)) in ranking.iter().enumerate() {
        for (other, worse) in &ranking[place + 1..] {
            pairs.push((*cell, *other));
            differences.push(estimate.minus(worse));
        }
    }
    let rows = pairs.into_iter().zip(paired_tests(differences));
    rows.map(|((cell, other), test)| ComparisonRow {
        cell: cell.clone(),
        other_system: other.system.clone(),
        other_backend: other.backend.clone(),
        metric: metric.name(),
        test,
    })
    .collect()
}

/// Treats the differences as one family of tests, with Holm's correction.
pub fn paired_tests(differences: Vec<Difference>) -> Vec<PairedTest> {
    let adjusted = holm(&Vec::from_iter(differences.iter().map(|difference| difference.p_value)));
    let test = |(Difference { interval, p_value }, p_adjusted)| PairedTest {
        difference: interval,
        p_value,
        p_adjusted,
        supported: p_adjusted < SIGNIFICANCE,
    };
    differences.into_iter().zip(adjusted).map(test).collect()
}
