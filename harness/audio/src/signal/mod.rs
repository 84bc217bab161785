//! A recording, with its measurements and resampled copies cached.

mod levels;
mod resampled;
mod stream;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use chorus_core::Span;

pub(crate) use self::levels::PieceMoments;
use self::resampled::Copies;
pub(crate) use self::resampled::Resampled;
pub use self::stream::Opened;
use self::stream::StreamSource;
use crate::band::Spectrum;
use crate::quality::{self, Peaks, find_peaks};
use crate::{Audio, QualityFlag};

/// Recordings are measured in pieces of this many samples, whether they are held or streamed, so
/// that both ways give the same bits.
pub(crate) const PIECE: usize = 1 << 20;

/// A recording with its resampled copies, which front ends at one rate share. Only the stretches
/// that are read are ever resampled.
///
/// A long recording [is streamed](Signal::is_streamed): it holds no samples, and front ends take
/// its [sections](Signal::sections) instead.
pub struct Signal {
    /// The samples that are held, which begin at `start`.
    audio: Audio,
    start: usize,
    /// The length of the whole recording.
    len: usize,
    /// Windows that start outside this belong to another section.
    owned: Range<usize>,
    /// Where a streamed recording's samples come from.
    source: Option<StreamSource>,
    /// The windows that a dataset has labels for.
    labelled: Arc<[Span]>,
    copies: Copies,
    levels: OnceLock<PieceMoments>,
    spectrum: OnceLock<Spectrum>,
    peaks: OnceLock<Vec<Peaks>>,
}

impl Signal {
    pub fn new(audio: Audio) -> Self {
        Self {
            start: 0,
            len: audio.samples.len(),
            owned: 0..usize::MAX,
            audio,
            source: None,
            labelled: Arc::default(),
            copies: Copies::default(),
            levels: OnceLock::new(),
            spectrum: OnceLock::new(),
            peaks: OnceLock::new(),
        }
    }

    /// Says which windows have labels. A front end whose windows are as long as one of these cuts
    /// that window too, wherever it places its own.
    pub fn with_labelled_windows(self, labelled: Arc<[Span]>) -> Self {
        Self { labelled, ..self }
    }

    pub fn labelled_windows(&self) -> &Arc<[Span]> {
        &self.labelled
    }

    /// The samples that are held.
    ///
    /// # Panics
    /// If the recording is streamed.
    pub fn audio(&self) -> &Audio {
        assert!(!self.is_streamed(), "a streamed recording is read in sections");
        &self.audio
    }

    pub fn is_streamed(&self) -> bool {
        self.source.is_some()
    }

    pub fn rate(&self) -> u32 {
        self.audio.rate
    }

    /// The samples in the whole recording, held or not.
    pub fn sample_count(&self) -> usize {
        self.len
    }

    pub fn seconds(&self) -> f64 {
        self.len as f64 / f64::from(self.rate())
    }

    /// The flags of a recording that will be cut into windows of `window_seconds`.
    pub fn quality_flags(&self, window_seconds: f64) -> Vec<QualityFlag> {
        let peaks =
            self.peaks.get_or_init(|| self.pieces().map(|piece| find_peaks(&piece)).collect());
        quality::flags(self.variance(None), peaks, self.seconds(), window_seconds)
    }

    /// The variance of the whole recording, or of its part within a band.
    pub(crate) fn variance(&self, band_hz: Option<[f64; 2]>) -> f64 {
        let rate = f64::from(self.rate());
        let levels = self.levels.get_or_init(|| PieceMoments::of(self.pieces()));
        let Some(band) = band_hz.filter(|[low, high]| *low > 0.0 || *high < rate / 2.0) else {
            return levels.variance();
        };
        let spectrum = self.spectrum.get_or_init(|| {
            let mut spectrum = Spectrum::new(self.len);
            self.pieces().zip(levels.means()).for_each(|(piece, mean)| spectrum.add(&piece, mean));
            spectrum
        });
        spectrum.energy(band.map(|hz| hz / rate)) / self.len as f64
            + if band[0] == 0.0 { levels.drift() } else { 0.0 }
    }

    /// Not for a streamed file, which is measured as it is opened.
    fn pieces(&self) -> impl Iterator<Item = Cow<'_, [f32]>> {
        (0..self.len).step_by(PIECE).map(|start| {
            let range = start..self.len.min(start + PIECE);
            match &self.source {
                Some(StreamSource::Noise(noise)) => noise.samples(range).into(),
                _ => self.audio().samples[range].into(),
            }
        })
    }
}
