//! Replacing several files of a folder together, once all the new ones are whole.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempDir;

use super::keep_mode;
use super::lock::{IfBusy, Lock};
use crate::files::{direct_path, folder_of};
use crate::{Error, Result};

const STAGE_PREFIX: &str = ".chorus-unfinished-";

/// A folder that no other command writes to. Take it before looking at what the folder holds.
#[derive(Debug)]
pub struct FolderLock {
    path: PathBuf,
    lock: Lock,
    /// Dropped after the lock, whose file is in the folder.
    _created: CreatedFolders,
}

/// Innermost first. Those that stay empty are removed again.
#[derive(Debug)]
struct CreatedFolders(Vec<PathBuf>);

impl Drop for CreatedFolders {
    fn drop(&mut self) {
        _ = self.0.iter().try_for_each(fs::remove_dir);
    }
}

impl FolderLock {
    /// Creates the folder. Refused while another command holds it.
    pub fn take(folder: &Path) -> Result<Self> {
        let path = direct_path(folder);
        let is_missing = |one: &&Path| !one.as_os_str().is_empty() && !one.exists();
        let created =
            CreatedFolders(path.ancestors().take_while(is_missing).map(Path::to_owned).collect());
        let lock = Lock::take(&path, "folder", IfBusy::Refuse, folder)?;
        Ok(Self { path, lock, _created: created })
    }

    /// The folder's [`direct_path`].
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// New files for a folder, in a hidden subfolder until they are published. Dropping it removes
/// them, and leaves the folder as it was.
pub struct StagedFolder<'a> {
    folder: &'a Path,
    stage: TempDir,
    names: Mutex<BTreeSet<String>>,
}

impl<'a> StagedFolder<'a> {
    /// Clears away what killed commands left, too.
    pub fn create(lock: &'a FolderLock) -> Result<Self> {
        let folder = lock.path();
        if lock.lock.is_exclusive {
            // A leftover only wastes space, so failing to remove it is no failure.
            stages(folder).for_each(|stage| _ = fs::remove_dir_all(stage));
        }
        let stage = tempfile::Builder::new().prefix(STAGE_PREFIX).tempdir_in(folder);
        let stage = stage.map_err(|cause| Error::writing(folder, cause))?;
        Ok(Self { folder, stage, names: Mutex::default() })
    }

    /// Whether a command has begun to write to `folder`, and has not finished.
    pub fn is_unfinished(folder: &Path) -> bool {
        stages(folder).next().is_some()
    }

    pub fn folder(&self) -> &'a Path {
        self.folder
    }

    /// Stages `name`, a path within the folder.
    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.stream(name, |file| file.write_all(bytes))
    }

    /// Stages what `write` writes, and waits until it is on the disk.
    pub fn stream<T, E: Display>(
        &self,
        name: &str,
        write: impl FnOnce(&mut BufWriter<File>) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let file = File::create_new(self.staged(name)).map_err(|cause| self.failed(name, cause))?;
        keep_mode(&file, &self.folder.join(name));
        let mut file = BufWriter::new(file);
        let written = write(&mut file).map_err(|cause| self.failed(name, cause))?;
        let synced = file.flush().and_then(|()| file.get_ref().sync_all());
        synced.map_err(|cause| self.failed(name, cause))?;
        self.names.lock().expect("no holder panics").insert(name.to_owned());
        Ok(written)
    }

    /// Reads back a file that was staged.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.staged(name)).map_err(|cause| self.failed(name, cause))
    }

    /// What has been staged.
    pub fn names(&self) -> BTreeSet<String> {
        self.names.lock().expect("no holder panics").clone()
    }

    /// Removes a published file, if it is there.
    pub fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.folder.join(name)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(self.failed(name, cause)),
            _ => Ok(()),
        }
    }

    /// Moves one staged file into place, ahead of the others.
    pub fn publish_first(&self, name: &str) -> Result<()> {
        let (staged, path) = (self.staged(name), self.folder.join(name));
        let moved: io::Result<()> =
            fs::create_dir_all(folder_of(&path)).and_then(|()| fs::rename(staged, &path));
        self.names.lock().expect("no holder panics").remove(name);
        moved.map_err(|cause| self.failed(name, cause))
    }

    /// Moves the staged files into place. The `marks` tell readers that the folder is whole, so
    /// they are the first to go, and the last to come in this order.
    pub fn publish(self, marks: &[&str]) -> Result<()> {
        let mut names = self.names();
        let marks: Vec<&str> = marks.iter().copied().filter(|mark| names.remove(*mark)).collect();
        marks.iter().rev().try_for_each(|mark| self.remove(mark))?;
        names.iter().map(String::as_str).chain(marks).try_for_each(|name| self.publish_first(name))
    }

    fn staged(&self, name: &str) -> PathBuf {
        self.stage.path().join(name.replace('/', "+"))
    }

    fn failed(&self, name: &str, cause: impl Display) -> Error {
        Error::writing(&self.folder.join(name), cause)
    }
}

fn stages(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(STAGE_PREFIX))
        .map(|entry| entry.path())
}
