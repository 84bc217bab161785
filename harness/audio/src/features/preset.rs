//! The conventions on which the libraries differ.

use super::spec::{
    Axis, FeatureSpec, FrameLength, Log, MelNorm, MelScale, Pad, PadMode, Preset, Taper, Triangles,
};

/// Kaldi's frame and hop, 25 and 10 ms, in samples.
pub(crate) fn kaldi_frame(rate: u32) -> (usize, usize) {
    (rate as usize / 40, rate as usize / 100)
}

/// The defaults that do not depend on the values of other keys.
pub(super) struct Conventions {
    pub window: Taper,
    pub center: bool,
    pub pad_mode: PadMode,
    pub frame_length: FrameLength,
    pub remove_dc: bool,
    pub preemphasis: f64,
    pub power: f64,
    pub mels: usize,
    pub fmin: f64,
    pub mel_scale: MelScale,
    pub mel_norm: MelNorm,
    pub triangles: Triangles,
    pub log: Log,
    pub log_offset: f64,
    pub log_floor: f64,
    pub top_db: f64,
    pub frames: usize,
    pub pad: Pad,
    pub mean: f64,
    pub std: f64,
    pub scale: f64,
    pub layout: &'static [Axis],
}

const LIBROSA: Conventions = Conventions {
    window: Taper::Hann,
    center: true,
    pad_mode: PadMode::Constant,
    frame_length: FrameLength::NFft,
    remove_dc: false,
    preemphasis: 0.0,
    power: 2.0,
    mels: 128,
    fmin: 0.0,
    mel_scale: MelScale::Slaney,
    mel_norm: MelNorm::Slaney,
    triangles: Triangles::Hz,
    log: Log::Db,
    log_offset: 0.0,
    log_floor: 1e-10,
    top_db: 80.0,
    frames: 0,
    pad: Pad::Audio,
    mean: 0.0,
    std: 1.0,
    scale: 1.0,
    layout: &[Axis::Channels, Axis::Mels, Axis::Frames],
};

const TORCHAUDIO: Conventions = Conventions {
    pad_mode: PadMode::Reflect,
    mel_scale: MelScale::Htk,
    mel_norm: MelNorm::None,
    top_db: f64::INFINITY,
    ..LIBROSA
};

/// `transforms.MFCC` limits its decibels, which `AmplitudeToDB()` does not.
const TORCHAUDIO_MFCC: Conventions = Conventions { top_db: 80.0, ..TORCHAUDIO };

/// The length and AudioSet's statistics are those of `ASTFeatureExtractor`.
const KALDI: Conventions = Conventions {
    window: Taper::HannSymmetric,
    center: false,
    frame_length: FrameLength::WinLength,
    remove_dc: true,
    preemphasis: 0.97,
    fmin: 20.0,
    triangles: Triangles::Mel,
    log: Log::Ln,
    log_floor: f32::EPSILON as f64,
    frames: 1024,
    pad: Pad::Frames,
    mean: -4.2677393,
    std: 4.5689974,
    scale: 0.5,
    layout: &[Axis::Frames, Axis::Mels],
    ..TORCHAUDIO
};

/// Kaldi's own defaults, since the Audio Spectrogram Transformer has no cepstra.
const KALDI_MFCC: Conventions = Conventions {
    window: Taper::Povey,
    mels: 23,
    frames: 0,
    mean: 0.0,
    std: 1.0,
    scale: 1.0,
    ..KALDI
};

/// Whisper limits `log10(x)` to 8 below its largest value, adds 4 and divides by 4. In decibels
/// each of those numbers is ten times as large.
const WHISPER: Conventions = Conventions {
    pad_mode: PadMode::Reflect,
    mels: 80,
    mean: -40.0,
    std: 40.0,
    layout: &[Axis::Mels, Axis::Frames],
    ..LIBROSA
};

/// The filters are `linear_to_mel_weight_matrix`'s defaults. The magnitudes and the offset are those
/// of the example under `mfccs_from_log_mel_spectrograms`.
const TENSORFLOW: Conventions = Conventions {
    center: false,
    pad_mode: PadMode::Constant,
    frame_length: FrameLength::WinLength,
    power: 1.0,
    mels: 20,
    fmin: 125.0,
    triangles: Triangles::Mel,
    log: Log::Ln,
    log_offset: 1e-6,
    layout: &[Axis::Frames, Axis::Mels],
    ..TORCHAUDIO
};

const LPC: Conventions = Conventions {
    window: Taper::Hamming,
    center: false,
    frame_length: FrameLength::WinLength,
    log_floor: 1e-20,
    layout: &[Axis::Frames, Axis::Mels],
    ..TORCHAUDIO
};

impl FeatureSpec {
    pub(super) fn conventions(&self) -> &'static Conventions {
        match self.preset {
            Preset::Librosa => &LIBROSA,
            Preset::Torchaudio if self.mfcc.is_some() => &TORCHAUDIO_MFCC,
            Preset::Torchaudio => &TORCHAUDIO,
            Preset::Kaldi if self.mfcc.is_some() => &KALDI_MFCC,
            Preset::Kaldi => &KALDI,
            Preset::Whisper => &WHISPER,
            Preset::Tensorflow => &TENSORFLOW,
            Preset::Lpc => &LPC,
        }
    }

    /// Whether this leaves `db_multiplier` to a default that was 20 in Chorus 0.1.0, and is now 10.
    pub fn has_changed_db_default(&self) -> bool {
        self.preset == Preset::Torchaudio
            && self.power == Some(1.0)
            && self.log.is_none_or(|log| log == Log::Db)
            && self.db_multiplier.is_none()
    }
}
