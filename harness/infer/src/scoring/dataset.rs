//! A dataset's recordings, scored in parallel.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chorus_core::Result;
use chorus_dataset::{Dataset, Recording, Recordings, Unreadable, check_skipping};
use chorus_record::RunInfo;
use rayon::prelude::*;

use super::grid::OutputGrid;
use super::recording::AudioFile;
use super::{Facts, Fault, Scorer, Tracks};
use crate::cache::Cache;

/// What became of a set of recordings.
pub struct Scored<'a, Kept> {
    /// The recordings that were scored, in the dataset's order.
    pub recordings: Vec<(&'a Recording, Facts)>,
    /// One for each of `recordings`.
    pub kept: Vec<Kept>,
    pub skipped: Vec<Unreadable>,
}

impl Scorer<'_> {
    /// Scores every recording, and keeps only what `keep` makes of its tracks. Adds the work done
    /// and its warnings to `info`, or gives the error that makes the scores wrong.
    pub fn score_dataset<'r, Kept: Send>(
        self,
        dataset: &Dataset,
        recordings: &'r Recordings,
        info: &mut RunInfo,
        keep: impl Fn(&Recording, &Facts, Tracks) -> Kept + Sync,
    ) -> Result<Scored<'r, Kept>> {
        self.sources.saved.iter().try_for_each(|saved| saved.check_covers(&recordings.readable))?;
        let scored =
            self.each_recording(dataset, recordings, "Scoring", |recording, facts, grid| {
                let mut tracks = self.check_outputs(grid, &recording.clip.name)?;
                for saved in &self.sources.saved {
                    tracks
                        .saved
                        .push((Arc::clone(saved), vec![saved.track(recording, facts.seconds)]));
                }
                Ok(keep(recording, facts, tracks))
            })?;
        self.conclude(info).map(|()| scored)
    }

    /// Fills each recording's grid, and keeps what `keep` makes of it. `stage` names the progress.
    pub(crate) fn each_recording<'r, Kept: Send>(
        &self,
        dataset: &Dataset,
        recordings: &'r Recordings,
        stage: &str,
        keep: impl Fn(&Recording, &Facts, OutputGrid<'_>) -> Result<Kept> + Sync,
    ) -> Result<Scored<'r, Kept>> {
        let observer = self.env.observer();
        // The longest go first, so that no core is left alone with one at the end.
        let mut queue: Vec<(usize, &Recording)> = recordings.readable.iter().enumerate().collect();
        queue.sort_by_key(|(_, recording)| Reverse(effort(recording)));
        observer.begin(stage, recordings.readable.iter().map(effort).sum());
        // Which windows share a batch can move a last digit, and so must not depend on the threads.
        let is_batched = self.sources.pipelines().any(|pipeline| pipeline.batch() > 1);
        let threads = if is_batched { 1 } else { self.threads_for_each(queue.len()) };
        let is_lost = AtomicBool::new(false);
        let score = |(index, recording): (usize, &Recording)| {
            self.env.check_cancelled()?;
            // Once a file has failed, the rest are only decoded, so that all bad ones are named at once.
            let outcome = if is_lost.load(Ordering::Relaxed) {
                self.decode(&recording.clip.path).map(|_| None)
            } else if !recording.has_audio() {
                Ok(Some((self.facts_without_audio(recording), self.empty_grid(None, 1))))
            } else {
                self.outputs_of(&AudioFile::of(dataset, recording), threads).map(Some)
            };
            observer.advance(effort(recording));
            match outcome {
                Ok(None) => Ok((index, Ok(None))),
                Ok(Some((facts, grid))) => {
                    Ok((index, Ok(Some((keep(recording, &facts, grid)?, facts)))))
                }
                Err(Fault::Fatal(error)) => Err(error),
                Err(Fault::Unreadable(cause)) => {
                    is_lost.fetch_or(!dataset.skip_unreadable, Ordering::Relaxed);
                    Ok((index, Err(cause)))
                }
            }
        };
        let outcomes: Result<Vec<_>> =
            self.env.install(|| queue.into_iter().par_bridge().map(score).collect());
        observer.end();

        let mut outcomes = outcomes?;
        outcomes.sort_by_key(|(index, _)| *index);
        let mut scored = Scored {
            recordings: Vec::new(),
            kept: Vec::new(),
            skipped: recordings.skipped.clone(),
        };
        let mut readable = 0;
        for (recording, (_, outcome)) in recordings.readable.iter().zip(outcomes) {
            readable += usize::from(outcome.is_ok());
            match outcome {
                Ok(Some((kept, facts))) => {
                    scored.recordings.push((recording, facts));
                    scored.kept.push(kept);
                }
                Ok(None) => {}
                Err(cause) => {
                    scored.skipped.push(Unreadable { clip: recording.clip.clone(), cause })
                }
            }
        }
        // A shard's few recordings may all be skipped, while the run's are not.
        if !(dataset.skip_unreadable && matches!(self.env.cache(), Cache::Shard(_))) {
            check_skipping(dataset, readable, &scored.skipped)?;
        }
        Ok(scored)
    }

    /// The recording counts as long enough for all its labelled windows and all saved rows.
    fn facts_without_audio(&self, Recording { clip, .. }: &Recording) -> Facts {
        let saved = self.sources.saved.iter().filter_map(|saved| saved.last_end(clip));
        let ends = clip.events.iter().map(|event| event.span.end).chain(saved);
        let seconds = ends.reduce(f64::max).filter(|end| *end > 0.0);
        Facts { seconds: seconds.unwrap_or(1.0), ..Facts::default() }
    }
}

/// A guess at a recording's share of the work: a part for its length, and a part that is fixed.
fn effort(recording: &Recording) -> u64 {
    recording.header.seconds().unwrap_or(0.0) as u64 + 10
}
