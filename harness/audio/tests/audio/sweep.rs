use chorus_audio::{Audio, Colour, FrontEnd, Level, Mix, Noise, Signal};
use chorus_core::{Error, Seed};

use crate::{calls, features, front_end, largest_difference};

const SNRS: [f64; 3] = [40.0, 10.0, -5.0];

/// One card for each way through the sweep.
const CARDS: [&str; 10] = [
    "audio.sample_rate = 8000\nwindows = { seconds = 0.5, normalize = 'peak' }\nfeatures = { preset = 'lpc', fmin = 300, values = 'envelope' }",
    "audio.sample_rate = 16000\nwindows = { seconds = 0.5, count = 3, normalize = 'peak' }\nfeatures = { preset = 'librosa', n_fft = 512, hop = 160, mels = 64, standardize = true }",
    "audio.sample_rate = 22050\nwindows.seconds = 0.5\nfeatures = { preset = 'torchaudio', n_fft = 1024, mels = 32, power = 1 }",
    "audio.sample_rate = 16000\nwindows.seconds = 2\nfeatures = { preset = 'kaldi', frames = 198, mels = 40 }",
    "audio.sample_rate = 16000\nwindows.seconds = 0.5\nfeatures = { preset = 'kaldi', sample_scale = 32768, mfcc = 13, energy = true }",
    "audio = { sample_rate = 16000, resampler = 'kaiser_fast' }\nwindows.seconds = 0.5\nfeatures = { preset = 'tensorflow', log = 'pcen' }",
    "audio.sample_rate = 8000\nwindows = { seconds = 0.5, normalize = 'standardize' }\nfeatures = { preset = 'torchaudio', mels = 16 }",
    "audio = { sample_rate = 8000, resampler = 'scipy' }\nwindows = { seconds = 0.5, normalize = 'peak' }",
    "audio = { sample_rate = 16000, trim_db = 15, trim_method = 'librosa', trim_block_seconds = 0.05 }\nwindows.frames = 9\nfeatures = { preset = 'librosa', mels = 16, db_ref = 'max', standardize = true }",
    "audio = { sample_rate = 16000, trim_db = 15, trim_block_seconds = 0.05 }\nwindows.seconds = 0.25\nfeatures = { preset = 'torchaudio', mels = 16 }",
];

fn swept(
    front_end: &FrontEnd,
    clean: &Signal,
    with_clean: bool,
    mixes: &[Mix<'_>],
    wanted: Level,
) -> Vec<f32> {
    let mut kept = Vec::new();
    let sink = |level, _, features: &[f32]| {
        assert!(with_clean || level != Level::Clean);
        kept.extend_from_slice(if level == wanted { features } else { &[] });
        Ok(())
    };
    front_end.sweep(clean, with_clean, mixes, sink).unwrap();
    kept
}

#[test]
fn every_level_has_the_features_of_the_mixed_recording_whatever_else_is_asked_for() {
    let clean = Signal::new(calls(1.3, 22_050));
    let draws = [Colour::White, Colour::Pink]
        .map(|colour| Noise::coloured(colour).draw(&clean, None, Seed(3)).unwrap().unwrap());
    let gains = draws.each_ref().map(|draw| SNRS.map(|snr| draw.gain(snr)));
    let mixes = [0, 1].map(|mix| Mix { noise: draws[mix].signal(), gains: &gains[mix] });
    for card in CARDS {
        let front_end = front_end(card);
        assert!(
            swept(&front_end, &clean, true, &mixes, Level::Clean)
                == features(&front_end, clean.audio()).concat(),
            "{card}"
        );
        for (mix, gain) in [(0, 0), (0, 2), (1, 1), (1, 2)] {
            let among_all = swept(&front_end, &clean, true, &mixes, Level::Noisy { mix, gain });
            let plain =
                features(&front_end, &draws[mix].mix(clean.audio(), 0, SNRS[gain]).unwrap())
                    .concat();
            let difference = largest_difference(&among_all, &plain);
            assert!(difference < 2e-3, "{card}: {difference}");
            let alone = [Mix { gains: &gains[mix][gain..=gain], ..mixes[mix] }];
            assert!(
                among_all
                    == swept(&front_end, &clean, false, &alone, Level::Noisy { mix: 0, gain: 0 }),
                "{card}"
            );
        }
    }
}

#[test]
fn levels_beyond_one_pass_are_served_too() {
    let front_end = front_end(
        "audio.sample_rate = 16000\nwindows.seconds = 0.1\nfeatures = { preset = 'kaldi', frames = 16384 }",
    );
    let (clean, noise) = (
        Signal::new(calls(0.1, 16_000)),
        Signal::new(Audio { samples: calls(0.2, 16_000).samples.split_off(1600), rate: 16_000 }),
    );
    let mixes = [Mix { noise: &noise, gains: &[] }, Mix { noise: &noise, gains: &[0.5, 2.0, 0.5] }];
    let level = |gain| swept(&front_end, &clean, true, &mixes, Level::Noisy { mix: 1, gain });
    assert!(level(0) == level(2) && level(0) != level(1));
}

#[test]
fn an_error_in_the_sink_stops_the_sweep() {
    for card in CARDS {
        let mut calls_made = 0;
        let result =
            front_end(card).sweep(&Signal::new(calls(3.0, 16_000)), true, &[], |_, _, _| {
                calls_made += 1;
                Err(Error::failure("the engine failed"))
            });
        assert_eq!((calls_made, result.unwrap_err().message()), (1, "the engine failed"));
    }
}
