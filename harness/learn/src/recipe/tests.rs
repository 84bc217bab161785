//! Each technique against an example worked by hand.

use chorus_audio::{AudioSpec, FeatureSpec, FrontEnd, WindowSpec};
use chorus_core::Activation::{Sigmoid, Softmax};
use chorus_core::learn::{Array, Arrays, Batch, Learner, Step};
use chorus_core::{Logits, Matrix, Result, Seed, Span};
use chorus_ensemble::{Pooling, Track};
use chorus_eval::Metric;
use chorus_infer::Observer;

use super::masks::Masks;
use super::sampler::{finish_target, join_targets};
use super::teacher::{Lesson, PseudoLabelSpec, softened};
use super::{ClassWeights, Fit, Progress, Schedule, TrainingSpec};

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32]) {
    assert!(
        found.len() == expected.len()
            && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5),
        "{found:?} is not {expected:?}"
    );
}

#[test]
fn schedules_rise_and_then_fall() {
    let factors = |schedule: Schedule| {
        (0..6).map(|step| schedule.factor(step, 6, 0.3) as f32).collect::<Vec<_>>()
    };
    assert_near(&factors(Schedule::Constant), &[0.0, 0.5, 1.0, 1.0, 1.0, 1.0]);
    assert_near(&factors(Schedule::Linear), &[0.0, 0.5, 1.0, 0.75, 0.5, 0.25]);
    assert_near(&factors(Schedule::Cosine), &[0.0, 0.5, 1.0, 0.853_553, 0.5, 0.146_447]);
}

#[test]
fn balanced_weights_are_examples_over_classes_times_count() {
    assert_near(&ClassWeights::Balanced.of(&[8.0, 2.0, 0.0, 2.0]).unwrap(), &[0.5, 2.0, 1.0, 2.0]);
    assert_near(
        &ClassWeights::Sqrt.of(&[16.0, 1.0, 1.0, 1.0, 1.0]).unwrap(),
        &[0.5, 2.0, 2.0, 2.0, 2.0],
    );
}

#[test]
fn mixed_targets_share_by_amplitude_or_are_all_present() {
    for (activation, expected) in [(Softmax, [0.66, 0.24, 0.1]), (Sigmoid, [0.85, 0.85, 0.15])] {
        let mut target = [1.0, 0.0, 0.0];
        join_targets(activation, &mut target, &[0.0, 1.0, 0.0], 0.25);
        finish_target(activation, &mut target, 0.3);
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
    for (keeps_time, span, expected) in [
        (true, spans[0], [0.7, 0.3]),
        (true, spans[1], [0.8, 0.2]),
        (false, spans[1], [0.75, 0.25]),
    ] {
        let mut target = [1.0, 0.0];
        Lesson { track: track.clone(), pooling: Pooling::Mean, keeps_time, weight: 0.4 }
            .blend(span, &mut target);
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

/// Its one weight counts its steps.
#[derive(Default)]
struct Counter {
    weight: f32,
    steps: Vec<(Vec<usize>, Step)>,
    recalibrated_at: Option<f32>,
}

impl Learner for Counter {
    fn step(&mut self, batches: &[Batch], step: Step) -> Result<f32> {
        self.steps.push((batches.iter().map(|batch| batch.inputs.len()).collect(), step));
        self.weight += 1.0;
        Ok(self.weight)
    }

    fn predict(&mut self, _: &[f32]) -> Result<Logits> {
        Ok(Logits(Matrix::new(1, vec![self.weight])))
    }

    fn recalibrate(&mut self, batches: &mut dyn Iterator<Item = Result<Vec<f32>>>) -> Result<()> {
        self.recalibrated_at = batches.next().map(|_| self.weight);
        Ok(())
    }

    fn weights(&self) -> Arrays {
        [("weight".to_owned(), Array { shape: vec![1], values: vec![self.weight] })].into()
    }

    fn set_weights(&mut self, weights: &Arrays) -> Result<()> {
        self.weight = weights["weight"].values[0];
        Ok(())
    }

    fn state(&self) -> Arrays {
        self.weights()
    }

    fn set_state(&mut self, state: &Arrays) -> Result<()> {
        self.set_weights(state)
    }
}

struct Silent;

impl Observer for Silent {}

/// Four epochs of two steps on 7 examples. Accuracy ties after the second and the third, and log
/// loss is lowest after the last.
fn fit(settings: &str, kept_by: Option<Metric>) -> Counter {
    let training: TrainingSpec = toml::from_str(&format!(
        "epochs = 4\nbatch = 2\naccumulate = 2\nlearning_rate = 8.0\n{settings}"
    ))
    .unwrap();
    let fit = Fit {
        training: &training,
        seed: Seed(1),
        examples: 7,
        draw: &|picks, _| Ok((vec![0.0; picks.len()], Matrix::zeros(picks.len(), 1))),
        validate: Some(&|learner| {
            let weight = f64::from(learner.predict(&[])?.row(0)[0]);
            Ok(vec![-weight, -(weight - 5.0).abs()])
        }),
        metrics: &[Metric::LogLoss, Metric::Accuracy],
        kept_by,
        observer: &Silent,
    };
    let (mut learner, mut progress) = (Counter::default(), Progress::default());
    (0..4).for_each(|_| fit.epoch(&mut learner, &mut progress).unwrap());
    fit.finish(&mut learner, &progress).unwrap();
    learner
}

#[test]
fn the_best_epoch_is_kept_and_log_loss_settles_ties() {
    assert_eq!(fit("", Some(Metric::Accuracy)).weight, 6.0);
    assert_eq!(fit("", None).weight, 8.0);
}

#[test]
fn weights_are_averaged_over_the_last_epochs_and_then_recalibrated() {
    let learner = fit("average_from = 2", None);
    assert_eq!((learner.weight, learner.recalibrated_at), ((4.0 + 6.0 + 8.0) / 3.0, Some(6.0)));
}

#[test]
fn steps_get_their_batches_rates_and_perturbations() {
    let steps = fit("schedule = 'linear'\nadversarial = { size = 0.5, from = 3 }", None).steps;
    assert_eq!((&steps[0].0[..], &steps[1].0[..]), (&[2, 2][..], &[2, 1][..]));
    let each =
        |part: fn(&Step) -> f32| steps.iter().map(|(_, step)| part(step)).collect::<Vec<_>>();
    assert_near(&each(|step| step.learning_rate), &[8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0]);
    assert_near(&each(|step| step.perturbation), &[0.0, 0.0, 0.0, 0.0, 0.5, 0.5, 0.5, 0.5]);
}

/// A spectrogram of 8 mels by 11 frames that holds `100 * mel + frame`, after `settings`, as rows of frames.
fn masked(settings: &str, layout: &str, seed: u64) -> Vec<Vec<f32>> {
    let features: FeatureSpec = toml::from_str(&format!(
        "preset = 'librosa'\nn_fft = 256\nhop = 100\nmels = 8\nlayout = {layout}"
    ))
    .unwrap();
    let front_end = FrontEnd::new(
        &AudioSpec { sample_rate: 1000, ..Default::default() },
        &WindowSpec { seconds: 1.0, ..Default::default() },
        Some(&features),
    )
    .unwrap();
    let place = |mel: usize, frame: usize| {
        if front_end.input_shape() == [8, 11] { mel * 11 + frame } else { frame * 8 + mel }
    };
    let mut values = vec![0.0; 88];
    (0..88).for_each(|cell| {
        values[place(cell / 11, cell % 11)] = (cell / 11 * 100 + cell % 11) as f32
    });
    Masks::new(&toml::from_str(settings).unwrap(), &front_end)
        .unwrap()
        .unwrap()
        .apply(&mut values, Seed(seed));
    (0..8).map(|mel| (0..11).map(|frame| values[place(mel, frame)]).collect()).collect()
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
