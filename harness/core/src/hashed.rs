//! Making sure that a file is still the one that was hashed, without hashing it again.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::files::hash_file;
use crate::{Error, Key, Result};

/// FAT keeps times to two seconds, which is the coarsest in use.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// What the file system says of a file, which any write to it changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    bytes: u64,
    modified: SystemTime,
    inode: u64,
    /// Unlike `modified`, no program can set this back. A new mode or link moves it too.
    touched: SystemTime,
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        let read = || {
            let metadata = fs::metadata(path)?;
            let modified = metadata.modified()?;
            let (inode, touched) = inode_and_change_time(&metadata).unwrap_or((0, modified));
            Ok(Self { bytes: metadata.len(), modified, inode, touched })
        };
        read().map_err(|cause| Error::reading(path, &cause))
    }

    /// Whether a write from now on would change the stamp. One in the same tick as the last would not.
    pub fn is_settled(&self) -> bool {
        self.touched.elapsed().unwrap_or_else(|ahead| ahead.duration()) > CLOCK_TICK
    }

    /// Equal for equal stamps, to store in their place.
    pub fn key(&self) -> Key {
        let nanoseconds = |time: SystemTime| {
            time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
        };
        Key::of((self.bytes, nanoseconds(self.modified), self.inode, nanoseconds(self.touched)))
    }

    fn was_written_since(&self, earlier: &Self) -> bool {
        Self { touched: earlier.touched, ..*self } != *earlier
    }
}

#[cfg(unix)]
fn inode_and_change_time(metadata: &Metadata) -> Option<(u64, SystemTime)> {
    use std::os::unix::fs::MetadataExt;
    let since_epoch =
        Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
    Some((metadata.ino(), SystemTime::UNIX_EPOCH + since_epoch))
}

#[cfg(not(unix))]
fn inode_and_change_time(_: &Metadata) -> Option<(u64, SystemTime)> {
    None
}

/// A file with the hash of its content. Whatever is stored or reported under that hash must be
/// worked out inside [`while_unchanged`](Self::while_unchanged).
#[derive(Debug, Clone)]
pub struct HashedFile {
    path: PathBuf,
    hash: blake3::Hash,
    /// As long as the file has this stamp, it has that hash.
    trusted: Arc<Mutex<Option<Stamp>>>,
}

impl HashedFile {
    pub fn read(path: &Path) -> Result<Self> {
        let trusted = Some(Stamp::of(path)?).filter(Stamp::is_settled);
        let hash = hash_file(path)?;
        Ok(Self { path: path.to_owned(), hash, trusted: Arc::new(Mutex::new(trusted)) })
    }

    /// Stands for a file that is not there, and is known only by its `name`. No work can use it.
    pub fn absent(path: &Path, name: &str) -> Self {
        Self { path: path.to_owned(), hash: blake3::hash(name.as_bytes()), trusted: Arc::default() }
    }

    pub fn hash(&self) -> blake3::Hash {
        self.hash
    }

    /// What `work` gives, if the file had the hashed content from its start to its end.
    pub fn while_unchanged<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        Self::while_all_unchanged([self], work)
    }

    /// As [`while_unchanged`](Self::while_unchanged), for work that reads several files.
    pub fn while_all_unchanged<'a, T>(
        files: impl IntoIterator<Item = &'a Self>,
        work: impl FnOnce() -> T,
    ) -> Result<T> {
        let stamps = files.into_iter().map(|file| Ok((file, file.confirm()?)));
        let stamps: Vec<_> = stamps.collect::<Result<_>>()?;
        let outcome = work();
        for (file, before) in stamps {
            // The right content at both ends is not enough: it may have been changed and put back.
            if file.confirm()?.was_written_since(&before) {
                return Err(file.changed());
            }
        }
        Ok(outcome)
    }

    /// The file's stamp, if it has the hashed content. It is read only if the stamp cannot tell.
    fn confirm(&self) -> Result<Stamp> {
        let stamp = Stamp::of(&self.path).map_err(|_| self.changed())?;
        let mut trusted = self.trusted.lock().expect("nothing panics under this lock");
        if *trusted != Some(stamp) {
            let is_settled = stamp.is_settled();
            if hash_file(&self.path)? != self.hash {
                return Err(self.changed());
            }
            *trusted = is_settled.then_some(stamp);
        }
        Ok(stamp)
    }

    fn changed(&self) -> Error {
        Self::changed_in_use(&self.path)
    }

    pub fn changed_in_use(path: &Path) -> Error {
        Error::input("the file changed while this command was using it")
            .in_file(path)
            .help("wait until nothing writes to it, and repeat the command")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hashed(folder: &Path) -> (PathBuf, HashedFile) {
        let path = folder.join("clip");
        fs::write(&path, "good").unwrap();
        (path.clone(), HashedFile::read(&path).unwrap())
    }

    fn set_modified(path: &Path, time: SystemTime) {
        fs::File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
    }

    #[test]
    fn other_content_is_noticed_before_or_during_the_work_even_at_the_same_size_and_time() {
        let folder = tempfile::tempdir().unwrap();
        let (path, file) = hashed(folder.path());
        let modified = fs::metadata(&path).unwrap().modified().unwrap();
        let spoil = || {
            fs::write(&path, "evil").unwrap();
            set_modified(&path, modified);
        };
        assert!(file.while_unchanged(spoil).unwrap_err().message().contains("changed"));
        assert!(file.while_unchanged(|| unreachable!()).is_err());
        fs::remove_file(&path).unwrap();
        assert!(file.while_unchanged(|| unreachable!()).is_err());
    }

    #[test]
    fn a_file_that_is_put_back_counts_only_if_that_was_before_the_work() {
        let folder = tempfile::tempdir().unwrap();
        let (path, file) = hashed(folder.path());
        let there_and_back = |days: u64| {
            fs::write(&path, "other").unwrap();
            fs::write(&path, "good").unwrap();
            set_modified(&path, SystemTime::UNIX_EPOCH + Duration::from_hours(24 * days));
        };
        there_and_back(10_000);
        assert_eq!(file.while_unchanged(|| 7).unwrap(), 7);
        assert!(file.while_unchanged(|| there_and_back(10_001)).is_err());
        file.while_unchanged(|| fs::hard_link(&path, folder.path().join("link")).unwrap()).unwrap();
    }

    #[test]
    fn a_file_with_its_trusted_stamp_is_not_read_again() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut file) = hashed(folder.path());
        // Reading the file would show that this hash is wrong.
        file.hash = blake3::hash(b"other");
        *file.trusted.lock().unwrap() = Some(Stamp::of(&path).unwrap());
        file.while_unchanged(|| ()).unwrap();
    }
}
