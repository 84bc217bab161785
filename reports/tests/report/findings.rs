//! The sentences that open a report, and the terminal's tables.

use chorus_record::{ALL_SWEEPS, CLEAN, ComparisonRow, Run, StandingRow, SweepComparisonRow};
use chorus_reports::terminal;

use crate::made_up::{self, numbered};
use crate::{assert_says, said};

#[test]
fn the_findings_follow_from_the_tables() {
    let mut run = made_up::small();
    run.info.dataset.skipped_clips = 2;
    assert_says(
        &run,
        &[
            "• model-3 has the best accuracy on clean audio: 0.700 (95% interval 0.560–0.745). \
         Its lead is significant over model-1, but not over model-2 (p = 0.60).",
            "In white noise, model-3's accuracy halves at about 10 dB and falls to 0.033 at −5 dB SNR.",
            "31 of the 72 clips share a recording group",
            "On the other 41, model-3's accuracy is 0.600 (95% interval 0.480–0.660), against 0.700 on all.",
            "the 2 clips that the run skipped",
            "The data is synthetic",
        ],
    );
}

/// model-2 is a little behind model-3 in mild noise, and far ahead from 5 dB down.
fn with_a_sturdy_runner_up() -> Run {
    let mut run = made_up::small();
    let tables = &mut run.tables;
    for row in tables.results.iter_mut().filter(|row| row.cell.system == "model-2") {
        if row.metric == "accuracy" && row.cell.snr_db.is_some_and(|snr_db| snr_db <= 5.0) {
            row.figure = made_up::figure(0.4);
            tables.comparisons.extend(["model-1", "model-3"].map(|rival| ComparisonRow {
                cell: row.cell.clone(),
                other_system: rival.into(),
                other_backend: "ort".into(),
                metric: "accuracy".into(),
                test: made_up::test(0.3, true),
            }));
        }
    }
    let sturdy = tables.sweeps.iter_mut().filter(|row| row.system == "model-2");
    sturdy.for_each(|row| row.area = made_up::figure(0.5));
    for sweep in [ALL_SWEEPS, "white", "pink"] {
        tables.sweep_comparisons.extend(["model-1", "model-3"].map(|rival| SweepComparisonRow {
            system: "model-2".into(),
            backend: "ort".into(),
            other_system: rival.into(),
            other_backend: "ort".into(),
            sweep: sweep.into(),
            metric: "accuracy".into(),
            test: made_up::test(0.1, sweep != "pink"),
            gain_db: (sweep == "white").then_some(6.0),
            gain_db_lo: Some(4.0),
            gain_db_hi: Some(8.5),
            gain_score: Some(0.4),
        }));
    }
    run
}

#[test]
fn a_sweep_opens_with_the_best_system_in_noise() {
    let mut run = with_a_sturdy_runner_up();
    assert!(said(&run).split("• ").nth(1).unwrap().starts_with("model-2 is the best in noise"));
    assert_says(
        &run,
        &[
            "In white noise, model-2 tolerates 6.0 dB more noise than model-3",
            "In pink noise, model-2's lead over model-3 is not significant",
            // The gap is -0.067 at 10 dB and 0.212 at 5 dB.
            "In white noise, two curves cross at about 9 dB SNR: model-2 is ahead below that",
        ],
    );
    let summary = crate::text(&crate::written(&run), "summary.md");
    let bold = |system: &str| {
        let rows = summary.lines().filter(|line| line.starts_with(&format!("| {system} |")));
        rows.map(|row| row.matches("**").count() / 2).sum::<usize>()
    };
    // Three levels of two noises. On clean audio model-3 is ahead, but not significantly.
    assert_eq!([bold("model-2"), bold("model-3")], [6, 0]);

    run.tables.sweep_comparisons.iter_mut().for_each(|row| row.test = made_up::test(0.1, false));
    assert_says(&run, &["No system is clearly the best in noise."]);
}

#[test]
fn a_lead_is_claimed_only_as_far_as_the_tests_go() {
    let mut run = made_up::small();
    for (supported, expected) in [
        (true, "Its lead over every other system is significant"),
        (false, "Its lead over model-1 and model-2 is not significant"),
    ] {
        run.tables.comparisons.iter_mut().for_each(|test| test.test.supported = supported);
        assert_says(&run, &[expected]);
    }
    run.tables.comparisons.clear();
    assert_says(&run, &["No paired test backs this ranking."]);
}

#[test]
fn a_system_can_be_ruled_out_as_the_best_where_no_single_lead_is_supported() {
    let mut run = made_up::small();
    run.tables.comparisons.iter_mut().for_each(|test| test.test.supported = false);
    let clean = run.tables.results.iter().filter(|row| row.cell.condition == CLEAN);
    let standings = clean.map(|row| StandingRow {
        cell: row.cell.clone(),
        metric: row.metric.clone(),
        ruled_out: row.cell.system == "model-1",
        ..StandingRow::default()
    });
    run.tables.standings = standings.collect();
    assert_says(
        &run,
        &["Its lead over model-2 is not significant (p = 0.60). \
           A test of all the systems together shows that model-1 cannot be the best."],
    );
}

#[test]
fn ties_losses_and_lone_systems_are_told_as_such() {
    let mut run = made_up::small();
    run.info.metrics[0].higher_is_better = false;
    assert_says(
        &run,
        &["model-1 has the best accuracy", "is at no level worse than on clean audio"],
    );
    run.tables
        .results
        .iter_mut()
        .filter(|row| row.cell.condition == CLEAN && row.cell.system != "model-3")
        .for_each(|row| row.figure.value = 0.1);
    assert_says(&run, &["model-1 and model-2 share the best accuracy"]);
    assert_says(
        &made_up::run(&numbered("model-", 1), &["ort"], &numbered("c", 2)),
        &["model-1's accuracy on clean audio is 0.700 (95% interval 0.560–0.745). !"],
    );
    assert_says(&Run::default(), &["This run ranks no systems"]);
}

#[test]
fn a_metric_that_is_not_defined_ranks_nothing_and_hides_nothing() {
    let mut run = made_up::small();
    run.tables
        .results
        .iter_mut()
        .filter(|row| row.metric == "accuracy")
        .for_each(|row| row.figure = made_up::figure(f64::NAN));
    assert_says(
        &run,
        &["model-3 has the best macro F1 on clean audio: 0.630", "model-1 0.390 (0.312–0.482) –"],
    );
}

#[test]
fn a_score_halved_at_the_mildest_level_is_not_said_to_halve_there() {
    let mut run = made_up::small();
    run.tables.sweeps.iter_mut().for_each(|row| row.halves_at = Some(made_up::LEVELS[0]));
    assert_says(&run, &["accuracy is already halved at 30 dB and falls to 0.033"]);
}

#[test]
fn only_the_suites_own_systems_are_ranked() {
    let mut run = made_up::small();
    run.info.systems.pop();
    assert_says(&run, &["• model-2 has the best accuracy"]);
}

#[test]
fn engines_are_kept_apart() {
    let mut run = made_up::run(&numbered("model-", 1), &["ort", "tract"], &numbered("c", 2));
    assert_says(&run, &["is the same on ort and tract"]);
    run.tables.results[0].figure.value = 0.65;
    assert_says(
        &run,
        &[
            "from 0.700 on tract to 0.650 on ort",
            "model-1 on tract 0.700 (",
            "model-1 on ort 0.650 (",
        ],
    );
}

#[test]
fn the_terminal_gets_every_condition_within_100_columns_and_no_control_codes() {
    assert_says(
        &made_up::small(),
        &[
            "System clean 30 20 15 10 5 0 −5",
            "model-3 0.700 0.687 0.617 0.512 0.350 0.188 0.083 0.033",
        ],
    );
    let shown = terminal(&made_up::awkward());
    assert!(
        shown.lines().all(|line| line.chars().count() <= 100 && !line.contains(char::is_control)),
        "{shown}"
    );
    assert!(shown.contains("0.033"));
}
