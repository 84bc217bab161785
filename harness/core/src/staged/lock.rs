//! A hidden file that one command holds at a time, and that is removed when it lets go.
//!
//! The system releases a killed command's lock, which is how the next one knows a leftover.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;

use same_file::Handle;
use tempfile::NamedTempFile;

use crate::{Error, Result};

pub(super) const PREFIX: &str = ".chorus-partial-";
/// A try fails only if another command has just got further, so this many mean a broken disk.
const MAX_TRIES: usize = 1000;

/// What to do if another command holds the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfBusy {
    Wait,
    Refuse,
}

#[derive(Debug)]
pub(super) struct Lock {
    pub file: NamedTempFile,
    /// False on a file system without locks, as some clusters have.
    pub is_exclusive: bool,
    /// Another command's file is there, and nothing tells whether that command is running.
    pub is_beside_another: bool,
}

impl Lock {
    /// Creates `folder`, and the empty file in it that stands for `name`. Errors name `shown`.
    pub fn take(folder: &Path, name: &str, if_busy: IfBusy, shown: &Path) -> Result<Self> {
        let name = format!("{PREFIX}{name}");
        let mut tries = (0..MAX_TRIES).map(|_| Self::try_once(folder, &name, if_busy));
        match tries.find_map(io::Result::transpose) {
            Some(Ok(lock)) => Ok(lock),
            Some(Err(cause)) if cause.kind() == ErrorKind::WouldBlock => {
                Err(Error::input("another command is writing here")
                    .in_file(shown)
                    .help("wait until it has finished, or give each command an --out of its own"))
            }
            Some(Err(cause)) => Err(Error::writing(shown, cause)),
            None => Err(Error::writing(shown, "no file stays in its folder")),
        }
    }

    /// `None` if it is worth trying again.
    fn try_once(folder: &Path, name: &str, if_busy: IfBusy) -> io::Result<Option<Self>> {
        let create = |random_letters| {
            let mut builder = tempfile::Builder::new();
            builder.prefix(name).rand_bytes(random_letters);
            // Unlike a plain temporary file, this one gets the user's ordinary permissions.
            builder.make_in(folder, |path| File::create_new(path))
        };
        let mut file = match create(0) {
            Ok(file) => file,
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                return fs::create_dir_all(folder).map(|()| None);
            }
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                return match remove_leftover(&folder.join(name), if_busy) {
                    Ok(()) => Ok(None),
                    Err(cause) if cause.kind() == ErrorKind::WouldBlock => Err(cause),
                    // Nothing tells whether it is in use, so it stays, and this one goes beside it.
                    Err(_) => Ok(Some(Self {
                        file: create(6)?,
                        is_exclusive: false,
                        is_beside_another: true,
                    })),
                };
            }
            Err(cause) => return Err(cause),
        };
        let is_exclusive = file.as_file().lock().is_ok();
        // Until it was locked, another command could take it for a leftover.
        if is_exclusive && !is_at(file.as_file(), file.path())? {
            file.disable_cleanup(true);
            return Ok(None);
        }
        Ok(Some(Self { file, is_exclusive, is_beside_another: false }))
    }
}

/// Removes the file at `path` once no command holds it.
pub(super) fn remove_leftover(path: &Path, if_busy: IfBusy) -> io::Result<()> {
    // NFS locks only what is open for writing.
    let file = match File::options().write(true).open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    match file.try_lock() {
        Err(TryLockError::WouldBlock) if if_busy == IfBusy::Wait => file.lock()?,
        locked => locked?,
    }
    if is_at(&file, path)? { fs::remove_file(path) } else { Ok(()) }
}

fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let own = Handle::from_file(file.try_clone()?)?;
    Ok(Handle::from_path(path).is_ok_and(|there| there == own))
}
