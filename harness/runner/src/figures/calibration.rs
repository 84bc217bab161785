//! Temperatures and thresholds, fitted on a validation split and judged on the scored one.

use chorus_core::{Probabilities, Task};
use chorus_eval::{Evaluation, Metric, Truth, apply_temperature, fit_temperature, fit_threshold};
use chorus_record::{CLEAN, CalibrationRow, Cell, Scores, Tables};
use rayon::prelude::*;

use super::{Estimator, Settings, curves};

/// Fills `calibration` and the `reliability_calibrated` curves, for each clean cell that both splits
/// have. `settings` describes the columns of `scored`; the headline figures are not changed.
pub fn calibrate(validation: &Scores, scored: &Scores, settings: &Settings<'_>) -> Tables {
    let estimator = Estimator::new(scored, settings);
    let validation = estimator.for_scores(validation, &Settings { resamples: 0, ..*settings });
    let parts = estimator
        .cells
        .par_iter()
        .filter(|cell| cell.condition == CLEAN && validation.truth.row_count() > 0)
        .filter_map(|cell| {
            let fitted_on = (&validation.truth, *validation.repeats(cell).first()?);
            Some(calibrate_cell(
                cell,
                fitted_on,
                (&estimator.truth, estimator.repeats(cell)[0]),
                settings.metrics,
            ))
        });
    let mut tables = Tables::default();
    parts.collect::<Vec<_>>().into_iter().for_each(|part| tables.append(part));
    tables
}

fn calibrate_cell(
    cell: &Cell,
    validation: (&Truth, &Probabilities),
    (truth, scores): (&Truth, &Probabilities),
    metrics: &[Metric],
) -> Tables {
    let (task, before) = (truth.rules().task, Evaluation::new(truth, [scores]));
    let mut calibration = Vec::new();
    let mut report = |setting: &str, fitted: f64, after: Evaluation<'_>, metrics: &[Metric]| {
        calibration.extend(metrics.iter().map(|metric| CalibrationRow {
            cell: cell.clone(),
            setting: setting.to_owned(),
            fitted,
            metric: metric.name(),
            before: before.estimate(*metric).value(),
            after: after.estimate(*metric).interval(),
        }));
    };

    let temperature = fit_temperature(validation.0, validation.1);
    let scaled = apply_temperature(task, scores, temperature);
    report(
        "temperature",
        temperature,
        Evaluation::new(truth, [&scaled]),
        &[Metric::Ece, Metric::Brier, Metric::LogLoss],
    );

    // The threshold applies to the scores as they are, so that it can be copied into a suite.
    if let Some(threshold) = fit_threshold(validation.0, validation.1) {
        let mut changed = vec![if task == Task::Binary { Metric::F1 } else { Metric::MicroF1 }];
        let aim = changed[0];
        changed.extend(
            metrics.iter().filter(|metric| {
                metric.judges_answers() && ![aim, Metric::FlipRate].contains(metric)
            }),
        );
        report(
            "threshold",
            threshold.into(),
            Evaluation::new(&truth.at_threshold(threshold), [scores]),
            &changed,
        );
    }
    Tables {
        calibration,
        curves: curves::reliability_rows(cell, "reliability_calibrated", truth, &scaled),
        ..Tables::default()
    }
}
