//! No answer, saturated scores and a class's own threshold, from a suite to the stored run.

use crate::support::{Project, Row, SUITE, matching, number, read_csv, value};

/// Ten clips: nine of `bat`, and then one of `owl`.
fn bats_and_an_owl(task: &str) -> Project {
    let project = Project::new();
    let row = |clip| format!("test-{clip}.wav,{}\n", if clip < 9 { "bat" } else { "owl" });
    project.write(
        "audio/manifest.csv",
        format!("file,label\n{}", String::from_iter((0..10).map(row))),
    );
    project.write("data.toml", format!("{task}\nroot = 'audio'\nmanifest = ['manifest.csv']\n"));
    project
}

/// Saves each clip's scores for `bat` and `owl` as `table.csv`.
fn save(project: &Project, scores: impl Fn(i32) -> [f64; 2]) {
    let row = |clip| format!("test-{clip}.wav,{},{}\n", scores(clip)[0], scores(clip)[1]);
    project.write("table.csv", format!("file,bat,owl\n{}", String::from_iter((0..10).map(row))));
}

fn run(project: &Project, suite: &str) -> Vec<Row> {
    project.write("suite.toml", format!("dataset = 'data.toml'\n{suite}"));
    project.run(&[]).succeeds();
    project.table("results")
}

/// What `bench compare` works out from the stored scores of `out`.
fn from_stored_scores(project: &Project, cells: &[(&str, &str)]) -> f64 {
    project.bench(&["compare", "out", "out", "--out", "compared"]).succeeds();
    number(matching(&read_csv(&project.path("compared/differences.csv")), cells)[0], "before")
}

#[test]
fn a_detector_that_misses_nine_clips_of_ten_is_right_once() {
    let project = bats_and_an_owl("task = 'multiclass'");
    save(&project, |clip| if clip < 9 { [0.0, 0.0] } else { [0.1, 0.9] });
    let results = run(
        &project,
        "models = 'table.csv'\nmetrics = ['accuracy', 'top_2_accuracy', 'macro_recall', 'macro_ap']",
    );
    let figures = results.iter().map(|row| number(row, "value"));
    assert_eq!(figures.collect::<Vec<_>>(), [0.1, 0.1, 0.5, 0.5]);
    assert_eq!(matching(&project.table("predictions"), &[("top_label", "")]).len(), 9);
    let confusion = project.table("confusion");
    assert_eq!(
        number(matching(&confusion, &[("label", "bat"), ("predicted", "")])[0], "count"),
        9.0
    );
    assert!(project.read("out/report.html").contains("(no answer)"));
}

#[test]
fn saturated_logits_rank_in_a_run_and_in_its_stored_scores() {
    let project = bats_and_an_owl("task = 'binary'\npositive = 'owl'");
    for (activation, lowest) in
        [("sigmoid", 18.5), ("sigmoid", -130.5), ("softmax", 120.5), ("softmax", -130.5)]
    {
        save(&project, |clip| [0.5, lowest + f64::from(clip)]);
        project.write(
            "card.toml",
            format!("predictions = 'table.csv'\nemits = 'logits'\nactivation = '{activation}'\n"),
        );
        let results = run(&project, "models = 'card.toml'\nmetrics = ['roc_auc', 'macro_ap']");
        assert!(results.iter().all(|row| number(row, "value") == 1.0), "{lowest}: {results:?}");
        assert_eq!(from_stored_scores(&project, &[("metric", "macro_ap")]), 1.0);
        std::fs::remove_dir_all(project.path("compared")).unwrap();
    }
}

#[test]
fn scaled_logits_change_no_ranking_metric_live_or_through_what_predict_writes() {
    let project = Project::new();
    project.edit("small/model.toml", "softmax", "sigmoid");
    project.write(
        "sharp.toml",
        "average = 'probabilities'\nmembers = [{ model = 'small', temperature = 0.1 }]\n",
    );
    for table in ["text.csv", "binary.parquet"] {
        project.bench(&["predict", "sharp.toml", "audio", "--per-clip", "--out", table]).succeeds();
    }
    let saturated = |row: &&Row| number(row, "top_score") == 1.0;
    assert!(read_csv(&project.path("text.csv")).iter().filter(saturated).count() > 5);
    let suite = SUITE.replace("['small']", "['small', 'text.csv', 'binary.parquet']");
    project.write("suite.toml", suite + "ensembles = 'sharp.toml'\nmetrics = ['macro_auc', 'macro_ap', 'padded_cmap', 'top_3_accuracy', 'accuracy']\n");
    project.run(&[]).succeeds();
    let results = project.table("results");
    assert_eq!(results.len(), 20);
    for row in &results {
        let plain = value(&results, &[("system", "small"), ("metric", row["metric"].as_str())]);
        assert_eq!(number(row, "value"), plain, "{row:?}");
    }
}

#[test]
fn a_class_is_present_from_its_own_threshold_in_a_run_nested_or_stored() {
    let project = bats_and_an_owl("task = 'multilabel'");
    save(&project, |clip| if clip < 9 { [0.8, 0.1] } else { [0.6, 0.27] });
    project.write("ruled.toml", "average = 'probabilities'\nmembers = [{ model = 'table.csv' }]\n[[rule]]\nthreshold = { classes = { owl = 0.15 } }\n");
    project.write("nested.toml", "average = 'logits'\nmembers = [{ ensemble = 'ruled.toml' }]\n");
    let results = run(
        &project,
        "models = 'table.csv'\nensembles = ['ruled.toml', 'nested.toml']\nmetrics = 'macro_f1'\nthreshold = 0.7",
    );
    let f1 = ["table", "ruled", "nested"].map(|system| value(&results, &[("system", system)]));
    assert_eq!(f1, [0.5, 1.0, 1.0]);
    assert_eq!(from_stored_scores(&project, &[("system", "nested")]), 1.0);
}

#[test]
fn predict_follows_the_rules_thresholds_and_names_nothing_at_zero() {
    let project = Project::new();
    let ruled = |threshold: f64| {
        project.write("ruled.toml", format!("average = 'probabilities'\nmembers = [{{ model = 'small', temperature = 1000 }}]\n[[rule]]\nthreshold = {{ default = {threshold} }}\n"));
    };
    let predict = |flags: &[&str]| {
        project
            .bench(&[&["predict", "ruled.toml", "audio/test-0.wav", "--overwrite"], flags].concat())
            .succeeds()
            .stdout
    };
    // At this temperature each of the twelve classes scores about 1/12.
    ruled(0.05);
    predict(&["--format", "audacity", "--out", "events"]);
    assert_eq!(project.read("events/test-0.txt").lines().count(), 12);
    assert_eq!(predict(&["--threshold", "0.2"]).lines().count(), 1);
    ruled(0.2);
    assert_eq!(predict(&["--top", "3"]).lines().count(), 1);
    predict(&["--per-clip", "--out", "clip.csv"]);
    assert_eq!(read_csv(&project.path("clip.csv"))[0]["top_label"], "");
}
