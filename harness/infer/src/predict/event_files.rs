//! A Raven or Audacity file for each recording.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use chorus_core::files::direct_path;
use chorus_core::{Result, StagedFile};
use chorus_dataset::EmptyDetections;

use super::checks::check_free;
use super::{Answer, Format, Prediction, Vocabulary, events};
use crate::inputs::Input;
use crate::journal::Found;

pub(super) struct EventFiles<'a> {
    prediction: &'a Prediction,
    folder: &'a Path,
    /// Those that an interrupted command wrote, and nobody has changed since.
    own: HashSet<PathBuf>,
    empty: Mutex<EmptyDetections>,
}

impl Prediction {
    pub(super) fn events_file(&self, folder: &Path, input: &Input) -> PathBuf {
        let ending = if self.format == Format::Raven { "Table.1.selections.txt" } else { "txt" };
        folder.join(input.relative.with_extension(ending))
    }
}

impl<'a> EventFiles<'a> {
    /// Refuses to replace any file that the `journal` does not account for, unless that was asked for.
    pub fn new(
        prediction: &'a Prediction,
        folder: &'a Path,
        inputs: &[Input],
        journal: &Found<'_>,
    ) -> Result<Self> {
        let (mut own, mut others) = (HashSet::new(), Vec::new());
        for input in inputs {
            let path = prediction.events_file(folder, input);
            if journal.is_piece_of(input, &direct_path(&path)) {
                own.insert(path);
            } else {
                others.push(path);
            }
        }
        check_free(&others, prediction.overwrite)?;
        Ok(Self { prediction, folder, own, empty: EmptyDetections::under(folder).into() })
    }

    pub fn text(&self, answer: &Answer<'_>, vocabulary: &Vocabulary<'_>) -> String {
        let found = events::find(answer, self.prediction.threshold, &vocabulary.background);
        match self.prediction.format {
            Format::Raven => events::raven(&found, answer, self.prediction, vocabulary),
            _ => events::audacity(&found, answer, &vocabulary.system.classes),
        }
    }

    pub fn write(&self, input: &Input, text: &[u8]) -> Result<()> {
        let path = self.prediction.events_file(self.folder, input);
        let is_own = self.own.contains(&path);
        if is_own && std::fs::read(direct_path(&path)).is_ok_and(|there| there == text) {
            return Ok(());
        }
        if text.is_empty() {
            self.empty.lock().expect("no holder panics").add(&path)?;
        }
        let may_replace = is_own || self.prediction.overwrite;
        let mut file =
            if may_replace { StagedFile::create(&path) } else { StagedFile::create_new(&path) }?;
        file.append(text)?;
        file.publish()
    }
}
