//! The tables of what an ensemble's members and rules add.

use serde::{Deserialize, Serialize};

use crate::{Cell, Figure};

/// One system minus another on the same clips.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PairedTest {
    pub difference: Figure,
    pub p_value: f64,
    /// Corrected for the number of tests of this ensemble, condition and metric.
    pub p_adjusted: f64,
    pub supported: bool,
}

/// A variant of an ensemble, which is `cell`'s system, minus the ensemble as written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AblationRow {
    pub cell: Cell,
    pub ensemble: String,
    /// `alone`, `left_out`, `rule_off`, `average` or `weights`.
    pub kind: String,
    /// Such as `without owl-cnn`.
    pub variant: String,
    pub metric: String,
    pub test: PairedTest,
}

/// How unlike two members of `cell`'s ensemble are, each scoring alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DiversityRow {
    pub cell: Cell,
    pub member: String,
    pub other_member: String,
    /// Pearson's, of score minus truth over all rows and classes.
    pub error_correlation: f64,
    /// The share of rows on which their answers differ.
    pub disagreement: Figure,
}

/// The [`SearchRow::role`] of the search's result.
pub const TUNED: &str = "tuned";

/// The tuned ensemble minus `cell`'s system, on data that the search did not see.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SearchRow {
    pub cell: Cell,
    pub ensemble: String,
    /// [`TUNED`], whose test is empty; `as written`, `equal weights` or `best member`.
    pub role: String,
    /// The members, weights, average and rules.
    pub recipe: String,
    pub metric: String,
    pub test: PairedTest,
}

/// The best members of `cell`'s ensemble for their cost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BudgetRow {
    pub cell: Cell,
    /// Each with its engine.
    pub members: String,
    pub audio_hours: f64,
    pub budget_seconds: f64,
    /// The sum of the members' times for that audio.
    pub seconds: f64,
    /// The time of the whole, which only the tuned ensemble has.
    pub measured_seconds: Option<f64>,
    pub metric: String,
    /// On the tuning split, which made the choice.
    pub tuning_value: f64,
    /// On the scored split.
    pub figure: Figure,
}
