//! A model card's `[features]` table, as written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A spectrogram. A key that is left out takes the preset's value; `docs/reference/front-ends.md` lists them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FeatureSpec {
    pub preset: Preset,

    /// Samples are multiplied by this first: 32768 gives 16-bit values, as Kaldi reads them.
    pub sample_scale: Option<f64>,

    pub n_fft: Option<usize>,
    pub win_length: Option<usize>,
    pub hop: Option<usize>,
    pub window: Option<Taper>,
    /// Whether frames are centred on multiples of `hop`, which needs padding.
    pub center: Option<bool>,
    pub pad_mode: Option<PadMode>,
    /// Whether frames go on, padded with zeros, for as long as they start within the sound.
    pub pad_end: Option<bool>,
    pub frame_length: Option<FrameLength>,
    /// Whether each frame's mean is subtracted.
    pub remove_dc: Option<bool>,
    pub preemphasis: Option<f64>,
    /// 1 for magnitude, 2 for power.
    pub power: Option<f64>,

    pub mels: Option<usize>,
    pub fmin: Option<f64>,
    pub fmax: Option<f64>,
    pub mel_scale: Option<MelScale>,
    pub mel_norm: Option<MelNorm>,
    pub triangles: Option<Triangles>,

    /// The poles of a linear prediction.
    pub order: Option<usize>,
    pub values: Option<LpcValues>,
    /// The frequencies at which its envelope is taken.
    pub points: Option<usize>,

    pub log: Option<Log>,
    /// The logarithm is taken of `max(x + log_offset, log_floor)`.
    pub log_offset: Option<f64>,
    pub log_floor: Option<f64>,
    /// Decibels are 10 or 20 times the logarithm to base ten.
    pub db_multiplier: Option<f64>,
    pub db_ref: Option<DbReference>,
    /// Values are raised to within this many decibels of the window's largest; `inf` for none.
    pub top_db: Option<f64>,
    /// The settings of `log = "pcen"`.
    pub pcen: Option<PcenSpec>,

    /// This many cepstral coefficients take the place of the mels.
    pub mfcc: Option<usize>,
    pub lifter: Option<f64>,
    /// Whether the first coefficient is the logarithm of the frame's energy, as in Kaldi.
    pub energy: Option<bool>,
    pub energy_floor: Option<f64>,

    /// Frames are dropped, or zeros added, to make this many; 0 leaves them as they are.
    pub frames: Option<usize>,
    pub pad: Option<Pad>,
    /// Whether each window is brought to zero mean and unit variance.
    pub standardize: Option<bool>,
    /// Whether each window is stretched to fill 0 to 1.
    pub min_max: Option<bool>,
    /// Values then become `(x - mean) / std * scale`.
    pub mean: Option<f64>,
    pub std: Option<f64>,
    pub scale: Option<f64>,

    /// `[mels, frames]` after bilinear resizing.
    pub resize: Option<[usize; 2]>,
    /// How many times the spectrogram is repeated.
    pub channels: Option<usize>,
    pub layout: Option<Vec<Axis>>,
}

/// Per-channel energy normalisation. The keys and their defaults are those of `librosa.pcen`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PcenSpec {
    pub gain: Option<f64>,
    pub bias: Option<f64>,
    pub power: Option<f64>,
    /// The memory of the smoothed energy, in seconds.
    pub time_constant: Option<f64>,
    /// Instead: each frame's share in the smoothed energy.
    pub b: Option<f64>,
    pub eps: Option<f64>,
    pub start: Option<PcenStart>,
}

macro_rules! choices {
    ($($(#[$meta:meta])* $name:ident { $($variants:tt)* })*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        $(#[$meta])*
        pub enum $name { $($variants)* }
    )*};
}

choices! {
    /// Whose conventions are the defaults.
    #[derive(Default)]
    Preset {
        /// `melspectrogram`, then `power_to_db`.
        #[default]
        Librosa,
        /// `MelSpectrogram`, then `AmplitudeToDB`.
        Torchaudio,
        /// Kaldi's filter bank, as the Audio Spectrogram Transformer uses it.
        Kaldi,
        /// Whisper's log-mel spectrogram.
        Whisper,
        /// `tf.signal`'s `stft` and `linear_to_mel_weight_matrix`, then a logarithm.
        Tensorflow,
        /// Linear prediction in place of a spectrum.
        Lpc,
    }

    /// What a frame's linear prediction gives.
    #[derive(Default)]
    LpcValues {
        /// `order + 1` of them, of which the first is 1.
        #[default]
        Coefficients,
        /// The power of the fitted filter across the band.
        Envelope,
        /// The envelope's centroid and bandwidth, in hertz.
        Bandwidth,
    }

    /// The window function. `Hann` and `Hamming` are periodic.
    Taper { Hann, HannSymmetric, Hamming, HammingSymmetric, Povey, Rectangular }

    PadMode { Constant, Reflect }

    /// The samples that a frame spans.
    FrameLength {
        /// With the window function in their middle.
        NFft,
        /// With zeros after them, as in Kaldi and TensorFlow.
        WinLength,
    }

    MelScale {
        Slaney,
        Htk,
        /// No filter bank: the rows are the FFT's bins.
        None,
    }

    MelNorm {
        /// Every filter has the same area.
        Slaney,
        None,
    }

    /// The scale on which the filters' sides are straight.
    Triangles { Hz, Mel }

    Log {
        Db,
        Ln,
        Log10,
        /// Per-channel energy normalisation in place of a logarithm.
        Pcen,
        None,
    }

    /// The smoothed energy before the first frame.
    PcenStart {
        /// As in librosa.
        One,
        FirstFrame,
    }

    /// What 0 dB stands for.
    DbReference {
        One,
        /// The window's largest value.
        Max,
    }

    /// What fills a window that the recording does not.
    Pad {
        /// Zero samples.
        Audio,
        /// Zero features, after the logarithm.
        Frames,
    }

    Axis { Channels, Mels, Frames }
}
