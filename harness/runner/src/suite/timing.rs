//! `[latency]` and `[throughput]` as written.

use chorus_core::written::{OneOrMany, distinct, within};
use chorus_core::{Error, Result};
use chorus_infer::engines::MAX_BATCH;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_THREADS: usize = 1024;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LatencySpec {
    /// The suite's `batch` if not given.
    pub batch: Option<OneOrMany<usize>>,
    /// The threads of one call; 1 if not given.
    pub threads: Option<OneOrMany<usize>>,
    /// How long each setup is sampled, over all its launches.
    #[serde(default = "default_seconds")]
    pub seconds: f64,
    #[serde(default = "default_launches")]
    pub launches: usize,
    /// The largest `max_logit_diff` of a right answer.
    pub tolerance: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ThroughputSpec {
    pub batch: Option<OneOrMany<usize>>,
    /// The time limit's cores, or else the run's threads, if not given.
    pub workers: Option<OneOrMany<usize>>,
    /// The most recordings in one pass.
    #[serde(default = "default_clips")]
    pub clips: usize,
    #[serde(default = "default_seconds")]
    pub seconds: f64,
    #[serde(default = "default_launches")]
    pub launches: usize,
    pub tolerance: Option<f64>,
    pub time_limit: Option<TimeLimitSpec>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeLimitSpec {
    pub recordings: usize,
    pub recording_minutes: f64,
    pub minutes: f64,
    /// Each number of workers if not given.
    pub cores: Option<usize>,
}

fn default_seconds() -> f64 {
    1.0
}

fn default_launches() -> usize {
    4
}

fn default_clips() -> usize {
    100
}

/// What the two tables have in common, with the defaults filled in.
#[derive(Debug, Clone)]
pub(crate) struct Grid {
    pub batches: Vec<usize>,
    /// Threads or workers.
    pub threads: Vec<usize>,
    pub seconds: f64,
    pub launches: usize,
    pub tolerance: Option<f64>,
}

fn counts(
    key: &str,
    written: &Option<OneOrMany<usize>>,
    or: usize,
    most: usize,
) -> Result<Vec<usize>> {
    let counts = written.as_ref().map_or(vec![or], |counts| counts.to_vec());
    if counts.is_empty() {
        let error = Error::input(format!("`{key}` is empty"));
        return Err(error.help("give a number, or remove the key").at(key));
    }
    counts.iter().try_for_each(|count| within(key, *count, 1..=most))?;
    distinct(key, &counts).map(|()| counts)
}

impl Grid {
    fn checked(self) -> Result<Self> {
        within("seconds", self.seconds, 0.01..=3600.0)?;
        within("launches", self.launches, 2..=100)?;
        within("tolerance", self.tolerance.unwrap_or(0.0), 0.0..=1000.0)?;
        Ok(self)
    }
}

impl LatencySpec {
    pub(crate) fn grid(&self, suite_batch: usize) -> Result<Grid> {
        let Self { seconds, launches, tolerance, .. } = *self;
        let batches = counts("batch", &self.batch, suite_batch, MAX_BATCH)?;
        let threads = counts("threads", &self.threads, 1, MAX_THREADS)?;
        Grid { batches, threads, seconds, launches, tolerance }.checked()
    }
}

impl ThroughputSpec {
    /// `budget` is the most threads that the run may use.
    pub(crate) fn grid(&self, suite_batch: usize, budget: usize) -> Result<Grid> {
        let Self { seconds, launches, tolerance, .. } = *self;
        within("clips", self.clips, 1..=1_000_000)?;
        let limit = self.time_limit.as_ref();
        limit.map_or(Ok(()), TimeLimitSpec::check).map_err(|error| error.at("time_limit"))?;
        let for_limit = limit.and_then(|limit| limit.workers(budget));
        let batches = counts("batch", &self.batch, suite_batch, MAX_BATCH)?;
        let mut threads =
            counts("workers", &self.workers, for_limit.unwrap_or(budget), MAX_THREADS)?;
        threads.extend(for_limit.filter(|workers| !threads.contains(workers)));
        Grid { batches, threads, seconds, launches, tolerance }.checked()
    }
}

impl TimeLimitSpec {
    fn check(&self) -> Result<()> {
        within("recordings", self.recordings, 1..=1_000_000_000)?;
        within("recording_minutes", self.recording_minutes, 0.001..=10_080.0)?;
        within("minutes", self.minutes, 0.001..=1e7)?;
        within("cores", self.cores.unwrap_or(1), 1..=100_000)
    }

    /// The workers that stand for its cores here.
    pub(crate) fn workers(&self, budget: usize) -> Option<usize> {
        self.cores.map(|cores| cores.min(budget))
    }
}
