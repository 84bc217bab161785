//! Projecting a sample's time onto a job that has a time limit.

use chorus_eval::Interval;
use chorus_eval::gate::{Limit, Verdict};
use chorus_infer::scoring::Job;
use chorus_record::{Setup, TimeLimitRow, TimeLimitVerdict};

use crate::suite::timing::TimeLimitSpec;

#[derive(Debug, Clone)]
pub(super) struct Projection {
    pub job: Job,
    limit_minutes: f64,
}

impl Projection {
    /// `None` if the limit is for another number of workers. `threads` is the most that the run may use.
    pub fn new(spec: &TimeLimitSpec, workers: usize, threads: usize) -> Option<Self> {
        let job = Job {
            recordings: spec.recordings,
            recording_seconds: spec.recording_minutes * 60.0,
            workers: spec.cores.unwrap_or(workers),
        };
        spec.workers(threads)
            .is_none_or(|own| own == workers)
            .then_some(Self { job, limit_minutes: spec.minutes })
    }

    pub fn row(&self, setup: &Setup, minutes: Interval, start_up_seconds: f64) -> TimeLimitRow {
        let verdict = match Limit::AtMost(self.limit_minutes).judge_interval(minutes) {
            Verdict::Pass => TimeLimitVerdict::Fits,
            Verdict::Fail => TimeLimitVerdict::TooSlow,
            Verdict::Inconclusive => TimeLimitVerdict::TooClose,
        };
        TimeLimitRow {
            setup: setup.clone(),
            recordings: self.job.recordings,
            recording_minutes: self.job.recording_seconds / 60.0,
            cores: self.job.workers,
            limit_minutes: self.limit_minutes,
            start_up_seconds,
            minutes,
            margin_minutes: self.limit_minutes - minutes.value,
            verdict,
        }
    }
}
