//! The matrix product behind convolutions, linear layers, attention and recurrent layers.

use std::mem::MaybeUninit;
use std::ops::Range;

use multiversion::multiversion;

use super::lanes::{LANES, Lanes, ZERO};
use super::tile::{self, LINE, MAX_VECTORS, Strip};
use super::vector::Isa;

/// Rows to multiply at a time: with `MAX_DEPTH` columns they stay in the second-level cache.
pub const BLOCK_ROWS: usize = 128;
const MAX_DEPTH: usize = 768;

/// A matrix whose element `(r, c)` is `data[rows[r] + columns[c]]`. That describes any strided
/// view, and also the patches of an image, so that a convolution copies none.
#[derive(Clone, Copy)]
pub struct Gathered<'a> {
    pub data: &'a [f32],
    pub rows: &'a [usize],
    pub columns: &'a [usize],
}

/// The clipping and max pooling that are fused into a product.
#[derive(Debug, Clone, Copy)]
pub struct Epilogue {
    pub clip: Option<[f32; 2]>,
    /// Each run of so many rows gives one row, its maximum. One of [`Epilogue::POOLS`].
    pub pool: usize,
}

impl Epilogue {
    pub const NONE: Self = Self { clip: None, pool: 1 };
    pub const POOLS: [usize; 3] = [1, 2, 4];
}

/// The right side of a product, in the order in which it is read.
pub struct Packed {
    isa: Isa,
    /// From `start`, which is on a cache line: the bias, then each strip.
    data: Vec<f32>,
    start: usize,
    /// Each strip's place in `data`, and the rows and columns that it holds.
    strips: Vec<(usize, Range<usize>, Range<usize>)>,
    depth: usize,
    width: usize,
    epilogue: Epilogue,
}

impl Packed {
    /// `bias` is empty or has a value for each column.
    pub fn new(matrix: Gathered, bias: &[f32], epilogue: Epilogue) -> Self {
        Self::for_isa(Isa::best(), matrix, bias, epilogue)
    }

    fn for_isa(isa: Isa, matrix: Gathered, bias: &[f32], epilogue: Epilogue) -> Self {
        let (depth, width) = (matrix.rows.len(), matrix.columns.len());
        assert!(
            depth > 0
                && width > 0
                && bias.len() <= width
                && Epilogue::POOLS.contains(&epilogue.pool)
        );
        let mut packed =
            Self { isa, data: Vec::new(), start: 0, strips: Vec::new(), depth, width, epilogue };
        let mut data = vec![0.0; (depth + 1) * packed.padded(width) + LINE];
        packed.start = data.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE);
        data[packed.start..][..bias.len()].copy_from_slice(bias);
        let is_row_major = matrix.columns.is_sorted_by(|&left, &right| left + 1 == right);
        packed.strips = packed.lay_out_strips().collect();
        for (at, rows, columns) in packed.strips.iter().cloned() {
            for (line, &row) in
                data[at..].chunks_mut(packed.padded(columns.len())).zip(&matrix.rows[rows])
            {
                let source = &matrix.data[row..];
                if is_row_major {
                    let values = &source[matrix.columns[columns.start]..][..columns.len()];
                    line[..values.len()].copy_from_slice(values);
                    continue;
                }
                line.iter_mut()
                    .zip(&matrix.columns[columns.clone()])
                    .for_each(|(value, &column)| *value = source[column]);
            }
        }
        Self { data, ..packed }
    }

    /// A copy in which each row is multiplied by its own factor. The bias stays as it is.
    pub fn with_scaled_rows(&self, factors: &[f32]) -> Self {
        let mut data: Vec<f32> = Vec::with_capacity(self.data.len());
        let start = data.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE);
        data.resize(start, 0.0);
        data.extend(&self.data[self.start..][..self.padded(self.width)]);
        let mut strips = self.strips.clone();
        for (at, rows, columns) in &mut strips {
            let lines = self.data[*at..].chunks(self.padded(columns.len()));
            *at = data.len();
            for (line, factor) in lines.zip(&factors[rows.clone()]) {
                data.extend(line.iter().map(|value| value * factor));
            }
        }
        Self { data, start, strips, ..*self }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    fn padded(&self, width: usize) -> usize {
        width.next_multiple_of(self.isa.lanes())
    }

    fn lay_out_strips(&self) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
        // A maximum cannot be taken of partial sums.
        let parts = if self.epilogue.pool > 1 { 1 } else { self.depth.div_ceil(MAX_DEPTH) };
        let lanes = self.isa.lanes();
        let (mut at, mut row, mut column) = (self.start + self.padded(self.width), 0, 0);
        std::iter::from_fn(move || {
            if row == self.depth {
                return None;
            }
            let strip = (
                at,
                row..self.depth.min(row + self.depth.div_ceil(parts)),
                column..column + strip_width(self.width - column, lanes),
            );
            at += strip.1.len() * self.padded(strip.2.len());
            (row, column) =
                if strip.2.end == self.width { (strip.1.end, 0) } else { (row, strip.2.end) };
            Some(strip)
        })
    }

    /// Writes `left * self + bias`, a row at every `stride` floats of `out`.
    pub fn multiply(&self, left: Gathered, out: &mut [f32], stride: usize) {
        // SAFETY: `overwrite` stores nothing but numbers.
        self.overwrite(left, unsafe { &mut *(&raw mut *out as *mut [MaybeUninit<f32>]) }, stride);
    }

    /// As [`Packed::multiply`], for memory that holds nothing yet.
    pub fn overwrite(&self, left: Gathered, out: &mut [MaybeUninit<f32>], stride: usize) {
        let pool = self.epilogue.pool;
        assert!(left.columns.len() == self.depth);
        left.check(pool, out.len(), stride, self.width);
        for (at, rows, columns) in self.strips.iter().cloned() {
            let strip = Strip {
                left: left.data.as_ptr(),
                rows: left.rows,
                right: self.data[at..].as_ptr(),
                right_stride: self.padded(columns.len()),
                width: columns.len(),
                bias: (rows.start == 0).then(|| self.data[self.start + columns.start..].as_ptr()),
                clip: self.epilogue.clip.filter(|_| rows.end == self.depth),
                columns: &left.columns[rows],
                pool,
                out: out[columns.start..].as_mut_ptr().cast(),
                out_stride: stride,
            };
            // SAFETY: the assertions bound `left` and `out`, and `data` was laid out by the same strips.
            unsafe { tile::compute(self.isa, &strip) };
        }
    }
}

/// How many of the columns that are left the next strip takes.
fn strip_width(left: usize, lanes: usize) -> usize {
    // Two strips of two vectors are faster than one of three and one of one.
    left.min(lanes * if left.div_ceil(lanes) == 4 { 2 } else { MAX_VECTORS })
}

/// The right side of a product, read without packing. Each row is `groups` whole groups of lanes.
pub struct Unpacked<'a> {
    pub rows: &'a [Lanes],
    pub groups: usize,
}

impl Unpacked<'_> {
    /// Writes `left * self`, a row at every `stride` floats of `out`, or `adds` it.
    pub fn multiply(&self, left: Gathered, out: &mut [f32], stride: usize, adds: bool) {
        let (isa, width, zeros) = (Isa::best(), self.groups * LANES, &[ZERO; MAX_VECTORS]);
        assert!(left.columns.len() * self.groups <= self.rows.len());
        left.check(1, out.len(), stride, width);
        let mut column = 0;
        while column < width {
            let strip = Strip {
                left: left.data.as_ptr(),
                rows: left.rows,
                columns: left.columns,
                right: self.rows.as_flattened()[column..].as_ptr(),
                right_stride: width,
                width: strip_width(width - column, isa.lanes()),
                bias: (!adds).then_some(zeros.as_ptr().cast()),
                clip: None,
                pool: 1,
                out: out[column..].as_mut_ptr(),
                out_stride: stride,
            };
            // SAFETY: the assertions bound all three sides, and a group is whole vectors.
            unsafe { tile::compute(isa, &strip) };
            column += strip.width;
        }
    }
}

impl Gathered<'_> {
    /// Panics unless it lies within its data, and its product's rows fit in `room` floats.
    fn check(&self, pool: usize, room: usize, stride: usize, width: usize) {
        assert!(!self.rows.is_empty() && self.rows.len().is_multiple_of(pool));
        assert!(largest(self.rows).saturating_add(largest(self.columns)) < self.data.len());
        assert!((self.rows.len() / pool - 1).saturating_mul(stride).saturating_add(width) <= room);
    }
}

#[multiversion(targets = "simd")]
fn largest(offsets: &[usize]) -> usize {
    offsets.iter().fold(0, |largest, &offset| largest.max(offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small integers make every order of summing exact.
    #[test]
    fn every_instruction_set_gives_the_exact_product() {
        let data: Vec<f32> =
            (0..100_000_u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 29) as f32 - 3.0).collect();
        let steps = |count: usize, step: usize| (0..count).map(|i| i * step).collect::<Vec<_>>();
        let cases = [
            (1, 5, 1, 1),
            (9, 3, 17, 1),
            (13, 800, 50, 1),
            (17, 1601, 7, 1),
            (12, 9, 64, 4),
            (10, 900, 33, 2),
            (4, 2, 100, 4),
        ];
        for (isa, (height, depth, width, pool)) in
            Isa::available().flat_map(|isa| cases.map(|case| (isa, case)))
        {
            let left =
                Gathered { data: &data, rows: &steps(height, 11), columns: &steps(depth, 3) };
            let right = Gathered {
                data: &data[5..],
                rows: &steps(depth, 1),
                columns: &steps(width, depth),
            };
            let (bias, stride) = (&data[40..40 + width], width + 2);
            let mut out = vec![0.5; height / pool * stride];
            Packed::for_isa(isa, right, bias, Epilogue { clip: Some([-20.0, 400.0]), pool })
                .multiply(left, &mut out, stride);

            let sum = |r: usize, c: usize| {
                bias[c]
                    + (0..depth)
                        .map(|k| data[r * 11 + k * 3] * data[5 + k + c * depth])
                        .sum::<f32>()
            };
            let pooled = |r: usize, c: usize| {
                (0..pool).map(|i| sum(r * pool + i, c)).fold(-20.0, f32::max).min(400.0)
            };
            let expected: Vec<f32> = (0..out.len())
                .map(|i| if i % stride < width { pooled(i / stride, i % stride) } else { 0.5 })
                .collect();
            assert_eq!(out, expected, "{isa:?}, {height} x {depth} x {width}");
        }
    }
}
