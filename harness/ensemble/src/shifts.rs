//! Test-time augmentation by moving windows in time.

use std::borrow::Cow;

use chorus_core::written::check_range;
use chorus_core::{Error, Logits, MatrixOf, Result};

use crate::align::{Blend, regrid};
use crate::rows::Value;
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
            .help("leave it out: the unmoved windows always count"));
    }
    shifts.iter().try_for_each(|shift| check_range("a shift in seconds", *shift, -3600.0..=3600.0))
}

/// One member's track from its ordinary one, which comes first, and one
/// for each of its `shifts`, in which row `i` scores window `i` moved by that shift.
///
/// Rows are averaged as logits if the ensemble averages logits, and else as probabilities.
/// A track with another number of rows, as a nested ensemble's may have, is aligned by time.
/// So are frames, each of which tells of its own time wherever its window starts.
///
/// # Panics
/// If there is no track.
pub fn merge_shifted(tracks: &[&Track], average: Average) -> Track {
    let (windows, activation) = (tracks[0].windows().to_vec(), tracks[0].activation());
    let merged = if average == Average::Logits {
        Track::from_logits(windows, Logits(mean(tracks, |track| track.logits())), activation)
    } else {
        let scores = mean(tracks, |track| track.probabilities());
        Track::from_probabilities(windows, scores.into(), activation)
    };
    merged.with_added_rows(tracks[0].added_rows().to_vec()).with_frames(tracks[0].has_frames())
}

fn mean<T: Value>(tracks: &[&Track], scores_of: impl Fn(&Track) -> &MatrixOf<T>) -> MatrixOf<T> {
    let (windows, unmoved) = (tracks[0].windows(), scores_of(tracks[0]));
    let aligned = tracks[1..].iter().map(|track| {
        let is_row_by_row = track.windows().len() == windows.len() && !track.has_frames();
        let from = if is_row_by_row { windows } else { track.windows() };
        let blend = Blend::of(track, tracks[0].activation());
        regrid(Cow::Borrowed(scores_of(track)), from, blend, windows)
    });
    let aligned: Vec<_> = aligned.collect();
    let mut mean = MatrixOf::zeros(unmoved.row_count(), unmoved.column_count());
    let (share, mut rows) = (1.0 / tracks.len() as f64, Vec::new());
    for (row, into) in mean.rows_mut().enumerate() {
        let moved =
            aligned.iter().map(|moved| if moved.covers(row) { &moved.scores } else { unmoved });
        rows.clear();
        rows.extend([unmoved].into_iter().chain(moved).map(|scores| (share, scores.row(row))));
        T::mean(into, &rows);
    }
    mean
}
