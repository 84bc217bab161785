//! Keeping a set's files in the cache as they were rendered.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use chorus_audio::Audio;
use chorus_audio::decode::wav_bytes;
use chorus_core::files::mend_in_cache;
use chorus_core::{Result, Seal};
use rayon::prelude::*;

use crate::{MANIFEST, Recording, SyntheticSet, signal};

impl SyntheticSet {
    /// Makes `folder` hold the set. Any other file in it stays.
    pub(crate) fn store(&self, folder: &Path) -> Result<()> {
        if self.is_whole(folder) {
            return Ok(());
        }
        let write_one = |index| {
            let Recording { file, rows, samples } = self.recording(index);
            let wav = wav_bytes(&Audio { samples, rate: signal::SAMPLE_RATE });
            mend_in_cache(&folder.join(file), &wav).map(|()| rows)
        };
        let rows: String =
            (0..self.recordings).into_par_iter().map(write_one).collect::<Result<_>>()?;
        mend_in_cache(&folder.join(MANIFEST), format!("{}\n{rows}", self.header).as_bytes())
    }

    pub(crate) fn is_whole(&self, folder: &Path) -> bool {
        let Some(files) = listed_files(folder) else { return false };
        let Ok(seal) = Seal::of(folder, &files) else { return false };
        if seal.is_unbroken() {
            return true;
        }
        let mut hasher = blake3::Hasher::new();
        let read =
            files.iter().try_for_each(|file| hasher.update_reader(File::open(file)?).map(drop));
        let is_whole = read.is_ok() && hasher.finalize().to_hex().starts_with(self.fingerprint);
        if is_whole {
            seal.store();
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
