//! What timing suites record. No test here depends on how long anything takes.

use crate::support::{Project, Row, matching, number, repository, value};

const DATA: &str = "dataset = 'data.toml'\nsplit = 'test'\n";
const BRIEF: &str = "seconds = 0.02\nlaunches = 2\n";

fn timed(project: &Project, top: &str, table: &str, keys: &str) {
    project.write("suite.toml", format!("{DATA}{top}\n[{table}]\n{BRIEF}{keys}"));
    project.run(&[]).succeeds();
}

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str()).collect()
}

#[test]
fn latency_keeps_every_call_and_gives_only_the_percentiles_that_they_support() {
    let project = Project::new();
    project.write(
        "pair.toml",
        "average = 'logits'\nmembers = [{ model = 'small' }, { model = 'wide' }]",
    );
    timed(
        &project,
        "ensembles = ['pair.toml']\nbackends = ['ort', 'tract']",
        "latency",
        "batch = [1, 5]",
    );
    let (results, samples) = (project.table("results"), project.table("latency-samples"));
    let setups = project.table("latency");
    assert_eq!(column(&setups, "status"), ["timed"; 4]);
    for setup in &setups {
        let cells = [("backend", &*setup["backend"]), ("batch", &*setup["batch"])];
        let mut calls: Vec<f64> =
            matching(&samples, &cells).iter().map(|row| number(row, "milliseconds")).collect();
        calls.sort_by(f64::total_cmp);
        let of = |metric| {
            [cells[0], cells[1], ("metric", metric), ("condition", "clean"), ("threads", "1")]
        };
        let median = calls[(calls.len() - 1) / 2].midpoint(calls[calls.len() / 2]);
        assert!((value(&results, &of("latency_p50_ms")) / median - 1.0).abs() < 1e-4);
        for (metric, needed) in [("latency_p90_ms", 100), ("latency_p99_ms", 1000)] {
            assert_eq!(matching(&results, &of(metric)).len(), usize::from(calls.len() >= needed));
        }
        assert!(
            value(&results, &of("load_ms")) > 0.0 && value(&results, &of("first_call_ms")) > 0.0
        );
        assert!(value(&results, &of("max_logit_diff")) < 1e-3);
    }
    assert_eq!(column(&project.table("speedups"), "reference"), ["ort"; 2]);
    assert_eq!(project.info()["engines"].as_array().unwrap().len(), 2);
    assert!(!project.path("cache/logits").exists());

    let page = project.read("out/report.html");
    project.bench(&["report", "out"]).succeeds();
    assert!(page.contains("Distribution of call times") && page == project.read("out/report.html"));
}

#[test]
fn a_wrong_answer_and_a_refusal_are_marked_cells_with_no_speed() {
    let project = Project::new();
    let top = "models = ['wide']\nbackends = ['ort', 'tract']\nprecision = ['f32', 'bf16']";
    // The engines round differently, so none but the reference is right to the last bit.
    timed(&project, top, "latency", "tolerance = 0");
    let (setups, results) = (project.table("latency"), project.table("results"));
    assert_eq!(column(&setups, "backend"), ["ort", "ort-bf16", "tract", "tract-bf16"]);
    assert_eq!(column(&setups, "status"), ["timed", "cannot run", "wrong answer", "cannot run"]);
    let of_tract: Vec<_> =
        matching(&results, &[("backend", "tract")]).into_iter().cloned().collect();
    assert_eq!(column(&of_tract, "metric"), ["max_logit_diff"]);
    assert!(matching(&project.table("latency-samples"), &[("backend", "tract")]).is_empty());
}

#[test]
fn throughput_gives_the_scoring_executors_scores_however_windows_are_batched() {
    let project = Project::new();
    let members = "members = [{ model = 'small', shifts = [0.2] }, { model = 'wide' }]";
    project.write("pair.toml", format!("average = 'logits'\n{members}"));
    project.write("ranks.toml", format!("average = 'rank'\n{members}"));
    timed(
        &project,
        "ensembles = ['pair.toml', 'ranks.toml']",
        "throughput",
        "workers = [1, 2]\nbatch = 7",
    );
    let (setups, stages) = (project.table("throughput"), project.table("stages"));
    assert_eq!(column(&setups, "status"), ["timed"; 4]);
    assert!(setups.iter().all(|row| number(row, "max_logit_diff") < 1e-3));
    assert_eq!(
        column(&stages[..5], "stage"),
        ["decode", "resample", "features", "inference", "post-processing"]
    );
    assert!((stages[..5].iter().map(|row| number(row, "share")).sum::<f64>() - 1.0).abs() < 1e-4);

    let results = project.table("results");
    let rate =
        |metric| value(&results, &[("system", "pair"), ("threads", "2"), ("metric", metric)]);
    let mean_seconds = project.info()["dataset"]["seconds"].as_f64().unwrap() / 24.0;
    assert!((rate("times_real_time") / rate("clips_per_second") / mean_seconds - 1.0).abs() < 1e-3);
}

#[test]
fn a_time_limit_gives_a_margin_and_says_when_it_goes_beyond_this_machine() {
    let project = Project::new();
    let limit = "[throughput.time_limit]\nrecordings = 200\nrecording_minutes = 600\nminutes = 120\ncores = 50000";
    timed(&project, "models = ['small']", "throughput", limit);
    let row = &project.table("time-limit")[0];
    assert!((number(row, "value") + number(row, "margin_minutes") - 120.0).abs() < 1e-3);
    assert!(number(row, "value") * 60.0 > number(row, "start_up_seconds"));
    assert!(project.read("out/summary.md").contains("assumes that more cores scale perfectly"));
}

#[test]
fn random_weights_are_timed_and_marked_but_never_scored() {
    let project = Project::new();
    project.add_folder("models/cards/block-cnn", "random");
    timed(&project, "models = ['random']", "latency", "");
    assert!(project.read("out/summary.md").contains("are random"));
    project.edit("suite.toml", "models =", "metrics = ['accuracy']\nmodels =");
    project.run(&[]).is_refused(&["random weights"]);
}

#[test]
fn bad_timing_tables_are_refused_with_their_line() {
    let project = Project::new();
    for (table, part) in [
        ("[latency]\nbatch = [0]", "`batch` cannot be 0"),
        ("[latency]\nthreads = []", "`threads` is empty"),
        ("[latency]\nlaunches = 1", "`launches` cannot be 1"),
        ("[throughput]\nworkers = [2, 2]", "lists 2 twice"),
        ("[throughput]\nworker = 2", "`workers`"),
    ] {
        project.run_with(table).is_refused(&[part, "suite.toml:6"]);
    }
}

#[test]
fn the_shipped_timing_suites_are_valid() {
    for suite in ["suites/latency.toml", "suites/throughput.toml", "suites/gate.toml"] {
        Project::empty().bench(&["check", repository(suite).to_str().unwrap()]).succeeds();
    }
}

#[test]
fn latency_alone_needs_no_dataset() {
    let project = Project::empty();
    project.add_folder("models/synth-small", "small");
    let suite = |top: &str, table: &str| {
        project.write("suite.toml", format!("models = ['small']\n{top}\n[{table}]\n{BRIEF}"));
        project.run(&[])
    };
    assert!(suite("", "latency").succeeds().stdout.contains("Synthetic noise"));
    assert!(value(&project.table("results"), &[("metric", "latency_p50_ms")]) > 0.0);
    project.bench(&["check", "suite.toml"]).succeeds();
    suite("", "throughput").is_refused(&["no `dataset`"]);
    suite("metrics = ['accuracy']", "latency").is_refused(&["no `dataset`"]);
    suite("split = 'test'", "latency").is_refused(&["`split` needs a `dataset`"]);
}
