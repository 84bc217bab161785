//! Recordings that are too long to hold.

use chorus_audio::{Audio, decode};

use crate::support::{Project, SUITE, matching, number};
use crate::train;

/// `test-0.wav` is nine minutes long, which is past the length at which streaming starts.
fn project_with_a_long_recording() -> Project {
    project_with_a_recording_of(8_640_000)
}

fn project_with_a_recording_of(samples: usize) -> Project {
    let project = Project::new();
    let mut audio = decode::read(&project.path("audio/test-0.wav"), None).unwrap().audio;
    audio.samples = audio.samples.iter().copied().cycle().take(samples).collect();
    project.write("audio/test-0.wav", decode::wav_bytes(&audio));
    project.edit("small/model.toml", "count = 2", "hop_seconds = 7");
    project
}

#[test]
fn a_streamed_perturbation_scores_as_the_perturbed_file_does() {
    let project = project_with_a_long_recording();
    let scores = |condition| {
        let predictions = project.table("predictions");
        let rows = matching(&predictions, &[("file", "test-0.wav"), ("condition", condition)]);
        rows.iter().map(|row| row["top_score"].clone()).collect::<Vec<_>>()
    };
    let noise = "[noise]\nkinds = ['pink']\nsnr_db = [10, 0]\nband_hz = [500, 6000]\nrepeats = 2\n";
    let silencing = "[[perturb]]\nkind = 'time_mask'\nlevels = [0, 1]\n";
    project.run_with(&format!("{noise}{silencing}")).succeeds();
    let [clean, unmasked, masked] = ["clean", "time_mask=0", "time_mask=1"].map(scores);
    assert_eq!(scores("pink").len(), 4);
    assert!(clean == unmasked && clean != masked);

    let silence = Audio { samples: vec![0.0; 8_640_000], rate: 16_000 };
    project.write("audio/test-0.wav", decode::wav_bytes(&silence));
    project.run_with("").succeeds();
    assert_eq!(scores("clean"), masked);
}

#[test]
fn streamed_predictions_are_those_of_one_pass_on_any_number_of_threads() {
    let project = project_with_a_long_recording();
    let predict = |threads| {
        project
            .bench(&["predict", "small", "audio/test-0.wav", "--threads", threads])
            .succeeds()
            .stdout
    };
    let streamed = [predict("1"), predict("3")];
    // Trimming makes one thread read the recording from end to end, and at this level it drops nothing.
    project.edit("small/model.toml", "[audio]", "[audio]\ntrim_db = 200");
    let whole = predict("1");
    assert!(whole.lines().count() > 20 && streamed.iter().all(|streamed| *streamed == whole));
}

#[test]
fn a_model_that_trims_and_one_that_does_not_share_a_long_recording() {
    let project = project_with_a_long_recording();
    project.add_folder("models/synth-small", "trimming");
    project.write(
        "trimming/model.toml",
        project.read("small/model.toml").replace("[audio]", "[audio]\ntrim_db = 200"),
    );
    let noise = "[noise]\nkinds = ['white']\nsnr_db = [10]\n";
    let models = "models = ['trimming', 'small']";
    project
        .write("suite.toml", format!("dataset = 'data.toml'\nsplit = 'test'\n{models}\n{noise}"));
    project.run(&[]).succeeds();
    let predictions = project.table("predictions");
    let [trimming, plain] = ["trimming", "small"].map(|system| {
        let rows = matching(&predictions, &[("file", "test-0.wav"), ("system", system)]);
        rows.iter().map(|row| number(row, "top_score")).collect::<Vec<_>>()
    });
    assert!(plain.len() == 2 && plain[0] != plain[1]);
    assert!(trimming[0] == plain[0] && (trimming[1] - plain[1]).abs() < 1e-3);
}

#[test]
fn a_long_recording_that_was_cut_short_is_predicted_with_a_warning() {
    let project = project_with_a_long_recording();
    let whole = project.bench(&["predict", "small", "audio/test-0.wav"]).succeeds();
    let bytes = std::fs::read(project.path("audio/test-0.wav")).unwrap();
    project.write("audio/test-0.wav", &bytes[..bytes.len() / 100 * 98]);
    let cut = project.bench(&["predict", "small", "audio/test-0.wav"]).succeeds();
    assert!(cut.stderr.contains("cut short") && !whole.stderr.contains("cut short"));
    let rows: Vec<&str> = cut.stdout.lines().collect();
    assert!(rows.len() > 20 && whole.stdout.starts_with(&rows[..rows.len() - 1].join("\n")));
}

#[test]
fn a_few_recordings_that_are_shared_between_threads_score_the_same() {
    let project = project_with_a_recording_of(700_001);
    project.write(
        "audio/manifest.csv",
        project.read("audio/manifest.csv").lines().take(3).collect::<Vec<_>>().join("\n"),
    );
    let sweeps = "[noise]\nkinds = ['pink']\nsnr_db = [10, 0]\n[[perturb]]\nkind = 'speed'\nlevels = [0.8]\n";
    project.write("suite.toml", format!("{SUITE}{sweeps}"));
    let [alone, shared] = ["1", "3"].map(|threads| {
        project.run(&["--no-cache", "--threads", threads]).succeeds();
        std::fs::read(project.path("out/scores.parquet")).unwrap()
    });
    assert!(alone == shared);
}

#[test]
fn a_low_rate_that_is_resampled_in_sections_gives_the_same_predictions() {
    let project = Project::new();
    let samples = (0..140_000)
        .map(|index| 0.3 * (0.7 * index as f32).sin() * (index as f32 / 900.0).sin())
        .collect();
    project.write("low.wav", decode::wav_bytes(&Audio { samples, rate: 250 }));
    let predict = || project.bench(&["predict", "small", "low.wav"]).succeeds().stdout;
    let in_sections = predict();
    project.edit("small/model.toml", "[audio]", "[audio]\ntrim_db = 200");
    assert!(in_sections.lines().count() > 200 && in_sections == predict());
}

#[test]
fn long_recordings_train_from_the_disk_and_validate_as_a_suite_scores_them() {
    let project = train::project();
    for (name, seconds) in [("train-low-2", 1050), ("validation-low-2", 1100)] {
        let file = format!("audio/{name}.wav");
        let mut audio = decode::read(&project.path(&file), None).unwrap().audio;
        audio.samples = audio.samples.iter().copied().cycle().take(seconds * 8000).collect();
        project.write(&file, decode::wav_bytes(&audio));
    }
    // So short a hop gives the long recording more features than validation holds.
    project.edit("recipe.toml", "hop = 128", "hop = 8");
    project.edit("recipe.toml", "count = 3, ", "");
    project.edit("recipe.toml", "epochs = 6", "epochs = 1");
    train::train(&project, "tones", &[]).succeeds();
    let recorded = train::record(&project, "tones")["scores"]["log_loss"].as_f64().unwrap();
    assert!((train::score(&project, "tones", "'validation'", "log_loss") - recorded).abs() < 1e-4);
}

#[test]
fn a_recording_too_long_to_hold_is_not_compared_with_a_reference() {
    let project = project_with_a_recording_of((1 << 24) + 1);
    project
        .bench(&["check", "small", "--audio", "audio/test-0.wav", "--reference", "any.safetensors"])
        .is_refused(&["test-0.wav", "too long to compare"]);
}
