//! The features of a recording that has too many to hold.

use chorus_audio::{Signal, Window};
use chorus_core::Result;
use chorus_dataset::{Dataset, Recording};

use super::Embedder;
use crate::scoring::AudioFile;

/// A recording with more feature values than this has too many to hold: 64 MiB.
const MAX_HELD_VALUES: usize = 1 << 24;
/// A compressed file that does not state its length counts as long from this size on.
const MAX_BYTES_OF_UNKNOWN_LENGTH: u64 = 16 << 20;

impl Embedder {
    /// The numbers in all of a recording's rows, as far as its header tells.
    pub fn value_count(&self, recording: &Recording) -> usize {
        self.front_end().window_count(recording.header.seconds().unwrap_or(0.0)) * self.width()
    }

    /// Whether a recording's features should be taken by [`Embedder::visit_features`].
    pub fn is_too_long(&self, recording: &Recording) -> bool {
        match recording.header.frames {
            Some(_) => self.value_count(recording) > MAX_HELD_VALUES,
            None => std::fs::metadata(&recording.clip.path)
                .is_ok_and(|file| file.len() > MAX_BYTES_OF_UNKNOWN_LENGTH),
        }
    }

    /// Hands `sink` the front end's features for each window that a suite would score, in time
    /// order. Returns the recording's length in seconds, and those windows.
    pub fn visit_features(
        &self,
        dataset: &Dataset,
        recording: &Recording,
        mut sink: impl FnMut(&[f32]) -> Result<()>,
    ) -> Result<(f64, Vec<Window>)> {
        recording.file.while_unchanged(|| {
            let signal = Signal::open_clean(&recording.clip.path, dataset.channel, |_| ())?.signal;
            let (seconds, mut windows) = (signal.seconds(), Vec::new());
            let labelled = AudioFile::of(dataset, recording).labelled_windows(seconds);
            let keep = |window, features: &[f32]| {
                windows.push(window);
                sink(features)
            };
            self.front_end().each_window(&signal.with_labelled_windows(labelled), keep)?;
            Ok((seconds, windows))
        })?
    }
}
