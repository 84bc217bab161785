//! `[optimize]`: the faster file, its bound, and what is said when there is none.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{Project, Row, matching, number, read_csv, repository, value};

/// Nearly all the time goes to a member with little say, so that a cascade wins on any machine.
const LOPSIDED: &str = "average = 'logits'
members = [
  { model = 'wide', weight = 0.05, shifts = [-0.4, -0.3, -0.2, -0.1, 0.1, 0.2, 0.3, 0.4] },
  { model = 'small' },
]
";
const SUITE: &str = "dataset = 'data.toml'\nsplit = 'test'\nensembles = ['pair.toml']\nbackend = 'ort'\nresamples = 200\nmetrics = ['log_loss', 'accuracy']\n";
const OPTIMIZE: &str = "[optimize]\ntune_on = 'tune'\nmax_changed = 0.05\nprecisions = ['f32']\n";

/// Adds the split `tune`, of 180 clips without labels. `group` names each one's group by its index.
fn project(more: &str, group: impl Fn(usize) -> usize) -> Project {
    let project = Project::new();
    let dataset =
        chorus_dataset::Dataset::load(&repository("configs/datasets/synthetic-insects.toml"));
    let dataset = dataset.unwrap();
    let manifest = project.read("audio/manifest.csv");
    let scored = manifest.lines().filter(|line| line.ends_with(",test"));
    let mut manifest =
        Vec::from_iter(scored.enumerate().map(|(index, line)| format!("{line},test {index}")));
    for (index, clip) in dataset.select(&["validation"]).unwrap().into_iter().enumerate() {
        project.write(&format!("audio/tune-{index}.wav"), fs::read(&clip.path).unwrap());
        manifest.push(format!("tune-{index}.wav,,tune,{}", group(index)));
    }
    project
        .write("audio/manifest.csv", format!("file,label,split,site\n{}\n", manifest.join("\n")));
    project.write(
        "data.toml",
        project.read("data.toml") + "columns.group = 'site'\nlabels.unlabelled_splits = 'tune'\n",
    );
    project.write("pair.toml", LOPSIDED);
    project.write("suite.toml", format!("{SUITE}{more}"));
    project
}

fn figure(results: &[Row], system: &str, condition: &str, metric: &str) -> f64 {
    value(results, &[("system", system), ("condition", condition), ("metric", metric)])
}

fn top_labels(rows: &[Row], cells: &[(&str, &str)]) -> BTreeMap<String, String> {
    let name = |row: &Row| row["file"].rsplit(['/', '\\']).next().unwrap().to_owned();
    matching(rows, cells).into_iter().map(|row| (name(row), row["top_label"].clone())).collect()
}

#[test]
fn the_fast_file_gives_what_the_run_reports_wherever_the_folder_goes() {
    let noise = "[noise]\nkinds = ['white']\nsnr_db = [-10]\n";
    let gate = "[[gate]]\nsystem = 'pair-fast'\nmetric = 'changed'\nmax = 0.9\n";
    let project = project(&format!("{noise}{OPTIMIZE}{gate}"), |index| index);
    let finished = project.run(&[]).succeeds();
    assert!(finished.stdout.contains("pair-fast.toml"), "{}", finished.stdout);
    let (found, results) = (project.table("optimize").remove(0), project.table("results"));
    assert_eq!((&*found["outcome"], &*found["certifying_groups"]), ("certified", "135"));
    // With 135 rows, two changes certify 5% and three do not.
    assert!(number(&found, "changed") <= 2.0 && number(&found, "rows") == 135.0);
    assert!(figure(&results, "pair-fast", "clean", "speedup") > 0.0);
    assert_eq!(matching(&project.table("gates"), &[("metric", "changed")]).len(), 1);

    let predictions = project.table("predictions");
    let answers = |system, condition| {
        top_labels(&predictions, &[("system", system), ("condition", condition)])
    };
    for condition in ["clean", "white"] {
        let (before, after) = (answers("pair", condition), answers("pair-fast", condition));
        let changed = before.iter().filter(|(file, label)| after[*file] != **label).count();
        assert!(
            (figure(&results, "pair-fast", condition, "changed") - changed as f64 / 24.0).abs()
                < 1e-6
        );
    }
    let written = matching(&project.table("trade-offs"), &[("role", "written")])[0].clone();
    let loss = figure(&results, "pair-fast", "clean", "log_loss");
    assert!((number(&written, "value") - loss).abs() < 1e-4, "the simulation is the real cascade");

    fs::rename(project.path("out"), project.path("kept")).unwrap();
    project.write("again.toml", SUITE.replace("pair.toml", "kept/pair-fast.toml"));
    project.bench(&["run", "again.toml", "--no-cache", "--out", "again"]).succeeds();
    let again = read_csv(&project.path("again/results.csv"));
    assert!((figure(&again, "pair-fast", "clean", "log_loss") - loss).abs() < 1e-5);
    project
        .bench(&["predict", "kept/pair-fast.toml", "audio", "--per-clip", "--out", "p.csv"])
        .succeeds();
    let predicted = top_labels(&read_csv(&project.path("p.csv")), &[]);
    assert!(answers("pair-fast", "clean").iter().all(|(file, label)| predicted[file] == *label));

    let report = project.read("kept/report.html");
    assert!(report.contains("What should I ship?") && !report.contains("Other measurements"));
    project.bench(&["report", "kept"]).succeeds();
    assert_eq!(project.read("kept/report.html"), report);
}

fn assert_trade_offs_start_from_the_results(project: &Project, metric: &str) {
    let original = matching(&project.table("trade-offs"), &[("role", "original")])[0].clone();
    let expected = figure(&project.table("results"), "pair", "clean", metric);
    assert!((number(&original, "value") - expected).abs() < 1e-6);
}

#[test]
fn thresholds_after_pooling_count_in_the_answers() {
    let project = project(OPTIMIZE, |index| index);
    let rule = "rule = [{ threshold = { default = 0.6, after_pooling = true } }]\n";
    project.write("pair.toml", format!("{LOPSIDED}{rule}"));
    project.edit("suite.toml", "'log_loss', ", "");
    project.run(&[]).succeeds();
    assert_trade_offs_start_from_the_results(&project, "accuracy");
}

#[test]
fn the_trade_offs_keep_a_rules_threshold_in_every_recording() {
    let project = project(OPTIMIZE, |index| index);
    project.write("pair.toml", format!("{LOPSIDED}rule = [{{ threshold.default = 0.1 }}]\n"));
    project.edit("data.toml", "multiclass", "multilabel");
    project.edit("suite.toml", "'log_loss', 'accuracy'", "'micro_f1'");
    project.run(&[]).succeeds();
    assert_trade_offs_start_from_the_results(&project, "micro_f1");
}

#[test]
fn a_group_that_outweighs_the_rest_is_named() {
    let project = project(OPTIMIZE, |index| index.min(60));
    let checked = project.bench(&["check", "suite.toml"]).succeeds();
    assert!(checked.stderr.contains("`60` holds 120 of the 180 answers"), "{}", checked.stderr);
}

#[test]
fn windows_need_no_labels_to_be_tuned_on() {
    let project = project(OPTIMIZE, |index| index);
    let rows = project.read("audio/manifest.csv");
    let timed = |row: &str| if row.contains(",tune,") { ",," } else { ",0,1" };
    let rows = Vec::from_iter(rows.lines().skip(1).map(|row| format!("{row}{}\n", timed(row))));
    project
        .write("audio/manifest.csv", format!("file,label,split,site,start,end\n{}", rows.concat()));
    let keys = "columns.start = 'start'\ncolumns.end = 'end'\nwindows.listed = true\n";
    project.write("data.toml", project.read("data.toml") + keys);
    project.run(&[]).succeeds();
    let found = project.table("optimize").remove(0);
    assert_eq!((&*found["outcome"], &*found["certifying_groups"]), ("certified", "135"));
}

#[test]
fn too_few_groups_get_the_number_needed_and_the_original() {
    let project = project(OPTIMIZE, |index| index / 10);
    let checked = project.bench(&["check", "suite.toml"]).succeeds();
    // 59 groups certify 5%, and four more hold the 40 rows to choose on.
    assert!((checked.stdout + &checked.stderr).contains("needs about 63 recording groups"));
    let finished = project.run(&[]).succeeds();
    assert!(finished.stdout.contains("too little data"), "{}", finished.stdout);
    let (found, results) = (project.table("optimize").remove(0), project.table("results"));
    assert_eq!((&*found["groups"], &*found["groups_needed"]), ("18", "63"));
    assert!((number(&found, "possible_limit") - (1.0 - 0.05_f64.powf(1.0 / 14.0))).abs() < 1e-5);
    assert!(!project.read("out/pair-fast.toml").contains("cascade"));
    assert_eq!(figure(&results, "pair-fast", "clean", "changed"), 0.0);
    assert_eq!(figure(&results, "pair-fast", "clean", "speedup"), 1.0);
}

#[test]
fn copies_of_a_file_are_one_group() {
    let project = project(OPTIMIZE, |index| index);
    for index in 30..180 {
        let source = project.path(&format!("audio/tune-{}.wav", index % 30));
        project.write(&format!("audio/tune-{index}.wav"), fs::read(source).unwrap());
    }
    let checked = project.bench(&["check", "suite.toml"]).succeeds();
    assert!((checked.stdout + &checked.stderr).contains("and there are 30,"));
}

#[test]
fn a_model_that_nothing_speeds_up_is_written_as_it_is() {
    // Without a spectrogram of its own there is no student, and it has one engine and one precision.
    let project = project(OPTIMIZE, |index| index);
    project.write(
        "inner.toml",
        "average = 'logits'\nmembers = [{ model = 'small', backend = 'ort' }]\n",
    );
    project.write("pair.toml", "average = 'logits'\nmembers = [{ ensemble = 'inner.toml' }]\n");
    project.edit("suite.toml", "resamples", "batch = 8\nresamples");
    let finished = project.run(&[]).succeeds();
    assert!(finished.stdout.contains("Ship pair as it is"), "{}", finished.stdout);
    assert_eq!(project.table("optimize")[0]["outcome"], "nothing_helps");
    assert!(!project.read("out/pair-fast.toml").contains("cascade"));
    project.bench(&["predict", "out/pair-fast.toml", "audio/test-0.wav"]).succeeds();
}

#[test]
fn what_cannot_be_optimized_is_refused_before_any_work() {
    let project = project(OPTIMIZE, |index| index);
    let refused = |file: &str, from: &str, to: &str, parts: &[&str]| {
        let before = project.read(file);
        project.edit(file, from, to);
        project.bench(&["check", "suite.toml"]).is_refused(parts);
        project.write(file, before);
    };
    refused("suite.toml", "0.05", "0", &["max_changed", "0.01 for 1%"]);
    refused("suite.toml", "0.05", "1", &["max_changed"]);
    refused("suite.toml", "'tune'", "'test'", &["both fitted on and scored"]);
    refused(
        "suite.toml",
        "resamples",
        "calibrate_on = 'tune'\nresamples",
        &["`tune` of data has no labels"],
    );
    refused("data.toml", "'tune'", "['tune', 'tuen']", &["no clip is in the split `tuen`"]);
    refused("suite.toml", "['f32']", "[]", &["`precisions` is empty"]);
    refused("suite.toml", "['f32']", "['fp8']", &["fp8", "int8"]);
    refused("suite.toml", "resamples", "precision = 'bf16'\nresamples", &["original in f32"]);
    refused("pair.toml", "'logits'", "'rank'", &["averages ranks"]);
    refused(
        "pair.toml",
        "members",
        "cascade.stage = [{ member = 2 }]\nmembers",
        &["a cascade already"],
    );
    project.write("pair-fast.toml", LOPSIDED);
    refused(
        "suite.toml",
        "'pair.toml'",
        "'pair.toml', 'pair-fast.toml'",
        &["as another system is"],
    );
    project.run(&["--shard", "1/2"]).is_refused(&["cannot be split into shards"]);
}
