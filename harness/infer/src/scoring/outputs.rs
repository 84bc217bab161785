//! A pipeline's rows for one version of one recording, and their form in the cache.

use std::collections::HashSet;
use std::iter::repeat_n;

use chorus_audio::Window;
use chorus_core::{Activation, Logits, Matrix, Result, Span};
use chorus_ensemble::{Track, overlapping_rows, span_bits};

use super::frames::frame_times;
use crate::engines::{LoadedModel, Pipeline};

/// Raise this with any change to [`Outputs::to_bytes`], so that cached rows are dropped.
pub(crate) const VERSION: u32 = 4;

/// The bits of a stored window's flags.
const ADDED: u8 = 1;
const SKIPPED: u8 = 2;

/// The distinct windows in time order, with a row of values for each that is not skipped.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Outputs {
    pub windows: Vec<Window>,
    pub values: Vec<f32>,
    /// For each window, whether no cascade has needed it. Empty if none is skipped.
    is_skipped: Vec<bool>,
}

impl Outputs {
    pub fn push(&mut self, window: Window, row: &[f32]) {
        self.windows.push(window);
        self.values.extend_from_slice(row);
    }

    /// Lists a window without scoring it. One pass does that to all windows or to none.
    pub fn skip(&mut self, window: Window) {
        self.windows.push(window);
        self.is_skipped.push(true);
    }

    pub fn is_partial(&self) -> bool {
        !self.is_skipped.is_empty()
    }

    fn is_skipped(&self, index: usize) -> bool {
        self.is_skipped.get(index) == Some(&true)
    }

    /// The values in each row, if there is one.
    pub fn width(&self) -> Option<usize> {
        let rows = (0..self.windows.len()).filter(|index| !self.is_skipped(*index));
        self.values.len().checked_div(rows.count())
    }

    /// The skipped windows that must be scored for the `wanted` rows of its track, or for all.
    pub fn lacking(&self, wanted: Option<&[Span]>, pipeline: &Pipeline) -> Vec<Span> {
        if !self.is_partial() || wanted.is_some_and(<[Span]>::is_empty) {
            return Vec::new();
        }
        let skipped = (0..self.windows.len()).filter(|index| self.is_skipped(*index));
        let skipped: Vec<Span> = skipped.map(|index| self.windows[index].span).collect();
        // A state is carried through every window.
        match wanted.filter(|_| !pipeline.has_state()) {
            None => skipped,
            Some(frames) if pipeline.has_frames() => {
                overlapping_rows(&skipped, frames).into_iter().map(|row| skipped[row]).collect()
            }
            Some(windows) => {
                let windows: HashSet<_> = windows.iter().map(span_bits).collect();
                skipped.into_iter().filter(|span| windows.contains(&span_bits(span))).collect()
            }
        }
    }

    /// Takes the rows of some skipped windows. False, with nothing changed, if they are not its own.
    pub fn add_rows(&mut self, more: Self) -> bool {
        let Some(width) = more.width() else { return false };
        let mut new = more.windows.iter().zip(more.values.chunks_exact(width)).peekable();
        let mut old = self.values.chunks_exact(width);
        let (mut values, mut is_skipped) = (Vec::new(), Vec::new());
        for (index, window) in self.windows.iter().enumerate() {
            let row = match self.is_skipped(index) {
                true => new.next_if(|(own, _)| *own == window).map(|(_, row)| row),
                false => old.next(),
            };
            values.extend_from_slice(row.unwrap_or_default());
            is_skipped.push(row.is_none());
        }
        if new.next().is_some() {
            return false;
        }
        self.values = values;
        self.is_skipped = if is_skipped.contains(&true) { is_skipped } else { Vec::new() };
        true
    }

    /// Adds the windows of a later section of the recording.
    pub fn append(&mut self, later: Self) {
        self.windows.extend(later.windows);
        self.values.extend(later.values);
        self.is_skipped.extend(later.is_skipped);
    }

    /// Those that are scored, with each one's copies.
    pub fn window_count(&self) -> u64 {
        let scored = self.windows.iter().enumerate().filter(|(index, _)| !self.is_skipped(*index));
        scored.map(|(_, window)| window.copies as u64).sum()
    }

    /// The number of windows; each one's fields, of which the joined stretches come last, after
    /// their number; and then the rows.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut head = vec![self.windows.len() as f64];
        for (index, window) in self.windows.iter().enumerate() {
            let Window { span, copies, is_added, padded_seconds, joined } = window;
            let flags =
                (u8::from(*is_added) * ADDED) | (u8::from(self.is_skipped(index)) * SKIPPED);
            head.extend([span.start, span.end, *copies as f64, flags.into()]);
            head.extend([*padded_seconds, joined.len() as f64]);
            head.extend(joined.iter().flat_map(|stretch| [stretch.start, stretch.end]));
        }
        let values = self.values.iter().flat_map(|value| value.to_le_bytes());
        head.into_iter().flat_map(f64::to_le_bytes).chain(values).collect()
    }

    /// `width` is that of each window's row, unless it follows the recording's length.
    pub fn from_bytes(mut bytes: &[u8], width: Option<usize>) -> Option<Self> {
        let mut next = || Some(f64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?));
        let count = next()? as usize;
        let mut is_skipped = Vec::new();
        let window = |_| {
            let (span, copies) = (Span { start: next()?, end: next()? }, next()? as usize);
            let flags = next()? as u8;
            is_skipped.push(flags & SKIPPED != 0);
            Some(Window {
                span,
                copies,
                is_added: flags & ADDED != 0,
                padded_seconds: next()?,
                joined: (0..next()? as usize)
                    .map(|_| Some(Span { start: next()?, end: next()? }))
                    .collect::<Option<_>>()?,
            })
        };
        let windows = (0..count).map(window).collect::<Option<_>>()?;
        let values: Vec<f32> =
            bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        let rows = is_skipped.iter().filter(|is_skipped| !**is_skipped).count();
        if rows == count {
            is_skipped = Vec::new();
        }
        let fits = width.is_none_or(|width| values.len() == rows * width);
        fits.then_some(Self { windows, values, is_skipped })
    }

    /// A skipped window gets a row that means nothing, and that no cascade reads.
    pub fn into_track(mut self, loaded: &LoadedModel) -> Result<Track> {
        let (width, activation) = (self.width().unwrap_or(loaded.width()), loaded.model.activation);
        if self.is_partial() {
            let mut all = vec![0.0; width * self.windows.len()];
            let rows = all.chunks_exact_mut(width).zip(&self.is_skipped);
            let scored = rows.filter(|(_, is_skipped)| !**is_skipped).map(|(row, _)| row);
            scored
                .zip(self.values.chunks_exact(width))
                .for_each(|(row, own)| row.copy_from_slice(own));
            self.values = all;
        }
        let logits = loaded.logits(Matrix::new(width, self.values))?;
        if loaded.has_frames() {
            let count = logits.row_count() / self.windows.len();
            let frames = frame_times(&loaded.model.front_end, &self.windows, count);
            return Ok(Track::from_frames(&frames, logits, activation));
        }
        Ok(track_of(&self.windows, logits, activation))
    }
}

/// A track from a row of logits for each distinct window, in which a window counts as often as the card places it.
pub fn track_of(windows: &[Window], mut logits: Logits, activation: Activation) -> Track {
    if windows.iter().any(|window| window.copies > 1) {
        let rows = windows
            .iter()
            .zip(logits.rows())
            .flat_map(|(window, row)| repeat_n(row, window.copies));
        logits = Logits(Matrix::new(logits.column_count(), rows.flatten().copied().collect()));
    }
    let rows = || windows.iter().flat_map(|window| repeat_n(window, window.copies));
    let added = rows().enumerate().filter(|(_, window)| window.is_added).map(|(row, _)| row);
    Track::from_logits(rows().map(|window| window.span).collect(), logits, activation)
        .with_added_rows(added.collect())
}
