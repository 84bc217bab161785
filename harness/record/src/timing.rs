//! The tables of how fast systems are.

use serde::{Deserialize, Serialize};

use crate::{CLEAN, Cell, Figure, ResultRow};

/// The timing executor's two kinds of work, each asked for by the suite's table of its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Latency,
    Throughput,
}

macro_rules! measures {
    ($($variant:ident: $name:literal, $title:literal, $unit:literal, $work:ident;)+) => {
        /// A metric that comes from the clock, and so differs from run to run.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Measure { $($variant,)+ }

        impl Measure {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// As in gates and in the tables' `metric` column.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            pub fn title(self) -> &'static str {
                match self { $(Self::$variant => $title,)+ }
            }

            pub fn unit(self) -> &'static str {
                match self { $(Self::$variant => $unit,)+ }
            }

            pub fn work(self) -> Work {
                match self { $(Self::$variant => Work::$work,)+ }
            }
        }
    };
}

measures! {
    P50: "latency_p50_ms", "Median latency", "ms", Latency;
    P90: "latency_p90_ms", "Latency, p90", "ms", Latency;
    P99: "latency_p99_ms", "Latency, p99", "ms", Latency;
    Load: "load_ms", "Load time", "ms", Latency;
    FirstCall: "first_call_ms", "First call", "ms", Latency;
    PeakMemory: "peak_memory_mb", "Peak memory", "MB", Latency;
    ClipsPerSecond: "clips_per_second", "Throughput", "clips/s", Throughput;
    TimesRealTime: "times_real_time", "Speed", "× real time", Throughput;
    ProjectedMinutes: "projected_minutes", "Projected total", "min", Throughput;
}

impl Measure {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|measure| measure.name() == name)
    }

    pub fn higher_is_better(self) -> bool {
        matches!(self, Self::ClipsPerSecond | Self::TimesRealTime)
    }

    /// The share of calls that take no longer, for a percentile of latency.
    pub fn share(self) -> Option<f64> {
        match self {
            Self::P50 => Some(0.5),
            Self::P90 => Some(0.9),
            Self::P99 => Some(0.99),
            _ => None,
        }
    }
}

/// The metric that says how far a timed system's answers lie from the reference engine's.
pub const MAX_LOGIT_DIFF: &str = "max_logit_diff";

/// One thing that is timed.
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

    pub fn result(&self, metric: &str, figure: Figure, n: usize) -> ResultRow {
        let (batch, threads) = (Some(self.batch), Some(self.threads));
        ResultRow { cell: self.cell(), batch, threads, metric: metric.to_owned(), figure, n }
    }

    pub fn owns(&self, row: &ResultRow) -> bool {
        (&self.system, &self.backend) == (&row.cell.system, &row.cell.backend)
            && (Some(self.batch), Some(self.threads)) == (row.batch, row.threads)
    }
}

/// How a setup fared. Its figures are in `results`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SetupRow {
    pub setup: Setup,
    /// [`SetupRow::TIMED`], [`SetupRow::REFUSED`] or [`SetupRow::WRONG`].
    pub status: String,
    /// Why it has no speed, or what to know of its speed.
    pub note: String,
    /// The engine whose answers it is held against.
    pub reference: String,
    pub max_logit_diff: f64,
    pub launches: usize,
    /// Timed calls, or passes over the recordings.
    pub samples: usize,
    /// Samples that took far longer than the rest.
    pub outliers: usize,
}

impl SetupRow {
    pub const TIMED: &str = "timed";
    pub const REFUSED: &str = "cannot run";
    pub const WRONG: &str = "wrong answer";

    pub fn is_timed(&self) -> bool {
        self.status == Self::TIMED
    }
}

pub type LatencyRow = SetupRow;
pub type ThroughputRow = SetupRow;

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
    pub speedup: Figure,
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
    /// More than the setup's workers if this machine has too few.
    pub cores: usize,
    pub limit_minutes: f64,
    pub start_up_seconds: f64,
    pub minutes: Figure,
    pub margin_minutes: f64,
    /// `fits`, `too slow` or `too close to call`, by the interval.
    pub verdict: String,
}

impl TimeLimitRow {
    pub const FITS: &str = "fits";
    pub const TOO_SLOW: &str = "too slow";
    pub const TOO_CLOSE: &str = "too close to call";
}
