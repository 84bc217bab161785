//! `run.json`: what was run, on what, and with which warnings.

use std::collections::BTreeMap;

use chorus_core::backend::{Device, Precision};
use chorus_core::{Account, Task};
use serde::{Deserialize, Serialize};

use crate::{Direction, Metric, WrongLabelOrder};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub format_version: u32,
    pub chorus_version: String,
    pub title: String,
    /// RFC 3339.
    pub started: String,
    pub wall_seconds: f64,
    /// The suite with its defaults filled in.
    pub suite: serde_json::Value,
    pub seed: u64,
    /// Bootstrap resamples behind each interval.
    pub resamples: usize,
    /// The score from which a class counts as present, where classes are decided one by one.
    pub threshold: f64,
    pub dataset: DatasetInfo,
    /// Models, then ensembles, in the suite's order.
    pub systems: Vec<SystemInfo>,
    pub engines: Vec<EngineInfo>,
    /// The suite's metrics. The first ranks the systems.
    pub metrics: Vec<MetricInfo>,
    /// Clean first.
    pub conditions: Vec<ConditionInfo>,
    pub repeats: usize,
    /// The band in which SNR is set, if not the whole spectrum.
    pub band_hz: Option<[f64; 2]>,
    pub machine: Machine,
    /// The cores that other programs used during timing, if that was enough to spoil the times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busy_cores: Option<f64>,
    /// Of the repository that holds the suite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitInfo>,
    /// That of the run which this one is compared with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline_git: Option<GitInfo>,
    /// Windows that an engine scored in this run.
    pub windows_inferred: u64,
    /// Windows whose logits came from the cache.
    pub windows_cached: u64,
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wrong_label_orders: Vec<WrongLabelOrder>,
    /// What became of each file, row and column that was read.
    #[serde(default)]
    pub inputs: Vec<Account>,
    /// Set if the suite fits thresholds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold_target: Option<crate::ThresholdTarget>,
    /// Text files for the user to take away, such as a tuned ensemble, by their names in the run folder.
    pub attachments: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GitInfo {
    pub commit: String,
    /// Whether a tracked file differed from the commit.
    pub dirty: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DatasetInfo {
    pub name: String,
    /// `None` when nothing is scored against labels.
    pub task: Option<Task>,
    /// The positive class of a binary task.
    pub positive: Option<String>,
    pub synthetic: bool,
    pub credit: Option<String>,
    pub splits: Vec<String>,
    /// Covers the scored clips' names, audio and labels.
    pub hash: String,
    pub clips: usize,
    /// The number of scored windows, where windows are scored instead of clips.
    pub windows: Option<usize>,
    pub groups: usize,
    pub seconds: f64,
    pub classes: usize,
    /// The classes that macro AP and AUC average over.
    pub classes_with_positive: usize,
    pub skipped_clips: usize,
    /// Scored clips that share a group or their audio with another split, or that a model learned from.
    pub leaked_clips: usize,
    /// Those of the leaked clips that a model learned from.
    #[serde(default)]
    pub learned_clips: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SystemInfo {
    pub name: String,
    /// An ensemble's members; empty for a model.
    pub members: Vec<String>,
    /// One line, such as `16 kHz, 5 windows of 2 s, 64 log-mels`.
    pub summary: String,
    /// Covers the weights and the card, or the members and how they are combined.
    pub hash: String,
    /// The card or the ensemble file with its defaults filled in.
    pub definition: serde_json::Value,
    /// Seeded random weights, good for timing only.
    pub random_weights: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EngineInfo {
    /// As in the tables' `backend` column.
    pub name: String,
    pub description: String,
    pub version: String,
    pub precision: Precision,
    pub device: Device,
    /// The models that it ran, each with its batch size.
    pub models: Vec<(String, usize)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MetricInfo {
    /// As in the tables' `metric` column.
    pub name: String,
    /// For people, such as `Macro F1`.
    pub title: String,
    pub higher_is_better: bool,
}

impl MetricInfo {
    pub fn direction(&self) -> Direction {
        if self.higher_is_better { Direction::HigherIsBetter } else { Direction::LowerIsBetter }
    }

    /// Whether it judges the order of scores, as AP and AUC do, and not decisions.
    pub fn ranks_scores(&self) -> bool {
        Metric::from_name(&self.name).is_some_and(Metric::ranks_scores)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ConditionInfo {
    /// As in the tables' `condition` column.
    pub name: String,
    pub snr_db: Option<f64>,
    /// Its place on a curve; `None` for clean audio and for chains.
    pub point: Option<SweepPoint>,
    /// Covers everything that determines the altered audio, including any background files.
    #[serde(default)]
    pub hash: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SweepPoint {
    /// The noise or perturbation, such as `pink` or `gain`.
    pub sweep: String,
    /// The axis's title with its unit, such as `SNR (dB)`.
    pub axis: String,
    /// What follows a level in a sentence, such as `dB` or `×`; empty for a share.
    #[serde(default)]
    pub unit: String,
    pub level: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub cpu: String,
    pub cores: usize,
    /// The run's thread budget.
    pub threads: usize,
    pub os: String,
}
