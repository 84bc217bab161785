//! Learns from the labels so far, and picks what to label next.

use chorus_core::learn::Learner;
use chorus_core::{Matrix, Result, Seed};
use chorus_infer::embed::FeatureSet;
use chorus_infer::{Env, Observer};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{Design, Strategy};
use crate::recipe::{Fit, Progress, Schedule, TrainingSpec, dice};

const BATCH: usize = 32;
/// A learner's first lesson is this many times as long as the later ones, which go on from it.
const FIRST_LESSON: usize = 3;
/// The most values that a learner is given at once to score.
const MAX_SCORED_VALUES: usize = 1 << 16;

pub(crate) struct Seeker<'a> {
    pub strategy: Strategy,
    design: &'a Design,
    pool: &'a FeatureSet,
    learners: Vec<Box<dyn Learner>>,
    seed: Seed,
    lessons: usize,
}

struct Unobserved;

impl Observer for Unobserved {}

impl<'a> Seeker<'a> {
    pub fn new(
        strategy: Strategy,
        design: &'a Design,
        pool: &'a FeatureSet,
        seed: Seed,
        env: &Env,
    ) -> Result<Self> {
        let learners = (0..strategy.learners()).map(|index| design.learner(seed.nth(index), env));
        Ok(Self {
            strategy,
            design,
            pool,
            learners: learners.collect::<Result<_>>()?,
            seed,
            lessons: 0,
        })
    }

    /// Goes on training with the `known` items, each with whether it is positive. Without a
    /// positive there is nothing to learn; without a negative, unlabelled items stand in.
    pub fn learn(&mut self, known: &[(usize, bool)], unlabelled: &[usize]) -> Result<()> {
        let [positives, negatives] = [true, false].map(|wanted| {
            Vec::from_iter(
                known
                    .iter()
                    .filter(|(_, is_positive)| *is_positive == wanted)
                    .map(|(item, _)| *item),
            )
        });
        let negatives = if negatives.is_empty() { unlabelled } else { &negatives };
        let background = if self.strategy == Strategy::RareCall && !unlabelled.is_empty() {
            unlabelled
        } else {
            negatives
        };
        if positives.is_empty() || negatives.is_empty() {
            return Ok(());
        }
        let sources = [(&*positives, 1.0), (negatives, 0.0), (&positives, 1.0), (background, 0.0)];
        let draw = |picks: &[usize], seed: Seed| {
            let (mut dice, mut inputs) = (dice(seed), Vec::new());
            let slots = sources.iter().cycle().take(picks.len());
            for (items, _) in slots.clone() {
                let start = inputs.len();
                inputs.extend_from_slice(
                    self.pool
                        .row(*items.choose(&mut dice).expect("no source is empty"), dice.random()),
                );
                if let Some(frames) = self.design.frames() {
                    jiggle(&mut inputs[start..], frames, &mut dice);
                }
            }
            Ok((inputs, Matrix::new(1, slots.map(|(_, target)| *target).collect())))
        };
        // A learner that starts among many labels, as after a restart, must meet each a few times.
        let first = (FIRST_LESSON * self.design.steps).max(5 * known.len() / BATCH);
        let steps = if self.lessons == 0 { first } else { self.design.steps };
        let training = TrainingSpec {
            schedule: Schedule::Cosine,
            ..TrainingSpec::plain(BATCH, self.design.learning_rate)
        };
        for (index, learner) in self.learners.iter_mut().enumerate() {
            let fit = Fit {
                training: &training,
                seed: self.seed.nth(index).nth(self.lessons),
                examples: steps * BATCH,
                draw: &draw,
                validate: None,
                metrics: &[],
                kept_by: None,
                observer: &Unobserved,
            };
            fit.epoch(&mut **learner, &mut Progress::default())?;
        }
        self.lessons += 1;
        Ok(())
    }

    /// A row for each item and a column for each learner: the highest logit of its windows.
    pub fn logits(&mut self, items: &[usize]) -> Result<Matrix> {
        let mut highest =
            Matrix::new(self.learners.len(), vec![f32::MIN; items.len() * self.learners.len()]);
        let at_once = (MAX_SCORED_VALUES / self.design.embedder().width()).max(1);
        let mut windows = items
            .iter()
            .enumerate()
            .flat_map(|(place, item)| self.pool.rows(*item).map(move |row| (place, row)));
        loop {
            let (places, rows): (Vec<usize>, Vec<&[f32]>) = windows.by_ref().take(at_once).unzip();
            if places.is_empty() {
                return Ok(highest);
            }
            let inputs = rows.concat();
            for (column, learner) in self.learners.iter_mut().enumerate() {
                for (place, logit) in places.iter().zip(learner.predict(&inputs)?.0.values()) {
                    let best = &mut highest.row_mut(*place)[column];
                    *best = best.max(*logit);
                }
            }
        }
    }

    /// Takes the `count` most wanted items out of `unlabelled`; random ones before any lesson.
    pub fn pick(&mut self, unlabelled: &mut Vec<usize>, count: usize) -> Result<Vec<usize>> {
        let mut dice = dice(self.seed.derive("ties").nth(unlabelled.len()));
        unlabelled.shuffle(&mut dice);
        if self.strategy != Strategy::Random && self.lessons > 0 {
            let logits = self.logits(unlabelled)?;
            let mut ranked: Vec<(f64, usize)> = logits
                .rows()
                .map(|logits| self.strategy.merit(logits))
                .zip(unlabelled.drain(..))
                .collect();
            ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
            unlabelled.extend(ranked.into_iter().map(|(_, item)| item));
        }
        Ok(unlabelled.drain(..count.min(unlabelled.len())).collect())
    }
}

/// Turns a spectrogram round in time by up to a quarter of its length, and moves it by up to one mel.
fn jiggle(spectrogram: &mut [f32], frames: usize, dice: &mut impl RngExt) {
    let shift = (frames + dice.random_range(0..=frames / 2) - frames / 4) % frames;
    spectrogram.chunks_exact_mut(frames).for_each(|row| row.rotate_right(shift));
    match dice.random_range(0..3) {
        0 => spectrogram.copy_within(frames.., 0),
        1 => spectrogram.copy_within(..spectrogram.len() - frames, frames),
        _ => {}
    }
}
