//! The tables of what an ensemble's members and rules add.

use serde::{Deserialize, Serialize};

use crate::{Cell, Interval, PairedTest};

/// A variant of an ensemble, which is `cell`'s system, minus the ensemble as written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AblationRow {
    pub cell: Cell,
    pub ensemble: String,
    pub kind: VariantKind,
    /// Such as `without owl-cnn`.
    pub variant: String,
    pub metric: String,
    /// Corrected for the number of variants: on clean audio, or else in all other conditions together.
    pub test: PairedTest,
    /// The one member or rule that the variant keeps or drops; otherwise empty.
    pub part: String,
}

/// What a variant changes: it keeps one member, drops one, drops rules, or averages otherwise.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VariantKind {
    #[default]
    Alone,
    LeftOut,
    RuleOff,
    Average,
    Weights,
}

/// How much two members of `cell`'s ensemble differ, each scoring alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DiversityRow {
    pub cell: Cell,
    pub member: String,
    pub other_member: String,
    /// Pearson's, of score minus truth over all rows and classes.
    pub error_correlation: f64,
    /// The share of rows on which their answers differ.
    pub disagreement: Interval,
}

/// The search's result, which has no test of its own, or a system that it is compared with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchRole {
    #[default]
    Tuned,
    #[serde(rename = "best member")]
    BestMember,
    #[serde(rename = "equal weights")]
    EqualWeights,
    #[serde(rename = "as written")]
    AsWritten,
}

/// The tuned ensemble minus `cell`'s system, on data that the search did not see.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SearchRow {
    pub cell: Cell,
    pub ensemble: String,
    pub role: SearchRole,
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
    /// The time measured for the members together. Only the tuned ensemble has one.
    pub measured_seconds: Option<f64>,
    pub metric: String,
    /// On the tuning split, where the members were chosen.
    pub tuning_value: f64,
    /// On the scored split.
    pub figure: Interval,
}
