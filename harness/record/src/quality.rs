//! The tables of how well systems classify.

use serde::{Deserialize, Serialize};

use crate::Interval;

/// The condition in which nothing is added to the audio.
pub const CLEAN: &str = "clean";

/// One system on one engine in one condition.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub system: String,
    pub backend: String,
    /// [`CLEAN`], a noise's name, or a perturbation with its level, such as `gain=0.5`.
    pub condition: String,
    pub snr_db: Option<f64>,
}

/// A headline figure.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ResultRow {
    pub cell: Cell,
    pub batch: Option<usize>,
    pub threads: Option<usize>,
    pub metric: String,
    pub figure: Interval,
    /// The clips, windows or timed calls behind the figure.
    pub n: usize,
}

/// A system's answer for one clip, or for one window of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PredictionRow {
    pub cell: Cell,
    pub file: String,
    /// The true labels, joined by `;`.
    pub label: String,
    /// Empty where no class is above all others.
    pub top_label: String,
    pub top_score: f64,
    /// Counts from 1.
    pub repeat: usize,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
}

/// One class's `precision`, `recall`, `f1`, `average_precision` or `roc_auc`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ClassRow {
    pub cell: Cell,
    pub class: String,
    pub metric: String,
    pub figure: Interval,
    /// The rows of which this class is true.
    pub support: usize,
}

/// A cell of a confusion matrix that is not zero.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfusionRow {
    pub cell: Cell,
    pub label: String,
    /// Empty for the rows without an answer.
    pub predicted: String,
    /// Averaged over repeats.
    pub count: f64,
    /// The share of `label`'s rows.
    pub share: Interval,
}

/// One system minus another on the same clips.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PairedTest {
    pub difference: Interval,
    pub p_value: f64,
    /// Corrected for the number of tests in its family.
    pub p_adjusted: f64,
    pub supported: bool,
}

/// `cell`'s system minus another, on the same clips.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ComparisonRow {
    pub cell: Cell,
    pub other_system: String,
    pub other_backend: String,
    pub metric: String,
    /// Corrected for the number of pairs: on clean audio, or else in all other conditions together.
    pub test: PairedTest,
}

/// Whether a system could be the best of its ranking, by multiple comparisons with the best.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StandingRow {
    pub cell: Cell,
    pub metric: String,
    /// The p-value of the hypothesis that no other system is better.
    pub p_best: f64,
    pub ruled_out: bool,
}

/// The slice column that sets clips which leak from another split (`leaked`) apart from the
/// rest (`clean`).
pub const LEAKAGE: &str = "leakage";

/// A metric on the clips that share a value of a manifest column, or of [`LEAKAGE`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SliceRow {
    pub cell: Cell,
    pub column: String,
    pub slice: String,
    pub metric: String,
    pub figure: Interval,
    pub n: usize,
}

/// The slice that a clip is in, from which two runs' slices can be paired.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SliceMemberRow {
    pub file: String,
    pub column: String,
    pub slice: String,
}

/// A point of a curve on clean audio: `roc` (false against true positive rate),
/// `precision_recall` (recall against precision), `threshold_precision`, `threshold_recall`,
/// `threshold_f1`, and `reliability` or `reliability_calibrated` (confidence against accuracy).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CurveRow {
    pub cell: Cell,
    pub curve: String,
    pub x: f64,
    pub y: f64,
    /// The rows in a reliability bin.
    pub n: Option<usize>,
}

/// A whole sweep in two figures.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SweepRow {
    pub system: String,
    pub backend: String,
    /// The noise or perturbation.
    pub sweep: String,
    pub metric: String,
    /// The area under the curve over the width of the axis: the mean score across it.
    pub area: Interval,
    /// The level at which the score is half the clean one, if the sweep reaches it.
    pub halves_at: Option<f64>,
}

/// As a sweep's name, stands for the mean of all the run's sweeps.
pub const ALL_SWEEPS: &str = "*";

/// A system's mean score across a sweep, minus another's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SweepComparisonRow {
    pub system: String,
    pub backend: String,
    pub other_system: String,
    pub other_backend: String,
    /// A noise, a perturbation or [`ALL_SWEEPS`].
    pub sweep: String,
    pub metric: String,
    /// Corrected for the number of pairs in all sweeps together.
    pub test: PairedTest,
    /// How much lower an SNR the system stands before it falls to `gain_score`. Only a supported
    /// lead in noise has one, and only if the sweep takes both systems past that score.
    pub gain_db: Option<f64>,
    pub gain_db_lo: Option<f64>,
    pub gain_db_hi: Option<f64>,
    pub gain_score: Option<f64>,
}

/// The SNR within the band that a model listens to, over the clips.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BandSnrRow {
    pub model: String,
    pub condition: String,
    pub snr_db: f64,
    pub low_hz: f64,
    pub high_hz: f64,
    pub median_snr_db: f64,
    pub min_snr_db: f64,
    pub max_snr_db: f64,
}

/// A setting fitted on a validation split, and what it does to one metric on the scored split.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CalibrationRow {
    pub cell: Cell,
    /// `temperature` or `threshold`.
    pub setting: String,
    pub fitted: f64,
    pub metric: String,
    pub before: f64,
    pub after: Interval,
}

/// How often answers stop at one level of a taxonomy (or at `unknown`), and are right there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HierarchyRow {
    pub cell: Cell,
    pub level: String,
    pub coverage: Interval,
    pub accuracy: f64,
    pub accuracy_lo: f64,
    pub accuracy_hi: f64,
    pub n: usize,
}

/// What a system says of a sound that holds none of its classes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProbeRow {
    pub system: String,
    pub backend: String,
    pub probe: String,
    /// Empty where no class is above all others.
    pub top_label: String,
    pub top_score: f64,
}

/// A clip of the scored split.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ClipRow {
    pub file: String,
    pub group: String,
    pub hash: String,
    pub seconds: Option<f64>,
    pub sample_rate: Option<usize>,
    /// Quality flags with their reasons, joined by `; `.
    pub flags: String,
    /// How the clip leaks from another split; empty if it does not.
    pub leak: String,
    /// Why the clip was left out; empty if it was scored.
    pub skipped: String,
    /// As the dataset gives or draws it; empty if it has no splits, and in runs of Chorus 0.1.0.
    pub split: String,
}
