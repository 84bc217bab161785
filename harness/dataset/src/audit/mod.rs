//! Checking a dataset by decoding all of it.

mod text;

use std::collections::HashMap;

use chorus_audio::{Opened, QualityFlag};
use chorus_core::{Error, Result};
use rayon::prelude::*;

use crate::copy_cache::{CopyCache, stamped};
use crate::leakage::LeakIndex;
use crate::near_copies::NearCopySearch;
use crate::{Clip, Dataset, Leak};

/// Events may overshoot the end by this much, as where a box was drawn to the edge.
const OVERSHOOT_SECONDS: f64 = 0.5;

/// It displays as the report that `bench check` prints; with `{:#}`, no list is cut short.
#[derive(Debug)]
pub struct Audit<'a> {
    dataset: &'a Dataset,
    /// One for each of the dataset's clips, in their order.
    pub clips: Vec<AuditedClip<'a>>,
    /// The sets of clips that have the same samples.
    pub duplicates: Vec<Vec<&'a Clip>>,
    /// Clips that differ only as by a gain, a sample rate, dither or a lossy codec: each after an
    /// earlier one that it is a copy of.
    pub near_copies: Vec<[&'a Clip; 2]>,
    /// Names every clip that is missing or cannot be decoded.
    pub unreadable: Option<Error>,
}

#[derive(Debug)]
pub struct AuditedClip<'a> {
    pub clip: &'a Clip,
    /// `None` if the clip cannot be read.
    pub sound: Option<AudioSummary>,
    pub group_leak: Option<Leak>,
    pub audio_leak: Option<Leak>,
}

#[derive(Debug)]
pub struct AudioSummary {
    pub seconds: f64,
    pub rate: u32,
    /// The labels of each window, if windows are scored.
    pub windows: Option<Vec<Vec<usize>>>,
    pub flags: Vec<QualityFlag>,
    /// Damage to the file, and events that lie past its end. Each names the file.
    pub warnings: Vec<String>,
    hash: blake3::Hash,
}

impl Dataset {
    /// Decodes every clip, on all threads, and calls `on_clip` after each. Without a model, a clip
    /// counts as too short against the dataset's own windows, or else against one second.
    pub fn audit(&self, on_clip: impl Fn() + Sync) -> Audit<'_> {
        let summarise = |clip: &Clip| {
            let sound = clip.exists.then(|| self.summarise(clip));
            on_clip();
            sound
        };
        let sounds: Vec<Option<Result<AudioSummary>>> =
            self.clips.par_iter().map(summarise).collect();
        let undecodable = sounds.iter().flatten().filter_map(|sound| sound.as_ref().err().cloned());
        let unreadable =
            Error::join(self.missing(&Vec::from_iter(&self.clips)).into_iter().chain(undecodable));

        let sounds: Vec<Option<AudioSummary>> =
            sounds.into_iter().map(|sound| sound?.ok()).collect();
        let hashes = sounds.iter().map(|sound| sound.as_ref().map(|sound| sound.hash));
        let hashed: Vec<_> = self.clips.iter().zip(hashes).collect();
        let sources = LeakIndex::new(hashed.iter().copied());
        let all = Vec::from_iter(&self.clips);
        let (mut cache, files) = (CopyCache::open(self), stamped(&all));
        let mut search = NearCopySearch::new(&mut cache, &files, &files);
        let differ = |clip: usize, other: usize| hashed[clip].1 != hashed[other].1;
        let earlier = search.find(|clip, other| other < clip && differ(clip, other));
        let near_copies = all
            .iter()
            .zip(earlier)
            .filter_map(|(clip, other)| Some([all[other?], *clip]))
            .collect();
        let in_other_split = search.find(|clip, other| {
            let splits = all[clip].split.as_ref().zip(all[other].split.as_ref());
            splits.is_some_and(|(ours, theirs)| ours != theirs) && differ(clip, other)
        });
        let found = hashed.iter().zip(sounds).zip(in_other_split);
        let clips = found.map(|((&(clip, hash), sound), near_copy)| AuditedClip {
            clip,
            sound,
            group_leak: sources.by_group(clip),
            audio_leak: sources
                .by_audio(clip, hash)
                .or_else(|| Leak::near_copy_of(all[near_copy?])),
        });
        Audit {
            dataset: self,
            clips: clips.collect(),
            duplicates: duplicates(&hashed),
            near_copies,
            unreadable,
        }
    }

    fn summarise(&self, clip: &Clip) -> Result<AudioSummary> {
        let (Opened { signal, mut warnings }, hash) = clip.open_and_hash(self.channel)?;
        let seconds = signal.seconds();
        warnings.extend(clip.events_past(seconds));
        let windows = self
            .windows(clip, seconds)
            .map(|windows| windows.into_iter().map(|(_, labels)| labels).collect());
        let flags =
            signal.quality_flags(self.window_rule.and_then(|rule| rule.seconds).unwrap_or(1.0));
        Ok(AudioSummary { seconds, rate: signal.rate(), windows, flags, warnings, hash })
    }
}

impl Clip {
    /// A warning if events end after the `seconds` that the audio lasts, which is the sign of
    /// times in another unit or of another recording's annotations.
    pub fn events_past(&self, seconds: f64) -> Option<String> {
        let late =
            self.events.iter().filter(|event| event.span.end > seconds + OVERSHOOT_SECONDS).count();
        (late > 0).then(|| {
            format!(
                "{}: {late} of its {} events run past its end at {seconds:.3} s",
                self.name,
                self.events.len()
            )
        })
    }
}

fn duplicates<'a>(hashed: &[(&'a Clip, Option<blake3::Hash>)]) -> Vec<Vec<&'a Clip>> {
    let mut sets = HashMap::<blake3::Hash, Vec<&Clip>>::new();
    for &(clip, hash) in hashed {
        if let Some(hash) = hash {
            sets.entry(hash).or_default().push(clip);
        }
    }
    let mut sets: Vec<_> = sets.into_values().filter(|set| set.len() > 1).collect();
    sets.sort_by(|a, b| a[0].id.cmp(&b[0].id));
    sets
}
