//! The points of ROC, precision-recall, threshold and reliability plots.

use chorus_core::Probabilities;
use chorus_eval::{OperatingPoint, Truth, curve_points, operating_points, reliability};
use chorus_record::{Cell, CurveRow};

const THRESHOLD_STEPS: u8 = 100;

pub fn rows(cell: &Cell, truth: &Truth, scores: &Probabilities) -> Vec<CurveRow> {
    let thresholds: Vec<f32> =
        (0..=THRESHOLD_STEPS).map(|step| f32::from(step) / f32::from(THRESHOLD_STEPS)).collect();
    let (traced, even) = rayon::join(
        || curve_points(truth, scores),
        || operating_points(truth, scores, &thresholds),
    );
    let mut rows = Vec::new();
    let mut draw = |curve: &str, points: &mut dyn Iterator<Item = (f64, f64)>| {
        let defined = points.filter(|(x, y)| !x.is_nan() && !y.is_nan());
        rows.extend(defined.map(|(x, y)| CurveRow {
            cell: cell.clone(),
            curve: curve.to_owned(),
            x,
            y,
            n: None,
        }));
    };
    let by_threshold = |y: fn(&OperatingPoint) -> f64| {
        (0..=THRESHOLD_STEPS)
            .zip(&even)
            .map(move |(step, point)| (f64::from(step) / f64::from(THRESHOLD_STEPS), y(point)))
    };
    draw("roc", &mut traced.iter().map(|point| (point.false_positive_rate, point.recall)));
    draw("precision_recall", &mut traced.iter().map(|point| (point.recall, point.precision)));
    draw("threshold_precision", &mut by_threshold(|point| point.precision));
    draw("threshold_recall", &mut by_threshold(|point| point.recall));
    draw("threshold_f1", &mut by_threshold(|point| point.f1));
    rows.extend(reliability_rows(cell, "reliability", truth, scores));
    rows
}

pub fn reliability_rows(
    cell: &Cell,
    curve: &str,
    truth: &Truth,
    scores: &Probabilities,
) -> Vec<CurveRow> {
    let bins = reliability(truth, scores).into_iter();
    bins.map(|bin| CurveRow {
        cell: cell.clone(),
        curve: curve.to_owned(),
        x: bin.confidence,
        y: bin.accuracy,
        n: Some(bin.count),
    })
    .collect()
}
