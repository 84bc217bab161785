use chorus_core::{Matrix, Probabilities};
use chorus_record::{CLEAN, ScoreBlock, SweepPoint, Unit};

use super::*;

const UNITS: usize = 60;

fn cell(system: &str, snr_db: Option<f64>) -> Cell {
    let condition = if snr_db.is_some() { "pink" } else { CLEAN }.to_owned();
    Cell { system: system.to_owned(), backend: "tract".to_owned(), condition, snr_db }
}

/// The units are ants and bees in turn. The first `right` get their own class, with a score of
/// `confidence`, and the rest get the other.
fn block(cell: Cell, repeat: usize, right: usize, confidence: f32) -> ScoreBlock {
    let mut scores = Matrix::zeros(UNITS, 3);
    for (unit, row) in scores.rows_mut().enumerate() {
        let answer = if unit < right { unit % 2 } else { 1 - unit % 2 };
        (row[answer], row[1 - answer]) = (confidence, 1.0 - confidence);
    }
    ScoreBlock { cell, repeat, scores: Probabilities::from(scores), tallies: Vec::new() }
}

fn scores(blocks: impl IntoIterator<Item = ScoreBlock>) -> Scores {
    let unit = |unit| Unit {
        file: format!("{unit}.wav"),
        window: None,
        group: format!("site {unit}"),
        labels: vec![unit % 2],
    };
    Scores {
        classes: ["ant", "bee", "engine"].map(String::from).into(),
        units: (0..UNITS).map(unit).collect(),
        blocks: blocks.into_iter().collect(),
        recordings: Vec::new(),
    }
}

fn settings() -> Settings<'static> {
    let metrics = &[Metric::Accuracy, Metric::LogLoss];
    Settings {
        task: Task::Multiclass,
        classes: 2,
        positive: None,
        metrics,
        threshold: 0.5,
        resamples: 1000,
        seed: Seed(1),
        conditions: &[],
        slices: &[],
    }
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
}

#[test]
fn a_sweep_gives_results_flips_slices_and_its_summary() {
    let blocks = [
        (None, 1, 60),
        (Some(10.0), 1, 48),
        (Some(10.0), 2, 42),
        (Some(0.0), 1, 15),
        (Some(0.0), 2, 15),
    ];
    let scores = scores(
        blocks.map(|(snr_db, repeat, right)| block(cell("net", snr_db), repeat, right, 0.9)),
    );
    let conditions = [10.0, 0.0].map(|level| ConditionInfo {
        hash: String::new(),
        name: "pink".to_owned(),
        snr_db: Some(level),
        point: Some(SweepPoint {
            sweep: "pink".to_owned(),
            unit: "dB".to_owned(),
            axis: "SNR (dB)".to_owned(),
            level,
        }),
    });
    let values =
        (0..UNITS).map(|unit| if unit < 20 { "leaked" } else { "clean" }.to_owned()).collect();
    let slices = [Slicing { column: chorus_record::LEAKAGE.to_owned(), values }];
    let tables =
        measure(&scores, &Settings { conditions: &conditions, slices: &slices, ..settings() });

    let results = tables.results.iter().filter(|row| row.metric != "log_loss");
    let results: Vec<_> = results
        .map(|row| (row.cell.snr_db, row.metric.as_str(), (row.figure.value * 100.0).round()))
        .collect();
    let (mild, harsh) = (Some(10.0), Some(0.0));
    let expected = [
        (None, "accuracy", 100.0),
        (mild, "accuracy", 75.0),
        (mild, "flip_rate", 25.0),
        (harsh, "accuracy", 25.0),
        (harsh, "flip_rate", 75.0),
    ];
    assert_eq!(results, expected);

    let slices =
        tables.slices.iter().filter(|row| row.cell.snr_db == harsh && row.metric == "accuracy");
    assert_eq!(
        slices.map(|row| (row.slice.as_str(), row.figure.value, row.n)).collect::<Vec<_>>(),
        [("clean", 0.0, 40), ("leaked", 0.75, 20)]
    );

    assert_near(tables.sweeps[0].area.value, 0.5);
    assert_near(tables.sweeps[0].halves_at.unwrap(), 5.0);
    assert_eq!(tables.sweeps[1].halves_at, None);

    let confusion =
        tables.confusion.iter().filter(|row| row.cell.snr_db == mild && row.label == "ant");
    assert_eq!(
        confusion.map(|row| (row.predicted.as_str(), row.count)).collect::<Vec<_>>(),
        [("ant", 22.5), ("bee", 7.5)]
    );
    assert_eq!(tables.per_class.len(), 2 * (5 + 3 + 3));
    assert_eq!(tables.predictions.len(), 5 * UNITS);
    assert!(tables.curves.iter().all(|row| row.cell.condition == CLEAN));
    assert_eq!(
        tables.curves.iter().rfind(|row| row.curve == "roc").map(|row| (row.x, row.y)),
        Some((1.0, 1.0))
    );
}

#[test]
fn a_ranking_puts_the_better_system_first_and_supports_only_clear_gaps() {
    let scores = scores(
        [("poor", 30), ("best", 52), ("good", 50)]
            .map(|(system, right)| block(cell(system, None), 1, right, 0.9)),
    );
    let comparisons = measure(&scores, &settings()).comparisons;
    for (rows, sign) in comparisons.chunks(3).zip([1.0, -1.0]) {
        let found: Vec<_> = rows
            .iter()
            .map(|row| (row.cell.system.as_str(), row.other_system.as_str(), row.test.supported))
            .collect();
        assert_eq!(
            found,
            [("best", "good", false), ("best", "poor", true), ("good", "poor", true)]
        );
        assert!(rows.iter().all(|row| sign * row.test.difference.value > 0.0));
        assert_eq!(rows[1].test.p_adjusted, 3.0 * rows[1].test.p_value);
    }
    assert_eq!(comparisons.len(), 6);
}

#[test]
fn a_system_on_one_engine_is_paired_with_the_others_on_each_of_theirs() {
    let on = |(system, backend, right): (&str, &str, usize)| {
        block(Cell { backend: backend.to_owned(), ..cell(system, None) }, 1, right, 0.9)
    };
    let cells = [
        ("file", "saved", 55),
        ("pinned", "ort", 50),
        ("half", "saved+tract", 45),
        ("half", "candle+saved", 45),
        ("net", "tract", 40),
        ("net", "candle", 40),
    ];
    let tables =
        measure(&scores(cells.map(on)), &Settings { metrics: &[Metric::Accuracy], ..settings() });
    let pairs = tables.comparisons.iter().map(|row| [&*row.cell.backend, &*row.other_backend]);
    let expected = [
        ["saved", "ort"],
        ["saved", "saved+tract"],
        ["saved", "tract"],
        ["ort", "saved+tract"],
        ["ort", "tract"],
        ["saved+tract", "tract"],
        ["saved", "candle+saved"],
        ["saved", "candle"],
        ["ort", "candle+saved"],
        ["ort", "candle"],
        ["candle+saved", "candle"],
    ];
    assert_eq!(pairs.collect::<Vec<_>>(), expected);
    assert_eq!(tables.standings.len(), cells.len());
}

#[test]
fn among_36_systems_a_far_weaker_one_is_ruled_out_as_the_best() {
    // Twelve disagreements to none give p = 2 / 2¹², which 35 rivals leave below 0.05, and 630 pairs do not.
    let right = |system: usize| [39, 27].get(system).copied().unwrap_or(35);
    let system = |system: usize| block(cell(&system.to_string(), None), 1, right(system), 0.9);
    let tables = measure(
        &scores((0..36).map(system)),
        &Settings { metrics: &[Metric::Accuracy], ..settings() },
    );
    assert!(tables.comparisons.iter().all(|row| !row.test.supported));
    let ruled_out = tables.standings.iter().filter(|row| row.ruled_out);
    assert_eq!(ruled_out.map(|row| &*row.cell.system).collect::<Vec<_>>(), ["1"]);
    assert_eq!((tables.standings.len(), tables.standings[0].p_best), (36, 1.0));
}

#[test]
fn two_runs_are_paired_by_name_and_refused_if_their_clips_differ() {
    let (new, old) = (cell("new", None), cell("old", None));
    let together = scores([block(new.clone(), 1, 51, 0.9), block(old.clone(), 1, 40, 0.9)]);
    let mut apart = scores([block(old.clone(), 1, 40, 0.9)]);
    apart.classes = vec!["bee".to_owned(), "ant".to_owned()];
    apart.units.reverse();
    apart.units.iter_mut().for_each(|unit| unit.labels[0] = 1 - unit.labels[0]);
    let turned = apart.blocks[0].scores.rows().rev().flat_map(|row| [row[1], row[0]]).collect();
    apart.blocks[0].scores = Probabilities::new(2, turned);

    let binary = Settings { task: Task::Binary, positive: Some(0), ..settings() };
    let against = |scores: &Scores| {
        let ours = Estimator::new(&together, &binary);
        let theirs = ours.for_scores(scores, &binary);
        let estimate = |estimator: &Estimator<'_>, cell| {
            estimator.estimate(cell, Metric::Sensitivity).unwrap()
        };
        ours.check_pairs_with(&theirs)
            .map(|()| estimate(&ours, &new).minus(&estimate(&theirs, &old)))
    };
    assert_near(against(&apart).unwrap().interval.value, 6.0 / 30.0);
    assert_eq!(against(&apart).unwrap(), against(&together).unwrap());
    apart.units[0].labels = vec![1];
    assert!(against(&apart).unwrap_err().message().contains("59.wav"));
}

#[test]
fn a_temperature_comes_from_the_validation_split_alone() {
    let split = |right| scores([block(cell("net", None), 1, right, 0.9)]);
    // Odds of 9 become the 3 that the validation split shows at a temperature of 2.
    for right in [45, 30] {
        let tables = calibrate(&split(45), &split(right), &settings());
        let (ece, accuracy) = (&tables.calibration[0], right as f64 / UNITS as f64);
        assert_near(ece.fitted, 2.0);
        assert_near(ece.before, 0.9 - accuracy);
        assert_near(ece.after.value, 0.75 - accuracy);
        assert_near(tables.curves[0].x, 0.75);
    }
}

#[test]
fn a_fitted_threshold_mends_a_timid_detector() {
    let mut timid = scores([block(cell("net", None), 1, UNITS, 0.9)]);
    timid.blocks[0]
        .scores
        .values_mut()
        .iter_mut()
        .for_each(|score| *score = (score.to_f32() / 2.0).into());
    let tables = calibrate(
        &timid,
        &timid,
        &Settings { task: Task::Binary, positive: Some(1), ..settings() },
    );
    let rows: Vec<_> = tables.calibration.iter().filter(|row| row.setting == "threshold").collect();
    assert_near(rows[0].fitted, 0.25);
    assert_eq!(
        rows.iter()
            .map(|row| (row.metric.as_str(), row.before, row.after.value))
            .collect::<Vec<_>>(),
        [("f1", 0.0, 1.0), ("accuracy", 0.5, 1.0)]
    );
}

#[test]
fn a_run_without_scores_gives_no_rows() {
    assert_eq!(measure(&Scores::default(), &settings()), Tables::default());
}

fn pink(levels: &[f64]) -> Vec<ConditionInfo> {
    let point = |level| SweepPoint { sweep: "pink".to_owned(), level, ..SweepPoint::default() };
    let condition = |&level: &f64| ConditionInfo {
        name: "pink".to_owned(),
        snr_db: Some(level),
        point: Some(point(level)),
        ..ConditionInfo::default()
    };
    levels.iter().map(condition).collect()
}

#[test]
fn each_condition_and_each_sweeps_mean_is_tested_with_the_conditions_as_one_family() {
    // Both lose two rows for each dB, and `sturdy` starts to do so 10 dB later.
    let curves = [("frail", [54, 54, 34, 14, 4]), ("sturdy", [54, 54, 54, 34, 14])];
    let levels = [None, Some(10.0), Some(0.0), Some(-10.0), Some(-20.0)];
    let blocks = curves.into_iter().flat_map(|(system, rights)| {
        levels
            .into_iter()
            .zip(rights)
            .map(move |(at, right)| block(cell(system, at), 1, right, 0.9))
    });
    let conditions = pink(&[10.0, 0.0, -10.0, -20.0]);
    let settings = Settings { conditions: &conditions, metrics: &[Metric::Accuracy], ..settings() };
    let tables = measure(&scores(blocks), &settings);

    let verdicts = tables.comparisons.iter().map(|row| (row.cell.snr_db, row.test.supported));
    assert!(verdicts.eq(levels.into_iter().zip([false, false, true, true, true])));
    // Ten disagreements to none have McNemar's exact p, and are the third smallest of four tests.
    let harshest = &tables.comparisons[4];
    assert_eq!(harshest.cell.system, "sturdy");
    assert!(harshest.test.p_value >= 2.0 / 1024.0 - 1e-12);
    assert_near(harshest.test.p_adjusted, 2.0 * harshest.test.p_value);

    let [sweep] = &tables.sweep_comparisons[..] else { panic!("{:?}", tables.sweep_comparisons) };
    assert!(sweep.system == "sturdy" && sweep.test.supported);
    assert_near(sweep.test.difference.value, (20.0 + 20.0 + 10.0 / 2.0) / 3.0 / 60.0);
    assert_near(sweep.gain_db.unwrap(), 10.0);
    assert_near(sweep.gain_score.unwrap(), 34.0 / 60.0);
}

#[test]
fn among_too_many_pairs_the_best_is_tested_and_all_are_corrected_for() {
    let levels: Vec<f64> = (0..20).map(f64::from).collect();
    let blocks = (0..50).flat_map(|system: usize| {
        let conditions = levels.iter().copied().map(Some).chain([None]);
        let right = if system == 7 { 60 } else { 20 };
        conditions.map(move |at| block(cell(&system.to_string(), at), 1, right, 0.9))
    });
    let settings = Settings { metrics: &[Metric::Accuracy], resamples: 100, ..settings() };
    let mut rows = measure(&scores(blocks), &settings).comparisons;
    rows.retain(|row| row.cell.condition != CLEAN);
    assert!(rows.len() == 49 * 20 && rows.iter().all(|row| row.cell.system == "7"));
    assert_near(rows[0].test.p_adjusted / rows[0].test.p_value, 1225.0 * 20.0);
}
