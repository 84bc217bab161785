//! Windows that are patches of one spectrogram. `references` compares their values with librosa's.

use chorus_audio::{Audio, Signal};
use chorus_core::Span;
use proptest::prelude::*;

use crate::{Card, calls, features, front_end};

fn card(audio: &str, windows: &str, features: &str) -> String {
    format!(
        "audio = {{ sample_rate = 1000, {audio} }}\nwindows = {{ {windows} }}\n\
         features = {{ layout = ['frames', 'mels'], {features} }}"
    )
}

const SMALL: &str = "preset = 'librosa', n_fft = 64, hop = 20, mels = 4, db_ref = 'max'";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::with_cases(200)
    })]

    #[test]
    fn patches_in_a_row_are_the_spectrogram_of_one_long_window(
        len in 70..6000usize,
        n_fft in 8..70usize,
        hop in 1..40usize,
        keys in prop::sample::select(&[
            "preset = 'librosa', db_ref = 'max'",
            "preset = 'torchaudio', log = 'pcen'",
            "preset = 'whisper'",
            "preset = 'tensorflow', win_length = 8, pad_end = true",
            "preset = 'kaldi', win_length = 8, mfcc = 2, energy = true",
        ]),
    ) {
        let keys = format!("{keys}, n_fft = {n_fft}, hop = {hop}, mels = 3");
        let (seconds, audio) = (len as f64 / 1e3, calls(len as f64 / 1e3, 1000));
        let whole = front_end(&card("", &format!("seconds = {seconds}"), &keys));
        let patches = front_end(&card("", "frames = 1", &keys));
        prop_assert!(features(&patches, &audio).concat() == features(&whole, &audio)[0]);
        prop_assert_eq!(patches.window_count(seconds), whole.input_shape()[0]);
    }
}

#[test]
fn a_spectrogram_that_is_too_large_to_keep_is_worked_out_again() {
    // 129 bins in 66,001 frames.
    let keys = "preset = 'librosa', n_fft = 256, hop = 1, mel_scale = 'none', db_ref = 'max', top_db = 30, min_max = true";
    let audio = calls(66.0, 1000);
    let whole = features(&front_end(&card("", "seconds = 66", keys)), &audio).remove(0);
    let ends = features(&front_end(&card("", "frames = 10, count = 2", keys)), &audio);
    assert!(ends[0] == whole[..1290] && ends[1] == whole[whole.len() - 1290..]);
}

#[test]
fn a_labelled_window_gets_the_nearest_frames_of_the_untrimmed_recording() {
    let mut audio = calls(2.0, 1000);
    audio.samples[..400].fill(0.0);
    let frames = features(&front_end(&card("", "frames = 1", SMALL)), &audio).concat();
    let front_end = front_end(&card("trim_db = 40", "frames = 25, tail = 'drop'", SMALL));
    let labelled = [0.0, 0.255, 1.489].map(|start| Span { start, end: start + 0.5 });
    let signal = Signal::new(audio).with_labelled_windows(labelled.into());
    let mut windows = front_end.windows(&signal);
    assert_eq!(windows.list().len(), 6);
    for (label, (first, is_added)) in labelled.iter().zip([(0, false), (13, true), (74, true)]) {
        let index = windows.list().iter().position(|window| window.span.start == label.start);
        let (index, mut patch) = (index.unwrap(), vec![0.0; 100]);
        windows.features(index, &mut patch);
        assert_eq!(windows.list()[index].is_added, is_added);
        assert_eq!(patch, frames[4 * first..][..100]);
    }
}

#[test]
fn a_patch_spans_its_hops_in_the_original_and_is_shifted_by_whole_frames() {
    let mut audio = calls(1.6, 1000);
    audio.samples[..600].fill(0.0);
    let signal = Signal::new(audio);
    let card = card("trim_db = 40, trim_method = 'librosa'", "frames = 20, hop_frames = 25", SMALL);
    let spans = |shift: f64| -> Vec<_> {
        let front_end = front_end(&card).shifted(shift);
        let windows = front_end.windows(&signal);
        windows.list().iter().map(|window| (window.span.start, window.span.end)).collect()
    };
    assert_eq!(spans(0.0), [(0.6, 1.0), (1.1, 1.5), (1.22, 1.6)]);
    assert_eq!(spans(0.035), [(0.64, 1.04), (1.14, 1.54), (1.22, 1.6)]);
}

#[test]
fn silence_and_single_samples_give_one_finite_patch_or_more() {
    for audio in ["", "trim_db = 60, trim_method = 'librosa'", "repeat_to_seconds = 1"] {
        for more in ["standardize = true", "min_max = true, pad_mode = 'reflect'"] {
            let card = card(audio, "frames = 9, normalize = 'peak'", &format!("{SMALL}, {more}"));
            // librosa's trimming keeps nothing of the last of these.
            let click = [vec![0.0; 399], vec![0.5]].concat();
            for (samples, rate) in
                [(vec![0.0; 900], 1000), (vec![0.5], 44_100), (vec![0.5], 250), (click, 1000)]
            {
                let values = features(&front_end(&card), &Audio { samples, rate }).concat();
                assert!(
                    !values.is_empty() && values.iter().all(|value| value.is_finite()),
                    "{card}"
                );
            }
        }
    }
}

#[test]
fn what_patches_cannot_be_is_refused_with_the_cause() {
    let cause = |card: &str| {
        toml::from_str::<Card>(card).unwrap().front_end().err().unwrap().message().to_owned()
    };
    assert!(
        cause("audio.sample_rate = 1000\nwindows.frames = 9").contains("waveform has no frames")
    );
    assert!(cause(&card("", "frames = 9", "preset = 'lpc'")).contains("linear prediction"));
    assert!(cause(&card("", "frames = 9", &format!("{SMALL}, frames = 9"))).contains("no effect"));

    let patches = front_end(&card("", "frames = 9", SMALL));
    assert!(patches.check_crops().unwrap_err().remedy().unwrap().contains("`seconds = 0.16`"));
    let crops = front_end(&card("", "seconds = 0.16", SMALL));
    assert!(crops.check_crops().is_ok() && crops.input_shape() == patches.input_shape());
}
