//! The 3x3 convolution of a one-channel image, which is quicker to compute again than to store.
//!
//! `image` starts at the three padded rows that give one row of pixels. Each group of output
//! channels has nine taps.

use multiversion::multiversion;

use super::lanes::{Lanes, lanes, no_loop_vectorisation};

pub type Taps = [Lanes; 9];

/// The nine inputs of each pixel.
#[inline(always)]
fn patches(image: &[f32], width: usize) -> impl Iterator<Item = [&[f32; 3]; 3]> {
    let line = |y: usize| image[y * (width + 2)..][..width + 2].array_windows();
    line(0).zip(line(1)).zip(line(2)).map(|((top, middle), bottom)| [top, middle, bottom])
}

#[multiversion(targets = "simd")]
pub fn convolve(image: &[f32], weights: &[Taps], row: &mut [Lanes]) {
    let (groups, width) = (weights.len(), row.len() / weights.len());
    for (group, &w) in weights.iter().enumerate() {
        for ([&[a, b, c], &[d, e, f], &[g, h, j]], pixel) in
            patches(image, width).zip(row.chunks_exact_mut(groups))
        {
            pixel[group] = lanes(|i| {
                (w[0][i] * a + w[1][i] * b + w[2][i] * c)
                    + (w[3][i] * d + w[4][i] * e + w[5][i] * f)
                    + (w[6][i] * g + w[7][i] * h + w[8][i] * j)
            });
            no_loop_vectorisation();
        }
    }
}

/// Adds to the weights' gradient, given the row's.
#[multiversion(targets = "simd")]
pub fn add_gradient(image: &[f32], row: &[Lanes], totals: &mut [Taps]) {
    let (groups, width) = (totals.len(), row.len() / totals.len());
    for (group, totals) in totals.iter_mut().enumerate() {
        let mut t = *totals;
        for ([&[a, b, c], &[d, e, f], &[g, h, j]], pixel) in
            patches(image, width).zip(row.chunks_exact(groups))
        {
            let gradient = pixel[group];
            let add = |total: Lanes, input: f32| lanes(|i| total[i] + gradient[i] * input);
            t = [
                add(t[0], a),
                add(t[1], b),
                add(t[2], c),
                add(t[3], d),
                add(t[4], e),
                add(t[5], f),
                add(t[6], g),
                add(t[7], h),
                add(t[8], j),
            ];
            no_loop_vectorisation();
        }
        *totals = t;
    }
}
