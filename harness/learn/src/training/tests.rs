//! Schedules, class weights and the loop, against examples worked by hand.

use chorus_core::learn::{Array, Arrays, Batch, Learner, Step};
use chorus_core::{Logits, Matrix, Result, Seed};
use chorus_eval::Metric;
use chorus_infer::Unobserved;

use super::spec::ClassWeights;
use super::{Schedule, TrainingLoop, TrainingSpec, TrainingState, Validate, ValidationMetrics};

#[track_caller]
pub fn assert_near(found: &[f32], expected: &[f32]) {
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

/// Accuracy ties after the second and the third epoch, and log loss is lowest after the last.
struct Scripted;

impl Validate for Scripted {
    fn scores(&self, _: &[Metric], learner: &mut dyn Learner) -> Result<Vec<f64>> {
        let weight = f64::from(learner.predict(&[])?.row(0)[0]);
        Ok(vec![-weight, -(weight - 5.0).abs()])
    }
}

/// Four epochs of two steps on 7 examples.
fn fit(settings: &str, kept_by: Option<Metric>) -> Counter {
    let spec: TrainingSpec = toml::from_str(&format!(
        "epochs = 4\nbatch = 2\naccumulate = 2\nlearning_rate = 8.0\n{settings}"
    ))
    .unwrap();
    let training = TrainingLoop {
        spec: &spec,
        seed: Seed(1),
        examples: 7,
        sampling: None,
        draw_batch: &|indices, _| Ok((vec![0.0; indices.len()], Matrix::zeros(indices.len(), 1))),
        validation: Some(&Scripted),
        metrics: &ValidationMetrics { all: vec![Metric::LogLoss, Metric::Accuracy], kept_by },
        observer: &Unobserved,
    };
    let mut learner = Counter::default();
    let mut state = TrainingState::default();
    (0..4).for_each(|_| training.run_epoch(&mut learner, &mut state).unwrap());
    training.finish(&mut learner, &state, &mut Default::default()).unwrap();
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
