use super::*;

fn whole(name: &str) -> Vec<f32> {
    read(&reference(name), None).unwrap().audio.samples
}

#[test]
fn a_recording_cut_short_gives_its_start_and_a_warning() {
    for name in ["stereo.flac", "stereo.ogg", "gapless.mp3"] {
        let bytes = reference_bytes(name);
        let Decoded { audio, warnings } = decode(&bytes[..bytes.len() - 300]).unwrap();
        assert!(
            audio.samples.len() < whole(name).len() && whole(name).starts_with(&audio.samples),
            "{name}"
        );
        assert!(
            warnings.len() == 1 && warnings[0].contains("take.WAV: the recording is cut short"),
            "{name}: {warnings:?}"
        );
    }
}

#[test]
fn damage_in_the_middle_is_reported_and_moves_nothing() {
    for name in ["long.flac", "stereo.ogg"] {
        let mut bytes = reference_bytes(name);
        let middle = bytes.len() * 6 / 10;
        bytes[middle..middle + 20].fill(0x55);
        let (Decoded { audio, warnings }, sound) = (decode(&bytes).unwrap(), whole(name));
        assert!(warnings.len() == 1 && warnings[0].contains("damaged"), "{name}: {warnings:?}");
        assert_eq!(audio.samples.len(), sound.len(), "{name}");
        assert_eq!(audio.samples[sound.len() - 1000..], sound[sound.len() - 1000..], "{name}");
    }
}

#[test]
fn one_channel_can_be_picked() {
    let [left, right] =
        [0, 1].map(|channel| read(&reference("stereo.flac"), Some(channel)).unwrap().audio.samples);
    assert_ne!(left, right);
    assert_eq!(
        left.iter().zip(right).map(|(left, right)| (left + right) / 2.0).collect::<Vec<_>>(),
        whole("stereo.flac")
    );
}

#[test]
fn joined_ogg_streams_are_read_one_after_the_other() {
    let decoded =
        decode(&[reference_bytes("stereo.ogg"), reference_bytes("tagged.ogg")].concat()).unwrap();
    assert!(decoded.audio.samples == whole("stereo.ogg").repeat(2) && decoded.warnings.is_empty());
}

#[test]
fn an_mp3_without_a_length_is_read_to_its_end() {
    let mut bytes = reference_bytes("gapless.mp3");
    let tag = bytes.windows(4).position(|word| word == b"Xing").unwrap();
    bytes[tag..tag + 4].fill(0);
    assert_eq!(on_file(&bytes, probe).unwrap().frames, None);
    assert!(decode(&bytes).unwrap().audio.samples.len() > whole("gapless.mp3").len());
}

#[test]
fn tags_around_the_sound_change_nothing() {
    for name in ["stereo.flac", "stereo.ogg", "gapless.mp3"] {
        let tagged =
            [b"ID3\x03\0\0\0\0\0\x02..", &reference_bytes(name)[..], b"TAG", &[b' '; 125]].concat();
        let decoded = decode(&tagged).unwrap();
        assert!(
            decoded.audio.samples == whole(name) && decoded.warnings.is_empty(),
            "{name}: {:?}",
            decoded.warnings
        );
    }
}

#[test]
fn joined_mp3_files_give_the_stated_length_and_a_warning() {
    let decoded = decode(&reference_bytes("gapless.mp3").repeat(3)).unwrap();
    assert_eq!(decoded.audio.samples, whole("gapless.mp3"));
    assert!(decoded.warnings[0].contains("more sound seems to follow"));
}

#[test]
fn an_mp3_may_start_within_a_frame() {
    let file = tempfile::Builder::new().suffix(".MP3").tempfile().unwrap();
    std::fs::write(&file, &reference_bytes("gapless.mp3")[500..]).unwrap();
    let samples = read(file.path(), None).unwrap().audio.samples;
    let late = &whole("gapless.mp3")[7000..7100];
    assert!(samples.windows(late.len()).any(|window| window == late));
}

/// `fuzz/run audio` made the file from one of the others.
#[test]
fn a_frame_that_would_panic_the_mp3_decoder_counts_as_damaged() {
    let Decoded { warnings, .. } = decode(&reference_bytes("fuzzed-mixed-blocks.mp3")).unwrap();
    assert!(warnings[0].contains("damaged"), "{warnings:?}");
}
