//! The sentences that open a report, and the terminal's tables.

use chorus_record::{CLEAN, Run, StandingRow};
use chorus_reports::terminal;

use crate::made_up::{self, numbered};

#[track_caller]
fn assert_says(run: &Run, sentences: &[&str]) {
    let said = terminal(run).split_whitespace().collect::<Vec<_>>().join(" ");
    sentences.iter().for_each(|sentence| {
        assert!(said.contains(sentence), "`{sentence}` is not in:\n{}", terminal(run))
    });
}

#[test]
fn the_findings_follow_from_the_tables() {
    let mut run = made_up::small();
    run.info.dataset.skipped_clips = 2;
    assert_says(
        &run,
        &[
            "• model-3 has the best accuracy on clean audio: 0.700 (95% interval 0.560–0.745). \
         Paired tests support its lead over model-1; the data cannot tell it from model-2.",
            "In white noise, model-3's accuracy halves at about 10 dB and falls to 0.033 at −5 dB.",
            "31 of the 72 clips share a recording group",
            "On the other 41, model-3's accuracy is 0.600 (95% interval 0.480–0.660), against 0.700 on all.",
            "the 2 clips that the run skipped",
            "The data is synthetic",
        ],
    );
}

#[test]
fn a_lead_is_claimed_only_as_far_as_the_tests_go() {
    let mut run = made_up::small();
    for (supported, expected) in [
        (true, "support its lead over every other system"),
        (false, "cannot tell it from any other system"),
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
        &["Tests that allow for picking the best of 3 rule out model-1 as the best. \
           The data cannot tell model-3 from model-2."],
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
