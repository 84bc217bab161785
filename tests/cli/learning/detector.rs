//! From the answers of `bench label` to a model that finds the calls in new audio.

use std::fs;

use super::{second, wav};
use crate::support::{Finished, Project, Row, number, read_csv};

const FLAGS: [&str; 6] = ["label", "survey", "--class", "call", "--examples", "known"];
const CNN: [&str; 5] = ["--seconds", "1", "--band", "100", "400"];

/// A call in every fifth second, and then two seconds of digital silence.
fn recording(name: &str, seconds: usize) -> Vec<u8> {
    let samples = (0..seconds).flat_map(|at| second(&format!("{name} {at}"), at % 5 == 3));
    wav(samples.chain([0.0; 4000]).collect())
}

fn has_call(start: f64) -> bool {
    start % 5.0 == 3.0
}

/// The search has found four calls, and has not met a single clip without one.
fn searched() -> Project {
    let project = Project::empty();
    project.write("survey/north.wav", recording("north", 150));
    project.write("new/south.wav", recording("south", 60));
    project.write("known/0.wav", wav(second("0", true)));
    let rows = [3, 8, 13, 18].map(|start| format!("north.wav,{start},{},call\n", start + 1));
    project.write("labels.csv", format!("file,start,end,label\n{}", rows.concat()));
    project
}

fn label(project: &Project, learner: &[&str], flags: &[&str]) -> Finished {
    project.bench(&[&FLAGS, learner, flags].concat())
}

/// Answers a batch of the random sample truly, in `sample.csv`, and returns its rows.
fn answer_a_sample(project: &Project, learner: &[&str]) -> Vec<Row> {
    label(project, learner, &["--sample", "--batch", "30", "--export", "sample.csv"]).succeeds();
    let rows = read_csv(&project.path("sample.csv"));
    let answered = rows.iter().map(|row| {
        let [file, start, end, by] = ["file", "start", "end", "picked_by"].map(|name| &row[name]);
        format!("{file};{start};{end};{};{}\r\n", by.to_uppercase(), has_call(number(row, "start")))
    });
    let answered: String = answered.collect();
    project.write("sample.csv", format!("File;Start;End;Picked_By;Answer\r\n{answered}"));
    rows
}

/// The starts of the windows of `audio` that the detector flags.
fn flagged(project: &Project, audio: &str, flags: &[&str]) -> Vec<f64> {
    let predict = ["predict", "detector", audio, "--out", "p.csv", "--overwrite"];
    project.bench(&[&predict, flags].concat()).succeeds();
    let rows = read_csv(&project.path("p.csv"));
    let reaching = rows.iter().filter(|row| number(row, "call") >= 0.5);
    reaching.map(|row| number(row, "start_s")).collect()
}

/// The written model flags as many of the unsearched windows as the command worked out in training.
fn assert_flags_as_recorded(project: &Project) {
    let record: serde_json::Value =
        serde_json::from_str(&project.read("detector/training.json")).unwrap();
    let unsearched = flagged(project, "survey", &[]).into_iter();
    let unsearched = unsearched.filter(|start| !(has_call(*start) && *start < 20.0));
    assert_eq!(unsearched.count(), record["recipe"]["flagged"]);
}

#[track_caller]
fn assert_finds_the_new_calls(found: &[f64]) {
    let hits = found.iter().filter(|start| has_call(**start)).count();
    assert!(hits >= 11 && found.len() <= 14 && found.iter().all(|at| *at < 60.0), "{found:?}");
}

#[test]
fn a_search_with_only_yeses_and_a_random_sample_make_a_detector() {
    let project = searched();
    let rows = answer_a_sample(&project, &CNN);
    assert!(rows.len() == 30 && rows.iter().all(|row| row["picked_by"] == "sample"));
    let finished = label(&project, &CNN, &["--import", "sample.csv", "--detector", "detector"]);
    assert!(finished.succeeds().stdout.contains("30 answers set the threshold"));
    let saved = read_csv(&project.path("labels.csv"));
    assert!(saved.iter().enumerate().all(|(at, row)| (row["picked_by"] == "sample") == (at >= 4)));
    project.bench(&["check", "labels.toml"]).succeeds();

    let found = flagged(&project, "new", &[]);
    assert_finds_the_new_calls(&found);
    for backend in ["tract", "candle"] {
        assert_eq!(flagged(&project, "new", &["--backend", backend]), found);
    }
    assert_flags_as_recorded(&project);

    // It learned from the survey, which a run on the answers must own up to.
    project.write("suite.toml", "dataset = 'labels.toml'\nmodels = 'detector'\nresamples = 200");
    project.bench(&["run", "suite.toml", "--out", "run"]).succeeds();
    let summary = project.read("run/summary.md");
    assert!(summary.contains("own training data"), "{summary}");

    // A detector is an ordinary model, so it can be the backbone of the next.
    fs::rename(project.path("detector"), project.path("first")).unwrap();
    let backbone = ["--backbone", "first", "--embedding", "spectrogram"];
    label(&project, &backbone, &["--detector", "first"]).is_refused(&["not empty", "--overwrite"]);
    label(&project, &backbone, &["--detector", "detector", "--threads", "1"]).succeeds();
    assert_flags_as_recorded(&project);
    let network = fs::read(project.path("detector/model.onnx")).unwrap();
    label(&project, &backbone, &["--detector", "detector", "--overwrite", "--threads", "3"])
        .succeeds();
    assert!(fs::read(project.path("detector/model.onnx")).unwrap() == network);
}

#[test]
fn there_is_no_detector_without_a_yes_and_a_sample() {
    let project = searched();
    let detector = ["--detector", "detector"];
    label(&project, &CNN, &detector).is_refused(&["has 0 of the 20 answers", "--sample"]);
    label(&project, &CNN, &["--detector", "labels.csv"]).is_refused(&["is a file"]);
    project.write("labels.csv", "file,start,end,label,picked_by\nnorth.wav,3,4,call,sample\n");
    project.bench(&[&FLAGS[..4], &CNN, &detector].concat()).is_refused(&["found no `call`"]);
    assert!(!project.path("detector").exists());
}

#[test]
fn a_search_that_found_every_call_leaves_a_threshold_above_the_rest() {
    let project = searched();
    let row = |start: usize| match has_call(start as f64) {
        true => format!("north.wav,{start},{},call,\n", start + 1),
        false if start < 30 => format!("north.wav,{start},{},other,sample\n", start + 1),
        false => String::new(),
    };
    let rows: String = (0..150).map(row).collect();
    let stray = "north.wav,40.5,41,other,sample\n";
    project.write("labels.csv", format!("file,start,end,label,picked_by\n{rows}{stray}"));
    let stderr = label(&project, &CNN, &["--detector", "detector"]).succeeds().stderr;
    assert!(
        stderr.contains("hardly any") && stderr.contains("1 of its answers do not"),
        "{stderr}"
    );
    assert_finds_the_new_calls(&flagged(&project, "new", &[]));
}
