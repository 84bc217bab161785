use std::collections::HashSet;

use chorus_core::TomlSource;

use crate::{Card, front_end};

fn card(audio: &str, windows: &str, features: &str) -> String {
    let seconds = if windows.starts_with("seconds") || windows.starts_with("frames") {
        ""
    } else {
        "seconds = 2"
    };
    let lines = |keys: &str| keys.replace("; ", "\n");
    format!(
        "[audio]\nsample_rate = 16000\n{}\n[windows]\n{seconds}\n{}\n[features]\npreset = 'librosa'\n{}",
        lines(audio),
        lines(windows),
        lines(features)
    )
}

#[test]
fn a_bad_value_is_refused_at_its_line_with_a_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.toml");
    let audio = [
        "trim_db = -60",
        "trim_block_seconds = 0.1",
        "trim_method = 'librosa'",
        "repeat_to_seconds = 1e9",
    ]
    .map(|keys| (keys, card(keys, "", "")));
    let windows = [
        "seconds = 0",
        "seconds = nan",
        "seconds = 1e6",
        "seconds = 1; frames = 50",
        "hop_frames = 5",
        "frames = 0",
        "frames = 99999",
        "frames = 50; hop_frames = 0",
        "frames = 50; hop_seconds = 1",
        "frames = 50; count = 2; hop_frames = 5",
        "count = 0",
        "count = 2; hop_seconds = 1",
        "count = 2; tail = 'pad'",
        "hop_seconds = 0",
        "min_tail_seconds = 1",
        "layout = ['samples']",
    ]
    .map(|keys| (keys, card("", keys, "")));
    let features = [
        "hop = 0",
        "n_fft = 0",
        "n_fft = 9999999999",
        "center = false; n_fft = 65536",
        "n_fft = 65536; hop = 1",
        "win_length = 4096",
        "mels = 0",
        "fmax = 8001",
        "fmin = 8000",
        "fmax = 7.5",
        "power = 3",
        "std = 0",
        "sample_scale = 0",
        "pad_end = true",
        "db_multiplier = 15",
        "log = 'ln'; db_multiplier = 10",
        "mels = 12; mfcc = 13",
        "mfcc = 0",
        "lifter = 22",
        "energy = true",
        "mfcc = 13; energy_floor = 1",
        "pcen = {}",
        "log = 'pcen'; log_offset = 1",
        "log = 'pcen'; pcen.eps = 0",
        "log = 'pcen'; pcen.time_constant = 1; pcen.b = 0.1",
        "log = 'ln'; top_db = 80",
        "standardize = true; min_max = true",
        "frames = 9999999",
        "resize = [0, 5]",
        "resize = [99999, 99999]",
        "layout = ['mels', 'mels']",
        "channels = 3; layout = ['mels', 'frames']",
    ]
    .map(|keys| (keys, card("", "", keys)));
    for (keys, text) in audio.into_iter().chain(windows).chain(features) {
        std::fs::write(&path, text).unwrap();
        let source = TomlSource::read(&path).unwrap();
        let error = source.locate(source.parse::<Card>().unwrap().front_end().err().expect(keys));
        let line = keys.rsplit("; ").next().unwrap();
        assert!(
            error.message().ends_with(&format!("| {line}")) && error.remedy().is_some(),
            "{keys}: {error}"
        );
    }
}

#[test]
fn the_fingerprint_ignores_spelling() {
    let spelled = card(
        "resampler = 'soxr'",
        "hop_seconds = 2; normalize = 'none'",
        "n_fft = 2048; fmax = 8000; standardize = false; resize = [128, 63]",
    );
    let borrowed = card("", "", "n_fft = 2048; hop = 512; pad_mode = 'constant'; mel_scale = 'slaney'; mel_norm = 'slaney'; top_db = 80").replace("librosa", "torchaudio");
    for other in [spelled, borrowed] {
        assert_eq!(front_end(&other).fingerprint(), front_end(&card("", "", "")).fingerprint());
    }
}

#[test]
fn the_fingerprint_changes_with_every_setting() {
    let audio = "resampler = 'scipy'|resampler = 'kaiser_fast'|resampler = 'kaiser_best'|trim_db = 60|trim_db = 60; trim_block_seconds = 0.1|trim_db = 60; trim_method = 'librosa'|repeat_to_seconds = 1";
    let windows = "seconds = 2.001|frames = 63|frames = 63; hop_frames = 9|count = 2|hop_seconds = 1|tail = 'pad'|tail = 'pad'; min_tail_seconds = 1|normalize = 'peak'";
    let features = "|n_fft = 1024|win_length = 400|win_length = 400; frame_length = 'win_length'|hop = 511|window = 'povey'|center = false\
        |pad_mode = 'reflect'|remove_dc = true|preemphasis = 0.9|power = 1|mels = 64|fmin = 1|fmax = 7000|mel_scale = 'htk'|mel_scale = 'none'\
        |mel_norm = 'none'|triangles = 'mel'|log = 'ln'|log = 'log10'|log = 'none'|log_offset = 1|log_floor = 1|db_ref = 'max'|top_db = 70\
        |frames = 9|pad = 'frames'|standardize = true|min_max = true|mean = 1|std = 2|scale = 3|resize = [9, 9]|channels = 3\
        |layout = ['channels', 'frames', 'mels']|sample_scale = 32768|center = false; pad_end = true; frames = 9|center = false; frames = 9\
        |db_multiplier = 20|mfcc = 128|mfcc = 128; lifter = 22|mfcc = 128; energy = true|mfcc = 128; energy = true; energy_floor = 1\
        |log = 'pcen'|log = 'pcen'; pcen.gain = 1|log = 'pcen'; pcen.bias = 1|log = 'pcen'; pcen.power = 1|log = 'pcen'; pcen.b = 1\
        |log = 'pcen'; pcen.time_constant = 1|log = 'pcen'; pcen.eps = 1|log = 'pcen'; pcen.start = 'first_frame'";
    let cards = audio
        .split('|')
        .map(|keys| card(keys, "", ""))
        .chain(windows.split('|').map(|keys| card("", keys, "")));
    let mut seen = HashSet::new();
    for card in cards.chain(features.split('|').map(|keys| card("", "", keys))) {
        assert!(seen.insert(front_end(&card).fingerprint()), "{card}");
    }
}

#[test]
fn a_front_end_describes_itself() {
    let front_end =
        front_end(&card("", "count = 5", "n_fft = 512; hop = 160; mels = 64; fmin = 50"));
    assert_eq!(front_end.summary(), "16 kHz, 5 × 2 s, 64 mels × 201 frames (librosa)");
    assert_eq!((front_end.input_shape(), front_end.band_hz()), (&[1, 64, 201][..], [50.0, 8000.0]));
}
