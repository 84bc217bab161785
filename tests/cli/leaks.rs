//! What training, fitting and scoring must keep apart, whatever the files and datasets are called.

use std::fs;

use chorus_audio::decode;
use chorus_dataset::{Dataset, Recordings};

use crate::support::{Project, SUITE, number, repository};
use crate::train::{project, project_with, record, score, train};

/// Writes `audio/FROM` at half its level to `audio/TO`.
fn copy_quieter(project: &Project, from: &str, to: &str) {
    let mut audio = decode::read(&project.path(&format!("audio/{from}")), None).unwrap().audio;
    audio.samples.iter_mut().for_each(|sample| *sample /= 2.0);
    project.write(&format!("audio/{to}"), decode::wav_bytes(&audio));
}

fn copy(project: &Project, from: &str, to: &str) {
    let [from, to] = [from, to].map(|name| project.path(&format!("audio/{name}")));
    fs::copy(from, to).unwrap();
}

fn add_rows(project: &Project, rows: &str) {
    project.write("audio/manifest.csv", project.read("audio/manifest.csv") + rows);
}

fn start_from(project: &Project, model: &str) {
    project.edit("recipe.toml", "architecture", &format!("start_from = '{model}'\narchitecture"));
}

#[test]
fn copies_of_training_clips_do_not_count_in_the_validation_score() {
    let project = project();
    train(&project, "clean", &[]).succeeds();
    copy(&project, "train-low-2.wav", "exact.wav");
    copy_quieter(&project, "train-high-2.wav", "near.wav");
    add_rows(&project, "exact.wav,low,validation\nnear.wav,high,validation\n");
    assert!(
        train(&project, "leaky", &[]).succeeds().stderr.contains("2 validation clips are copies")
    );
    assert_eq!(record(&project, "leaky")["scores"], record(&project, "clean")["scores"]);

    let manifest = project.read("audio/manifest.csv");
    let rows = manifest.lines().filter(|row| !row.starts_with("validation-"));
    project.write("audio/manifest.csv", Vec::from_iter(rows).join("\n"));
    train(&project, "never", &[]).is_refused(&["every validation clip is a copy"]);
}

#[test]
fn an_earlier_model_is_checked_by_its_recordings_under_any_names() {
    let project = project_with(&["1", "2", "3"]);
    let splits = "train = 'train'\nvalidation = 'validation'";
    project.edit("recipe.toml", splits, "train = 1");
    train(&project, "first", &[]).succeeds();
    let recipe = project.read("recipe.toml").replace("data.toml", "renamed.toml");
    project.write("renamed.toml", project.read("data.toml"));
    project
        .write("audio/manifest.csv", project.read("audio/manifest.csv").replace(",1\n", ",old\n"));
    for splits in ["train = 2\nvalidation = 'old'", "folds = ['old', 2]"] {
        let recipe = recipe.replace("train = 1", splits);
        project.write("recipe.toml", format!("{recipe}[distil]\nteacher = 'first'\n"));
        train(&project, "never", &[]).is_refused(&["learned from the split `old`", "1-high-0.wav"]);
        project.write("recipe.toml", recipe);
        start_from(&project, "first");
        train(&project, "never", &[]).is_refused(&["learned from the split `old`"]);
    }

    // The names are those that it learned from, and the recordings are not.
    project.write("audio/manifest.csv", project.read("audio/manifest.csv").replace(",3\n", ",1\n"));
    project.edit("recipe.toml", "renamed.toml", "data.toml");
    project.edit("recipe.toml", "['old', 2]", "[1, 2]");
    train(&project, "second", &[]).succeeds();
}

#[test]
fn fine_tuning_keeps_a_head_only_for_the_same_labels() {
    let project = project();
    train(&project, "first", &[]).succeeds();
    start_from(&project, "first");
    assert!(!train(&project, "same", &[]).succeeds().stderr.contains("start untrained"));
    project.write("data.toml", project.read("data.toml") + "labels.map = { high = 'treble' }\n");
    assert!(train(&project, "other", &[]).succeeds().stderr.contains("start untrained"));
    let recorded = record(&project, "other")["scores"]["log_loss"].as_f64().unwrap();
    assert!((score(&project, "other", "'validation'", "log_loss") - recorded).abs() < 1e-3);
}

#[test]
fn a_record_that_cannot_be_read_stops_the_run() {
    let project = Project::new();
    let whole = project.read("small/training.json");
    let newer = whole.replace("\"format_version\": 1", "\"format_version\": 99");
    for damaged in [&whole[..whole.len() / 2], &newer, "", "{}"] {
        project.write("small/training.json", damaged);
        project.run(&[]).is_refused(&["training.json"]);
    }
}

#[test]
fn the_shipped_models_know_their_training_files_under_any_names() {
    let dataset = Dataset::load(&repository("configs/datasets/synthetic-insects.toml")).unwrap();
    let learned = Recordings::select(&dataset, &["train"]).unwrap().readable;
    let project = Project::new();
    let mut digests = Vec::from_iter(learned.iter().map(|one| one.hash.to_hex()[..12].to_owned()));
    digests.sort();
    for model in ["small", "wide", "robust", "scape-a", "scape-b", "scape-c"] {
        let text = fs::read_to_string(repository(&format!("models/synth-{model}/training.json")));
        assert!(text.unwrap().contains(&format!("\"{}\"", digests.join(" "))), "{model}");
    }

    fs::copy(&learned[0].clip.path, project.path("audio/test-0.wav")).unwrap();
    // A card may lie apart from the weights and their record.
    project.write("apart/model.toml", project.read("small/model.toml"));
    for file in ["model.onnx", "labels.txt"] {
        project.edit("apart/model.toml", file, &format!("../small/{file}"));
    }
    for model in ["small", "apart"] {
        project.write("suite.toml", SUITE.replace("small", model));
        project.run(&[]).succeeds();
        assert_eq!(project.info()["dataset"]["learned_clips"], 1, "{model}");
    }
}

/// The real-data models learned from Ogg copies, so none of a user's WAV files is in their records.
#[test]
fn a_model_that_learned_from_other_copies_still_knows_its_splits() {
    let project = Project::new();
    let shipped = fs::read_to_string(repository("models/insect-wide/training.json")).unwrap();
    project.write("small/training.json", shipped);
    project.write("insectset32.toml", project.read("data.toml"));
    project.write(
        "audio/manifest.csv",
        project.read("audio/manifest.csv").replace(",validation\n", ",train\n"),
    );
    let suite = SUITE.replace("data.toml", "insectset32.toml");
    for (split, learned) in [("train", 24), ("test", 0)] {
        project.write("suite.toml", suite.replace("test", split));
        project.run(&[]).succeeds();
        assert_eq!(project.info()["dataset"]["learned_clips"], learned);
    }
}

#[test]
fn calibration_is_not_fitted_on_copies_of_scored_clips() {
    let project = Project::new();
    project.write("suite.toml", format!("{SUITE}calibrate_on = 'validation'\n"));
    project.run(&[]).succeeds();
    let fitted = || number(&project.table("calibration")[0], "fitted");
    let clean = fitted();
    let clips = project.table("predictions");
    let label =
        |file: &str| clips.iter().find(|row| row["file"] == file).unwrap()["top_label"].clone();
    copy(&project, "test-0.wav", "exact.wav");
    copy_quieter(&project, "test-5.wav", "near.wav");
    add_rows(
        &project,
        &format!(
            "exact.wav,{},validation\nnear.wav,{},validation\n",
            label("test-0.wav"),
            label("test-5.wav")
        ),
    );
    assert!(project.run(&[]).succeeds().stderr.contains("fitted on 24 clips; it left out 2"));
    assert_eq!(fitted(), clean);
    let marks = project.table("clips").into_iter().map(|row| row["leak"].clone());
    assert_eq!(
        Vec::from_iter(marks.filter(|leak| !leak.is_empty())),
        ["same audio as exact.wav (split validation)", "near copy of near.wav (split validation)"]
    );
}
