//! The audio files behind a set of clips, hashed and checked before any is scored.

use std::collections::BTreeSet;

use crate::{Clip, Dataset};
use chorus_audio::decode::{self, Header};
use chorus_audio::{Audio, Signal};
use chorus_core::{Account, Error, HashedFile, Result};
use rayon::prelude::*;

#[derive(Debug, Clone)]
pub struct Recording {
    pub clip: Clip,
    pub hash: blake3::Hash,
    pub header: Header,
    /// Tells whether the file still has that hash.
    pub file: HashedFile,
}

impl Recording {
    /// Without audio it has only its labels, and its hash and header are stand-ins.
    pub fn has_audio(&self) -> bool {
        self.clip.exists
    }

    /// All its samples, if the file is still the one that was hashed.
    pub fn decode(&self, channel: Option<usize>) -> Result<Audio> {
        Ok(self.file.while_unchanged(|| decode::read(&self.clip.path, channel))??.audio)
    }
}

/// A clip that could not be read.
#[derive(Debug, Clone)]
pub struct Unreadable {
    pub clip: Clip,
    pub cause: Error,
}

#[derive(Debug, Clone, Default)]
pub struct Recordings {
    pub readable: Vec<Recording>,
    /// Empty unless the dataset allows skipping.
    pub skipped: Vec<Unreadable>,
}

impl Recordings {
    /// The clips of `splits`, or of the whole dataset if there is none.
    pub fn select(dataset: &Dataset, splits: &[impl AsRef<str>]) -> Result<Self> {
        let examine = |clip: &Clip| {
            let file = HashedFile::read(&clip.path)?;
            Ok(Recording {
                hash: file.hash(),
                file,
                header: decode::probe(&clip.path)?,
                clip: clip.clone(),
            })
        };
        let clips = dataset.select(splits)?;
        let examined: Vec<Result<Recording>> = clips.par_iter().map(|clip| examine(clip)).collect();
        let mut recordings = Self::default();
        for (clip, examined) in clips.into_iter().zip(examined) {
            match examined {
                Ok(recording) => recordings.readable.push(recording),
                Err(cause) => recordings.skipped.push(Unreadable { clip: clip.clone(), cause }),
            }
        }
        if !recordings.skipped.is_empty() && !dataset.skip_unreadable {
            // The run is lost anyway, so name the files whose faults lie past their headers too.
            let damaged =
                recordings.readable.par_iter().filter_map(|Recording { clip, .. }| {
                    Signal::open_clean(&clip.path, dataset.channel, |_| ())
                        .err()
                        .map(|cause| Unreadable { clip: clip.clone(), cause })
                });
            recordings.skipped.extend(damaged.collect::<Vec<_>>());
        }
        check_skipping(dataset, recordings.readable.len(), &recordings.skipped)?;
        Ok(recordings)
    }

    /// As [`select`](Self::select), for saved predictions, if none of those clips' files is there.
    pub fn without_audio(dataset: &Dataset, splits: &[impl AsRef<str>]) -> Option<Self> {
        let clips = dataset.in_splits(splits).ok()?;
        if clips.is_empty() || clips.iter().any(|clip| clip.exists) {
            return None;
        }
        let stand_in = |clip: &Clip| {
            let (file, header) =
                (HashedFile::absent(&clip.path, &clip.id), Header::new(1, 1, None));
            Recording { clip: clip.clone(), hash: file.hash(), header, file }
        };
        Some(Self { readable: clips.into_iter().map(stand_in).collect(), skipped: Vec::new() })
    }

    pub fn have_audio(&self) -> bool {
        self.readable.iter().all(Recording::has_audio)
    }

    /// Which of the dataset's clips are scored. `skipped` holds those that were skipped on selection,
    /// and any that have failed since.
    pub fn account(&self, dataset: &Dataset, skipped: &[Unreadable]) -> Account {
        let mut account = Account::new(format!("clips of {}", dataset.name), dataset.clips.len());
        account.used = self.readable.len() + self.skipped.len() - skipped.len();
        skipped.iter().for_each(|file| account.leave_out("cannot be read", &file.clip.name));
        let selected = self.readable.iter().map(|recording| &recording.clip);
        let selected = selected.chain(self.skipped.iter().map(|file| &file.clip));
        let splits: BTreeSet<_> = selected.map(|clip| &clip.split).collect();
        for clip in dataset.clips.iter().filter(|clip| !splits.contains(&clip.split)) {
            account.leave_out("not in a scored split", &clip.name);
        }
        account
    }

    /// The splits that the recordings come from, as the dataset spells them.
    pub fn splits(&self) -> Vec<String> {
        let splits: BTreeSet<&String> =
            self.readable.iter().filter_map(|recording| recording.clip.split.as_ref()).collect();
        splits.into_iter().cloned().collect()
    }

    pub fn rates(&self) -> BTreeSet<u32> {
        self.readable.iter().map(|recording| recording.header.rate).collect()
    }
}

/// Names all unreadable files in one error, unless the dataset skips them and some are left.
pub fn check_skipping(dataset: &Dataset, readable: usize, unreadable: &[Unreadable]) -> Result<()> {
    let summary = match (readable, unreadable.len()) {
        (0, 0) => Error::input("there is no clip to score")
            .help("check the manifest, its filters and the suite's `split`"),
        (0, _) => Error::input("none of the recordings can be read and scored")
            .help("fix the files named above, and check that `root` holds the audio"),
        (_, count) if count == 0 || dataset.skip_unreadable => return Ok(()),
        (_, count) => Error::input(format!("{count} of the recordings cannot be read or scored"))
            .help(
                "fix them, or set `skip_unreadable = true` in the dataset file to leave them out",
            ),
    };
    let causes = unreadable.iter().map(|file| file.cause.clone());
    Error::join(causes.chain([summary.in_file(&dataset.path)])).map_or(Ok(()), Err)
}
