//! Long work that survives a killed command, until what it makes is published.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempPath;

use super::destination::Destination;
use super::lock::{IfBusy, Lock};
use super::{CreatedFolders, keep_mode, remove_leftovers_once};
use crate::files::folder_of;
use crate::{Key, Result};

const PREFIX: &str = ".chorus-resume-";
/// Work that nobody has come back to for this long is a leftover.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// A disk takes many files' syncs together in about the time of one.
const SYNCING_THREADS: usize = 16;

/// A hidden folder beside a destination, which one command at a time holds. What is put in it stays
/// if the command fails or is killed, for the next one with that destination to go on from.
#[derive(Debug)]
pub struct WorkFolder {
    destination: Destination,
    path: PathBuf,
    /// False where no later command would find it.
    is_kept: bool,
    _lock: Lock,
    /// Dropped after the lock, whose file is in them.
    _created: CreatedFolders,
}

impl WorkFolder {
    /// For a file or a folder at `destination`, which may replace a file or an empty folder.
    /// Refused while another command is writing to `destination`.
    pub fn take(destination: &Path) -> Result<Self> {
        Self::lock(Destination::of(destination)?, IfBusy::Refuse)
    }

    /// As [`take`](Self::take), but waits for the other command.
    pub fn take_in_turn(destination: &Path) -> Result<Self> {
        Self::lock(Destination::of(destination)?, IfBusy::Wait)
    }

    /// As [`take`](Self::take), with the refusals of [`StagedFile::create`](crate::StagedFile::create),
    /// or else of `create_new`.
    pub fn take_for_file(destination: &Path, may_replace: bool) -> Result<Self> {
        let of = if may_replace { Destination::of_file } else { Destination::of_new_file };
        Self::lock(of(destination)?, IfBusy::Refuse)
    }

    /// For one `part` of what goes into `folder`, to which other commands may be writing other parts.
    pub fn take_part_of(folder: &Path, part: Key) -> Result<Self> {
        Self::lock(Destination::within(folder, &part.hex()), IfBusy::Refuse)
    }

    fn lock(destination: Destination, if_busy: IfBusy) -> Result<Self> {
        let created = CreatedFolders::needed_for(destination.folder());
        let lock = destination.lock(if_busy)?;
        let name = format!("{PREFIX}{}", destination.tag());
        let mut path = destination.folder().join(&name);
        // The usual folder may be another user's, or in use on a file system without locks.
        let is_kept = !lock.is_beside_another && create_private(&path).is_ok();
        if !is_kept {
            let own = tempfile::Builder::new().prefix(&name).tempdir_in(destination.folder());
            path = own.map_err(|cause| destination.failed(cause))?.keep();
        }
        Ok(Self { destination, path, is_kept, _lock: lock, _created: created })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes what earlier commands have left in it, as far as that can be done.
    pub fn clear(&self) {
        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
        }
    }

    /// Waits until its file or folder `name` is on the disk, moves that to the destination, and
    /// removes the rest.
    pub fn publish(self, name: &str) -> Result<()> {
        let (made, failed) = (self.path.join(name), |cause| self.destination.failed(cause));
        sync(&made).map_err(failed)?;
        if made.is_file() {
            keep_mode(&File::open(&made).map_err(failed)?, &self.destination.path);
        }
        let mut made = TempPath::try_from_path(made).map_err(failed)?;
        made.disable_cleanup(true);
        self.destination.put(made)?;
        self.discard();
        Ok(())
    }

    /// Removes the work, which is finished or of no more use.
    pub fn discard(mut self) {
        self.is_kept = false;
        remove_leftovers_once(self.destination.folder());
    }
}

impl Drop for WorkFolder {
    fn drop(&mut self) {
        // A leftover only wastes space, so failing to remove it is no failure.
        _ = if self.is_kept { fs::remove_dir(&self.path) } else { fs::remove_dir_all(&self.path) };
    }
}

/// Removes `path` if it is a work folder that no command holds, and is empty or long untouched.
pub(super) fn remove_if_abandoned(path: &Path) {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let Some(tag) = name.strip_prefix(PREFIX).and_then(|rest| rest.get(..16)) else { return };
    let is_old = |entry: io::Result<fs::DirEntry>| {
        let modified = entry.and_then(|entry| entry.metadata()?.modified());
        modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
    };
    let is_abandoned = || fs::read_dir(path).is_ok_and(|mut entries| entries.all(is_old));
    // Asking first keeps the lock free for a command that has come to resume.
    if is_abandoned()
        && let Ok(lock) = Lock::take(folder_of(path), tag, IfBusy::Refuse, path)
        && !lock.is_beside_another
        && is_abandoned()
    {
        _ = fs::remove_dir_all(path);
    }
}

/// Makes sure of a folder that this user can open. Others cannot, since its files have not yet got
/// the mode of the one that they replace.
fn create_private(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    match builder.create(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && !path.is_symlink() => {
            fs::read_dir(path).map(drop)
        }
        created => created,
    }
}

/// Syncs a file, or every file under a folder.
fn sync(path: &Path) -> io::Result<()> {
    let (mut unseen, mut files) = (vec![path.to_owned()], Vec::new());
    while let Some(path) = unseen.pop() {
        let kind = path.symlink_metadata()?;
        if kind.is_dir() {
            for entry in fs::read_dir(path)? {
                unseen.push(entry?.path());
            }
        } else if kind.is_file() {
            files.push(path);
        }
    }
    // Windows syncs only what is open for writing.
    let sync_one =
        |file: &PathBuf| File::options().read(true).write(cfg!(windows)).open(file)?.sync_all();
    std::thread::scope(|scope| {
        let shares = files.chunks(files.len().div_ceil(SYNCING_THREADS).max(1));
        let threads: Vec<_> =
            shares.map(|share| scope.spawn(move || share.iter().try_for_each(sync_one))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("syncing does not panic"))
    })
}
