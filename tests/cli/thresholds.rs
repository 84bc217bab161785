//! `[thresholds]`: fitted on one split or on checked detections, judged on another, and then applied.

use std::fmt::Write;

use chorus_audio::{Audio, decode};

use crate::support::{Project, Row, matching, number, value};

fn of_class<'a>(rows: &'a [Row], class: &str) -> &'a Row {
    matching(rows, &[("class", class)])[0]
}

/// Saved scores without audio, the same in `tune` and `test`. Of 100 clips, `owl` is true in the
/// first 40 but for clip 30, `bat` in every second one, and `rail` in 3. Scores fall along the clips.
fn ranked_project() -> Project {
    let project = Project::empty();
    let (mut labels, mut scores) =
        ("file,label,split\n".to_owned(), "file,owl,bat,rail\n".to_owned());
    for split in ["tune", "test"] {
        for clip in 0..100 {
            let classes =
                [("owl", clip < 40 && clip != 30), ("bat", clip % 2 == 1), ("rail", clip < 3)];
            let heard = Vec::from_iter(classes.iter().filter(|class| class.1).map(|class| class.0));
            let score = f64::from(99 - clip) / 100.0;
            _ = writeln!(labels, "{split}{clip}.wav,{},{split}", heard.join(";"));
            _ = writeln!(scores, "{split}{clip}.wav,{score},{score},{score}");
        }
    }
    project.write("labels.csv", labels);
    project.write("ranked.csv", scores);
    project.write("data.toml", "task = 'multilabel'\nmanifest = 'labels.csv'\n");
    project
}

const RANKED: &str = "dataset = 'data.toml'\nsplit = 'test'\nresamples = 200\n";

fn fit_ranked(project: &Project, table: &str) -> crate::support::Finished {
    project.write("suite.toml", format!("{RANKED}models = ['ranked.csv']\n[thresholds]\n{table}"));
    project.run(&[])
}

#[test]
fn each_class_gets_a_threshold_or_a_reason_and_the_ensemble_file_applies_them() {
    let project = ranked_project();
    let finished = fit_ranked(&project, "tune_on = 'tune'\nprecision = 0.9").succeeds();
    assert!(finished.stdout.contains("rail: has 3, needs 9"), "{}", finished.stdout);
    let rows = project.table("thresholds");
    let [owl, bat, rail] = ["owl", "bat", "rail"].map(|class| of_class(&rows, class));
    let figures = ["threshold", "precision", "recall"].map(|column| number(owl, column));
    assert_eq!(figures, [0.595, 39.0 / 40.0, 1.0]);
    assert!(number(owl, "precision_lo") < 0.9 && number(owl, "precision_hi") < 1.0);
    assert_eq!((&*bat["threshold"], &*bat["status"]), ("", "out_of_reach"));
    assert_eq!((&*rail["threshold"], &*rail["needed"]), ("", "9"));
    assert!(project.path("out/plots/class-precision-recall.svg").exists());

    let gate = "[[gate]]\nmetric = 'micro_f1'\nmin = 0.9";
    let systems = "ensembles = ['out/ranked-thresholds.toml']\nmetrics = ['micro_f1']";
    project.write("applied.toml", format!("{RANKED}{systems}\n{gate}"));
    assert_eq!(project.bench(&["run", "applied.toml", "--out", "applied"]).status, Some(1));
    let classes = crate::support::read_csv(&project.path("applied/per-class.csv"));
    let figure = |class, metric| value(&classes, &[("class", class), ("metric", metric)]);
    assert_eq!([figure("owl", "precision"), figure("owl", "recall")], figures[1..]);
    assert_eq!([figure("bat", "recall"), figure("rail", "recall")], [0.0; 2]);
}

#[test]
fn a_target_that_cannot_be_fitted_is_refused_before_any_work() {
    let project = ranked_project();
    for (table, part) in [
        ("precision = 0.9", "`tune_on` or `checked`"),
        ("tune_on = 'test'", "both fitted on and scored"),
        ("tune_on = 'tune'\nprecision = 90", "precision"),
        ("tune_on = 'tune'\nprecision = 1", "no amount of data"),
        ("tune_on = 'tune'\nprecision = 0.9\nrecall = 0.9", "two targets"),
        ("tune_on = 'tune'\nfalse_alarms_per_hour = 1", "no times"),
        ("checked = 'labels.csv'\nrecall = 0.9", "nothing of what was missed"),
        ("checked = 'labels.csv'\nprecision = 0.9", "columns.score"),
    ] {
        fit_ranked(&project, table).is_refused(&[part]);
    }
}

#[test]
fn predict_lists_the_clips_that_the_thresholds_were_judged_on() {
    let project = Project::new();
    let noise = "[noise]\nkinds = ['white']\nsnr_db = [-20]\n";
    project
        .run_with(&format!("{noise}[thresholds]\ntune_on = 'validation'\nrecall = 0.5"))
        .succeeds();
    let predict = ["predict", "out/small-thresholds.toml", "audio", "--per-clip", "--top", "99"];
    project.bench(&[&predict[..], &["--out", "found.csv"]].concat()).succeeds();
    let found = crate::support::read_csv(&project.path("found.csv"));
    let truth = crate::support::read_csv(&project.path("audio/manifest.csv"));
    let (clean, noisy) = (project.table("thresholds"), project.table("thresholds-by-condition"));
    for row in &clean {
        let is_found = |clip: &&&Row| {
            let detections = matching(&found, &[("label", &row["class"])]);
            detections.iter().any(|one| one["file"].ends_with(&clip["file"]))
        };
        let own = matching(&truth, &[("label", &row["class"]), ("split", "test")]);
        let recall = own.iter().filter(is_found).count() as f64 / own.len() as f64;
        assert_eq!(number(row, "recall"), recall, "{row:?}");
    }
    let total = |rows: &[Row]| rows.iter().map(|row| number(row, "recall")).sum::<f64>();
    assert!(noisy.len() == clean.len() && total(&noisy) < total(&clean));
}

#[test]
fn false_alarms_are_counted_by_the_hour_on_the_systems_own_times() {
    let project = Project::empty();
    let (mut labels, mut scores) =
        ("file,label,start,end,split\n".to_owned(), "file,start,end,owl\n".to_owned());
    // Eight recordings of a quarter of an hour. Each has two calls, of which one scores 0.95, and
    // one false alarm of two windows. Those score 0.9, 0.8, 0.7 and 0.6 in each split.
    for recording in 0..8u8 {
        let (name, split) =
            (format!("{recording}.wav"), ["tune", "test"][usize::from(recording / 4)]);
        let hum = |index: u32| (index as f32 * (0.3 + f32::from(recording) / 4.0)).sin() / 2.0;
        let audio = Audio { samples: (0..90_000).map(hum).collect(), rate: 100 };
        project.write(&name, decode::wav_bytes(&audio));
        _ = writeln!(labels, "{name},owl,10,20,{split}\n{name},owl,500,510,{split}");
        for window in 0..90 {
            let score = match window {
                1 => 0.95,
                30 | 31 => f64::from(9 - recording % 4) / 10.0,
                _ => 0.1,
            };
            _ = writeln!(scores, "{name},{},{},{score}", 10 * window, 10 * window + 10);
        }
    }
    project.write("labels.csv", labels);
    project.write("ranked.csv", scores);
    project
        .write("data.toml", "task = 'multilabel'\nmanifest = 'labels.csv'\ncolumns = { start = 'start', end = 'end' }\nwindows.seconds = 10\n");
    let columns = ["threshold", "false_alarms_per_hour", "overlap_recall", "precision"];
    let fitted = |target: &str| {
        fit_ranked(&project, &format!("tune_on = 'tune'\n{target}")).succeeds();
        project.table("thresholds").remove(0)
    };
    // Three are allowed in the hour, of which one is kept back for new recordings.
    let row = fitted("false_alarms_per_hour = 3");
    assert_eq!(columns.map(|column| number(&row, column)), [0.75, 2.0, 0.5, 0.5]);
    let row = fitted("precision = 0.75");
    assert_eq!(columns.map(|column| number(&row, column)), [0.925, 0.0, 0.5, 1.0]);
    assert!(number(&row, "false_alarms_per_hour_hi") > 1.0);
    assert_eq!(fitted("false_alarms_per_hour = 0.5")["status"], "out_of_reach");
}

/// The sample of `harness/eval/tests/reference/checked.py`, for which statsmodels gives 0.7365.
fn checked_sample() -> impl Iterator<Item = (u32, f64, bool)> {
    (0..120).map(|index| (index, f64::from(index + 12) / 132.0, index * 37 % 100 < index + 5))
}

#[test]
fn checked_detections_need_no_dataset_whether_in_a_table_or_in_folders() {
    let project = Project::empty();
    let mut table = "Start (s),Scientific name,Common name,Confidence,File,Valid\n".to_owned();
    for (index, score, is_right) in checked_sample() {
        let (verdict, folder) = if is_right { ("yes", "Positive") } else { ("no", "Negative") };
        _ = writeln!(table, "3,Strix aluco,Tawny Owl,{score},night{index}.wav,{verdict}");
        project.write(
            &format!("sorted/Strix aluco/{folder}/{score}_1_night{index}_3.0s_6.0s.wav"),
            "",
        );
    }
    project.write("checked.csv", format!("{table}9,Strix aluco,Tawny Owl,0.5,night0.wav,\n"));
    let fit = |checked: &str| {
        project
            .write("suite.toml", format!("[thresholds]\nchecked = '{checked}'\nprecision = 0.9"));
        project.run(&[])
    };
    for checked in ["sorted", "checked.csv"] {
        fit(checked).succeeds();
        let rows = project.table("thresholds");
        let owl = of_class(&rows, "Strix aluco");
        assert_eq!(["threshold", "examples"].map(|column| number(owl, column)), [0.7365, 120.0]);
    }
    assert!(project.read("out/summary.md").contains("1 not checked"));

    project.write("checked.csv", format!("{table}3,Strix aluco,Tawny Owl,0.5,night0.wav,wren\n"));
    fit("checked.csv").is_refused(&["122", "`wren`", "true_class"]);
}

#[test]
fn detections_from_scored_recordings_take_no_part_in_the_fit() {
    let project = ranked_project();
    let mut table = "file,label,score,correct,site\n".to_owned();
    for (index, score, is_right) in checked_sample() {
        _ = writeln!(table, "night{index}.wav,owl,{score},{is_right},{index}");
        _ = writeln!(table, "D:\\copies\\test{}.WAV,owl,{score},true,{index}", index % 100);
        // Each scored clip is a group of its own.
        _ = writeln!(table, "same-site{index}.wav,owl,{score},true,test7.wav");
    }
    project.write("checked.csv", table);
    fit_ranked(&project, "checked = 'checked.csv'\nprecision = 0.9\ncolumns.group = 'site'")
        .succeeds();
    let rows = project.table("thresholds");
    let owl = of_class(&rows, "owl");
    assert_eq!(["threshold", "examples"].map(|column| number(owl, column)), [0.7365, 120.0]);
    // The clips from 0.74 up are 26 of the 39.
    assert!((number(owl, "recall") - 26.0 / 39.0).abs() < 1e-6);
    assert!(project.read("out/ranked-thresholds.toml").contains("owl = 0.7365"));
}

#[test]
fn a_cascade_keeps_the_scores_that_were_fitted_on_and_shards_change_nothing() {
    let project = Project::new();
    let members = "average = 'logits'\nmembers = [{ model = 'small' }, { model = 'wide' }]\n";
    project
        .write("fast.toml", format!("{members}[cascade]\nstage = [{{ member = 1, margin = 2 }}]"));
    project.edit("suite.toml", "models = ['small']", "ensembles = ['fast.toml']");
    let table = "[thresholds]\ntune_on = 'validation'\nrecall = 0.5";
    project.write("suite.toml", project.read("suite.toml") + table);
    project.run(&["--no-cache"]).succeeds();
    for (shard, folder) in [("1/2", "a"), ("2/2", "b")] {
        project.bench(&["run", "suite.toml", "--shard", shard, "--out", folder]).succeeds();
    }
    project.bench(&["merge", "a", "b", "--out", "merged"]).succeeds();
    assert_eq!(project.read("merged/thresholds.csv"), project.read("out/thresholds.csv"));

    let [before, after] = ["fast.toml", "out/fast-thresholds.toml"].map(|system| {
        let flags = ["--per-clip", "--overwrite", "--out", "scores.csv"];
        project.bench(&[&["predict", system, "audio"], &flags[..]].concat()).succeeds();
        crate::support::read_csv(&project.path("scores.csv"))
    });
    for row in project.table("thresholds") {
        for (before, after) in before.iter().zip(&after) {
            let score = number(before, &row["class"]);
            let expected = if score >= number(&row, "threshold") { score } else { 0.0 };
            assert!((number(after, &row["class"]) - expected).abs() < 1e-6, "{before:?}");
        }
    }
}
