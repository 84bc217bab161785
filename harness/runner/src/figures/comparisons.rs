//! Which differences in each ranking on clean audio a paired test supports, and which systems
//! cannot be its best.

use std::collections::{BTreeSet, HashSet};

use chorus_eval::{Comparisons, Difference, Estimate, Metric, SIGNIFICANCE, holm};
use chorus_record::{CLEAN, Cell, ComparisonRow, PairedTest, StandingRow, Tables};

use super::CellEstimates;

/// Fills `comparisons`, with each pair of systems once and the better one first, and `standings`.
pub fn tables(measured: &[CellEstimates<'_>], metrics: &[Metric]) -> Tables {
    let clean: Vec<_> = measured.iter().filter(|one| one.cell.condition == CLEAN).collect();
    let mut tables = Tables::default();
    for systems in rankings(&clean) {
        for (index, metric) in
            metrics.iter().enumerate().filter(|(_, metric)| **metric != Metric::FlipRate)
        {
            tables.append(rank(&systems, index, *metric));
        }
    }
    // A system that ran on one engine is in every ranking, and keeps its rows from the first.
    let name = |cell: &Cell| (cell.system.clone(), cell.backend.clone());
    let (mut pairs, mut systems) = (HashSet::new(), HashSet::new());
    tables.comparisons.retain(|row| {
        let other = (row.other_system.clone(), row.other_backend.clone());
        pairs.insert((name(&row.cell), other, row.metric.clone()))
    });
    tables.standings.retain(|row| systems.insert((name(&row.cell), row.metric.clone())));
    tables
}

/// As many rankings as it takes to place every cell, which is one for each of the suite's backends.
/// Each holds every system once: on that backend if it ran there, and else on the most similar.
fn rankings<'a, 'b>(cells: &[&'a CellEstimates<'b>]) -> Vec<Vec<&'a CellEstimates<'b>>> {
    let mut systems: Vec<Vec<&CellEstimates<'_>>> = Vec::new();
    for one in cells {
        match systems.iter_mut().find(|system| system[0].cell.system == one.cell.system) {
            Some(system) => system.push(one),
            None => systems.push(vec![one]),
        }
    }
    let mut rankings: Vec<Vec<&CellEstimates<'_>>> = Vec::new();
    for anchor in systems.iter().filter(|system| system.len() > 1).flatten() {
        let is_placed = |cell: &Cell| rankings.iter().flatten().any(|one| one.cell == cell);
        if is_placed(anchor.cell) {
            continue;
        }
        let fit = |one: &&CellEstimates<'_>| {
            (unshared_engines(anchor.cell, one.cell), is_placed(one.cell))
        };
        let ranking =
            systems.iter().filter_map(|system| system.iter().copied().min_by_key(fit)).collect();
        rankings.push(ranking);
    }
    if rankings.is_empty() { vec![cells.to_vec()] } else { rankings }
}

/// An ensemble's backend lists its members' engines, as in `saved+tract`.
fn unshared_engines(one: &Cell, other: &Cell) -> usize {
    let [one, other] = [one, other].map(|cell| BTreeSet::from_iter(cell.backend.split('+')));
    one.symmetric_difference(&other).count()
}

fn rank(systems: &[&CellEstimates<'_>], index: usize, metric: Metric) -> Tables {
    let mut ranking: Vec<_> =
        systems.iter().map(|system| (system.cell, &system.estimates[index])).collect();
    ranking.retain(|(_, estimate)| !estimate.value().is_nan());
    let merit = |estimate: &Estimate| metric.direction().merit(estimate.value());
    ranking.sort_by(|a, b| merit(b.1).total_cmp(&merit(a.1)));

    let estimates: Vec<&Estimate> = ranking.iter().map(|(_, estimate)| *estimate).collect();
    let Comparisons { pairs, differences, p_best } =
        Comparisons::of(&estimates, metric.direction());
    let standing = |(place, p_best): (usize, f64)| StandingRow {
        cell: ranking[place].0.clone(),
        metric: metric.name(),
        p_best,
        ruled_out: p_best < SIGNIFICANCE,
    };
    let comparison = |((ahead, behind), test): ((usize, usize), PairedTest)| ComparisonRow {
        cell: ranking[ahead].0.clone(),
        other_system: ranking[behind].0.system.clone(),
        other_backend: ranking[behind].0.backend.clone(),
        metric: metric.name(),
        test,
    };
    Tables {
        comparisons: pairs.into_iter().zip(paired_tests(differences)).map(comparison).collect(),
        standings: p_best.into_iter().enumerate().map(standing).collect(),
        ..Tables::default()
    }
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
