use std::collections::BTreeMap;
use std::path::PathBuf;

use super::*;

const STEP: usize = 53;

fn reference(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/decoding/reference").join(name)
}

/// FFmpeg's rate, length and samples for each file.
fn expected() -> BTreeMap<String, (u32, usize, Vec<f32>)> {
    serde_json::from_slice(&std::fs::read(reference("expected.json")).unwrap()).unwrap()
}

/// By how many frames the length, and by how much a sample, may differ from FFmpeg's.
fn tolerance(name: &str) -> (usize, f32) {
    match name {
        // FFmpeg keeps the padding of the last packet.
        "aac.m4a" | "aac-96k.m4a" | "trimmed.m4a" | "video.mp4" | "opus.mp4" => (1023, 1e-4),
        // Symphonia does not pass on the padding that Matroska states.
        "aac.mka" | "opus.webm" | "live.webm" | "vorbis.webm" => (1023, 1e-4),
        "opus.opus" | "speech.opus" => (0, 1e-4),
        // FFmpeg decodes it to 16 bits.
        "layer2.mp2" => (0, 1e-4),
        _ => (0, 1e-5),
    }
}

#[test]
fn each_format_gives_the_length_and_samples_of_ffmpeg() {
    assert_eq!(expected().len(), 28);
    let fault = |name: &str, (rate, frames, samples): (u32, usize, Vec<f32>)| {
        let Decoded { audio, warnings } = match decode::read(&reference(name), None) {
            Ok(decoded) => decoded,
            Err(error) => return Some(error.to_string()),
        };
        let (header, len) = (decode::probe(&reference(name)).unwrap(), audio.samples.len());
        let errors = audio.samples.iter().step_by(STEP).zip(samples);
        let worst = errors.map(|(ours, theirs)| (ours - theirs).abs()).fold(0.0, f32::max);
        let (max_frames, max_error) = tolerance(name);
        let is_right = (audio.rate, header.rate) == (rate, rate)
            && header.frames.is_none_or(|stated| stated == len as u64)
            && len.abs_diff(frames) <= max_frames
            && worst <= max_error
            && warnings.is_empty();
        (!is_right)
            .then(|| format!("{name}: {len} of {frames}, off by {worst}, {header:?}, {warnings:?}"))
    };
    let faults: Vec<_> =
        expected().into_iter().filter_map(|(name, theirs)| fault(&name, theirs)).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn an_mp4_file_gives_just_the_frames_that_were_encoded() {
    for (name, frames) in [("aac.m4a", 17_640), ("aac-96k.m4a", 38_400), ("opus.mp4", 19_200)] {
        assert_eq!(
            decode::read(&reference(name), None).unwrap().audio.samples.len(),
            frames,
            "{name}"
        );
    }
}

#[test]
fn every_format_is_listed_as_audio() {
    assert!(expected().keys().all(|name| decode::is_audio_file(Path::new(name))));
}

#[test]
fn a_recording_cut_short_never_passes_for_whole() {
    for name in [
        "aac-96k.m4a",
        "aac.m4a",
        "speech.opus",
        "pcm.aiff",
        "pcm.caf",
        "ms.wav",
        "mp3.wav",
        "opus.webm",
    ] {
        let bytes = std::fs::read(reference(name)).unwrap();
        let outcome = decode(&bytes[..bytes.len() * 3 / 4]);
        assert!(outcome.map_or(true, |decoded| !decoded.warnings.is_empty()), "{name}");
    }
}

#[test]
fn damaged_files_give_an_error_or_finite_samples() {
    for name in expected().into_keys() {
        let sound = std::fs::read(reference(&name)).unwrap();
        for at in (0..sound.len().min(100)).chain((100..sound.len()).step_by(sound.len() / 60)) {
            let bytes =
                [&sound[..at], &[if at % 3 == 0 { 0 } else { 0xFF }], &sound[at + 1..]].concat();
            if let Ok(Decoded { audio, .. }) = decode(&bytes) {
                assert!(audio.samples.iter().all(|sample| sample.is_finite()), "{name} at {at}");
            }
        }
    }
}

#[test]
fn the_spare_byte_of_24_bits_in_four_is_found_from_the_samples() {
    let file = |samples: &[i32]| {
        let data: Vec<u8> = samples.iter().flat_map(|sample| sample.to_le_bytes()).collect();
        riff(&[&format(8000, 1, 4, 24), &chunk(b"data", &data)])
    };
    let samples = [0, 1, -3, 0x40_0000, -0x80_0000];
    let expected = samples.map(|sample| sample as f32 / 8_388_608.0);
    for stored in
        [samples, samples.map(|sample| sample << 8), samples.map(|sample| sample & 0xFF_FFFF)]
    {
        assert_eq!(decode(&file(&stored)).unwrap().audio.samples, expected);
    }
    assert!(
        decode(&file(&[0x100, -0x200])).unwrap_err().to_string().contains("which byte is spare")
    );
}
