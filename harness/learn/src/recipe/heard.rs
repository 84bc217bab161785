//! What a model has learned from, so that it is never judged on that unawares.

use std::collections::BTreeSet;
use std::path::Path;

use chorus_core::files::display_path;
use chorus_core::{Error, Result};
use chorus_dataset::{Dataset, Recording, Recordings};
use chorus_model::training::{Digests, Record, digest};

use super::Splits;

/// What a new model will have learned from: its own recordings, and those of the models before it.
pub(super) struct Heard<'a> {
    dataset: &'a Dataset,
    splits: &'a Splits,
    /// Those that it learns from, and those that it is validated on.
    recordings: [&'a [Recording]; 2],
    learned_from: BTreeSet<String>,
    files: Digests,
}

impl<'a> Heard<'a> {
    pub fn new(
        dataset: &'a Dataset,
        splits: &'a Splits,
        train: &'a Recordings,
        validation: &'a [Recording],
    ) -> Self {
        let (learned_from, files) =
            (splits.train.iter().cloned(), train.readable.iter().map(digest));
        Self {
            dataset,
            splits,
            recordings: [&train.readable, validation],
            learned_from: learned_from.collect(),
            files: Digests(files.collect()),
        }
    }

    /// Adds the model in `folder`, as far as its record tells. It must not have learned from a
    /// split on which the new model is judged.
    pub fn add(&mut self, folder: &Path) -> Result<()> {
        let Some(record) = Record::read(folder)? else { return Ok(()) };
        let has_heard = |recording| record.has_heard(self.dataset, recording);
        // Two projects may both call their dataset `data`. A held-out fold is never read, and so cannot tell.
        let is_same_data = record.dataset == self.dataset.name
            && (record.learned_files.0.is_empty()
                || self.splits.held_out.is_some()
                || self.recordings.into_iter().flatten().any(has_heard));
        self.files.0.extend(record.learned_files.0);
        if !is_same_data {
            return Ok(());
        }
        // What had no splits was learned whole, however it is split now.
        let learned = match record.train[..] {
            [] => self.dataset.splits().into_iter().map(str::to_owned).collect(),
            _ => record.learned_from,
        };
        let mut judged_on = self.splits.validation.iter().chain(&self.splits.held_out);
        if let Some(split) = judged_on.find(|split| learned.contains(split)) {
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
    pub fn into_record(self) -> Record {
        Record {
            train: self.splits.train.clone(),
            validation: self.splits.validation.clone(),
            learned_from: Vec::from_iter(self.learned_from),
            learned_files: self.files,
            ..Record::of(self.dataset)
        }
    }
}
