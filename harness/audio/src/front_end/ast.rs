//! The front end that a Hugging Face Audio Spectrogram Transformer's folder describes.

use crate::features::kaldi_frame;
use crate::{AudioSpec, FeatureSpec, Preset, WindowSpec};

/// The keys of `preprocessor_config.json` that matter.
#[derive(Debug, Clone, PartialEq)]
pub struct AstPreprocessor {
    pub sampling_rate: u32,
    pub num_mel_bins: usize,
    pub max_length: usize,
    pub do_normalize: bool,
    pub mean: f64,
    pub std: f64,
}

impl AstPreprocessor {
    /// A card's three tables. Each window fills `max_length` frames exactly.
    pub fn specs(&self) -> (AudioSpec, WindowSpec, FeatureSpec) {
        let (frame, hop) = kaldi_frame(self.sampling_rate);
        let samples = frame as f64 + (self.max_length as f64 - 1.0) * hop as f64;
        let (mean, std, scale) =
            if self.do_normalize { (self.mean, self.std, None) } else { (0.0, 1.0, Some(1.0)) };
        (
            AudioSpec { sample_rate: self.sampling_rate, ..AudioSpec::default() },
            WindowSpec {
                seconds: Some(samples / f64::from(self.sampling_rate)),
                ..WindowSpec::default()
            },
            FeatureSpec {
                preset: Preset::Kaldi,
                mels: Some(self.num_mel_bins),
                frames: Some(self.max_length),
                mean: Some(mean),
                std: Some(std),
                scale,
                ..FeatureSpec::default()
            },
        )
    }
}
