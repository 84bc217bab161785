//! The built-in synthetic recordings: invented insects, rendered to the same bytes everywhere.

mod background;
mod insects;
mod rng;
mod signal;
mod singer;
mod soundscapes;
mod species;
mod storage;

use std::path::{Path, PathBuf};

use chorus_core::files::cache_folder;
use chorus_core::{Error, Result, Seed};

const SETS: [SyntheticSet; 2] = [insects::SET, soundscapes::SET];
const MANIFEST: &str = "manifest.csv";

struct SyntheticSet {
    name: &'static str,
    /// Part of the folder's name. Raise it whenever the bytes change.
    version: u32,
    /// The start of the hash of all its files, in the order of their names. The built-in models
    /// were trained on these bytes: if they change on purpose, measure the models again.
    fingerprint: &'static str,
    /// The manifest's first line.
    header: &'static str,
    recordings: usize,
    /// Depends on its arguments alone, so recordings can be made in any order.
    render: fn(Seed, usize) -> Recording,
}

struct Recording {
    file: String,
    /// Its lines of the manifest.
    rows: String,
    samples: Vec<f32>,
}

/// The folder of the set `insects` or `soundscapes`, rendered into the cache on first use. It
/// holds 16-bit WAV files and `manifest.csv`.
///
/// Files that are missing or damaged are made again. Any number of processes may call this at once.
pub fn materialise(name: &str) -> Result<PathBuf> {
    materialise_in(&cache_folder().join("synthetic"), name)
}

fn materialise_in(parent: &Path, name: &str) -> Result<PathBuf> {
    let Some(set) = SETS.iter().find(|set| set.name.eq_ignore_ascii_case(name)) else {
        let names = SETS.map(|set| set.name).join(", ");
        return Err(Error::input(format!("there is no synthetic set `{name}`"))
            .help(format!("the sets are {names}")));
    };
    let folder = parent.join(format!("{}-v{}", set.name, set.version));
    set.store(&folder)?;
    Ok(folder)
}

impl SyntheticSet {
    fn recording(&self, index: usize) -> Recording {
        (self.render)(Seed(0).derive(self.name), index)
    }
}

/// The split of the `index`th item, when `splits` take their counts in turn.
fn split_of(splits: &[(&'static str, usize)], index: usize) -> &'static str {
    let mut names = splits.iter().flat_map(|(name, count)| std::iter::repeat_n(*name, *count));
    names.nth(index).expect("the splits cover the set")
}

#[cfg(test)]
mod tests;
