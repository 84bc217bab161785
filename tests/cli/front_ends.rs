//! Front ends in training, and in the folders that it wrote.

use crate::support::Project;
use crate::train::{project, record, score, train};

fn scores(project: &Project, model: &str) -> String {
    project.bench(&["predict", model, "audio/test-low-2.wav"]).succeeds().stdout
}

#[test]
fn a_model_keeps_the_decibels_that_it_was_trained_on() {
    let project = project();
    project.edit("recipe.toml", "preset = 'librosa'", "preset = 'torchaudio', power = 1");
    project.edit("recipe.toml", "standardize = true", "std = 20");
    train(&project, "tones", &[]).succeeds();
    let (card, tens) = (project.read("tones/model.toml"), scores(&project, "tones"));
    project.edit("tones/model.toml", "db_multiplier = 10.0", "db_multiplier = 20.0");
    let twenties = scores(&project, "tones");
    assert_ne!(tens, twenties);

    project.write("tones/model.toml", card.replace("db_multiplier = 10.0\n", ""));
    assert_eq!(scores(&project, "tones"), tens);

    // Chorus 0.1.0 multiplied by 20, and wrote that neither in the card nor in the record.
    let mut old = record(&project, "tones");
    old.as_object_mut().unwrap().remove("db_multiplier").unwrap();
    project.write("tones/training.json", old.to_string());
    assert_eq!(scores(&project, "tones"), twenties);

    // Without a record, it is a model from elsewhere.
    std::fs::remove_file(project.path("tones/training.json")).unwrap();
    assert_eq!(scores(&project, "tones"), tens);
}

#[test]
fn a_network_learns_from_mfccs_of_pcen_after_librosas_trimming() {
    let project = project();
    let audio = "audio = { sample_rate = 8000, trim_db = 40, trim_method = 'librosa' }";
    project.edit("recipe.toml", "audio.sample_rate = 8000", audio);
    let features = "mels = 24, log = 'pcen', pcen.gain = 0.2, mfcc = 16";
    project.edit("recipe.toml", "mels = 16", features);
    train(&project, "tones", &[]).succeeds();
    let in_training = record(&project, "tones")["scores"]["log_loss"].as_f64().unwrap();
    assert!((score(&project, "tones", "'validation'", "log_loss") - in_training).abs() < 1e-3);
}

#[test]
fn patches_serve_a_head_and_are_refused_for_a_network() {
    let project = project();
    train(&project, "tones", &[]).succeeds();
    project.write(
        "tones/patches.toml",
        project.read("tones/model.toml").replace("seconds = 0.25", "frames = 16"),
    );
    project.write(
        "head.toml",
        "dataset = 'data.toml'\ntrain = 'train'\nhead.backbone = 'tones/patches.toml'\n\
         training = { epochs = 60, batch = 8, learning_rate = 0.03 }\n",
    );
    project.bench(&["train", "head.toml", "--out", "head"]).succeeds();
    assert!(project.read("head/model.toml").contains("frames = 16"));
    assert_eq!(score(&project, "head", "'test'", "accuracy"), 1.0);

    project.edit("recipe.toml", "seconds = 0.25", "frames = 16");
    train(&project, "refused", &[]).is_refused(&["whole recording", "`seconds = 0.24`"]);
}
