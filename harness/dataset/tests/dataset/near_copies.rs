//! Copies at another gain or rate, with dither, or through a codec.

use std::path::Path;

use super::*;

const TOML: &str = "task = 'multiclass'";
const RATE: u32 = 8000;

/// Uniform, from -1 to 1.
fn hiss(seed: &str, len: usize) -> impl Iterator<Item = f32> {
    let seed = Seed(0).derive(seed);
    (0..len).map(move |index| (seed.nth(index).0 % 2001) as f32 / 1000.0 - 1.0)
}

/// One and a half seconds of a tone that swells and fades, over the hiss of `background`.
fn call(step: f32, background: &str) -> Vec<f32> {
    let tone = |index: f32| 0.3 * (index * step).sin() * (index / 900.0).sin().powi(2);
    let background = hiss(background, 12_000).enumerate();
    background.map(|(index, hiss)| tone(index as f32) + 0.02 * hiss).collect()
}

fn dithered(samples: &[f32]) -> Vec<f32> {
    let dither = hiss("dither", samples.len());
    samples.iter().zip(dither).map(|(sample, dither)| sample + dither * 2.0 / 32768.0).collect()
}

fn wav(samples: Vec<f32>) -> Vec<u8> {
    decode::wav_bytes(&Audio { samples, rate: RATE })
}

/// Each test clip that leaks, with how, after checking that a run and the audit agree.
fn leaks(folder: &Folder) -> Vec<String> {
    let dataset = folder.load(TOML);
    let test = dataset.select(&["test"]).unwrap();
    let in_a_run = dataset.leakage(&test);
    let audited = dataset.audit(|| ()).clips.into_iter().filter(|one| test.contains(&one.clip));
    assert_eq!(Vec::from_iter(audited.map(|one| one.audio_leak)), in_a_run);
    let found = test.iter().zip(in_a_run);
    found.filter_map(|(clip, leak)| Some(format!("{}: {}", clip.id, leak?))).collect()
}

fn copies_of(original: &str, names: &[&str]) -> Vec<String> {
    let line = |name| format!("test/owl/{name}: near copy of train/owl/{original} (split train)");
    names.iter().map(line).collect()
}

#[test]
fn gain_dither_and_rate_do_not_hide_a_copy_and_a_like_call_is_none() {
    let (folder, original) = (Folder::with_audio(&[]), call(0.7, "a"));
    folder.write("train/owl/a.wav", wav(original.clone()));
    folder.write("test/owl/dither.wav", wav(dithered(&original)));
    folder.write("test/owl/gain.wav", wav(original.iter().map(|sample| sample / 10.0).collect()));
    let faster = chorus_audio::resample(&Audio { samples: original, rate: RATE }, 22_050);
    folder.write("test/owl/rate.wav", decode::wav_bytes(&faster));
    folder.write("test/owl/same-call.wav", wav(call(0.7, "b")));
    folder.write("test/owl/same-background.wav", wav(call(0.9, "a")));
    assert_eq!(leaks(&folder), copies_of("a.wav", &["dither.wav", "gain.wav", "rate.wav"]));

    let dataset = folder.load(TOML);
    let audit = dataset.audit(|| ());
    assert_eq!((audit.near_copies.len(), audit.duplicates.len()), (3, 0));
    assert!(audit.to_string().contains("test/owl/dither.wav (owl) ~ test/owl/gain.wav (owl)"));
}

/// The files come from `reference/copies.sh`.
#[test]
fn a_lossy_codec_does_not_hide_a_copy() {
    let folder = Folder::with_audio(&[]);
    for (split, name) in [("train", "call.flac"), ("test", "delayed.mp3"), ("test", "vorbis.ogg")] {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reference").join(name);
        folder.write(&format!("{split}/owl/{name}"), fs::read(file).unwrap());
    }
    assert_eq!(leaks(&folder), copies_of("call.flac", &["delayed.mp3", "vorbis.ogg"]));
}

#[test]
fn opening_silence_neither_hides_a_copy_nor_makes_one() {
    let folder = Folder::with_audio(&[]);
    let late = |step, background| [vec![0.0; 2 * RATE as usize], call(step, background)].concat();
    folder.write("train/owl/a.wav", wav(late(0.7, "a")));
    folder.write("test/owl/dither.wav", wav(dithered(&late(0.7, "a"))));
    folder.write("test/owl/other.wav", wav(late(0.7, "b")));
    assert_eq!(leaks(&folder), copies_of("a.wav", &["dither.wav"]));
}

/// So many clips have their fingerprints cached.
#[test]
fn a_file_that_changes_between_searches_is_heard_again() {
    let names = Vec::from_iter((0..100).map(|index| format!("train/owl/{index}.wav")));
    let folder = Folder::with_audio(&Vec::from_iter(names.iter().map(String::as_str)));
    folder.write("train/owl/a.wav", wav(call(0.7, "a")));
    folder.write("test/owl/b.wav", wav(call(0.7, "b")));
    assert_eq!(leaks(&folder), [""; 0]);
    folder.write("test/owl/b.wav", wav(dithered(&call(0.7, "a"))[..11_990].to_vec()));
    assert_eq!(leaks(&folder), copies_of("a.wav", &["b.wav"]));
}
