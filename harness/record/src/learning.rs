//! The tables of simulated labelling, and of linear prediction (LPC).

use serde::{Deserialize, Serialize};

use crate::Interval;

/// The positives found, divided by the number that random picking is expected to find.
pub const ENRICHMENT: &str = "enrichment";

/// Where one seed's labelling stands after a round. Round 0 knows only the starting clips.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SeedRoundRow {
    /// The strategy.
    pub system: String,
    /// Counts from 1.
    pub seed: usize,
    pub round: usize,
    /// The clips in the pool before any was picked, and the positives among them.
    pub pool: usize,
    pub pool_positives: usize,
    /// The clips picked so far, and the positives among them.
    pub labelled: usize,
    pub found: usize,
    pub enrichment: f64,
    /// On the held-out clips, if there are any.
    pub f1: f64,
}

/// The mean and standard deviation of a figure over the seeds, after a round. A seed that has
/// stopped keeps its last figures.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RoundRow {
    pub system: String,
    pub round: usize,
    /// The seeds that had not stopped before this round.
    pub running: usize,
    /// `labelled`, `found`, `new_found` (in this round), `enrichment` or `f1`.
    pub measure: String,
    pub mean: f64,
    pub sd: f64,
}

/// A clip's similarity to an LPC matcher's reference clips.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SimilarityRow {
    pub model: String,
    pub file: String,
    pub label: String,
    pub similarity: f64,
    pub threshold: f64,
}

/// A point of one class's spectral envelope.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EnvelopeRow {
    pub model: String,
    pub class: String,
    pub hz: f64,
    /// The median and the quartiles of the clips' levels, in decibels above each clip's mean level.
    pub level: Interval,
}

/// The median and the quartiles of one class's `centroid` or `bandwidth`, in hertz.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BandwidthRow {
    pub model: String,
    pub class: String,
    pub measure: String,
    pub hz: Interval,
}

/// The extremes of a short stretch of one clip, before and after a model's band-pass filter.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FilteredRow {
    pub model: String,
    pub file: String,
    pub seconds: f64,
    pub raw_min: f64,
    pub raw_max: f64,
    pub filtered_min: f64,
    pub filtered_max: f64,
}
