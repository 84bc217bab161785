//! Paths in which `{split}` stands for each fold's name.

use std::path::{Path, PathBuf};

use chorus_core::files::folder_of;
use chorus_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::model::Model;

const SPLIT: &str = "{split}";

/// What a model whose path holds `{split}` stands for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Folds {
    /// For a dataset's clips, of these splits: the one model that held the clip's split out.
    HeldOut(Vec<String>),
    /// For new audio, which none has learned from: the mean of all the folds' models that exist.
    Averaged,
}

pub(crate) fn has_folds(path: &Path) -> bool {
    path.to_string_lossy().contains(SPLIT)
}

impl Folds {
    /// Each fold's name, and `pattern` with that name in it.
    pub(crate) fn paths(&self, pattern: &Path) -> Result<Vec<(String, PathBuf)>> {
        let path = |split: &String| {
            (split.clone(), pattern.to_string_lossy().replace(SPLIT, split).into())
        };
        let (paths, cause, help): (Vec<(String, PathBuf)>, _, _) = match self {
            Self::HeldOut(splits) => (
                splits.iter().map(path).collect(),
                format!("the path holds {SPLIT}, but there are no splits to put in its place"),
                "name one model, or use a dataset with folds",
            ),
            Self::Averaged => (
                names_on_disk(pattern)
                    .iter()
                    .map(path)
                    .filter(|(_, path)| Model::card_at(path).is_ok())
                    .collect(),
                format!("no model is at this path, whichever fold is put in place of {SPLIT}"),
                "check the path, or train the folds first",
            ),
        };
        if paths.is_empty() { Err(Error::input(cause).help(help)) } else { Ok(paths) }
    }
}

/// What `{split}` stands for in the files and folders that fit its first place in `pattern`.
fn names_on_disk(pattern: &Path) -> Vec<String> {
    let first = pattern.ancestors().take_while(|path| has_folds(path)).last().unwrap_or(pattern);
    let name = first.file_name().unwrap_or_default().to_string_lossy();
    let (before, after) = name.split_once(SPLIT).unwrap_or_default();
    let split = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'))?;
        Some(name.strip_prefix(before)?.strip_suffix(after)?.to_owned())
    };
    let entries = folder_of(first).read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> =
        entries.filter_map(split).filter(|name| !name.is_empty()).collect();
    names.sort();
    names
}

/// `runs/cnn-fold{split}` is `cnn-fold`, and `cnn/{split}` is `cnn`.
pub(crate) fn name_without_split(written: &str) -> Option<String> {
    let parts = written.trim_end_matches("model.toml").rsplit(['/', '\\']);
    parts
        .map(|part| part.replace(SPLIT, "").trim_matches(['-', '_', '.', ' ']).to_owned())
        .find(|name| !name.is_empty() && name != "fold")
}
