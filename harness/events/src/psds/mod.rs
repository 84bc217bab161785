//! The polyphonic sound detection score over all thresholds, as Ebbers et al. define it in
//! "Threshold independent evaluation of sound event detection scores" (2022).
//!
//! Each class has a curve of the best recall that any threshold reaches within a rate of false
//! detections. PSDS is the area under the classes' mean less their standard deviation, up to 100
//! false detections an hour.

mod class_curve;
mod pruned;
mod resampled;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chorus_core::Score;
use rayon::prelude::*;

use self::class_curve::{ClassCurve, MAX_RATE, Totals, merged, useful_thresholds};
pub use self::resampled::Resampled;
use crate::{Scenario, Tally};

/// One scenario's score on some recordings, ready to be resampled.
pub struct Psds {
    totals: Totals,
    /// One for each class that has a true event, in ascending order.
    curves: Vec<ClassCurve>,
    /// For each recording, its seconds.
    seconds: Vec<f32>,
    value: f64,
    /// What [`resampled`](Self::resampled) gives for the recordings as they are.
    unweighted: Resampled<1>,
}

impl Psds {
    /// The tallies must have been made for this scenario.
    pub fn new(recordings: &[&Tally], scenario: Scenario) -> Self {
        let totals = Totals::of(recordings);
        let curve = |class: &usize| ClassCurve::new(recordings, *class, scenario, &totals);
        let curves: Vec<ClassCurve> = totals.classes().par_iter().map(curve).collect();
        let seconds = recordings.iter().map(|tally| tally.seconds as f32).collect();
        let (value, unweighted) = (area(&curves), Resampled::default());
        let psds = Self { totals, curves, seconds, value, unweighted };
        Self { unweighted: resampled::on_grid(&psds, &vec![&[1]; recordings.len()]), ..psds }
    }

    /// NaN without a true event. A class that has none is left out.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// Each class that has a true event, with the area under its own curve.
    pub fn classes(&self) -> impl Iterator<Item = (usize, f64)> {
        self.curves.iter().map(|curve| (curve.class, curve.area))
    }

    /// About what one more false detection with a high score would cost, for each of the
    /// [`classes`](Self::classes). On little audio that is much, and no resample can show it.
    pub fn class_steps(&self) -> Vec<f64> {
        self.curves.iter().map(|curve| curve.step).collect()
    }

    /// The same for the whole score, with the classes' steps added as independent errors. Among
    /// several classes, each moves their deviation about as much as their mean.
    pub fn step(&self) -> f64 {
        let squares: f64 = self.curves.iter().map(|curve| curve.step.powi(2)).sum();
        let count = self.curves.len() as f64;
        (count.min(2.0) * squares).sqrt() / count
    }

    /// The score in `N` resamples, in which each recording counts as often as its `weights` say.
    ///
    /// For speed, this tries only the thresholds that are of use on the data as it is, and takes
    /// the area on a fine grid. It is exact where all weights are equal.
    pub fn resampled<const N: usize>(&self, weights: &[&[u8; N]]) -> Resampled<N> {
        let mut resampled = resampled::on_grid(self, weights);
        let correct = |values: &mut [f32; N], exact: f64, [on_grid]: [f32; 1]| {
            values.iter_mut().for_each(|value| *value = *value - on_grid + exact as f32);
        };
        correct(&mut resampled.overall, self.value, self.unweighted.overall);
        let classes = resampled.classes.iter_mut().zip(&self.curves).zip(&self.unweighted.classes);
        for ((values, curve), on_grid) in classes {
            correct(values, curve.area, *on_grid);
        }
        resampled
    }
}

/// The area under the mean of the curves less their standard deviation.
fn area(curves: &[ClassCurve]) -> f64 {
    let corners = curves.iter().enumerate().flat_map(|(place, curve)| {
        curve.corners.iter().map(move |(rate, recall)| (*rate, place, *recall))
    });
    let mut corners: Vec<(f64, usize, f64)> = corners.collect();
    corners.sort_by(|a, b| a.0.total_cmp(&b.0));

    let (mut recalls, count) = (vec![0.0; curves.len()], curves.len() as f64);
    let (mut area, mut height, mut reached) = (0.0, 0.0, 0.0);
    for same in corners.chunk_by(|a, b| a.0 == b.0) {
        area += height * (same[0].0 - reached);
        same.iter().for_each(|(_, place, recall)| recalls[*place] = *recall);
        let mean = recalls.iter().sum::<f64>() / count;
        let variance = recalls.iter().map(|recall| (recall - mean).powi(2)).sum::<f64>() / count;
        (height, reached) = ((mean - variance.sqrt()).max(0.0), same[0].0);
    }
    if curves.is_empty() { f64::NAN } else { (area + height * (MAX_RATE - reached)) / MAX_RATE }
}

/// Makes the tallies of one system small enough to keep, by dropping the thresholds that are of no
/// use to PSDS on all the recordings, or on any of the `subsets`, which list their places.
pub fn drop_unused_thresholds(tallies: &mut [Tally], subsets: &[Vec<usize>]) {
    let scenarios = tallies.first().map(|tally| tally.scenarios.clone()).unwrap_or_default();
    for scenario in scenarios {
        let subsets = subsets.iter().map(|places| places.iter().map(|at| &tallies[*at]).collect());
        let mut useful = BTreeMap::<usize, Vec<Score>>::new();
        for recordings in subsets.chain([Vec::from_iter(&*tallies)]) {
            let totals = Totals::of(&recordings);
            let of_class =
                |class| (class, useful_thresholds(&recordings, class, scenario, &totals));
            for (class, more) in Vec::from_par_iter(totals.classes().into_par_iter().map(of_class))
            {
                useful.entry(class).or_default().extend(more);
            }
        }
        for thresholds in useful.values_mut() {
            thresholds.sort_unstable_by_key(|threshold| Reverse(*threshold));
            thresholds.dedup();
        }
        tallies.par_iter_mut().flat_map_iter(|tally| &mut tally.classes).for_each(|tally| {
            let thresholds = useful.get(&tally.class).map_or(&[][..], Vec::as_slice);
            let changes = &mut tally.changes[scenario as usize];
            *changes = merged(changes, thresholds);
        });
    }
}
