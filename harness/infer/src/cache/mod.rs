//! The logit cache: one file for each recording and model, holding a record for each condition.

pub mod upkeep;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use chorus_core::files::{cache_folder, write_to_cache};
use chorus_core::{Key, Result};

use crate::machine::CPU;

const KEY_BYTES: usize = size_of::<Key>();
/// The first digits of an entry's key name its subfolder.
const FOLDER_DIGITS: usize = 2;

/// Where logits are looked for and kept.
#[derive(Debug, Clone)]
pub enum Cache {
    Off,
    /// In the user's cache folder.
    Local,
    /// In a shard's own folder, from which another machine can take them.
    Shard(PathBuf),
    /// Looked for in these shards' folders, and failing that as in `Local`.
    Merged(Vec<PathBuf>),
}

/// The records of one file. A missing or damaged file has none.
#[derive(Debug)]
pub struct Entry {
    key: Key,
    path: Option<PathBuf>,
    records: BTreeMap<Key, Vec<u8>>,
    changed: bool,
}

/// The folder of [`Cache::Local`].
pub fn local_folder() -> PathBuf {
    cache_folder().join("logits")
}

impl Cache {
    pub fn open(&self, key: Key) -> Entry {
        match self {
            Self::Off => Entry { key, path: None, records: BTreeMap::new(), changed: false },
            // Engines choose their kernels by processor, which moves the last digits.
            Self::Local => Entry::read(&local_folder(), Key::of((key, &*CPU))),
            Self::Shard(folder) => Entry::read(folder, key),
            Self::Merged(folders) => {
                let mut local = Self::Local.open(key);
                local
                    .records
                    .extend(folders.iter().flat_map(|folder| Entry::read(folder, key).records));
                local
            }
        }
    }

    /// As [`open`](Self::open), for outputs that `key` does not fully describe. They go from a
    /// shard to its merge, and are never taken from an earlier run or kept for a later one.
    pub fn open_for_this_run(&self, key: Key) -> Entry {
        let nothing = Self::Off.open(key);
        match self {
            Self::Off | Self::Local => nothing,
            Self::Shard(folder) => Entry { path: Entry::read(folder, key).path, ..nothing },
            Self::Merged(folders) => {
                let records = folders.iter().flat_map(|folder| Entry::read(folder, key).records);
                Entry { records: records.collect(), ..nothing }
            }
        }
    }
}

/// Whether `path`, within a cache's folder, is where an [`Entry`] is kept.
fn is_entry(path: &Path) -> bool {
    let is_hex = |name: &OsStr, digits: usize| {
        let name = name.as_encoded_bytes();
        name.len() == digits && name.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    matches!(Vec::from_iter(path)[..], [folder, file]
        if is_hex(folder, FOLDER_DIGITS) && is_hex(file, 2 * KEY_BYTES - FOLDER_DIGITS))
}

impl Entry {
    fn read(folder: &Path, key: Key) -> Self {
        let name = key.hex();
        let path = folder.join(&name[..FOLDER_DIGITS]).join(&name[FOLDER_DIGITS..]);
        let records = fs::read(&path).ok().and_then(|bytes| parse(key, &bytes));
        Self { key, path: Some(path), records: records.unwrap_or_default(), changed: false }
    }

    pub fn get(&self, key: Key) -> Option<&[u8]> {
        self.records.get(&key).map(Vec::as_slice)
    }

    pub fn put(&mut self, key: Key, record: Vec<u8>) {
        self.changed |= self.records.get(&key) != Some(&record);
        self.records.insert(key, record);
    }

    /// Replaces the file atomically. When two runs race, one's new records are lost, never mixed.
    pub fn save(&self) -> Result<()> {
        let Some(path) = self.path.as_ref().filter(|_| self.changed) else { return Ok(()) };
        let mut bytes = Vec::new();
        for (key, record) in &self.records {
            bytes.extend(key.0);
            bytes.extend((record.len() as u64).to_le_bytes());
            bytes.extend(record);
        }
        bytes.extend(blake3::keyed_hash(&self.key.0, &bytes).as_bytes());
        upkeep::WRITTEN.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        write_to_cache(path, &bytes)
    }
}

/// The checksum is keyed, so a whole file under the wrong name is refused like a torn one.
fn parse(key: Key, bytes: &[u8]) -> Option<BTreeMap<Key, Vec<u8>>> {
    let (mut rest, checksum) = bytes.split_last_chunk::<KEY_BYTES>()?;
    if blake3::keyed_hash(&key.0, rest) != *checksum {
        return None;
    }
    let mut records = BTreeMap::new();
    while let Some((key, tail)) = rest.split_first_chunk() {
        let (length, tail) = tail.split_first_chunk()?;
        let (record, tail) =
            tail.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
        records.insert(Key(*key), record.to_vec());
        rest = tail;
    }
    Some(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_entry_reads_back_and_any_damage_empties_it() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::Shard(folder.path().into());
        let (file, record) = (Key::of("file"), Key::of("record"));
        let mut entry = cache.open(file);
        entry.put(record, vec![1, 2, 3]);
        entry.save().unwrap();
        assert_eq!(cache.open(file).get(record), Some(&[1, 2, 3][..]));

        let whole = fs::read(entry.path.as_ref().unwrap()).unwrap();
        assert!(parse(Key::of("another file"), &whole).is_none());
        for index in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 1;
            assert!(parse(file, &flipped).is_none());
            assert!(parse(file, &whole[..index]).is_none());
        }
    }
}
