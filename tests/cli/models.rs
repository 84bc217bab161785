//! `bench check MODEL`, `bench export` and `bench init --model`.

use std::fs;

use chorus_model::Model;

use crate::support::{Finished, Project, repository};

/// The front end of `reference/stages.py`.
const CARD: &str = "weights.onnx = 'current.onnx'\nclasses = 3\nactivation = 'softmax'
[audio]\nsample_rate = 8000\n[windows]\nseconds = 0.1
[features]\npreset = 'librosa'\nn_fft = 128\nhop = 70\nmels = 9\n";

fn project() -> Project {
    let project = Project::empty();
    project.add_folder("tests/cli/reference", ".");
    for file in [
        "current.onnx",
        "current.onnx.data",
        "plain.pt",
        "ast/model.safetensors",
        "ast/config.json",
        "ast/preprocessor_config.json",
    ] {
        project
            .write(file, fs::read(repository("harness/graph/tests/reference").join(file)).unwrap());
    }
    project.write("model.toml", CARD);
    project
}

fn check_stages(project: &Project) -> Finished {
    project.bench(&[
        "check",
        "model.toml",
        "--audio",
        "hiss.wav",
        "--reference",
        "stages.safetensors",
        "--backend",
        "ort,tract",
    ])
}

#[test]
fn a_true_card_agrees_with_python_at_every_stage() {
    let shown = check_stages(&project()).succeeds().stdout;
    for row in ["ort", "tract", "resampling", "features", "network"] {
        assert!(
            shown
                .lines()
                .any(|line| line.trim_start().starts_with(row) && line.ends_with("agrees")),
            "{shown}"
        );
    }
}

#[test]
fn each_mistake_is_laid_to_its_own_stage() {
    let mistakes = [
        ("[windows]", "resampler = 'torchaudio'\n[windows]", "resampling"),
        ("'librosa'", "'torchaudio'", "features"),
        (
            "weights.onnx = 'current.onnx'",
            "architecture = 'block-cnn'\nweights.random = 1",
            "network",
        ),
    ];
    for (right, wrong, stage) in mistakes {
        let project = project();
        project.edit("model.toml", right, wrong);
        let Finished { status, stdout, .. } = check_stages(&project);
        let stages = stdout.split_once("stage").unwrap().1.split("These lines").next().unwrap();
        assert!(
            status == Some(1)
                && stages.matches("DIFFERS").count() == 1
                && stages.contains(&format!("first difference is in the {stage}")),
            "{stdout}"
        );
    }
}

#[test]
fn the_lines_that_check_prints_mend_a_card_of_the_wrong_shape() {
    let project = project();
    let head = CARD.split("[audio]").next().unwrap();
    let wrong = "[audio]\nsample_rate = 8000\nresampler = 'scipy'\n[windows]\nseconds = 0.1
[features]\npreset = 'torchaudio'\nn_fft = 256\nhop = 40\nmels = 12\n";
    project.write("model.toml", format!("{head}{wrong}"));
    let Finished { status, stdout, .. } = check_stages(&project);
    assert!(status == Some(1) && stdout.contains("These lines reproduce"), "{stdout}");
    let lines = &stdout[stdout.find("[audio]").unwrap()..stdout.rfind(" stage ").unwrap()];
    project.write("model.toml", format!("{head}{lines}"));
    check_stages(&project).succeeds();
}

#[test]
fn a_reference_that_cannot_be_compared_is_refused() {
    let project = project();
    project
        .bench(&["check", "model.toml", "--reference", "plain.pt"])
        .is_refused(&["plain.pt", "`logits`"]);
    project.edit("model.toml", "mels = 9", "mels = 10");
    // With no recording and no `audio`, nothing could explain another shape.
    project.bench(&["check", "model.toml", "--reference", "input.safetensors"]).is_refused(&[
        "`input`",
        "[2, 1, 9, 12]",
        "[1, 10, 12]",
    ]);
}

#[test]
fn without_a_reference_every_engine_present_is_compared_with_the_first() {
    let findings: serde_json::Value =
        serde_json::from_str(&project().bench(&["check", ".", "--json"]).succeeds().stdout)
            .unwrap();
    let trials = findings["trials"].as_array().unwrap();
    assert!(findings["baseline"] == "ort" && trials.len() >= 2, "{findings}");
    assert!(
        trials
            .iter()
            .all(|trial| trial["flipped"] == 0
                && trial["batching"]["largest_difference"].is_number()),
        "{findings}"
    );
}

#[test]
fn an_export_is_the_same_network_in_one_file_and_replaces_nothing() {
    let project = project();
    project
        .bench(&["export", "model.toml", "--out", "current.onnx"])
        .is_refused(&["there already"]);
    project.bench(&["export", "model.toml", "--out", "whole.onnx"]).succeeds();
    fs::remove_file(project.path("current.onnx.data")).unwrap();
    project.edit("model.toml", "current.onnx", "whole.onnx");
    check_stages(&project).succeeds();
}

#[test]
fn a_draft_runs_only_once_its_open_lines_are_settled() {
    let project = project();
    project.write("labels.txt", "owl\nbat\nrain\n");
    let onnx = ["activation", "sample_rate", "seconds", "preset", "n_fft", "hop"];
    for (source, seconds, open) in [
        ("current.onnx", "0.11", &onnx[..]),
        ("plain.pt", "0.2", &[&onnx[..], &["mels"]].concat()),
        ("ast", "", &["activation"]),
    ] {
        let card = format!("drafts/{source}.toml");
        project.bench(&["init", "--model", source, "--out", &card]).succeeds();
        project.bench(&["check", &card]).is_refused(&[]);
        open.iter()
            .for_each(|key| project.edit(&card, &format!("# {key} = "), &format!("{key} = ")));
        project.write(
            &card,
            project.read(&card).replace("seconds = 2.0", &format!("seconds = {seconds}")),
        );
        assert!(
            project
                .bench(&["check", &card, "--backend", "ort"])
                .succeeds()
                .stdout
                .contains("3 classes")
        );
    }
}

#[test]
fn every_shipped_card_builds_its_network() {
    let cards: Vec<_> = fs::read_dir(repository("models/cards"))
        .unwrap()
        .map(|folder| folder.unwrap().path().join("model.toml"))
        // Its weights are the user's, and `signatures.rs` tries it on a stand-in.
        .filter(|card| !card.ends_with("silero-vad/model.toml"))
        .collect();
    assert!(cards.len() >= 6);
    for card in cards {
        assert!(
            Model::read(&card, chorus_model::Windows::AsCard, true)
                .unwrap()
                .network
                .built
                .is_some()
        );
    }
}
