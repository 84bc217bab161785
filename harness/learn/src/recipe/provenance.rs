//! What a model has learned from, so that scoring it on that data can be noticed.

use std::collections::BTreeSet;
use std::path::Path;

use chorus_core::files::display_path;
use chorus_core::{Error, Result, list_some};
use chorus_dataset::{Dataset, Recording, Recordings};
use chorus_model::training::{DataCredit, Digests, TrainingRecord, digest};

use super::Splits;
use super::training_set::TrainingSet;

/// What a new model will have learned from: its own recordings, and those of the models before it.
pub(super) struct TrainingProvenance<'a> {
    dataset: &'a Dataset,
    splits: &'a Splits,
    train: &'a [Recording],
    validation: &'a [Recording],
    learned_from: BTreeSet<String>,
    files: Digests,
    /// The datasets and the unlabelled audio beside `dataset`.
    further: Vec<&'a Dataset>,
    match_splits: bool,
    /// The held-out fold, which is hashed only if there is an earlier model to check against it.
    held_out: Option<Vec<Recording>>,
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
            further: Vec::new(),
            match_splits: false,
            held_out: None,
        }
    }

    /// Adds recordings from outside the dataset.
    pub fn add_set(&mut self, set: &TrainingSet<'a>) {
        self.files.0.extend(set.recordings.readable.iter().map(digest));
        self.further.push(set.dataset);
    }

    /// Adds the model in `folder`, as far as its record tells. It must not have learned from a
    /// recording on which the new model is judged.
    pub fn add_model(&mut self, folder: &Path) -> Result<()> {
        let Some(record) = TrainingRecord::read(folder)? else { return Ok(()) };
        self.check_is_blind(&record, folder)?;
        let goes_by_names = record.goes_by_names(self.dataset);
        let was_learned = |recording| record.has_learned_from(self.dataset, recording);
        if goes_by_names
            || (record.dataset == self.dataset.name && self.train.iter().any(was_learned))
        {
            if record.train.is_empty() {
                self.learned_from.extend(self.dataset.splits().into_iter().map(str::to_owned));
            }
            self.learned_from.extend(record.learned_from);
        }
        self.match_splits |= goes_by_names;
        self.files.0.extend(record.learned_files.0);
        Ok(())
    }

    fn check_is_blind(&mut self, record: &TrainingRecord, folder: &Path) -> Result<()> {
        if let (Some(fold), None) = (&self.splits.held_out, &self.held_out) {
            self.held_out = Some(Recordings::select(self.dataset, &[fold])?.readable);
        }
        // A fold's copy of a training file leaks with any earlier model or none, and a run marks it.
        let own: BTreeSet<String> = self.train.iter().map(digest).collect();
        let learned: Vec<&Recording> =
            (self.validation.iter().chain(self.held_out.iter().flatten()))
                .filter(|judged| {
                    record.has_learned_from(self.dataset, judged) && !own.contains(&digest(judged))
                })
                .collect();
        let Some(first) = learned.first() else { return Ok(()) };
        let in_split = learned.iter().filter(|judged| judged.clip.split == first.clip.split);
        let cause = format!(
            "{} learned from the split `{}`, on which this model is judged: {}",
            display_path(folder),
            first.clip.split.as_deref().unwrap_or_default(),
            list_some(in_split.map(|judged| &judged.clip.name), 5)
        );
        Err(Error::input(cause).help("name a model that held these recordings out, or move them to a split that is learned from; with `folds`, write the model's path as \"folder/fold-{split}\""))
    }

    /// A record with the dataset, the splits and what was learned filled in.
    pub fn into_record(self) -> TrainingRecord {
        TrainingRecord {
            more_data: self.further.into_iter().map(DataCredit::of).collect(),
            train: self.splits.train.clone(),
            validation: self.splits.validation.clone(),
            learned_from: Vec::from_iter(self.learned_from),
            learned_files: self.files,
            match_splits: self.match_splits,
            ..TrainingRecord::of(self.dataset)
        }
    }
}
