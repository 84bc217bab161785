//! Writing a file so that it appears whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use super::destination::Destination;
use super::lock::IfBusy;
use super::{keep_mode, remove_leftovers_once};
use crate::Result;

/// A file that is written under a hidden name beside its destination, and then published. Only
/// one command at a time has one for a destination. Dropping it removes what was written, and
/// leaves the destination as it was.
pub struct StagedFile {
    destination: Destination,
    temporary: NamedTempFile,
}

impl StagedFile {
    /// Is to replace any file at `path`, whose mode it keeps, or the one that a link there leads
    /// to. Creates the folder too. Refused while another command is writing to `path`.
    pub fn create(path: &Path) -> Result<Self> {
        Self::lock(Destination::of_file(path)?, IfBusy::Refuse)
    }

    /// As [`create`](Self::create), but refused if anything is at `path`, now or on publishing.
    pub fn create_new(path: &Path) -> Result<Self> {
        Self::lock(Destination::of_new_file(path)?, IfBusy::Refuse)
    }

    /// As [`create`](Self::create), but waits for another command that is writing to `path`.
    pub fn create_in_turn(path: &Path) -> Result<Self> {
        Self::lock(Destination::of_file(path)?, IfBusy::Wait)
    }

    fn lock(destination: Destination, if_busy: IfBusy) -> Result<Self> {
        let temporary = destination.lock(if_busy)?.file;
        keep_mode(temporary.as_file(), &destination.path);
        Ok(Self { destination, temporary })
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.temporary.as_file().write_all(bytes).map_err(|cause| self.destination.failed(cause))
    }

    /// A handle for a writer that must own its file. Flush that writer before publishing.
    pub fn handle(&self) -> Result<File> {
        self.temporary.as_file().try_clone().map_err(|cause| self.destination.failed(cause))
    }

    /// Waits until what was written is on the disk, and moves it to its destination.
    pub fn publish(self) -> Result<()> {
        self.temporary.as_file().sync_all().map_err(|cause| self.destination.failed(cause))?;
        remove_leftovers_once(self.destination.folder());
        self.publish_unsynced()
    }

    /// Only for a file that is verified when it is read, and can be made again: a power cut may tear it.
    pub fn publish_unsynced(self) -> Result<()> {
        // The open file is the lock, so it must outlast the move.
        let (_lock, path) = self.temporary.into_parts();
        self.destination.put(path)
    }
}
