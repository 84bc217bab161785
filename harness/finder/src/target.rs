//! The tensor as the real front end must reproduce it. From here on, that is the only judge.

use std::collections::HashMap;
use std::sync::Mutex;

use chorus_audio::{DbReference, Normalize};
use rayon::prelude::*;

use crate::Tables;
use crate::numbers::{Line, digits, lowest, mean_and_deviation};
use crate::sound::{Sound, inputs};

/// Distances that differ by less than this differ by rounding in `f32`.
const ROUNDING: f64 = 1e-5;
const MAX_POINTS: usize = 3000;

/// Some of the tensor's windows.
pub(crate) struct Target<'a> {
    sound: &'a Sound,
    numbers: Vec<usize>,
    pub values: Vec<f32>,
    pub deviation: f64,
    /// By fingerprint, since many spellings give one front end.
    distances: Mutex<HashMap<String, f64>>,
}

impl<'a> Target<'a> {
    pub fn first_window(sound: &'a Sound, values: &[f32], window_count: usize) -> Self {
        Self::new(sound, values, window_count, vec![0])
    }

    /// The first two windows, which show the hop, and the last, which shows what becomes of the tail.
    pub fn some_windows(sound: &'a Sound, values: &[f32], window_count: usize) -> Self {
        let numbers = (0..window_count).filter(|number| *number < 2 || number + 1 == window_count);
        Self::new(sound, values, window_count, numbers.collect())
    }

    fn new(sound: &'a Sound, all: &[f32], window_count: usize, numbers: Vec<usize>) -> Self {
        let len = all.len() / window_count;
        let values: Vec<f32> =
            numbers.iter().flat_map(|number| &all[number * len..][..len]).copied().collect();
        let deviation = mean_and_deviation(&values).1.max(f64::MIN_POSITIVE);
        Self { sound, numbers, values, deviation, distances: Mutex::default() }
    }

    pub fn window_len(&self) -> usize {
        self.values.len() / self.numbers.len()
    }

    /// What `tables` make of the same windows; `None` if they cannot give this many values.
    pub fn ours(&self, tables: &Tables) -> Option<Vec<f32>> {
        let front_end = tables.front_end()?;
        let fits = front_end.input_shape().iter().product::<usize>() == self.window_len();
        fits.then(|| inputs(&front_end, &self.sound.signal, &self.numbers))?
    }

    /// Infinite where [`Self::ours`] gives nothing.
    pub fn distance(&self, tables: &Tables) -> f64 {
        let Some(front_end) = tables.front_end() else { return f64::INFINITY };
        let (key, known) = (front_end.fingerprint(), || self.distances.lock().expect("no panic"));
        if let Some(distance) = known().get(&key) {
            return *distance;
        }
        let distance =
            self.ours(tables).map_or(f64::INFINITY, |ours| self.distance_of(&ours, Line::IDENTITY));
        known().insert(key, distance);
        distance
    }

    /// The geometric mean of the root mean square error and the mean absolute one, as a share of the
    /// tensor's spread. The second shows a small error everywhere, beside a large one in a few values.
    fn distance_of(&self, ours: &[f32], line: Line) -> f64 {
        let misses = ours.iter().zip(&self.values).map(|(x, y)| f64::from(line.miss((*x, *y))));
        let (sum, squares) =
            misses.fold((0.0, 0.0), |(sum, squares), miss| (sum + miss, squares + miss * miss));
        let count = ours.len() as f64;
        let distance = (sum / count * (squares / count).sqrt()).sqrt() / self.deviation;
        if distance.is_nan() { f64::INFINITY } else { distance }
    }

    /// Shifts and scales each window of `ours` to lie nearest to the tensor's.
    pub fn bring_nearest(&self, ours: &mut [f32]) -> Option<()> {
        let len = self.window_len();
        for (ours, theirs) in ours.chunks_exact_mut(len).zip(self.values.chunks_exact(len)) {
            let line =
                Line::through(&sample(ours.iter().copied().zip(theirs.iter().copied()), len))?;
            ours.iter_mut()
                .for_each(|own| *own = (line.slope * f64::from(*own) + line.intercept) as f32);
        }
        Some(())
    }

    /// Like [`Self::distance`], but blind to a wrong shift or scale of each window.
    pub fn distance_in_shape(&self, tables: &Tables) -> f64 {
        let fitted = self.ours(tables).and_then(|mut ours| {
            self.bring_nearest(&mut ours)?;
            Some(self.distance_of(&ours, Line::IDENTITY))
        });
        fitted.unwrap_or(f64::INFINITY).min(self.distance(tables))
    }

    /// `tables` with the `mean` and `std` that bring them nearest, and that distance.
    pub fn rescaled(&self, tables: &Tables) -> Option<(f64, Tables)> {
        let scaled = |mean: f64, std: f64| {
            tables.with_features(|own| {
                (own.mean, own.std, own.scale) = (Some(mean), Some(std), Some(1.0))
            })
        };
        let ours = self.ours(&scaled(0.0, 1.0))?;
        let unscaled = self.distance_of(&ours, Line::IDENTITY);
        let points = ours.iter().copied().zip(self.values.iter().copied());
        let line = Line::through(&sample(points, ours.len())).filter(|_| tables.features.is_some());
        let fitted = line.map(|line| (self.distance_of(&ours, line), line));
        match fitted.filter(|(distance, _)| !is_as_near(unscaled, *distance)) {
            Some((distance, line)) => Some((distance, scaled(line.solve(0.0), line.slope.recip()))),
            None => Some((unscaled, scaled(0.0, 1.0))),
        }
    }

    /// The nearest of `candidates`, unless `current` is about as near.
    pub fn nearest(&self, current: Tables, candidates: Vec<Tables>) -> Tables {
        self.nearest_by(Self::distance, current, candidates)
    }

    pub fn nearest_by(
        &self,
        distance: fn(&Self, &Tables) -> f64,
        current: Tables,
        candidates: Vec<Tables>,
    ) -> Tables {
        let scored: Vec<_> =
            candidates.into_par_iter().map(|one| (distance(self, &one), one)).collect();
        let limit = 0.995 * distance(self, &current) - ROUNDING / 4.0;
        let Some((best, _)) = lowest(scored.iter().map(|(distance, _)| (*distance, ()))) else {
            return current;
        };
        let is_best = |distance: f64| distance < limit && distance <= best + ROUNDING / 4.0;
        scored.into_iter().find(|(distance, _)| is_best(*distance)).map_or(current, |(_, one)| one)
    }

    /// Of the `candidates` that are about as near as any once [rescaled](Self::rescaled), the one
    /// that a person would most likely have written. One window alone fits many.
    pub fn likeliest(&self, candidates: Vec<Tables>, card: &Tables) -> Option<Tables> {
        let fitted: Vec<_> = candidates.par_iter().filter_map(|one| self.rescaled(one)).collect();
        let (best, ()) = lowest(fitted.iter().map(|(distance, _)| (*distance, ())))?;
        let near = fitted.into_iter().filter(|(distance, _)| is_as_near(*distance, best));
        lowest(near.map(|(_, one)| (oddness(&one, card), one))).map(|(_, one)| one)
    }
}

pub(crate) fn is_as_near(distance: f64, best: f64) -> bool {
    distance <= 1.03 * best + ROUNDING
}

/// At most [`MAX_POINTS`] of `count` values, at a step that shares no factor with usual shapes.
pub(crate) fn sample<T>(values: impl Iterator<Item = T>, count: usize) -> Vec<T> {
    let is_prime = |step: &usize| (2..*step).all(|factor| !step.is_multiple_of(factor));
    let least = count.div_ceil(MAX_POINTS);
    let step = if least <= 1 { 1 } else { (least.max(7)..).find(is_prime).unwrap_or(least) };
    values.step_by(step).collect()
}

/// How much has to be assumed: each further step counts, and a number counts by its digits. A step
/// that makes a number round is worth more than it costs, unless the number is round by luck.
fn oddness(tables: &Tables, card: &Tables) -> f64 {
    let Some(own) = &tables.features else { return 0.0 };
    let number = |value: Option<f64>, plain: f64| match value {
        Some(value) if (value - plain).abs() > 1e-3 * plain.min(1.0) && value != plain => {
            [2.0, 3.0, 4.9].get(digits(value) - 1).copied().unwrap_or(5.0)
        }
        _ => 0.0,
    };
    let step = |is_taken: bool, cost: f64| if is_taken { cost } else { 0.0 };
    let normalize = tables.windows.normalize.unwrap_or_default();
    let is_cards = normalize == card.windows.normalize.unwrap_or_default();
    let pcen = own.pcen.unwrap_or_default();
    step(normalize != Normalize::None, if is_cards { 0.05 } else { 2.5 })
        + step(!is_cards, 0.1)
        + step(own.db_ref == Some(DbReference::Max), 2.5)
        + step(own.standardize == Some(true) || own.min_max == Some(true), 1.0)
        + step(own.db_multiplier == Some(20.0) && own.power == Some(2.0), 3.5)
        + step(own.sample_scale.is_some(), 2.5)
        + number(own.log_offset, 0.0)
        + number(own.log_floor, 0.0)
        + number(own.top_db, f64::INFINITY)
        + number(own.mean, 0.0)
        + number(own.std, 1.0)
        + number(pcen.b.or(pcen.time_constant), 0.0)
}
