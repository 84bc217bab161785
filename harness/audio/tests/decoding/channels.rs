use chorus_audio::Signal;
use chorus_audio::decode::Reader;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

const RATE: usize = 8000;

fn noise(seed: u64, frames: usize, peak: i16) -> Vec<i16> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..frames).map(|_| rng.random_range(-peak..=peak)).collect()
}

fn scaled(samples: &[i16], gain: f32) -> Vec<i16> {
    samples.iter().map(|&sample| (f32::from(sample) * gain) as i16).collect()
}

fn sum(one: &[i16], other: &[i16]) -> Vec<i16> {
    one.iter().zip(other).map(|(one, other)| one + other).collect()
}

fn wav(channels: &[&[i16]]) -> Vec<u8> {
    let frame =
        |index: usize| channels.iter().flat_map(move |channel| channel[index].to_le_bytes());
    let data: Vec<u8> = (0..channels[0].len()).flat_map(frame).collect();
    riff(&[&format(RATE as u32, channels.len() as u16, 2, 16), &chunk(b"data", &data)])
}

fn mean(channels: &[&[i16]]) -> Vec<f32> {
    let total = |index: usize| {
        channels.iter().map(|channel| f32::from(channel[index]) / 32768.0).sum::<f32>()
    };
    (0..channels[0].len()).map(|index| total(index) / channels.len() as f32).collect()
}

#[test]
fn ordinary_stereo_is_the_plain_mean() {
    let (left, other) = (noise(1, 4 * RATE, 9000), noise(2, 4 * RATE, 9000));
    // For half a second the microphones hear a sound in nearly opposite phase.
    let passing = [&scaled(&left[..RATE / 2], -0.8), &other[RATE / 2..]].concat();
    let wide = sum(&scaled(&left, -0.7), &scaled(&other, 0.7));
    for right in [&left, &other, &scaled(&left, 0.0), &scaled(&left, -0.1), &passing, &wide] {
        let decoded = decode(&wav(&[&left, right])).unwrap();
        assert!(decoded.audio.samples == mean(&[&left, right]) && decoded.warnings.is_empty());
    }
}

#[test]
fn a_mirrored_channel_is_inverted_before_the_mix() {
    let (call, hiss, offset) = (noise(1, RATE, 9000), noise(2, RATE, 900), [12_000; RATE]);
    let left = sum(&call, &offset);
    for gain in [-1.0, -0.6] {
        let right = sum(&sum(&scaled(&call, gain), &hiss), &offset);
        let decoded = decode(&wav(&[&left, &right])).unwrap();
        assert!(decoded.audio.samples == mean(&[&left, &scaled(&right, -1.0)]));
        assert!(decoded.warnings[0].contains("channel 2 was inverted"));
    }
    let (other, mirrored) = (noise(3, RATE, 9000), scaled(&call, -1.0));
    let decoded = decode(&wav(&[&other, &call, &mirrored, &call])).unwrap();
    assert!(decoded.audio.samples == mean(&[&other, &call, &call, &call]));
    let picked = on_file(&wav(&[&call, &mirrored]), |path| decode::read(path, Some(1))).unwrap();
    assert!(picked.audio.samples == mean(&[&mirrored]) && picked.warnings.is_empty());
}

#[test]
fn channels_that_cancel_only_in_part_are_refused() {
    let left = noise(1, 4 * RATE, 9000);
    let right = [&left[..3 * RATE], &scaled(&left[3 * RATE..], -1.0)].concat();
    let message = decode(&wav(&[&left, &right])).unwrap_err().to_string();
    assert!(
        message.contains("take.wav: the channels cancel") && message.contains("--channel"),
        "{message}"
    );
}

#[test]
fn a_streamed_file_whose_call_comes_late_is_mixed_as_a_held_one() {
    let (quiet, call) = (9 << 20, noise(3, 1 << 18, 9000));
    let hiss = |seed| noise(seed, 1 << 16, 30).repeat(quiet >> 16);
    let (left, right) = ([hiss(1), call.clone()].concat(), [hiss(2), scaled(&call, -1.0)].concat());
    let expected = mean(&[&left, &scaled(&right, -1.0)]);
    on_file(&wav(&[&left, &right]), |path| {
        assert!(decode::read(path, None).unwrap().audio.samples == expected);
        let streamed = Signal::open_clean(path, None, |_| ()).unwrap().signal;
        assert!(streamed.is_streamed());
        assert!(streamed.excerpt(0..1000).unwrap().samples == expected[..1000]);
        let late = quiet..quiet + RATE;
        assert!(Reader::open(path, None).unwrap().read(late.clone()).unwrap() == &expected[late]);
    });
}
