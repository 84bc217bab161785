//! What is refused before any recording is scored.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use chorus_core::files::{direct_path, display_path};
use chorus_core::{Error, Result, list_some};

use super::{Format, Prediction, Vocabulary, table};
use crate::inputs::Input;

impl Prediction {
    pub(super) fn check_options(&self) -> Result<()> {
        let is_events = self.format.is_events();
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
        } else if matches!(self.format, Format::Birdclef | Format::Audacity)
            && self.datetime.is_some()
        {
            (
                "this format has no room for --datetime",
                "write CSV, Parquet or Raven tables for that",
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

    /// Refuses two columns, rows or files of one name.
    pub(super) fn check_names(&self, vocabulary: &Vocabulary<'_>, inputs: &[Input]) -> Result<()> {
        if let Some(folder) = self.out.as_ref().filter(|_| self.format.is_events()) {
            return distinct_names(inputs, |input| self.events_file(folder, input));
        }
        if self.format == Format::Birdclef {
            distinct_names(inputs, |input| input.path.file_stem().unwrap_or_default().into())?;
        }
        let (layout, mut names) = (table::columns(&[], self, vocabulary), HashSet::new());
        match layout.iter().find(|(name, _)| !names.insert(name)) {
            Some((twice, _)) => {
                Err(Error::input(format!("the class `{twice}` has the name of another column"))
                    .help("rename it with `label_map` in the card, or list the classes with --top"))
            }
            None => Ok(()),
        }
    }
}

pub(super) fn check_free(paths: &[PathBuf], overwrite: bool) -> Result<()> {
    let taken: Vec<String> = paths
        .iter()
        .map(|path| direct_path(path))
        .filter(|path| path.is_dir() || (!overwrite && path.symlink_metadata().is_ok()))
        .map(|path| display_path(&path))
        .collect();
    if taken.is_empty() {
        return Ok(());
    }
    Err(Error::input(format!("already there: {}", list_some(taken, 5)))
        .help("choose another --out, or pass --overwrite to replace files"))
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
