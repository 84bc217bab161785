//! A folder of recordings that are drawn from at random: backgrounds, or impulse responses.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use chorus_core::{Error, HashedFile, Result, collect_all};
use rayon::prelude::*;

use crate::decode::{Reader, SharedVerdict};
use crate::{Audio, decode, recordings_under};

/// Decoded recordings are kept until they hold this many samples, which is 1 GiB.
const MAX_CACHED_SAMPLES: usize = 1 << 28;

/// Of a longer WAV or FLAC file, only the stretch that is drawn is read. This is 87 s at 48 kHz.
const MAX_CACHED_LENGTH: u64 = 1 << 22;

/// Threads that want the same recording wait for one of them to decode it.
type Slot = Arc<OnceLock<Result<Arc<Audio>>>>;

pub(crate) struct AudioFolder {
    path: PathBuf,
    /// Sorted by name, so that an index means the same file on every machine.
    files: Vec<PathBuf>,
    hashed: Vec<HashedFile>,
    /// In samples, where the file states it.
    lengths: Vec<Option<u64>>,
    verdicts: Vec<SharedVerdict>,
    fingerprint: String,
    /// By index, with the oldest first.
    cache: Mutex<VecDeque<(usize, Slot)>>,
}

impl AudioFolder {
    /// Lists the recordings at any depth, reads their headers and hashes them.
    pub fn open(path: &Path, max_seconds: f64) -> Result<Self> {
        let files = recordings_under(path)?;
        let check = |file: &PathBuf| {
            let header = decode::probe(file)?;
            if let Some(seconds) = header.seconds().filter(|seconds| *seconds > max_seconds) {
                let error = Error::input(format!(
                    "it lasts {seconds:.1} s, and the limit here is {max_seconds} s"
                ));
                return Err(error.in_file(file).help("shorten it, or move it out of the folder"));
            }
            Ok((header.frames, HashedFile::read(file)?))
        };
        let (lengths, hashed): (Vec<_>, Vec<HashedFile>) =
            collect_all(files.par_iter().map(check).collect::<Vec<_>>())?.into_iter().unzip();
        let mut hasher = blake3::Hasher::new();
        hashed.iter().for_each(|file| _ = hasher.update(file.hash().as_bytes()));
        Ok(Self {
            path: path.to_owned(),
            verdicts: files.iter().map(|_| SharedVerdict::default()).collect(),
            files,
            hashed,
            lengths,
            fingerprint: hasher.finalize().to_string(),
            cache: Mutex::default(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn file(&self, index: usize) -> &Path {
        &self.files[index]
    }

    /// A hash of the files' contents, in their order.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The `index`th recording, mixed down to one channel.
    pub fn sound(&self, index: usize) -> Result<Arc<Audio>> {
        let read = || Ok(Arc::new(decode::read(self.file(index), None)?.audio));
        self.slot(index).get_or_init(|| self.while_unchanged(index, read)).clone()
    }

    /// What `read` gives, if the `index`th file is still the one that the fingerprint covers.
    pub fn while_unchanged<T>(&self, index: usize, read: impl FnOnce() -> Result<T>) -> Result<T> {
        self.hashed[index].while_unchanged(read)?
    }

    /// The `index`th recording with its length, if it is too long to be worth keeping, and any
    /// part of it can be read alone.
    pub fn long_file(&self, index: usize) -> Result<Option<(Reader, usize)>> {
        let Some(len) = self.lengths[index].filter(|len| *len > MAX_CACHED_LENGTH) else {
            return Ok(None);
        };
        let reader = self.while_unchanged(index, || Reader::open(self.file(index), None))?;
        let reader = reader.sharing(&self.verdicts[index]);
        Ok(reader.can_seek().then_some((reader, len as usize)))
    }

    fn slot(&self, index: usize) -> Slot {
        let mut cache = self.cache.lock().expect("nothing panics under this lock");
        if let Some((_, slot)) = cache.iter().find(|(known, _)| *known == index) {
            return slot.clone();
        }
        let samples = |slot: &Slot| {
            slot.get().and_then(|sound| sound.as_ref().ok()).map_or(0, |sound| sound.samples.len())
        };
        let mut total: usize = cache.iter().map(|(_, slot)| samples(slot)).sum();
        while total > MAX_CACHED_SAMPLES
            && let Some((_, oldest)) = cache.pop_front()
        {
            total = total.saturating_sub(samples(&oldest));
        }
        let slot = Slot::default();
        cache.push_back((index, slot.clone()));
        slot
    }
}
