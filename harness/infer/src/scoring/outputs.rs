//! A pipeline's rows for one version of one recording, and their form in the cache.

use std::iter::repeat_n;

use chorus_audio::Window;
use chorus_core::{Activation, Logits, Matrix, Result, Span};
use chorus_ensemble::Track;

use crate::engines::LoadedModel;

/// Raise this with any change to [`Outputs::to_bytes`], so that cached rows are dropped.
pub(super) const VERSION: u32 = 3;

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

    /// The number of windows; each one's start, end, copies and whether it is added; and then the rows.
    pub fn to_bytes(&self) -> Vec<u8> {
        let windows = self.windows.iter().flat_map(|Window { span, copies, is_added }| {
            [span.start, span.end, *copies as f64, f64::from(*is_added)]
        });
        let head =
            [self.windows.len() as f64].into_iter().chain(windows).flat_map(f64::to_le_bytes);
        head.chain(self.values.iter().flat_map(|value| value.to_le_bytes())).collect()
    }

    pub fn from_bytes(bytes: &[u8], width: usize) -> Option<Self> {
        let (count, rest) = bytes.split_first_chunk()?;
        let count = f64::from_le_bytes(*count) as usize;
        let (windows, values) = rest.split_at_checked(count.checked_mul(size_of::<[f64; 4]>())?)?;
        let window = |bytes: &[[u8; 8]; 4]| {
            let [start, end, copies, is_added] = bytes.map(f64::from_le_bytes);
            Window { span: Span { start, end }, copies: copies as usize, is_added: is_added != 0.0 }
        };
        let windows = windows.as_chunks().0.as_chunks().0.iter().map(window).collect();
        let values: Vec<f32> =
            values.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        (values.len() == count * width).then_some(Self { windows, values })
    }

    pub fn into_track(self, loaded: &LoadedModel) -> Result<Track> {
        let logits = loaded.logits(Matrix::new(loaded.model.classes.len(), self.values))?;
        Ok(track_of(&self.windows, logits, loaded.model.activation))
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
