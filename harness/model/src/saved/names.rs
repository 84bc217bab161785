//! Pairing a dataset's clips with the names that a table gives them.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use chorus_core::{Error, Result, list_some};
use chorus_dataset::Clip;

use super::layout::Segment;

/// The recordings that a table names.
pub(super) struct Names {
    /// The segments of each name.
    pub segments: HashMap<String, Vec<usize>>,
    /// The names under each of their [`tails`], so that a clip's is found without a search.
    by_tail: HashMap<String, Vec<String>>,
    /// The names by their longest tail.
    by_path: HashMap<String, Vec<String>>,
}

impl Names {
    pub fn new(all: &[Segment]) -> Self {
        let mut segments: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, (name, _)) in all.iter().enumerate() {
            segments.entry(name.clone()).or_default().push(index);
        }
        let (mut by_tail, mut by_path) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        for name in segments.keys() {
            by_path.entry(without_extension(name).to_owned()).or_default().push(name.clone());
            for tail in tails(name) {
                by_tail.entry(tail.to_owned()).or_default().push(name.clone());
            }
        }
        Self { segments, by_tail, by_path }
    }

    /// The table's name for a clip: its path, perhaps under other folders, or its file name, with or without the extension.
    pub fn of(&self, clip: &Clip) -> Result<Option<&String>> {
        let exact = |name: &str| self.segments.get_key_value(name).map(|(name, _)| name);
        if let Some(name) = exact(&clip.id).or_else(|| exact(&clip.name)) {
            return Ok(Some(name));
        }
        let fitting = self.fitting(clip);
        if fitting.len() > 1 {
            return Err(ambiguous(format!(
                "{} could be any of {}",
                clip.id,
                list_some(fitting, 5)
            )));
        }
        // BirdCLEF 2021 leaves the date out: `7019_COR` is `7019_COR_20190904.ogg`.
        let undated = || {
            let (rest, date) = stem(&clip.id).rsplit_once('_')?;
            exact(rest).filter(|_| date.len() == 8 && date.parse::<u32>().is_ok())
        };
        Ok(fitting.first().copied().or_else(undated))
    }

    /// The names that end with the clip's path, or that its path ends with.
    pub fn fitting(&self, clip: &Clip) -> BTreeSet<&String> {
        let longer = self.by_tail.get(without_extension(&clip.id));
        let shorter = tails(&clip.id).filter_map(|tail| self.by_path.get(tail));
        longer.into_iter().chain(shorter).flatten().collect()
    }
}

pub(super) fn ambiguous(cause: String) -> Error {
    Error::input(cause).help("name each clip by its path under the dataset's root")
}

/// `a/b/c`, `b/c` and `c`, for `a/b/c.wav`.
fn tails(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(without_extension(name)), |tail| Some(tail.split_once('/')?.1))
}

fn without_extension(name: &str) -> &str {
    name.rsplit_once('.')
        .filter(|_| chorus_audio::decode::is_audio_file(Path::new(name)))
        .map_or(name, |(rest, _)| rest)
}

pub(super) fn stem(name: &str) -> &str {
    without_extension(name).rsplit('/').next().unwrap_or_default()
}
