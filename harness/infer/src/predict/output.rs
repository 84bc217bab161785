//! Where answers go. No file is replaced unless that was asked for, and none is left half written.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use chorus_audio::path_text;
use chorus_core::files::{direct_path, display_path};
use chorus_core::{Error, Result, StagedFile, list_some};
use chorus_dataset::EmptyDetections;
use chorus_table::{Columns, CsvWriter, ParquetWriter};
use rayon::prelude::*;
use serde::Deserialize;

use super::{Answer, Prediction, Vocabulary, events, table};
use crate::inputs::Input;

/// Text is made a piece at a time, as an hour of BirdNET's scores fills 100 MB.
const CELLS_PER_TASK: usize = 1 << 18;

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

pub(super) struct Output<'a> {
    prediction: &'a Prediction,
    vocabulary: &'a Vocabulary<'a>,
    sink: Sink<'a>,
    /// The table, until it is whole.
    unfinished: Option<StagedFile>,
}

enum Sink<'a> {
    Csv(Box<dyn Write + Send>),
    Parquet(Box<ParquetWriter<io::BufWriter<File>>>),
    Folder(&'a Path, Mutex<EmptyDetections>),
}

impl<'a> Output<'a> {
    pub fn new(
        prediction: &'a Prediction,
        vocabulary: &'a Vocabulary<'a>,
        inputs: &[Input],
    ) -> Result<Self> {
        prediction.check_options()?;
        let output = |sink, unfinished| Self { prediction, vocabulary, sink, unfinished };
        if prediction.format == Format::Birdclef {
            distinct_names(inputs, |input| input.path.file_stem().unwrap_or_default().into())?;
        }
        let layout = match prediction.format {
            Format::Raven | Format::Audacity => Columns::new(),
            _ => table::columns(&[], prediction, vocabulary),
        };
        let mut names = HashSet::new();
        if let Some((twice, _)) = layout.iter().find(|(name, _)| !names.insert(name)) {
            return Err(Error::input(format!(
                "the class `{twice}` has the name of another column"
            ))
            .help("rename it with `label_map` in the card, or list the classes with --top"));
        }
        let mut output = match (&prediction.out, prediction.format) {
            (None, _) => output(Sink::Csv(Box::new(io::stdout())), None),
            (Some(folder), Format::Raven | Format::Audacity) => {
                distinct_names(inputs, |input| prediction.events_file(folder, input))?;
                prediction
                    .check_free(inputs.iter().map(|input| prediction.events_file(folder, input)))?;
                output(Sink::Folder(folder, EmptyDetections::under(folder).into()), None)
            }
            (Some(path), format) => {
                prediction.check_free([path.clone()].into_iter())?;
                let unfinished = prediction.stage(path)?;
                let file = unfinished.handle()?;
                let sink = match format {
                    Format::Parquet => Sink::Parquet(Box::new(
                        ParquetWriter::new(io::BufWriter::new(file), layout.clone())
                            .map_err(|cause| Error::writing(path, cause))?,
                    )),
                    _ => Sink::Csv(Box::new(file)),
                };
                output(sink, Some(unfinished))
            }
        };
        if let Sink::Csv(sink) = &mut output.sink {
            let mut writer = CsvWriter::new(sink);
            let written = writer.header(layout.iter().map(|(name, _)| name.as_str()));
            written.and_then(|()| writer.finish()).map_err(|cause| prediction.failed(cause))?;
        }
        Ok(output)
    }

    pub fn append(&mut self, answers: &[Answer<'_>]) -> Result<()> {
        let (prediction, vocabulary) = (self.prediction, self.vocabulary);
        match &mut self.sink {
            Sink::Csv(sink) => {
                let width = if prediction.is_list() { 5 } else { vocabulary.system.classes.len() };
                let rows = CELLS_PER_TASK.div_ceil(width);
                let text = |lines| csv_rows(&table::columns(lines, prediction, vocabulary));
                let lines = table::lines(answers, prediction);
                let texts = lines.chunks(4 * rayon::current_num_threads() * rows);
                texts
                    .flat_map(|lines| lines.par_chunks(rows).map(text).collect::<Vec<_>>())
                    .try_for_each(|text| sink.write_all(&text))
                    .map_err(|cause| prediction.failed(cause))
            }
            Sink::Parquet(writer) => writer
                .append(table::columns(&table::lines(answers, prediction), prediction, vocabulary))
                .map_err(|cause| prediction.failed(cause)),
            Sink::Folder(folder, empty_files) => answers.par_iter().try_for_each(|answer| {
                let (found, classes) =
                    (events::find(answer, prediction.threshold), &vocabulary.system.classes);
                let expansion = answer.input.header.map_or(1.0, |header| header.expansion());
                let text = match prediction.format {
                    Format::Raven => events::raven(
                        &found,
                        classes,
                        &path_text(answer.input.path.file_name().unwrap_or_default().as_ref()),
                        prediction.channel.map_or(1, |channel| channel + 1),
                        vocabulary.band_hz.map(|hz| hz / expansion),
                    ),
                    _ => events::audacity(&found, classes),
                };
                let path = prediction.events_file(folder, answer.input);
                if text.is_empty() {
                    Mutex::lock(empty_files).expect("no holder panics").add(&path)?;
                }
                let mut file = prediction.stage(&path)?;
                file.append(text.as_bytes())?;
                file.publish()
            }),
        }
    }

    pub fn finish(self) -> Result<()> {
        let prediction = self.prediction;
        match self.sink {
            Sink::Csv(mut sink) => sink.flush().map_err(|cause| prediction.failed(cause))?,
            Sink::Parquet(writer) => writer.finish().map_err(|cause| prediction.failed(cause))?,
            Sink::Folder(..) => {}
        }
        self.unfinished.map_or(Ok(()), StagedFile::publish)
    }
}

impl Prediction {
    fn check_options(&self) -> Result<()> {
        let is_events = matches!(self.format, Format::Raven | Format::Audacity);
        let (cause, help) = if self.out.is_none() && (is_events || self.format == Format::Parquet) {
            (
                "this format cannot go to standard output",
                "add --out: a file for Parquet, a folder for Raven and Audacity",
            )
        } else if (is_events || self.format == Format::Birdclef)
            && (self.top.is_some() || self.taxonomy.is_some() || self.flags)
        {
            (
                "this format has no room for --top, --taxonomy or --flags",
                "write CSV or Parquet for those",
            )
        } else if self.format == Format::Birdclef && (self.per_clip || self.threshold.is_some()) {
            (
                "a BirdCLEF submission holds every class's score in every window",
                "leave out --per-clip and --threshold",
            )
        } else if self.format != Format::Birdclef && self.classes.is_some() {
            ("--classes sets the columns of a submission", "add --format birdclef, or leave it out")
        } else if !is_events && self.out.as_deref().is_some_and(names_a_folder) {
            ("--out names a folder, and this format is one file", "add a file's name")
        } else if self.format != Format::Parquet
            && self.out.as_ref().is_some_and(|out| {
                out.extension().is_some_and(|end| end.eq_ignore_ascii_case("parquet"))
            })
        {
            ("--out ends in .parquet, but this format is text", "give it another name")
        } else {
            return Ok(());
        };
        Err(Error::input(cause).help(help))
    }

    fn check_free(&self, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        let taken: Vec<String> = paths
            .map(|path| direct_path(&path))
            .filter(|path| path.is_dir() || (!self.overwrite && path.symlink_metadata().is_ok()))
            .map(|path| display_path(&path))
            .collect();
        if taken.is_empty() {
            return Ok(());
        }
        Err(Error::input(format!("already there: {}", list_some(taken, 5)))
            .help("choose another --out, or pass --overwrite to replace files"))
    }

    fn stage(&self, path: &Path) -> Result<StagedFile> {
        if self.overwrite { StagedFile::create(path) } else { StagedFile::create_new(path) }
    }

    fn events_file(&self, folder: &Path, input: &Input) -> PathBuf {
        folder.join(input.relative.with_extension(if self.format == Format::Raven {
            "Table.1.selections.txt"
        } else {
            "txt"
        }))
    }

    fn failed(&self, cause: impl Into<io::Error>) -> Error {
        let cause = cause.into();
        if cause.kind() == io::ErrorKind::BrokenPipe {
            return Error::closed_pipe();
        }
        Error::writing(self.out.as_deref().unwrap_or(Path::new("standard output")), cause)
    }
}

fn names_a_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(['/', '\\'])
}

fn distinct_names(inputs: &[Input], name: impl Fn(&Input) -> PathBuf) -> Result<()> {
    let mut seen = HashMap::new();
    match inputs.iter().find_map(|input| Some((seen.insert(name(input), input)?, input))) {
        Some((first, second)) => {
            let error = Error::input(format!(
                "{} and {} would both be written as {}",
                first.path.display(),
                second.path.display(),
                name(first).display()
            ));
            Err(error.help("rename one, or score them in separate commands"))
        }
        None => Ok(()),
    }
}

fn csv_rows(columns: &Columns<'_>) -> Vec<u8> {
    let mut writer = CsvWriter::new(Vec::new());
    writer.append(columns).and_then(|()| writer.finish()).expect("memory takes every write")
}
