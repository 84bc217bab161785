//! Batch normalisation, ReLU and max pooling in training, on one row of a channels-last map.
//!
//! Normalisation and ReLU keep or reverse the order of a channel's values, so pooling can come
//! first, and those two then touch a quarter of the map. A row holds a pixel after a pixel, each of
//! as many groups of channels as there are [`Norm`]s.

use multiversion::multiversion;

use super::lanes::{LANES, Lanes, ZERO, lanes, no_loop_vectorisation};
use super::math::larger;

/// A group's output is `(value - mean) * scale + shift`.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Norm {
    pub mean: Lanes,
    pub scale: Lanes,
    pub shift: Lanes,
}

impl Norm {
    #[inline(always)]
    fn apply(&self, value: &Lanes) -> Lanes {
        lanes(|i| (value[i] - self.mean[i]) * self.scale[i] + self.shift[i])
    }
}

/// Two sums for each channel of a group.
pub type Totals = [[f64; LANES]; 2];

/// Adds the row's values, and their squares.
#[multiversion(targets = "simd")]
pub fn add_moments(row: &[Lanes], totals: &mut [Totals]) {
    let (groups, width) = (totals.len(), row.len() / totals.len());
    for (group, [sums, squares]) in totals.iter_mut().enumerate() {
        // Subtracting a typical value first keeps the precision when the mean is far larger than
        // the deviation.
        let (pivot, mut sum, mut square) = (row[width / 2 * groups + group], ZERO, ZERO);
        for pixel in row.chunks_exact(groups) {
            let value = pixel[group];
            let distance = lanes(|i| value[i] - pivot[i]);
            sum = lanes(|i| sum[i] + distance[i]);
            square = lanes(|i| square[i] + distance[i] * distance[i]);
            no_loop_vectorisation();
        }
        let [pivot, sum, square] = std::hint::black_box([pivot, sum, square]);
        for i in 0..LANES {
            let (pivot, sum) = (f64::from(pivot[i]), f64::from(sum[i]));
            sums[i] += sum + width as f64 * pivot;
            squares[i] += f64::from(square[i]) + pivot * (2.0 * sum + width as f64 * pivot);
        }
    }
}

/// The largest value of each 2x2 window, or the smallest where the channel's gain is negative.
#[multiversion(targets = "simd")]
pub fn pool(upper: &[Lanes], lower: &[Lanes], gains: &[Lanes], out: &mut [Lanes]) {
    let groups = gains.len();
    for (group, gain) in gains.iter().enumerate() {
        let sign = lanes(|i| 1_f32.copysign(gain[i]));
        let windows = upper.chunks_exact(2 * groups).zip(lower.chunks_exact(2 * groups));
        for ((upper, lower), out) in windows.zip(out.chunks_exact_mut(groups)) {
            let [a, b, c, d] =
                [upper[group], upper[groups + group], lower[group], lower[groups + group]];
            out[group] = lanes(|i| {
                let sign = sign[i];
                sign * larger(larger(sign * a[i], sign * b[i]), larger(sign * c[i], sign * d[i]))
            });
            no_loop_vectorisation();
        }
    }
}

/// Applies batch normalisation, then ReLU.
#[multiversion(targets = "simd")]
pub fn activate(row: &[Lanes], norms: &[Norm], out: &mut [Lanes]) {
    let groups = norms.len();
    for (group, &norm) in norms.iter().enumerate() {
        for (pixel, out) in row.chunks_exact(groups).zip(out.chunks_exact_mut(groups)) {
            let normalised = norm.apply(&pixel[group]);
            out[group] = lanes(|i| larger(0.0, normalised[i]));
            no_loop_vectorisation();
        }
    }
}

/// The backward pass of [`activate`], with the statistics held constant. `totals` gains the sums of
/// the gradient after the ReLU, and of its products with the centred values.
#[multiversion(targets = "simd")]
pub fn activate_gradient(
    row: &[Lanes],
    norms: &[Norm],
    gradient: &mut [Lanes],
    totals: &mut [Totals],
) {
    let groups = norms.len();
    for (group, (&norm, totals)) in norms.iter().zip(totals).enumerate() {
        let (mut sum, mut product) = (ZERO, ZERO);
        for (pixel, gradient) in row.chunks_exact(groups).zip(gradient.chunks_exact_mut(groups)) {
            let (value, given) = (pixel[group], gradient[group]);
            let normalised = norm.apply(&value);
            let passed = lanes(|i| if normalised[i] > 0.0 { given[i] } else { 0.0 });
            sum = lanes(|i| sum[i] + passed[i]);
            product = lanes(|i| product[i] + passed[i] * (value[i] - norm.mean[i]));
            gradient[group] = lanes(|i| passed[i] * norm.scale[i]);
            no_loop_vectorisation();
        }
        let terms = std::hint::black_box([sum, product]);
        for (total, &term) in totals.as_flattened_mut().iter_mut().zip(terms.as_flattened()) {
            *total += f64::from(term);
        }
    }
}

/// The backward pass of pooling and normalisation, in place. Every value gets the gradient that
/// flows through the batch statistics. The first value in a window of `side` columns that equals
/// the pooled one also gets its gradient. `pooled` and `gradient` are empty for a row that no
/// window covers.
#[multiversion(targets = "simd")]
pub fn unpool(
    row: &mut [Lanes],
    through_statistics: &[Norm],
    side: usize,
    pooled: &[Lanes],
    gradient: &mut [Lanes],
) {
    let groups = through_statistics.len();
    let (covered, rest) = row.split_at_mut(pooled.len() * side);
    // The row comes from memory, so it is read in order.
    let cells = pooled.chunks_exact(groups).zip(gradient.chunks_exact_mut(groups));
    for (window, (pooled, gradient)) in covered.chunks_exact_mut(side * groups).zip(cells) {
        for pixel in window.chunks_exact_mut(groups) {
            let groups = through_statistics.iter().zip(pooled).zip(&mut *gradient);
            for (slot, ((norm, &pooled), gradient)) in pixel.iter_mut().zip(groups) {
                let (value, shared, remaining) = (*slot, norm.apply(slot), *gradient);
                let own = lanes(|i| if value[i] == pooled[i] { remaining[i] } else { 0.0 });
                *slot = lanes(|i| shared[i] + own[i]);
                *gradient = lanes(|i| remaining[i] - own[i]);
                no_loop_vectorisation();
            }
        }
    }
    for (slot, norm) in rest.iter_mut().zip(through_statistics.iter().cycle()) {
        *slot = norm.apply(slot);
        no_loop_vectorisation();
    }
}
