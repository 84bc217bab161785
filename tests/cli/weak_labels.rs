//! `bench train` with secondary labels, sampling by class, several datasets and unlabelled audio.

use std::fs;

use crate::support::{Project, number, read_csv};
use crate::train::{project, record, score, tones, train};

/// Each class's score for a recording, from the model in `out`.
fn predict<const N: usize>(project: &Project, file: &str, classes: [&str; N]) -> [f64; N] {
    project
        .bench(&["predict", "out", file, "--per-clip", "--out", "p.csv", "--overwrite"])
        .succeeds();
    let rows = read_csv(&project.path("p.csv"));
    classes.map(|class| number(&rows[0], class))
}

/// A project whose recipe fits these rows of `one.wav`, `two.wav` and so on, which all sound the same.
/// The best that a model can do is to answer with the mean of the targets that it is shown.
fn alike(dataset: &str, manifest: &str, training: &str) -> Project {
    let project = project();
    for row in manifest.lines().skip(1) {
        let file = row.split(',').next().unwrap();
        project.write(&format!("alike/{file}"), tones(|_| 500.0, 0.25));
    }
    project.write("alike/labels.csv", manifest);
    project.write("data.toml", format!("root = 'alike'\nmanifest = 'labels.csv'\n{dataset}"));
    project.edit("recipe.toml", "train = 'train'\nvalidation = 'validation'\n", "");
    project.edit(
        "recipe.toml",
        "[4, 8], grid = [4, 1], dense = [8]",
        "[], grid = [1, 1], dense = []",
    );
    project.edit("recipe.toml", "epochs = 6", "epochs = 100");
    project.edit("recipe.toml", "batch = 8", "batch = 64");
    project.edit(
        "recipe.toml",
        "0.01\ndropout = 0.1",
        &format!("0.3\nschedule = 'linear'\n{training}"),
    );
    project
}

#[track_caller]
fn assert_near<const N: usize>(found: [f64; N], expected: [f64; N]) {
    let is_near =
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 0.03);
    assert!(is_near, "{found:?} is not {expected:?}");
}

#[test]
fn a_secondary_label_is_learned_at_its_weight() {
    let dataset = "task = 'multilabel'\ncolumns.secondary = 'also'";
    let project =
        alike(dataset, "file,label,also\none.wav,owl,tit;owl\n", "secondary_weight = 0.3");
    train(&project, "out", &[]).succeeds();
    assert_near(predict(&project, "alike/one.wav", ["owl", "tit"]), [1.0, 0.3]);

    // The same labels with other roles make another model.
    project.edit("alike/labels.csv", "owl,tit;owl", "tit,owl");
    train(&project, "out", &[]).is_refused(&["were not trained from"]);
    project.edit("data.toml", "columns.secondary = 'also'", "");
    train(&project, "out", &[]).is_refused(&["no secondary labels", "secondary_weight = 0.3"]);
}

#[test]
fn a_timed_label_is_secondary_only_in_its_own_window() {
    let dataset = "task = 'multilabel'\nwindows.listed = true\ncolumns = { secondary = 'also', start = 'start', end = 'end' }";
    let rows = "file,start,end,label,also\none.wav,0,0.1,owl,tit\none.wav,0.1,0.2,tit,\n";
    let project = alike(dataset, rows, "secondary_weight = 0.6");
    train(&project, "out", &[]).succeeds();
    assert_near(predict(&project, "alike/one.wav", ["owl", "tit"]), [0.5, 0.8]);
}

#[test]
fn sampling_evens_out_the_classes_and_class_weights_do_not_do_so_again() {
    let rows = "file,label\na.wav,owl\nb.wav,owl\nc.wav,owl\nd.wav,owl\ne.wav,tit\n";
    for (keys, share) in [
        ("", 0.2),
        ("class_sampling = 'sqrt'", 1.0 / 3.0),
        ("class_sampling = 'balanced'\nclass_weights = 'balanced'", 0.5),
    ] {
        let project = alike("task = 'multiclass'", rows, keys);
        train(&project, "out", &[]).succeeds();
        assert_near(predict(&project, "alike/a.wav", ["tit"]), [share]);
    }
}

/// Moves the training clips of `high` to `more.toml`, under names that the first dataset also has.
fn with_more_data() -> Project {
    let project = project();
    let mut rows = "file,label,site\n".to_owned();
    for take in 0..3 {
        let sound = fs::read(project.path(&format!("audio/train-high-{take}.wav"))).unwrap();
        project.write(&format!("more/train-low-{take}.wav"), sound);
        project.edit("audio/manifest.csv", &format!("train-high-{take}.wav,high,train\n"), "");
        rows += &format!("train-low-{take}.wav,Tonus altus_High,hill\n");
    }
    let held_out = chorus_audio::decode::read(&project.path("audio/test-low-2.wav"), None).unwrap();
    let mut quieter = held_out.audio;
    quieter.samples.iter_mut().for_each(|sample| *sample *= 0.5);
    project.write("more/quieter.wav", chorus_audio::decode::wav_bytes(&quieter));
    project.write("more/same-group.wav", tones(|_| 900.0, 0.4));
    project.write("more/hum.wav", tones(|_| 60.0, 0.4));
    rows += "quieter.wav,low,hill\nsame-group.wav,low,validation-low-0.wav\nhum.wav,hum,hill\n";
    project.write("more/labels.csv", rows);
    let dataset = "task = 'multiclass'\nroot = 'more'\nmanifest = 'labels.csv'\ncolumns.group = 'site'\ncredit = 'More tones'";
    project.write("more.toml", dataset);
    project.edit(
        "recipe.toml",
        "architecture",
        "more_data = [{ dataset = 'more.toml' }]\narchitecture",
    );
    project
}

#[test]
fn a_further_dataset_teaches_a_class_and_leaks_nothing() {
    let project = with_more_data();
    let stderr = train(&project, "tones", &[]).succeeds().stderr;
    for part in [
        "2 recordings of more would leak",
        "quieter.wav: near copy of test-low-2.wav",
        "same-group.wav: group validation-low-0.wav is also in split validation",
        "renames them): hum",
        "1 examples of more have none",
    ] {
        assert!(stderr.contains(part), "no `{part}` in {stderr}");
    }
    assert_eq!(record(&project, "tones")["examples"], 9);
    assert_eq!(score(&project, "tones", "'test'", "accuracy"), 1.0);
    assert!(project.read("tones/model.toml").contains("# Also on More tones."));

    assert!(train(&project, "tones", &[]).succeeds().stdout.contains("up to date"));
    project.edit("more/labels.csv", "train-low-0.wav,Tonus altus_High", "train-low-0.wav,low");
    train(&project, "tones", &[]).is_refused(&["were not trained from"]);
    project.edit("recipe.toml", "'more.toml'", "'data.toml', train = 'test'");
    train(&project, "never", &[]).is_refused(&["never reads the split `test`", "more_data"]);
    project.edit("recipe.toml", "train = 'test'", "train = 'validation'");
    train(&project, "never", &[]).is_refused(&["all 9 recordings of data would leak"]);
}

#[test]
fn a_head_learns_from_a_further_dataset_too() {
    let project = with_more_data();
    train(&project, "backbone", &[]).succeeds();
    let keys = "dataset = 'data.toml'\ntrain = 'train'\nmore_data = [{ dataset = 'more.toml' }]\nhead.backbone = 'backbone'\n";
    let training = "training = { epochs = 60, batch = 8, learning_rate = 0.03, class_sampling = 'balanced', focal_gamma = 2 }";
    project.write("recipe.toml", format!("{keys}{training}"));
    train(&project, "head", &[]).succeeds();
    assert_eq!(record(&project, "head")["examples"], 9);
    assert_eq!(score(&project, "head", "'test'", "accuracy"), 1.0);
}

#[test]
fn a_teacher_labels_each_window_of_unlabelled_audio() {
    let project = project();
    train(&project, "teacher", &[]).succeeds();
    // The student meets `high` and `middle` only in the soundscape.
    for (class, take) in
        ["high", "middle"].into_iter().flat_map(|class| [0, 1, 2].map(|take| (class, take)))
    {
        project.edit(
            "audio/manifest.csv",
            &format!("train-{class}-{take}.wav,{class},train\n"),
            "",
        );
    }
    project.write("night/long.wav", tones(|time| if time < 1.5 { 2840.0 } else { 1340.0 }, 3.0));
    project.write("night/copy.wav", fs::read(project.path("audio/test-low-0.wav")).unwrap());
    // The held-out takes of `middle` are one group, and this is another sound from it.
    project.write("night/test-middle-night.wav", tones(|_| 700.0, 1.0));
    project.write("data.toml", project.read("data.toml") + "\ngroups.pattern = '^test-middle'\n");
    project.edit("recipe.toml", "epochs = 6", "epochs = 12");
    let unlabelled =
        "unlabelled = { audio = 'night', teacher = 'teacher', share = 0.7, temperature = 0.5 }";
    project.edit("recipe.toml", "architecture", &format!("{unlabelled}\narchitecture"));
    let stderr = train(&project, "student", &[]).succeeds().stderr;
    assert!(stderr.contains("pseudo-labels for 12 of 12 unlabelled windows"), "{stderr}");
    assert!(stderr.contains("copy.wav: same audio as test-low-0.wav"), "{stderr}");
    assert!(stderr.contains("test-middle-night.wav: group test-middle"), "{stderr}");
    assert_eq!(score(&project, "student", "'test'", "accuracy"), 1.0);

    project.write("night/long.wav", tones(|_| 2000.0, 3.0));
    train(&project, "student", &[]).is_refused(&["were not trained from"]);
    project.edit("recipe.toml", "share = 0.7", "threshold = 1");
    train(&project, "never", &[]).is_refused(&["any of the 12 unlabelled windows"]);
    project.edit("recipe.toml", "'night'", "'day'");
    train(&project, "never", &[]).is_refused(&["day"]);
}
