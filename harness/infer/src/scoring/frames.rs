//! The times of a frame-wise model's rows.

use chorus_audio::{FrontEnd, Window};
use chorus_core::Span;

/// A frame with less than this share of sound in it tells of padding, or of its other part.
const SLIVER: f64 = 0.01;

/// Each frame's time in the recording, with its place among all the windows' frames.
///
/// The `count` frames of a window divide its input evenly, padding and all. A frame over padding is left
/// out, and one across a cut that trimming made comes once for each side.
pub(super) fn frame_times(
    front_end: &FrontEnd,
    windows: &[Window],
    count: usize,
) -> Vec<(Span, usize)> {
    let mut frames = Vec::with_capacity(windows.len() * count);
    for (index, window) in windows.iter().enumerate() {
        let seconds = front_end.input_seconds(window);
        let edge = |frame: usize| seconds * frame as f64 / count as f64;
        // The seconds of the input that come before this stretch.
        let mut before = 0.0;
        for stretch in window.stretches() {
            for frame in (before / edge(1)) as usize..count {
                let start = stretch.start + (edge(frame) - before).max(0.0);
                let end = stretch.end.min(stretch.start + (edge(frame + 1) - before));
                if start >= stretch.end {
                    break;
                }
                // However short a recording is, it has a row.
                if end - start > SLIVER * edge(1) || frames.is_empty() {
                    frames.push((Span { start, end }, index * count + frame));
                }
            }
            before += stretch.seconds();
        }
    }
    frames
}
