//! A model card's `[audio]` and `[windows]` tables, as written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Resampler;

/// What is done to the whole recording.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AudioSpec {
    pub sample_rate: u32,
    pub resampler: Option<Resampler>,
    /// Blocks that are more than this many decibels below the loudest are dropped.
    pub trim_db: Option<f64>,
    /// The length of those blocks; 0.2 unless given.
    pub trim_block_seconds: Option<f64>,
    pub trim_method: Option<TrimMethod>,
    /// A shorter recording is repeated whole until it is at least this long.
    pub repeat_to_seconds: Option<f64>,
}

/// Where a block's level is measured.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrimMethod {
    /// Over the block itself.
    #[default]
    Blocks,
    /// Around the block's start, as in `librosa.effects.split`.
    Librosa,
}

/// How a recording is cut into the model's inputs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WindowSpec {
    /// A window's length.
    pub seconds: Option<f64>,
    /// Instead: a window is this many frames of one spectrogram of the whole recording.
    pub frames: Option<usize>,
    /// In place of `seconds`: one window for each recording, at its own length.
    pub whole: Option<bool>,
    /// With `whole`, a longer recording is refused; 120 unless given.
    pub max_seconds: Option<f64>,
    /// This many windows, spread evenly from the start to the end.
    pub count: Option<usize>,
    /// A window this often; `seconds` if neither this nor `count` is given.
    pub hop_seconds: Option<f64>,
    /// The same, for windows of `frames`.
    pub hop_frames: Option<usize>,
    /// The sound before each window that the model is also given, with zeros before the recording.
    pub context_seconds: Option<f64>,
    pub tail: Option<Tail>,
    /// A padded tail with less sound than this is dropped.
    pub min_tail_seconds: Option<f64>,
    pub normalize: Option<Normalize>,
    /// The axes of a raw waveform; `["samples"]` unless given.
    pub layout: Option<Vec<WaveformAxis>>,
}

/// What becomes of the sound after the last hop that fits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tail {
    /// One more window ends with the recording.
    #[default]
    Align,
    /// One more window starts at the next hop and is padded.
    Pad,
    Drop,
}

/// How each window's samples are scaled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Normalize {
    #[default]
    None,
    /// The largest absolute value becomes one.
    Peak,
    /// Zero mean and unit variance, as wav2vec 2.0 takes it.
    Standardize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaveformAxis {
    Channels,
    Samples,
}
