//! A streamed recording against the same one held in memory.

use std::path::Path;

use chorus_core::Seed;

use super::{PIECE, Signal};
use crate::band::MAX_UNTILED;
use crate::{Audio, ChainSpec, Colour, FrontEnd, Level, Mix, Noise, PerturbSpec, Window, decode};

/// Hiss that swells into clipping and drifts, with a stretch of silence.
fn write(path: &Path, len: usize, rate: u32) {
    let mut samples = Colour::Pink.samples(len, Seed(9));
    for (index, sample) in samples.iter_mut().enumerate() {
        let progress = index as f32 / len as f32;
        *sample =
            if (0.3..0.32).contains(&progress) { 0.0 } else { progress * (0.5 * *sample + 0.1) };
    }
    std::fs::write(path, decode::wav_bytes(&Audio { samples, rate })).unwrap();
}

/// The same file held and streamed, and one noise of each sort.
fn fixture(folder: &Path, len: usize) -> ([Signal; 2], [Noise; 3]) {
    let (clip, backgrounds) = (folder.join("clip.wav"), folder.join("backgrounds"));
    write(&clip, len, 12_000);
    std::fs::create_dir(&backgrounds).unwrap();
    write(&backgrounds.join("wind.wav"), 30_000, 8_000);
    let signals = [len, MAX_UNTILED]
        .map(|most| Signal::open_with_limit(&clip, None, most, true, |_| ()).unwrap().signal);
    assert!(!signals[0].is_streamed() && signals[1].is_streamed());
    (
        signals,
        [
            Noise::coloured(Colour::White),
            Noise::coloured(Colour::Brown),
            Noise::recorded(&backgrounds).unwrap(),
        ],
    )
}

#[test]
fn a_streamed_recording_measures_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let (signals, noises) = fixture(folder.path(), 2 * PIECE + 777);
    let measures = signals.each_ref().map(|signal| {
        let draws = noises.iter().flat_map(|noise| {
            [None, Some([0.0, 900.0])]
                .map(|band| noise.draw(signal, band, Seed(1)).unwrap().unwrap())
        });
        let levels: Vec<_> = draws
            .map(|draw| (draw.gain(5.0), draw.band_offset_db(signal, [50.0, 4000.0])))
            .collect();
        (
            signal.seconds(),
            signal.quality_flags(1.0),
            levels,
            signal.loudest(1000..PIECE + 5, 24_000).unwrap(),
        )
    });
    assert!(measures[0] == measures[1] && !measures[0].1.is_empty());

    let [held, streamed] = signals;
    let exact = crate::vector::moments(&held.audio().samples).variance;
    assert!((streamed.variance(None) / exact - 1.0).abs() < 1e-9);
    let halves = streamed.variance(Some([0.0, 1000.0])) + streamed.variance(Some([1000.0, 6000.0]));
    assert!((halves / exact - 1.0).abs() < 1e-5);
}

#[test]
fn front_ends_that_need_the_whole_give_a_streamed_recording_the_features_of_a_held_one() {
    let folder = tempfile::tempdir().unwrap();
    // Long enough for two sections at the higher rate.
    let ([held, streamed], noises) = fixture(folder.path(), 600_001);
    let mel = "preset = 'librosa'\nn_fft = 256\nhop = 2000\nmels = 4";
    let cards = [
        ("trim_db = 12", "seconds = 1\nhop_seconds = 3", Some(mel.to_owned())),
        (
            "trim_db = 3\ntrim_method = 'librosa'\nrepeat_to_seconds = 40",
            "seconds = 0.01\ncount = 9",
            None,
        ),
        (
            "trim_db = 12\nresampler = 'kaiser_fast'",
            "frames = 50\nhop_frames = 38\nnormalize = 'peak'",
            Some(format!("{mel}\ndb_ref = 'max'\nstandardize = true")),
        ),
        ("", "frames = 70\ntail = 'pad'", Some(format!("{mel}\nlog = 'pcen'"))),
    ];
    for (audio, windows, features) in cards {
        let front_end = FrontEnd::new(
            &toml::from_str(&format!("sample_rate = 48000\n{audio}")).unwrap(),
            &toml::from_str(windows).unwrap(),
            features.map(|keys| toml::from_str(&keys).unwrap()).as_ref(),
        )
        .unwrap();
        assert!(front_end.needs_whole(&streamed));
        assert_eq!(streamed.sections(&[&front_end], 1, 1).unwrap().count(), 2);
        let [one, other] = [&held, &streamed].map(|signal| {
            let (noise, mut heard) = (noises[0].draw(signal, None, Seed(2)).unwrap(), Heard::new());
            listen(&front_end, signal, &[noise.unwrap().signal()], &mut heard);
            heard
        });
        assert!(one.len() > 9 && one == other, "{audio} {windows}");
    }
}

type Heard = Vec<(Level, Window, Vec<f32>)>;

fn listen(front_end: &FrontEnd, clean: &Signal, noises: &[&Signal], heard: &mut Heard) {
    let mixes: Vec<Mix<'_>> = noises.iter().map(|noise| Mix { noise, gains: &[0.1] }).collect();
    let keep = |level, window, features: &[f32]| {
        heard.push((level, window, features.to_vec()));
        Ok(())
    };
    front_end.sweep(clean, true, &mixes, keep).unwrap();
}

#[test]
fn sections_give_the_windows_and_the_features_of_the_whole() {
    let folder = tempfile::tempdir().unwrap();
    let ([held, streamed], noises) = fixture(folder.path(), 300_001);
    let draw = |signal: &Signal| {
        noises.each_ref().map(|noise| noise.draw(signal, None, Seed(2)).unwrap().unwrap())
    };
    let (held_draws, streamed_draws) = (draw(&held), draw(&streamed));
    let cards = [
        (
            "sample_rate = 8000",
            "seconds = 1\nhop_seconds = 0.7\nnormalize = 'peak'",
            Some("preset = 'torchaudio'\nmels = 8"),
        ),
        ("sample_rate = 12000", "seconds = 3\ntail = 'pad'", Some("preset = 'librosa'\nmels = 8")),
        ("sample_rate = 22050", "seconds = 0.5\ncount = 4", None),
        ("sample_rate = 5000\nresampler = 'scipy'", "seconds = 0.9", None),
    ];
    for (audio, windows, features) in cards {
        let features = features.map(|keys| toml::from_str(keys).unwrap());
        let front_end = FrontEnd::new(
            &toml::from_str(audio).unwrap(),
            &toml::from_str(windows).unwrap(),
            features.as_ref(),
        )
        .unwrap();
        let (mut whole, mut joined) = (Heard::new(), Heard::new());
        listen(&front_end, &held, &held_draws.each_ref().map(|draw| draw.signal()), &mut whole);
        for section in streamed.sections_of(36_001, front_end.margins(12_000)).unwrap() {
            let section = section.unwrap();
            let noises =
                streamed_draws.each_ref().map(|draw| draw.signal().under(&section).unwrap());
            listen(&front_end, &section, &noises.each_ref(), &mut joined);
        }
        for heard in [&mut whole, &mut joined] {
            heard.sort_by_key(|(level, ..)| format!("{level:?}"));
        }
        assert!(whole == joined, "{audio}");
    }
}

#[test]
fn a_file_that_shrinks_between_passes_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let ([_, streamed], _) = fixture(folder.path(), 100_000);
    write(&folder.path().join("clip.wav"), 90_000, 12_000);
    assert!(
        streamed
            .excerpt(80_000..100_000)
            .unwrap_err()
            .message()
            .contains("clip.wav: the file became shorter")
    );
}

#[test]
fn every_perturbation_gives_a_streamed_recording_the_samples_of_a_held_one() {
    let folder = tempfile::tempdir().unwrap();
    let ([held, streamed], _) = fixture(folder.path(), 70_001);
    let steps = [
        "kind = 'gain', range = [0.5, 2]",
        "kind = 'gaussian_noise', range = [0.01, 0.1]",
        "kind = 'speed', range = [0.7, 0.9]",
        "kind = 'time_stretch', range = [0.2, 0.3]",
        "kind = 'time_stretch', range = [1.5, 2]",
        "kind = 'pitch_shift', range = [-4, 4]",
        "kind = 'time_mask', range = [0.5, 0.6]",
        "kind = 'band_pass', range = [1, 2], center_hz = 1000",
        "kind = 'clipping', range = [0.1, 0.2]",
        "kind = 'impulse_response', range = [0.3, 0.6], folder = 'backgrounds'",
    ];
    for steps in steps.chunks(1).chain([&steps[..]]) {
        let keys = format!("name = 'chain'\nsteps = [{{ {} }}]", steps.join(" }, { "));
        let chain = toml::from_str::<ChainSpec>(&keys).unwrap().resolve(folder.path()).unwrap();
        let [one, other] =
            [&held, &streamed].map(|signal| chain.apply_to(signal, Seed(3)).unwrap());
        assert!(one.audio() == other.audio() && one.audio() != held.audio(), "{keys}");
    }
}

#[test]
fn a_short_recording_that_is_made_long_is_streamed() {
    let tone = |index: usize| (index % 100) as f32 / 100.0;
    let clean = Signal::new(Audio { samples: (0..PIECE).map(tone).collect(), rate: 8000 });
    let spec: PerturbSpec = toml::from_str("kind = 'time_stretch'\nlevels = [10]").unwrap();
    let stretch = &spec.resolve(Path::new("")).unwrap()[0];
    let long = stretch.apply_to(&clean, Seed(0)).unwrap();
    assert!(long.is_streamed() && long.sample_count() == 10 * PIECE);
    // What is heard early does not depend on the rest.
    let opening = stretch.apply(&clean.excerpt(0..9000).unwrap(), Seed(0)).unwrap();
    assert!(long.excerpt(40_000..50_000).unwrap().samples == opening.samples[40_000..50_000]);
}

#[test]
fn a_streamed_recording_gives_all_its_windows_or_a_few_as_a_held_one_does() {
    let folder = tempfile::tempdir().unwrap();
    // Long enough for two sections.
    let ([held, streamed], _) = fixture(folder.path(), 2 * PIECE + 777);
    for audio in ["sample_rate = 4000", "sample_rate = 4000\ntrim_db = 20"] {
        let windows = toml::from_str("seconds = 1").unwrap();
        let front_end = FrontEnd::new(&toml::from_str(audio).unwrap(), &windows, None).unwrap();
        let (mut expected, mut heard) = (Heard::new(), Heard::new());
        listen(&front_end, &held, &[], &mut expected);
        let keep = |window, features: &[f32]| {
            heard.push((Level::Clean, window, features.to_vec()));
            Ok(())
        };
        front_end.each_window(&streamed, keep).unwrap();
        assert!(heard == expected, "{audio}");

        let picks = |count: usize| vec![0, 7, 7, count - 1];
        let chosen = front_end.chosen_features(&streamed, |windows| picks(windows.len())).unwrap();
        let expected = picks(expected.len()).into_iter().map(|index| &expected[index].2);
        assert!(chosen.iter().eq(expected), "{audio}");
    }
}
