//! What networks with a state or a mask need of a front end: context, and where padding starts.

use chorus_audio::{Audio, Level, Mix, Signal};
use chorus_core::Span;

use crate::{calls, features, front_end};

const RAMP_CARD: &str =
    "audio.sample_rate = 100\nwindows = { seconds = 0.04, context_seconds = 0.06, tail = 'pad' }";

fn ramp() -> Audio {
    Audio { samples: (1..=11).map(|sample| sample as f32).collect(), rate: 100 }
}

#[test]
fn a_window_starts_with_the_samples_before_it_and_keeps_its_own_times() {
    let front_end = front_end(RAMP_CARD);
    let expected = [
        [0., 0., 0., 0., 0., 0., 1., 2., 3., 4.],
        [0., 0., 1., 2., 3., 4., 5., 6., 7., 8.],
        [3., 4., 5., 6., 7., 8., 9., 10., 11., 0.],
    ];
    assert_eq!(features(&front_end, &ramp()), expected);
    let signal = Signal::new(ramp());
    let windows = front_end.windows(&signal);
    assert_eq!(windows.list()[1].span, Span { start: 0.04, end: 0.08 });
    let real_steps = windows.list().iter().map(|window| front_end.real_steps(window));
    assert_eq!(Vec::from_iter(real_steps), [None, None, Some(9)]);
}

#[test]
fn sections_and_noise_give_the_context_that_the_whole_gives() {
    let front_end = front_end(
        "audio.sample_rate = 8000\nwindows = { seconds = 0.1, context_seconds = 0.25 }\n\
         features = { preset = 'librosa', n_fft = 256, hop = 128, mels = 8 }",
    );
    let audio = calls(3.03, 11_025);
    let doubled = Audio { samples: audio.samples.iter().map(|x| 2.0 * x).collect(), ..audio };
    let (mut clean, mut noisy) = (Vec::new(), Vec::new());
    let signal = Signal::new(audio.clone());
    for section in signal.sections(&[&front_end], 5, 1).unwrap().map(Result::unwrap) {
        let noise = signal.under(&section).unwrap();
        let keep = |level, _, values: &[f32]| {
            (if level == Level::Clean { &mut clean } else { &mut noisy }).push(values.to_vec());
            Ok(())
        };
        front_end.sweep(&section, true, &[Mix { noise: &noise, gains: &[1.0] }], keep).unwrap();
    }
    assert!(clean == features(&front_end, &audio));
    assert!(noisy == features(&front_end, &doubled));
}

#[test]
fn a_spectrograms_real_steps_are_the_frames_of_the_sound_alone() {
    // librosa gives 1 + 1000 // 128 centred frames, and Kaldi 1 + (1000 - 200) // 80.
    for (keys, axis, frames) in
        [("preset = 'librosa', n_fft = 256, hop = 128", 2, 8), ("preset = 'kaldi'", 0, 11)]
    {
        let front_end = front_end(&format!(
            "audio.sample_rate = 8000\nwindows.seconds = 1\nfeatures = {{ mels = 8, {keys} }}"
        ));
        let signal = Signal::new(calls(0.125, 8000));
        assert_eq!(front_end.real_steps(&front_end.windows(&signal).list()[0]), Some(frames));
        assert_eq!(front_end.time_axis(), axis);
    }
}

#[test]
fn a_fixed_number_of_frames_has_its_own_time_and_its_padding_is_masked_in_a_full_window() {
    // Kaldi gives 1 + (16000 - 400) // 160 frames. Hugging Face masks in every 160th of Whisper's samples.
    for (keys, seconds, real_steps, input_seconds) in [
        ("preset = 'kaldi', frames = 128", 1.0, 98, 1.28),
        ("preset = 'librosa', hop = 160, frames = 50", 1.0, 50, 0.5),
        ("preset = 'whisper'", 0.315, 32, 1.0),
    ] {
        let front_end = front_end(&format!(
            "audio.sample_rate = 16000\nwindows.seconds = 1\nfeatures = {{ mels = 8, {keys} }}"
        ));
        let signal = Signal::new(calls(seconds, 16_000));
        let window = front_end.windows(&signal).list()[0].clone();
        assert_eq!(front_end.real_steps(&window), Some(real_steps), "{keys}");
        assert!((front_end.input_seconds(&window) - input_seconds).abs() < 1e-9, "{keys}");
    }
}
