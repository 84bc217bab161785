//! A frame-wise model's rows.

use chorus_core::Activation::Sigmoid;
use chorus_core::{Logits, Matrix, Span};
use chorus_ensemble::{Average, Track, merge_shifted};

use crate::{assert_close, combiner, spans};

/// One class, in frames of a second with these starts and probabilities.
fn frames(starts: &[f64], probabilities: &[f32]) -> Track {
    let frames: Vec<_> = spans(starts, 1.0).into_iter().zip(0..).collect();
    let logits = probabilities.iter().map(|p| (p / (1.0 - p)).ln()).collect();
    Track::from_frames(&frames, Logits(Matrix::new(1, logits)), Sigmoid)
}

fn probabilities(track: &Track) -> Vec<f32> {
    track.probabilities().values().iter().map(|score| score.to_f32()).collect()
}

#[test]
fn the_frames_of_overlapping_windows_are_averaged() {
    let track = frames(&[0.0, 1.0, 1.0, 2.0], &[0.1, 0.2, 0.6, 0.9]);
    assert_eq!(track.windows(), spans(&[0.0, 1.0, 2.0], 1.0));
    assert_close(&probabilities(&track), &[0.1, 0.4, 0.9]);
}

#[test]
fn a_tail_between_the_frames_adds_rows_only_for_its_new_time() {
    let track = frames(&[0.0, 1.0, 0.75, 1.75], &[0.1, 0.2, 0.6, 0.9]);
    assert_eq!(
        track.windows()[1..],
        [Span { start: 1.0, end: 2.0 }, Span { start: 2.0, end: 2.75 }]
    );
    assert_close(&probabilities(&track), &[0.1, 0.4, 0.9]);
}

#[test]
fn shifted_frames_stay_at_their_own_times_also_through_an_ensemble() {
    let plain = frames(&[0.0, 1.0, 2.0], &[0.1, 0.9, 0.1]);
    let shifted = frames(&[1.0, 2.0, 3.0], &[0.7, 0.1, 0.1]);
    let alone = combiner("average = 'max'\nmembers = [{ model = 'a' }]", &[("a", Sigmoid)]);
    let nested = [alone.combine(&[&plain]), alone.combine(&[&shifted])];
    for tracks in [[&plain, &shifted], nested.each_ref()] {
        let merged = merge_shifted(&tracks, Average::Probabilities);
        assert_close(&probabilities(&merged), &[0.1, 0.8, 0.1]);
    }
}
