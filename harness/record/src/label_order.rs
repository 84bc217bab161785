//! A system whose labels seem to be in the wrong order.

use serde::{Deserialize, Serialize};

/// A system that scores near chance, and well with its labels in another order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WrongLabelOrder {
    pub system: String,
    /// The metric of the three figures, as in the tables' `metric` column.
    pub metric: String,
    pub chance: f64,
    pub as_listed: f64,
    /// On rows that had no part in choosing the order.
    pub reordered: f64,
    pub output_count: usize,
    /// In the system's order. An output that fits none of the scored classes is left out.
    pub outputs: Vec<FittedOutput>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FittedOutput {
    /// Counts from 1, as the lines of a label file do.
    pub position: usize,
    /// The label that the system gives it.
    pub listed: String,
    /// The class that it responds to.
    pub fits: String,
}
