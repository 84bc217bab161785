//! The pictures and sounds that a report shows.

use chorus_events::Outcome;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Media {
    /// One clip, in each condition.
    pub examples: Vec<Example>,
    /// The most confident wrong answers on clean audio.
    pub mistakes: Vec<Mistake>,
    /// The recordings with most missed events and false alarms, the worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timelines: Vec<TimelinePicture>,
}

/// A stretch of a recording, with one system's events in it on clean audio.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimelinePicture {
    pub system: String,
    pub file: String,
    /// The three counts are of the whole recording.
    pub found: usize,
    pub missed: usize,
    pub false_alarms: usize,
    pub events: Vec<TimelineEvent>,
    pub spectrogram: Spectrogram,
}

/// A true or a detected event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimelineEvent {
    pub class: String,
    pub start_s: f64,
    pub end_s: f64,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Example {
    pub file: String,
    pub label: String,
    pub condition: String,
    pub snr_db: Option<f64>,
    pub spectrogram: Spectrogram,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mistake {
    pub system: String,
    pub file: String,
    pub label: String,
    pub predicted: String,
    pub score: f64,
    pub spectrogram: Spectrogram,
    /// The stretch that the spectrogram shows, as a WAV file that browsers play.
    #[serde(skip)]
    pub wav: Vec<u8>,
    /// How many times faster than life `wav` plays, to bring it into human hearing.
    pub speed: f64,
}

/// Power on a linear frequency axis from 0 to `top_hz`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spectrogram {
    pub start_s: f64,
    pub seconds: f64,
    pub top_hz: f64,
    /// Level 255 is the loudest cell, and level 0 is this many decibels below it or more.
    pub range_db: f64,
    pub width: usize,
    /// Rows of `width` levels, from the highest frequency down.
    #[serde(skip)]
    pub levels: Vec<u8>,
}
