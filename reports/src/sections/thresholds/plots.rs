//! A panel for each class: its precision-recall curve, or its checked detections.

use chorus_record::{ClassCurve, ClassCurveRow, Interval, ThresholdRow, ThresholdTarget};

use super::{figure, precision};
use crate::chart::{Axis, LegendKey, Look, Plot, Series, Trace, XyChart};
use crate::document::{Block, Section};
use crate::view::{View, grouped};

const MAX_PANELS: usize = 24;

pub(super) fn add(section: &mut Section, view: &View, target: ThresholdTarget) {
    let target_line = match target {
        ThresholdTarget::Precision(share) | ThresholdTarget::ChanceOfBeingRight(share) => {
            Some([(0.0, share), (1.0, share)])
        }
        ThresholdTarget::Recall(share) => Some([(share, 0.0), (share, 1.0)]),
        ThresholdTarget::FalseAlarmsPerHour(_) | ThresholdTarget::BestF1 => None,
    };
    let target_series = || target_line.map(|ends| Series::plain(Look::NEUTRAL, Trace::Line, ends));
    let grey = if target_line.is_some() { " The grey line is the target." } else { "" };
    let curves = grouped(&view.run.tables.class_curves, |row| &row.class);
    let mut classes = grouped(&view.run.tables.thresholds, |row| &row.class);
    let panels = |classes: &[(&String, Vec<&ThresholdRow>)], draw: &Draw<'_>, [x, y]: [&str; 2]| {
        let panel = |(class, rows): &(&String, Vec<&ThresholdRow>)| {
            let (_, points) = curves.iter().find(|(own, _)| own == class)?;
            let series = draw(rows, points);
            let chart = |series: Vec<Series>| {
                let series = series.into_iter().chain(target_series());
                XyChart::new(*class, Axis::unit(x), Axis::unit(y), series)
            };
            series.iter().any(|series| !series.points.is_empty()).then(|| chart(series))
        };
        Vec::from_iter(classes.iter().filter_map(panel).take(MAX_PANELS))
    };
    let is_cut = classes.len() > MAX_PANELS;
    if is_cut {
        // A threshold that finds little needs a look more than a class that has none.
        let recall = |rows: &[&ThresholdRow]| {
            rows.iter().map(|row| row.recall.unwrap_or(f64::INFINITY)).fold(f64::INFINITY, f64::min)
        };
        classes.sort_by(|a, b| recall(&a.1).total_cmp(&recall(&b.1)));
    }

    let checked = panels(&classes, &checked_series, ["Score", "Share that is right"]);
    let caption = format!(
        "Each dot is a bin of checked detections. The curve is the regression, with its 95% band.{grey} The upright line is the threshold."
    );
    section.add(Plot::new("checked", "Checked detections", caption).panels(checked));

    let draw =
        |rows: &[&ThresholdRow], points: &[&ClassCurveRow]| scored_series(view, rows, points);
    let caption = format!(
        "On the scored {}s, without noise. The mark is the fitted threshold, with the 95% interval of its precision; a class without a threshold has none.{grey}",
        view.unit()
    );
    let plot = Plot::new("class-precision-recall", "Precision and recall of each class", caption);
    let legend = shown(view).into_iter().map(|(system, look)| LegendKey::new(system, look));
    section.add(plot.legend(legend).panels(panels(&classes, &draw, ["Recall", "Precision"])));
    if is_cut {
        section.add(Block::Note(format!(
            "The plots show {MAX_PANELS} of {} classes, those with the lowest recall first; class-curves.csv has them all.",
            classes.len()
        )));
    }
}

type Draw<'a> = dyn Fn(&[&ThresholdRow], &[&ClassCurveRow]) -> Vec<Series> + 'a;

/// Each system once, as the curves are of its first backend.
fn shown<'a>(view: &'a View) -> Vec<(&'a str, Look)> {
    let by_system = grouped(view.shown(), |scored| scored.system);
    by_system.into_iter().map(|(system, scored)| (system, scored[0].look)).collect()
}

fn points_of(rows: &[&ClassCurveRow], system: &str, curve: ClassCurve) -> Vec<(f64, Interval)> {
    let own = rows.iter().filter(|row| row.system == system && row.curve == curve);
    own.map(|row| (row.x, figure(Some(row.y), row.y_lo, row.y_hi))).collect()
}

fn scored_series(view: &View, rows: &[&ThresholdRow], points: &[&ClassCurveRow]) -> Vec<Series> {
    let (mut marks, mut curves) = (Vec::new(), Vec::new());
    for (system, look) in shown(view) {
        let row = rows.iter().find(|row| row.system == system);
        let mark = row.and_then(|row| Some((row.recall?, precision(row))));
        marks.push(Series::new(look, Trace::Marked, mark));
        let mut curve = points_of(points, system, ClassCurve::PrecisionRecall);
        // The highest scores' precision holds from a recall of 0, as in average precision.
        if let Some((_, first)) = curve.first() {
            curve.insert(0, (0.0, *first));
        }
        curves.push(Series::new(look, Trace::Line, curve));
    }
    marks.into_iter().chain(curves).collect()
}

fn checked_series(rows: &[&ThresholdRow], points: &[&ClassCurveRow]) -> Vec<Series> {
    let (look, of) = (Look::new(0, 0), |curve| points_of(points, &rows[0].system, curve));
    let bins = of(ClassCurve::Checked);
    let threshold = rows[0].threshold.filter(|_| !bins.is_empty());
    let upright = threshold.into_iter().flat_map(|at| [(at.into(), 0.0), (at.into(), 1.0)]);
    vec![
        Series::new(look, Trace::Scatter, bins),
        Series::new(look, Trace::Line, of(ClassCurve::Regression)),
        Series::plain(Look::new(1, 1), Trace::Line, upright),
    ]
}
