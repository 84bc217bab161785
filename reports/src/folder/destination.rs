//! Whether a run may be written to a folder, decided before any work is done.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use chorus_core::files::direct_path;
use chorus_core::{Error, ErrorKind, FolderLock, Result, is_partial_file, list_some};

use super::staging;

/// What file managers and git leave in a folder that its owner thinks empty.
const IGNORED_FILES: [&str; 5] =
    [".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".gitignore"];

/// A folder that is absent, empty, or holds an earlier run. No other command writes to it meanwhile.
#[derive(Debug, Clone)]
pub struct Destination(Arc<FolderLock>);

impl Destination {
    /// Refuses any other folder, and one that cannot be written. Leaves nothing behind.
    pub fn check(path: &Path) -> Result<Self> {
        let refuse = |cause: String| {
            Error::input(cause)
                .in_file(path)
                .help("give --out a new or empty folder, or an earlier run's")
        };
        let path = &direct_path(path);
        if path.is_file() {
            return Err(refuse("this is a file, not a folder".into()));
        }
        let lock = FolderLock::take(path).map_err(|error| match error.kind() {
            ErrorKind::Input => error,
            _ => refuse(format!("nothing can be written here ({})", error.message())),
        })?;
        if !staging::was_used(path) {
            let entries = fs::read_dir(path).map_err(|cause| refuse(cause.to_string()))?;
            let mut names: Vec<_> = entries
                .flatten()
                .filter(|entry| !is_partial_file(&entry.file_name()))
                .map(|entry| entry.file_name().to_string_lossy().into_owned())
                .collect();
            names.retain(|name| !IGNORED_FILES.contains(&name.as_str()));
            names.sort();
            if !names.is_empty() {
                return Err(refuse(format!(
                    "this folder is not a run's, and holds {}",
                    list_some(names, 3)
                )));
            }
        }
        Ok(Self(Arc::new(lock)))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub(super) fn lock(&self) -> &FolderLock {
        &self.0
    }
}
