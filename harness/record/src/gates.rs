//! The tables of gates, and of one run against another.

use serde::{Deserialize, Serialize};

use crate::{Cell, Interval, Verdict};

/// The key of a gate that sets a limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateRule {
    #[default]
    Min,
    Max,
    MaxDrop,
    MaxRatio,
}

/// One rule of one gate, for one row that the gate matches.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GateRow {
    /// The gate's position in the suite, from 1.
    pub gate: usize,
    pub cell: Cell,
    pub batch: Option<usize>,
    pub threads: Option<usize>,
    pub metric: String,
    pub rule: GateRule,
    pub limit: f64,
    /// What is compared with the limit: the metric, how much worse it is than the baseline's,
    /// or how many times worse than `against`'s.
    pub figure: Interval,
    /// What a drop or a ratio is relative to.
    pub against: String,
    pub verdict: Verdict,
    /// Whether an inconclusive verdict fails the run.
    pub strict: bool,
    pub note: String,
    /// Empty unless the gate judges classes.
    pub class: String,
}

impl GateRow {
    pub fn fails_run(&self) -> bool {
        self.verdict == Verdict::Fail || (self.strict && self.verdict == Verdict::Inconclusive)
    }
}

/// A figure of one run against the same figure of an earlier one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DifferenceRow {
    pub cell: Cell,
    pub batch: Option<usize>,
    pub threads: Option<usize>,
    pub metric: String,
    pub before_system: String,
    pub before_backend: String,
    pub before: f64,
    pub after: f64,
    /// After minus before.
    pub difference: Interval,
    /// Of the paired test, corrected for the number of figures; empty for times.
    pub p_adjusted: f64,
    pub change: FigureChange,
}

/// The figure of a class or a slice in two runs, paired clip by clip.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PairedChange {
    pub before: f64,
    pub after: f64,
    /// After minus before.
    pub difference: Interval,
    /// Corrected for the number of this metric's rows in the table.
    pub p_adjusted: f64,
    pub change: FigureChange,
}

/// One class on clean audio, against the earlier run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ClassDifferenceRow {
    pub cell: Cell,
    pub class: String,
    pub metric: String,
    pub paired: PairedChange,
    /// The rows of which this class is true.
    pub support: usize,
}

/// One slice on clean audio, against the earlier run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SliceDifferenceRow {
    pub cell: Cell,
    pub column: String,
    pub slice: String,
    pub metric: String,
    pub paired: PairedChange,
    pub n: usize,
}

/// What became of a figure between two runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FigureChange {
    #[default]
    Same,
    Better,
    Worse,
    Unclear,
    #[serde(rename = "other machine")]
    OtherMachine,
}

/// A clip or window that two runs answer differently. Classes are joined by `;`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ChangeRow {
    pub cell: Cell,
    pub file: String,
    pub start_s: Option<f64>,
    pub label: String,
    pub before: String,
    pub after: String,
    pub change: AnswerChange,
}

/// Whether an answer has as many mistakes as before, more, or fewer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AnswerChange {
    #[default]
    Changed,
    Broken,
    Fixed,
}
