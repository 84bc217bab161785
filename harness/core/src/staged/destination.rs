//! Where a path that is to be written leads, and moving what was written there.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::lock::{IfBusy, Lock};
use crate::files::{direct_path, folder_of};
use crate::{Error, Result};

/// As on Linux.
const MAX_LINKS: usize = 40;

#[derive(Debug)]
pub(super) struct Destination {
    /// As the user wrote it.
    shown: PathBuf,
    /// Where that leads.
    pub path: PathBuf,
    may_replace: bool,
}

impl Destination {
    pub fn of(shown: &Path) -> Result<Self> {
        let path =
            follow_links(direct_path(shown)).map_err(|cause| Error::writing(shown, cause))?;
        Ok(Self { shown: shown.to_owned(), path, may_replace: true })
    }

    /// Refuses anything there but a plain file, since renaming would put one in the place of a
    /// device or a pipe.
    pub fn of_file(shown: &Path) -> Result<Self> {
        if fs::metadata(direct_path(shown)).is_ok_and(|there| !there.is_file()) {
            return Err(Error::input("this is not a plain file, so it cannot be written")
                .in_file(shown)
                .help("name a file"));
        }
        Self::of(shown)
    }

    /// Refuses anything there, now or on [`put`](Self::put).
    pub fn of_new_file(shown: &Path) -> Result<Self> {
        if direct_path(shown).symlink_metadata().is_ok() {
            return Err(is_there_already(shown));
        }
        Ok(Self { may_replace: false, ..Self::of_file(shown)? })
    }

    /// Messages name only the folder.
    pub fn within(folder: &Path, name: &str) -> Self {
        Self { shown: folder.to_owned(), path: direct_path(folder).join(name), may_replace: false }
    }

    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    /// What its hidden files are named after. A hash stays short, however long its own name is.
    pub fn tag(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        blake3::hash(name.as_encoded_bytes()).to_hex()[..16].to_owned()
    }

    pub fn lock(&self, if_busy: IfBusy) -> Result<Lock> {
        Lock::take(self.folder(), &self.tag(), if_busy, &self.shown)
    }

    /// Moves `written` here in one step.
    pub fn put(&self, mut written: TempPath) -> Result<()> {
        if !self.may_replace {
            written = match written.persist_noclobber(&self.path) {
                Ok(()) => return Ok(()),
                Err(_) if self.path.symlink_metadata().is_ok() => {
                    return Err(is_there_already(&self.shown));
                }
                // Mounted cloud drives have no renaming that spares what is there.
                Err(unsupported) => unsupported.path,
            };
        }
        written.persist(&self.path).map_err(|cause| self.failed(cause.error))
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        Error::writing(&self.shown, cause)
    }
}

fn is_there_already(path: &Path) -> Error {
    Error::input("the file is there already")
        .in_file(path)
        .help("remove it, or name another with --out")
}

/// Unlike `canonicalize`, this also follows a link to a file that is yet to be written.
fn follow_links(mut path: PathBuf) -> io::Result<PathBuf> {
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = folder_of(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::new(ErrorKind::InvalidInput, "its links go round in a circle"))
}
