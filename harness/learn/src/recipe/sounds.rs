//! Recordings, decoded once and kept while memory lasts.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use chorus_audio::{Audio, FrontEnd, Signal, decode};
use chorus_core::Result;
use chorus_dataset::{Dataset, Recording, Recordings, Unreadable, check_skipping};
use chorus_infer::Observer;
use rayon::prelude::*;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// A recording resampled, trimmed and repeated as the card says, for cutting anywhere. It is in
/// memory, or else is decoded again for each use.
pub struct Sound {
    pub recording: Recording,
    /// The recording's length as it lies on disk.
    pub seconds: f64,
    /// False once trimming or repeating has moved its samples in time.
    pub(super) keeps_time: bool,
    held: Option<Arc<Signal>>,
    source: Source,
}

struct Source {
    path: PathBuf,
    channel: Option<usize>,
    front_end: Arc<FrontEnd>,
}

impl Source {
    /// The audio, and the seconds that it lasted on disk.
    fn read(&self) -> Result<(Audio, f64)> {
        let audio = decode::read(&self.path, self.channel)?.audio;
        let seconds = audio.seconds();
        Ok((self.front_end.hear(audio), seconds))
    }
}

impl Sound {
    pub fn signal(&self) -> Result<Arc<Signal>> {
        match &self.held {
            Some(signal) => Ok(Arc::clone(signal)),
            None => Ok(Arc::new(Signal::new(self.source.read()?.0))),
        }
    }
}

/// The sounds of one dataset for one front end, which folds and seeds share.
pub struct Library {
    front_end: Arc<FrontEnd>,
    sounds: HashMap<String, Arc<Sound>>,
    spare_bytes: f64,
}

impl Library {
    /// Keeps recordings in up to half of the memory that is free.
    pub fn new(front_end: Arc<FrontEnd>) -> Self {
        let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(memory);
        let allowed = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
        let spare_bytes = system.available_memory().min(allowed) as f64 / 2.0;
        Self { front_end, sounds: HashMap::new(), spare_bytes }
    }

    /// The readable ones among `recordings`, in their order.
    pub fn load(
        &mut self,
        dataset: &Dataset,
        recordings: &Recordings,
        observer: &dyn Observer,
    ) -> Result<Vec<Arc<Sound>>> {
        let key = |recording: &Recording| recording.clip.id.clone();
        let mut wanted = Vec::new();
        for recording in &recordings.readable {
            if !self.sounds.contains_key(&key(recording)) {
                wanted.push((recording, self.reserve(recording)));
            }
        }
        if wanted.iter().any(|(_, is_held)| !is_held) {
            observer.notice("the recordings do not all fit in memory; the rest are decoded for each use, which is slower");
        }
        observer.begin("Reading", wanted.len() as u64);
        let read = |&(recording, is_held): &(&Recording, bool)| {
            let front_end = Arc::clone(&self.front_end);
            let source =
                Source { path: recording.clip.path.clone(), channel: dataset.channel, front_end };
            observer.advance(1);
            let (audio, seconds) = source.read()?;
            let keeps_time = (audio.seconds() - seconds).abs() * f64::from(audio.rate) <= 1.0;
            Ok(Sound {
                recording: recording.clone(),
                seconds,
                keeps_time,
                held: is_held.then(|| Arc::new(Signal::new(audio))),
                source,
            })
        };
        let outcomes: Vec<Result<Sound>> = wanted.par_iter().map(read).collect();
        observer.end();

        let mut skipped = recordings.skipped.clone();
        for ((recording, _), outcome) in wanted.into_iter().zip(outcomes) {
            match outcome {
                Ok(sound) => _ = self.sounds.insert(key(recording), Arc::new(sound)),
                Err(cause) => skipped.push(Unreadable { clip: recording.clip.clone(), cause }),
            }
        }
        let sounds: Vec<_> = recordings
            .readable
            .iter()
            .filter_map(|recording| self.sounds.get(&key(recording)).cloned())
            .collect();
        check_skipping(dataset, sounds.len(), &skipped)?;
        skipped
            .iter()
            .for_each(|file| observer.notice(&format!("skipped {}", file.cause.message())));
        Ok(sounds)
    }

    /// Whether there is room to hold a recording, which it then takes.
    fn reserve(&mut self, recording: &Recording) -> bool {
        /// For a compressed file that does not state its length.
        const GUESSED_SECONDS: f64 = 300.0;
        let samples = recording.header.seconds().unwrap_or(GUESSED_SECONDS)
            * f64::from(self.front_end.sample_rate());
        let bytes = samples * size_of::<f32>() as f64;
        let fits = bytes <= self.spare_bytes;
        if fits {
            self.spare_bytes -= bytes;
        }
        fits
    }
}
