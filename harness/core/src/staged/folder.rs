//! Replacing several files of a folder together, once all the new ones are whole.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::{self, JoinHandle};

use tempfile::TempDir;

use super::lock::{IfBusy, Lock};
use super::swap::{self, Step};
use super::{CreatedFolders, keep_mode};
use crate::files::direct_path;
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

impl FolderLock {
    /// Creates the folder, and finishes any publishing that a killed command began in it. Refused
    /// while another command holds it.
    pub fn take(folder: &Path) -> Result<Self> {
        let path = direct_path(folder);
        let created = CreatedFolders::needed_for(&path);
        let lock = Lock::take(&path, "folder", IfBusy::Refuse, folder)?;
        for stage in stages(&path) {
            if let Some(steps) = swap::committed(&stage) {
                swap::finish(&stage, &steps)?;
            }
        }
        Ok(Self { path, lock, _created: created })
    }

    /// The folder's [`direct_path`].
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// For a reader that finds a folder without its [mark](StagedFolder::publish): puts the new result
/// in place if a command was killed while it published one.
pub fn finish_publishing(folder: &Path) {
    if stages(folder).any(|stage| swap::committed(&stage).is_some()) {
        // Where that fails, the mark is still missing, which the reader reports.
        _ = FolderLock::take(folder);
    }
}

/// New files for a folder, in a hidden subfolder until they are published. Dropping it removes
/// them, and leaves the folder as it was.
pub struct StagedFolder<'a> {
    folder: &'a Path,
    stage: TempDir,
    /// By each file's name, the thread that waits until it is on the disk.
    syncing: Mutex<BTreeMap<String, JoinHandle<io::Result<()>>>>,
    /// What is done to the folder's earlier files on publishing.
    clearing: Vec<Step>,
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
        Ok(Self { folder, stage, syncing: Mutex::default(), clearing: Vec::new() })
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

    /// Stages what `write` writes. Only publishing waits for the disk: to wait for each of a report's
    /// files in turn would take longer than drawing them.
    pub fn stream<T, E: Display>(
        &self,
        name: &str,
        write: impl FnOnce(&mut BufWriter<File>) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let file = File::create_new(self.staged(name)).map_err(|cause| self.failed(name, cause))?;
        keep_mode(&file, &self.folder.join(name));
        let mut file = BufWriter::new(file);
        let written = write(&mut file).map_err(|cause| self.failed(name, cause))?;
        let syncing = file
            .flush()
            .and_then(|()| thread::Builder::new().spawn(move || file.get_ref().sync_all()));
        let syncing = syncing.map_err(|cause| self.failed(name, cause))?;
        self.syncing.lock().expect("no holder panics").insert(name.to_owned(), syncing);
        Ok(written)
    }

    /// Reads back a file that was staged.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.staged(name)).map_err(|cause| self.failed(name, cause))
    }

    /// What has been staged.
    pub fn names(&self) -> BTreeSet<String> {
        self.syncing.lock().expect("no holder panics").keys().cloned().collect()
    }

    /// Has a file of the folder removed on publishing, if it is there.
    pub fn remove(&mut self, name: &str) {
        self.clearing.push(Step::Remove(name.to_owned()));
    }

    /// Has whatever is at `name` renamed on publishing, to `NAME.kept1` or the like.
    pub fn set_aside(&mut self, name: &str) {
        self.clearing.push(Step::SetAside(name.to_owned()));
    }

    /// Moves the staged files into place. The `mark` tells readers that the folder is whole, so it
    /// is the first to go and the last to come. A kill in between is mended by the next
    /// [`FolderLock`], or by [`finish_publishing`].
    pub fn publish(self, mark: &str) -> Result<()> {
        let (stage, steps) = self.commit(mark)?;
        swap::finish(&stage, &steps)
    }

    /// Returns the stage, which from now on outlasts this command, and the steps to take.
    pub(super) fn commit(mut self, mark: &str) -> Result<(PathBuf, Vec<Step>)> {
        let mut names = self.names();
        for (name, syncing) in std::mem::take(self.syncing.get_mut().expect("no holder panics")) {
            let synced = syncing.join().expect("syncing does not panic");
            synced.map_err(|cause| self.failed(&name, cause))?;
        }
        let mark = names.take(mark);
        let is_set_aside = |name: &str| self.clearing.contains(&Step::SetAside(name.to_owned()));
        let unmark = mark.iter().map(|name| {
            if is_set_aside(name) {
                Step::SetAside(name.clone())
            } else {
                Step::Remove(name.clone())
            }
        });
        let mut steps: Vec<Step> = unmark.chain(self.clearing.iter().cloned()).collect();
        steps.extend(names.into_iter().chain(mark).map(Step::Publish));
        swap::commit(self.stage.path(), &steps)
            .map_err(|cause| Error::writing(self.folder, cause))?;
        let name = self.stage.keep().file_name().expect("the stage has a name").to_owned();
        Ok((self.folder.join(name), steps))
    }

    fn staged(&self, name: &str) -> PathBuf {
        swap::staged(self.stage.path(), name)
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
