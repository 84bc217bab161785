//! Where answers go. No file is replaced unless that was asked for, and none is left half written.
//!
//! Each recording's rows go into a journal in the destination's work folder. For CSV, the journal's
//! data is the table itself, so being able to resume costs no second copy.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use chorus_core::files::real_path;
use chorus_core::{Error, Key, Result, WorkFolder};
use chorus_table::{Columns, CsvWriter, write_packed_rows};
use rayon::prelude::*;
use serde::Deserialize;

use super::checks::check_free;
use super::event_files::EventFiles;
use super::{Answer, Prediction, Vocabulary, table};
use crate::classifier::Resumption;
use crate::env::Observer;
use crate::journal::{self, Found, Journal, Reused, Work};
use crate::scoring::OutputSummary;

/// Within the work folder: the journals, and a table that is put together from the first.
const ROWS: &str = "rows";
const OUTPUTS: &str = "outputs";
const TABLE: &str = "table";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Csv,
    Parquet,
    /// A BirdCLEF submission: `row_id`, and a column for each class.
    Birdclef,
    /// A selection table for each recording.
    Raven,
    /// A label file for each recording.
    Audacity,
}

impl Format {
    /// Whether it is a file of events for each recording, and not one table.
    pub(super) fn is_events(self) -> bool {
        matches!(self, Self::Raven | Self::Audacity)
    }
}

pub(super) struct Output<'a> {
    prediction: &'a Prediction,
    vocabulary: &'a Vocabulary<'a>,
    /// `None` for standard output, from which nothing can be taken up again.
    unfinished: Option<Unfinished<'a>>,
}

struct Unfinished<'a> {
    journal: Journal<'a>,
    events: Option<EventFiles<'a>>,
    /// Dropped after the journal, whose files are in it.
    folder: WorkFolder,
}

impl<'a> Output<'a> {
    /// Also returns what an interrupted command with the same destination has done of `work`.
    pub fn new(
        prediction: &'a Prediction,
        vocabulary: &'a Vocabulary<'a>,
        work: Work<'a>,
        observer: &dyn Observer,
    ) -> Result<(Self, Resumption<'a>)> {
        let failed = |cause| prediction.failed(cause);
        let header = match prediction.format {
            Format::Csv | Format::Birdclef => {
                csv_header(&table::columns(&[], prediction, vocabulary))
            }
            _ => Vec::new(),
        };
        let Some(out) = &prediction.out else {
            io::stdout().write_all(&header).map_err(failed)?;
            return Ok((Self { prediction, vocabulary, unfinished: None }, Resumption::default()));
        };
        let folder = prediction.work_folder(out)?;
        let found = |name: &str, header| Found::at(folder.path().join(name), header, work);
        let rows = found(ROWS, header);
        let events = prediction
            .format
            .is_events()
            .then(|| EventFiles::new(prediction, out, work.inputs, &rows));
        let events = events.transpose()?;

        // A rank average's rows all change with any recording, so its models' outputs are what is reused.
        let is_ranked = vocabulary.system.needs_all_recordings();
        let outputs = is_ranked.then(|| found(OUTPUTS, Vec::new()));
        if rows.had_other_settings() || outputs.as_ref().is_some_and(Found::had_other_settings) {
            observer.notice("starting afresh, since the interrupted command had another model, engine, processor or option");
        }
        let outputs = outputs.map(|outputs| outputs.resume(true)).transpose().map_err(failed)?;
        let (journal, reused) = rows.resume(!is_ranked).map_err(failed)?;
        announce(outputs.as_ref().map_or(&reused, |(_, reused)| reused), observer);
        if let Some(events) = &events {
            work.inputs.par_iter().enumerate().try_for_each(|(index, input)| {
                let text = journal.read(index).map_err(failed)?;
                text.map_or(Ok(()), |text| events.write(input, &text))
            })?;
        }
        let outputs = outputs.map(|(journal, _)| (journal.into(), out.as_path()));
        let unfinished = Some(Unfinished { journal, events, folder });
        Ok((Self { prediction, vocabulary, unfinished }, Resumption { reused, outputs }))
    }

    /// `outputs` describes what the models have given so far.
    pub fn append(&mut self, answers: &[Answer<'_>], outputs: Vec<OutputSummary>) -> Result<()> {
        let (prediction, vocabulary) = (self.prediction, self.vocabulary);
        let failed = |cause| prediction.failed(cause);
        let Some(Unfinished { journal, events, .. }) = &mut self.unfinished else {
            let lines = table::lines(answers, prediction, vocabulary);
            let mut texts = table::encoded(&lines, prediction, vocabulary);
            return texts.try_for_each(|(_, text)| io::stdout().write_all(&text)).map_err(failed);
        };
        journal.note_outputs(outputs);
        let Some(events) = events else {
            let lines = table::lines(answers, prediction, vocabulary);
            let mut rows = table::encoded(&lines, prediction, vocabulary).peekable();
            for answer in answers {
                while let Some((_, rows)) = rows.next_if(|(input, _)| *input == answer.index) {
                    journal.append(&rows).map_err(failed)?;
                }
                journal.end_piece(answer.index, &answer.facts);
            }
            return journal.flush().map_err(failed);
        };
        let texts: Vec<_> =
            answers.par_iter().map(|answer| events.text(answer, vocabulary)).collect();
        for (answer, text) in answers.iter().zip(&texts) {
            journal.append(text.as_bytes()).map_err(failed)?;
            journal.end_piece(answer.index, &answer.facts);
        }
        // The journal comes first, so that it accounts for every file that a kill leaves.
        journal.flush().map_err(failed)?;
        let write =
            |(answer, text): (&Answer<'_>, &String)| events.write(answer.input, text.as_bytes());
        answers.par_iter().zip(&texts).try_for_each(write)
    }

    /// After a failure. The work stays for the next command, if there is any.
    pub fn stop(self) {
        let Some(Unfinished { journal, folder, .. }) = self.unfinished else { return };
        drop(journal);
        if [ROWS, OUTPUTS].iter().all(|name| journal::is_blank(&folder.path().join(name))) {
            folder.discard();
        }
    }

    pub fn finish(self) -> Result<()> {
        let failed = |cause| self.prediction.failed(cause);
        let Some(Unfinished { mut journal, events, folder }) = self.unfinished else {
            return io::stdout().flush().map_err(failed);
        };
        let (mut data, places) = journal.data().map_err(failed)?;
        drop(journal);
        if events.is_some() {
            folder.discard();
            return Ok(());
        }
        let is_parquet = self.prediction.format == Format::Parquet;
        let length = data.metadata().map_err(failed)?.len();
        if !is_parquet && places[0] == (0..length) {
            return folder.publish(ROWS);
        }
        let path = folder.path().join(TABLE);
        let put_together = || {
            let mut table = BufWriter::with_capacity(1 << 18, File::create(&path)?);
            if is_parquet {
                let layout = table::columns(&[], self.prediction, self.vocabulary);
                return write_packed_rows(data, &places, &layout, table);
            }
            places.iter().try_for_each(|place| journal::copy(&mut data, place, &mut table))?;
            table.flush()
        };
        // Half a table is of no use to the next command, and may be what has filled the disk.
        put_together().inspect_err(|_| _ = fs::remove_file(&path)).map_err(failed)?;
        folder.publish(TABLE)
    }
}

impl Prediction {
    fn work_folder(&self, out: &Path) -> Result<WorkFolder> {
        if !self.format.is_events() {
            check_free(&[out.to_owned()], self.overwrite)?;
            return WorkFolder::take_for_file(out, self.overwrite);
        }
        // Commands for other recordings may share the folder, so each has work of its own there.
        let audio = Vec::from_iter(self.audio.iter().map(|path| real_path(path)));
        WorkFolder::take_part_of(out, Key::of((audio, self.format == Format::Raven)))
    }

    fn failed(&self, cause: io::Error) -> Error {
        match &self.out {
            _ if cause.kind() == io::ErrorKind::BrokenPipe => Error::closed_pipe(),
            None => Error::writing(Path::new("standard output"), cause),
            Some(out) => journal::write_failed(out, cause),
        }
    }
}

fn announce(reused: &Reused, observer: &dyn Observer) {
    let (done, all) = (reused.count(), reused.is_done.len());
    if done > 0 {
        observer.notice(&format!(
            "going on: an interrupted command has scored {done} of the {all} recordings"
        ));
    }
}

fn csv_header(layout: &Columns<'_>) -> Vec<u8> {
    let mut writer = CsvWriter::new(Vec::new());
    let written = writer.header(layout.iter().map(|(name, _)| name.as_str()));
    written.and_then(|()| writer.finish()).expect("memory takes every write")
}
