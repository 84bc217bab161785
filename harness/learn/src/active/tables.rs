//! From each seed's rounds to the means over the seeds.

use chorus_eval::{Interval, mean_of};
use chorus_record::{CLEAN, Cell, ENRICHMENT, ResultRow, RoundRow, SeedRoundRow, Tables};

/// Adds the tables of one strategy, given the rows of each of its seeds.
pub(super) fn summarise(seeds: &[Vec<SeedRoundRow>], backend: &str, tables: &mut Tables) {
    let system = &seeds[0][0].system;
    let at = |rows: &'_ [SeedRoundRow], round: usize| rows[round.min(rows.len() - 1)].clone();
    let last = seeds.iter().map(Vec::len).max().unwrap_or(1) - 1;
    for round in 0..=last {
        let figures = |rows: &Vec<SeedRoundRow>| {
            let (now, before) = (at(rows, round), at(rows, round.saturating_sub(1)));
            let new_found = now.found - before.found;
            [now.labelled as f64, now.found as f64, new_found as f64, now.enrichment, now.f1]
        };
        for (index, measure) in
            ["labelled", "found", "new_found", ENRICHMENT, "f1"].into_iter().enumerate()
        {
            let values: Vec<f64> = seeds.iter().map(|rows| figures(rows)[index]).collect();
            let (mean, sd) = mean_of(&values);
            if mean.value.is_nan() {
                continue;
            }
            let running = seeds.iter().filter(|rows| round < rows.len()).count();
            tables.rounds.push(RoundRow {
                system: system.clone(),
                round,
                running,
                measure: measure.into(),
                mean: mean.value,
                sd,
            });
            if round == last && measure != "new_found" {
                // If all seeds happen to agree, an interval of no width would claim too much.
                let mean = if sd > 0.0 { mean } else { Interval::value_only(mean.value) };
                let max = if measure == "f1" { 1.0 } else { f64::INFINITY };
                tables.results.push(ResultRow {
                    cell: Cell {
                        system: system.clone(),
                        backend: backend.into(),
                        condition: CLEAN.into(),
                        snr_db: None,
                    },
                    metric: measure.into(),
                    figure: Interval {
                        value: mean.value,
                        lo: mean.lo.clamp(0.0, max),
                        hi: mean.hi.clamp(0.0, max),
                    },
                    n: seeds.len(),
                    ..ResultRow::default()
                });
            }
        }
    }
    tables.seed_rounds.extend(seeds.concat());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_that_has_stopped_keeps_its_last_figures() {
        let seed = |found: &[usize]| -> Vec<SeedRoundRow> {
            found
                .iter()
                .map(|&found| SeedRoundRow {
                    found,
                    enrichment: found as f64,
                    f1: f64::NAN,
                    ..SeedRoundRow::default()
                })
                .collect()
        };
        let mut tables = Tables::default();
        summarise(&[seed(&[0, 4]), seed(&[0, 2, 6]), seed(&[0, 3, 8])], "", &mut tables);
        let last: Vec<_> = tables
            .rounds
            .iter()
            .filter(|row| row.round == 2)
            .map(|row| (&*row.measure, row.running, row.mean))
            .collect();
        assert_eq!(
            last,
            [("labelled", 2, 0.0), ("found", 2, 6.0), ("new_found", 2, 3.0), (ENRICHMENT, 2, 6.0)]
        );
        // scipy.stats.t.interval(0.95, 2, 6, 2 / 3 ** 0.5)
        let Interval { lo, hi, .. } = tables.results[2].figure;
        assert!((lo - 1.0317).abs() < 1e-4 && (hi - 10.9683).abs() < 1e-4, "{lo} to {hi}");
    }
}
