//! Each system's curve along each sweep, as its area and the level at which the score halves.

use chorus_eval::{Direction, Metric, area_under, halves_at};
use chorus_record::{CLEAN, Cell, SweepRow};

use super::{CellEstimates, Settings};

struct Curve<'a> {
    /// Any of its cells.
    cell: &'a Cell,
    sweep: &'a str,
    points: Vec<(f64, &'a CellEstimates<'a>)>,
}

fn same_system(a: &Cell, b: &Cell) -> bool {
    a.system == b.system && a.backend == b.backend
}

pub fn rows(measured: &[CellEstimates<'_>], settings: &Settings<'_>) -> Vec<SweepRow> {
    let mut curves: Vec<Curve<'_>> = Vec::new();
    for one in measured {
        let cell = one.cell;
        let condition = settings
            .conditions
            .iter()
            .find(|condition| condition.name == cell.condition && condition.snr_db == cell.snr_db);
        let Some(point) = condition.and_then(|condition| condition.point.as_ref()) else {
            continue;
        };
        match curves
            .iter_mut()
            .find(|curve| curve.sweep == point.sweep && same_system(curve.cell, cell))
        {
            Some(curve) => curve.points.push((point.level, one)),
            None => {
                curves.push(Curve { cell, sweep: &point.sweep, points: vec![(point.level, one)] })
            }
        }
    }
    let mut rows = Vec::new();
    for curve in &mut curves {
        curve.points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let clean = measured
            .iter()
            .find(|one| one.cell.condition == CLEAN && same_system(one.cell, curve.cell));
        rows.extend(
            settings
                .metrics
                .iter()
                .enumerate()
                .map(|(index, metric)| summarise(curve, clean, index, *metric)),
        );
    }
    rows
}

fn summarise(
    curve: &Curve<'_>,
    clean: Option<&CellEstimates<'_>>,
    index: usize,
    metric: Metric,
) -> SweepRow {
    let estimates: Vec<_> =
        curve.points.iter().map(|(level, one)| (*level, &one.estimates[index])).collect();
    let values: Vec<_> =
        estimates.iter().map(|(level, estimate)| (*level, estimate.value())).collect();
    // Other axes can be harsh at either end, or at both, so the best score marks the mild level.
    let best =
        || (0..values.len()).max_by(|a, b| values[*a].1.total_cmp(&values[*b].1)).unwrap_or(0);
    let mildest = if curve.cell.snr_db.is_some() { values.len() - 1 } else { best() };
    SweepRow {
        system: curve.cell.system.clone(),
        backend: curve.cell.backend.clone(),
        sweep: curve.sweep.to_owned(),
        metric: metric.name(),
        area: area_under(&estimates).interval(),
        halves_at: clean
            .filter(|_| metric.direction() == Direction::HigherIsBetter)
            .and_then(|clean| halves_at(&values, mildest, clean.estimates[index].value())),
    }
}
