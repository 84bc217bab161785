//! Cascades in every command: the same scores however the work is divided, and less work.

use crate::support::{Project, Row, matching, number, read_csv, value};

const PAIR: &str = "average = 'logits'\nmembers = [{ model = 'small' }, { model = 'wide' }]\n";
const SUITE: &str =
    "dataset = 'data.toml'\nsplit = 'test'\nresamples = 200\nensembles = ['fast.toml']\n";
const SWEEP: &str = "[noise]\nkinds = ['white']\nsnr_db = [10, 0]\n";

/// `fast.toml` is `pair.toml` with these stages.
fn project(stages: &str) -> Project {
    let project = Project::new();
    project.write("pair.toml", PAIR);
    project.write("fast.toml", format!("{PAIR}[cascade]\nstage = [{stages}]\n"));
    project.write("suite.toml", SUITE);
    project
}

fn predict(project: &Project, system: &str, flags: &[&str]) -> Vec<Row> {
    let arguments = ["predict", system, "audio", "--out", "scores.csv", "--overwrite"];
    project.bench(&[&arguments, flags].concat()).succeeds();
    read_csv(&project.path("scores.csv"))
}

#[test]
fn a_window_has_the_first_members_scores_if_it_leaves_and_else_the_ensembles() {
    let project = project("{ member = 1, margin = 4 }");
    let [fast, small, pair] =
        ["fast.toml", "small", "pair.toml"].map(|own| predict(&project, own, &[]));
    let labels = project.read("small/labels.txt");
    let mut left = 0;
    for ((fast, small), pair) in fast.iter().zip(&small).zip(&pair) {
        let mut scores = Vec::from_iter(labels.lines().map(|class| number(small, class)));
        scores.sort_by(|a, b| b.total_cmp(a));
        let is_safe = (scores[0] / scores[1]).ln() >= 4.0;
        assert_eq!(fast, if is_safe { small } else { pair });
        left += usize::from(is_safe);
    }
    assert!(left > 5 && left + 5 < fast.len(), "{left} of {}", fast.len());
}

#[test]
fn threads_shards_and_the_cache_change_nothing() {
    let project = project("{ member = 1, margin = 4, batch = 2 }, { member = 2, batch = 3 }");
    let [one, three] =
        ["1", "3"].map(|count| predict(&project, "fast.toml", &["--threads", count]));
    assert_eq!(one, three);

    project.write("suite.toml", format!("{SUITE}{SWEEP}"));
    project.run(&["--no-cache", "--threads", "1"]).succeeds();
    for (shard, folder) in [("1/2", "a"), ("2/2", "b")] {
        project.bench(&["run", "suite.toml", "--shard", shard, "--out", folder]).succeeds();
    }
    project.bench(&["merge", "b", "a", "--out", "merged"]).succeeds();
    for folder in ["threaded", "cached"] {
        project.bench(&["run", "suite.toml", "--threads", "3", "--out", folder]).succeeds();
    }
    for folder in ["merged", "threaded", "cached"] {
        for table in ["results.csv", "predictions.csv", "exits.csv"] {
            let read = |folder: &str| project.read(&format!("{folder}/{table}"));
            assert!(read(folder) == read("out"), "{folder}/{table}");
        }
    }
    let exits = project.table("exits");
    let reaching_second: f64 =
        matching(&exits, &[("stage", "2")]).iter().map(|row| number(row, "left")).sum();
    // 24 clips of two windows, in three conditions.
    assert!(reaching_second > 0.0 && reaching_second < 144.0);
    assert_eq!(project.info()["windows_inferred"], 144 + reaching_second as u64);
    assert!(project.read("out/report.html").contains("Where windows leave"));
}

#[test]
fn a_stages_engine_and_batch_move_only_the_rounding() {
    let plain = predict(&project("{ member = 1, margin = 4 }"), "fast.toml", &[]);
    let project = project(
        "{ member = 1, margin = 4, batch = 5, backend = 'tract' }, { member = 2, batch = 4 }",
    );
    let (other, labels) = (predict(&project, "fast.toml", &[]), project.read("small/labels.txt"));
    assert_eq!(plain.len(), other.len());
    for (plain, other) in plain.iter().zip(&other) {
        assert!(
            labels.lines().all(|class| (number(plain, class) - number(other, class)).abs() < 1e-4)
        );
    }
}

#[test]
fn throughput_and_a_time_limit_take_a_cascade_whose_last_stage_is_never_reached() {
    let project = project("{ member = 1, margin = 0 }");
    let timing = "[throughput]\nworkers = [1]\nlaunches = 2\nseconds = 0.05\n\
        [throughput.time_limit]\nrecordings = 10\nrecording_minutes = 1\nminutes = 120";
    project.write("suite.toml", format!("{SUITE}{timing}"));
    project.run(&[]).succeeds();
    let row = &project.table("time-limit")[0];
    assert!(number(row, "value") > 0.0 && number(row, "margin_minutes") > 0.0);
}

#[test]
fn a_cascade_competes_whole_under_a_budget() {
    let project = project("{ member = 1, margin = 4 }");
    // These members' scores are so flat that no set of them can have the cascade's log loss.
    project.write("pair.toml", PAIR.replace("' }", "', temperature = 1000 }"));
    let ablation = "metrics = ['log_loss']\n[ablation]\ntune_on = 'validation'\n";
    project.write("suite.toml", format!("{}{ablation}", SUITE.replace("['", "['pair.toml', '")));
    project.run(&[]).succeeds();
    assert!(project.info()["warnings"].to_string().contains("fast is a cascade"));

    project.edit(
        "suite.toml",
        "[ablation]",
        "[ablation]\nbudget = { seconds = 1e6, audio_hours = 1 }",
    );
    project.run(&[]).succeeds();
    assert!(!project.info()["warnings"].to_string().contains("is a cascade"));
    let budget = project.table("budget");
    let winner = budget.last().unwrap();
    assert!(winner["members"].starts_with("fast on ") && number(winner, "measured_seconds") > 0.0);
    let own = value(&project.table("results"), &[("system", "fast"), ("metric", "log_loss")]);
    assert_eq!(number(winner, "value"), own);
    assert_eq!(predict(&project, "out/pair-tuned.toml", &[]), predict(&project, "fast.toml", &[]));
}

#[test]
fn a_few_files_load_only_the_stages_that_they_reach() {
    // ONNX Runtime refuses bf16, and so shows whether the second stage was loaded.
    let project =
        project("{ member = 1, margin = 0 }, { member = 2, backend = 'ort', precision = 'bf16' }");
    assert_eq!(predict(&project, "fast.toml", &[]), predict(&project, "small", &[]));
    let clip = std::fs::read(project.path("audio/test-0.wav")).unwrap();
    (0..300).for_each(|index| project.write(&format!("many/{index}.wav"), &clip));
    project.bench(&["predict", "fast.toml", "many"]).is_refused(&["does not compute in bf16"]);
    project.edit("fast.toml", "margin = 0", "margin = 1000");
    let late = project.bench(&["predict", "fast.toml", "audio", "--out", "late.csv"]);
    late.is_refused(&["wide", "does not compute in bf16"]);
}
