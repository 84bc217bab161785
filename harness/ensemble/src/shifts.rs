//! Test-time augmentation by moving windows in time.

use std::borrow::Cow;

use chorus_core::written::check_range;
use chorus_core::{Error, Logits, Probabilities, Result};

use crate::align::{Blend, regrid};
use crate::rows::fold_row;
use crate::{Average, Track};

/// Each shift is a further pass of the model over the audio.
const MAX_SHIFTS: usize = 32;

pub(crate) fn check_shifts(shifts: &[f64]) -> Result<()> {
    if shifts.len() > MAX_SHIFTS {
        let error = Error::input(format!(
            "{} shifts are too many: each runs the model again",
            shifts.len()
        ));
        return Err(error.help(format!("give at most {MAX_SHIFTS}")));
    }
    if shifts.contains(&0.0) {
        return Err(Error::input("a shift of 0 would count the unmoved windows twice")
            .help("leave it out: they always count"));
    }
    shifts.iter().try_for_each(|shift| check_range("a shift in seconds", *shift, -3600.0..=3600.0))
}

/// One member's track from its ordinary one, which comes first, and one
/// for each of its `shifts`, in which row `i` scores window `i` moved by that shift.
///
/// Rows are averaged as logits if the ensemble averages logits, and else as probabilities.
/// A track with another number of rows, as a nested ensemble's may have, is aligned by time.
///
/// # Panics
/// If there is no track.
pub fn merge_shifted(tracks: &[&Track], average: Average) -> Track {
    let as_logits = average == Average::Logits;
    let (windows, activation) = (tracks[0].windows(), tracks[0].activation());
    let unmoved = tracks[0].scores(as_logits);
    let mut mean = unmoved.clone();
    for track in &tracks[1..] {
        let from = if track.windows().len() == windows.len() { windows } else { track.windows() };
        let scores = Cow::Borrowed(track.scores(as_logits));
        let moved = regrid(scores, from, Blend::of(track, activation), windows);
        for (row, sums) in mean.rows_mut().enumerate() {
            let scores = if moved.covers(row) { &moved.scores } else { unmoved };
            fold_row(sums, scores.row(row), |sum, value| sum + value);
        }
    }
    mean.values_mut().iter_mut().for_each(|sum| *sum /= tracks.len() as f32);
    if as_logits {
        Track::from_logits(windows.to_vec(), Logits(mean), activation)
    } else {
        Track::from_probabilities(windows.to_vec(), Probabilities(mean), activation)
    }
}
