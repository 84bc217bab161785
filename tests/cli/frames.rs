//! Frame-wise outputs, and models that take whole recordings.

use chorus_audio::{Audio, decode};
use chorus_graph::{Graph, Node, Port};

use crate::exports::{
    CRNN, Row, assert_rows, expected, predict, predict_file, project, rows_of, sigmoid,
};
use crate::support::{Project, finish, value};

const FRAME_SECONDS: f64 = 0.05;

/// With the CRNN as `model.toml`, and these keys under its `[windows]`.
fn detector(windows: &str) -> Project {
    let project = project();
    project.write("model.toml", format!("{CRNN}{windows}\n"));
    project
}

/// Python's ten frames for the half second from `start`.
fn frames_from(start: f64) -> Vec<Row> {
    rows(start, FRAME_SECONDS, &sigmoid(&expected(&format!("crnn {start}"))))
}

fn rows(start: f64, seconds: f64, probabilities: &[f64]) -> Vec<Row> {
    let edge = |frame: usize| start + seconds * frame as f64;
    let frames = probabilities.chunks(3).enumerate();
    frames.map(|(frame, scores)| (edge(frame), edge(frame + 1), scores.to_vec())).collect()
}

/// Those of the whole chirp under `tail = "pad"`, whose last window is half padding.
fn padded_frames() -> Vec<Row> {
    [frames_from(0.0), frames_from(0.5), frames_from(1.0)[..5].to_vec()].concat()
}

fn chirp(project: &Project) -> Vec<f32> {
    decode::read(&project.path("chirp.wav"), None).unwrap().audio.samples
}

fn write_sound(project: &Project, name: &str, samples: Vec<f32>) {
    project.write(name, decode::wav_bytes(&Audio { samples, rate: 16_000 }));
}

fn run_anew(project: &Project) {
    _ = std::fs::remove_dir_all(project.path("out"));
    project.run(&[]).succeeds();
}

/// Makes `crnn.onnx` answer `[batch, classes, frames]`.
fn put_classes_first(project: &Project) {
    let mut graph = Graph::read(&project.path("crnn.onnx")).unwrap();
    graph.nodes.push(Node::new("Transpose", &["scores"], "turned").with("perm", vec![0, 2, 1]));
    graph.outputs = vec![Port { shape: None, ..Port::new("turned", Vec::new()) }];
    project.write("crnn.onnx", graph.to_bytes());
}

#[test]
fn a_crnn_gives_pythons_frames_in_either_layout_and_none_over_padding() {
    let project = detector("seconds = 0.5\ntail = 'pad'");
    for backend in ["ort", "tract", "candle"] {
        assert_rows(&predict(&project, &[".", "--backend", backend]), &padded_frames());
    }
    put_classes_first(&project);
    assert_rows(&predict(&project, &["."]), &padded_frames());
    let shown = project.bench(&["check", ".", "--backend", "ort,tract"]).succeeds().stdout;
    assert!(shown.contains("10 frames"), "{shown}");
}

#[test]
fn a_tflite_files_frames_of_probabilities_are_those_of_litert_in_python() {
    let project = project();
    project.write(
        "model.toml",
        "weights.tflite = 'frames.tflite'\nlabels = 'labels.txt'\nactivation = 'softmax'
         emits = 'probabilities'\naudio.sample_rate = 16000\nwindows.seconds = 0.125",
    );
    let python: Vec<f64> = serde_json::from_str(&project.read("frames.json")).unwrap();
    let mut command = project.command(&["predict", ".", "chirp.wav"]);
    command.env("BENCH_LITERT_LIBRARY", chorus_runtime::LITERT.install().unwrap().path);
    let ours = rows_of(&finish(&mut command).succeeds().stdout);
    assert_eq!(ours.len(), 50);
    assert_rows(&ours[..5], &rows(0.0, 0.025, &python));
}

#[test]
fn overlapping_windows_and_an_aligned_tail_give_one_row_for_each_time() {
    for (windows, starts) in
        [("hop_seconds = 0.25", &[0.0, 0.25, 0.5, 0.75][..]), ("", &[0.0, 0.5, 0.75])]
    {
        let all: Vec<Row> = starts.iter().flat_map(|start| frames_from(*start)).collect();
        let mean = |cell: usize| {
            let start = (cell / 3) as f64 * FRAME_SECONDS;
            let same: Vec<_> = all.iter().filter(|row| (row.0 - start).abs() < 1e-6).collect();
            same.iter().map(|row| row.2[cell % 3]).sum::<f64>() / same.len() as f64
        };
        let means: Vec<f64> = (0..25 * 3).map(mean).collect();
        let project = detector(&format!("seconds = 0.5\n{windows}"));
        assert_rows(&predict(&project, &["."]), &rows(0.0, FRAME_SECONDS, &means));
    }
}

#[test]
fn frames_keep_their_own_times_where_silence_is_trimmed() {
    let project = detector("seconds = 0.5\ntail = 'pad'");
    project.edit("model.toml", "[audio]", "[audio]\ntrim_db = 100\ntrim_block_seconds = 0.025");
    // Two seconds of silence, in the middle of the third frame.
    let mut samples = chirp(&project);
    samples.splice(2000..2000, vec![0.0; 32_000]);
    write_sound(&project, "gap.wav", samples);
    let mut expected = padded_frames();
    expected.insert(2, (0.1, 0.125, expected[2].2.clone()));
    expected[3].0 = 0.125;
    expected[3..].iter_mut().for_each(|row| (row.0, row.1) = (row.0 + 2.0, row.1 + 2.0));
    assert_rows(&predict_file(&project, "gap.wav", &["."]), &expected);
}

#[test]
fn an_output_that_two_layouts_or_none_fit_is_refused_with_its_shape() {
    let project = detector("seconds = 0.15");
    let attempt = || project.bench(&["predict", ".", "chirp.wav"]);
    attempt().is_refused(&["[batch, 3, 3]", "output_layout"]);
    project.edit("model.toml", "[audio]", "output_layout = ['frames', 'classes']\n[audio]");
    let frames_first = predict(&project, &["."]);
    put_classes_first(&project);
    project.edit("model.toml", "['frames', 'classes']", "['classes', 'frames']");
    assert_rows(&predict(&project, &["."]), &frames_first);

    project.write("labels.txt", "owl\nfrog\n");
    attempt().is_refused(&["[batch, 3, 3]", "does not fit `output_layout`"]);
    project.edit("model.toml", "output_layout", "# output_layout");
    attempt().is_refused(&["2 labels", "[batch, 3, 3]", "[batch, frames, classes]"]);
}

#[test]
fn a_suite_scores_labelled_windows_by_their_frames_and_again_from_the_cache() {
    let project = detector("seconds = 0.5\ntail = 'pad'");
    project.write("audio/a.wav", std::fs::read(project.path("chirp.wav")).unwrap());
    project.write("audio/a.txt", "0\t0.6\towl\n0.8\t1\tfrog\n0\t0.2\tbat\n");
    project.write(
        "data.toml",
        "task = 'multilabel'\nroot = 'audio'\nannotations.format = 'audacity'
         windows = { seconds = 0.5, hop_seconds = 0.25 }",
    );
    project.write(
        "suite.toml",
        "dataset = 'data.toml'\nmodels = ['model.toml']\nmetrics = ['brier']\nresamples = 200",
    );
    // Windows at 0, 0.25, 0.5 and 0.75 s, each with the highest of its ten frames.
    let truth = [[1.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 1.0, 0.0]];
    let frames = padded_frames();
    let error = |cell: usize| {
        let (window, class) = (cell / 3, cell % 3);
        let highest = frames[5 * window..][..10].iter().map(|row| row.2[class]).fold(0.0, f64::max);
        (highest - truth[window][class]).powi(2)
    };
    let brier = (0..12).map(error).sum::<f64>() / 12.0;
    for (inferred, cached) in [(3, 0), (0, 3)] {
        run_anew(&project);
        let ours = value(&project.table("results"), &[("metric", "brier")]);
        assert!((ours - brier).abs() < 1e-4, "{ours} against {brier}");
        let info = project.info();
        assert!(info["windows_inferred"] == inferred && info["windows_cached"] == cached, "{info}");
    }
}

#[test]
fn a_whole_recording_is_one_window_with_as_many_frames_as_it_needs() {
    let project = detector("whole = true");
    assert_rows(&predict(&project, &["."]), &rows(0.0, 0.05, &sigmoid(&expected("crnn whole"))));
    write_sound(&project, "start.wav", chirp(&project)[..8000].to_vec());
    assert_rows(&predict_file(&project, "start.wav", &["."]), &frames_from(0.0));
    project.bench(&["check", ".", "--audio", "chirp.wav"]).succeeds();
}

#[test]
fn a_recording_over_the_limit_is_refused_and_the_others_are_scored() {
    let project = detector("whole = true\nmax_seconds = 1");
    write_sound(&project, "start.wav", chirp(&project)[..8000].to_vec());
    let finished = project.bench(&["predict", ".", "chirp.wav", "start.wav"]);
    finished.is_refused(&["chirp.wav", "limit of 1 s", "max_seconds"]);
    assert_eq!(finished.stdout.matches("start.wav").count(), 10);
}

#[test]
fn whole_recordings_of_unlike_lengths_run_under_noise_from_the_cache_and_on_the_clock() {
    let project = detector("whole = true");
    put_classes_first(&project);
    for (class, len) in [("owl", 20_000), ("frog", 9_000), ("bat", 4_100)] {
        write_sound(&project, &format!("audio/{class}/a.wav"), chirp(&project)[..len].to_vec());
    }
    project.write("data.toml", "task = 'multiclass'\nroot = 'audio'");
    let suite = "dataset = 'data.toml'\nmodels = ['model.toml']\nresamples = 200\n";
    project.write("suite.toml", format!("{suite}noise = {{ kinds = ['pink'], snr_db = [10, 0] }}"));
    project.run(&[]).succeeds();
    let first = project.table("results");
    assert_eq!(project.info()["windows_inferred"], 9);
    run_anew(&project);
    assert!(project.info()["windows_cached"] == 9 && project.table("results") == first);

    for timing in ["latency", "throughput"] {
        let keys = "backends = ['ort', 'tract']";
        project.write(
            "suite.toml",
            format!("{suite}{keys}\n[{timing}]\nseconds = 0.02\nlaunches = 2"),
        );
        run_anew(&project);
        assert!(project.table(timing).iter().all(|setup| setup["status"] == "timed"));
    }
}

#[test]
fn frames_whose_times_a_context_leaves_in_doubt_are_refused() {
    let project = detector("seconds = 0.4\ncontext_seconds = 0.1");
    project.bench(&["predict", ".", "chirp.wav"]).is_refused(&["context_seconds", "frames"]);
}
