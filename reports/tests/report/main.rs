//! Run folders and reports, from made-up runs.

mod bad_news;
mod browser;
mod findings;
mod folder;
mod made_up;
mod page;
mod timing;

use std::fs;
use std::path::Path;

use chorus_record::Run;
use chorus_reports::Destination;
use tempfile::TempDir;

fn write_to(run: &Run, folder: &Path) {
    chorus_reports::write(run, Destination::check(folder).unwrap()).unwrap();
}

fn written(run: &Run) -> TempDir {
    let folder = TempDir::new().unwrap();
    write_to(run, folder.path());
    folder
}

/// The terminal's report on one line.
fn said(run: &Run) -> String {
    chorus_reports::terminal(run).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says(run: &Run, sentences: &[&str]) {
    let said = said(run);
    for sentence in sentences {
        assert!(said.contains(sentence), "`{sentence}` is not in:\n{said}");
    }
}

fn text(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

/// Every file under `folder` with its content, by its path within it.
fn files(folder: &Path) -> std::collections::BTreeMap<String, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    entries
        .map(|entry| {
            (
                entry.path().strip_prefix(folder).unwrap().to_string_lossy().replace('\\', "/"),
                fs::read(entry.path()).unwrap(),
            )
        })
        .collect()
}
