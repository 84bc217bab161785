//! Finding the clips that are others at another gain or rate, with dither, or after a lossy codec.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::UNIX_EPOCH;

use chorus_audio::decode;
use chorus_audio::fingerprint::{self, Fingerprint, is_near_copy};
use chorus_core::files::{cache_folder, real_path, write_atomically};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Clip, Dataset};

/// Fewer clips are searched in a moment, and leave no file in the cache.
const MIN_CACHED_CLIPS: usize = 100;
/// Hum gives a landmark to many recordings. With these limits, the work for one clip does not grow
/// with the number of the others.
const MAX_CLIPS_PER_LANDMARK: usize = 64;
const MAX_CANDIDATES: usize = 3;
/// Copies of real recordings agree in over 0.4 of their bands, and others by chance in 0.03.
const MIN_AGREEMENT: f32 = 0.35;

/// A search among a dataset's clips. Files that cannot be read are copies of nothing.
pub(crate) struct NearCopySearch {
    channel: Option<usize>,
    cache_file: Option<PathBuf>,
    known: Known,
    is_changed: bool,
}

/// What earlier searches worked out, by the files' [`stamp`]s.
#[derive(Default, Serialize, Deserialize)]
struct Known {
    fingerprints: HashMap<u64, Fingerprint>,
    /// For a pair, by the exclusive or of its stamps.
    verdicts: HashMap<u64, bool>,
}

impl NearCopySearch {
    pub fn new(dataset: &Dataset) -> Self {
        let cache_file = (dataset.clips.len() >= MIN_CACHED_CLIPS).then(|| {
            let root = real_path(&dataset.root);
            let versions = [decode::VERSION, fingerprint::VERSION];
            let name =
                blake3::hash(format!("{root:?} {:?} {versions:?}", dataset.channel).as_bytes());
            cache_folder().join("fingerprints").join(format!("{name}.json"))
        });
        let read = |file| serde_json::from_slice(&fs::read(file).ok()?).ok();
        let known = cache_file.as_ref().and_then(read).unwrap_or_default();
        Self { channel: dataset.channel, cache_file, known, is_changed: false }
    }

    /// For each of `clips`, the index of a copy of it among `sources`. Only the pairs of indices
    /// that `is_wanted` accepts are compared.
    pub fn find(
        &mut self,
        clips: &[&Clip],
        sources: &[&Clip],
        is_wanted: impl Fn(usize, usize) -> bool + Sync,
    ) -> Vec<Option<usize>> {
        let (ours, theirs) = (self.fingerprint(clips), self.fingerprint(sources));
        let fingerprints = &self.known.fingerprints;
        let index = LandmarkIndex::new(theirs.iter().map(|stamp| &fingerprints[stamp]).collect());
        let verdicts = Mutex::new(HashMap::new());
        let is_copy = |clip: usize, source: usize| {
            let pair = ours[clip] ^ theirs[source];
            self.known.verdicts.get(&pair).copied().unwrap_or_else(|| {
                let paths = [&*clips[clip].path, &*sources[source].path];
                let Ok(verdict) = is_near_copy(paths, self.channel) else { return false };
                verdicts.lock().expect("inserting does not panic").insert(pair, verdict);
                verdict
            })
        };
        let copy_of = |clip: usize| {
            let candidates =
                index.candidates(&fingerprints[&ours[clip]], |source| is_wanted(clip, source));
            candidates.into_iter().find(|&source| is_copy(clip, source))
        };
        let copies = (0..clips.len()).into_par_iter().map(copy_of).collect();
        let verdicts = verdicts.into_inner().expect("inserting does not panic");
        self.is_changed |= !verdicts.is_empty();
        self.known.verdicts.extend(verdicts);
        self.save();
        copies
    }

    /// Works out the fingerprints that are not known yet, and returns each clip's stamp.
    fn fingerprint(&mut self, clips: &[&Clip]) -> Vec<u64> {
        let stamps: Vec<u64> = clips.par_iter().map(|clip| stamp(clip)).collect();
        let new: Vec<(u64, Fingerprint)> = (stamps.par_iter().zip(clips))
            .filter(|(stamp, _)| !self.known.fingerprints.contains_key(stamp))
            .map(|(&stamp, clip)| {
                (stamp, Fingerprint::read(&clip.path, self.channel).unwrap_or_default())
            })
            .collect();
        self.is_changed |= !new.is_empty();
        self.known.fingerprints.extend(new);
        stamps
    }

    fn save(&mut self) {
        if let Some(file) = self.cache_file.as_ref().filter(|_| self.is_changed) {
            let json = serde_json::to_vec(&self.known).expect("it is plain data");
            // Where the cache cannot be written, the next search takes longer and finds the same.
            _ = write_atomically(file, &json);
            self.is_changed = false;
        }
    }
}

/// A digest of a file's name, size and time of change, which unlike a hash needs no reading. The
/// size of a file that cannot be opened is left out, so that it is read once it can be.
fn stamp(clip: &Clip) -> u64 {
    let metadata = fs::File::open(&clip.path).and_then(|file| file.metadata()).ok();
    let state = metadata.map(|metadata| {
        let changed = metadata.modified().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        (metadata.len(), changed.map(|changed| changed.as_nanos()))
    });
    chorus_core::Seed(0).derive(format!("{} {state:?}", clip.id)).0
}

struct LandmarkIndex<'a> {
    fingerprints: Vec<&'a Fingerprint>,
    /// Each landmark with the index of a fingerprint that has it, sorted.
    landmarks: Vec<(u32, u32)>,
}

impl<'a> LandmarkIndex<'a> {
    fn new(fingerprints: Vec<&'a Fingerprint>) -> Self {
        let mut landmarks: Vec<(u32, u32)> = (fingerprints.iter().zip(0..))
            .flat_map(|(print, index)| print.landmarks().map(move |landmark| (landmark, index)))
            .collect();
        landmarks.par_sort_unstable();
        Self { fingerprints, landmarks }
    }

    /// The indices of the few fingerprints that are most like `print`, best first.
    fn candidates(&self, print: &Fingerprint, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let holders = |landmark: u32| {
            let first = self.landmarks.partition_point(|(other, _)| *other < landmark);
            let same =
                self.landmarks[first..].iter().take_while(move |(other, _)| *other == landmark);
            same.take(MAX_CLIPS_PER_LANDMARK).map(|(_, index)| *index as usize)
        };
        let mut indices = Vec::from_iter(print.landmarks().flat_map(holders));
        indices.sort_unstable();
        indices.dedup();
        let mut alike: Vec<(usize, f32)> = (indices.into_iter().filter(|&index| is_wanted(index)))
            .map(|index| (index, print.agreement(self.fingerprints[index])))
            .filter(|(_, agreement)| *agreement >= MIN_AGREEMENT)
            .collect();
        alike.sort_by(|a, b| b.1.total_cmp(&a.1));
        alike.into_iter().take(MAX_CANDIDATES).map(|(index, _)| index).collect()
    }
}
