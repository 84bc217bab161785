use super::*;

const SAMPLES: [f32; 4] = [0.0, 0.5, -0.25, -1.0];

fn chunk(id: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [id, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

fn format(tag: u16, channels: u16, bits: u16) -> Vec<u8> {
    let frame = channels * bits.div_ceil(8);
    [
        &tag.to_le_bytes()[..],
        &channels.to_le_bytes(),
        &250u32.to_le_bytes(),
        &(250 * u32::from(frame)).to_le_bytes(),
        &frame.to_le_bytes(),
        &bits.to_le_bytes(),
    ]
    .concat()
}

fn riff(chunks: &[&[u8]]) -> Vec<u8> {
    chunk(b"RIFF", &[b"WAVE", &chunks.concat()[..]].concat())
}

fn integers(bytes: usize) -> Vec<u8> {
    SAMPLES
        .iter()
        .flat_map(|&sample| {
            ((f64::from(sample) * 2f64.powi(63)) as i64).to_le_bytes().into_iter().skip(8 - bytes)
        })
        .collect()
}

fn data_claiming(size: u32) -> Vec<u8> {
    [b"data", &size.to_le_bytes()[..], &integers(2)].concat()
}

#[track_caller]
fn assert_clean(bytes: &[u8]) {
    assert_eq!(
        decode(bytes).unwrap(),
        Decoded { audio: Audio { samples: SAMPLES.to_vec(), rate: 250 }, warnings: vec![] }
    );
}

#[test]
fn every_depth_gives_the_same_samples() {
    let mut forms: Vec<(u16, u16, Vec<u8>)> = [12, 16, 20, 24, 32, 36, 48, 53, 64]
        .map(|bits| (1, bits, integers(usize::from(bits).div_ceil(8))))
        .into();
    forms.push((1, 8, vec![128, 192, 96, 0]));
    forms.push((3, 32, SAMPLES.map(f32::to_le_bytes).concat()));
    forms.push((3, 64, SAMPLES.map(|sample| f64::from(sample).to_le_bytes()).concat()));
    for (tag, bits, data) in forms {
        let extensible = [
            &format(0xFFFE, 1, bits)[..],
            &[22, 0, 0, 0, 0, 0, 0, 0],
            &tag.to_le_bytes(),
            &[0; 14],
        ]
        .concat();
        for format in [format(tag, 1, bits), extensible] {
            assert_clean(&riff(&[&chunk(b"fmt ", &format), &chunk(b"data", &data)]));
        }
    }
}

#[test]
fn metadata_and_wrong_sizes_change_nothing() {
    let (format, data, odd) =
        (chunk(b"fmt ", &format(1, 1, 16)), data_claiming(8), chunk(b"LIST", b"INFOodd"));
    assert_clean(&riff(&[&odd, &format, &chunk(b"bext", &[7; 5001]), &data, &odd]));
    assert_clean(&riff(&[&format, &odd[..odd.len() - 1], &data]));
    assert_clean(&riff(&[&data, &format]));
    assert_clean(&riff(&[&format, &data, &chunk(b"guan", &b"GUANO|".repeat(1000))]));
    assert_clean(&[b"ID3\x03\0\0\0\0\0\x02..", &riff(&[&format, &data])[..]].concat());
    for size in [0, 36, 45, u32::MAX] {
        assert_clean(&[b"RIFF", &size.to_le_bytes()[..], b"WAVE", &format, &data].concat());
    }
    for size in [0, u32::MAX] {
        assert_clean(&riff(&[&format, &data_claiming(size)]));
        assert_clean(&riff(&[&format, &data_claiming(size), &odd, &chunk(b"guan", b"GUANO|")]));
    }
}

#[test]
fn a_recording_cut_short_gives_what_is_there_and_a_warning() {
    let bytes = riff(&[&chunk(b"fmt ", &format(1, 1, 16)), &data_claiming(4_000_000_000)]);
    let Decoded { audio, warnings } = decode(&bytes[..bytes.len() - 1]).unwrap();
    assert_eq!((&audio.samples[..], audio.samples.capacity()), (&SAMPLES[..3], 3));
    assert!(
        warnings[0].contains("take.WAV: the recording is cut short; the 0.012 s of"),
        "{warnings:?}"
    );
}

#[test]
fn sound_after_the_stated_end_is_pointed_out() {
    let decoded = decode(&riff(&[
        &chunk(b"fmt ", &format(1, 1, 16)),
        &data_claiming(8),
        &integers(2).repeat(1000),
    ]))
    .unwrap();
    assert!(
        decoded.warnings[0].contains("0.016 s, which were read, but more sound seems to follow"),
        "{:?}",
        decoded.warnings
    );
}

#[test]
fn channels_are_mixed_down_or_picked_across_blocks() {
    let file = |channels| {
        riff(&[
            &chunk(b"fmt ", &format(1, channels, 24)),
            &chunk(b"data", &integers(3).repeat(10_000)),
        ])
    };
    let samples = |channels, channel| {
        on_file(&file(channels), |path| read(path, channel)).map(|decoded| decoded.audio.samples)
    };
    assert_eq!(samples(2, None).unwrap(), [0.25, -0.625].repeat(10_000));
    assert_eq!(samples(4, None).unwrap(), [-0.1875; 10_000]);
    assert_eq!(samples(2, Some(1)).unwrap(), [0.5, -1.0].repeat(10_000));
    assert!(
        samples(2, Some(2))
            .unwrap_err()
            .message()
            .ends_with("there is no channel 3; the file has 2")
    );
}

#[test]
fn files_without_usable_samples_are_refused() {
    let file = |tag, bits, data: &[u8]| {
        riff(&[
            &chunk(b"fmt ", &format(tag, 1, bits)),
            &chunk(b"data", data),
            &chunk(b"LIST", b"INFO"),
        ])
    };
    assert!(refusal(&file(3, 32, &[0.0, f32::NAN].map(f32::to_le_bytes).concat())).contains("NaN"));
    assert!(refusal(&file(1, 16, &[])).contains("no samples"));
    assert!(refusal(&file(0x31, 0, &[0; 8])).contains("GSM"));
    assert!(refusal(&file(1, 16, &[0; 8])[..38]).contains("before its samples"));
}

#[test]
fn written_files_read_back_and_clip_at_full_scale() {
    assert_eq!(
        wav_bytes(&Audio { samples: SAMPLES.to_vec(), rate: 250 }),
        riff(&[&chunk(b"fmt ", &format(1, 1, 16)), &data_claiming(8)])
    );
    let loud =
        decode(&wav_bytes(&Audio { samples: vec![2.0, -2.0], rate: 384_000 })).unwrap().audio;
    assert_eq!(loud, Audio { samples: vec![32767.0 / 32768.0, -1.0], rate: 384_000 });
}
