//! Networks with a state, a mask, constants or wrapped outputs, from a card to the scores.
//!
//! Most are the conformance suite's, whose formulas the tests work out again.

use std::fs;

use chorus_audio::{Audio, decode};

use crate::support::{Project, Row, matching, number, read_csv, repository, value};

const RATE: u32 = 1000;
const STATE: &str = "state = { level = 'next_level', count = 'next_count' }";

/// A model `name` of two classes, `a` and `b`.
fn add_model(project: &Project, name: &str, network: &str, keys: &str) {
    let folder = if network.contains('/') { "" } else { "backends/conformance/networks/" };
    let format = network.rsplit('.').next().unwrap();
    let bytes = fs::read(repository(&format!("{folder}{network}"))).unwrap();
    project.write(&format!("{name}/network"), bytes);
    project.write(&format!("{name}/labels.txt"), "a\nb\n");
    let card = format!(
        "weights.{format} = 'network'\nlabels = 'labels.txt'\nactivation = 'sigmoid'\n\
         emits = 'logits'\naudio.sample_rate = {RATE}\n{keys}\n"
    );
    project.write(&format!("{name}/model.toml"), card);
}

/// Writes a tone that swells and fades, and gives the samples that the file holds.
fn add_recording(project: &Project, name: &str, len: usize, seed: usize) -> Vec<f32> {
    let sample = |at: usize| {
        (0.9 * (at as f64 * 0.7).sin() * ((at + 300 * seed) as f64 / 470.0).sin()) as f32
    };
    project.write(
        name,
        decode::wav_bytes(&Audio { samples: (0..len).map(sample).collect(), rate: RATE }),
    );
    decode::read(&project.path(name), None).unwrap().audio.samples
}

/// Six clips of unlike lengths in each of `held` and `fit`, and `suite.toml` for `keys`.
fn add_dataset(project: &Project, keys: &str) {
    let mut manifest = "file,label,split\n".to_owned();
    for clip in 0..12 {
        add_recording(project, &format!("{clip}.wav"), 1300 + 410 * (clip % 2) + 30 * clip, clip);
        manifest += &format!("{clip}.wav,{},{}\n", ["a", "b"][clip % 2], ["held", "fit"][clip / 6]);
    }
    project.write("manifest.csv", manifest);
    project.write("data.toml", "task = 'multiclass'\nmanifest = 'manifest.csv'\n");
    let suite = format!("dataset = 'data.toml'\nsplit = 'held'\nresamples = 200\n{keys}\n");
    project.write("suite.toml", suite);
}

#[track_caller]
fn predict(project: &Project, arguments: &[&str]) -> Vec<Row> {
    project
        .bench(&[&["predict", "--overwrite", "--out", "scores.csv"], arguments].concat())
        .succeeds();
    read_csv(&project.path("scores.csv"))
}

#[track_caller]
fn assert_logits(rows: &[&Row], expected: &[[f32; 2]]) {
    assert_eq!(rows.len(), expected.len());
    for (row, logits) in rows.iter().zip(expected) {
        for (class, logit) in ["a", "b"].into_iter().zip(logits) {
            let score = 1.0 / (1.0 + f64::from(-logit).exp());
            assert!((number(row, class) - score).abs() < 2e-5, "{class} is {score} in {row:?}");
        }
    }
}

/// What `stateful.onnx` answers to windows of `size` samples.
fn stateful_logits(samples: &[f32], size: usize) -> Vec<[f32; 2]> {
    let mut level = 0.0;
    let answer = |(index, window): (usize, &[f32])| {
        level = level / 2.0 + window.iter().map(|x| x * x).sum::<f32>() / size as f32;
        [level, (index + 1) as f32 / -1024.0]
    };
    samples.chunks(size).enumerate().map(answer).collect()
}

#[test]
fn state_runs_through_each_recording_whatever_the_threads_and_the_other_files() {
    let project = Project::empty();
    add_model(&project, "model", "stateful.onnx", &format!("{STATE}\nwindows.seconds = 0.25"));
    let recordings = [0, 1, 2, 3, 4]
        .map(|seed| add_recording(&project, &format!("audio/{seed}.wav"), 4100 + 300 * seed, seed));
    for (threads, backend) in [("1", "ort"), ("3", "tract")] {
        let rows =
            predict(&project, &["model", "audio", "--threads", threads, "--backend", backend]);
        let expected = recordings.iter().flat_map(|samples| stateful_logits(samples, 250));
        assert_logits(&Vec::from_iter(&rows), &Vec::from_iter(expected));
    }
}

#[test]
fn state_runs_through_the_sections_of_a_long_recording_beside_a_model_without_one() {
    let project = Project::empty();
    add_model(&project, "model", "stateful.onnx", &format!("{STATE}\nwindows.seconds = 10"));
    add_model(&project, "plain", "masked.onnx", "windows.seconds = 10");
    project.write("plain/labels.txt", "c\nd\n");
    project.write(
        "both.toml",
        "average = 'logits'\nmembers = [{ model = 'model' }, { model = 'plain' }]",
    );
    let expected = stateful_logits(&add_recording(&project, "long.wav", 8_640_000, 0), 10_000);
    for system in ["model", "both.toml"] {
        let rows = predict(&project, &[system, "long.wav", "--threads", "3"]);
        assert_logits(&Vec::from_iter(&rows), &expected);
    }
}

#[test]
fn state_starts_anew_in_each_condition_and_shards_and_the_cache_change_nothing() {
    let project = Project::empty();
    add_model(&project, "model", "stateful.onnx", &format!("{STATE}\nwindows.seconds = 0.25"));
    add_dataset(
        &project,
        "models = 'model'\nbatch = 4\n[noise]\nkinds = ['white']\nsnr_db = [100, 0]\n\
         [[perturb]]\nkind = 'time_mask'\nlevels = [0]",
    );
    project.run(&["--threads", "4"]).succeeds();
    let rows = project.table("predictions");
    let scores = |cells: &[(&str, &str)]| {
        Vec::from_iter(matching(&rows, cells).into_iter().map(|row| number(row, "top_score")))
    };
    let clean = scores(&[("condition", "clean")]);
    assert_eq!(clean.len(), 6);
    assert_eq!(scores(&[("condition", "time_mask=0")]), clean);
    let faint = scores(&[("snr_db", "100")]);
    assert!(faint.len() == 6 && faint.iter().zip(&clean).all(|(a, b)| (a - b).abs() < 1e-4));
    assert_ne!(scores(&[("snr_db", "0")]), clean);

    for shard in ["1", "2"] {
        let part = format!("{shard}/2");
        project
            .bench(&["run", "suite.toml", "--no-cache", "--shard", &part, "--out", shard])
            .succeeds();
    }
    project.bench(&["merge", "1", "2", "--out", "merged"]).succeeds();
    assert!(project.read("merged/predictions.csv") == project.read("out/predictions.csv"));
}

#[test]
fn a_mask_ends_where_each_clip_does_also_in_a_shared_batch() {
    let project = Project::empty();
    add_model(&project, "model", "masked.onnx", "windows = { seconds = 1, tail = 'pad' }");
    let lengths = [300, 1000, 1750, 40];
    let clips = lengths.map(|len| add_recording(&project, &format!("audio/{len:04}.wav"), len, 1));
    let mut clips = Vec::from(clips);
    clips.sort_by_key(Vec::len);
    let logits = |window: &[f32]| {
        [window.iter().map(|x| x + 1.0).sum::<f32>() / 1000.0, window.len() as f32 / 1000.0]
    };
    let expected = Vec::from_iter(clips.iter().flat_map(|clip| clip.chunks(1000).map(logits)));
    assert_logits(&Vec::from_iter(&predict(&project, &["model", "audio"])), &expected);

    let batched = |batch| {
        add_dataset(&project, &format!("models = 'model'\nbatch = {batch}"));
        project.run(&["--threads", "1"]).succeeds();
        Vec::from_iter(project.table("predictions").into_iter().map(|row| row["top_score"].clone()))
    };
    assert_eq!(batched(1), batched(3));
}

#[test]
fn a_changed_constant_is_not_answered_from_the_cache() {
    let project = Project::empty();
    let keys = "inputs = { rate = 1, gains = [1, 2] }\nwindows.seconds = 1";
    add_model(&project, "model", "constants.onnx", keys);
    add_dataset(&project, "models = 'model'\nmetrics = ['log_loss']");
    let loss = || {
        project.run(&[]).succeeds();
        value(&project.table("results"), &[("metric", "log_loss")])
    };
    let before = loss();
    project.edit("model/model.toml", "rate = 1,", "rate = 7,");
    assert_ne!(loss(), before);
    assert_eq!(project.info()["windows_cached"], 0);
}

#[test]
fn check_and_timing_suites_take_a_state_and_a_mask() {
    let project = Project::empty();
    add_model(&project, "model", "stateful.onnx", &format!("{STATE}\nwindows.seconds = 0.25"));
    add_model(&project, "masked", "masked.onnx", "windows.seconds = 1");
    let checked = project.bench(&["check", "model"]).succeeds();
    assert!((checked.stdout + &checked.stderr).contains("cannot give the input `level` a state"));
    for timed in ["latency]\nbatch = [1, 3]", "throughput]"] {
        let keys = "models = ['model', 'masked']\nbackends = ['ort', 'tract']";
        add_dataset(&project, &format!("{keys}\n[{timed}\nseconds = 0.02\nlaunches = 2"));
        project.run(&[]).succeeds();
        let setups = project.table(timed.split(']').next().unwrap());
        assert!(setups.len() >= 4 && setups.iter().all(|setup| setup["status"] == "timed"));
    }
}

#[test]
fn a_head_keeps_its_backbones_state_and_mask() {
    let project = Project::empty();
    let keys = "state.level = 'next_level'\nwindows.seconds = 1";
    add_model(&project, "backbone", "tests/cli/reference/backbone.onnx", keys);
    add_dataset(&project, "models = 'models/head'\nmetrics = ['log_loss']");
    project.write(
        "head.toml",
        "dataset = 'data.toml'\ntrain = 'fit'\nvalidation = 'held'\n\
         training = { epochs = 10, batch = 4, learning_rate = 0.1 }\nhead.backbone = 'backbone'",
    );
    project.bench(&["train", "head.toml"]).succeeds();
    assert!(project.read("models/head/model.toml").contains("next_level"));
    let record: serde_json::Value =
        serde_json::from_str(&project.read("models/head/training.json")).unwrap();
    project.run(&[]).succeeds();
    let scored = value(&project.table("results"), &[("metric", "log_loss")]);
    assert!((scored - record["scores"]["log_loss"].as_f64().unwrap()).abs() < 1e-3);
}

#[test]
fn silero_vads_card_gives_each_window_its_context_rate_and_state() {
    let project = Project::empty();
    project.add_folder("models/cards/silero-vad", "vad");
    let stand_in = fs::read(repository("tests/cli/reference/like-silero.onnx")).unwrap();
    project.write("vad/silero_vad.onnx", stand_in);
    let samples = Vec::from_iter((0..1300).map(|at| at as f32 / 4096.0));
    project.write("ramp.wav", decode::wav_bytes(&Audio { samples, rate: 16_000 }));
    for backend in ["ort", "tract"] {
        let rows = predict(&project, &["vad", "ramp.wav", "--backend", backend]);
        let expected = [0.01, 0.02 + 448.0 / 4096.0, 0.03 + 960.0 / 4096.0];
        assert_eq!(rows.len(), 3);
        assert_eq!(number(&rows[1], "start_s"), 0.032);
        for (row, expected) in rows.iter().zip(expected) {
            assert!((number(row, "speech") - expected).abs() < 1e-4, "{row:?}");
        }
    }
}

/// A model that takes four samples, and `four.wav` with 0.1, 0.2, 0.3 and 0.4.
fn project_of_four_samples(network: &str, labels: &str) -> Project {
    let project = Project::empty();
    let network = format!("tests/cli/reference/{network}");
    add_model(&project, "model", &network, "windows.seconds = 0.004");
    project.write("model/labels.txt", labels);
    let audio = Audio { samples: vec![0.1, 0.2, 0.3, 0.4], rate: RATE };
    project.write("four.wav", decode::wav_bytes(&audio));
    project
}

#[test]
fn a_zip_maps_classes_are_matched_by_name() {
    let project = project_of_four_samples("zip-map.onnx", "owl\nbat\nfrog\n");
    project.edit(
        "model/model.toml",
        "'sigmoid'\nemits = 'logits'",
        "'softmax'\nemits = 'probabilities'",
    );
    let rows = predict(&project, &["model", "four.wav"]);
    for (class, expected) in [("bat", 0.39989), ("frog", 0.34985), ("owl", 0.25026)] {
        assert!((number(&rows[0], class) - expected).abs() < 1e-4, "{rows:?}");
    }
    project.write("model/labels.txt", "owl\nbat\ntoad\n");
    project.bench(&["predict", "model", "four.wav"]).is_refused(&["bat, frog, owl", "label_map"]);
}

#[test]
fn integers_at_both_ends_take_their_scales_from_the_graph() {
    let project = project_of_four_samples("int8-ports.onnx", "c\na\nd\nb\n");
    for backend in ["ort", "tract"] {
        let rows = predict(&project, &["model", "four.wav", "--backend", backend]);
        assert_logits(&[&rows[0]], &[[-0.2, -0.4]]);
    }
}

#[test]
fn what_a_state_cannot_go_with_is_refused() {
    let project = Project::empty();
    add_recording(&project, "a.wav", 1000, 0);
    for (keys, parts) in [
        ("windows = { seconds = 1, count = 3 }", ["evenly spaced", "remove `count`"]),
        ("windows = { seconds = 1, tail = 'align' }", ["evenly spaced", "\"pad\""]),
        ("windows.seconds = 1\ninputs.level = 0", ["`level`", "both"]),
        ("windows.seconds = 1\ninputs.wave = 'lenght'", ["model.toml", "\"relative_length\""]),
    ] {
        add_model(&project, "model", "stateful.onnx", &format!("{STATE}\n{keys}"));
        project.bench(&["predict", "model", "a.wav"]).is_refused(&parts);
    }
    add_model(&project, "model", "stateful.onnx", "windows.seconds = 1");
    project.bench(&["predict", "model", "a.wav"]).is_refused(&["`level` [any, 1]", "state = {"]);
}
