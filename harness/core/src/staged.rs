//! Writing a file so that it appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::files::folder_of;
use crate::{Error, Result};

/// A file that is written under a hidden name beside its destination, and then published.
/// Dropping it removes what was written, and leaves the destination as it was.
pub struct StagedFile {
    destination: PathBuf,
    temporary: NamedTempFile,
}

impl StagedFile {
    /// Creates the destination's folder too.
    pub fn create(destination: &Path) -> Result<Self> {
        let folder = folder_of(destination);
        // Unlike a plain temporary file, this one gets the user's ordinary permissions.
        let create = |()| tempfile::Builder::new().make_in(folder, |name| File::create_new(name));
        let temporary = fs::create_dir_all(folder).and_then(create);
        let temporary = temporary.map_err(|cause| Error::writing(destination, cause))?;
        Ok(Self { destination: destination.to_owned(), temporary })
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.temporary.as_file().write_all(bytes).map_err(|cause| self.failed(cause))
    }

    /// A handle for a writer that must own its file. Flush that writer before publishing.
    pub fn handle(&self) -> Result<File> {
        self.temporary.as_file().try_clone().map_err(|cause| self.failed(cause))
    }

    /// Waits until what was written is on the disk.
    pub fn sync(&self) -> Result<()> {
        self.temporary.as_file().sync_all().map_err(|cause| self.failed(cause))
    }

    /// Moves the file to its destination, in place of any that is there.
    pub fn publish(self) -> Result<()> {
        let Self { destination, temporary } = self;
        temporary
            .persist(&destination)
            .map(drop)
            .map_err(|cause| Error::writing(&destination, cause.error))
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::writing(&self.destination, cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_destination_changes_only_on_publishing_and_nothing_else_is_left() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/table.csv");
        crate::files::write_atomically(&path, b"old").unwrap();
        let stage = || {
            let mut file = StagedFile::create(&path).unwrap();
            file.append(b"a,").unwrap();
            file.handle().unwrap().write_all(b"b").unwrap();
            file
        };
        drop(stage());
        let file = stage();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        file.publish().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"a,b");
        assert_eq!(fs::read_dir(folder_of(&path)).unwrap().count(), 1);
    }
}
