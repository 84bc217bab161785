//! Whether a run may be written to a folder, decided before any work is done.

use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::{Error, Result, list_some};

use super::staging;

/// What file managers and git leave in a folder that its owner thinks empty.
const IGNORED_FILES: [&str; 5] =
    [".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".gitignore"];

/// A folder that is absent, empty, or holds an earlier run.
#[derive(Debug, Clone)]
pub struct Destination(PathBuf);

impl Destination {
    /// Refuses any other folder, and one that cannot be written. Leaves nothing behind.
    pub fn check(path: &Path) -> Result<Self> {
        let refuse = |cause: String| {
            Error::input(cause)
                .in_file(path)
                .help("give --out a new or empty folder, or an earlier run's")
        };
        if path.is_file() {
            return Err(refuse("this is a file, not a folder".into()));
        }
        if path.is_dir() && !staging::was_used(path) {
            let entries = fs::read_dir(path).map_err(|cause| refuse(cause.to_string()))?;
            let mut names: Vec<_> = entries
                .flatten()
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
        let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(nearest)
            .map_err(|cause| refuse(format!("nothing can be written here: {}", cause.kind())))?;
        Ok(Self(path.to_owned()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}
