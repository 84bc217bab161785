//! Depthwise convolution with the usual kernels, on channels-last images. Several pixels are summed
//! at once, so each input and weight is loaded once for all of them.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::tile::LINE;
use super::vector::{Isa, Vector, Vectorised};
use crate::plan::Window;

/// With a row of the widest kernel and one input, these sums fill the sixteen registers of AVX2.
const PIXELS: usize = 8;

pub struct Depthwise {
    isa: Isa,
    /// Every channel's weight for the first tap, then for the second, and so on.
    weights: Vec<f32>,
    bias: Vec<f32>,
    window: Window,
}

impl Depthwise {
    pub fn suits(window: &Window, channels: usize) -> bool {
        let across = window[1];
        matches!((across.kernel, across.stride, across.dilation), (3 | 5 | 7, 1 | 2, 1))
            && channels >= Isa::best().lanes()
    }

    pub fn new(weights: Vec<f32>, bias: Vec<f32>, window: Window) -> Self {
        assert!(Self::suits(&window, bias.len()));
        assert_eq!(weights.len(), window[0].kernel * window[1].kernel * bias.len());
        Self { isa: Isa::best(), weights, bias, window }
    }

    /// Writes all of row `y` of the output of one image, which has `[height, width]` pixels.
    pub fn row(&self, image: &[f32], size: [usize; 2], y: usize, out: &mut [MaybeUninit<f32>]) {
        let ([height, width], channels) = (size, self.bias.len());
        assert_eq!(image.len(), height * width * channels);
        assert_eq!(out.len(), self.window[1].places(width) * channels);
        let (top, kernel_rows) = self.window[0].inside(y, height);
        let row = Row { layer: self, image, width, top, kernel_rows, out };
        // SAFETY: the assertions here and in `new` are what `Row` asks for.
        unsafe { self.isa.run(row) }
    }
}

/// `image` and `out` are whole, and the `kernel_rows` from `top` down lie inside the image.
struct Row<'a> {
    layer: &'a Depthwise,
    image: &'a [f32],
    width: usize,
    top: usize,
    kernel_rows: Range<usize>,
    out: &'a mut [MaybeUninit<f32>],
}

impl Vectorised for Row<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector>(mut self) {
        let across = self.layer.window[1];
        // SAFETY: `suits` allows only these.
        unsafe {
            match (across.kernel, across.stride) {
                (3, 1) => self.blocks::<V, 3, 1>(),
                (3, _) => self.blocks::<V, 3, 2>(),
                (5, 1) => self.blocks::<V, 5, 1>(),
                (5, _) => self.blocks::<V, 5, 2>(),
                (_, 1) => self.blocks::<V, 7, 1>(),
                (_, _) => self.blocks::<V, 7, 2>(),
            }
        }
    }
}

/// Repeats its body for each column that a block can read, with the column as a constant, so that
/// the sums stay in registers.
macro_rules! for_each_column {
    ($column:ident => $body:block) => {
        for_each_column!($column, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20)
    };
    ($column:ident, $body:block, $($value:literal)*) => {{
        $({ let $column: usize = $value; $body })*
    }};
}

impl Row<'_> {
    #[inline(always)]
    unsafe fn blocks<V: Vector, const KERNEL: usize, const STRIDE: usize>(&mut self) {
        let (before, channels) = (self.layer.window[1].before, self.layer.bias.len());
        let columns = (PIXELS - 1) * STRIDE + KERNEL;
        for x in (0..self.out.len() / channels).step_by(PIXELS) {
            let inside =
                before.saturating_sub(x * STRIDE)..(before + self.width).saturating_sub(x * STRIDE);
            // SAFETY: `inside` leaves out the padding.
            unsafe {
                if inside.start == 0 && inside.end >= columns {
                    // With a constant range, the tests of each column compile to nothing.
                    self.block::<V, KERNEL, STRIDE>(x, 0..usize::MAX);
                } else {
                    self.block::<V, KERNEL, STRIDE>(x, inside);
                }
            }
        }
    }

    /// The pixels from `x` on. Of the columns that they read, those `inside` are in the image.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    unsafe fn block<V: Vector, const KERNEL: usize, const STRIDE: usize>(
        &mut self,
        x: usize,
        inside: Range<usize>,
    ) {
        let Depthwise { weights, bias, window: [down, across], .. } = self.layer;
        let (channels, columns) = (bias.len(), (PIXELS - 1) * STRIDE + KERNEL);
        let (line, pixels) = (self.width * channels, self.out.len() / channels - x);
        // This may point into the padding, which is never read.
        let corner = (self.image.as_ptr().wrapping_add(self.top * line + x * STRIDE * channels))
            .wrapping_sub(across.before * channels);
        for first in (0..channels).step_by(V::LANES) {
            // The last vector overlaps the one before, and writes the same values again.
            let first = first.min(channels - V::LANES);
            // SAFETY: each vector lies within one pixel, tap or bias.
            unsafe {
                let mut sums = [V::load(bias.as_ptr().add(first)); PIXELS];
                let mut inputs = corner.wrapping_add(first);
                for row in self.kernel_rows.clone() {
                    let mut taps = [V::splat(0.0); KERNEL];
                    for k in 0..KERNEL {
                        taps[k] =
                            V::load(weights.as_ptr().add((row * KERNEL + k) * channels + first));
                    }
                    if row + down.stride >= down.kernel {
                        // The blocks above have not read this row. Steps across channels defeat the
                        // processor's own prefetching, so each fetches a part of the next block.
                        let next = (row - self.kernel_rows.start) * down.dilation * line
                            + (columns * channels + first * PIXELS * STRIDE);
                        for part in (0..PIXELS * STRIDE * V::LANES).step_by(LINE) {
                            V::prefetch(corner.wrapping_add(next + part));
                        }
                    }
                    for_each_column!(column => {
                        if column < columns && inside.contains(&column) {
                            let input = V::load(inputs.wrapping_add(column * channels));
                            for p in 0..PIXELS {
                                let k = column.wrapping_sub(p * STRIDE);
                                if k < KERNEL {
                                    sums[p] = sums[p].add_product(input, taps[k]);
                                }
                            }
                        }
                    });
                    inputs = inputs.wrapping_add(down.dilation * line);
                }
                let out = self.out.as_mut_ptr().add(x * channels + first).cast::<f32>();
                for part in (0..PIXELS * V::LANES).step_by(LINE) {
                    let next = (x + PIXELS) * channels + first * PIXELS + part;
                    V::prefetch(self.out.as_ptr().wrapping_add(next).cast());
                }
                for p in 0..PIXELS {
                    if p < pixels {
                        sums[p].store_first(out.add(p * channels), V::LANES);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::slide::{self, Filter};
    use crate::plan::WindowAxis;

    /// Small integers make every order of summing exact.
    #[test]
    fn every_instruction_set_matches_the_general_window() {
        let data: Vec<f32> =
            (0..9000_u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 29) as f32 - 3.0).collect();
        let shapes = [[1, 7, 16], [5, 9, 19], [4, 37, 40], [9, 24, 33]];
        let kernels = [3, 5, 7].into_iter().flat_map(|kernel| [(kernel, 1), (kernel, 2)]);
        for ((kernel, stride), shape) in kernels.flat_map(|kernel| shapes.map(|s| (kernel, s))) {
            let [height, width, channels] = shape;
            let image = &data[..height * width * channels];
            let weights = data[7..][..3 * kernel * channels].to_vec();
            let bias = data[3..][..channels].to_vec();
            let filter = Filter::Weighted { weights: weights.clone(), bias: bias.clone() };
            for (before, after) in [(0, 0), (kernel / 2, kernel / 2), (0, 1), (11, 20)] {
                let down = WindowAxis { kernel: 3, stride, dilation: 2, before: 2, after: 6 };
                let window = [down, WindowAxis { kernel, stride, dilation: 1, before, after }];
                let mut layer = Depthwise::new(weights.clone(), bias.clone(), window);
                for y in 0..down.places(height) {
                    let mut expected = vec![0.0; window[1].places(width) * channels];
                    slide::row(&filter, &window, image, shape, y, &mut expected);
                    for isa in Isa::available() {
                        layer.isa = isa;
                        let mut out = vec![MaybeUninit::new(f32::NAN); expected.len()];
                        layer.row(image, [height, width], y, &mut out);
                        // SAFETY: every value started as NaN.
                        let out = unsafe { out.assume_init_ref() };
                        assert_eq!(out, expected, "{isa:?}, {shape:?}, {window:?}");
                    }
                }
            }
        }
    }
}
