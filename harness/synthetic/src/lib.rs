//! The built-in synthetic recordings: invented insects, rendered to the same bytes everywhere.

mod background;
mod insects;
mod rng;
mod signal;
mod singer;
mod soundscapes;
mod species;

use std::fs;
use std::path::{Path, PathBuf};

use chorus_audio::Audio;
use chorus_audio::decode::wav_bytes;
use chorus_core::files::cache_folder;
use chorus_core::{Error, Result, Seed};
use rayon::prelude::*;

const SETS: [SyntheticSet; 2] = [insects::SET, soundscapes::SET];
const MANIFEST: &str = "manifest.csv";

struct SyntheticSet {
    name: &'static str,
    /// Part of the folder's name. Raise it whenever the bytes change.
    version: u32,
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
/// The folder appears whole or not at all, so any number of processes may call this at once.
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
    let is_there = || folder.join(MANIFEST).is_file();
    if is_there() {
        return Ok(folder);
    }
    let publish = || {
        fs::create_dir_all(parent)?;
        // The inner folder gets the user's ordinary permissions, which a temporary one does not.
        let scratch = tempfile::tempdir_in(parent)?;
        let draft = scratch.path().join(set.name);
        set.write(&draft)?;
        fs::rename(draft, &folder)
    };
    match publish() {
        // If the folder is there now, another process was first, with the same bytes.
        Err(cause) if !is_there() => Err(Error::writing(&folder, cause).help(
            "delete that folder if it exists, and check the cache's permissions and free space",
        )),
        _ => Ok(folder),
    }
}

impl SyntheticSet {
    fn recording(&self, index: usize) -> Recording {
        (self.render)(Seed(0).derive(self.name), index)
    }

    fn write(&self, folder: &Path) -> std::io::Result<()> {
        fs::create_dir(folder)?;
        let write_one = |index| {
            let Recording { file, rows, samples } = self.recording(index);
            fs::write(folder.join(file), wav_bytes(&Audio { samples, rate: signal::SAMPLE_RATE }))
                .map(|()| rows)
        };
        let rows = (0..self.recordings)
            .into_par_iter()
            .map(write_one)
            .collect::<std::io::Result<String>>()?;
        fs::write(folder.join(MANIFEST), format!("{}\n{rows}", self.header))
    }
}

/// The split of the `index`th item, when `splits` take their counts in turn.
fn split_of(splits: &[(&'static str, usize)], index: usize) -> &'static str {
    let mut names = splits.iter().flat_map(|(name, count)| std::iter::repeat_n(*name, *count));
    names.nth(index).expect("the splits cover the set")
}

#[cfg(test)]
mod tests;
