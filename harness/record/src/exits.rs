//! Where windows leave a cascade.

use serde::{Deserialize, Serialize};

use crate::Cell;

/// One stage of a cascade in one condition, over all its repeats.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ExitRow {
    pub cell: Cell,
    /// Counted from 1.
    pub stage: usize,
    /// The models that the stage runs.
    pub runs: String,
    /// The windows, or a frame-wise model's frames, that went no further.
    pub left: usize,
    /// Their share of all.
    pub share: f64,
}
