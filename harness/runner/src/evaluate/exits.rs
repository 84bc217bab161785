//! Counting where windows leave the cascades.

use chorus_ensemble::Track;
use chorus_infer::conditions::Conditions;
use chorus_record::{Cell, ExitRow};

use super::Evaluation;

/// By evaluated system and then by trial, the rows that left after each stage.
#[derive(Default)]
pub struct Exits(Vec<Vec<usize>>);

impl Exits {
    /// Counts the next system's, or the next trial's, tracks.
    pub fn push(&mut self, tracks: &[Track]) {
        let counts = self.0.push_mut(Vec::new());
        for stage in tracks.iter().flat_map(Track::left_after) {
            counts.resize(counts.len().max(stage + 1), 0);
            counts[*stage] += 1;
        }
    }

    /// Adds those of other recordings.
    pub fn add(&mut self, more: Self) {
        self.0.resize(more.0.len(), Vec::new());
        for (counts, more) in self.0.iter_mut().zip(more.0) {
            counts.resize(counts.len().max(more.len()), 0);
            counts.iter_mut().zip(more).for_each(|(count, more)| *count += more);
        }
    }
}

impl Evaluation<'_> {
    pub(super) fn exit_rows(&self, exits: &Exits, conditions: &Conditions) -> Vec<ExitRow> {
        let mut rows = Vec::new();
        for (entry, by_trial) in self.evaluated.iter().zip(exits.0.chunks(conditions.trials.len()))
        {
            let names = entry.classifier.stage_names();
            for treatment in conditions.treatments().filter(|_| !names.is_empty()) {
                let repeats = by_trial.iter().zip(&conditions.trials);
                let repeats = repeats.filter(|(_, trial)| trial.treatment == treatment);
                let total: usize = repeats.clone().flat_map(|(counts, _)| counts).sum();
                let condition = conditions.describe(treatment);
                let cell = Cell {
                    system: entry.system.name.clone(),
                    backend: entry.backend.clone(),
                    condition: condition.name,
                    snr_db: condition.snr_db,
                };
                rows.extend(names.iter().enumerate().map(|(stage, runs)| {
                    let left = repeats.clone().filter_map(|(counts, _)| counts.get(stage)).sum();
                    let share = left as f64 / total.max(1) as f64;
                    ExitRow {
                        cell: cell.clone(),
                        stage: stage + 1,
                        runs: runs.clone(),
                        left,
                        share,
                    }
                }));
            }
        }
        rows
    }
}
