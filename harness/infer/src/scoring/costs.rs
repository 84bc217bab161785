//! Where the time of a pass over some recordings went, and what a larger job would take.

use std::sync::Mutex;
use std::time::Instant;

use serde::{Deserialize, Serialize};

/// Every time but `wall_seconds` is in seconds summed over the workers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    pub wall_seconds: f64,
    pub recordings: usize,
    pub audio_seconds: f64,
    pub decode: f64,
    pub members: Vec<MemberCosts>,
    pub post_processing: f64,
}

/// Resampling and features that members share are booked to the first of them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MemberCosts {
    pub windows: usize,
    /// For a model that scores only what a cascade passes on, all the windows that it might have.
    pub listed: usize,
    /// The windows, and the copies that filled up batches.
    pub slots: usize,
    pub resample: f64,
    pub features: f64,
    pub inference: f64,
}

/// A job of equally long recordings.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub recordings: usize,
    pub recording_seconds: f64,
    pub workers: usize,
}

/// Adds up each stage's time over all workers, or does nothing if it is off.
#[derive(Default)]
pub(crate) struct StageClock(Option<Mutex<Costs>>);

impl StageClock {
    pub fn on(members: usize) -> Self {
        Self(Some(Mutex::new(Costs::new(members))))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn book(&self, add: impl FnOnce(&mut Costs)) {
        if let Some(costs) = &self.0 {
            add(&mut costs.lock().expect("no worker panicked"));
        }
    }

    /// Does `work`, and adds its time to the `stage`.
    pub fn time<T>(
        &self,
        stage: impl FnOnce(&mut Costs) -> &mut f64,
        work: impl FnOnce() -> T,
    ) -> T {
        let started = Instant::now();
        let done = work();
        self.book(|costs| *stage(costs) += started.elapsed().as_secs_f64());
        done
    }

    pub fn costs(&self) -> Costs {
        self.0
            .as_ref()
            .map(|costs| costs.lock().expect("no worker panicked").clone())
            .unwrap_or_default()
    }
}

impl Costs {
    pub fn new(members: usize) -> Self {
        Self { members: vec![MemberCosts::default(); members], ..Self::default() }
    }

    pub fn add(&mut self, other: &Self) {
        self.members.resize(other.members.len(), MemberCosts::default());
        self.wall_seconds += other.wall_seconds;
        self.recordings += other.recordings;
        self.audio_seconds += other.audio_seconds;
        self.decode += other.decode;
        self.post_processing += other.post_processing;
        for (ours, theirs) in self.members.iter_mut().zip(&other.members) {
            ours.windows += theirs.windows;
            ours.listed += theirs.listed;
            ours.slots += theirs.slots;
            ours.resample += theirs.resample;
            ours.features += theirs.features;
            ours.inference += theirs.inference;
        }
    }

    /// Each stage's name and seconds, in the order of the work.
    pub fn stages(&self) -> [(&'static str, f64); 5] {
        let total = |of: fn(&MemberCosts) -> f64| self.members.iter().map(of).sum();
        [
            ("decode", self.decode),
            ("resample", total(|member| member.resample)),
            ("features", total(|member| member.features)),
            ("inference", total(|member| member.inference)),
            ("post-processing", self.post_processing),
        ]
    }

    /// The seconds that `job` takes once the models are loaded, given each member's `windows` in
    /// one recording. Decoding grows with a recording's length, and the rest with its windows.
    pub(crate) fn project(&self, job: Job, windows: &[f64]) -> f64 {
        let members = self.members.iter().zip(windows).map(|(member, windows)| {
            let front_end = member.resample + member.features;
            // A cascade's later stages get the same share of the windows, and of padding, as they did here.
            if member.listed > 0 {
                return windows * (front_end + member.inference) / member.listed as f64;
            }
            windows * (front_end / member.windows as f64 + member.inference / member.slots as f64)
        });
        let measured: usize =
            self.members.iter().map(|member| member.windows.max(member.listed)).sum();
        let one = self.decode / self.audio_seconds * job.recording_seconds
            + members.sum::<f64>()
            + self.post_processing / measured as f64 * windows.iter().sum::<f64>();
        // Not every recording can be shared between workers, so the job ends with the one that has the most.
        one * job.recordings.div_ceil(job.workers) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stage_grows_with_its_own_work() {
        let member = MemberCosts {
            windows: 10,
            listed: 0,
            slots: 16,
            resample: 1.0,
            features: 2.0,
            inference: 32.0,
        };
        let sample = Costs {
            audio_seconds: 50.0,
            decode: 5.0,
            members: vec![member],
            post_processing: 1.0,
            ..Costs::default()
        };
        let job = Job { recordings: 5, recording_seconds: 600.0, workers: 2 };
        // Three recordings on the busier worker: 60 s of decoding and 5 windows of 0.3 + 2 + 0.1 s.
        assert!((sample.project(job, &[5.0]) - 3.0 * (60.0 + 5.0 * 2.4)).abs() < 1e-9);
    }

    #[test]
    fn a_later_stage_costs_only_the_share_of_windows_that_reach_it() {
        let first = MemberCosts { windows: 10, slots: 10, inference: 10.0, ..Default::default() };
        let second = MemberCosts { windows: 2, listed: 10, slots: 2, ..first };
        let unused = MemberCosts { listed: 10, ..Default::default() };
        let sample =
            Costs { audio_seconds: 50.0, members: vec![first, second, unused], ..Costs::default() };
        let job = Job { recordings: 1, recording_seconds: 500.0, workers: 1 };
        assert_eq!(sample.project(job, &[100.0; 3]), 100.0 + 20.0 * 5.0);
    }
}
