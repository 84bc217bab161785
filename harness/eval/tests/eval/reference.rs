//! Stored cases with ties and absent classes; `tests/reference/make_cases.py` made them.

use std::collections::{BTreeMap, HashMap};

use chorus_core::{Probabilities, Task};
use chorus_eval::{
    Evaluation, Metric, Truth, apply_temperature, curve_points, fit_temperature, fit_threshold,
    operating_points,
};

use crate::{assert_near, matrix, truth};

#[derive(serde::Deserialize)]
struct Case {
    task: Task,
    classes: usize,
    labels: Vec<Vec<usize>>,
    scores: Vec<Vec<f32>>,
    figures: HashMap<Metric, f64>,
    per_class: BTreeMap<usize, HashMap<Metric, f64>>,
    confusion: Option<Vec<Vec<f64>>>,
    temperature: Option<f64>,
    best_f1: Option<f64>,
}

fn cases() -> impl Iterator<Item = (Truth, Probabilities, Case)> {
    let cases: Vec<Case> = serde_json::from_str(include_str!("../reference/cases.json")).unwrap();
    assert_eq!(cases.len(), 5);
    // Groups change intervals, never values.
    cases.into_iter().map(|case| {
        (truth(case.task, case.classes, &case.labels, (0..7).cycle()), matrix(&case.scores), case)
    })
}

#[test]
fn metrics_and_per_class_figures_match_scikit_learn() {
    for (truth, scores, case) in cases() {
        let evaluation = Evaluation::new(&truth, [&scores]);
        for (metric, expected) in &case.figures {
            assert_near(
                evaluation.estimate(*metric).value(),
                *expected,
                1e-9,
                format!("{:?} {metric}", case.task),
            );
        }
        for (class, figures) in &case.per_class {
            for (metric, expected) in figures {
                assert_near(
                    evaluation.of_class(*class, *metric).value(),
                    *expected,
                    1e-9,
                    format!("{:?} {metric} of {class}", case.task),
                );
            }
        }
    }
}

#[test]
fn confusion_matches_scikit_learn() {
    for (truth, scores, case) in cases() {
        let expected = case.confusion.unwrap_or_default();
        let mut found = vec![vec![0.0; expected.len()]; expected.len()];
        for cell in Evaluation::new(&truth, [&scores, &scores]).confusion() {
            found[cell.label][cell.predicted.unwrap_or(expected.len() - 1)] = cell.count;
            assert_near(
                cell.share.value,
                cell.count / expected[cell.label].iter().sum::<f64>(),
                1e-12,
                "share",
            );
        }
        assert_eq!(found, expected);
    }
}

#[test]
fn fitted_settings_match_scipy_and_scikit_learn() {
    for (truth, scores, case) in cases() {
        if let Some(expected) = case.temperature {
            assert_near(fit_temperature(&truth, &scores), expected, 1e-4, "temperature");
            assert_near(
                fit_temperature(&truth, &apply_temperature(case.task, &scores, expected)),
                1.0,
                1e-4,
                "refitted",
            );
        }
        let best_f1 = fit_threshold(&truth, &scores)
            .map(|threshold| operating_points(&truth, &scores, &[threshold])[0].f1);
        assert_eq!(best_f1.is_some(), case.best_f1.is_some());
        assert_near(best_f1.unwrap_or(0.0), case.best_f1.unwrap_or(0.0), 1e-9, "best F1");
    }
}

#[test]
fn the_areas_under_traced_curves_are_auc_and_average_precision() {
    let (truth, scores, case) = cases().find(|(.., case)| case.task == Task::Binary).unwrap();
    let (mut auc, mut average_precision) = (0.0, 0.0);
    for [from, to] in curve_points(&truth, &scores).array_windows() {
        auc +=
            (to.false_positive_rate - from.false_positive_rate) * (from.recall + to.recall) / 2.0;
        average_precision += (to.recall - from.recall) * to.precision;
    }
    assert_near(auc, case.figures[&Metric::RocAuc], 1e-9, "AUC");
    assert_near(average_precision, case.figures[&Metric::AveragePrecision], 1e-9, "AP");
}
