//! Every way from audio to scores gives the same score for the same window, and counts the same windows.
//!
//! The engine here is a formula, so that a window's right score follows from its samples alone.

mod cascades;

use std::fs;
use std::path::PathBuf;

use chorus_audio::{Audio, decode};
use chorus_core::backend::{self, Backend, Format, LoadOptions, Network, Session};
use chorus_core::{Activation, Logits, Matrix, Result, Score, Span};
use chorus_ensemble::{Pooling, Track, align};
use chorus_infer::cache::Cache;
use chorus_infer::embed::Embedder;
use chorus_infer::engines::{Choice, Request, Runtime};
use chorus_infer::inputs::Input;
use chorus_infer::predict::{self, Prediction};
use chorus_infer::{Classifier, Env};
use chorus_learn::recipe::{Teacher, Validation};
use chorus_model::{Catalogue, Folds, Model, Windows};
use chorus_record::Run;
use chorus_runner::{Plan, RunOptions};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

const RATE: u32 = 1000;
const WINDOW: usize = 200;
const CASES: u64 = 100;

/// Moving a window by one sample changes both logits.
fn logits_of(window: &[f32], gain: f32) -> [f32; 2] {
    let ramp: f32 = window.iter().zip(0..).map(|(sample, place)| sample * (place % 7) as f32).sum();
    [gain * ramp / 20.0, gain * window.iter().sum::<f32>() / 4.0 - 1.5]
}

/// Its weights file holds the gain.
#[derive(Clone, Copy)]
struct Formula {
    gain: f32,
    batch: usize,
}

impl Backend for Formula {
    fn name(&self) -> &'static str {
        "formula"
    }

    fn description(&self) -> &'static str {
        ""
    }

    fn reads(&self, format: Format) -> bool {
        format == Format::Tflite
    }

    fn version(&self) -> Result<String> {
        Ok("1".into())
    }

    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn backend::Model>> {
        let gain = fs::read_to_string(&network.path).unwrap().parse().unwrap();
        Ok(Box::new(Self { gain, batch: options.batch }))
    }
}

impl backend::Model for Formula {
    fn batch(&self) -> usize {
        self.batch
    }

    fn session(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(*self))
    }
}

impl Session for Formula {
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        *output = inputs.chunks(WINDOW).flat_map(|window| logits_of(window, self.gain)).collect();
        Ok(())
    }
}

/// Three recordings, and a model or an ensemble of two, whose gains are 1 and 2.
struct Case {
    folder: TempDir,
    env: Env,
    /// Each model's `[windows]` and `[audio]` keys.
    cards: Vec<String>,
    /// The ensemble's, or nothing.
    rule: &'static str,
    files: Vec<PathBuf>,
    batch: usize,
    rng: Xoshiro256PlusPlus,
}

impl Case {
    fn draw(seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let env = Env::builder(&[&Formula { gain: 0.0, batch: 0 }]).cache(Cache::Off);
        let mut case = Self {
            folder: tempfile::tempdir().unwrap(),
            env: env.threads(rng.random_range(1..=3)).build().unwrap(),
            cards: Vec::new(),
            rule: "",
            files: Vec::new(),
            batch: rng.random_range(1..=5),
            rng,
        };
        case.write("labels.txt", "a\nb\n");
        for gain in 1..=case.rng.random_range(1..=2) {
            let card = case.draw_card();
            case.write(&format!("{gain}.tflite"), gain.to_string());
            case.write(
                &format!("{gain}.toml"),
                format!("labels = 'labels.txt'\nactivation = 'sigmoid'\npooling = 'mean'\nweights.tflite = '{gain}.tflite'\naudio.sample_rate = {RATE}\nwindows.seconds = 0.2\n{card}"),
            );
            case.cards.push(card);
        }
        if case.cards.len() > 1 {
            let rules =
                ["", "", "rule = [{ smooth = [1, 1, 1] }]", "rule = [{ pull.strength = 0.5 }]"];
            case.rule = rules.choose(&mut case.rng).unwrap();
        }
        let members = "members = [{ model = '1.toml' }, { model = '2.toml' }]";
        case.write("pair.toml", format!("average = 'logits'\n{members}\n{}", case.rule));
        for index in 0..3 {
            let audio = case.draw_audio();
            case.write(&format!("audio/{index}.wav"), decode::wav_bytes(&audio));
            case.files.push(case.path(&format!("audio/{index}.wav")));
        }
        case
    }

    fn draw_card(&mut self) -> String {
        let placement = if self.rng.random_bool(0.3) {
            format!("windows.count = {}", self.rng.random_range(1..=5))
        } else {
            let hop = [0.07, 0.1, 0.2, 0.3].choose(&mut self.rng).unwrap();
            let tail = ["align", "pad", "drop"].choose(&mut self.rng).unwrap();
            format!("windows.hop_seconds = {hop}\nwindows.tail = '{tail}'")
        };
        let trim = "\naudio.trim_db = 40\naudio.trim_block_seconds = 0.05";
        placement + if self.rng.random_bool(0.25) { trim } else { "" }
    }

    /// Noise with a silent stretch. One in four is shorter than a window.
    fn draw_audio(&mut self) -> Audio {
        let longest = if self.rng.random_bool(0.25) { WINDOW } else { 10 * WINDOW };
        let len = self.rng.random_range(60..longest);
        let mut samples: Vec<f32> = (0..len).map(|_| self.rng.random_range(-0.5..0.5)).collect();
        samples[len / 3..len / 2].fill(0.0);
        Audio { samples, rate: RATE }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        chorus_core::files::write_atomically(&self.path(name), content.as_ref()).unwrap();
    }

    fn system(&self) -> PathBuf {
        self.path(if self.cards.len() == 1 { "1.toml" } else { "pair.toml" })
    }

    fn is_trimmed(&self) -> bool {
        self.cards.iter().any(|card| card.contains("trim"))
    }

    /// `windows` is the dataset's table of that name, or nothing.
    fn run(&self, windows: &str) -> (Plan, Run) {
        self.write(
            "audio/labels.csv",
            "file,start,end,label\n0.wav,0,0.05,a\n1.wav,0,0.05,b\n2.wav,0,0.05,a\n",
        );
        self.write("data.toml", format!("task = 'multilabel'\nroot = 'audio'\nmanifest = ['labels.csv']\ncolumns = {{ start = 'start', end = 'end' }}\n{windows}"));
        let systems =
            if self.cards.len() == 1 { "models = '1.toml'" } else { "ensembles = 'pair.toml'" };
        self.write(
            "suite.toml",
            format!("dataset = 'data.toml'\nresamples = 200\nbatch = {}\n{systems}", self.batch),
        );
        let plan = Plan::read(self.path("suite.toml"), &self.env).unwrap();
        let run = plan.run(&RunOptions::default()).unwrap();
        (plan, run)
    }

    /// Each row's file, window and scores.
    fn predict(&self, per_clip: bool) -> Vec<(String, Span, Vec<f32>)> {
        let out = self.path("predicted.csv");
        let prediction = Prediction {
            system: self.system(),
            audio: self.files.clone(),
            format: predict::Format::Csv,
            out: Some(out.clone()),
            overwrite: true,
            per_clip,
            window_seconds: None,
            top: None,
            threshold: None,
            taxonomy: None,
            classes: None,
            flags: false,
            datetime: None,
            channel: None,
            skip_unreadable: false,
        };
        prediction.run(&self.env).unwrap();
        let row = |line: &str| {
            let cells: Vec<&str> = line.split(',').collect();
            let span = Span { start: cells[1].parse().unwrap(), end: cells[2].parse().unwrap() };
            let file = cells[0].rsplit('/').next().unwrap().to_owned();
            (file, span, cells[5..].iter().map(|cell| cell.parse().unwrap()).collect())
        };
        fs::read_to_string(out).unwrap().lines().skip(1).map(row).collect()
    }

    /// What a throughput worker does: each file's track and pooled scores, and the windows on the clock.
    fn throughput(&self, windows: Windows) -> (Vec<(Track, Vec<f32>)>, usize) {
        let system =
            Catalogue::new(windows, Folds::Averaged, true).system_at(&self.system()).unwrap();
        let request = Request {
            choice: Choice::Auto,
            runtime: Runtime { batch: self.batch, ..Runtime::default() },
        };
        let classifier = Classifier::load(system, request, &self.env).unwrap();
        let inputs: Vec<Input> = self.files.iter().map(|file| Input::probe(file)).collect();
        let (costs, files) = classifier
            .time_files(&inputs, None, |file, pooled| {
                (file.track().clone(), pooled.iter().copied().map(Score::to_f32).collect())
            })
            .unwrap();
        (files, costs.members.iter().map(|member| member.windows).sum())
    }

    fn teacher(&self, plan: &Plan) -> Vec<Track> {
        let teacher =
            Teacher::read(&self.system(), &plan.dataset, Activation::Sigmoid, true).unwrap();
        teacher.score(&plan.dataset, &plan.recordings, &self.env).unwrap().kept
    }

    /// `None` for an ensemble, since only a single model is ever in training.
    fn validation(&self, plan: &Plan) -> Option<Vec<f32>> {
        let path = (self.cards.len() == 1).then(|| self.system())?;
        let model = Model::read(&path, Windows::for_dataset(&plan.dataset), true).unwrap();
        let embedder = Embedder::features(model.front_end);
        let validation = Validation::new(
            &plan.dataset,
            &plan.recordings,
            embedder,
            Activation::Sigmoid,
            Pooling::Mean,
            &self.env,
        );
        let network = |inputs: &[f32]| {
            Ok(Logits(Matrix::new(
                2,
                inputs.chunks(WINDOW).flat_map(|window| logits_of(window, 1.0)).collect(),
            )))
        };
        Some(validation.unwrap().probabilities(network).unwrap().to_f32().values().to_vec())
    }

    /// The system's scores for a window, by the formula.
    fn expected(&self, file: &str, window: Span) -> Vec<f32> {
        let audio = decode::read(&self.path(&format!("audio/{file}")), None).unwrap().audio;
        let start = (window.start * f64::from(RATE)).round() as usize;
        let gain = (1 + self.cards.len()) as f32 / 2.0;
        let sigmoid = |logit: f32| 1.0 / (1.0 + (-logit).exp());
        logits_of(&audio.samples[start..start + WINDOW], gain).map(sigmoid).into()
    }
}

#[track_caller]
fn assert_close(ours: &[f32], theirs: &[f32], what: &str, case: &Case) {
    let is_close =
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_close, "{what} with {:?} {}:\n{ours:?}\n{theirs:?}", case.cards, case.rule);
}

fn values<'a>(tracks: impl IntoIterator<Item = &'a Track>) -> Vec<f32> {
    tracks
        .into_iter()
        .flat_map(|track| track.probabilities().values())
        .copied()
        .map(Score::to_f32)
        .collect()
}

#[test]
fn a_whole_clip_has_one_score() {
    for case in (0..CASES).map(Case::draw) {
        let (plan, run) = case.run("");
        let scores = run.scores.blocks[0].scores.to_f32();
        let scores = scores.values();
        let predicted: Vec<f32> = case.predict(true).into_iter().flat_map(|row| row.2).collect();
        assert_close(&predicted, scores, "predict --per-clip", &case);
        let (timed, _) = case.throughput(Windows::AsCard);
        assert_close(
            &Vec::from_iter(timed.iter().flat_map(|file| file.1.clone())),
            scores,
            "throughput",
            &case,
        );
        if let Some(validated) = case.validation(&plan) {
            assert_close(&validated, scores, "validation", &case);
            let windows: usize = timed.iter().map(|file| file.0.windows().len()).sum();
            assert_eq!(run.info.windows_inferred, windows as u64);
        }
    }
}

#[test]
fn predict_a_teacher_and_throughput_cut_the_same_windows_from_end_to_end() {
    for case in (0..CASES).map(Case::draw) {
        let (plan, _) = case.run("");
        let (predicted, taught) = (case.predict(false), case.teacher(&plan));
        let (timed, windows_on_the_clock) = case.throughput(Windows::EndToEnd);
        let scores: Vec<f32> = predicted.iter().flat_map(|row| row.2.clone()).collect();
        assert_close(&values(&taught), &scores, "the teacher", &case);
        assert_close(&values(timed.iter().map(|file| &file.0)), &scores, "throughput", &case);
        let windows: Vec<Span> = predicted.iter().map(|row| row.1).collect();
        assert_eq!(Vec::from_iter(taught.iter().flat_map(Track::windows).copied()), windows);
        assert_eq!(
            Vec::from_iter(timed.iter().flat_map(|file| file.0.windows()).copied()),
            windows
        );
        if case.cards.len() == 1 {
            assert_eq!(windows_on_the_clock, windows.len());
        }
        if case.cards.len() == 1 && !case.is_trimmed() {
            // Time limits and budgets count windows this way.
            let model = Model::read(&case.system(), Windows::EndToEnd, true).unwrap();
            let lengths = plan
                .recordings
                .readable
                .iter()
                .map(|recording| recording.header.seconds().unwrap());
            assert_eq!(
                lengths.map(|seconds| model.front_end.window_count(seconds)).sum::<usize>(),
                windows.len()
            );
        }
    }
}

#[test]
fn a_labelled_window_is_scored_on_its_own_samples() {
    let (mut checked, mut also_predicted) = (0, 0);
    for mut case in (0..CASES).map(Case::draw) {
        let hop = [0.05, 0.13, 0.2].choose(&mut case.rng).unwrap();
        let (plan, run) = case.run(&format!("windows = {{ seconds = 0.2, hop_seconds = {hop} }}"));
        let scores = run.scores.blocks[0].scores.to_f32();
        if let Some(validated) = case.validation(&plan) {
            assert_close(&validated, scores.values(), "validation", &case);
        }
        let (predicted, taught) = (case.predict(false), case.teacher(&plan));
        for (unit, row) in run.scores.units.iter().zip(scores.rows()) {
            let window = unit.window.unwrap();
            let recording =
                plan.recordings.readable.iter().position(|own| own.clip.name == unit.file);
            assert_close(
                align(&taught[recording.unwrap()], &[window]).scores.to_f32().values(),
                row,
                "the teacher",
                &case,
            );
            let same =
                predicted.iter().find(|(file, span, _)| *file == unit.file && *span == window);
            // Trimming is the one step that labelled windows turn off.
            if let Some((.., predicted)) =
                same.filter(|_| case.cards.len() == 1 || !case.is_trimmed())
            {
                assert_close(predicted, row, "predict", &case);
                also_predicted += 1;
            }
            // On an ensemble's own windows, its members are aligned just as they are in `predict`.
            let is_aligned = case.cards.len() > 1 && (same.is_some() || case.is_trimmed());
            if window.seconds() > 0.1999 && !is_aligned && case.rule.is_empty() {
                assert_close(
                    row,
                    &case.expected(&unit.file, window),
                    &format!("{window:?}"),
                    &case,
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 1000 && also_predicted > 100, "{checked} and {also_predicted}");
}
