//! `[windows] whole = true`.

use chorus_audio::{Audio, Colour, FrontEnd, Level, Mix, Noise, Signal, Window};
use chorus_core::{Seed, Span};

use crate::{Card, calls, features, front_end, largest_difference};

const MELS: &str = "features = { preset = 'torchaudio', mels = 16 }";

fn swept(
    front_end: &FrontEnd,
    clean: &Signal,
    mixes: &[Mix<'_>],
) -> Vec<(Level, Window, Vec<f32>)> {
    let mut all = Vec::new();
    let keep = |level, window, features: &[f32]| {
        all.push((level, window, features.to_vec()));
        Ok(())
    };
    front_end.sweep(clean, true, mixes, keep).unwrap();
    all
}

#[test]
fn a_recording_is_one_window_of_its_own_length_at_every_level_and_whatever_is_labelled() {
    for (seconds, rest) in [(0.3, MELS), (7.0, MELS), (1.3, "windows.normalize = 'standardize'")] {
        let card = |windows: &str| {
            front_end(&format!("audio.sample_rate = 8000\nwindows.{windows}\n{rest}"))
        };
        let (whole, fitted) = (card("whole = true"), card(&format!("seconds = {seconds}")));
        let labelled = [Span { start: 0.001, end: seconds }];
        let clean = Signal::new(calls(seconds, 16_000)).with_labelled_windows(labelled.into());
        let draw = Noise::coloured(Colour::Pink).draw(&clean, None, Seed(3)).unwrap().unwrap();
        let levels =
            swept(&whole, &clean, &[Mix { noise: draw.signal(), gains: &[draw.gain(5.0)] }]);
        let sounds = [clean.audio().clone(), draw.mix(clean.audio(), 0, 5.0).unwrap()];
        assert_eq!(levels.len(), 2);
        for ((_, window, ours), sound) in levels.iter().zip(sounds) {
            assert_eq!(window.span, Span { start: 0.0, end: seconds });
            assert!(largest_difference(ours, &features(&fitted, &sound).concat()) < 2e-3, "{rest}");
        }
    }
}

#[test]
fn trimming_leaves_each_level_its_own_length() {
    let audio = "audio = { sample_rate = 8000, trim_db = 30, trim_block_seconds = 0.1 }";
    let whole = front_end(&format!("{audio}\nwindows.whole = true"));
    let samples = [vec![0.5; 800], vec![0.0; 1600], vec![-0.5; 800]].concat();
    let clean = Signal::new(Audio { samples, rate: 8000 });
    let hum = Signal::new(Audio { samples: vec![0.25; 3200], rate: 8000 });
    let levels = swept(&whole, &clean, &[Mix { noise: &hum, gains: &[1.0] }]);
    let (_, window, samples) = &levels[0];
    assert_eq!(*samples, [vec![0.5; 800], vec![-0.5; 800]].concat());
    assert_eq!(window.stretches(), [Span { start: 0.0, end: 0.1 }, Span { start: 0.3, end: 0.4 }]);
    assert_eq!((window.padded_seconds, levels[1].2.len()), (0.2, 3200));
}

#[test]
fn a_sound_too_short_for_a_frame_is_padded_and_one_over_the_limit_is_refused() {
    let windows = "windows = { whole = true, max_seconds = 2 }";
    let whole = front_end(&format!("audio.sample_rate = 8000\n{windows}\n{MELS}"));
    let (_, window, features) = swept(&whole, &Signal::new(calls(0.001, 8000)), &[]).remove(0);
    assert!(window.span.end == 0.001 && features.len() == 2 * 16, "{window:?}");
    assert_eq!(swept(&whole, &Signal::new(calls(2.0, 8000)), &[])[0].2.len(), 81 * 16);
    let too_long = whole.sweep(&Signal::new(calls(2.1, 8000)), true, &[], |_, _, _| Ok(()));
    assert!(too_long.unwrap_err().to_string().contains("limit of 2 s"));
    // At this rate 120 s pass the limit on a window's samples.
    let ultrasound = front_end("audio.sample_rate = 384000\nwindows.whole = true");
    assert!(ultrasound.check_length(60.0).is_ok() && ultrasound.check_length(61.0).is_err());
}

#[test]
fn keys_that_contradict_it_are_refused() {
    for (keys, message) in [
        ("windows = { whole = true, seconds = 2 }", "`seconds` has no effect"),
        ("windows = { whole = true, count = 2 }", "`count` has no effect"),
        ("windows = { seconds = 2, max_seconds = 9 }", "`max_seconds` has no effect"),
        ("windows.whole = true\nfeatures.preset = 'kaldi'", "fixed number of frames"),
        ("audio.repeat_to_seconds = 99\nwindows.whole = true", "half of `max_seconds`"),
    ] {
        let card: Card = toml::from_str(&format!("audio.sample_rate = 16000\n{keys}")).unwrap();
        let error = card.front_end().err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}
