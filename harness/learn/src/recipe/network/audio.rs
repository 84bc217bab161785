//! Recordings, decoded once. Short ones are kept while memory lasts, and long ones on disk.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use chorus_audio::{FrontEnd, Signal, Sound, Spool};
use chorus_core::{ErrorKind, Result};
use chorus_dataset::{Dataset, Recording, Recordings, Unreadable, check_skipping};
use chorus_infer::Observer;
use rayon::prelude::*;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// A recording resampled, trimmed and repeated as the card says, for cutting anywhere.
pub(in crate::recipe) struct TrainingAudio {
    pub recording: Recording,
    /// The recording's length as it lies on disk.
    pub seconds: f64,
    /// False once trimming or repeating has moved its samples in time.
    pub keeps_timing: bool,
    /// `None` if it is short but does not fit in memory, and is decoded again for each use.
    kept: Option<Sound>,
    channel: Option<usize>,
    front_end: Arc<FrontEnd>,
}

impl TrainingAudio {
    pub fn sound(&self) -> Result<Sound> {
        if let Some(sound) = &self.kept {
            return Ok(sound.clone());
        }
        let audio = self.recording.decode(self.channel)?;
        Ok(Sound::Held(self.front_end.hear(audio).into()))
    }
}

/// The audio of a recipe for one front end, which folds and seeds share.
pub(in crate::recipe) struct AudioStore {
    front_end: Arc<FrontEnd>,
    /// By the dataset's file and the clip's id.
    by_clip: HashMap<(PathBuf, String), Arc<TrainingAudio>>,
    spare_bytes: f64,
    spool: Spool,
}

impl AudioStore {
    /// Keeps recordings in up to half of the memory that is free.
    pub fn new(front_end: Arc<FrontEnd>) -> Self {
        let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(memory);
        let allowed = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
        let spare_bytes = system.available_memory().min(allowed) as f64 / 2.0;
        Self { front_end, by_clip: HashMap::new(), spare_bytes, spool: Spool::default() }
    }

    /// The readable ones among `recordings`, in their order.
    pub fn load(
        &mut self,
        dataset: &Dataset,
        recordings: &Recordings,
        observer: &dyn Observer,
    ) -> Result<Vec<Arc<TrainingAudio>>> {
        let key = |recording: &Recording| (dataset.path.clone(), recording.clip.id.clone());
        let mut wanted = Vec::new();
        for recording in &recordings.readable {
            if !self.by_clip.contains_key(&key(recording)) {
                wanted.push((recording, self.reserve(recording)));
            }
        }
        if wanted.iter().any(|(_, fits)| !fits) {
            observer.notice("the recordings do not all fit in memory; the rest are decoded for each use, which is slower");
        }
        observer.begin("Reading", wanted.len() as u64);
        let read = |&(recording, fits): &(&Recording, bool)| {
            observer.advance(1);
            let hear = || self.hear(recording, dataset.channel);
            let (seconds, sound) = recording.file.while_unchanged(hear)??;
            let expected_len = seconds * f64::from(sound.rate());
            Ok(TrainingAudio {
                recording: recording.clone(),
                seconds,
                keeps_timing: (sound.sample_count() as f64 - expected_len).abs() <= 1.0,
                kept: (fits || matches!(sound, Sound::Spooled(..))).then_some(sound),
                channel: dataset.channel,
                front_end: Arc::clone(&self.front_end),
            })
        };
        let outcomes: Vec<Result<TrainingAudio>> = wanted.par_iter().map(read).collect();
        observer.end();

        let mut skipped = recordings.skipped.clone();
        for ((recording, _), outcome) in wanted.into_iter().zip(outcomes) {
            match outcome {
                Ok(audio) => _ = self.by_clip.insert(key(recording), Arc::new(audio)),
                // A full disk is no fault of the recording's.
                Err(cause) if cause.kind() == ErrorKind::Failure => return Err(cause),
                Err(cause) => {
                    // A file that has changed is not one to skip: the model's key still covers it.
                    recording.file.while_unchanged(|| ())?;
                    skipped.push(Unreadable { clip: recording.clip.clone(), cause });
                }
            }
        }
        let loaded: Vec<_> = recordings
            .readable
            .iter()
            .filter_map(|recording| self.by_clip.get(&key(recording)).cloned())
            .collect();
        check_skipping(dataset, loaded.len(), &skipped)?;
        skipped
            .iter()
            .for_each(|file| observer.notice(&format!("skipped {}", file.cause.message())));
        Ok(loaded)
    }

    /// A recording's length in seconds, and its sound as the front end hears it.
    fn hear(&self, recording: &Recording, channel: Option<usize>) -> Result<(f64, Sound)> {
        let signal = Signal::open_clean(&recording.clip.path, channel, |_| ())?.signal;
        let (seconds, front_end) = (signal.seconds(), &*self.front_end);
        if !signal.is_too_long_for(&[front_end]) {
            return Ok((seconds, Sound::Held(front_end.hear(signal.into_audio()?).into())));
        }
        let samples = self.spool.keep(|write| front_end.hear_in_pieces(&signal, write))?;
        Ok((seconds, Sound::Spooled(samples.into(), front_end.sample_rate())))
    }

    /// Sets memory aside for a recording, and returns whether there was enough.
    fn reserve(&mut self, recording: &Recording) -> bool {
        /// For a compressed file that does not state its length.
        const GUESSED_SECONDS: f64 = 300.0;
        if recording.header.frames.is_some_and(Signal::streams) {
            return true;
        }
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
