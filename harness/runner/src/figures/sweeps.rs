//! Each system's curve along each sweep, as its area and the level at which the score halves.

use chorus_eval::{Direction, Estimate, Metric, area_under, halves_at};
use chorus_record::{CLEAN, Cell, SweepRow};

use super::comparisons::same_system;
use super::{CellEstimates, Settings};

/// One system along one sweep.
pub(super) struct Curve<'a> {
    /// Any of its cells.
    pub cell: &'a Cell,
    pub sweep: &'a str,
    /// In rising order of level.
    points: Vec<(f64, &'a CellEstimates<'a>)>,
    /// For each metric.
    pub areas: Vec<Estimate>,
}

impl<'a> Curve<'a> {
    /// Each level with its estimate of the suite's metric at `index`.
    pub fn estimates(&self, index: usize) -> Vec<(f64, &'a Estimate)> {
        self.points.iter().map(|(level, one)| (*level, &one.estimates[index])).collect()
    }
}

pub(super) fn curves<'a>(
    measured: &'a [CellEstimates<'a>],
    settings: &Settings<'a>,
) -> Vec<Curve<'a>> {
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
                let points = vec![(point.level, one)];
                curves.push(Curve { cell, sweep: &point.sweep, points, areas: Vec::new() })
            }
        }
    }
    for curve in &mut curves {
        curve.points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let area = |index: usize| area_under(&curve.estimates(index));
        curve.areas = (0..settings.metrics.len()).map(area).collect();
    }
    curves
}

pub(super) fn rows(
    curves: &[Curve<'_>],
    measured: &[CellEstimates<'_>],
    metrics: &[Metric],
) -> Vec<SweepRow> {
    let mut rows = Vec::new();
    for curve in curves {
        let clean = measured
            .iter()
            .find(|one| one.cell.condition == CLEAN && same_system(one.cell, curve.cell));
        rows.extend(
            metrics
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
    let estimates = curve.estimates(index);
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
        area: curve.areas[index].interval(),
        halves_at: clean
            .filter(|_| metric.direction() == Direction::HigherIsBetter)
            .and_then(|clean| halves_at(&values, mildest, clean.estimates[index].value())),
    }
}
