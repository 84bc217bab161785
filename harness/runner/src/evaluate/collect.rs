//! Runs the scoring executor, and gathers every system's scores into blocks.

use chorus_core::{Probabilities, Result, Score};
use chorus_dataset::Recordings;
use chorus_infer::conditions::Conditions;
use chorus_infer::scoring::{Scored, Scorer, Tracks};
use chorus_infer::units::Units;
use chorus_record::{Cell, RunInfo, ScoreBlock, Scores};

use super::Evaluation;

/// A set of recordings with every system's scores for them.
pub struct Collected<'a> {
    /// What is kept of each recording is its number of units.
    pub scored: Scored<'a, usize>,
    pub scores: Scores,
    /// For each evaluated system, the clean units that none of its windows overlaps.
    pub uncovered: Vec<usize>,
}

/// The rows of some recordings.
struct Rows {
    units: Vec<Units>,
    /// By system, then by trial.
    blocks: Vec<Vec<Score>>,
    uncovered: Vec<usize>,
}

impl Evaluation<'_> {
    /// `scorer` is for `conditions`.
    pub fn collect<'r>(
        &self,
        scorer: Scorer<'_>,
        conditions: &Conditions,
        recordings: &'r Recordings,
        info: &mut RunInfo,
    ) -> Result<Collected<'r>> {
        let (dataset, trials) = (&self.plan.dataset, conditions.trials.len());
        let is_ablated =
            self.plan.suite.ablation.is_some() && std::ptr::eq(recordings, &self.plan.recordings);
        // Window scores are dropped as each recording ends, unless something must see them all.
        let (recordings, skipped, pieces) = if is_ablated
            || self.plan.systems.iter().any(|system| system.needs_all_recordings())
        {
            let scored =
                scorer.score_dataset(dataset, recordings, info, |recording, facts, tracks| {
                    (Units::of(dataset, recording, facts.seconds), tracks)
                })?;
            let (units, tracks): (Vec<_>, Vec<_>) = scored.kept.into_iter().unzip();
            let tracks = Tracks::join(tracks);
            let rows = self.rows(units.clone(), &tracks, trials);
            if is_ablated {
                _ = self.kept.set((units, tracks));
            }
            (scored.recordings, scored.skipped, vec![rows])
        } else {
            let scored =
                scorer.score_dataset(dataset, recordings, info, |recording, facts, tracks| {
                    self.rows(vec![Units::of(dataset, recording, facts.seconds)], &tracks, trials)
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
                });
            }
        }
        let (mut kept, mut uncovered) = (Vec::new(), vec![0; self.evaluated.len()]);
        for rows in pieces {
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
            blocks.iter_mut().for_each(|block| block.scores.set_thresholds(&thresholds));
        }
        Ok(Collected { scored: Scored { recordings, kept, skipped }, scores, uncovered })
    }

    fn rows(&self, units: Vec<Units>, tracks: &Tracks, trials: usize) -> Rows {
        let (mut blocks, mut uncovered) = (Vec::new(), Vec::new());
        for entry in &self.evaluated {
            for trial in 0..trials {
                let mut block = Vec::new();
                let own = entry.classifier.tracks(tracks, trial);
                let missed = units
                    .iter()
                    .zip(own.iter())
                    .map(|(units, track)| {
                        units.score(track, entry.system.pooling(), &entry.projection, &mut block)
                    })
                    .sum();
                uncovered.extend((trial == 0).then_some::<usize>(missed));
                blocks.push(block);
            }
        }
        Rows { units, blocks, uncovered }
    }
}
