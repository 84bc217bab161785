//! A folder with a table for each recording, as BirdNET-Analyzer and `bench predict` write.

use std::path::{Path, PathBuf};

use chorus_core::files::{display_path, hash_file};
use chorus_core::{Account, Error, Result};
use rayon::prelude::*;

use super::Reading;
use super::layout::{self, Answers, Rows};

/// What detectors put after a recording's name, in lower case.
const DETECTORS_ENDINGS: [&str; 4] = [
    ".birdnet.results.csv",
    ".birdnet.selection.table.txt",
    ".table.1.selections.txt",
    ".selections.txt",
];
const EXTENSIONS: [&str; 4] = [".csv", ".tsv", ".parquet", ".jsonl"];
const BIRDNET_SETTINGS: &str = "BirdNET_analysis_params.csv";

fn without_ending<'a>(name: &'a str, endings: &[&str]) -> Option<&'a str> {
    let lower = name.to_ascii_lowercase();
    endings.iter().find_map(|ending| Some(&name[..lower.strip_suffix(ending)?.len()]))
}

/// The name of a table without its ending. `None` for any other file.
fn recording_of(name: &str) -> Option<&str> {
    without_ending(name, &DETECTORS_ENDINGS).or_else(|| without_ending(name, &EXTENSIONS))
}

pub(super) fn is_table(path: &Path) -> bool {
    recording_of(&path.to_string_lossy()).is_some()
}

/// Whether a folder without a card holds predictions: a detector's tables, or tables alone.
pub(super) fn holds_tables(folder: &Path) -> bool {
    let files = files(folder).unwrap_or_default();
    let is_detectors = |name: &str| without_ending(name, &DETECTORS_ENDINGS).is_some();
    files.iter().any(|(_, name)| is_detectors(name))
        || (!files.is_empty() && files.iter().all(|(path, _)| is_table(path)))
}

/// Each file, with its name under `folder`.
fn files(folder: &Path) -> Result<Vec<(PathBuf, String)>> {
    let named = |(path, _): (PathBuf, _)| {
        let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().replace('\\', "/");
        (path, chorus_table::tidy(&name))
    };
    let mut files: Vec<_> = chorus_audio::files_under(folder)?.into_iter().map(named).collect();
    files.sort();
    Ok(files)
}

/// The rows of all the tables as one, what became of each file, and a hash of the tables.
pub(super) fn read(
    folder: &Path,
    reading: &Reading<'_>,
) -> Result<(Option<Rows>, Account, blake3::Hash)> {
    let files = files(folder)?;
    let mut account = Account::new("files", files.len());
    let mut tables = Vec::new();
    for (path, name) in &files {
        match recording_of(name) {
            _ if path.ends_with(BIRDNET_SETTINGS) => account.leave_out("BirdNET's settings", name),
            Some(recording) => tables.push((path, name, recording)),
            None => account.leave_out("not a table", name),
        }
    }
    account.used = tables.len();
    let read: Vec<Result<_>> = tables
        .par_iter()
        .map(|(path, _, recording)| {
            Ok((layout::read(path, Some(recording), reading)?, hash_file(path)?))
        })
        .collect();
    let mut hasher = blake3::Hasher::new();
    let mut joined: Option<(&Path, Rows)> = None;
    for ((path, name, _), read) in tables.iter().zip(read) {
        let (rows, hash) = read?;
        hasher.update(name.as_bytes()).update(hash.as_bytes());
        match (&mut joined, rows) {
            (_, None) => {}
            (None, Some(rows)) => joined = Some((path, rows)),
            (Some((first, all)), Some(rows)) => append(all, rows).ok_or_else(|| {
                Error::input(format!("its columns are not those of {}", display_path(first)))
                    .in_file(path)
                    .help("keep one system's tables in the folder, all in one layout")
            })?,
        }
    }
    Ok((joined.map(|(_, rows)| rows), account, hasher.finalize()))
}

/// `None` if the tables differ in layout.
fn append(all: &mut Rows, mut more: Rows) -> Option<()> {
    let is_timed = |rows: &Rows| rows.segments.first().map(|(_, window)| window.is_some());
    let names_nothing = |rows: &Rows| matches!(&rows.answers, Answers::List(list) if list.detections.iter().all(Vec::is_empty));
    if is_timed(all).zip(is_timed(&more)).is_some_and(|(all, more)| all != more) {
        // The times of a table that found nothing are empty, as if it had none.
        let untimed = if is_timed(all)? { &mut more } else { &mut *all };
        names_nothing(untimed).then_some(())?;
        untimed.segments.iter_mut().for_each(|(_, window)| *window = Some(super::times::NO_WINDOW));
    }
    match (&mut all.answers, more.answers) {
        (Answers::List(all), Answers::List(more)) if all.has_scores == more.has_scores => {
            all.detections.extend(more.detections);
        }
        (Answers::Columns(all), Answers::Columns(mut more)) if all.len() == more.len() => {
            all.sort_by(|a, b| a.0.cmp(&b.0));
            more.sort_by(|a, b| a.0.cmp(&b.0));
            for ((class, all), (other, more)) in all.iter_mut().zip(more) {
                (*class == other).then(|| all.extend(more))?;
            }
        }
        _ => return None,
    }
    all.segments.extend(more.segments);
    all.unselected.extend(more.unselected);
    all.table_count += more.table_count;
    all.columns.given += more.columns.given;
    all.columns.used += more.columns.used;
    for rule in more.columns.left_out {
        match all.columns.left_out.iter_mut().find(|known| known.rule == rule.rule) {
            Some(known) => known.count += rule.count,
            None => all.columns.left_out.push(rule),
        }
    }
    Some(())
}
