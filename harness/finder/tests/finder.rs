//! The search, on what librosa, torchaudio and Kaldi made of one recording in `reference/make.py`.

use chorus_audio::{Audio, Signal};
use chorus_finder::{Evidence, Found, Tables, Tensor, find, likely_alternatives};
use safetensors::SafeTensors;

/// Right about the rate, and about nothing else.
const CARD: &str = "[audio]\nsample_rate = 8000\n[windows]\nseconds = 1.0
[features]\npreset = 'librosa'\nn_fft = 512\nhop = 256\nmels = 64";

fn tensor(name: &str) -> (Vec<usize>, Vec<f32>) {
    let all = SafeTensors::deserialize(include_bytes!("reference/tensors.safetensors")).unwrap();
    let tensor = all.tensor(name).unwrap();
    let values = tensor.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
    (tensor.shape().to_vec(), values.collect())
}

fn search(samples: Vec<f32>, (shape, values): (Vec<usize>, Vec<f32>), card: &str) -> Option<Found> {
    let evidence = Evidence {
        audio: Audio { samples, rate: 12_000 },
        is_at_model_rate: false,
        tensor: Tensor { shape: &shape, values: &values },
        card: &toml::from_str(card).unwrap(),
        input_rank: shape.len() - 1,
        tolerance: 0.02,
    };
    find(evidence, || true)
}

/// The tensor is reproduced, by a card that has these lines among others.
#[track_caller]
fn finds(name: &str, card: &str, expected: &str) {
    let found = search(tensor("recording").1, tensor(name), card).unwrap();
    let lines = found.tables.lines();
    assert!(found.error < 1e-3, "{}\n{lines}", found.error);
    for line in expected.split("; ").chain(["sample_rate = 8000", "resampler = \"kaiser_fast\""]) {
        assert!(lines.lines().any(|own| own == line), "no `{line}` in\n{lines}");
    }
}

/// The search reproduces what a card with these `features` makes of two windows of `samples`.
#[track_caller]
fn recovers(samples: Vec<f32>, features: &str) {
    let head = "[audio]\nsample_rate = 12000\n[windows]\nseconds = 0.35\n[features]\n";
    let truth: Tables = toml::from_str(&format!("{head}{}", features.replace("; ", "\n"))).unwrap();
    let front_end = truth.front_end().unwrap();
    let signal = Signal::new(Audio { samples: samples.clone(), rate: 12_000 });
    let shape = [&[2], front_end.input_shape()].concat();
    let mut values = vec![0.0; shape.iter().product()];
    let (mut windows, len) = (front_end.windows(&signal), values.len() / 2);
    for (index, out) in values.chunks_exact_mut(len).enumerate() {
        windows.features(index, out);
    }
    let found = search(samples, (shape, values), &format!("{head}preset = 'librosa'")).unwrap();
    assert!(found.error < 1e-4, "{}\n{}", found.error, found.tables.lines());
}

#[test]
fn a_removed_mean_is_found_beside_an_unusual_preemphasis() {
    let framing = "preset = 'kaldi'; window = 'hamming_symmetric'; preemphasis = 0.9; hop = 60";
    recovers(tensor("recording").1, &format!("{framing}; mels = 40; frames = 0"));
}

#[test]
fn a_later_window_stands_in_for_one_that_is_mostly_at_its_floor() {
    let mut samples = tensor("recording").1;
    samples[200..4200].fill(0.0);
    recovers(samples, "preset = 'librosa'; n_fft = 256; hop = 64; mels = 24");
}

#[test]
fn a_floor_and_a_scaling_that_follow_each_window_are_solved_for() {
    let framing = "seconds = 0.6; n_fft = 256; hop = 93; mels = 24; fmin = 125.0; fmax = 3800.0";
    let scaling = "db_ref = \"max\"; top_db = 45.0; mean = -45.0; std = 45.0";
    finds("decibels", CARD, &format!("{framing}; {scaling}"));
}

#[test]
fn an_offset_shows_that_the_samples_were_normalised() {
    let framing = "normalize = \"peak\"; n_fft = 400; win_length = 300; hop = 100; power = 1.0";
    finds("offset", CARD, &format!("{framing}; log = \"ln\"; log_offset = 0.01"));
}

#[test]
fn kaldis_filter_bank_is_found_from_a_card_with_the_wrong_rate() {
    let expected = "preset = \"kaldi\"; window = \"povey\"; mels = 23; sample_scale = 32768.0";
    finds("kaldi", &CARD.replace("8000", "16000"), expected);
}

#[test]
fn cepstra_give_away_their_mels() {
    finds("mfcc", CARD, "mfcc = 13; mels = 24; hop = 93; fmin = 125.0; fmax = 3800.0");
}

#[test]
fn pcen_is_found() {
    finds("pcen", CARD, "log = \"pcen\"; power = 1.0; hop = 93; fmin = 125.0");
}

#[test]
fn plain_bins_and_plain_samples_are_found() {
    finds("bins", CARD, "mel_scale = \"none\"; log = \"none\"; n_fft = 64; hop = 80");
    finds("samples", CARD, "seconds = 0.6; normalize = \"standardize\"");
}

#[test]
fn the_tensor_of_another_recording_is_not_reproduced() {
    let mut backwards = tensor("recording").1;
    backwards.reverse();
    assert!(search(backwards, tensor("decibels"), CARD).is_none_or(|found| found.error > 0.2));
}

#[test]
fn silence_and_odd_shapes_give_nothing() {
    let recording = || tensor("recording").1;
    assert!(search(vec![0.0; 9000], tensor("kaldi"), CARD).is_none_or(|found| found.error > 0.5));
    assert!(search(vec![0.1], tensor("kaldi"), CARD).is_none_or(|found| found.error > 0.5));
    for shape in [vec![1, 20, 30], vec![2, 2, 2, 2, 2], vec![1, 3, 3]] {
        let values = vec![0.5; shape.iter().product()];
        assert_eq!(search(recording(), (shape, values), CARD), None);
    }
}

#[test]
fn alternatives_keep_the_shape_and_differ_from_each_other() {
    let card: Tables = toml::from_str(CARD).unwrap();
    let alternatives = likely_alternatives(&card, false);
    let changes: Vec<String> =
        alternatives.iter().map(|one| one.changes_from(&card).join(", ")).collect();
    assert!(changes.contains(&"features.preset = \"torchaudio\"".to_owned()), "{changes:?}");
    assert!(!changes.concat().contains("resampler"), "{changes:?}");
    let front_ends =
        || [&card].into_iter().chain(&alternatives).map(|one| one.front_end().unwrap());
    assert!(front_ends().all(|one| one.input_shape() == [1, 64, 32]));
    let distinct: std::collections::HashSet<String> =
        front_ends().map(|one| one.fingerprint()).collect();
    assert_eq!(distinct.len(), alternatives.len() + 1);
}
