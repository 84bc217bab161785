//! Recordings that are too long to hold.
//!
//! Such a file is decoded once to measure it, unless its length is all that matters, and again for
//! each pass over its sections. Its noise is made afresh for each section.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use chorus_core::{Error, Result};
use rayon::prelude::*;

use super::cursor::{Cursor, StreamSource, read_exactly};
use super::{MAX_UNSTREAMED, PIECE, PieceMoments, Signal};
use crate::band::Spectrum;
use crate::decode::{Downmix, Reader};
use crate::noise::NoiseGenerator;
use crate::quality::find_peaks;
use crate::vector::moments;
use crate::{Audio, FrontEnd};

/// A section's length without its margins, unless they would then be most of it.
const SECTION: usize = 1 << 21;
/// The most that [`Signal::held`] takes: a little over three hours at 48 kHz, and 2 GiB.
const MAX_HELD: usize = 1 << 29;

/// A file that has been decoded to its end.
pub struct Opened {
    pub signal: Signal,
    /// As [`decode::read`](crate::decode::read) gives them.
    pub warnings: Vec<String>,
}

impl Signal {
    /// Like [`decode::read`](crate::decode::read), but a long recording is only measured, and then
    /// streamed.
    pub fn open(path: &Path, channel: Option<usize>) -> Result<Opened> {
        Self::open_with_limit(path, channel, MAX_UNSTREAMED, true, |_| ())
    }

    /// Quicker than [`Signal::open`], for a recording that will get no noise. `visit` sees all its
    /// samples, in order and in pieces.
    pub fn open_clean(
        path: &Path,
        channel: Option<usize>,
        visit: impl FnMut(&[f32]),
    ) -> Result<Opened> {
        Self::open_with_limit(path, channel, MAX_UNSTREAMED, false, visit)
    }

    /// A long recording whose length comes from its header, so nothing is decoded yet. It cannot be
    /// measured, only read, which fails if the length proves wrong or the channels cancel.
    /// `None` for a short recording.
    pub fn unmeasured(path: &Path, channel: Option<usize>, rate: u32, len: usize) -> Option<Self> {
        let source = || StreamSource::File { path: path.to_owned(), downmix: Downmix::of(channel) };
        (len > MAX_UNSTREAMED).then(|| Self::streamed(source(), len, rate))
    }

    pub(super) fn open_with_limit(
        path: &Path,
        channel: Option<usize>,
        max_held: usize,
        with_spectrum: bool,
        mut visit: impl FnMut(&[f32]),
    ) -> Result<Opened> {
        Self::measure(path, Downmix::of(channel), max_held, with_spectrum, &mut visit)
    }

    fn measure(
        path: &Path,
        downmix: Downmix,
        max_held: usize,
        with_spectrum: bool,
        visit: &mut dyn FnMut(&[f32]),
    ) -> Result<Opened> {
        let mut reader = Reader::with_downmix(path, downmix)?;
        let rate = reader.rate();
        if reader.read(0..max_held + 1)?.len() <= max_held {
            let (warnings, samples) = (reader.warnings(), reader.into_samples());
            visit(&samples);
            return Ok(Opened { signal: Self::new(Audio { samples, rate }), warnings });
        }
        let opening_downmix = reader.downmix().clone();
        let (mut len, mut levels, mut peaks) = (0, PieceMoments::default(), Vec::new());
        let mut spectrum = with_spectrum.then(|| Spectrum::new(max_held + 1));
        while let piece @ [_, ..] = reader.read(len..len + PIECE)? {
            let (piece_len, moments) = PieceMoments::measure(piece);
            if let Some(spectrum) = &mut spectrum {
                spectrum.add(piece, moments.mean);
            }
            peaks.push(find_peaks(piece));
            levels.0.push((piece_len, moments));
            len += piece_len;
            visit(piece);
        }
        let downmix = match reader.downmix().clone() {
            // The channels were found to cancel only after the opening had been measured.
            mended if mended != opening_downmix => {
                return Self::measure(path, mended, max_held, with_spectrum, &mut |_| ());
            }
            Downmix::Unchecked => Downmix::Mean,
            settled => settled,
        };
        let signal = Self {
            levels: levels.into(),
            spectrum: spectrum.map_or_else(OnceLock::new, OnceLock::from),
            peaks: peaks.into(),
            ..Self::streamed(StreamSource::File { path: path.to_owned(), downmix }, len, rate)
        };
        Ok(Opened { signal, warnings: reader.warnings() })
    }

    pub(super) fn streamed(source: StreamSource, len: usize, rate: u32) -> Self {
        Self { len, source: Some(source.into()), ..Self::new(Audio { samples: Vec::new(), rate }) }
    }

    /// Noise as long as this recording, and streamed if it is.
    pub(crate) fn matching_noise(&self, noise: NoiseGenerator) -> Result<Self> {
        if !self.is_streamed() {
            return Ok(Self::new(Audio {
                samples: noise.samples(0..self.len)?,
                rate: self.rate(),
            }));
        }
        let (mut levels, mut spectrum) = (PieceMoments::default(), OnceLock::new());
        if noise.reads_a_file() {
            // Its spectrum cannot wait until it is asked for, when no error could be given.
            let mut measured = Spectrum::new(self.len);
            for range in self.piece_ranges() {
                let piece = noise.samples(range)?;
                let (len, moments) = PieceMoments::measure(&piece);
                measured.add(&piece, moments.mean);
                levels.0.push((len, moments));
            }
            spectrum = measured.into();
        } else {
            let measure = |range| Ok(PieceMoments::measure(&noise.samples(range)?));
            let ranges: Vec<_> = self.piece_ranges().collect();
            levels.0 = ranges.into_par_iter().map(measure).collect::<Result<_>>()?;
        }
        let noise = Self::streamed(StreamSource::Noise(noise), self.len, self.rate());
        Ok(Self { levels: levels.into(), spectrum, ..noise })
    }

    pub(crate) fn held_if_short(self) -> Result<Self> {
        if self.len <= MAX_UNSTREAMED { self.held() } else { Ok(self) }
    }

    /// All the samples, of a recording that should be short.
    pub fn into_audio(self) -> Result<Audio> {
        Ok(Arc::unwrap_or_clone(self.held()?.audio))
    }

    /// The whole recording in memory, for steps that cannot work on sections.
    pub fn held(self) -> Result<Self> {
        if !self.is_streamed() {
            return Ok(self);
        }
        if self.len > MAX_HELD {
            let max_hours = MAX_HELD as f64 / f64::from(self.rate()) / 3600.0;
            let error = Error::input(format!(
                "this step holds a recording in memory, which allows {max_hours:.2} hours at this rate"
            ));
            return Err(error.help("cut the recording into shorter files"));
        }
        let audio = match self.cursor()? {
            // Taking over the reader's buffer spares a copy of the whole.
            Cursor::File(mut reader, path) => {
                read_exactly(&mut reader, path, 0..self.len)?;
                let mut samples = reader.into_samples();
                samples.truncate(self.len);
                Audio { samples, rate: self.rate() }
            }
            _ => self.excerpt(0..self.len)?,
        };
        // A resampled copy from before has room for no samples.
        Ok(Self { audio: audio.into(), source: None, copies: Default::default(), ..self })
    }

    /// Whether a file of so many samples is streamed.
    pub fn streams(samples: u64) -> bool {
        samples > MAX_UNSTREAMED as u64
    }

    /// Whether these front ends must take it in sections, as it is or once they have resampled it.
    pub fn is_too_long_for(&self, front_ends: &[&FrontEnd]) -> bool {
        self.is_streamed() || self.len * self.growth(front_ends) > MAX_UNSTREAMED
    }

    /// The largest factor by which resampling lengthens it, rounded down, and at least one.
    fn growth(&self, front_ends: &[&FrontEnd]) -> usize {
        let highest = front_ends.iter().map(|front_end| front_end.sample_rate()).max();
        (highest.unwrap_or(0) / self.rate()).max(1) as usize
    }

    /// The recording in overlapping parts, in order: about `min_count` or more if it is long enough.
    /// Each window of each of `front_ends` belongs to just one of them, and has there the features
    /// that it has in the whole, to the bit. The first front end's windows come in whole `batch`es.
    ///
    /// No front end may [need the whole](FrontEnd::needs_whole).
    pub fn sections(
        &self,
        front_ends: &[&FrontEnd],
        min_count: usize,
        batch: usize,
    ) -> Result<impl Iterator<Item = Result<Self>> + Send> {
        let margins = front_ends.iter().map(|front_end| front_end.margins(self.rate()));
        let [before, after] =
            margins.fold([0, 0], |max, own| [max[0].max(own[0]), max[1].max(own[1])]);
        let longest = (SECTION / self.growth(front_ends)).max(2 * (before + after));
        let step =
            self.len.div_ceil(self.len.div_ceil(longest).next_multiple_of(min_count)).max(after);
        let stride = front_ends.first().and_then(|front_end| front_end.stride(batch, self.rate()));
        let stride = stride.filter(|stride| *stride <= longest).unwrap_or(1);
        self.sections_of(step.next_multiple_of(stride), [before, after])
    }

    pub(super) fn sections_of(
        &self,
        step: usize,
        [before, after]: [usize; 2],
    ) -> Result<impl Iterator<Item = Result<Self>> + Send> {
        let mut cursor = self.cursor()?;
        Ok((0..self.len).step_by(step).map(move |first| {
            let held = first.saturating_sub(before)..self.len.min(first + step + after);
            let owned = first..if first + step < self.len { first + step } else { usize::MAX };
            let audio =
                Audio { samples: cursor.read(held.clone())?.into_owned(), rate: self.rate() };
            if first + step >= self.len && self.levels.get().is_none() {
                cursor.check_ends_at(self.len)?;
            }
            let labelled = self.labelled.clone();
            Ok(Self { start: held.start, len: self.len, owned, labelled, ..Self::new(audio) })
        }))
    }

    /// The part of this noise that is added to a section of its recording.
    pub fn under(&self, section: &Self) -> Result<Self> {
        let audio = self.excerpt(section.start..section.start + section.audio.samples.len())?;
        Ok(Self {
            start: section.start,
            len: self.len,
            owned: section.owned.clone(),
            ..Self::new(audio)
        })
    }

    /// Where this lies in its recording: the rate, the whole length and the samples held.
    pub(crate) fn extent(&self) -> (u32, usize, Range<usize>) {
        (self.rate(), self.len, self.start..self.start + self.audio.samples.len())
    }

    /// The samples in `range`, which lies inside the recording.
    pub fn excerpt(&self, range: Range<usize>) -> Result<Audio> {
        Ok(Audio { samples: self.cursor()?.read(range)?.into_owned(), rate: self.rate() })
    }

    /// The `len` samples of `within` that vary most, to an eighth of `len`, and where they start.
    pub fn loudest(&self, within: Range<usize>, len: usize) -> Result<(usize, Audio)> {
        let (mut cursor, last) = (self.cursor()?, within.end - len);
        let (mut highest, mut loudest, mut samples) = (-1.0, last, Vec::new());
        for start in (within.start..last).step_by(len.div_ceil(8)).chain([last]) {
            let stretch = cursor.read(start..start + len)?;
            let variance = moments(&stretch).variance;
            if variance > highest {
                (highest, loudest, samples) = (variance, start, stretch.into_owned());
            }
        }
        Ok((loudest, Audio { samples, rate: self.rate() }))
    }
}
