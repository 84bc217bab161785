//! Gates, `bench compare`, and the files for CI. Timing gates get limits that no machine can blur.

use std::fs;

use crate::support::{Finished, Project, SUITE, matching, number, shared, value};

const DROP: &str = "[[gate]]\nmetric = 'accuracy'\nmax_drop = 0.02\n";
const LATENCY: &str =
    "[latency]\nseconds = 0.02\nlaunches = 2\n[[gate]]\nmetric = 'latency_p50_ms'\n";

fn save_baseline(project: &Project, more: &str) {
    project.write("suite.toml", format!("{SUITE}{more}"));
    project.bench(&["run", "suite.toml", "--out", "base", "--no-gates"]).succeeds();
}

fn against_baseline(project: &Project) -> Finished {
    project.run(&["--baseline", "base"])
}

/// Swaps two labels, which breaks the clips of both classes.
fn spoil(project: &Project) {
    let text = project.read("small/labels.txt");
    let mut labels: Vec<&str> = text.lines().collect();
    labels[..6].reverse();
    project.write("small/labels.txt", labels.join("\n"));
}

fn verdicts(project: &Project) -> Vec<String> {
    project.table("gates").iter().map(|row| row["verdict"].clone()).collect()
}

#[test]
fn a_drop_passes_against_itself_fails_when_worse_and_needs_a_baseline() {
    let project = Project::new();
    save_baseline(
        &project,
        &format!(
            "metrics = ['accuracy', 'log_loss']\n{DROP}{}",
            DROP.replace("accuracy", "log_loss")
        ),
    );
    assert!(!project.path("base/junit.xml").exists());
    project.run(&[]).is_refused(&["no baseline", "--no-gates"]);
    against_baseline(&project).succeeds();
    assert!(project.read("out/junit.xml").contains("tests=\"2\" failures=\"0\""));
    let before = project.table("results");

    spoil(&project);
    project
        .bench(&["run", "suite.toml", "--baseline", "base", "--out", "./base/"])
        .is_refused(&["replace"]);
    assert_eq!(against_baseline(&project).status, Some(1));
    let (after, gates) = (project.table("results"), project.table("gates"));
    let rise =
        |metric| value(&after, &[("metric", metric)]) - value(&before, &[("metric", metric)]);
    assert_eq!(verdicts(&project), ["fail"; 2]);
    assert!((number(&gates[0], "value") + rise("accuracy")).abs() < 1e-5);
    assert!((number(&gates[1], "value") - rise("log_loss")).abs() < 1e-4);
    assert!(number(&gates[0], "lo") < number(&gates[0], "value"));
    assert_eq!(project.read("out/junit.xml").matches("<failure ").count(), 2);
}

#[test]
fn a_baseline_of_other_audio_labels_or_noise_is_an_error() {
    let project = Project::new();
    save_baseline(
        &project,
        &format!("[noise]\nkinds = 'white'\nsnr_db = 0\n{DROP}condition = 'white'"),
    );
    let suite = project.read("suite.toml");
    project.write("suite.toml", format!("seed = 1\n{suite}"));
    against_baseline(&project).is_refused(&["the same settings, `seed`"]);
    project.write("suite.toml", suite.replace("'test'", "'validation'"));
    against_baseline(&project).is_refused(&["other data"]);
    project.write("suite.toml", suite);
    project.edit("audio/manifest.csv", "test-0.wav,", "test-X.wav,");
    project.edit("audio/manifest.csv", "test-23.wav,", "test-0.wav,");
    project.edit("audio/manifest.csv", "test-X.wav,", "test-23.wav,");
    against_baseline(&project).is_refused(&["other data", "labels differ"]);
}

#[test]
fn a_gate_that_can_match_nothing_is_refused_by_a_mere_check() {
    let project = Project::new();
    for (keys, part) in [
        ("metric = 'acuracy'\nmin = 0", "did you mean `accuracy`"),
        ("metric = 'mcc'\nmin = 0", "add it to `metrics`"),
        ("metric = 'latency_p50_ms'\nmax = 1", "add [latency]"),
        ("metric = 'accuracy'\nmin = 0\nsystem = 'smal'", "did you mean `small`"),
        ("metric = 'accuracy'\nmin = 0\nbackend = 'onnx'", "no backend `onnx`"),
        ("metric = 'accuracy'\nmin = 0\ncondition = 'pink'", "no condition `pink`"),
        ("metric = 'accuracy'\nmin = nan", "`min` cannot be NaN"),
        ("metric = 'accuracy'\nmax_ratio = 1", "timed in one run"),
        ("metric = 'accuracy'", "no rule"),
    ] {
        project.write("suite.toml", format!("{SUITE}[[gate]]\n{keys}"));
        project.bench(&["check", "suite.toml"]).is_refused(&[part, "suite.toml:"]);
    }
    // Which engine `auto` takes is known only once it has loaded the model.
    project
        .run_with("[[gate]]\nmetric = 'accuracy'\nmin = 0\nbackend = 'tract'")
        .is_refused(&["matches no row"]);
}

#[test]
fn an_engine_that_drops_out_fails_its_gates() {
    let project = Project::new();
    let finished = project.run_with(
        "backends = ['ort']\nprecision = ['f32', 'bf16']\n[[gate]]\nmetric = 'accuracy'\nmin = 0",
    );
    assert_eq!(
        (finished.status, verdicts(&project)),
        (Some(1), vec!["pass".into(), "fail".into()])
    );
}

#[test]
fn timing_gates_pass_fail_or_stay_undecided_which_fails_only_if_strict() {
    let project = Project::new();
    project.run_with(&format!("{LATENCY}max = 1e9")).succeeds();
    assert_eq!(verdicts(&project), ["pass"]);
    let ratio = "against = { backend = 'ort' }\nmax_ratio = 0.001";
    assert_eq!(
        project.run_with(&format!("backends = ['ort', 'tract']\n{LATENCY}{ratio}")).status,
        Some(1)
    );
    assert_eq!(
        (verdicts(&project), &*project.table("gates")[0]["backend"]),
        (vec!["fail".into()], "tract")
    );

    // One launch gives no interval.
    project.run_with(&format!("{LATENCY}max = 1e9\nseconds = 0.01")).succeeds();
    assert_eq!(verdicts(&project), ["inconclusive"]);
    assert!(project.read("out/junit.xml").contains("<skipped "));
    assert_eq!(
        project.run_with(&format!("{LATENCY}max = 1e9\nseconds = 0.01\nstrict = true")).status,
        Some(1)
    );
}

#[test]
fn too_little_time_to_sample_excuses_no_value_beyond_the_limit_and_no_missing_one() {
    let project = Project::new();
    let finished = project.run_with(&format!("{LATENCY}max = 1e-6\nseconds = 0.01"));
    assert_eq!((finished.status, verdicts(&project)), (Some(1), vec!["fail".into()]));

    // A thousand calls of this size outlast the gate's time, and the run's own.
    let tail = LATENCY.replace("p50", "p99").replace("launches", "batch = 256\nlaunches");
    let finished = project.run_with(&format!("{tail}max = 1e9\nseconds = 0.01"));
    assert_eq!((finished.status, verdicts(&project)), (Some(1), vec!["fail".into()]));
    assert!(project.table("gates")[0]["note"].contains("raise the gate's `seconds`"));
}

#[test]
fn a_gate_does_not_pass_on_the_clips_that_happen_to_be_readable() {
    let project = Project::new();
    project.write("data.toml", project.read("data.toml") + "skip_unreadable = true\n");
    let gate = "[[gate]]\nmetric = 'accuracy'\nmin = 0\n";
    let break_clip = |index: usize| project.write(&format!("audio/test-{index}.wav"), "broken");
    let fails_with = |cause: &str| {
        assert_eq!(project.run_with(gate).status, Some(1));
        assert!(project.table("gates")[0]["note"].contains(cause));
    };
    save_baseline(&project, DROP);
    break_clip(0);
    against_baseline(&project).is_refused(&["other data"]);
    project.run_with(gate).succeeds();
    break_clip(1);
    fails_with("2 of 2 clips of `");
    (2..22).for_each(break_clip);
    fails_with("22 of 24 clips were skipped");
    project.run_with(&format!("{gate}max_skipped = 1")).succeeds();
}

#[test]
fn padded_cmap_without_a_positive_passes_no_gate() {
    let project = Project::new();
    let class = project.read("small/labels.txt").lines().next().unwrap().to_owned();
    project.write(
        "audio/manifest.csv",
        format!("file,label,split\ntest-0.wav,,test\ntest-1.wav,,test\ntest-2.wav,{class},train\n"),
    );
    project.edit("data.toml", "multiclass", "multilabel");
    let gate = "metrics = ['padded_cmap']\n[[gate]]\nmetric = 'padded_cmap'\nmin = 0.9";
    let finished = project.run_with(gate);
    assert_eq!(finished.status, Some(1), "{}", finished.stderr);
    assert_eq!(verdicts(&project), ["fail"]);
}

#[test]
fn times_from_another_machine_are_never_compared_silently() {
    let project = Project::new();
    save_baseline(&project, &format!("{LATENCY}max_drop = 1e9\n"));
    let mut info: serde_json::Value = serde_json::from_str(&project.read("base/run.json")).unwrap();
    info["machine"]["cpu"] = "An abacus".into();
    project.write("base/run.json", info.to_string());
    against_baseline(&project).is_refused(&["An abacus", "any_machine"]);
    project.edit("suite.toml", "max_drop", "any_machine = true\nmax_drop");
    assert!(against_baseline(&project).succeeds().stderr.contains("An abacus"));
    let compared = project.bench(&["compare", "base", "out"]).succeeds();
    assert!(compared.stdout.contains("other machine") && compared.stderr.contains("An abacus"));
}

#[test]
fn compare_lists_exactly_the_clips_whose_answers_changed() {
    let project = Project::new();
    project.run(&[]).succeeds();
    let before = project.table("predictions");
    fs::rename(project.path("out"), project.path("base")).unwrap();
    spoil(&project);
    project.run(&[]).succeeds();
    let after = project.table("predictions");
    let changed = before.iter().zip(&after).filter(|(was, is)| was["top_label"] != is["top_label"]);
    let expected: Vec<_> =
        changed.map(|(was, is)| (was["file"].clone(), is["top_label"].clone())).collect();

    project.bench(&["compare", "base", "out", "--out", "out"]).is_refused(&["replace"]);
    fs::rename(project.path("out"), project.path("new")).unwrap();
    let shown = project.bench(&["compare", "base", "new", "--out", "out"]).succeeds().stdout;
    let changes = project.table("changes");
    let found: Vec<_> =
        changes.iter().map(|row| (row["file"].clone(), row["after"].clone())).collect();
    assert!(!expected.is_empty() && found == expected && shown.contains(&expected[0].0));
    let count = |change| matching(&changes, &[("change", change)]).len() as f64;
    let difference = value(&project.table("differences"), &[("metric", "accuracy")]);
    assert!((difference - (count("fixed") - count("broken")) / 24.0).abs() < 1e-5);
}

#[test]
fn the_files_for_ci_hold_the_results_and_keep_names_as_text() {
    let project = Project::new();
    project.run_with("title = '<a> & \"b\"'\nmetrics = ['accuracy', 'log_loss']\n[[gate]]\nmetric = 'accuracy'\nmin = 0").succeeds();
    let json = |name: &str| {
        serde_json::from_str::<serde_json::Value>(&project.read(&format!("out/ci/{name}.json")))
            .unwrap()
    };
    let result = |metric| value(&project.table("results"), &[("metric", metric)]);
    assert_eq!(json("bencher")["small on ort"]["log-loss"]["value"], result("log_loss"));
    assert_eq!(json("bigger-is-better")[0]["value"], result("accuracy"));
    assert_eq!(json("smaller-is-better")[0]["value"], result("log_loss"));
    assert!(project.read("out/junit.xml").contains("name=\"&lt;a&gt; &amp; &quot;b&quot;\""));
    let summary = project.read("out/ci/step-summary.md");
    assert!(summary.contains("The gate holds.") && !summary.contains("]("));
}

#[test]
#[ignore = "needs the shared data"]
fn the_example_gate_passes_against_itself_and_fails_with_worse_weights() {
    let project = Project::empty();
    let model = |name: &str| shared("examples/models").join(name);
    project.add_folder(model("insect-cnn-44k").to_str().unwrap(), "models/insect-cnn-44k");
    let suite = fs::read_to_string(shared("examples/suites/gate.toml")).unwrap();
    let datasets = shared("examples/datasets");
    project.write(
        "suite.toml",
        suite.replace("../datasets", datasets.to_str().unwrap()).replace("../models", "models"),
    );
    project.run(&[]).is_refused(&["no baseline"]);
    project.bench(&["run", "suite.toml", "--out", "base", "--no-gates"]).succeeds();
    against_baseline(&project).succeeds();
    project.add_folder(model("insect-cnn").to_str().unwrap(), "models/insect-cnn-44k");
    assert_eq!(against_baseline(&project).status, Some(1));
    assert_eq!(verdicts(&project), ["fail"; 2]);
}

#[test]
fn a_baseline_needs_no_media_and_names_the_clips_that_differ() {
    let project = Project::new();
    save_baseline(&project, DROP);
    fs::remove_dir_all(project.path("base/media")).unwrap();
    against_baseline(&project).succeeds();
    fs::rename(project.path("audio/test-3.wav"), project.path("audio/third.wav")).unwrap();
    project.edit("audio/manifest.csv", "test-3.wav", "third.wav");
    against_baseline(&project).is_refused(&["test-3.wav", "third.wav"]);
}

#[test]
fn conditions_of_one_name_but_other_settings_are_not_compared() {
    let project = Project::new();
    save_baseline(&project, "[[perturb]]\nkind = 'band_pass'\nlevels = [1]\ncenter_hz = 4000\n");
    project.edit("suite.toml", "4000", "500");
    assert!(against_baseline(&project).succeeds().stderr.contains("not compared"));
    assert!(project.table("differences").iter().all(|row| row["condition"] == "clean"));
}

#[test]
fn an_ablations_variant_does_not_drop_against_itself() {
    let project = Project::new();
    project.write(
        "pair.toml",
        "average = 'logits'\nmembers = [{ model = 'small' }, { model = 'wide' }]",
    );
    let gate = |variant| {
        format!("[[gate]]\nsystem = 'pair: {variant}'\nmetric = 'log_loss'\nmax_drop = 0\n")
    };
    let gates =
        ["small alone", "wide alone", "averaged by max", "averaged by min"].map(gate).concat();
    save_baseline(
        &project,
        &format!("ensembles = ['pair.toml']\nmetrics = ['log_loss']\n[ablation]\n{gates}"),
    );
    against_baseline(&project).succeeds();
}
