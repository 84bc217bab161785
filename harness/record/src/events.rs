//! The tables of how systems detect events on clean audio. In both, a detection is right, and a true
//! event is found, if the two overlap.

use serde::{Deserialize, Serialize};

use crate::Cell;

/// What a system finds at its thresholds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EventRow {
    pub cell: Cell,
    /// Empty for all classes together.
    pub class: String,
    pub true_events: usize,
    pub found: usize,
    pub false_alarms: usize,
    pub hours: f64,
    pub recall: f64,
    pub recall_lo: f64,
    pub recall_hi: f64,
    pub false_alarms_per_hour: f64,
    pub false_alarms_per_hour_lo: f64,
    pub false_alarms_per_hour_hi: f64,
}

/// A corner of recall against false alarms per hour.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EventCurveRow {
    pub cell: Cell,
    /// Empty for all classes together, at one threshold.
    pub class: String,
    pub threshold: f64,
    /// The most that this or any higher threshold gives.
    pub false_alarms_per_hour: f64,
    pub recall: f64,
}
