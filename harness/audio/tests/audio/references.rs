//! Against what the libraries themselves give; the scripts are in `tests/reference`.

use std::path::Path;

use chorus_audio::{AstPreprocessor, Audio, FrontEnd, PerturbSpec, decode};
use chorus_core::Seed;
use safetensors::SafeTensors;
use serde::Deserialize;

use crate::{features, front_end, largest_difference};

const THINNING: usize = 23;

struct Case {
    name: String,
    recipe: String,
    shape: Vec<usize>,
    expected: Vec<f32>,
}

fn reference(file: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reference").join(file)
}

fn sound() -> Audio {
    decode::read(&reference("sound.wav"), None).unwrap().audio
}

/// Runs `compute` on every case under `prefix`, and reports all that miss their tolerance.
fn compare(prefix: &str, tolerance: f32, compute: impl Fn(&Case) -> Vec<f32>) {
    let mut differences = Vec::new();
    for library in ["librosa", "torch", "speech", "patches"] {
        let bytes = std::fs::read(reference(&format!("{library}.safetensors"))).unwrap();
        let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
        let tensors = SafeTensors::deserialize(&bytes).unwrap();
        for (name, tensor) in tensors.iter().filter(|(name, _)| name.starts_with(prefix)) {
            let case = Case {
                name: format!("{library} {name}"),
                recipe: header.metadata().as_ref().unwrap()[name].clone(),
                shape: tensor.shape().to_vec(),
                expected: tensor
                    .data()
                    .as_chunks()
                    .0
                    .iter()
                    .map(|bytes| f32::from_le_bytes(*bytes))
                    .collect(),
            };
            differences.push((largest_difference(&compute(&case), &case.expected), case.name));
        }
    }
    println!("{differences:?}");
    assert!(
        !differences.is_empty()
            && differences.iter().all(|(difference, _)| *difference <= tolerance)
    );
}

fn thinned(samples: &[f32]) -> Vec<f32> {
    samples.iter().step_by(THINNING).skip(1).copied().collect()
}

fn resampled(case: &Case) -> Vec<f32> {
    #[derive(Deserialize)]
    struct Recipe {
        from: u32,
        to: u32,
        resampler: String,
        length: usize,
        /// The samples at the end that the library fills with zeros.
        #[serde(default)]
        zeros: usize,
    }
    let Recipe { from, to, resampler, length, zeros } = toml::from_str(&case.recipe).unwrap();
    let seconds = (length + 9) as f64 / f64::from(to);
    let front_end = front_end(&format!(
        "audio = {{ sample_rate = {to}, resampler = '{resampler}' }}\nwindows.seconds = {seconds}"
    ));
    let samples = features(&front_end, &Audio { rate: from, ..sound() }).remove(0);
    assert_eq!(
        samples.iter().rposition(|sample| *sample != 0.0),
        Some(length - zeros - 1),
        "{}",
        case.name
    );
    thinned(&samples[..length])
}

fn features_of_card(case: &Case) -> Vec<f32> {
    let front_end = front_end(&case.recipe);
    assert_eq!(front_end.input_shape(), &case.shape[1..], "{}", case.name);
    features(&front_end, &sound()).concat()
}

fn perturbed(case: &Case) -> Vec<f32> {
    #[derive(Deserialize)]
    struct Recipe {
        spec: PerturbSpec,
        length: usize,
    }
    let Recipe { spec, length } = toml::from_str(&case.recipe).unwrap();
    let samples = spec.resolve(Path::new("")).unwrap()[0].apply(&sound(), Seed(0)).unwrap().samples;
    assert_eq!(samples.len(), length, "{}", case.name);
    thinned(&samples)
}

/// The sound sweeps through the band's edge, where soxr's slope varies a little with the ratio.
const SOXR_TOLERANCE: f32 = 2e-3;

#[test]
fn the_default_resampler_matches_soxr() {
    compare("resample/soxr", SOXR_TOLERANCE, resampled);
}

#[test]
fn the_other_resamplers_match_scipy_and_torchaudio() {
    compare("resample/scipy", 1e-5, resampled);
    compare("resample/torchaudio", 1e-5, resampled);
}

#[test]
fn features_match_librosa_and_torchaudio() {
    compare("features/", 1e-3, features_of_card);
}

#[test]
fn the_kaiser_resamplers_match_resampy_under_librosa() {
    compare("resample/kaiser", 2e-6, resampled);
    // At these ratios the filter's phases are interpolated.
    compare("resample/uneven kaiser", 2e-5, resampled);
}

#[test]
fn the_whisper_preset_matches_transformers() {
    compare("whisper/", 1e-4, features_of_card);
}

#[test]
fn the_tensorflow_preset_matches_the_formulas_of_tf_signal() {
    compare("tensorflow/", 1e-3, features_of_card);
}

#[test]
fn kaldis_own_features_match_those_of_16_bit_samples() {
    compare("kaldi/", 1e-3, features_of_card);
}

#[test]
fn mfccs_match_librosa_and_torchaudio() {
    compare("mfcc/", 1e-3, features_of_card);
}

#[test]
fn pcen_matches_librosa() {
    compare("pcen/", 1e-4, features_of_card);
}

#[test]
fn decibels_of_magnitudes_match_each_librarys_functions() {
    compare("decibels/", 1e-3, features_of_card);
}

#[test]
fn patches_are_those_of_librosas_spectrogram_of_the_whole_recording() {
    compare("patches/", 2e-4, features_of_card);
}

#[test]
fn trimming_keeps_what_librosa_keeps() {
    compare("trim/", 0.0, |case| {
        #[derive(Deserialize)]
        struct Recipe {
            /// Each scales 1,000 samples.
            gains: Vec<f32>,
            audio: toml::Table,
            length: usize,
        }
        let Recipe { gains, audio, length } = toml::from_str(&case.recipe).unwrap();
        let mut sound = sound();
        for (part, gain) in sound.samples.chunks_mut(1000).zip(gains) {
            part.iter_mut().for_each(|sample| *sample *= gain);
        }
        let heard = front_end(&format!("windows.seconds = 0.1\n[audio]\n{audio}")).hear(sound);
        assert_eq!(heard.samples.len(), length, "{}", case.name);
        thinned(&heard.samples)
    });
}

#[test]
fn a_preprocessor_file_gives_the_features_of_transformers() {
    compare("ast/", 1e-3, |case| {
        let config: serde_json::Value = serde_json::from_str(&case.recipe).unwrap();
        let number = |key: &str| config[key].as_f64().unwrap();
        let preprocessor = AstPreprocessor {
            sampling_rate: number("sampling_rate") as u32,
            num_mel_bins: number("num_mel_bins") as usize,
            max_length: number("max_length") as usize,
            do_normalize: config["do_normalize"] == true,
            mean: number("mean"),
            std: number("std"),
        };
        let (audio, windows, spec) = preprocessor.specs();
        let front_end = FrontEnd::new(&audio, &windows, Some(&spec)).unwrap();
        assert_eq!(front_end.input_shape(), &case.shape[1..], "{}", case.name);
        features(&front_end, &sound()).remove(0)
    });
}

#[test]
fn filters_match_scipy() {
    for kind in ["low_pass", "high_pass", "band_pass"] {
        compare(&format!("perturb/{kind}"), 1e-6, perturbed);
    }
}

#[test]
fn changes_of_time_and_pitch_match_librosa() {
    compare("perturb/time_stretch", 1e-4, perturbed);
    compare("perturb/speed", SOXR_TOLERANCE, perturbed);
    compare("perturb/pitch_shift", SOXR_TOLERANCE, perturbed);
}
