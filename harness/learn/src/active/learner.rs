//! Learns from the labels so far, and picks what to label next.

use chorus_core::learn::Learner;
use chorus_core::{Matrix, Result, Seed};
use chorus_infer::embed::FeatureSet;
use chorus_infer::{Env, Unobserved};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{LearnerSetup, Strategy};
use crate::training::{
    Schedule, TrainingLoop, TrainingSpec, TrainingState, ValidationMetrics, seeded_rng,
};

const BATCH: usize = 32;
/// The first round of training has this many times the steps of the later ones, which go on from it.
const FIRST_ROUND_FACTOR: usize = 3;
/// The most values that a learner is given at once to score.
const MAX_SCORED_VALUES: usize = 1 << 16;

pub(crate) struct ActiveLearner<'a> {
    pub strategy: Strategy,
    setup: &'a LearnerSetup,
    features: &'a FeatureSet,
    learners: Vec<Box<dyn Learner>>,
    seed: Seed,
    /// The rounds of training so far.
    rounds: usize,
}

impl<'a> ActiveLearner<'a> {
    pub fn new(
        strategy: Strategy,
        setup: &'a LearnerSetup,
        features: &'a FeatureSet,
        seed: Seed,
        env: &Env,
    ) -> Result<Self> {
        let learners = (0..strategy.learners()).map(|index| setup.learner(seed.nth(index), env));
        let learners = learners.collect::<Result<_>>()?;
        Ok(Self { strategy, setup, features, learners, seed, rounds: 0 })
    }

    /// Goes on training with the `known` items, each with whether it is positive. Without a
    /// positive there is nothing to learn; without a negative, unlabelled items stand in.
    pub fn learn(&mut self, known: &[(usize, bool)], unlabelled: &[usize]) -> Result<()> {
        let [positives, negatives] = [true, false].map(|wanted| {
            let matching = known.iter().filter(|(_, is_positive)| *is_positive == wanted);
            Vec::from_iter(matching.map(|(item, _)| *item))
        });
        let negatives = if negatives.is_empty() { unlabelled } else { &negatives };
        let uses_unlabelled = self.strategy == Strategy::RareCall && !unlabelled.is_empty();
        let background = if uses_unlabelled { unlabelled } else { negatives };
        if positives.is_empty() || negatives.is_empty() {
            return Ok(());
        }
        // A batch takes from these in turn, so half of it is positive.
        let sources = [(&*positives, 1.0), (negatives, 0.0), (&positives, 1.0), (background, 0.0)];
        let draw_batch = |indices: &[usize], seed: Seed| {
            let mut rng = seeded_rng(seed);
            let mut inputs = Vec::new();
            let slots = sources.iter().cycle().take(indices.len());
            for (items, _) in slots.clone() {
                let start = inputs.len();
                let item = *items.choose(&mut rng).expect("no source is empty");
                inputs.extend_from_slice(self.features.row(item, rng.random()));
                if let Some(frames) = self.setup.frames() {
                    augment(&mut inputs[start..], frames, &mut rng);
                }
            }
            Ok((inputs, Matrix::new(1, slots.map(|(_, target)| *target).collect())))
        };
        // A learner that starts among many labels, as after a restart, must see each a few times.
        let first = (FIRST_ROUND_FACTOR * self.setup.steps).max(5 * known.len() / BATCH);
        let steps = if self.rounds == 0 { first } else { self.setup.steps };
        let spec = TrainingSpec {
            schedule: Schedule::Cosine,
            ..TrainingSpec::one_epoch(BATCH, self.setup.learning_rate)
        };
        for (index, learner) in self.learners.iter_mut().enumerate() {
            let training = TrainingLoop {
                spec: &spec,
                seed: self.seed.nth(index).nth(self.rounds),
                examples: steps * BATCH,
                sampling: None,
                draw_batch: &draw_batch,
                validation: None,
                metrics: &ValidationMetrics::default(),
                observer: &Unobserved,
            };
            training.run_epoch(&mut **learner, &mut TrainingState::default())?;
        }
        self.rounds += 1;
        Ok(())
    }

    /// As [`highest_logits`].
    pub fn logits(&mut self, items: &[usize]) -> Result<Matrix> {
        highest_logits(&mut self.learners, self.features, items, |_| ())
    }

    /// Takes the `count` items of the highest priority out of `unlabelled`; random ones before any training.
    pub fn pick(&mut self, unlabelled: &mut Vec<usize>, count: usize) -> Result<Vec<usize>> {
        let mut rng = seeded_rng(self.seed.derive("ties").nth(unlabelled.len()));
        unlabelled.shuffle(&mut rng);
        if self.strategy != Strategy::Random && self.rounds > 0 {
            let logits = self.logits(unlabelled)?;
            let priorities = logits.rows().map(|logits| self.strategy.priority(logits));
            let mut ranked: Vec<(f64, usize)> = priorities.zip(unlabelled.drain(..)).collect();
            ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
            unlabelled.extend(ranked.into_iter().map(|(_, item)| item));
        }
        Ok(unlabelled.drain(..count.min(unlabelled.len())).collect())
    }
}

/// A row for each item and a column for each learner: the highest logit of its windows, each of
/// which goes through `prepare` first.
pub(crate) fn highest_logits(
    learners: &mut [Box<dyn Learner>],
    features: &FeatureSet,
    items: &[usize],
    prepare: impl Fn(&mut [f32]),
) -> Result<Matrix> {
    let width = features.recordings[0].rows.column_count();
    let mut highest = Matrix::new(learners.len(), vec![f32::MIN; items.len() * learners.len()]);
    let batch_len = (MAX_SCORED_VALUES / width).max(1);
    let mut windows = items
        .iter()
        .enumerate()
        .flat_map(|(position, item)| features.rows(*item).map(move |row| (position, row)));
    loop {
        let (positions, rows): (Vec<usize>, Vec<&[f32]>) = windows.by_ref().take(batch_len).unzip();
        if positions.is_empty() {
            return Ok(highest);
        }
        let mut inputs = rows.concat();
        inputs.chunks_exact_mut(width).for_each(&prepare);
        for (column, learner) in learners.iter_mut().enumerate() {
            for (position, logit) in positions.iter().zip(learner.predict(&inputs)?.0.values()) {
                let best = &mut highest.row_mut(*position)[column];
                *best = best.max(*logit);
            }
        }
    }
}

/// Rolls a spectrogram in time by up to a quarter of its length, and shifts it by up to one mel.
pub(crate) fn augment(spectrogram: &mut [f32], frames: usize, rng: &mut impl RngExt) {
    let shift = (frames + rng.random_range(0..=frames / 2) - frames / 4) % frames;
    spectrogram.chunks_exact_mut(frames).for_each(|row| row.rotate_right(shift));
    match rng.random_range(0..3) {
        0 => spectrogram.copy_within(frames.., 0),
        1 => spectrogram.copy_within(..spectrogram.len() - frames, frames),
        _ => {}
    }
}
