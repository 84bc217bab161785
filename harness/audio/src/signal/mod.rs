//! A recording, with its measurements and resampled copies cached.

mod cursor;
mod derived;
mod levels;
mod resampled;
mod stream;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use chorus_core::{Result, Span};

use self::cursor::StreamSource;
pub(crate) use self::derived::{BLOCK, Input, Process};
pub(crate) use self::levels::PieceMoments;
use self::resampled::Copies;
pub(crate) use self::resampled::Resampled;
pub use self::stream::Opened;
use crate::band::Spectrum;
use crate::quality::{self, Peaks, find_peaks};
use crate::{Audio, QualityFlag};

/// Recordings are measured in pieces of this many samples, whether they are held or streamed, so
/// that both ways give the same bits.
pub(crate) const PIECE: usize = 1 << 20;

/// A recording with more samples is streamed. This is 175 s at 48 kHz, and 32 MiB.
pub(crate) const MAX_UNSTREAMED: usize = 1 << 23;

/// A recording with its resampled copies, which front ends at one rate share. Only the stretches
/// that are read are ever resampled.
///
/// A long recording [is streamed](Signal::is_streamed): it holds no samples, and front ends take
/// its [sections](Signal::sections) instead.
pub struct Signal {
    /// The samples that are held, which begin at `start`.
    audio: Arc<Audio>,
    start: usize,
    /// The length of the whole recording.
    len: usize,
    /// Windows that start outside this belong to another section.
    owned: Range<usize>,
    /// `None` unless it is streamed.
    source: Option<Arc<StreamSource>>,
    /// The windows that a dataset has labels for.
    labelled: Arc<[Span]>,
    copies: Copies,
    levels: OnceLock<PieceMoments>,
    spectrum: OnceLock<Spectrum>,
    peaks: OnceLock<Vec<Peaks>>,
}

impl Signal {
    pub fn new(audio: Audio) -> Self {
        Self::holding(audio.into())
    }

    fn holding(audio: Arc<Audio>) -> Self {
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

    /// The same whole recording without a copy of its samples, and without its labels.
    pub(crate) fn shared(&self) -> Self {
        Self { len: self.len, source: self.source.clone(), ..Self::holding(self.audio.clone()) }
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

    pub(crate) fn mean_square(&self) -> Result<f64> {
        let mut levels = PieceMoments::default();
        self.visit(|piece| levels.0.push(PieceMoments::measure(piece)))?;
        Ok(levels.mean_square())
    }

    /// Hands over all the samples, in order and in pieces.
    pub(crate) fn visit(&self, mut visitor: impl FnMut(&[f32])) -> Result<()> {
        let mut cursor = self.cursor()?;
        self.piece_ranges().try_for_each(|range| cursor.read(range).map(|piece| visitor(&piece)))
    }

    fn piece_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.len).step_by(PIECE).map(|start| start..self.len.min(start + PIECE))
    }

    /// Not for what is streamed from a disk, which is measured as it is opened or drawn.
    fn pieces(&self) -> impl Iterator<Item = Cow<'_, [f32]>> {
        self.piece_ranges().map(|range| match self.source.as_deref() {
            Some(StreamSource::Noise(noise)) => {
                noise.samples(range).expect("noise that reads no file cannot fail").into()
            }
            _ => self.audio().samples[range].into(),
        })
    }
}
