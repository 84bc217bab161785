//! A pipeline's rows for one version of one recording, and their form in the cache.

use std::iter::repeat_n;

use chorus_audio::Window;
use chorus_core::{Activation, Logits, Matrix, Result, Span};
use chorus_ensemble::Track;

use super::frames::frame_times;
use crate::engines::LoadedModel;

/// Raise this with any change to [`Outputs::to_bytes`], so that cached rows are dropped.
pub(crate) const VERSION: u32 = 4;

/// The distinct windows in time order, with a row of values for each.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Outputs {
    pub windows: Vec<Window>,
    pub values: Vec<f32>,
}

impl Outputs {
    pub fn push(&mut self, window: Window, row: &[f32]) {
        self.windows.push(window);
        self.values.extend_from_slice(row);
    }

    /// Adds the windows of a later section of the recording.
    pub fn append(&mut self, later: Self) {
        self.windows.extend(later.windows);
        self.values.extend(later.values);
    }

    /// With each window's copies.
    pub fn window_count(&self) -> u64 {
        self.windows.iter().map(|window| window.copies as u64).sum()
    }

    /// The number of windows; each one's fields, of which the joined stretches come last, after
    /// their number; and then the rows.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut head = vec![self.windows.len() as f64];
        for Window { span, copies, is_added, padded_seconds, joined } in &self.windows {
            head.extend([span.start, span.end, *copies as f64, f64::from(*is_added)]);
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
        let window = |_| {
            Some(Window {
                span: Span { start: next()?, end: next()? },
                copies: next()? as usize,
                is_added: next()? != 0.0,
                padded_seconds: next()?,
                joined: (0..next()? as usize)
                    .map(|_| Some(Span { start: next()?, end: next()? }))
                    .collect::<Option<_>>()?,
            })
        };
        let windows = (0..count).map(window).collect::<Option<_>>()?;
        let values: Vec<f32> =
            bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        width.is_none_or(|width| values.len() == count * width).then_some(Self { windows, values })
    }

    pub fn into_track(self, loaded: &LoadedModel) -> Result<Track> {
        let (width, activation) = (self.values.len() / self.windows.len(), loaded.model.activation);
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
