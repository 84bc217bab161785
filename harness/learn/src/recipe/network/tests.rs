//! Each technique against an example worked by hand.

use chorus_audio::{AudioSpec, FeatureSpec, FrontEnd, WindowSpec};
use chorus_core::Activation::{Sigmoid, Softmax};
use chorus_core::{Logits, Matrix, Seed, Span};
use chorus_ensemble::{Pooling, Track};

use super::masks::Masks;
use super::teacher::{PseudoLabelSpec, TeacherScores, softened};
use crate::recipe::targets::{mix_targets, normalize_and_smooth};
use crate::training::tests::assert_near;

#[test]
fn mixed_targets_share_by_amplitude_or_are_all_present() {
    for (activation, expected) in [(Softmax, [0.66, 0.24, 0.1]), (Sigmoid, [0.85, 0.85, 0.15])] {
        let mut target = [1.0, 0.0, 0.0];
        mix_targets(activation, &mut target, &[0.0, 1.0, 0.0], 0.25);
        normalize_and_smooth(activation, &mut target, 0.3);
        assert_near(&target, &expected);
    }
}

#[test]
fn distillation_blends_the_softened_scores_of_the_window_heard() {
    let spans = [Span { start: 0.0, end: 1.0 }, Span { start: 1.0, end: 2.0 }];
    // The student has the teacher's last two classes, in the other order. At a temperature of 2,
    // odds of 9 to 1 become 3 to 1.
    let logits = Logits(Matrix::new(3, vec![7.0, 9f32.ln(), 0.0, 7.0, 0.0, 0.0]));
    let track = softened(&Track::from_logits(spans.into(), logits, Softmax), &[2, 1], 2.0);
    for (keeps_timing, span, expected) in [
        (true, spans[0], [0.7, 0.3]),
        (true, spans[1], [0.8, 0.2]),
        (false, spans[1], [0.75, 0.25]),
    ] {
        let mut target = [1.0, 0.0];
        TeacherScores { track: track.clone(), pooling: Pooling::Mean, keeps_timing }.blend(
            span,
            0.4,
            &mut target,
        );
        assert_near(&target, &expected);
    }
}

#[test]
fn confident_extra_classes_become_secondary_labels() {
    let spec: PseudoLabelSpec = toml::from_str("teacher = ''\nthreshold = 0.7").unwrap();
    let mut labels = vec![(0, 1.0), (1, 1.0)];
    assert_eq!(spec.add_labels(&mut labels, &[0.9, 0.1, 0.7, 0.69]), 1);
    assert_eq!(labels, [(0, 1.0), (1, 1.0), (2, 0.5)]);
}

/// A spectrogram of 8 mels by 11 frames that holds `100 * mel + frame`, after `settings`, as rows of frames.
fn masked(settings: &str, layout: &str, seed: u64) -> Vec<Vec<f32>> {
    let features: FeatureSpec = toml::from_str(&format!(
        "preset = 'librosa'\nn_fft = 256\nhop = 100\nmels = 8\nlayout = {layout}"
    ))
    .unwrap();
    let front_end = FrontEnd::new(
        &AudioSpec { sample_rate: 1000, ..Default::default() },
        &WindowSpec { seconds: Some(1.0), ..Default::default() },
        Some(&features),
    )
    .unwrap();
    let index_of = |mel: usize, frame: usize| {
        if front_end.input_shape() == [8, 11] { mel * 11 + frame } else { frame * 8 + mel }
    };
    let mut values = vec![0.0; 88];
    (0..88).for_each(|cell| {
        values[index_of(cell / 11, cell % 11)] = (cell / 11 * 100 + cell % 11) as f32
    });
    Masks::new(&toml::from_str(settings).unwrap(), &front_end)
        .unwrap()
        .unwrap()
        .apply(&mut values, Seed(seed));
    (0..8).map(|mel| (0..11).map(|frame| values[index_of(mel, frame)]).collect()).collect()
}

#[test]
fn spectrograms_are_changed_along_the_right_axes() {
    const MEAN: f32 = 355.0;
    for layout in ["['mels', 'frames']", "['frames', 'mels']"] {
        let draws = |settings| (0..200).map(move |seed| masked(settings, layout, seed));
        assert_eq!(masked("flip = 1.0", layout, 0)[2][..2], [210.0, 209.0]);
        let shifted: std::collections::BTreeSet<_> =
            draws("shift_mels = 2").map(|rows| rows[4][3] as u32).collect();
        assert_eq!(Vec::from_iter(shifted), [203, 303, 403, 503, 603]);

        let tilted = masked("tilt = 1.0", layout, 0);
        assert!(
            tilted[0][0] != 0.0 && tilted.iter().all(|row| (row[10] - row[0] - 10.0).abs() < 1e-3)
        );
        assert!((tilted.concat().iter().sum::<f32>() / 88.0 - MEAN).abs() < 1e-3);

        let blank_rows = |rows: Vec<Vec<f32>>| {
            assert!(rows.iter().all(|row| row.contains(&MEAN) == (row[..] == [MEAN; 11])));
            rows.iter().filter(|row| row[0] == MEAN).count()
        };
        assert_eq!(draws("cutout = [{ mels = 0.5 }]").map(blank_rows).max(), Some(4));
        let dropped = draws("pixel_dropout = 0.25")
            .flatten()
            .flatten()
            .filter(|value| *value == MEAN)
            .count();
        assert!((dropped as f32 / (200.0 * 88.0) - 0.25).abs() < 0.015);
    }
}
