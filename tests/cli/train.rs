//! `bench train`.

use std::fs;

use serde_json::Value;

use crate::support::{Finished, Project, number, read_csv, repository, value};

const RECIPE: &str = "dataset = 'data.toml'
train = 'train'
validation = 'validation'
architecture = 'block-cnn'
network = { channels = [4, 8], grid = [4, 1], dense = [8] }
audio.sample_rate = 8000
windows = { seconds = 0.25, count = 3, normalize = 'peak' }
features = { preset = 'librosa', n_fft = 128, hop = 128, mels = 16, standardize = true }

[training]
epochs = 6
windows_per_clip = 4
batch = 8
learning_rate = 0.01
dropout = 0.1
";

const AUGMENT: &str = "
[augment]
chain.preset = 'standard'
mix = { probability = 0.3, level_db = [-20, -5] }
noise = [{ kinds = 'pink', backgrounds = 'hum', snr_db = [10, 30] }]
flip = 0.5
cutout = [{ mels = 0.2, frames = 0.2 }]
pixel_dropout = 0.05
";

const PITCHES: [(&str, f32); 3] = [("high", 2800.0), ("low", 400.0), ("middle", 1300.0)];

pub fn tones(pitches: impl Fn(f32) -> f32, seconds: f32) -> Vec<u8> {
    let sample = |index: usize| {
        let time = index as f32 / 8000.0;
        0.3 * (std::f32::consts::TAU * pitches(time) * time).sin()
            + 0.02 * (index as f32).powi(2).sin()
    };
    let samples = (0..(seconds * 8000.0) as usize).map(sample).collect();
    chorus_audio::decode::wav_bytes(&chorus_audio::Audio { samples, rate: 8000 })
}

/// `recipe.toml`, and three tones of each class in each of `splits`. Some are shorter than a window.
pub fn project_with(splits: &[&str]) -> Project {
    let project = Project::empty();
    let mut manifest = "file,label,split\n".to_owned();
    for (split, offset) in splits.iter().zip(0u8..) {
        for ((label, hz), take) in
            PITCHES.into_iter().flat_map(|class| [0u8, 1, 2].map(|take| (class, take)))
        {
            let (file, hz) = (
                format!("{split}-{label}-{take}.wav"),
                hz + 40.0 * f32::from(take) + 7.0 * f32::from(offset),
            );
            project.write(&format!("audio/{file}"), tones(|_| hz, 0.2 + 0.3 * f32::from(take)));
            manifest += &format!("{file},{label},{split}\n");
        }
    }
    project.write("audio/manifest.csv", manifest);
    project.write("hum/mains.wav", tones(|_| 50.0, 1.0));
    project.write(
        "data.toml",
        "task = 'multiclass'\nroot = 'audio'\nmanifest = ['manifest.csv']\ncredit = 'Tones, CC0'\n",
    );
    project.write("recipe.toml", RECIPE);
    project
}

pub fn project() -> Project {
    project_with(&["train", "validation", "test"])
}

pub fn train(project: &Project, out: &str, flags: &[&str]) -> Finished {
    project.bench(&[&["train", "recipe.toml", "--out", out], flags].concat())
}

fn weights(project: &Project, folder: &str) -> Vec<u8> {
    fs::read(project.path(&format!("{folder}/model.safetensors"))).unwrap()
}

pub fn record(project: &Project, folder: &str) -> Value {
    serde_json::from_str(&project.read(&format!("{folder}/training.json"))).unwrap()
}

pub fn score(project: &Project, model: &str, split: &str, metric: &str) -> f64 {
    project.write("suite.toml", format!("dataset = 'data.toml'\nsplit = {split}\nmodels = ['{model}']\nmetrics = ['{metric}']\nresamples = 200\n"));
    project.run(&[]).succeeds();
    value(&project.table("results"), &[("metric", metric)])
}

#[test]
fn a_recipe_gives_a_model_that_a_suite_scores_as_training_did() {
    let project = project();
    project.bench(&["check", "recipe.toml"]).succeeds();
    train(&project, "tones", &[]).succeeds();
    let (record, history) =
        (record(&project, "tones"), read_csv(&project.path("tones/history.csv")));
    let recorded = record["scores"]["log_loss"].as_f64().unwrap();
    let kept = &history[record["kept_epoch"].as_u64().unwrap() as usize - 1];
    assert!((number(kept, "validation_log_loss") - recorded).abs() < 1e-5);
    assert!((score(&project, "tones", "'validation'", "log_loss") - recorded).abs() < 1e-4);
    assert_eq!(score(&project, "tones", "'test'", "accuracy"), 1.0);
    assert!(project.read("tones/model.toml").starts_with("# Trained on Tones, CC0."));
    assert!(fs::read(project.path("tones/history.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn the_seed_alone_decides_the_weights_even_across_a_pause() {
    let project = project();
    for technique in ["class_weights = 'balanced'", "average_from = 2\nadversarial.size = 0.01"] {
        project.write(
            "recipe.toml",
            format!("{RECIPE}schedule = 'cosine'\nwarm_up = 0.2\n{technique}{AUGMENT}"),
        );
        train(&project, "whole", &["--overwrite", "--threads", "1"]).succeeds();
        assert!(
            train(&project, "parts", &["--overwrite", "--pause-after", "3"])
                .succeeds()
                .stdout
                .contains("Paused")
        );
        assert!(
            train(&project, "parts", &["--threads", "3"])
                .succeeds()
                .stderr
                .contains("going on after epoch 3")
        );
        assert!(weights(&project, "whole") == weights(&project, "parts"));
        assert_eq!(project.read("whole/history.csv"), project.read("parts/history.csv"));
        assert!(!project.path("parts/checkpoint.safetensors").exists());
    }
    project.edit("recipe.toml", "architecture", "seeds = [0, 1]\narchitecture");
    train(&project, "both", &[]).succeeds();
    assert!(weights(&project, "whole") == weights(&project, "both/both-seed-0"));
    assert!(weights(&project, "whole") != weights(&project, "both/both-seed-1"));
}

#[test]
fn the_test_split_is_never_read() {
    let project = project();
    train(&project, "before", &[]).succeeds();
    for file in fs::read_dir(project.path("audio")).unwrap().map(Result::unwrap) {
        if file.file_name().to_string_lossy().starts_with("test-") {
            fs::remove_file(file.path()).unwrap();
        }
    }
    train(&project, "after", &[]).succeeds();
    assert!(weights(&project, "before") == weights(&project, "after"));
    let project = self::project();
    for (from, to) in [
        ("train = 'train'", "train = ['train', 'Test']"),
        ("validation = 'validation'", "validation = 'test'"),
    ] {
        project.write("recipe.toml", RECIPE.replace(from, to));
        train(&project, "never", &[]).is_refused(&["never reads the split `test`"]);
    }
}

#[test]
fn each_folds_model_is_blind_to_that_fold() {
    let project = project_with(&["1", "2", "3"]);
    project.edit("recipe.toml", "train = 'train'\nvalidation = 'validation'", "folds = [1, 2, 3]");
    train(&project, "cv", &[]).succeeds();
    assert_eq!(score(&project, "cv/fold-{split}", "[1, 2, 3]", "accuracy"), 1.0);
    project.write("audio/2-low-1.wav", tones(|_| 333.0, 0.5));
    train(&project, "changed", &[]).succeeds();
    let is_same = |fold| {
        weights(&project, &format!("cv/fold-{fold}"))
            == weights(&project, &format!("changed/fold-{fold}"))
    };
    assert_eq!([1, 2, 3].map(is_same), [false, true, false]);

    project.edit("recipe.toml", "architecture", "start_from = 'cv/fold-2'\narchitecture");
    train(&project, "leaky", &[]).is_refused(&["learned from the split `1`", "fold-{split}"]);
    project.edit("recipe.toml", "fold-2", "fold-{split}");
    train(&project, "second", &[]).succeeds();
}

#[test]
fn a_folder_is_replaced_only_when_asked() {
    let project = project();
    train(&project, "tones", &[]).succeeds();
    let first = weights(&project, "tones");
    assert!(train(&project, "tones", &[]).succeeds().stdout.contains("up to date"));
    project.edit("recipe.toml", "epochs = 6", "epochs = 2");
    for folder in ["tones", "audio"] {
        train(&project, folder, &[]).is_refused(&["--overwrite"]);
    }
    assert!(weights(&project, "tones") == first);
    project.write("tones/notes.txt", "mine");
    train(&project, "tones", &["--overwrite"]).succeeds();
    assert!(weights(&project, "tones") != first);
    assert_eq!(project.read("tones/notes.txt"), "mine");
}

#[test]
fn rounds_build_on_each_other() {
    let project = project();
    let round = |name: &str, top: &str, more: &str| {
        project.write(&format!("{name}.toml"), format!("out = '{name}'\n{top}\n{RECIPE}{more}"))
    };
    round("first", "", "");
    // With the labels swapped, only the teacher can give the right answers.
    project.write(
        "swapped.toml",
        project.read("data.toml") + "labels.map = { high = 'low', low = 'high' }\n",
    );
    round("taught", "", "keep = 'last'\n[distil]\nteacher = 'first'\nweight = 1.0\n");
    round(
        "pseudo",
        "start_from = 'first'",
        "[pseudo_labels]\nteacher = 'first'\nthreshold = 0.4\n",
    );
    for name in ["taught.toml", "pseudo.toml"] {
        project.edit(name, "data.toml", "swapped.toml");
    }
    round("attending", "start_from = 'taught'", "freeze = '0.'\n");
    project.edit("attending.toml", "grid = [4, 1], dense = [8]", "pool = 'attention'");
    project.bench(&["train", "taught.toml"]).is_refused(&["train that one first"]);
    let stderr = project
        .bench(&["train", "first.toml", "taught.toml", "pseudo.toml", "attending.toml"])
        .succeeds()
        .stderr;

    assert_eq!(score(&project, "taught", "'test'", "accuracy"), 1.0);
    assert!(
        stderr.contains("6 pseudo-labels for 9 examples") && stderr.contains("att.weight"),
        "{stderr}"
    );
    let tensors = |folder: &str| {
        chorus_graph::read_arrays(&project.path(&format!("{folder}/model.safetensors"))).unwrap()
    };
    let (before, after) = (tensors("taught"), tensors("attending"));
    assert!(before["0.weight"] == after["0.weight"] && before["4.weight"] != after["4.weight"]);
}

#[test]
fn timed_labels_teach_each_window_its_own_class() {
    let project = project();
    let mut manifest = "file,start,end,label,split\n".to_owned();
    for (split, first) in [("train", 0), ("validation", 1), ("test", 2)] {
        let class = |second: usize| PITCHES[(first + second) % 3];
        project.write(&format!("audio/{split}.wav"), tones(|time| class(time as usize).1, 9.0));
        manifest.extend((0..9).map(|second| {
            format!("{split}.wav,{second},{},{},{split}\n", second + 1, class(second).0)
        }));
    }
    project.write("audio/manifest.csv", manifest);
    project.write("data.toml", "task = 'multilabel'\nroot = 'audio'\nmanifest = ['manifest.csv']\ncolumns = { start = 'start', end = 'end' }\nwindows.seconds = 1.0\n");
    project.edit("recipe.toml", "count = 3, ", "");
    train(&project, "tones", &[]).succeeds();
    assert_eq!(record(&project, "tones")["examples"], 9);
    assert_eq!(score(&project, "tones", "'test'", "macro_ap"), 1.0);
}

#[test]
fn the_ast_recipe_fine_tunes_a_small_ast() {
    let project = project_with(&["1", "2"]);
    project.add_folder("harness/graph/tests/reference/ast", "pretrained");
    project.write("recipe.toml", fs::read(repository("configs/recipes/ast-esc50.toml")).unwrap());
    for (from, to) in [
        ("../datasets/esc50.toml", "data.toml"),
        ("1, 2, 3, 4, 5", "1, 2"),
        ("hf:MIT/ast-finetuned-audioset-10-10-0.4593", "pretrained"),
        ("10.255", "0.155"),
        ("\"kaldi\"", "\"kaldi\"\nmels = 10\nframes = 14"),
        // Random weights have further to go than pretrained ones.
        ("2e-6", "1e-2\nwindows_per_clip = 8"),
    ] {
        project.edit("recipe.toml", from, to);
    }
    train(&project, "ast", &[]).succeeds();
    assert!(score(&project, "ast/fold-{split}", "[1, 2]", "accuracy") > 0.8);
    assert!(project.read("ast/fold-1/config.json").contains("\"middle\""));
}

#[test]
fn bad_recipes_are_refused_by_their_key() {
    let project = project();
    for (from, to, message) in [
        ("epochs = 6", "epochs = 0", "`epochs` cannot be 0"),
        ("epochs", "epoch", "`epochs`"),
        ("train = 'train'", "", "which split"),
        ("train = 'train'", "train = 'trian'", "did you mean `train`"),
        ("validation = 'validation'", "validation = 'train'", "both learned from and validated on"),
        ("dropout = 0.1", "keep = 'macro_f2'", "macro_f1"),
        ("dropout = 0.1", "keep = 'accuracy'\naverage_from = 2", "the average"),
        ("dropout = 0.1", "freeze = 'stem'", "stem"),
        ("dropout = 0.1", "[augment]\ncutout = [{}]", "whole spectrogram"),
        ("dropout = 0.1", "[[augment.noise]]\nsnr_db = [0, 5]", "names no noise"),
        ("architecture", "start_from = 'audio'\narchitecture", "no model.safetensors"),
    ] {
        project.write("recipe.toml", RECIPE.replace(from, to));
        train(&project, "never", &[]).is_refused(&[message]);
    }
    assert!(!project.path("never").exists());
}

/// The sample was written by format 1, and stays as it is when the format moves on.
#[test]
fn a_stored_model_folder_still_opens() {
    let project = project();
    project.add_folder("tests/cli/trained", "stored");
    let recorded = record(&project, "stored")["scores"]["log_loss"].as_f64().unwrap();
    assert!((score(&project, "stored", "'validation'", "log_loss") - recorded).abs() < 1e-3);
    project.edit("recipe.toml", "architecture", "start_from = 'stored'\narchitecture");
    train(&project, "further", &[]).succeeds();
    project.edit("stored/training.json", "\"format_version\": 1", "\"format_version\": 99");
    train(&project, "never", &[]).is_refused(&["format 99"]);
}

#[test]
fn a_network_whose_weights_hide_its_layout_is_written_as_it_was_trained() {
    let project = project();
    // These could be one block of two convolutions, and its 16 rows could be pooled over time alone.
    project.edit("recipe.toml", "channels = [4, 8], grid = [4, 1]", "channels = [8, 8]");
    project.edit(
        "recipe.toml",
        "n_fft = 128, hop = 128, mels = 16",
        "n_fft = 512, hop = 64, mels = 64",
    );
    project.bench(&["train", "recipe.toml", "--out", "model"]).succeeds();
    project.write(
        "suite.toml",
        "dataset = 'data.toml'\nsplit = 'validation'\nmodels = ['model']\nmetrics = ['accuracy']\n",
    );
    project.run(&[]).succeeds();
    assert!(value(&project.table("results"), &[]) > 0.8);
}

#[test]
fn clips_that_a_model_learned_from_count_as_leaked_and_are_not_fitted_on() {
    let project = project();
    project.bench(&["train", "recipe.toml", "--out", "model"]).succeeds();
    let suite = "dataset = 'data.toml'\nmodels = ['model']\n";
    project.write("suite.toml", format!("{suite}split = ['train', 'test']"));
    assert!(
        project
            .run(&[])
            .succeeds()
            .stdout
            .contains("9 of the 18 clips came from a model's own training data")
    );
    project.write("suite.toml", format!("{suite}split = 'test'\ncalibrate_on = 'train'"));
    project.run(&[]).is_refused(&["learned from 9 of these 9 clips"]);

    // The files decide, whatever their split and their dataset are called now.
    project.edit("audio/manifest.csv", "train-low-0.wav,low,train", "train-low-0.wav,low,test");
    project.write("moved.toml", project.read("data.toml"));
    project.write("suite.toml", "dataset = 'moved.toml'\nmodels = ['model']\nsplit = 'test'");
    assert!(project.run(&[]).succeeds().stdout.contains("1 of the 10 clips came from"));
}

#[test]
fn with_labelled_windows_a_recipes_count_gives_way() {
    let project = project();
    let timed = project.read("audio/manifest.csv").replace('\n', ",0,0.2\n").replacen(
        ",0,0.2",
        ",start,end",
        1,
    );
    project.write("audio/manifest.csv", timed);
    project.edit(
        "data.toml",
        "credit",
        "columns = { start = 'start', end = 'end' }\nwindows.listed = true\ncredit",
    );
    project.bench(&["train", "recipe.toml", "--out", "model"]).succeeds();
    assert!(!project.read("model/model.toml").contains("count"));
}
