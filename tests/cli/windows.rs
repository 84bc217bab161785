//! Commands agree on which windows a card has, and on what `{split}` stands for.

use chorus_audio::{Audio, decode};

use crate::support::{Project, Row, number, read_csv};

/// The first `count` test clips, one after another.
fn long_recording(project: &Project, count: usize) -> Vec<u8> {
    let clip = |index| {
        decode::read(&project.path(&format!("audio/test-{index}.wav")), None).unwrap().audio
    };
    decode::wav_bytes(&Audio {
        samples: (0..count).flat_map(|index| clip(index).samples).collect(),
        rate: clip(0).rate,
    })
}

/// `count` and `hop` are one model, whose card samples two windows or has them from end to end.
fn with_two_cards() -> Project {
    let project = Project::new();
    project.add_folder("models/synth-robust", "count");
    project.add_folder("models/synth-robust", "hop");
    project.edit("hop/model.toml", "count = 2", "hop_seconds = 1.5");
    project
}

#[test]
fn a_teacher_hears_all_of_a_recording_whatever_its_count() {
    let project = with_two_cards();
    project.write("audio/long.wav", long_recording(&project, 12));
    let manifest = project.read("audio/manifest.csv");
    let first_label = manifest.lines().nth(1).unwrap().split(',').nth(1).unwrap();
    let train = manifest.replace(",validation", ",train");
    project.write("audio/manifest.csv", format!("{train}long.wav,{first_label},train\n"));
    let train_from = |teacher: &str| {
        project.write(
            "recipe.toml",
            format!(
                "dataset = 'data.toml'\ntrain = 'train'\narchitecture = 'block-cnn'\nnetwork = {{ channels = [4], grid = [2, 1], dense = [] }}\n\
                 audio.sample_rate = 16000\nwindows.seconds = 0.5\nfeatures = {{ preset = 'librosa', n_fft = 256, hop = 256, mels = 16 }}\n\
                 training = {{ epochs = 1, batch = 8, learning_rate = 0.01 }}\npseudo_labels = {{ teacher = '{teacher}', threshold = 0.1 }}\ndistil.teacher = '{teacher}'\n"
            ),
        );
        let notes = project
            .bench(&["train", "recipe.toml", "--out", "student", "--overwrite"])
            .succeeds()
            .stderr;
        let labels = notes.lines().find(|line| line.contains("pseudo-labels")).unwrap().to_owned();
        (labels, std::fs::read(project.path("student/model.safetensors")).unwrap())
    };
    let (by_count, by_hop) = (train_from("count"), train_from("hop"));
    assert!(!by_hop.0.contains(": 0 pseudo-labels"), "{}", by_hop.0);
    assert!(by_count == by_hop, "{} against {}", by_count.0, by_hop.0);
}

#[test]
fn predict_averages_the_folds_as_the_ensemble_averages_its_members() {
    let project = Project::new();
    project.add_folder("models/synth-small", "cnn/fold-1");
    project.add_folder("models/synth-robust", "cnn/fold-2");
    project.write("cnn/fold-notes/todo.txt", "");
    // On a clip of their own classes, both folds would be certain.
    let samples = (0..24_000).map(|index| 0.3 * (index as f32).powi(2).sin()).collect();
    project.write("hiss.wav", decode::wav_bytes(&Audio { samples, rate: 16_000 }));
    let classes: Vec<String> =
        project.read("small/labels.txt").lines().map(str::to_owned).collect();
    let predict = |system: &str| {
        project
            .bench(&["predict", system, "hiss.wav", "--per-clip", "--out", "p.csv", "--overwrite"])
            .succeeds();
        let rows: Vec<Row> = read_csv(&project.path("p.csv"));
        classes.iter().map(|class| number(&rows[0], class)).collect::<Vec<f64>>()
    };
    let gap =
        |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    let (one, two) = (predict("cnn/fold-1"), predict("cnn/fold-2"));
    assert!(gap(&one, &two) > 1e-3);
    for average in ["probabilities", "logits"] {
        project.write(
            "folds.toml",
            format!("average = '{average}'\nmembers = [{{ model = 'cnn/fold-{{split}}' }}]"),
        );
        project.write("flat.toml", format!("average = '{average}'\nmembers = [{{ model = 'cnn/fold-1' }}, {{ model = 'cnn/fold-2' }}]"));
        assert!(gap(&predict("folds.toml"), &predict("flat.toml")) < 1e-6);
    }
    project.edit("flat.toml", "logits", "probabilities");
    assert!(gap(&predict("cnn/fold-{split}"), &predict("flat.toml")) < 1e-6);
    project
        .bench(&["predict", "cnn/other-{split}", "audio/test-0.wav"])
        .is_refused(&["no model is at this path"]);
}

#[test]
fn a_budget_works_within_folds() {
    let project = with_two_cards();
    project.write(
        "pair.toml",
        "average = 'logits'\nmembers = [{ model = 'count' }, { model = 'small' }]",
    );
    project.write("suite.toml", "dataset = 'data.toml'\nsplit = 'test'\nensembles = 'pair.toml'\nresamples = 200\n[ablation]\nfolds = 2\nbudget = { seconds = 1e6, audio_hours = 1 }");
    project.run(&[]).succeeds();
    assert!(number(project.table("budget").last().unwrap(), "measured_seconds") > 0.0);
    project.bench(&["predict", "out/pair-tuned.toml", "audio/test-0.wav"]).succeeds();
    project.edit("suite.toml", "seconds = 1e6", "seconds = 0.001");
    project.run(&[]).is_refused(&["no member fits the budget"]);
}

#[test]
fn throughput_runs_every_fold() {
    let project = Project::new();
    project.add_folder("models/synth-small", "cnn/test");
    project.add_folder("models/synth-robust", "cnn/validation");
    project.write("suite.toml", "dataset = 'data.toml'\nsplit = 'test'\nmodels = 'cnn/{split}'\n[throughput]\nclips = 2\nseconds = 0.01\nlaunches = 2");
    project.run(&[]).succeeds();
    assert_eq!(
        project.info()["engines"][0]["models"],
        serde_json::json!([["test", 1], ["validation", 1]])
    );
}

#[test]
fn a_repeated_recording_gets_each_row_once() {
    let project = with_two_cards();
    project.edit(
        "hop/model.toml",
        "sample_rate = 16000",
        "sample_rate = 16000\nrepeat_to_seconds = 4.5",
    );
    let samples = (0..9_600).map(|index| 0.3 * (index as f32).powi(2).sin()).collect();
    project.write("short.wav", decode::wav_bytes(&Audio { samples, rate: 16_000 }));
    project.bench(&["predict", "hop", "short.wav", "--out", "p.csv"]).succeeds();
    let rows = read_csv(&project.path("p.csv"));
    assert_eq!((rows.len(), number(&rows[0], "end_s")), (1, 0.6));
}
