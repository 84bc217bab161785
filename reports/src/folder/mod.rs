//! The run folder: storing a [`Run`] and reading it back.

mod destination;
mod media;
mod scores;
mod staging;
mod tallies;
mod upgrade;

use std::collections::BTreeMap;
use std::path::Path;

use chorus_core::files::read_text;
use chorus_core::{Error, Result, StagedFolder, finish_publishing};
use chorus_record::{Ending, FORMAT_VERSION, Media, Run, RunInfo, Tables};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use destination::Destination;
pub(crate) use staging::replace;

const RUN_FILE: &str = "run.json";
const SCORES_FILE: &str = "scores.parquet";
const TALLIES_FILE: &str = "event-counts.parquet";
/// The tables that scripts can count on, rows or no rows.
const ALWAYS_WRITTEN: [&str; 2] = ["results", "predictions"];

#[derive(Serialize, Deserialize)]
struct RunFile {
    #[serde(flatten)]
    info: RunInfo,
    /// Each table's number of rows, which reveals a file that is missing or cut short.
    rows: BTreeMap<String, usize>,
    media: Media,
}

fn table_file(table: &str) -> String {
    format!("{}.csv", table.replace('_', "-"))
}

/// Stores `run` and draws its report. An earlier run in the folder stays whole until every new
/// file is written.
pub fn write(run: &Run, destination: Destination) -> Result<()> {
    let staging = StagedFolder::create(destination.lock())?;
    let mut stored = Tables::default();
    let tables: Vec<_> = run.tables.each().into_iter().zip(stored.each_mut()).collect();
    let tables = tables
        .into_par_iter()
        .filter(|((name, table), _)| table.row_count() > 0 || ALWAYS_WRITTEN.contains(name));
    let store_tables = tables.map(|((name, table), (_, stored))| {
        let file = table_file(name);
        staging.stream(&file, |file| table.write_csv(file))?;
        // The report is drawn from the tables as stored, so that drawing it again gives the same
        // files. It shows no predictions, and they are by far the longest table.
        if name != "predictions" {
            stored.read_csv(&staging.read(&file)?, table.row_count())?;
        }
        Ok((file, table.row_count()))
    });
    let mut rows: BTreeMap<_, _> = store_tables.collect::<Result<_>>()?;

    let info = RunInfo { format_version: FORMAT_VERSION, ..run.info.clone() };
    let stored = Run { info, tables: stored, media: run.media.clone(), ..Run::default() };
    let store_scores = || {
        (!run.scores.blocks.is_empty())
            .then(|| staging.stream(SCORES_FILE, |file| scores::write(&run.scores, file)))
            .transpose()
    };
    let (score_rows, drawn) = rayon::join(store_scores, || crate::render::stage(&stored, &staging));
    drawn?;
    rows.extend(score_rows?.map(|count| (SCORES_FILE.to_owned(), count)));
    if !run.scores.recordings.is_empty() {
        let count = staging.stream(TALLIES_FILE, |file| tallies::write(&run.scores, file))?;
        rows.insert(TALLIES_FILE.to_owned(), count);
    }

    for (name, text) in &run.info.attachments {
        staging.put(name, text.as_bytes())?;
    }
    for (name, bytes) in &run.weights {
        staging.put(name, bytes)?;
    }
    let run_file =
        RunFile { info: stored.info, rows, media: media::write(stored.media, &staging)? };
    staging.stream(RUN_FILE, |file| serde_json::to_writer_pretty(file, &run_file))?;
    // An ensemble that an earlier run made may be in use, even by this run.
    let is_replaced = |file: String| run.info.attachments.contains_key(&file);
    replace(staging, |name| Ending::owner_of(name).is_none_or(is_replaced))
}

/// Reads a finished run folder. Figures come back as they were stored: to six decimals or six
/// significant digits, whichever is finer.
pub fn read(folder: &Path) -> Result<Run> {
    let json = read_run_file(folder)?;
    let RunFile { info, rows, media } = RunFile::deserialize(&json)
        .map_err(|cause| damaged(Error::input(cause), &folder.join(RUN_FILE)))?;
    let mut run = Run { info, media: media::read(media, folder)?, ..Run::default() };
    for (name, table) in run.tables.each_mut() {
        let file = table_file(name);
        if let Some(&row_count) = rows.get(&file) {
            let later = upgrade::later_columns(name);
            read_part(folder, &file, |bytes| table.read_older_csv(&bytes, row_count, later))?;
        }
    }
    if rows.contains_key(SCORES_FILE) {
        run.scores = read_part(folder, SCORES_FILE, scores::read)?;
    }
    if rows.contains_key(TALLIES_FILE) {
        read_part(folder, TALLIES_FILE, |bytes| tallies::read(bytes, &mut run.scores))?;
    }
    upgrade::fill_missing_fields(&mut run, &json);
    Ok(run)
}

fn read_run_file(folder: &Path) -> Result<serde_json::Value> {
    let path = folder.join(RUN_FILE);
    if !path.exists() {
        finish_publishing(folder);
    }
    if !path.exists() {
        let (cause, help) = match () {
            () if !folder.exists() => ("no such folder", "name a folder that `bench run` wrote"),
            () if !folder.is_dir() => {
                ("this is a file, not a run folder", "name the folder that holds run.json")
            }
            () if staging::was_used(folder) => {
                ("this run did not finish: it has no run.json", "run the suite again")
            }
            () => (
                "this is not a run folder: it has no run.json",
                "name a folder that `bench run` wrote",
            ),
        };
        return Err(Error::input(cause).in_file(folder).help(help));
    }
    let json: serde_json::Value = serde_json::from_str(&read_text(&path)?)
        .map_err(|cause| damaged(Error::input(cause), &path))?;
    if let Some(version) =
        json["format_version"].as_u64().filter(|version| *version > FORMAT_VERSION.into())
    {
        let cause = format!(
            "this run has format version {version}, and this Chorus reads up to {FORMAT_VERSION}"
        );
        return Err(Error::input(cause)
            .in_file(&path)
            .help("update Chorus, or run the suite again with this one"));
    }
    Ok(json)
}

/// Parses one file of a run folder, and names it in any error.
fn read_part<T>(folder: &Path, name: &str, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    let path = folder.join(name);
    std::fs::read(&path)
        .map_err(Error::input)
        .and_then(parse)
        .map_err(|error| damaged(error, &path))
}

fn damaged(error: Error, path: &Path) -> Error {
    error
        .context("the run folder is damaged")
        .in_file(path)
        .help("copy the whole folder again, or run the suite again")
}
