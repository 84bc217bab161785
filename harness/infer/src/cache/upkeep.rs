//! Keeping the local cache within its size limit. Its folder may hold the user's files too, and
//! those are neither counted nor removed.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use chorus_core::files::{cache_folder, write_to_cache};
use chorus_core::{Error, Result, remove_leftovers};

const LIMIT_VARIABLE: &str = "BENCH_CACHE_LIMIT";
const DEFAULT_LIMIT: u64 = 20_000_000_000;
/// Holds a running total of the bytes written, so that most runs need not list the cache.
const TALLY_FILE: &str = ".chorus-size";

/// The bytes that this process has written since it last added them to the tally.
pub(super) static WRITTEN: AtomicU64 = AtomicU64::new(0);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub files: usize,
    pub bytes: u64,
}

struct Stored {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

/// Reads a size such as `500MB` or `20 GiB`.
pub fn parse_size(text: &str) -> Result<u64> {
    let size = text.trim().parse::<bytesize::ByteSize>();
    size.map(|size| size.as_u64()).map_err(|_| {
        Error::input(format!("`{text}` is not a size")).help("write it like 500MB or 20GB")
    })
}

/// The most bytes of logits to keep.
pub fn limit() -> Result<u64> {
    match env::var(LIMIT_VARIABLE).ok().filter(|text| !text.is_empty()) {
        Some(text) => parse_size(&text).map_err(|error| error.context(LIMIT_VARIABLE)),
        None => Ok(DEFAULT_LIMIT),
    }
}

/// The logits in `folder`.
pub fn usage(folder: &Path) -> Usage {
    total(&entries(folder))
}

fn total(files: &[Stored]) -> Usage {
    Usage { files: files.len(), bytes: files.iter().map(|file| file.bytes).sum() }
}

/// Each folder of the user's cache, such as `logits`, by name.
pub fn parts() -> Vec<(PathBuf, Usage)> {
    let entries = fs::read_dir(cache_folder()).into_iter().flatten().flatten();
    let mut folders: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    folders.sort();
    let usage_of = |folder: &PathBuf| {
        if *folder == super::local_folder() { usage(folder) } else { total(&list(folder)) }
    };
    folders.iter().map(|folder| (folder.clone(), usage_of(folder))).collect()
}

fn entries(folder: &Path) -> Vec<Stored> {
    let mut files = list(folder);
    files.retain(|file| file.path.strip_prefix(folder).is_ok_and(super::is_entry));
    files
}

/// What lies in `folder`, at any depth. Links are not followed.
fn list(folder: &Path) -> Vec<Stored> {
    let stored = |entry: walkdir::DirEntry| {
        let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
        let used =
            metadata.modified().ok()?.max(metadata.accessed().unwrap_or(SystemTime::UNIX_EPOCH));
        Some(Stored { path: entry.into_path(), bytes: metadata.len(), used })
    };
    walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(stored).collect()
}

/// Removes the logits that were used longest ago until `max_bytes` are left, and all that are
/// older than `max_age`. Returns what went.
pub fn prune(folder: &Path, max_bytes: u64, max_age: Option<Duration>) -> Result<Usage> {
    let subfolders = fs::read_dir(folder).into_iter().flatten().flatten();
    subfolders.for_each(|subfolder| remove_leftovers(&subfolder.path()));
    let mut files = entries(folder);
    files.sort_by_key(|file| file.used);
    let (mut left, mut removed) =
        (files.iter().map(|file| file.bytes).sum::<u64>(), Usage::default());
    for file in files {
        let is_old = max_age.is_some_and(|most| file.used.elapsed().is_ok_and(|age| age > most));
        if left <= max_bytes && !is_old {
            break;
        }
        remove(&file.path)?;
        left -= file.bytes;
        removed = Usage { files: removed.files + 1, bytes: removed.bytes + file.bytes };
    }
    write_to_cache(&folder.join(TALLY_FILE), left.to_string().as_bytes())?;
    Ok(removed)
}

/// Removes all local logits, and what reading datasets has left in the cache. Returns what went.
pub fn clear() -> Result<Usage> {
    let mut removed = prune(&super::local_folder(), 0, None)?;
    for file in chorus_dataset::cached_files() {
        removed.files += 1;
        removed.bytes += file.metadata().map_or(0, |metadata| metadata.len());
        remove(&file)?;
    }
    Ok(removed)
}

fn remove(file: &Path) -> Result<()> {
    match fs::remove_file(file) {
        // Another run may be pruning too.
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
            Err(Error::writing(file, cause))
        }
        _ => Ok(()),
    }
}

/// Adds this process's writes to the local cache's tally, and prunes if that passes the limit.
pub(crate) fn keep_local_within_limit() -> Result<()> {
    let written = WRITTEN.swap(0, Ordering::Relaxed);
    if written == 0 {
        return Ok(());
    }
    let (folder, limit) = (&super::local_folder(), limit()?);
    let tally = folder.join(TALLY_FILE);
    match fs::read_to_string(&tally)
        .ok()
        .and_then(|text| text.parse::<u64>().ok()?.checked_add(written))
    {
        Some(total) if total <= limit => write_to_cache(&tally, total.to_string().as_bytes()),
        // Some room is made, so that the next run need not prune again.
        _ if usage(folder).bytes > limit => prune(folder, limit / 10 * 9, None).map(drop),
        _ => prune(folder, limit, None).map(drop),
    }
}

#[cfg(test)]
mod tests {
    use chorus_core::Key;

    use super::*;
    use crate::cache::Cache;

    #[test]
    fn the_files_used_longest_ago_go_first() {
        let folder = tempfile::tempdir().unwrap();
        let entry = |days: u64| folder.path().join(format!("0a/{days:062}"));
        for days in 1..=4 {
            let path = entry(days);
            write_to_cache(&path, &[0; 100]).unwrap();
            let then = SystemTime::now() - Duration::from_hours(24 * days);
            fs::File::options()
                .write(true)
                .open(path)
                .unwrap()
                .set_times(fs::FileTimes::new().set_accessed(then).set_modified(then))
                .unwrap();
        }
        let left = || (1..=4).filter(|days| entry(*days).exists()).collect::<Vec<_>>();
        assert_eq!(prune(folder.path(), 350, None).unwrap(), Usage { files: 1, bytes: 100 });
        assert_eq!(left(), [1, 2, 3]);
        prune(folder.path(), u64::MAX, Some(Duration::from_hours(36))).unwrap();
        assert_eq!(left(), [1]);
    }

    #[test]
    fn only_what_chorus_wrote_is_counted_or_removed() {
        let folder = tempfile::tempdir().unwrap();
        let mut entry = Cache::Shard(folder.path().into()).open(Key::of("file"));
        entry.put(Key::of("record"), vec![1]);
        entry.save().unwrap();
        let (deeper, longer) = (format!("exp/0a/{:062}", 0), format!("0a/{:062}.npy", 0));
        let users = ["size", "notes.txt", "exp/oof.npy", "0a/01", &deeper, &longer];
        let users = users.map(|name| folder.path().join(name));
        users.iter().for_each(|path| write_to_cache(path, b"mine").unwrap());

        assert_eq!(usage(folder.path()).files, 1);
        assert_eq!(prune(folder.path(), 0, None).unwrap().files, 1);
        assert_eq!(usage(folder.path()), Usage::default());
        users.iter().for_each(|path| assert_eq!(fs::read(path).unwrap(), b"mine"));
    }
}
