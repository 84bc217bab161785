//! WAV with its metadata, and every other container.

#![no_main]

use chorus_audio::decode::{self, Reader};

/// A few bytes can stand for hours of silence, which would be decoded rightly but slowly.
const MAX_SAMPLES: usize = 1 << 17;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = chorus_fuzz::write_file("sound", bytes);
    if decode::probe(&path).is_err() {
        return;
    }
    _ = decode::sketch(&path, Some(1));
    let Ok(mut reader) = Reader::open(&path, None) else { return };
    if let Ok(samples) = reader.read(0..MAX_SAMPLES) {
        assert!(!samples.is_empty() && samples.iter().all(|sample| sample.is_finite()));
        reader.warnings();
    }
});
