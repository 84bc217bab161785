//! Recordings, decoded once and kept while memory lasts.

use std::collections::HashMap;

use std::sync::Arc;

use chorus_audio::{FrontEnd, Signal};
use chorus_core::Result;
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
    /// `None` if it does not fit in memory, and is decoded again for each use.
    in_memory: Option<Arc<Signal>>,
    channel: Option<usize>,
    front_end: Arc<FrontEnd>,
}

impl TrainingAudio {
    pub fn signal(&self) -> Result<Arc<Signal>> {
        if let Some(signal) = &self.in_memory {
            return Ok(Arc::clone(signal));
        }
        let audio = self.recording.decode(self.channel)?;
        Ok(Arc::new(Signal::new(self.front_end.hear(audio))))
    }
}

/// The audio of one dataset for one front end, which folds and seeds share.
pub(in crate::recipe) struct AudioStore {
    front_end: Arc<FrontEnd>,
    by_clip_id: HashMap<String, Arc<TrainingAudio>>,
    spare_bytes: f64,
}

impl AudioStore {
    /// Keeps recordings in up to half of the memory that is free.
    pub fn new(front_end: Arc<FrontEnd>) -> Self {
        let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(memory);
        let allowed = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
        let spare_bytes = system.available_memory().min(allowed) as f64 / 2.0;
        Self { front_end, by_clip_id: HashMap::new(), spare_bytes }
    }

    /// The readable ones among `recordings`, in their order.
    pub fn load(
        &mut self,
        dataset: &Dataset,
        recordings: &Recordings,
        observer: &dyn Observer,
    ) -> Result<Vec<Arc<TrainingAudio>>> {
        let mut wanted = Vec::new();
        for recording in &recordings.readable {
            if !self.by_clip_id.contains_key(&recording.clip.id) {
                wanted.push((recording, self.reserve(recording)));
            }
        }
        if wanted.iter().any(|(_, fits)| !fits) {
            observer.notice("the recordings do not all fit in memory; the rest are decoded for each use, which is slower");
        }
        observer.begin("Reading", wanted.len() as u64);
        let read = |&(recording, fits): &(&Recording, bool)| {
            observer.advance(1);
            let audio = recording.decode(dataset.channel)?;
            let seconds = audio.seconds();
            let audio = self.front_end.hear(audio);
            Ok(TrainingAudio {
                recording: recording.clone(),
                seconds,
                keeps_timing: (audio.seconds() - seconds).abs() * f64::from(audio.rate) <= 1.0,
                in_memory: fits.then(|| Arc::new(Signal::new(audio))),
                channel: dataset.channel,
                front_end: Arc::clone(&self.front_end),
            })
        };
        let outcomes: Vec<Result<TrainingAudio>> = wanted.par_iter().map(read).collect();
        observer.end();

        let mut skipped = recordings.skipped.clone();
        for ((recording, _), outcome) in wanted.into_iter().zip(outcomes) {
            match outcome {
                Ok(audio) => _ = self.by_clip_id.insert(recording.clip.id.clone(), Arc::new(audio)),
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
            .filter_map(|recording| self.by_clip_id.get(&recording.clip.id).cloned())
            .collect();
        check_skipping(dataset, loaded.len(), &skipped)?;
        skipped
            .iter()
            .for_each(|file| observer.notice(&format!("skipped {}", file.cause.message())));
        Ok(loaded)
    }

    /// Sets memory aside for a recording, and returns whether there was enough.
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
