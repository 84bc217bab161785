//! Remembering that some cached files were found right, so that most commands need not read them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::files::write_to_cache;
use crate::{Key, Result, Stamp};

/// The stamps of some files, taken before their content is checked.
pub struct Seal {
    path: PathBuf,
    digest: String,
    is_settled: bool,
}

impl Seal {
    /// The file in which a folder keeps its seal.
    pub const FILE: &str = ".verified";

    /// A seal to keep in `folder`. It is an error if one of `files` is missing.
    pub fn of(folder: &Path, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let stamps = files.into_iter().map(|file| Stamp::of(file.as_ref()));
        let stamps: Vec<Stamp> = stamps.collect::<Result<_>>()?;
        Ok(Self {
            path: folder.join(Self::FILE),
            digest: Key::of(Vec::from_iter(stamps.iter().map(Stamp::key))).hex(),
            is_settled: stamps.iter().all(Stamp::is_settled),
        })
    }

    /// Whether the files are as they were when a seal was last stored.
    pub fn is_unbroken(&self) -> bool {
        fs::read_to_string(&self.path).is_ok_and(|stored| stored == self.digest)
    }

    /// Records that the files were right.
    pub fn store(self) {
        if self.is_settled {
            // A cache that cannot be written is only slower to check.
            _ = write_to_cache(&self.path, self.digest.as_bytes());
        }
    }
}
