//! A dataset as resolved: its classes and clips.

use std::collections::BTreeSet;
use std::path::PathBuf;

use chorus_audio::decode;
use chorus_core::{Account, Error, Result, Task, list_some, nearest};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::Clip;
use crate::windows::WindowRule;

#[derive(Debug, Clone)]
pub struct Dataset {
    /// The dataset file's name without its extension.
    pub name: String,
    /// The dataset file.
    pub path: PathBuf,
    /// The folder under which the recordings lie.
    pub root: PathBuf,
    pub task: Task,
    /// The positive class of a binary task, as an index into `classes`.
    pub positive: Option<usize>,
    pub synthetic: bool,
    pub credit: Option<String>,
    /// The classes of all splits, sorted.
    pub classes: Vec<String>,
    /// The channel to listen to, from 0, as [`decode::read`] takes it. `None` mixes them down.
    pub channel: Option<usize>,
    /// Whether clips that cannot be read are left out and counted instead of stopping the run.
    pub skip_unreadable: bool,
    pub taxonomy: Option<PathBuf>,
    pub warnings: Vec<String>,
    /// What became of each file under the root, and of each row and column that was read.
    pub inputs: Vec<Account>,
    /// In the order of the manifests, or by id where there is none.
    pub clips: Vec<Clip>,
    /// Those of the `unlabelled_splits`. They are kept apart, so that nothing takes them for negatives.
    pub(crate) clips_without_labels: Vec<Clip>,
    /// Whether any label has a start and an end.
    pub has_timed_labels: bool,
    pub(crate) group_pattern: Option<Regex>,
    pub(crate) window_rule: Option<WindowRule>,
    /// The class of a clip or window without an event.
    pub(crate) background: Option<usize>,
}

impl Dataset {
    /// A dataset without a clip or a class, for work that needs no recordings.
    pub fn empty(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            path: PathBuf::new(),
            root: PathBuf::new(),
            task: Task::Multilabel,
            positive: None,
            synthetic: false,
            credit: None,
            classes: Vec::new(),
            channel: None,
            skip_unreadable: false,
            taxonomy: None,
            warnings: Vec::new(),
            inputs: Vec::new(),
            clips: Vec::new(),
            clips_without_labels: Vec::new(),
            has_timed_labels: false,
            group_pattern: None,
            window_rule: None,
            background: None,
        }
    }

    /// The dataset with its `unlabelled_splits` too, for work that reads no label.
    pub fn with_unlabelled_splits(mut self) -> Self {
        self.clips.append(&mut self.clips_without_labels);
        self
    }

    /// The names of the splits, sorted, with numbers in their natural order.
    pub fn splits(&self) -> Vec<&str> {
        let splits: BTreeSet<&str> =
            self.clips.iter().filter_map(|clip| clip.split.as_deref()).collect();
        let mut splits = Vec::from_iter(splits);
        splits.sort_by_key(|&split| {
            let word = split.trim_end_matches(|c: char| c.is_ascii_digit());
            (word, split[word.len()..].parse::<u64>().ok())
        });
        splits
    }

    /// The clips of the named splits, or all clips if none is named.
    ///
    /// If any of them is missing, the error names them all, with those whose headers cannot be
    /// read. With `skip_unreadable` they are returned instead, and fail when they are decoded.
    pub fn select(&self, splits: &[impl AsRef<str>]) -> Result<Vec<&Clip>> {
        let clips = self.in_splits(splits)?;
        if self.skip_unreadable || clips.iter().all(|clip| clip.exists) {
            return Ok(clips);
        }
        let unreadable = clips
            .iter()
            .filter(|clip| clip.exists)
            .filter_map(|clip| decode::probe(&clip.path).err());
        Error::join(self.missing(&clips).into_iter().chain(unreadable)).map_or(Ok(clips), Err)
    }

    /// As [`select`](Self::select), whether or not their files are there.
    pub(crate) fn in_splits(&self, splits: &[impl AsRef<str>]) -> Result<Vec<&Clip>> {
        let known = self.splits();
        let wanted = chorus_core::collect_all(
            splits.iter().map(|split| self.split_called(split.as_ref(), &known)),
        )?;
        let is_wanted = |clip: &&Clip| {
            wanted.is_empty() || clip.split.as_deref().is_some_and(|split| wanted.contains(&split))
        };
        Ok(self.clips.iter().filter(is_wanted).collect())
    }

    /// Checks that `name` is a manifest column, for slicing by [`Clip::column`].
    pub fn require_column(&self, name: &str) -> Result<()> {
        if self.clips.iter().any(|clip| clip.column(name).is_some()) {
            return Ok(());
        }
        let headings: BTreeSet<&str> =
            self.clips.iter().flat_map(|clip| clip.headings.iter().map(String::as_str)).collect();
        Err(Error::input(format!("the dataset {} has no column `{name}`", self.name))
            .help(choices(name, "columns", &Vec::from_iter(headings))))
    }

    /// One error that names the missing ones among `clips`.
    pub fn missing(&self, clips: &[&Clip]) -> Option<Error> {
        let missing: Vec<&str> =
            clips.iter().filter(|clip| !clip.exists).map(|clip| clip.name.as_str()).collect();
        // When nothing is there, the root is at fault and the names tell little.
        let (max_named, help) = match missing.len() {
            0 => return None,
            count if count == clips.len() => (
                10,
                "check `root`: a file name is a path under it, or a bare name that is unique under it",
            ),
            count => (
                count,
                "add them, or set `skip_unreadable = true` in the dataset file to leave them out",
            ),
        };
        Some(
            Error::input(format!(
                "{} of {} recordings are missing: {}",
                missing.len(),
                clips.len(),
                list_some(&missing, max_named)
            ))
            .in_file(&self.path)
            .help(help),
        )
    }

    fn split_called<'a>(&self, name: &str, known: &[&'a str]) -> Result<&'a str> {
        known.iter().copied().find(|split| spelling_key(split) == spelling_key(name)).ok_or_else(|| {
            let mut unlabelled = self.clips_without_labels.iter().flat_map(|clip| &clip.split);
            if unlabelled.any(|split| spelling_key(split) == spelling_key(name)) {
                return Error::input(format!("the split `{name}` of {} has no labels", self.name))
                    .help("only `tune_on` under [optimize] can name one of the `unlabelled_splits`");
            }
            let help = match known {
                [] => "it has no splits: leave the split out to use every clip; or in the dataset file, name the manifest's column under [columns], or draw some with `draw.splits = { train = 0.6, validation = 0.2, test = 0.2 }`".to_owned(),
                _ => choices(name, "splits", known),
            };
            Error::input(format!("the dataset {} has no split `{name}`", self.name)).help(help)
        })
    }
}

/// What all spellings of one name have in common, such as `Test.` and `test`.
pub(crate) fn spelling_key(name: &str) -> String {
    let name = name.trim().trim_end_matches('.');
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    name.nfkc().flat_map(char::to_lowercase).collect()
}

/// The remedy for a name that is not among `known`.
pub(crate) fn choices(typed: &str, plural: &str, known: &[&str]) -> String {
    let all = format!("the {plural} are {}", list_some(known, 20));
    match nearest(typed, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`? ({all})"),
        None => all,
    }
}
