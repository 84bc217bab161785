//! Front ends, noise and perturbations, through the crate's public interface.

mod cards;
mod context;
mod lpc;
mod noise;
mod patches;
mod perturbations;
mod references;
mod sweep;
mod whole;
mod windows;

use std::path::Path;

use chorus_audio::{Audio, AudioSpec, FeatureSpec, FrontEnd, Signal, WindowSpec, decode};
use chorus_core::Result;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

#[derive(serde::Deserialize)]
struct Card {
    audio: AudioSpec,
    windows: WindowSpec,
    features: Option<FeatureSpec>,
}

impl Card {
    fn front_end(&self) -> Result<FrontEnd> {
        FrontEnd::new(&self.audio, &self.windows, self.features.as_ref())
    }
}

fn front_end(card: &str) -> FrontEnd {
    toml::from_str::<Card>(card).unwrap().front_end().unwrap()
}

/// The features of each distinct window, by the plain path.
fn features(front_end: &FrontEnd, audio: &Audio) -> Vec<Vec<f32>> {
    let signal = Signal::new(audio.clone());
    let mut windows = front_end.windows(&signal);
    let one = |index| {
        let mut out = vec![f32::NAN; front_end.input_shape().iter().product()];
        windows.features(index, &mut out);
        out
    };
    (0..front_end.windows(&signal).list().len()).map(one).collect()
}

/// Bursts of a tone over faint hiss.
fn calls(seconds: f64, rate: u32) -> Audio {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let sample = |index: usize| {
        let time = index as f64 / f64::from(rate);
        let tone = if (time * 3.0).fract() < 0.4 { 0.3 * (index as f64 * 0.41).sin() } else { 0.0 };
        (tone + random.random_range(-0.02..0.02)) as f32
    };
    Audio { samples: (0..(seconds * f64::from(rate)).round() as usize).map(sample).collect(), rate }
}

fn write_wav(path: &Path, audio: &Audio) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, decode::wav_bytes(audio)).unwrap();
}

/// NaN if either holds one.
fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
}
