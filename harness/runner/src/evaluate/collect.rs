//! Runs the scoring executor, and gathers every system's scores into blocks.

use chorus_core::{Probabilities, Result, Score};
use chorus_dataset::{Recording, Recordings};
use chorus_events::{Tally, Timeline};
use chorus_infer::conditions::Conditions;
use chorus_infer::scoring::{Scored, Scorer, Tracks};
use chorus_infer::units::Units;
use chorus_record::{Cell, RunInfo, ScoreBlock, ScoredRecording, Scores};
use rayon::prelude::*;

use super::Evaluation;
use super::events::Timelines;
use super::exits::Exits;
use crate::events::EventCounter;

/// A set of recordings with every system's scores for them.
pub struct Collected<'a> {
    /// What is kept of each recording is its number of units.
    pub scored: Scored<'a, usize>,
    pub scores: Scores,
    /// For each evaluated system, the clean units that none of its windows overlaps.
    pub uncovered: Vec<usize>,
    pub timelines: Timelines,
    pub exits: Exits,
}

/// Sees each recording's window scores before they are dropped, in no fixed order.
pub type Visitor<'a> = dyn Fn(&Recording, &Units, &Tracks) + Sync + 'a;

/// The rows of some recordings.
struct Rows {
    units: Vec<Units>,
    /// By system, then by trial.
    blocks: Vec<Vec<Score>>,
    uncovered: Vec<usize>,
    /// As `blocks`, with one for each recording. Empty unless events are counted.
    tallies: Vec<Vec<Tally>>,
    /// By system, on clean audio.
    timelines: Vec<Vec<Timeline>>,
    exits: Exits,
}

impl Evaluation<'_> {
    /// `scorer` is for `conditions`.
    pub fn collect<'r>(
        &self,
        scorer: Scorer<'_>,
        conditions: &Conditions,
        recordings: &'r Recordings,
        info: &mut RunInfo,
        visit: &Visitor<'_>,
    ) -> Result<Collected<'r>> {
        let (dataset, trials) = (&self.plan.dataset, conditions.trials.len());
        let is_ablated =
            self.plan.suite.ablation.is_some() && std::ptr::eq(recordings, &self.plan.recordings);
        let suite = &self.plan.suite;
        let counter = EventCounter::new(
            &self.plan.metrics,
            suite.events.unwrap_or_default(),
            suite.threshold,
        );
        let counter = counter.as_ref().filter(|_| std::ptr::eq(recordings, &self.plan.recordings));
        let units_of = |recording: &Recording, seconds: f64, tracks: &Tracks| {
            let units = Units::of(dataset, recording, seconds);
            visit(recording, &units, tracks);
            units
        };
        // Window scores are dropped as each recording ends, unless something must see them all.
        let (recordings, skipped, pieces) = if is_ablated
            || self.plan.systems.iter().any(|system| system.needs_all_recordings())
        {
            let scored =
                scorer.score_dataset(dataset, recordings, info, |recording, facts, tracks| {
                    (units_of(recording, facts.seconds, &tracks), tracks)
                })?;
            let (units, tracks): (Vec<_>, Vec<_>) = scored.kept.into_iter().unzip();
            let tracks = Tracks::join(tracks);
            let rows = self.rows(units.clone(), &tracks, trials, counter);
            if is_ablated {
                _ = self.kept.set((units, tracks));
            }
            (scored.recordings, scored.skipped, vec![rows])
        } else {
            let scored =
                scorer.score_dataset(dataset, recordings, info, |recording, facts, tracks| {
                    self.rows(
                        vec![units_of(recording, facts.seconds, &tracks)],
                        &tracks,
                        trials,
                        counter,
                    )
                })?;
            (scored.recordings, scored.skipped, scored.kept)
        };

        let mut scores = Scores { classes: self.columns.classes.clone(), ..Scores::default() };
        for entry in &self.evaluated {
            for trial in &conditions.trials {
                let condition = conditions.describe(trial.treatment);
                let cell = Cell {
                    system: entry.system.name.clone(),
                    backend: entry.backend.clone(),
                    condition: condition.name,
                    snr_db: condition.snr_db,
                };
                scores.blocks.push(ScoreBlock {
                    cell,
                    repeat: trial.repeat + 1,
                    scores: Probabilities::new(scores.classes.len(), Vec::new()),
                    tallies: Vec::new(),
                });
            }
        }
        let (mut kept, mut uncovered) = (Vec::new(), vec![0; self.evaluated.len()]);
        let mut timelines = Timelines::default();
        let mut exits = Exits::default();
        if counter.is_some() {
            let clips = recordings.iter().map(|(recording, _)| &recording.clip);
            let scored = clips
                .map(|clip| ScoredRecording { file: clip.name.clone(), group: clip.group.clone() });
            scores.recordings = scored.collect();
            timelines.systems.resize(self.evaluated.len(), Vec::new());
        }
        for rows in pieces {
            if counter.is_some() {
                timelines.references.extend(rows.units.iter().map(|own| own.reference.clone()));
                timelines
                    .systems
                    .iter_mut()
                    .zip(rows.timelines)
                    .for_each(|(all, more)| all.extend(more));
                scores
                    .blocks
                    .iter_mut()
                    .zip(rows.tallies)
                    .for_each(|(all, more)| all.tallies.extend(more));
            }
            exits.add(rows.exits);
            kept.extend(rows.units.iter().map(|units| units.units.len()));
            scores.units.extend(rows.units.into_iter().flat_map(|units| units.units));
            scores
                .blocks
                .iter_mut()
                .zip(&rows.blocks)
                .for_each(|(block, rows)| block.scores.extend(rows));
            uncovered.iter_mut().zip(rows.uncovered).for_each(|(total, more)| *total += more);
        }
        for (entry, blocks) in self.evaluated.iter().zip(scores.blocks.chunks_mut(trials)) {
            let thresholds = entry.projection.thresholds(entry.system);
            for block in blocks {
                entry.system.set_thresholds(&mut block.scores, &thresholds);
            }
        }
        Ok(Collected {
            scored: Scored { recordings, kept, skipped },
            scores,
            uncovered,
            timelines,
            exits,
        })
    }

    fn rows(
        &self,
        units: Vec<Units>,
        tracks: &Tracks,
        trials: usize,
        counter: Option<&EventCounter>,
    ) -> Rows {
        let (mut tallies, mut timelines) = (Vec::new(), Vec::new());
        let (mut blocks, mut uncovered) = (Vec::new(), Vec::new());
        let mut exits = Exits::default();
        for entry in &self.evaluated {
            for trial in 0..trials {
                let mut block = Vec::new();
                let own = entry.classifier.tracks(tracks, trial);
                exits.push(&own);
                let missed = units
                    .iter()
                    .zip(own.iter())
                    .map(|(units, track)| {
                        units.score(track, entry.system.pooling(), &entry.projection, &mut block)
                    })
                    .sum();
                uncovered.extend((trial == 0).then_some::<usize>(missed));
                blocks.push(block);
                let Some(counter) = counter else { continue };
                let thresholds = entry.projection.thresholds(entry.system);
                let counted = units.par_iter().zip(&*own).map(|(units, track)| {
                    let timeline = units.timeline(track, &entry.projection, &thresholds);
                    (counter.tally(&timeline, &units.reference), timeline)
                });
                let (counts, heard): (Vec<_>, Vec<_>) = counted.unzip();
                tallies.push(counts);
                timelines.extend((trial == 0).then_some(heard));
            }
        }
        Rows { units, blocks, uncovered, tallies, timelines, exits }
    }
}
