//! Writing a file so that it appears whole or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::NamedTempFile;

use super::lock::{IfBusy, Lock};
use super::{keep_mode, remove_leftovers};
use crate::files::{direct_path, folder_of};
use crate::{Error, Result};

/// As on Linux.
const MAX_LINKS: usize = 40;

/// A file that is written under a hidden name beside its destination, and then published. Only
/// one command at a time has one for a destination. Dropping it removes what was written, and
/// leaves the destination as it was.
pub struct StagedFile {
    /// As the user wrote it.
    shown: PathBuf,
    /// Where that leads.
    destination: PathBuf,
    temporary: NamedTempFile,
    may_replace: bool,
}

impl StagedFile {
    /// Is to replace any file at `path`, whose mode it keeps, or the one that a link there leads
    /// to. Creates the folder too. Refused while another command is writing to `path`.
    pub fn create(path: &Path) -> Result<Self> {
        Self::lock(path, IfBusy::Refuse)
    }

    /// As [`create`](Self::create), but refused if anything is at `path`, now or on publishing.
    pub fn create_new(path: &Path) -> Result<Self> {
        if direct_path(path).symlink_metadata().is_ok() {
            return Err(is_there_already(path));
        }
        Ok(Self { may_replace: false, ..Self::create(path)? })
    }

    /// As [`create`](Self::create), but waits for another command that is writing to `path`.
    pub fn create_in_turn(path: &Path) -> Result<Self> {
        Self::lock(path, IfBusy::Wait)
    }

    fn lock(path: &Path, if_busy: IfBusy) -> Result<Self> {
        let direct = direct_path(path);
        // Renaming would put a plain file in the place of a device or a pipe.
        if fs::metadata(&direct).is_ok_and(|there| !there.is_file()) {
            return Err(Error::input("this is not a plain file, so it cannot be written")
                .in_file(path)
                .help("name a file"));
        }
        let destination = follow_links(direct).map_err(|cause| Error::writing(path, cause))?;
        // A hash keeps the hidden name short, however long the file's own is.
        let name = blake3::hash(destination.file_name().unwrap_or_default().as_encoded_bytes());
        let lock = Lock::take(folder_of(&destination), &name.to_hex()[..16], if_busy, path)?;
        keep_mode(lock.file.as_file(), &destination);
        Ok(Self { shown: path.to_owned(), destination, temporary: lock.file, may_replace: true })
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.temporary.as_file().write_all(bytes).map_err(|cause| self.failed(cause))
    }

    /// A handle for a writer that must own its file. Flush that writer before publishing.
    pub fn handle(&self) -> Result<File> {
        self.temporary.as_file().try_clone().map_err(|cause| self.failed(cause))
    }

    /// Waits until what was written is on the disk, and moves it to its destination.
    pub fn publish(self) -> Result<()> {
        self.temporary.as_file().sync_all().map_err(|cause| self.failed(cause))?;
        remove_leftovers_once(folder_of(&self.destination));
        self.publish_unsynced()
    }

    /// Only for a file that is verified when it is read, and can be made again: a power cut may tear it.
    pub fn publish_unsynced(self) -> Result<()> {
        let Self { shown, destination, mut temporary, may_replace } = self;
        if !may_replace {
            temporary = match temporary.persist_noclobber(&destination) {
                Ok(_) => return Ok(()),
                Err(_) if destination.symlink_metadata().is_ok() => {
                    return Err(is_there_already(&shown));
                }
                // Mounted cloud drives have no renaming that spares what is there.
                Err(unsupported) => unsupported.file,
            };
        }
        temporary
            .persist(&destination)
            .map(drop)
            .map_err(|cause| Error::writing(&shown, cause.error))
    }

    fn failed(&self, cause: io::Error) -> Error {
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

/// Listing `folder` for each of many files would be quadratic.
fn remove_leftovers_once(folder: &Path) {
    static CLEARED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if CLEARED.lock().expect("nothing panics under this lock").insert(folder.to_owned()) {
        remove_leftovers(folder);
    }
}
