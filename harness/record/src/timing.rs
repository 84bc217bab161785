//! The tables of how fast systems are.

use serde::{Deserialize, Serialize};

use crate::{CLEAN, Cell, Interval, ResultRow};

/// A system on an engine, at one batch size and number of threads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub system: String,
    pub backend: String,
    pub batch: usize,
    /// For latency, the threads of one call; for throughput, the workers, of one thread each.
    pub threads: usize,
}

impl Setup {
    pub fn cell(&self) -> Cell {
        let Self { system, backend, .. } = self.clone();
        Cell { system, backend, condition: CLEAN.to_owned(), snr_db: None }
    }

    pub fn result(&self, metric: &str, figure: Interval, n: usize) -> ResultRow {
        let (batch, threads) = (Some(self.batch), Some(self.threads));
        ResultRow { cell: self.cell(), batch, threads, metric: metric.to_owned(), figure, n }
    }

    pub fn owns(&self, row: &ResultRow) -> bool {
        (&self.system, &self.backend) == (&row.cell.system, &row.cell.backend)
            && (Some(self.batch), Some(self.threads)) == (row.batch, row.threads)
    }
}

/// Whether and how a setup was timed. Its figures are in `results`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SetupRow {
    pub setup: Setup,
    pub status: SetupStatus,
    /// Why it was not timed, or a caveat about its timing.
    pub note: String,
    /// The engine whose outputs its own are checked against.
    pub reference: String,
    pub max_logit_diff: f64,
    pub launches: usize,
    /// Timed calls, or passes over the recordings.
    pub samples: usize,
    /// Samples that took far longer than the rest.
    pub outliers: usize,
}

/// A setup is timed only if it loads and gives the reference engine's outputs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SetupStatus {
    #[default]
    Timed,
    #[serde(rename = "cannot run")]
    CannotRun,
    #[serde(rename = "wrong answer")]
    WrongAnswer,
}

impl SetupRow {
    pub fn is_timed(&self) -> bool {
        self.status == SetupStatus::Timed
    }
}

/// One timed call. Launches and rounds count from 1.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LatencySampleRow {
    pub setup: Setup,
    pub launch: usize,
    pub round: usize,
    pub milliseconds: f64,
}

/// The reference engine's time over this setup's, at the same batch size and threads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SpeedupRow {
    pub setup: Setup,
    pub reference: String,
    pub speedup: Interval,
}

/// A stage's part of the workers' time in one pass over the recordings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StageRow {
    pub setup: Setup,
    pub stage: String,
    pub seconds: f64,
    pub share: f64,
}

/// A job's projected time against its limit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeLimitRow {
    pub setup: Setup,
    pub recordings: usize,
    pub recording_minutes: f64,
    /// The cores that the projection is for. This machine may have timed fewer.
    pub cores: usize,
    pub limit_minutes: f64,
    pub start_up_seconds: f64,
    pub minutes: Interval,
    pub margin_minutes: f64,
    pub verdict: TimeLimitVerdict,
}

/// Whether the projected time's interval lies below the limit, above it, or on both sides.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeLimitVerdict {
    #[default]
    Fits,
    #[serde(rename = "too slow")]
    TooSlow,
    #[serde(rename = "too close to call")]
    TooClose,
}
