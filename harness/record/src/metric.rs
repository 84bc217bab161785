//! What a name in the tables' `metric` column stands for.

use crate::{CHANGED, CHANGED_CALLS, Direction, Metric};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MetricKind {
    Quality(Metric),
    Timed(Measure),
    LogitDiff,
    /// The share of answers, or of calls, that `[optimize]` changed.
    Changed,
    /// Another row of `results.csv`, such as active learning's `enrichment`.
    Other,
}

impl MetricKind {
    pub fn of(metric: &str) -> Self {
        let name = metric.trim().to_lowercase();
        match (Metric::from_name(&name), Measure::from_name(&name)) {
            (Some(metric), _) => Self::Quality(metric),
            (_, Some(measure)) => Self::Timed(measure),
            _ if name == MAX_LOGIT_DIFF => Self::LogitDiff,
            _ if [CHANGED, CHANGED_CALLS].contains(&name.as_str()) => Self::Changed,
            _ => Self::Other,
        }
    }

    pub fn direction(self) -> Direction {
        match self {
            Self::Quality(metric) => metric.direction(),
            Self::Timed(measure) => measure.direction(),
            Self::LogitDiff | Self::Changed => Direction::LowerIsBetter,
            Self::Other => Direction::HigherIsBetter,
        }
    }
}

/// What is timed. A suite asks for each with the table of the same name.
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

    pub fn direction(self) -> Direction {
        match self {
            Self::ClipsPerSecond | Self::TimesRealTime => Direction::HigherIsBetter,
            _ => Direction::LowerIsBetter,
        }
    }

    /// A latency percentile's quantile, such as 0.9 for p90.
    pub fn share(self) -> Option<f64> {
        match self {
            Self::P50 => Some(0.5),
            Self::P90 => Some(0.9),
            Self::P99 => Some(0.99),
            _ => None,
        }
    }
}

/// The largest difference between a timed system's logits and the reference engine's.
pub const MAX_LOGIT_DIFF: &str = "max_logit_diff";
