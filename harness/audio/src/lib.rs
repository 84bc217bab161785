//! Decoding, resampling, noise, windows and features.

mod band;
mod check;
pub mod decode;
mod features;
mod fft;
pub mod fingerprint;
mod folder;
mod front_end;
mod noise;
mod perturb;
mod picture;
pub mod playback;
mod probe;
mod quality;
mod random;
mod resample;
mod signal;
mod sound;
mod spool;
mod tally;
mod vector;
mod walk;

pub use band::check_band;
pub use features::spec::{
    Axis, DbReference, FeatureSpec, FrameLength, Log, LpcValues, MelNorm, MelScale, Pad, PadMode,
    PcenSpec, PcenStart, Preset, Taper, Triangles,
};
pub use front_end::{
    AstPreprocessor, AudioSpec, FrontEnd, Level, Mix, Normalize, Tail, TrimMethod, WaveformAxis,
    Window, WindowSpec, Windowed, window_starts,
};
pub use noise::{Colour, DrawnNoise, Noise};
pub use perturb::{
    ChainPreset, ChainSpec, PerturbKind, PerturbSpec, Perturbation, StepSpec, band_pass,
};
pub use picture::spectrogram;
pub use probe::probes;
pub use quality::QualityFlag;
pub use resample::{Resampler, resample};
pub use signal::{Opened, Signal};
pub use sound::Sound;
pub use spool::{Spool, Spooled};
pub use walk::{FolderContents, files_under, mark_as_output, path_text, recordings_under};

/// One channel of sound, with full scale at ±1.
#[derive(Debug, Clone, PartialEq)]
pub struct Audio {
    pub samples: Vec<f32>,
    /// Samples per second.
    pub rate: u32,
}

impl Audio {
    pub fn seconds(&self) -> f64 {
        self.samples.len() as f64 / f64::from(self.rate)
    }
}
