//! A draft's labels: those of `config.json`, a file beside the weights, or a stub to fill in.

use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::Result;
use chorus_core::files::folder_of;

use super::source::relative;
use super::{TO_DO, quoted, to_do};

/// A longer axis is hardly one of classes.
const MAX_STUB_LINES: usize = 100_000;

pub(super) struct Labels {
    /// The card's line.
    pub line: String,
    pub new_file: Option<(PathBuf, String)>,
}

/// `counts` are the numbers of classes that the network's output allows, if it shows them, and
/// `known` the labels in `config.json`.
pub(super) fn draft(
    weights: &Path,
    card: &Path,
    counts: &[usize],
    known: &[String],
) -> Result<Labels> {
    let fits = |count: usize| count > 0 && (counts.is_empty() || counts.contains(&count));
    if fits(known.len()) && !is_stub(known) {
        return Ok(written(card, known, ""));
    }
    if let Some(file) = label_file(weights, fits) {
        let line = format!("labels = {}\n", relative(&file, folder_of(card))?);
        return Ok(Labels { line, new_file: None });
    }
    let remark = format!(" # {TO_DO}: write the classes' names there, in the order of the outputs");
    Ok(match *counts {
        _ if fits(known.len()) => written(card, known, &remark),
        [count @ 1..=MAX_STUB_LINES] => {
            written(card, &Vec::from_iter((0..count).map(placeholder)), &remark)
        }
        _ => {
            let counts = Vec::from_iter(counts.iter().map(usize::to_string)).join(" or ");
            let lines = if counts.is_empty() { counts } else { format!("{counts} lines, ") };
            let question = format!("{lines}one for each class, in order");
            Labels { line: to_do("labels = \"labels.txt\"", &question), new_file: None }
        }
    })
}

/// The name that Hugging Face gives a class that has none.
fn placeholder(index: usize) -> String {
    format!("LABEL_{index}")
}

fn is_stub(labels: &[String]) -> bool {
    labels.iter().enumerate().all(|(index, label)| *label == placeholder(index))
}

/// Names a file beside the card that holds these labels already, or else one that is not there yet.
fn written(card: &Path, labels: &[String], remark: &str) -> Labels {
    let text: String = labels.iter().map(|label| label.replace(['\n', '\r'], " ") + "\n").collect();
    let path_of = |name: &str| folder_of(card).join(name);
    let is_new = |name: &str| path_of(name).symlink_metadata().is_err();
    let name = (1..)
        .map(
            |number| if number == 1 { "labels.txt".into() } else { format!("labels-{number}.txt") },
        )
        .find(|name| is_new(name) || fs::read_to_string(path_of(name)).is_ok_and(|old| old == text))
        .expect("the names have no end");
    Labels {
        line: format!("labels = {}{remark}\n", quoted(&name)),
        new_file: is_new(&name).then(|| (path_of(&name), text)),
    }
}

/// The only file beside the weights that has "label" or "class" in its name, and a number of real
/// names that `fits`.
fn label_file(weights: &Path, fits: impl Fn(usize) -> bool) -> Option<PathBuf> {
    let folder = if weights.is_dir() { weights } else { folder_of(weights) };
    let mut fitting =
        fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).filter(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            ["label", "class"].iter().any(|word| name.contains(word))
                && [".txt", ".csv", ".json"].iter().any(|extension| name.ends_with(extension))
                && chorus_dataset::read_labels(path, None)
                    .is_ok_and(|labels| fits(labels.len()) && !is_stub(&labels))
        });
    fitting.next().filter(|_| fitting.next().is_none())
}
