//! The one writer: files and folders are locked, written aside, and published whole.

mod file;
mod folder;
mod lock;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;

pub use file::StagedFile;
pub use folder::{FolderLock, StagedFolder};

/// Whether this is the name of a lock or an unfinished file, which a killed command can leave.
pub fn is_partial_file(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(lock::PREFIX.as_bytes())
}

/// Clears away the files that killed commands left in `folder`.
pub fn remove_leftovers(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if is_partial_file(&entry.file_name()) {
            // One that is in use, or another user's, stays.
            _ = lock::remove_leftover(&entry.path(), lock::IfBusy::Refuse);
        }
    }
}

/// Gives `file` the mode of the file that it is to replace, if there is one.
fn keep_mode(file: &File, replaced: &Path) {
    if let Some(old) = fs::metadata(replaced).ok().filter(fs::Metadata::is_file) {
        // Memory cards and some network disks have no modes.
        _ = file.set_permissions(old.permissions());
    }
}
