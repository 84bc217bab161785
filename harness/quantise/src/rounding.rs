//! Rounding a layer's weights so that their errors cancel on inputs like the calibration's.
//!
//! A row's weights are rounded one by one, and each error is made up for by the weights still to
//! come, as in GPTQ (Frantar et al., 2022). The inputs' covariance is taken as a diagonal plus a few
//! dozen sampled directions, so the cost is in proportion to the number of weights.

use chorus_graph::SAFE_INT8_WEIGHT;
use multiversion::multiversion;
use rayon::prelude::*;

use crate::product::Product;
use crate::range::nearest;
use crate::statistics::{Patches, average};

/// The rows that are rounded side by side.
const LANES: usize = 32;
/// Seven bits give the same sums on every processor.
const LIMIT: f32 = SAFE_INT8_WEIGHT as f32;
/// How much the windows' means and the diagonal count in the covariance, beside the sampled patches.
const WEIGHT_OF_MEANS: f32 = 10.0;
const WEIGHT_OF_DIAGONAL: f32 = 0.5;
/// Added to each column's variance, as a share of their mean.
const VARIANCE_FLOOR: f32 = 0.1;

/// A layer's weights in int8, with a row and a step for each output channel.
#[derive(Clone)]
pub struct Rounded {
    pub levels: Vec<i8>,
    pub steps: Vec<f32>,
}

/// The step of a row of weights.
pub fn step_for(row: impl Iterator<Item = f32>) -> f32 {
    row.fold(0.0, |largest: f32, weight| largest.max(weight.abs())) / LIMIT
}

/// `variances` are those of the input's channels, and no row's step is below its `least_steps`.
pub fn round(
    product: &Product,
    rows: &[f32],
    patches: &Patches,
    variances: &[f32],
    least_steps: &[f32],
) -> Rounded {
    let length = product.row_length();
    let steps = rows
        .chunks(length)
        .zip(least_steps)
        .map(|(row, least)| step_for(row.iter().copied()).max(*least));
    let steps: Vec<f32> = steps.collect();
    let directions = directions(patches);
    let variances: Vec<f32> =
        variances.iter().flat_map(|&variance| vec![variance; product.taps()]).collect();
    let mut levels = vec![0; rows.len()];
    let per_group = product.outputs / product.groups;
    levels.par_chunks_mut(per_group * length).enumerate().for_each(|(group, levels)| {
        let first = group * per_group;
        let own: Vec<&[f32]> =
            directions.iter().map(|direction| product.columns_of(first, direction)).collect();
        let feedback = Feedback::new(&own, product.columns_of(first, &variances));
        levels.par_chunks_mut(LANES * length).enumerate().for_each(|(block, levels)| {
            let first = first + block * LANES;
            round_rows(&feedback, &rows[first * length..][..levels.len()], &steps[first..], levels);
        });
    });
    Rounded { levels, steps }
}

/// Vectors whose outer products add up to an estimate of the patches' covariance. The windows' means
/// count again, as an error that a whole window shares does not average out in the pooling.
fn directions(patches: &Patches) -> Vec<Vec<f32>> {
    let centre = average(&patches.means);
    let scaled = |all: &[Vec<f32>], weight: f32| -> Vec<Vec<f32>> {
        let factor = (weight / all.len() as f32).sqrt();
        let centred = |patch: &Vec<f32>| {
            patch.iter().zip(&centre).map(|(value, mean)| (value - mean) * factor).collect()
        };
        all.iter().map(centred).collect()
    };
    [scaled(&patches.means, WEIGHT_OF_MEANS), scaled(&patches.samples, 1.0)].concat()
}

/// How each column's rounding error shows in the sampled directions, and how it answers the errors before it.
struct Feedback {
    /// The columns, with the largest variance first, since the last ones' errors stay as they are.
    order: Vec<usize>,
    rank: usize,
    /// For each column in that order, its part of each direction.
    parts: Vec<f32>,
    /// For each, what to take from its weight for an error of 1 in each direction.
    gains: Vec<f32>,
}

impl Feedback {
    fn new(directions: &[&[f32]], variances: &[f32]) -> Self {
        let mut order: Vec<usize> = (0..variances.len()).collect();
        order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
        let parts = order
            .iter()
            .flat_map(|&column| directions.iter().map(move |direction| direction[column]));
        let parts: Vec<f32> = parts.collect();
        // The diagonal stands for all that the samples miss. A channel that was silent here may not be elsewhere.
        let floor = VARIANCE_FLOOR * variances.iter().sum::<f32>() / variances.len() as f32 + 1e-20;
        let diagonal: Vec<f32> =
            order.iter().map(|&column| WEIGHT_OF_DIAGONAL * (variances[column] + floor)).collect();
        let gains = gains(&parts, &diagonal, directions.len());
        Self { order, rank: directions.len(), parts, gains }
    }
}

/// With `u` for a column's parts and `d` for its diagonal, its gains are `P u / d`, where `P` is the
/// inverse of `I + Σ u uᵀ / d` over that column and the later ones. Sherman and Morrison's formula
/// gives each `P` from the next.
#[multiversion(targets = "simd")]
fn gains(parts: &[f32], diagonal: &[f32], rank: usize) -> Vec<f32> {
    let mut inverse = vec![0.0; rank * rank];
    inverse.iter_mut().step_by(rank + 1).for_each(|one| *one = 1.0);
    let (mut gains, mut image) = (vec![0.0; parts.len()], vec![0.0_f32; rank]);
    for ((gains, parts), diagonal) in
        gains.chunks_mut(rank).zip(parts.chunks(rank)).zip(diagonal).rev()
    {
        image.fill(0.0);
        for (row, part) in inverse.chunks(rank).zip(parts) {
            image.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * part);
        }
        let divisor = diagonal + image.iter().zip(parts).map(|(a, b)| a * b).sum::<f32>().max(0.0);
        gains.iter_mut().zip(&image).for_each(|(gain, value)| *gain = value / divisor);
        for (row, gain) in inverse.chunks_mut(rank).zip(&*gains) {
            row.iter_mut().zip(&image).for_each(|(value, other)| *value -= gain * other);
        }
    }
    gains
}

/// Rounds up to [`LANES`] rows.
#[multiversion(targets = "simd")]
fn round_rows(feedback: &Feedback, rows: &[f32], steps: &[f32], levels: &mut [i8]) {
    let Feedback { order, rank, parts, gains } = feedback;
    let length = order.len();
    let mut errors = vec![[0.0_f32; LANES]; *rank];
    let mut correction = [0.0_f32; LANES];
    let next_gains = gains.chunks(*rank).cycle().skip(1);
    for ((&column, parts), next_gains) in order.iter().zip(parts.chunks(*rank)).zip(next_gains) {
        let mut missed = [0.0_f32; LANES];
        for (lane, (row, step)) in rows.chunks(length).zip(steps).enumerate() {
            let exact = row[column] / step;
            let level = nearest((exact - correction[lane]).clamp(-LIMIT, LIMIT));
            levels[lane * length + column] = level as i8;
            missed[lane] = level - exact;
        }
        let mut next = [0.0_f32; LANES];
        for ((error, part), gain) in errors.iter_mut().zip(parts).zip(next_gains) {
            for lane in 0..LANES {
                error[lane] += part * missed[lane];
                next[lane] += gain * error[lane];
            }
        }
        correction = next;
    }
}

impl Rounded {
    /// What each output channel is, without its bias, for this patch.
    pub fn outputs(&self, product: &Product, patch: &[f32]) -> Vec<f32> {
        let rows = self.levels.chunks(product.row_length()).zip(&self.steps).enumerate();
        rows.map(|(row, (levels, step))| step * dot(levels, product.columns_of(row, patch)))
            .collect()
    }
}

pub fn dot<T: Copy + Into<f32>>(weights: &[T], values: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (weights, values) in weights.chunks(8).zip(values.chunks(8)) {
        for ((sum, &weight), value) in sums.iter_mut().zip(weights).zip(values) {
            *sum += weight.into() * value;
        }
    }
    sums.iter().sum()
}
