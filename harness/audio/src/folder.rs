//! A folder of recordings that are drawn from at random: backgrounds, or impulse responses.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use chorus_core::files::{cache_folder, write_to_cache};
use chorus_core::{Error, HashedFile, Key, Result, collect_all};
use rayon::prelude::*;

use crate::decode::{Reader, SharedVerdict};
use crate::{Signal, Sound, decode, recordings_under};

/// Short recordings are kept in memory until they hold this many samples, which is 1 GiB.
const MAX_HELD_SAMPLES: usize = 1 << 28;
/// Long ones are kept on disk until they hold this many: 8 GiB, or twelve hours at 48 kHz.
const MAX_SPOOLED_SAMPLES: usize = 1 << 31;

/// Of a longer WAV or FLAC file, only the stretch that is drawn is read. This is 87 s at 48 kHz.
const MAX_CACHED_LENGTH: u64 = 1 << 22;

/// So many samples are decoded in a few hundredths of a second.
const SOON_DECODED: u64 = 1 << 23;

/// Threads that want the same recording wait for one of them to decode it.
type Slot = Arc<OnceLock<Result<Sound>>>;

pub(crate) struct AudioFolder {
    path: PathBuf,
    /// Sorted by name, so that an index means the same file on every machine.
    files: Vec<PathBuf>,
    hashed: Vec<HashedFile>,
    /// In samples, where the file states it.
    lengths: Vec<Option<u64>>,
    verdicts: Vec<SharedVerdict>,
    fingerprint: String,
    /// By index, with the newest first.
    cache: Mutex<VecDeque<(usize, Slot)>>,
}

impl AudioFolder {
    /// Lists the recordings at any depth, hashes them, and refuses any that cannot be decoded.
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
        let folder = Self {
            path: path.to_owned(),
            verdicts: files.iter().map(|_| SharedVerdict::default()).collect(),
            files,
            hashed,
            lengths,
            fingerprint: hasher.finalize().to_string(),
            cache: Mutex::default(),
        };
        folder.check_decodes().map(|()| folder)
    }

    /// A fault past a file's header would otherwise stop the work when that file is first drawn,
    /// which may be hours in. The cache remembers large folders that have passed.
    fn check_decodes(&self) -> Result<()> {
        let passed = Key::of((&self.fingerprint, decode::VERSION)).hex();
        let passed = cache_folder().join("sound-folders").join(passed);
        let lengths = self.lengths.iter().map(|length| length.unwrap_or(MAX_CACHED_LENGTH));
        let is_large = lengths.fold(0, u64::saturating_add) > SOON_DECODED;
        if is_large && passed.is_file() {
            return Ok(());
        }
        let decodes = |index: usize| {
            let decode = || Signal::open_clean(self.file(index), None, |_| ()).map(drop);
            self.while_unchanged(index, decode)
        };
        collect_all((0..self.len()).into_par_iter().map(decodes).collect::<Vec<_>>())?;
        if is_large {
            // Without it, the next command only checks again.
            _ = write_to_cache(&passed, &[]);
        }
        Ok(())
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
    pub fn sound(&self, index: usize) -> Result<Sound> {
        let read = || Sound::decode(self.file(index));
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

    /// A part of a [long file](AudioFolder::long_file); `None` if the file is damaged there.
    pub fn excerpt(&self, index: usize, range: Range<usize>) -> Result<Option<Vec<f32>>> {
        self.while_unchanged(index, || {
            let reader = Reader::open(self.file(index), None)?;
            Ok(reader.sharing(&self.verdicts[index]).excerpt(range))
        })
    }

    fn slot(&self, index: usize) -> Slot {
        let mut cache = self.cache.lock().expect("nothing panics under this lock");
        if let Some((_, slot)) = cache.iter().find(|(known, _)| *known == index) {
            return slot.clone();
        }
        // The newest stay, as far as they fit.
        let (mut held, mut spooled) = (0, 0);
        cache.retain(|(_, slot)| match slot.get() {
            Some(Ok(Sound::Held(audio))) => {
                held += audio.samples.len();
                held <= MAX_HELD_SAMPLES
            }
            Some(Ok(Sound::Spooled(samples, _))) => {
                spooled += samples.len();
                spooled <= MAX_SPOOLED_SAMPLES
            }
            _ => true,
        });
        let slot = Slot::default();
        cache.push_front((index, slot.clone()));
        slot
    }
}
