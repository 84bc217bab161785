//! Finding the clips that are others at another gain or rate, with dither, or after a lossy codec.

use chorus_audio::fingerprint::{Fingerprint, is_near_copy};
use rayon::prelude::*;

use crate::copy_cache::{CopyCache, Stamped};

/// Hum gives a landmark to many recordings. With these limits, the work for one clip does not grow
/// with the number of the others.
const MAX_CLIPS_PER_LANDMARK: usize = 64;
const MAX_CANDIDATES: usize = 3;
/// Copies of real recordings agree in over 0.4 of their bands, and others by chance in 0.03.
const MIN_AGREEMENT: f32 = 0.35;

/// A search for copies of `clips` among `sources`. Files that cannot be read are copies of nothing.
pub(crate) struct NearCopySearch<'a> {
    cache: &'a mut CopyCache,
    clips: &'a [Stamped<'a>],
    sources: &'a [Stamped<'a>],
    /// For each clip, the sources whose fingerprints are like its own, the most alike first.
    candidates: Vec<Vec<usize>>,
}

impl<'a> NearCopySearch<'a> {
    pub fn new(
        cache: &'a mut CopyCache,
        clips: &'a [Stamped<'a>],
        sources: &'a [Stamped<'a>],
    ) -> Self {
        let index = LandmarkIndex::new(cache.fingerprints(sources));
        let candidates = cache.fingerprints(clips).into_par_iter().map(|print| index.alike(&print));
        Self { candidates: candidates.collect(), cache, clips, sources }
    }

    /// For each clip, the index of a source that is a copy of it. Only the pairs of indices that
    /// `is_wanted` accepts are compared.
    pub fn find(&mut self, is_wanted: impl Fn(usize, usize) -> bool + Sync) -> Vec<Option<usize>> {
        let copy_of = |clip: usize| {
            let mut verdicts = Vec::new();
            let is_copy = |source: &usize| {
                let pair = [self.clips[clip], self.sources[*source]];
                self.cache.verdict(pair).unwrap_or_else(|| {
                    let verdict = is_near_copy(pair.map(|own| &*own.clip.path), self.cache.channel);
                    verdict.inspect(|verdict| verdicts.push((pair, *verdict))).unwrap_or(false)
                })
            };
            let wanted = self.candidates[clip].iter().copied().filter(|own| is_wanted(clip, *own));
            (wanted.take(MAX_CANDIDATES).find(is_copy), verdicts)
        };
        let (copies, verdicts): (Vec<_>, Vec<_>) =
            (0..self.clips.len()).into_par_iter().map(copy_of).unzip();
        for (pair, verdict) in verdicts.into_iter().flatten() {
            self.cache.add_verdict(pair, verdict);
        }
        copies
    }
}

struct LandmarkIndex {
    fingerprints: Vec<Fingerprint>,
    /// Each landmark with the index of a fingerprint that has it, sorted.
    landmarks: Vec<(u64, usize)>,
}

impl LandmarkIndex {
    fn new(fingerprints: Vec<Fingerprint>) -> Self {
        let mut landmarks: Vec<(u64, usize)> = (fingerprints.iter().enumerate())
            .flat_map(|(index, print)| print.landmarks().map(move |landmark| (landmark, index)))
            .collect();
        landmarks.par_sort_unstable();
        Self { fingerprints, landmarks }
    }

    /// The indices of the fingerprints that are like `print`, best first.
    fn alike(&self, print: &Fingerprint) -> Vec<usize> {
        let holders = |landmark: u64| {
            let first = self.landmarks.partition_point(|(other, _)| *other < landmark);
            let same =
                self.landmarks[first..].iter().take_while(move |(other, _)| *other == landmark);
            same.take(MAX_CLIPS_PER_LANDMARK).map(|(_, index)| *index)
        };
        let mut indices = Vec::from_iter(print.landmarks().flat_map(holders));
        indices.sort_unstable();
        indices.dedup();
        let mut alike: Vec<(usize, f32)> = (indices.into_iter())
            .map(|index| (index, print.agreement(&self.fingerprints[index])))
            .filter(|(_, agreement)| *agreement >= MIN_AGREEMENT)
            .collect();
        alike.sort_by(|a, b| b.1.total_cmp(&a.1));
        alike.into_iter().map(|(index, _)| index).collect()
    }
}
