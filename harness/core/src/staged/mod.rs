//! The one writer: files and folders are locked, written aside, and published whole.

mod destination;
mod file;
mod folder;
mod lock;
mod swap;
#[cfg(test)]
mod tests;
mod work;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub use file::StagedFile;
pub use folder::{FolderLock, StagedFolder, finish_publishing};
pub use work::WorkFolder;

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
        } else {
            work::remove_if_abandoned(&entry.path());
        }
    }
}

/// Listing `folder` for each of many files would be quadratic.
fn remove_leftovers_once(folder: &Path) {
    static CLEARED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if CLEARED.lock().expect("nothing panics under this lock").insert(folder.to_owned()) {
        remove_leftovers(folder);
    }
}

/// Innermost first. Those that stay empty are removed again.
#[derive(Debug)]
struct CreatedFolders(Vec<PathBuf>);

impl CreatedFolders {
    /// Call it before `folder` is created.
    fn needed_for(folder: &Path) -> Self {
        let is_missing = |one: &&Path| !one.as_os_str().is_empty() && !one.exists();
        Self(folder.ancestors().take_while(is_missing).map(Path::to_owned).collect())
    }
}

impl Drop for CreatedFolders {
    fn drop(&mut self) {
        _ = self.0.iter().try_for_each(fs::remove_dir);
    }
}

/// Gives `file` the mode of the file that it is to replace, if there is one.
fn keep_mode(file: &File, replaced: &Path) {
    if let Some(old) = fs::metadata(replaced).ok().filter(fs::Metadata::is_file) {
        // Memory cards and some network disks have no modes.
        _ = file.set_permissions(old.permissions());
    }
}
