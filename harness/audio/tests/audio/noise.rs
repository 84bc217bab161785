use std::path::Path;

use chorus_audio::{Audio, Colour, DrawnNoise, Noise, Signal};
use chorus_core::Seed;

use crate::{calls, write_wav};

const COLOURS: [Colour; 3] = [Colour::White, Colour::Pink, Colour::Brown];

/// The variance in each band, from one transform of the whole recording.
fn variances<const N: usize>(audio: &Audio, bands: [[f64; 2]; N]) -> [f64; N] {
    let len = audio.samples.len();
    let fft = realfft::RealFftPlanner::<f32>::new().plan_fft_forward(len);
    let mut bins = fft.make_output_vec();
    fft.process(&mut audio.samples.clone(), &mut bins).unwrap();
    bins.remove(0);
    bands.map(|[low, high]| {
        let inside = (1..).zip(&bins).filter(|(bin, _)| {
            (low..high).contains(&(f64::from(*bin) * f64::from(audio.rate) / len as f64))
        });
        inside.map(|(_, bin)| 2.0 * f64::from(bin.norm_sqr()) / (len * len) as f64).sum()
    })
}

fn achieved_snr(clean: &Signal, draw: &DrawnNoise, snr_db: f64, band: [f64; 2]) -> f64 {
    let mut added = draw.mix(clean.audio(), 0, snr_db).unwrap();
    added.samples.iter_mut().zip(&clean.audio().samples).for_each(|(mixed, clean)| *mixed -= clean);
    10.0 * (variances(clean.audio(), [band])[0] / variances(&added, [band])[0]).log10()
}

fn backgrounds(folder: &Path) -> Noise {
    write_wav(&folder.join("b/short.WAV"), &calls(0.7, 22_050));
    write_wav(&folder.join("silent.wav"), &Audio { samples: vec![0.0; 500], rate: 8000 });
    std::fs::write(folder.join("._short.wav"), "not audio").unwrap();
    std::fs::write(folder.join("notes.txt"), "not audio").unwrap();
    Noise::recorded(folder).unwrap()
}

#[test]
fn the_achieved_snr_is_the_requested_one() {
    let folder = tempfile::tempdir().unwrap();
    let noises: Vec<Noise> =
        COLOURS.map(Noise::coloured).into_iter().chain([backgrounds(folder.path())]).collect();
    for (seconds, rate, band) in [
        (10.0, 44_100, [300.0, 8000.0]),
        (3.0, 16_000, [100.0, 2000.0]),
        (2.0, 2_000, [50.0, 400.0]),
    ] {
        let mut audio = calls(seconds, rate);
        audio.samples.iter_mut().for_each(|sample| *sample += 0.2);
        let clean = Signal::new(audio);
        for (index, noise) in noises.iter().enumerate() {
            for (band, snr_db) in [(None, 30.0), (Some(band), -5.0)] {
                let draw = noise.draw(&clean, band, Seed(index as u64)).unwrap().unwrap();
                let achieved = achieved_snr(&clean, &draw, snr_db, band.unwrap_or([0.0, 1e9]));
                assert!(
                    (achieved - snr_db).abs() < 0.05,
                    "noise {index} at {rate} Hz in {band:?}: {achieved}"
                );
            }
        }
    }
}

#[test]
fn the_snr_in_a_models_band_is_that_of_the_mix() {
    for (seconds, tolerance_db) in [(1.0, 0.05), (10.0, 0.3)] {
        let clean = Signal::new(calls(seconds, 44_100));
        for (colour, band) in
            COLOURS.into_iter().zip([[0.0, 8000.0], [5000.0, 96_000.0], [1000.0, 7500.0]])
        {
            let draw = Noise::coloured(colour).draw(&clean, None, Seed(5)).unwrap().unwrap();
            let error = 10.0 + draw.band_offset_db(&clean, band).unwrap()
                - achieved_snr(&clean, &draw, 10.0, band);
            assert!(error.abs() < tolerance_db, "{colour:?} for {seconds} s: {error}");
            assert_eq!(draw.band_offset_db(&clean, [30_000.0, 40_000.0]), None);
        }
    }
}

#[test]
fn each_colour_has_its_slope_and_its_start() {
    let clean = Signal::new(calls(128.0, 16_000));
    for (colour, db_per_octave) in COLOURS.into_iter().zip([3.01, 0.0, -3.01]) {
        let draw = Noise::coloured(colour).draw(&clean, None, Seed(1)).unwrap().unwrap();
        let bands: [_; 10] = std::array::from_fn(|octave| {
            if octave == 0 {
                [0.0, 6.0]
            } else {
                [1.0, 2.0].map(|edge| edge * 8000.0 / f64::from(1024 >> octave))
            }
        });
        let [below_start, octaves @ ..] = variances(draw.signal().audio(), bands);
        for (index, pair) in octaves.windows(2).enumerate() {
            let step = 10.0 * (pair[1] / pair[0]).log10();
            // An octave's measured level is the surer the more bins it has.
            assert!(
                (step - db_per_octave).abs() < 0.5 / 1.4f64.powi(index as i32),
                "{colour:?}, octave {index}: {step}"
            );
        }
        assert!(
            colour == Colour::White || below_start < 0.03 * octaves[0],
            "{colour:?}: {below_start}"
        );
    }
}

#[test]
fn pink_noise_is_as_loud_where_its_tiles_meet() {
    let clean = Signal::new(calls(128.0, 16_000));
    let draw = Noise::coloured(Colour::Pink).draw(&clean, None, Seed(1)).unwrap().unwrap();
    let mut power = [0.0; 28];
    for (index, pair) in draw.signal().audio().samples.windows(2).take(70 * 28 * 1024).enumerate() {
        power[index / 1024 % 28] += f64::from(pair[1] - pair[0]).powi(2);
    }
    assert!(power.iter().all(|part| (part / power[14] - 1.0).abs() < 0.03), "{power:?}");
}

#[test]
fn noise_follows_its_seed_and_not_the_folders_place() {
    let (first, second) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let clean = Signal::new(calls(0.3, 16_000));
    let samples = |noise: &Noise, seed| {
        noise.draw(&clean, None, Seed(seed)).unwrap().unwrap().signal().audio().clone()
    };
    for (one, other) in [
        (backgrounds(first.path()), backgrounds(second.path())),
        (Noise::coloured(Colour::Pink), Noise::coloured(Colour::Pink)),
    ] {
        assert_eq!(one.fingerprint(), other.fingerprint());
        // Half of the first tries meet the silent file.
        assert!((0..8).all(|seed| samples(&one, seed) == samples(&other, seed)
            && samples(&one, seed) != samples(&one, seed + 1)));
    }
    write_wav(&second.path().join("b/short.WAV"), &calls(0.8, 22_050));
    assert_ne!(
        backgrounds(first.path()).fingerprint(),
        Noise::recorded(second.path()).unwrap().fingerprint()
    );
}

#[test]
fn a_background_keeps_its_pitch_at_the_clips_rate() {
    let folder = tempfile::tempdir().unwrap();
    let hum = (0..8000)
        .map(|index| (f64::from(index) * std::f64::consts::TAU / 8.0).sin() as f32 / 2.0)
        .collect();
    write_wav(&folder.path().join("hum.wav"), &Audio { samples: hum, rate: 8000 });
    let draw = Noise::recorded(folder.path())
        .unwrap()
        .draw(&Signal::new(calls(2.5, 44_100)), None, Seed(0))
        .unwrap()
        .unwrap();
    let [hum, all] = variances(draw.signal().audio(), [[999.0, 1001.0], [0.0, 1e9]]);
    assert!(hum > 0.999_99 * all, "{hum} of {all}");
}

#[test]
fn a_silent_clip_has_no_snr() {
    let white = Noise::coloured(Colour::White);
    assert!(
        white
            .draw(&Signal::new(Audio { samples: vec![0.01; 999], rate: 8000 }), None, Seed(0))
            .unwrap()
            .is_none()
    );
    assert!(
        white
            .draw(&Signal::new(calls(1.0, 8000)), Some([5000.0, 6000.0]), Seed(0))
            .unwrap()
            .is_none()
    );
}

#[test]
fn useless_noise_is_refused_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |path: &Path| Noise::recorded(path).err().unwrap().to_string();
    assert!(refusal(&folder.path().join("absent")).contains("absent: no such file"));
    assert!(refusal(folder.path()).contains("holds no recordings"));

    let clean = Signal::new(calls(1.0, 48_000));
    write_wav(&folder.path().join("silent.wav"), &Audio { samples: vec![0.0; 500], rate: 48_000 });
    assert!(
        Noise::recorded(folder.path())
            .unwrap()
            .draw(&clean, None, Seed(0))
            .err()
            .unwrap()
            .message()
            .contains("were silent")
    );
    assert!(
        Noise::coloured(Colour::Pink)
            .draw(&clean, Some([5.0, 20.0]), Seed(0))
            .err()
            .unwrap()
            .message()
            .contains("starts at 24 Hz")
    );

    for name in ["one.wav", "two.mp3"] {
        std::fs::write(folder.path().join(name), "not audio").unwrap();
    }
    assert!(
        refusal(folder.path()).contains("one.wav") && refusal(folder.path()).contains("two.mp3")
    );
}
