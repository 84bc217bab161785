//! The tiny networks in `reference/exports`, and what Python makes of `chirp.wav` with them.

use std::fs;

use crate::support::{Project, repository};

/// A start, an end and each class's probability.
pub type Row = (f64, f64, Vec<f64>);

/// The front end of `crnn.onnx`. It ends in `[windows]`, so that a test can add keys there.
pub const CRNN: &str = "weights.onnx = 'crnn.onnx'\nlabels = 'labels.txt'\nactivation = 'sigmoid'
features = { preset = 'librosa', n_fft = 256, hop = 200, mels = 16 }
[audio]\nsample_rate = 16000\n[windows]\n";

pub fn project() -> Project {
    let project = Project::empty();
    project.add_folder("tests/cli/reference/exports", ".");
    project.write("labels.txt", "owl\nfrog\nbat\n");
    project
}

/// Python's logits, row after row.
pub fn expected(name: &str) -> Vec<f64> {
    let text = fs::read(repository("tests/cli/reference/exports/logits.json")).unwrap();
    let all: serde_json::Value = serde_json::from_slice(&text).unwrap();
    serde_json::from_value(all[name].clone()).unwrap()
}

pub fn sigmoid(logits: &[f64]) -> Vec<f64> {
    logits.iter().map(|logit| 1.0 / (1.0 + (-logit).exp())).collect()
}

pub fn softmax(logits: &[f64]) -> Vec<f64> {
    let total: f64 = logits.iter().map(|logit| logit.exp()).sum();
    logits.iter().map(|logit| logit.exp() / total).collect()
}

/// What `bench predict` says of `chirp.wav`, given a system and flags.
pub fn predict(project: &Project, arguments: &[&str]) -> Vec<Row> {
    predict_file(project, "chirp.wav", arguments)
}

pub fn predict_file(project: &Project, file: &str, arguments: &[&str]) -> Vec<Row> {
    let command = [&["predict", arguments[0], file], &arguments[1..]].concat();
    rows_of(&project.bench(&command).succeeds().stdout)
}

pub fn rows_of(table: &str) -> Vec<Row> {
    let row = |line: &str| {
        let cells: Vec<&str> = line.split(',').collect();
        let number = |cell: &&str| cell.parse::<f64>().unwrap();
        (number(&cells[1]), number(&cells[2]), cells[5..].iter().map(number).collect())
    };
    table.lines().skip(1).map(row).collect()
}

/// Times agree to a millisecond, and probabilities to 2e-4.
#[track_caller]
pub fn assert_rows(rows: &[Row], expected: &[Row]) {
    assert_eq!(rows.len(), expected.len(), "{rows:?}");
    for (ours, theirs) in rows.iter().zip(expected) {
        let agree = (ours.0 - theirs.0).abs().max((ours.1 - theirs.1).abs()) < 1e-3
            && ours.2.len() == theirs.2.len()
            && ours.2.iter().zip(&theirs.2).all(|(a, b)| (a - b).abs() < 2e-4);
        assert!(agree, "{ours:?} against {theirs:?}");
    }
}
