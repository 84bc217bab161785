//! What a model has learned from, so that scoring it on that data can be noticed.

use std::collections::BTreeSet;
use std::path::Path;

use chorus_core::files::display_path;
use chorus_core::{Error, Result};
use chorus_dataset::{Dataset, Recording, Recordings};
use chorus_model::training::{Digests, TrainingRecord, digest};

use super::Splits;

/// What a new model will have learned from: its own recordings, and those of the models before it.
pub(super) struct TrainingProvenance<'a> {
    dataset: &'a Dataset,
    splits: &'a Splits,
    train: &'a [Recording],
    validation: &'a [Recording],
    learned_from: BTreeSet<String>,
    files: Digests,
}

impl<'a> TrainingProvenance<'a> {
    pub fn new(
        dataset: &'a Dataset,
        splits: &'a Splits,
        train: &'a Recordings,
        validation: Option<&'a Recordings>,
    ) -> Self {
        Self {
            dataset,
            splits,
            train: &train.readable,
            validation: validation.map_or(&[], |recordings| &recordings.readable),
            learned_from: splits.train.iter().cloned().collect(),
            files: Digests(train.readable.iter().map(digest).collect()),
        }
    }

    /// Adds the model in `folder`, as far as its record tells. It must not have learned from a
    /// split on which the new model is judged.
    pub fn add_model(&mut self, folder: &Path) -> Result<()> {
        let Some(record) = TrainingRecord::read(folder)? else { return Ok(()) };
        let was_learned = |recording| record.has_learned_from(self.dataset, recording);
        // Two projects may both call their dataset `data`, so a shared file must confirm the name. The
        // name alone counts if the record lists no files, or with folds: the held-out files are not read.
        let is_same_data = record.dataset == self.dataset.name
            && (record.learned_files.0.is_empty()
                || self.splits.held_out.is_some()
                || self.train.iter().chain(self.validation).any(was_learned));
        self.files.0.extend(record.learned_files.0);
        if !is_same_data {
            return Ok(());
        }
        // A dataset that had no splits then was learned whole, however it is split now.
        let learned = match record.train[..] {
            [] => self.dataset.splits().into_iter().map(str::to_owned).collect(),
            _ => record.learned_from,
        };
        let mut scored_on = self.splits.validation.iter().chain(&self.splits.held_out);
        if let Some(split) = scored_on.find(|split| learned.contains(split)) {
            let cause = format!(
                "{} learned from the split `{split}`, on which this model is judged",
                display_path(folder)
            );
            return Err(Error::input(cause).help("name a model that held it out; with `folds`, write its path as \"folder/fold-{split}\""));
        }
        self.learned_from.extend(learned);
        Ok(())
    }

    /// A record with the dataset, the splits and what was learned filled in.
    pub fn into_record(self) -> TrainingRecord {
        TrainingRecord {
            train: self.splits.train.clone(),
            validation: self.splits.validation.clone(),
            learned_from: Vec::from_iter(self.learned_from),
            learned_files: self.files,
            ..TrainingRecord::of(self.dataset)
        }
    }
}
