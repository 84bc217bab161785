//! One bad file costs only that file, and what can be known at the start is refused there.

use chorus_audio::Audio;
use chorus_audio::decode::wav_bytes;
use chorus_graph::{Graph, Node, Tensor};

use crate::support::{Project, read_csv};

/// A clip of `train` and one of `test`.
const SILENT: [&str; 2] = ["audio/0.wav", "audio/8.wav"];

/// Passes the output of the network in `file` through `nodes`, which read `before` and end in `after`.
fn extend_graph(project: &Project, file: &str, nodes: impl Fn(&str) -> Vec<Node>) {
    let mut graph = Graph::read(&project.path(file)).unwrap();
    graph.nodes.push(Node::new("Identity", &[&graph.outputs[0].name], "before"));
    graph.nodes.extend(nodes(&graph.inputs[0].name));
    graph.constants.insert("half".into(), Tensor::f32([1], vec![0.5]));
    graph.outputs[0].name = "after".into();
    project.write(file, graph.to_bytes());
}

/// The sample project with two silent clips, to which its model `cnn` answers NaN.
fn project_with_nan() -> Project {
    let project = Project::empty();
    project.add_folder("tests/samples/project-1", ".");
    for (file, length) in SILENT.into_iter().zip([1000, 1100]) {
        project.write(file, wav_bytes(&Audio { samples: vec![0.0; length], rate: 2000 }));
    }
    // The features of silence are all alike, so this divides zero by zero.
    extend_graph(&project, "models/cnn/model.onnx", |input| {
        let reduced = |op, output| Node::new(op, &[input], output).with("keepdims", 0);
        vec![
            reduced("ReduceMax", "highest"),
            reduced("ReduceMin", "lowest"),
            Node::new("Sub", &["highest", "lowest"], "range"),
            Node::new("Div", &["range", "range"], "one"),
            Node::new("Mul", &["before", "one"], "after"),
        ]
    });
    std::fs::remove_file(project.path("models/cnn/training.json")).unwrap();
    project
}

fn skip_unreadable(project: &Project) {
    project.edit("clips.toml", "task", "skip_unreadable = true\ntask");
}

#[test]
fn a_run_skips_the_file_that_a_model_answers_with_nan() {
    let project = project_with_nan();
    project.write("suite.toml", "dataset = 'clips.toml'\nsplit = 'test'\nmodels = 'models/cnn'\n");
    project.run(&[]).is_refused(&["8.wav", "answers NaN", "skip_unreadable"]);
    skip_unreadable(&project);
    // The second time, the outputs come from the cache.
    for _ in 0..2 {
        assert!(project.run(&[]).succeeds().stderr.contains("8.wav"));
        assert_eq!(project.table("predictions").len(), 3);
    }
    project.bench(&["run", "suite.toml", "--shard", "1/1", "--out", "shard"]).succeeds();
    project.bench(&["merge", "shard", "--out", "merged"]).succeeds();
    assert_eq!(project.read("merged/predictions.csv"), project.read("out/predictions.csv"));
}

#[test]
fn throughput_is_timed_on_the_other_files() {
    let project = project_with_nan();
    skip_unreadable(&project);
    let suite = "dataset = 'clips.toml'\nsplit = 'test'\nmodels = 'models/cnn'\n";
    project.write("suite.toml", format!("{suite}[throughput]\nworkers = [1]\nseconds = 0.05"));
    let notes = project.run(&[]).succeeds().stderr;
    assert!(notes.contains("not timed") && notes.contains("8.wav"), "{notes}");
}

#[test]
fn predict_keeps_the_other_files_answers() {
    let project = project_with_nan();
    let predict = ["predict", "models/cnn", "audio", "--per-clip", "--out"];
    project.bench(&[&predict[..], &["a.csv"]].concat()).is_refused(&["8.wav", "answers NaN"]);
    let skipped = project.bench(&[&predict[..], &["b.csv", "--skip-unreadable"]].concat());
    assert!(skipped.succeeds().stderr.contains("skipped audio/0.wav"));
    assert_eq!(read_csv(&project.path("a.csv")).len(), 10);
    assert_eq!(project.read("a.csv"), project.read("b.csv"));
}

#[test]
fn training_skips_the_file_that_a_teacher_or_a_backbone_answers_with_nan() {
    let project = project_with_nan();
    let network = project.read("recipes/cnn.toml");
    let network = network.split("[augment]").next().unwrap();
    project.write("recipes/taught.toml", format!("{network}distil.teacher = '../models/cnn'\n"));
    project.write(
        "recipes/head.toml",
        "dataset = '../clips.toml'\ntrain = 'train'\nhead = { backbone = '../models/cnn', embedding = 'after' }\ntraining = { epochs = 1, batch = 4, learning_rate = 0.01 }",
    );
    let train =
        |name: &str| project.bench(&["train", &format!("recipes/{name}.toml"), "--out", name]);
    for name in ["taught", "head"] {
        train(name).is_refused(&["0.wav", "answers NaN", "skip_unreadable"]);
    }
    skip_unreadable(&project);
    for name in ["taught", "head"] {
        let notes = train(name).succeeds().stderr;
        assert!(notes.contains("skipped") && notes.contains("0.wav"), "{notes}");
    }
}

#[test]
fn a_sigmoid_within_the_graph_is_refused_before_any_recording_is_scored() {
    let project = Project::new();
    project.edit("small/model.toml", "softmax", "sigmoid");
    // One clip has too few outputs to show it afterwards.
    let predict = || project.bench(&["predict", "small", "audio/test-0.wav", "--per-clip"]);
    extend_graph(&project, "small/model.onnx", |_| {
        vec![
            Node::new("Sigmoid", &["before"], "scores"),
            Node::new("Max", &["scores", "scores"], "after"),
        ]
    });
    let refused = predict();
    refused.is_refused(&["gives probabilities", "emits"]);
    assert_eq!(refused.stdout, "");
    project.edit("small/model.toml", "activation", "emits = 'probabilities'\nactivation");
    predict().succeeds();
}

#[test]
fn logits_that_merely_lie_near_a_half_are_not_taken_for_probabilities() {
    let project = Project::new();
    extend_graph(&project, "small/model.onnx", |_| {
        vec![
            Node::new("Mul", &["half", "half"], "4th"),
            Node::new("Mul", &["4th", "4th"], "16th"),
            Node::new("Mul", &["16th", "16th"], "256th"),
            Node::new("Mul", &["before", "256th"], "small"),
            Node::new("Add", &["small", "half"], "after"),
        ]
    });
    project.bench(&["predict", "small", "audio/test-0.wav", "--per-clip"]).succeeds();
}

#[test]
fn backgrounds_and_impulse_responses_that_would_fail_when_drawn_are_refused_at_once() {
    let project = Project::empty();
    project.add_folder("tests/samples/project-1", ".");
    // A WAV file of 32-bit floats, with a sound header.
    let mut file = b"RIFF\x2c\0\0\0WAVEfmt \x10\0\0\0\x03\0\x01\0\xd0\x07\0\0\x40\x1f\0\0\x04\0\x20\0data\x08\0\0\0".to_vec();
    file.extend([0.1, f32::NAN].map(f32::to_le_bytes).concat());
    project.write("hum/bad.wav", file);
    project.write("rooms/silent.wav", wav_bytes(&Audio { samples: vec![0.0; 100], rate: 2000 }));
    project.bench(&["check", "recipes/cnn.toml"]).is_refused(&["bad.wav", "NaN"]);
    for (condition, file) in [
        ("[noise]\nbackgrounds = 'hum'\nsnr_db = 0", "bad.wav"),
        ("[[perturb]]\nkind = 'impulse_response'\nfolder = 'rooms'\nlevels = [1]", "silent.wav"),
    ] {
        let suite = "dataset = 'clips.toml'\nsplit = 'test'\nmodels = 'models/cnn'";
        project.write("suite.toml", format!("{suite}\n{condition}"));
        project.bench(&["check", "suite.toml"]).is_refused(&[file]);
    }
}
