//! What a latency report opens with.

use chorus_record::*;

use crate::made_up::{self, numbered};
use crate::{assert_says, said};

/// One model on each engine, with the time of its calls in each launch.
fn timed(engines: &[(&str, &[f64])]) -> Run {
    let names: Vec<&str> = engines.iter().map(|(name, _)| *name).collect();
    let mut info = made_up::run(&numbered("model-", 1), &names, &numbered("c", 2)).info;
    info.metrics.clear();
    let mut tables = Tables::default();
    for &(backend, launches) in engines {
        let setup =
            Setup { system: "model-1".into(), backend: backend.into(), batch: 1, threads: 1 };
        let median = chorus_eval::timing::across_launches(launches);
        tables.results.push(setup.result(Measure::P50.name(), median, launches.len()));
        tables.latency_samples.extend(launches.iter().zip(1..).map(|(&milliseconds, launch)| {
            LatencySampleRow { setup: setup.clone(), launch, round: 1, milliseconds }
        }));
        tables.latency.push(SetupRow {
            setup,
            status: SetupStatus::Timed,
            reference: names[0].into(),
            max_logit_diff: if backend == names[0] { 0.0 } else { 2e-5 },
            ..SetupRow::default()
        });
    }
    Run { info, tables, ..Run::default() }
}

#[test]
fn the_fastest_engine_is_set_against_the_runner_up_and_not_the_reference() {
    let run = timed(&[
        ("tract", &[9.0, 9.1, 8.9]),
        ("ort", &[1.0, 1.01, 0.99]),
        ("openvino", &[2.0, 2.01, 1.99]),
    ]);
    assert_says(
        &run,
        &[
            "• ort is the fastest engine.",
            "2.00 times as fast as on openvino",
            "The engines agree: no raw output (logit) differs from that of tract by more than 0.00002.",
        ],
    );
}

#[test]
fn two_launches_that_disagree_give_neither_a_winner_nor_an_absurd_interval() {
    let run = timed(&[("tract", &[1.0, 4.6]), ("ort", &[2.0, 2.1])]);
    assert_says(&run, &["No engine is significantly the fastest.", "Raise `launches`."]);
    assert!(!said(&run).contains("e−4"), "{}", said(&run));
}

#[test]
fn an_engine_with_other_outputs_is_a_failure() {
    let mut run = timed(&[("tract", &[2.0, 2.1]), ("ort", &[])]);
    run.tables.results.pop();
    run.tables.latency[1].status = SetupStatus::WrongAnswer;
    assert_says(&run, &["✗ model-1 gives other outputs on ort than on tract"]);
    assert!(!said(&run).contains("engines agree"));
}
