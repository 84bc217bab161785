//! What the shape of a network's input shows of its front end.

use super::{TO_DO, to_do};

/// The frames in Whisper's 30 seconds.
const WHISPER_FRAMES: usize = 3000;
const USUAL_MELS: [usize; 9] = [13, 20, 23, 32, 40, 64, 80, 128, 256];
/// An axis that is longer than this is taken for frames. The bins of an FFT of 1,024 come to it.
const MAX_ROWS: usize = 513;

/// Whether a matrix looks like `[mels, frames]` rather than the usual `[frames, mels]`.
fn has_mels_first(first: Option<usize>, second: Option<usize>) -> bool {
    let is_usual = |size: usize| USUAL_MELS.contains(&size);
    match (first, second) {
        (None, _) => false,
        (Some(_), None) => true,
        (Some(first), Some(second)) => {
            (second > MAX_ROWS && first < second) || (is_usual(first) && !is_usual(second))
        }
    }
}

/// The `[audio]`, `[windows]` and `[features]` tables for one input of this shape.
pub(super) fn tables(shape: &[Option<usize>]) -> String {
    let is_channels = |axis: &Option<usize>| axis.is_some_and(|size| size <= 4);
    let length = |size: Option<usize>, unit| {
        size.map_or("as in training".into(), |size| {
            format!("must come to {size} {unit}, unless [features] has `resize`")
        })
    };
    let is_free = shape.contains(&None);
    let tables = |seconds: String| {
        let rate = to_do("sample_rate = 16000", "as in training");
        let seconds = to_do("seconds = 2.0", &seconds);
        let whole = "in place of `seconds`, if each recording went in at its own length";
        let whole = if is_free { to_do("whole = true", whole) } else { String::new() };
        let normalize = to_do("normalize = \"peak\"", "only if training did");
        format!("\n[audio]\n{rate}\n[windows]\n{seconds}{whole}{normalize}")
    };
    let (layout, channels, mels, frames) = match *shape {
        [samples] => return tables(length(samples, "samples")),
        [Some(1), samples] => {
            return tables(length(samples, "samples")) + "layout = [\"channels\", \"samples\"]\n";
        }
        [samples, Some(1)] => {
            return tables(length(samples, "samples")) + "layout = [\"samples\", \"channels\"]\n";
        }
        [Some(mels @ (80 | 128)), Some(WHISPER_FRAMES)] => {
            return format!(
                "\n# {TO_DO}: the input has the shape of Whisper's; check that this is a Whisper model.\n[audio]\nsample_rate = 16000\n\n[windows]\nseconds = 30.0\n\n[features]\npreset = \"whisper\"\nmels = {mels}\n"
            );
        }
        [mels, frames] if has_mels_first(mels, frames) => {
            ("\"mels\", \"frames\"", None, mels, frames)
        }
        [frames, mels] => ("\"frames\", \"mels\"", None, mels, frames),
        [mels, frames, channels] if is_channels(&channels) && !is_channels(&mels) => {
            ("\"mels\", \"frames\", \"channels\"", channels, mels, frames)
        }
        [channels, mels, frames] => ("\"channels\", \"mels\", \"frames\"", channels, mels, frames),
        _ => {
            return tables(length(None, ""))
                + &to_do("[features]", "if the network does not take the waveform");
        }
    };
    let swap = format!("{TO_DO}: swap mels and frames if need be");
    [
        tables(length(frames, "frames")),
        format!(
            "\n[features]\n{}",
            to_do(
                "preset = \"librosa\"",
                "or \"torchaudio\", \"kaldi\"; docs/reference/front-ends.md has the other keys"
            )
        ),
        to_do("n_fft = 512", "as in training"),
        to_do("hop = 160", "as in training"),
        to_do("standardize = true", "only if training did"),
        mels.map_or_else(
            || to_do("mels = 64", "as in training"),
            |mels| format!("mels = {mels}\n"),
        ),
        channels
            .filter(|&count| count > 1)
            .map(|count| format!("channels = {count}\n"))
            .unwrap_or_default(),
        format!("layout = [{layout}] # {swap}\n"),
    ]
    .concat()
}
