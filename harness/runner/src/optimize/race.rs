//! The measured speed-up: both systems score the same files in turn, as `predict` would.

use chorus_core::Result;
use chorus_dataset::Recording;
use chorus_eval::Interval;
use chorus_eval::timing::across_launches;
use chorus_infer::Classifier;
use chorus_infer::inputs::Input;

use crate::Plan;

const ROUNDS: usize = 6;
/// With fewer files than this for each thread, a round would time the wait for the last of them.
const FILES_PER_THREAD: usize = 8;

pub struct Race<'a> {
    pub plan: &'a Plan,
    pub original: &'a Classifier,
    pub fast: &'a Classifier,
    /// About what the original takes for one recording, on one thread.
    pub seconds_each: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Speedup {
    pub figure: Interval,
    pub files: usize,
}

impl Race<'_> {
    /// On as many of `recordings` as the original scores in about `seconds`, spread evenly over them.
    pub fn run(&self, recordings: &[&Recording], seconds: f64) -> Result<Speedup> {
        let (env, channel) = (&self.plan.env, self.plan.dataset.channel);
        let affordable = (seconds * env.threads() as f64 / self.seconds_each) as usize;
        let files = affordable.max(env.threads()).min(recordings.len());
        let input =
            |place: usize| Input::probe(&recordings[place * recordings.len() / files].clip.path);
        let rounds: Vec<Vec<Input>> = match (files / (FILES_PER_THREAD * env.threads())).min(ROUNDS)
        {
            0..3 => vec![(0..files).map(input).collect(); 3],
            rounds => (0..rounds)
                .map(|first| (first..files).step_by(rounds).map(input).collect())
                .collect(),
        };
        let (mut ratios, mut totals) = (Vec::new(), [0.0; 2]);
        for (round, inputs) in rounds.iter().enumerate() {
            let mut times = [0.0; 2];
            // Each goes first in turn, as the other then finds the files in memory.
            for side in [round % 2, 1 - round % 2] {
                let classifier = [self.original, self.fast][side];
                times[side] = classifier.time_files(inputs, channel, |_, _| ())?.0.wall_seconds;
                totals[side] += times[side];
            }
            ratios.push(times[0] / times[1]);
        }
        // The mean of the rounds' ratios would make too little of a round whose windows stayed long.
        let (value, spread) = (totals[0] / totals[1], across_launches(&ratios));
        let [lo, hi] = [spread.lo, spread.hi].map(|end| end * value / spread.value);
        Ok(Speedup { figure: Interval { value, lo, hi }, files })
    }
}
