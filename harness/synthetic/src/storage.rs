//! Keeping a set's files in the cache as they were rendered.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use chorus_audio::Audio;
use chorus_audio::decode::wav_bytes;
use chorus_core::files::write_to_cache;
use chorus_core::{Key, Result, StagedFile, Stamp};
use rayon::prelude::*;

use crate::{MANIFEST, Recording, SyntheticSet, signal};

/// Holds a digest of the files' stamps when their content was last found right, so that most
/// commands need not read the whole set.
const SEAL: &str = ".verified";

impl SyntheticSet {
    /// Makes `folder` hold the set. Any other file in it stays.
    pub(crate) fn store(&self, folder: &Path) -> Result<()> {
        if self.is_whole(folder) {
            return Ok(());
        }
        let write_one = |index| {
            let Recording { file, rows, samples } = self.recording(index);
            let wav = wav_bytes(&Audio { samples, rate: signal::SAMPLE_RATE });
            mend(&folder.join(file), &wav).map(|()| rows)
        };
        let rows: String =
            (0..self.recordings).into_par_iter().map(write_one).collect::<Result<_>>()?;
        mend(&folder.join(MANIFEST), format!("{}\n{rows}", self.header).as_bytes())
    }

    pub(crate) fn is_whole(&self, folder: &Path) -> bool {
        let Some(files) = listed_files(folder) else { return false };
        let stamps: Result<Vec<Stamp>> = files.iter().map(|file| Stamp::of(file)).collect();
        let Ok(stamps) = stamps else { return false };
        let seal = Key::of(Vec::from_iter(stamps.iter().map(Stamp::key))).hex();
        if fs::read_to_string(folder.join(SEAL)).is_ok_and(|stored| stored == seal) {
            return true;
        }
        let is_settled = stamps.iter().all(Stamp::is_settled);
        let mut hasher = blake3::Hasher::new();
        let read =
            files.iter().try_for_each(|file| hasher.update_reader(File::open(file)?).map(drop));
        let is_whole = read.is_ok() && hasher.finalize().to_hex().starts_with(self.fingerprint);
        if is_whole && is_settled {
            // A cache that cannot be written is only slower to check.
            _ = write_to_cache(&folder.join(SEAL), seal.as_bytes());
        }
        is_whole
    }
}

/// The manifest and the recordings that it names.
fn listed_files(folder: &Path) -> Option<BTreeSet<PathBuf>> {
    let manifest = fs::read_to_string(folder.join(MANIFEST)).ok()?;
    let recordings = manifest.lines().skip(1).filter_map(|row| row.split(',').next());
    let names: BTreeSet<&str> = recordings.chain([MANIFEST]).collect();
    Some(names.into_iter().map(|name| folder.join(name)).collect())
}

/// A file that is right already is left alone, since another command may be scoring it.
fn mend(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = StagedFile::create_in_turn(path)?;
    if fs::read(path).is_ok_and(|stored| stored == bytes) {
        return Ok(());
    }
    file.append(bytes)?;
    file.publish_unsynced()
}
