//! What `[optimize]` tried, chose and certified.

use serde::{Deserialize, Serialize};

use crate::Interval;

/// The share of rows whose answer differs from the original's.
pub const CHANGED: &str = "changed";
/// The same, among the rows on which the original makes a call.
pub const CHANGED_CALLS: &str = "changed_calls";
/// The original's time from files to scores, over the faster system's.
pub const SPEEDUP: &str = "speedup";

/// A smaller gain is lost in the noise of timing, and is not worth another file.
pub const LEAST_SPEEDUP: f64 = 1.1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OptimizeOutcome {
    /// A cascade passed both limits, and is faster.
    Certified,
    /// Other engines are faster, and change no answer.
    EnginesOnly,
    #[default]
    NothingHelps,
    TooLittleData,
}

/// What became of one system.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OptimizeRow {
    /// The original, and the engine on which it is compared with.
    pub system: String,
    pub backend: String,
    pub outcome: OptimizeOutcome,
    pub max_changed: f64,
    /// The recording groups of the tuning split, and those of them that took no part in the choice.
    pub groups: usize,
    pub certifying_groups: usize,
    /// Where they are too few: how many would do, and the limit that these would do for.
    pub groups_needed: Option<usize>,
    pub possible_limit: Option<f64>,
    /// The certifying rows, those that changed, and the limit that they certify.
    pub rows: Option<usize>,
    pub changed: Option<usize>,
    pub bound: Option<f64>,
    /// The same for the original's calls; empty where every answer is one.
    pub calls: Option<usize>,
    pub changed_calls: Option<usize>,
    pub bound_for_calls: Option<f64>,
    /// The class that is no call; empty where that is the lack of any.
    pub background: String,
    /// The wall time of the search, without the scored split.
    pub search_seconds: f64,
    /// The wall time to load each system for all threads.
    pub start_up_seconds: Option<f64>,
    pub fast_start_up_seconds: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TradeOffRole {
    #[default]
    Original,
    /// The cascade with more careful margins than were written.
    Careful,
    Written,
    /// The cascade with margins that were not certified.
    Bold,
    MemberAlone,
}

/// One thing that could be shipped, on the scored split's clean audio.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TradeOffRow {
    /// The original.
    pub system: String,
    pub role: TradeOffRole,
    /// The name of a member alone.
    pub member: String,
    /// From each stage's measured time and the rows that reach it.
    pub estimated_speedup: f64,
    pub changed: f64,
    pub changed_lo: f64,
    pub changed_hi: f64,
    /// The suite's first metric that is judged on rows.
    pub metric: String,
    pub figure: Interval,
}

impl TradeOffRow {
    pub fn changed(&self) -> Interval {
        Interval { value: self.changed, lo: self.changed_lo, hi: self.changed_hi }
    }
}

/// One way to run a member, or the student, as it was timed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FormRow {
    /// The original.
    pub system: String,
    pub model: String,
    pub precision: String,
    pub backend: String,
    pub batch: usize,
    /// The engine's time for an average recording, on one thread.
    pub milliseconds: f64,
    pub start_up_ms: f64,
    /// Its place in the written cascade, counted from 1.
    pub stage: Option<usize>,
    pub file_bytes: Option<u64>,
    pub parameters: Option<u64>,
    /// For one window.
    pub multiply_adds: Option<u64>,
    /// Why it could not be offered to the search.
    pub note: String,
}

/// One layer of a model that was quantised.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LayerRow {
    /// The original.
    pub system: String,
    pub model: String,
    pub layer: String,
    pub operator: String,
    pub multiply_adds: u64,
    /// How far the logits move with this layer alone in int8, as a share of their spread.
    pub error: Option<f64>,
    pub is_int8: bool,
    pub treatment: String,
}
