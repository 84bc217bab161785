//! Paired tests of the systems' mean scores across each sweep, and across all of them.

use std::collections::HashSet;

use chorus_eval::{Estimate, Metric, gain_in_level};
use chorus_record::{ALL_SWEEPS, PairedTest, SweepComparisonRow};
use rayon::prelude::*;

use super::comparisons::{Ranking, compared, same_system};
use super::paired::test_rankings;
use super::sweeps::Curve;

/// For each metric, all sweeps together are one family of tests.
pub(super) fn rows(
    curves: &[Curve<'_>],
    rankings: &[Ranking<'_>],
    metrics: &[Metric],
) -> Vec<SweepComparisonRow> {
    let mut rows = Vec::new();
    for ranking in rankings {
        let systems = ranking.iter().map(|system| {
            Vec::from_iter(curves.iter().filter(|curve| same_system(curve.cell, system.cell)))
        });
        let systems: Vec<Vec<&Curve<'_>>> = systems.filter(|own| !own.is_empty()).collect();
        if systems.len() > 1 {
            compared(metrics)
                .for_each(|(index, metric)| rows.extend(test(&systems, index, metric)));
        }
    }
    // A system that ran on one engine is in every ranking, and keeps its rows from the first.
    let mut seen = HashSet::new();
    rows.retain(|row| {
        let SweepComparisonRow { system, backend, other_system, other_backend, .. } = row;
        let key = [system, backend, other_system, other_backend, &row.sweep, &row.metric];
        seen.insert(key.map(String::clone))
    });
    rows
}

/// One system in one ranking. For [`ALL_SWEEPS`], `curve` is any of the system's.
#[derive(Clone, Copy)]
struct Side<'a> {
    sweep: &'a str,
    curve: &'a Curve<'a>,
}

/// `systems` holds each system's curves.
fn test(systems: &[Vec<&Curve<'_>>], index: usize, metric: Metric) -> Vec<SweepComparisonRow> {
    let mut by_sweep: Vec<Vec<(Side<'_>, &Estimate)>> = Vec::new();
    for &curve in systems.iter().flatten() {
        let entry = (Side { sweep: curve.sweep, curve }, &curve.areas[index]);
        match by_sweep.iter_mut().find(|ranking| ranking[0].0.sweep == curve.sweep) {
            Some(ranking) => ranking.push(entry),
            None => by_sweep.push(vec![entry]),
        }
    }
    // A system that lacks a sweep would have its mean taken over easier ones, or harder.
    let sweeps = by_sweep.len();
    let has_all = |own: &&Vec<&Curve<'_>>| {
        sweeps > 1
            && own.iter().filter(|curve| !curve.areas[index].value().is_nan()).count() == sweeps
    };
    let overall = systems.iter().filter(has_all).map(|own| {
        let mean = Estimate::mean(own.iter().map(|curve| curve.areas[index].clone()));
        (Side { sweep: ALL_SWEEPS, curve: own[0] }, mean)
    });
    let overall: Vec<(Side<'_>, Estimate)> = overall.collect();
    by_sweep.insert(0, overall.iter().map(|(side, mean)| (*side, mean)).collect());

    let row = |(ahead, behind, test): (Side<'_>, Side<'_>, PairedTest)| {
        let is_noise = ahead.sweep != ALL_SWEEPS && ahead.curve.cell.snr_db.is_some();
        let gain = (is_noise && test.supported).then(|| {
            let [ours, theirs] = [ahead, behind].map(|side| side.curve.estimates(index));
            gain_in_level(&ours, &theirs, metric.direction())
        });
        let gain = gain.flatten();
        SweepComparisonRow {
            system: ahead.curve.cell.system.clone(),
            backend: ahead.curve.cell.backend.clone(),
            other_system: behind.curve.cell.system.clone(),
            other_backend: behind.curve.cell.backend.clone(),
            sweep: ahead.sweep.to_owned(),
            metric: metric.name(),
            test,
            gain_db: gain.map(|gain| gain.levels.value),
            gain_db_lo: gain.map(|gain| gain.levels.lo),
            gain_db_hi: gain.map(|gain| gain.levels.hi),
            gain_score: gain.map(|gain| gain.score),
        }
    };
    test_rankings(by_sweep, metric.direction()).into_par_iter().map(row).collect()
}
