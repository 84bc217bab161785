//! The thresholds that a run fitted for each class, and what they achieve.

use serde::{Deserialize, Serialize};

/// A system's threshold for one class, with its figures on the scored split. A figure is empty
/// where there is no threshold, or nothing to count.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ThresholdRow {
    pub system: String,
    pub class: String,
    pub threshold: Option<f32>,
    pub precision: Option<f64>,
    pub precision_lo: Option<f64>,
    pub precision_hi: Option<f64>,
    pub recall: Option<f64>,
    pub recall_lo: Option<f64>,
    pub recall_hi: Option<f64>,
    /// These count events, and need timed labels.
    pub false_alarms_per_hour: Option<f64>,
    pub false_alarms_per_hour_lo: Option<f64>,
    pub false_alarms_per_hour_hi: Option<f64>,
    /// The share of the true events that a detection overlaps.
    pub overlap_recall: Option<f64>,
    pub overlap_recall_lo: Option<f64>,
    pub overlap_recall_hi: Option<f64>,
    /// The scored rows of which the class is true.
    pub support: Option<usize>,
    pub status: FitStatus,
    /// The true examples to tune on, or the checked detections.
    pub examples: usize,
    /// Where those are too few.
    pub needed: Option<usize>,
    /// Where the target is out of reach, the nearest figure that the tuning data supports.
    pub best: Option<f64>,
    /// The rows to tune on that reach the threshold.
    pub tuning_detections: Option<usize>,
    /// From checked detections: the regression's line, and the threshold's 95% interval.
    pub intercept: Option<f64>,
    pub slope: Option<f64>,
    pub threshold_lo: Option<f32>,
    pub threshold_hi: Option<f32>,
    pub backend: String,
    pub condition: String,
    pub snr_db: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FitStatus {
    #[default]
    Fitted,
    TooFewExamples,
    OutOfReach,
}

/// A point of one class's curve.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ClassCurveRow {
    pub system: String,
    pub class: String,
    pub curve: ClassCurve,
    pub x: f64,
    pub y: f64,
    pub y_lo: Option<f64>,
    pub y_hi: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClassCurve {
    /// Recall against precision, on the scored split's clean audio.
    #[default]
    PrecisionRecall,
    /// The mean score of some checked detections against the share of them that is right.
    Checked,
    /// A score against the regression's chance that its detection is right.
    Regression,
}

/// What a run's thresholds were fitted for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThresholdTarget {
    Precision(f64),
    Recall(f64),
    FalseAlarmsPerHour(f64),
    BestF1,
    /// The chance that a detection at the threshold is right, by a regression on checked ones.
    ChanceOfBeingRight(f64),
}

impl std::fmt::Display for ThresholdTarget {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Precision(share) => write!(formatter, "a precision of {share}"),
            Self::Recall(share) => write!(formatter, "a recall of {share}"),
            Self::FalseAlarmsPerHour(1.0) => write!(formatter, "1 false alarm per hour"),
            Self::FalseAlarmsPerHour(rate) => write!(formatter, "{rate} false alarms per hour"),
            Self::BestF1 => write!(formatter, "the best F1"),
            Self::ChanceOfBeingRight(share) => write!(formatter, "a {share} chance of being right"),
        }
    }
}
