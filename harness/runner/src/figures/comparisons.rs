//! Which differences between systems a paired test supports in each condition, and which systems
//! cannot be the best on clean audio.

use std::collections::{BTreeSet, HashMap, HashSet};

use chorus_eval::{Comparisons, Estimate, Metric, SIGNIFICANCE};
use chorus_record::{CLEAN, Cell, ComparisonRow, PairedTest, StandingRow, Tables};

use super::CellEstimates;
use super::paired::{best_first, paired_tests, test_rankings};

/// The clean cells of the systems that are compared with each other.
pub(super) type Ranking<'a> = Vec<&'a CellEstimates<'a>>;

/// The metrics by which systems are compared, each with its place among the estimates.
pub(super) fn compared(metrics: &[Metric]) -> impl Iterator<Item = (usize, Metric)> {
    metrics.iter().copied().enumerate().filter(|(_, metric)| *metric != Metric::FlipRate)
}

/// Fills `comparisons`, with each pair of systems once in each condition and the better one first,
/// and `standings`. For each metric, clean audio is one family of tests, and all other conditions
/// together are another.
pub fn tables(
    measured: &[CellEstimates<'_>],
    rankings: &[Ranking<'_>],
    metrics: &[Metric],
) -> Tables {
    let mut tables = Tables::default();
    for systems in rankings {
        compared(metrics).for_each(|(index, metric)| tables.append(rank(systems, index, metric)));
    }
    for conditions in rankings.iter().map(|systems| by_condition(measured, systems)) {
        for (index, metric) in compared(metrics) {
            let estimates = conditions.iter().map(|cells| estimates(cells, index)).collect();
            let tests = test_rankings(estimates, metric.direction()).into_iter();
            tables
                .comparisons
                .extend(tests.map(|(ahead, behind, test)| comparison(ahead, behind, metric, test)));
        }
    }
    // A system that ran on one engine is in every ranking, and keeps its rows from the first.
    let name = |cell: &Cell| (cell.system.clone(), cell.backend.clone());
    let (mut pairs, mut systems) = (HashSet::new(), HashSet::new());
    tables.comparisons.retain(|row| {
        let other = (row.other_system.clone(), row.other_backend.clone());
        let condition = (row.cell.condition.clone(), row.cell.snr_db.map(f64::to_bits));
        pairs.insert((name(&row.cell), other, condition, row.metric.clone()))
    });
    tables.standings.retain(|row| systems.insert((name(&row.cell), row.metric.clone())));
    tables
}

pub(super) fn same_system(a: &Cell, b: &Cell) -> bool {
    a.system == b.system && a.backend == b.backend
}

/// The cells of `systems` in each condition but the clean one.
fn by_condition<'a>(measured: &'a [CellEstimates<'a>], systems: &Ranking<'_>) -> Vec<Ranking<'a>> {
    let (mut places, mut conditions) = (HashMap::new(), Vec::<Ranking<'_>>::new());
    for one in measured.iter().filter(|one| one.cell.condition != CLEAN) {
        if systems.iter().any(|system| same_system(system.cell, one.cell)) {
            let key = (&one.cell.condition, one.cell.snr_db.map(f64::to_bits));
            let place = *places.entry(key).or_insert(conditions.len());
            conditions.resize_with(conditions.len().max(place + 1), Vec::new);
            conditions[place].push(one);
        }
    }
    conditions
}

/// As many rankings as it takes to place every clean cell, which is one for each of the suite's
/// backends. Each holds every system once: on that backend if it ran there, and else on the most similar.
pub(super) fn rankings<'a>(measured: &'a [CellEstimates<'a>]) -> Vec<Ranking<'a>> {
    let cells: Vec<_> = measured.iter().filter(|one| one.cell.condition == CLEAN).collect();
    let mut systems: Vec<Vec<&CellEstimates<'_>>> = Vec::new();
    for &one in &cells {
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
    if rankings.is_empty() { vec![cells] } else { rankings }
}

/// An ensemble's backend lists its members' engines, as in `saved+tract`.
fn unshared_engines(one: &Cell, other: &Cell) -> usize {
    let [one, other] = [one, other].map(|cell| BTreeSet::from_iter(cell.backend.split('+')));
    one.symmetric_difference(&other).count()
}

fn estimates<'a>(cells: &Ranking<'a>, index: usize) -> Vec<(&'a Cell, &'a Estimate)> {
    cells.iter().map(|one| (one.cell, &one.estimates[index])).collect()
}

fn comparison(ahead: &Cell, behind: &Cell, metric: Metric, test: PairedTest) -> ComparisonRow {
    ComparisonRow {
        cell: ahead.clone(),
        other_system: behind.system.clone(),
        other_backend: behind.backend.clone(),
        metric: metric.name(),
        test,
    }
}

fn rank(systems: &Ranking<'_>, index: usize, metric: Metric) -> Tables {
    let mut ranking = estimates(systems, index);
    best_first(&mut ranking, metric.direction());
    let estimates: Vec<&Estimate> = ranking.iter().map(|(_, estimate)| *estimate).collect();
    let Comparisons { pairs, differences, p_best } =
        Comparisons::of(&estimates, metric.direction());
    let standing = |(place, p_best): (usize, f64)| StandingRow {
        cell: ranking[place].0.clone(),
        metric: metric.name(),
        p_best,
        ruled_out: p_best < SIGNIFICANCE,
    };
    let comparison = |((ahead, behind), test): ((usize, usize), PairedTest)| {
        comparison(ranking[ahead].0, ranking[behind].0, metric, test)
    };
    Tables {
        comparisons: pairs.into_iter().zip(paired_tests(differences)).map(comparison).collect(),
        standings: p_best.into_iter().enumerate().map(standing).collect(),
        ..Tables::default()
    }
}
