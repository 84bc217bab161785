//! The tables of gates, and of one run against another.

use serde::{Deserialize, Serialize};

use crate::{Cell, Figure};

/// One rule of one gate, for one row that the gate matches.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GateRow {
    /// Its place in the suite, from 1.
    pub gate: usize,
    pub cell: Cell,
    pub batch: Option<usize>,
    pub threads: Option<usize>,
    pub metric: String,
    /// `min`, `max`, `max_drop` or `max_ratio`.
    pub rule: String,
    pub limit: f64,
    /// What is held against the limit: the metric, how much worse it is than the baseline's,
    /// or how many times worse than `against`'s.
    pub figure: Figure,
    /// The other side of a drop or a ratio.
    pub against: String,
    /// [`GateRow::PASS`], [`GateRow::FAIL`] or [`GateRow::INCONCLUSIVE`].
    pub verdict: String,
    /// Whether an inconclusive verdict fails the run.
    pub strict: bool,
    pub note: String,
}

impl GateRow {
    pub const PASS: &str = "pass";
    pub const FAIL: &str = "fail";
    pub const INCONCLUSIVE: &str = "inconclusive";

    pub fn fails_run(&self) -> bool {
        self.verdict == Self::FAIL || (self.strict && self.verdict == Self::INCONCLUSIVE)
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
    pub difference: Figure,
    /// Of the paired test, corrected for the number of figures; empty for times.
    pub p_adjusted: f64,
    /// [`DifferenceRow::BETTER`], [`DifferenceRow::WORSE`], or `same`, `unclear` or
    /// [`DifferenceRow::OTHER_MACHINE`].
    pub change: String,
}

impl DifferenceRow {
    pub const BETTER: &str = "better";
    pub const WORSE: &str = "worse";
    pub const SAME: &str = "same";
    pub const UNCLEAR: &str = "unclear";
    pub const OTHER_MACHINE: &str = "other machine";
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
    /// `broken` or `fixed` if the answer has more or fewer mistakes than before; else `changed`.
    pub change: String,
}

impl ChangeRow {
    pub const BROKEN: &str = "broken";
    pub const FIXED: &str = "fixed";
    pub const CHANGED: &str = "changed";
}
