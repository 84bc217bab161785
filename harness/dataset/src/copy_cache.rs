//! What searches for copies have worked out about a dataset's files, kept for the next search.

use std::collections::HashMap;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;

use chorus_audio::decode;
use chorus_audio::fingerprint::{self, Fingerprint};
use chorus_core::files::{cache_folder, real_path, write_to_cache};
use chorus_core::{Key, Seed, Stamp};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Clip, Dataset};

const FOLDER: &str = "fingerprints";
/// Fewer clips are searched in a moment, and leave no file in the cache.
const MIN_CACHED_CLIPS: usize = 100;

/// Saves itself when it is dropped.
pub(crate) struct CopyCache {
    pub channel: Option<usize>,
    file: Option<PathBuf>,
    known: Known,
    is_changed: bool,
}

/// By a digest of a clip's id: its file's stamp, and what held for the file with that stamp.
type ByClip<T> = HashMap<u64, (u64, T)>;

#[derive(Default, Serialize, Deserialize)]
struct Known {
    sketches: ByClip<Option<u64>>,
    fingerprints: ByClip<Fingerprint>,
    /// Whether two files are near copies, by the exclusive or of their stamps.
    verdicts: HashMap<u64, bool>,
}

/// A clip, with its file as it is now.
#[derive(Clone, Copy)]
pub(crate) struct Stamped<'a> {
    pub clip: &'a Clip,
    id: u64,
    /// Unlike a hash, this needs no reading.
    stamp: u64,
}

pub(crate) fn stamped<'a>(clips: &[&'a Clip]) -> Vec<Stamped<'a>> {
    let stamped = |&clip: &&'a Clip| {
        let id = Seed(0).derive(&clip.id);
        let stamp = Stamp::of(&clip.path).map(|stamp| stamp.key().hex()).unwrap_or_default();
        Stamped { clip, id: id.0, stamp: id.derive(stamp).0 }
    };
    clips.par_iter().map(stamped).collect()
}

impl CopyCache {
    pub fn open(dataset: &Dataset) -> Self {
        let file = (dataset.clips.len() >= MIN_CACHED_CLIPS).then(|| {
            // Sketches come from the standard hasher, which another release of Rust may change.
            let versions = (decode::VERSION, fingerprint::VERSION, DefaultHasher::new().finish());
            let name = Key::of((&*real_path(&dataset.root), dataset.channel, versions)).hex();
            cache_folder().join(FOLDER).join(format!("{name}.json"))
        });
        let read = |file| serde_json::from_slice(&fs::read(file).ok()?).ok();
        let known = file.as_ref().and_then(read).unwrap_or_default();
        Self { channel: dataset.channel, file, known, is_changed: false }
    }

    /// Each clip's [sketch](decode::sketch), if it can be read.
    pub fn sketches(&mut self, clips: &[Stamped<'_>]) -> Vec<Option<u64>> {
        let read = |clip: &Clip| decode::sketch(&clip.path, self.channel).ok();
        recall(&mut self.known.sketches, clips, read, &mut self.is_changed)
    }

    /// A file that cannot be read has an empty one.
    pub fn fingerprints(&mut self, clips: &[Stamped<'_>]) -> Vec<Fingerprint> {
        let read = |clip: &Clip| Fingerprint::read(&clip.path, self.channel).unwrap_or_default();
        recall(&mut self.known.fingerprints, clips, read, &mut self.is_changed)
    }

    pub fn verdict(&self, [one, other]: [Stamped<'_>; 2]) -> Option<bool> {
        self.known.verdicts.get(&(one.stamp ^ other.stamp)).copied()
    }

    pub fn add_verdict(&mut self, [one, other]: [Stamped<'_>; 2], is_copy: bool) {
        self.known.verdicts.insert(one.stamp ^ other.stamp, is_copy);
        self.is_changed = true;
    }
}

impl Drop for CopyCache {
    fn drop(&mut self) {
        if let Some(file) = self.file.as_ref().filter(|_| self.is_changed) {
            let json = serde_json::to_vec(&self.known).expect("it is plain data");
            // Where the cache cannot be written, the next search takes longer and finds the same.
            _ = write_to_cache(file, &json);
        }
    }
}

/// The value of each clip, which is `read` only where it is not `known` for the file as it is now.
fn recall<T: Clone + Send + Sync>(
    known: &mut ByClip<T>,
    clips: &[Stamped<'_>],
    read: impl Fn(&Clip) -> T + Sync,
    is_changed: &mut bool,
) -> Vec<T> {
    let is_new = |own: &&Stamped<'_>| known.get(&own.id).is_none_or(|(old, _)| *old != own.stamp);
    let new = clips.par_iter().filter(is_new).map(|own| (own.id, (own.stamp, read(own.clip))));
    let new: Vec<_> = new.collect();
    *is_changed |= !new.is_empty();
    known.extend(new);
    clips.iter().map(|own| known[&own.id].1.clone()).collect()
}

/// The files that such caches have left, and none of the user's files there.
pub(crate) fn cached_files() -> Vec<PathBuf> {
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
        name.is_some_and(|name| blake3::Hash::from_hex(name).is_ok())
    };
    let files = fs::read_dir(cache_folder().join(FOLDER)).into_iter().flatten().flatten();
    files.map(|entry| entry.path()).filter(is_ours).collect()
}
