mod compressed;
mod wav;

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::*;

fn reference(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/decode/tests/reference").join(name)
}

fn reference_bytes(name: &str) -> Vec<u8> {
    std::fs::read(reference(name)).unwrap()
}

/// Every file is called `take.WAV`, whatever it holds.
fn on_file<T>(bytes: &[u8], work: impl FnOnce(&Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("take.WAV");
    std::fs::write(&path, bytes).unwrap();
    work(&path)
}

fn decode(bytes: &[u8]) -> Result<Decoded> {
    on_file(bytes, |path| read(path, None))
}

fn refusal(bytes: &[u8]) -> String {
    let message = decode(bytes).unwrap_err().to_string();
    assert!(message.contains("take.WAV: ") && message.contains("help: "), "{message}");
    message
}

#[test]
fn each_format_gives_the_length_and_samples_of_libsndfile() {
    let expected: BTreeMap<String, (usize, Vec<f32>)> =
        serde_json::from_slice(&reference_bytes("expected.json")).unwrap();
    assert_eq!(expected.len(), 10);
    for (name, (frames, samples)) in expected {
        let Decoded { audio, warnings } = decode(&reference_bytes(&name)).unwrap();
        assert_eq!((audio.samples.len(), audio.rate, warnings), (frames, 8000, vec![]), "{name}");
        assert_eq!(probe(&reference(&name)).unwrap().frames, Some(frames as u64), "{name}");
        let worst = audio
            .samples
            .iter()
            .step_by(97)
            .zip(samples)
            .map(|(ours, theirs)| (ours - theirs).abs())
            .fold(0.0, f32::max);
        assert!(worst < 2e-6, "{name} is off by {worst}");
    }
}

#[test]
fn other_formats_are_refused_by_name() {
    assert!(refusal(b"").contains("empty"));
    assert!(refusal(b"wvpk\0\0\0\x20").contains("WavPack"));
    assert!(refusal(b"#!AMR\n").contains("AMR"));
    assert!(refusal(b"version https://git-lfs.github.com/spec/v1").contains("git lfs pull"));
    assert!(refusal(b"<html>Not found</html>").contains("not WAV"));
}

#[test]
fn audio_files_are_told_by_their_names() {
    for (name, is_audio) in [
        ("a/b.WAV", true),
        ("b.m4a", true),
        ("a/._b.wav", false),
        (".DS_Store", false),
        ("Thumbs.db", false),
        ("b.wav.txt", false),
    ] {
        assert_eq!(is_audio_file(Path::new(name)), is_audio, "{name}");
    }
}

#[test]
fn sketches_ignore_metadata_and_the_lossless_format() {
    let sketch_of = |bytes: &[u8]| on_file(bytes, |path| sketch(path, Some(0)).unwrap());
    assert_ne!(reference_bytes("stereo.ogg"), reference_bytes("tagged.ogg"));
    assert_eq!(
        sketch_of(&reference_bytes("stereo.ogg")),
        sketch_of(&reference_bytes("tagged.ogg"))
    );

    let mut audio = read(&reference("stereo.flac"), Some(0)).unwrap().audio;
    assert_eq!(sketch_of(&reference_bytes("stereo.flac")), sketch_of(&wav_bytes(&audio)));
    audio.samples[..3000].fill(0.0);
    let after_silence = sketch_of(&wav_bytes(&audio));
    audio.samples[3100] += 0.01;
    assert_ne!(sketch_of(&wav_bytes(&audio)), after_silence);
}

#[test]
fn damaged_files_give_an_error_or_finite_samples() {
    for name in ["rf64.wav", "big-endian.wav", "deep.flac", "stereo.ogg", "gapless.mp3"] {
        let sound = reference_bytes(name);
        let overwritten = (0..110).map(|at| [&sound[..at], &[0xFF], &sound[at + 1..]].concat());
        for bytes in overwritten.chain((0..110).map(|length| sound[..length].to_vec())) {
            if let Ok(Decoded { audio, .. }) = decode(&bytes) {
                assert!(
                    audio.samples.iter().all(|sample| sample.is_finite())
                        && audio.samples.capacity() < 30_000,
                    "{name}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn real_files_decode_as_in_libsndfile() {
    let root = PathBuf::from(std::env::var_os("CHORUS_SHARED").expect("CHORUS_SHARED is not set"))
        .join("data/formats");
    let samples = |name: &str| read(&root.join(name), None).map(|decoded| decoded.audio.samples);
    let expected: BTreeMap<String, Option<(usize, f64, f64)>> =
        serde_json::from_slice(&reference_bytes("shared_data.json")).unwrap();
    assert_eq!(expected.len(), 31);
    for (name, expected) in expected {
        match (samples(&name), expected) {
            (Ok(ours), Some((frames, magnitude, weighted))) => {
                let sum = |term: fn(usize, f64) -> f64| {
                    ours.iter()
                        .enumerate()
                        .map(|(index, &sample)| term(index, sample.into()))
                        .sum::<f64>()
                };
                assert_eq!(ours.len(), frames, "{name}");
                assert!(
                    (sum(|_, sample| sample.abs()) - magnitude).abs() < 1e-4
                        && (sum(|index, sample| ((index % 7) as f64 - 3.0) * sample) - weighted)
                            .abs()
                            < 1e-4,
                    "{name}"
                );
            }
            // The files of 36 to 64 bits hold the ramp of the 24-bit one.
            (Ok(ours), None) => {
                let ramp = samples("scipy/test-8000Hz-le-3ch-5S-24bit.wav").unwrap();
                assert!(
                    ours.len() == ramp.len()
                        && ours.iter().zip(ramp).all(|(a, b)| (a - b).abs() < 1e-6),
                    "{name}"
                );
            }
            (Err(error), None | Some((0, ..))) => assert!(
                error.to_string().contains(&name)
                    && (name.contains("empty")
                        || name.contains("no-data")
                        || name.contains("incomplete")),
                "{error}"
            ),
            (Err(error), Some(_)) => panic!("{error}"),
        }
    }
}

#[test]
fn an_excerpt_is_that_part_of_the_whole_unless_the_file_ends_before_it() {
    for name in ["long.flac", "stereo.flac", "rf64.wav"] {
        let (path, whole) = (reference(name), read(&reference(name), None).unwrap().audio.samples);
        let excerpt = |range| Reader::open(&path, None).unwrap().excerpt(range);
        for start in [0, whole.len() / 3, whole.len() - 100] {
            assert_eq!(excerpt(start..start + 100).unwrap(), whole[start..start + 100], "{name}");
        }
        assert!(excerpt(whole.len() - 50..whole.len() + 50).is_none(), "{name}");
    }
}
