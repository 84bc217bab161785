//! Scored clips that a model may have met in another split.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};

use chorus_audio::{Opened, Signal};
use chorus_core::Result;
use rayon::prelude::*;

use crate::copy_cache::{CopyCache, stamped};
use crate::near_copies::NearCopySearch;
use crate::{Clip, Dataset};

/// How a clip leaks from another split.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Leak {
    pub cause: LeakCause,
    /// The name of one clip that it leaks from.
    pub other: String,
    /// That clip's split.
    pub split: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LeakCause {
    /// The two have the same samples.
    Audio,
    /// The two differ only as by a gain, a sample rate, dither or a lossy codec.
    NearCopy,
    /// The two are of this group.
    Group(String),
    /// This model learned from the clip itself.
    Learned(String),
}

impl Display for Leak {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            LeakCause::Audio => {
                write!(formatter, "same audio as {} (split {})", self.other, self.split)
            }
            LeakCause::NearCopy => {
                write!(formatter, "near copy of {} (split {})", self.other, self.split)
            }
            LeakCause::Learned(model) => write!(formatter, "{model} learned from it"),
            LeakCause::Group(group) => {
                write!(formatter, "group {group} is also in split {}", self.split)
            }
        }
    }
}

impl Dataset {
    /// For each of `scored`, how it leaks from the splits that none of them is in. With one
    /// model per fold, call it once for each fold.
    pub fn leakage(&self, scored: &[&Clip]) -> Vec<Option<Leak>> {
        let splits: HashSet<_> = scored.iter().map(|clip| &clip.split).collect();
        let others: Vec<&Clip> = self
            .clips
            .iter()
            .filter(|clip| clip.split.is_some() && !splits.contains(&clip.split))
            .collect();
        self.leaks_from(scored, &others)
    }

    /// For each of `clips`, how it leaks from `others`, which are of other splits. Files that cannot
    /// be read are compared by group alone.
    pub fn leaks_from(&self, clips: &[&Clip], others: &[&Clip]) -> Vec<Option<Leak>> {
        let groups = LeakIndex::new(others.iter().map(|&other| (other, None)));
        let copies = clips.iter().zip(self.copies_of(clips, others));
        copies.map(|(clip, copy)| copy.or_else(|| groups.by_group(clip))).collect()
    }

    /// For each of `clips`, an exact or a near copy of it among `others`, which are of other splits.
    ///
    /// Only files whose [sketches](chorus_audio::decode::sketch) agree are decoded whole. Near copies need each
    /// file's first second, once.
    pub fn copies_of(&self, clips: &[&Clip], others: &[&Clip]) -> Vec<Option<Leak>> {
        if others.is_empty() {
            return vec![None; clips.len()];
        }
        let (mut cache, files) = (CopyCache::open(self), [clips, others].map(stamped));
        let [ours, theirs] = files.each_ref().map(|files| cache.sketches(files));
        let [in_ours, in_theirs] =
            [&ours, &theirs].map(|all| HashSet::<&u64>::from_iter(all.iter().flatten()));
        let is_shared = |sketch| in_ours.contains(&sketch) && in_theirs.contains(&sketch);
        let hashes = |clips, sketches| hashes_where(clips, sketches, self.channel, is_shared);
        let sources = LeakIndex::new(others.iter().copied().zip(hashes(others, &theirs)));
        let hashed = clips.iter().zip(hashes(clips, &ours));
        let exact = Vec::from_iter(hashed.map(|(clip, hash)| sources.by_audio(clip, hash)));
        let mut search = NearCopySearch::new(&mut cache, &files[0], &files[1]);
        let near = search.find(|clip, _| exact[clip].is_none());
        let found = exact.into_iter().zip(near);
        found.map(|(exact, near)| exact.or_else(|| Leak::near_copy_of(others[near?]))).collect()
    }
}

impl Leak {
    /// `None` if `other` is in no split.
    pub(crate) fn near_copy_of(other: &Clip) -> Option<Self> {
        Self::from_clip(other, LeakCause::NearCopy)
    }

    fn from_clip(other: &Clip, cause: LeakCause) -> Option<Self> {
        Some(Self { cause, other: other.name.clone(), split: other.split.clone()? })
    }
}

/// The hash of each clip's samples, but only where its sketch says that it `may_be_copy`.
pub(crate) fn hashes_where(
    clips: &[&Clip],
    sketches: &[Option<u64>],
    channel: Option<usize>,
    may_be_copy: impl Fn(u64) -> bool + Sync,
) -> Vec<Option<blake3::Hash>> {
    let hash = |(clip, sketch): (&&Clip, &Option<u64>)| {
        sketch.filter(|sketch| may_be_copy(*sketch))?;
        Some(clip.open_and_hash(channel).ok()?.1)
    };
    clips.par_iter().zip(sketches).map(hash).collect()
}

/// Clips that others may leak from. For each key, one clip from each of two splits is enough: any
/// clip differs in split from one of them.
#[derive(Default)]
pub(crate) struct LeakIndex<'a> {
    groups: HashMap<&'a str, Vec<&'a Clip>>,
    samples: HashMap<blake3::Hash, Vec<&'a Clip>>,
}

impl<'a> LeakIndex<'a> {
    pub(crate) fn new(clips: impl IntoIterator<Item = (&'a Clip, Option<blake3::Hash>)>) -> Self {
        let mut sources = Self::default();
        for (clip, hash) in clips.into_iter().filter(|(clip, _)| clip.split.is_some()) {
            let lists = [
                Some(sources.groups.entry(&clip.group).or_default()),
                hash.map(|hash| sources.samples.entry(hash).or_default()),
            ];
            for list in lists
                .into_iter()
                .flatten()
                .filter(|list| list.len() < 2 && list.iter().all(|kept| kept.split != clip.split))
            {
                list.push(clip);
            }
        }
        sources
    }

    pub(crate) fn by_audio(&self, clip: &Clip, hash: Option<blake3::Hash>) -> Option<Leak> {
        leak(clip, self.samples.get(&hash?)?, LeakCause::Audio)
    }

    pub(crate) fn by_group(&self, clip: &Clip) -> Option<Leak> {
        leak(clip, self.groups.get(clip.group.as_str())?, LeakCause::Group(clip.group.clone()))
    }
}

fn leak(clip: &Clip, candidates: &[&Clip], cause: LeakCause) -> Option<Leak> {
    let other = candidates.iter().find(|other| other.split != clip.split)?;
    Leak::from_clip(other, cause)
}

impl Clip {
    /// The hash is of the rate and the samples, whatever the format.
    pub(crate) fn open_and_hash(&self, channel: Option<usize>) -> Result<(Opened, blake3::Hash)> {
        let mut hasher = blake3::Hasher::new();
        let add = |samples: &[f32]| _ = hasher.update(bytemuck::cast_slice(samples));
        let opened = Signal::open_clean(&self.path, channel, add)?;
        hasher.update(&opened.signal.rate().to_le_bytes());
        Ok((opened, hasher.finalize()))
    }
}
