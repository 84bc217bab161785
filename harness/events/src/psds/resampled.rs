//! PSDS in many resamples at once, one in each vector lane.

use multiversion::multiversion;

use super::Psds;
use super::class_curve::{CROSS_TRIGGER_WEIGHT, ClassCurve, HOUR, MAX_RATE};
use crate::Counter;

/// The rates at which a resample's curves are read.
const GRID: usize = 200;

/// The score in `N` resamples. It is NaN in one that has no true event.
#[derive(Debug, Clone)]
pub struct Resampled<const N: usize> {
    pub overall: [f32; N],
    /// In the order of [`Psds::classes`].
    pub classes: Vec<[f32; N]>,
}

impl<const N: usize> Default for Resampled<N> {
    fn default() -> Self {
        Self { overall: [f32::NAN; N], classes: Vec::new() }
    }
}

/// What one count adds to a class's rate, in steps of the grid.
struct Rates<const N: usize> {
    false_detection: [f32; N],
    /// By column.
    cross_trigger: Vec<[f32; N]>,
}

// The helpers must be inlined, to be compiled with this function's vector instructions.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn on_grid<const N: usize>(psds: &Psds, weights: &[&[u8; N]]) -> Resampled<N> {
    let mut seconds = [0.0; N];
    for (own, weights) in psds.seconds.iter().zip(weights) {
        add(&mut seconds, *own, weights);
    }
    let mut events = vec![[0.0; N]; psds.totals.width()];
    let mut true_seconds = events.clone();
    let mut present = [0f32; N];
    for curve in &psds.curves {
        for &(recording, count, seconds) in &curve.events {
            add(&mut events[curve.class], count, weights[recording]);
            add(&mut true_seconds[curve.class], seconds, weights[recording]);
        }
        present = each(|lane| present[lane] + f32::from(events[curve.class][lane] > 0.0));
    }
    let steps_per_second = (HOUR * GRID as f64 / MAX_RATE) as f32;
    let cross = |seconds: &[f32; N]| {
        let whole = CROSS_TRIGGER_WEIGHT as f32 * steps_per_second;
        each(|lane| over(whole, seconds[lane] * (present[lane] - 1.0)))
    };
    let rates = Rates {
        false_detection: each(|lane| over(steps_per_second, seconds[lane])),
        cross_trigger: true_seconds.iter().map(cross).collect(),
    };

    // Welford's running mean and sum of squares over the classes, which are exact for equal recalls.
    let (mut means, mut squares) = (vec![[0f32; N]; GRID], vec![[0f32; N]; GRID]);
    let (mut found, mut seen) = (vec![[0f32; N]; GRID + 1], [0f32; N]);
    let mut classes = Vec::with_capacity(psds.curves.len());
    for curve in &psds.curves {
        mark_points(curve, &rates, weights, &mut found);
        let events = &events[curve.class];
        let counts: [f32; N] = each(|lane| f32::from(events[lane] > 0.0));
        seen = each(|lane| seen[lane] + counts[lane]);
        let share: [f32; N] = each(|lane| over(counts[lane], seen[lane]));
        let per_event: [f32; N] = each(|lane| over(1.0, events[lane]));
        let (mut best, mut sum) = ([0f32; N], [0f32; N]);
        for ((found, mean), squares) in found.iter().zip(&mut means).zip(&mut squares) {
            for lane in 0..N {
                best[lane] = higher(best[lane], found[lane] * per_event[lane]);
                sum[lane] += best[lane];
                let distance = best[lane] - mean[lane];
                mean[lane] += distance * share[lane];
                squares[lane] += counts[lane] * distance * (best[lane] - mean[lane]);
            }
        }
        classes.push(each(|lane| sum[lane] / (GRID as f32 * counts[lane])));
    }

    let mut sum = [0f32; N];
    for (mean, squares) in means.iter().zip(&squares) {
        for lane in 0..N {
            let deviation = over(higher(squares[lane], 0.0), present[lane]).sqrt();
            sum[lane] += higher(mean[lane] - deviation, 0.0);
        }
    }
    let overall = each(|lane| sum[lane] / (GRID as f32 * present[lane].min(1.0)));
    Resampled { overall, classes }
}

/// Fills `most_found` with the most true events that any threshold finds at each step of the grid.
/// Its last row takes the rates beyond the grid.
#[inline(always)]
fn mark_points<const N: usize>(
    curve: &ClassCurve,
    rates: &Rates<N>,
    weights: &[&[u8; N]],
    most_found: &mut [[f32; N]],
) {
    most_found.fill([0.0; N]);
    let [mut found, mut false_detections, mut cross_rate] = [[0f32; N]; 3];
    for same in curve.changes.chunk_by(|a, b| a.1.threshold == b.1.threshold) {
        for (recording, change) in same {
            let (amount, weights) = (change.amount as f32, weights[*recording]);
            match change.counter {
                Counter::Found => add(&mut found, amount, weights),
                Counter::False => add(&mut false_detections, amount, weights),
                Counter::CrossTriggers(other) => {
                    let Some(each) = rates.cross_trigger.get(other as usize) else { continue };
                    for lane in 0..N {
                        cross_rate[lane] += amount * f32::from(weights[lane]) * each[lane];
                    }
                }
            }
        }
        for lane in 0..N {
            let rate = false_detections[lane] * rates.false_detection[lane] + cross_rate[lane];
            let most = &mut most_found[((rate + 0.5) as usize).min(GRID)][lane];
            *most = higher(*most, found[lane]);
        }
    }
}

#[inline(always)]
fn add<const N: usize>(sums: &mut [f32; N], amount: f32, weights: &[u8; N]) {
    for lane in 0..N {
        sums[lane] += amount * f32::from(weights[lane]);
    }
}

#[inline(always)]
fn each<const N: usize>(of_lane: impl FnMut(usize) -> f32) -> [f32; N] {
    std::array::from_fn(of_lane)
}

/// Division that gives 0 where there is nothing to divide by.
#[inline(always)]
fn over(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// One instruction, unlike `f32::max`, which must look for NaN.
#[inline(always)]
fn higher(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
