//! The inner loops of the matrix product: a tile of the result stays in registers.

use super::vector::{Isa, Vector, Vectorised};

/// The most vectors across a tile. Three of them, times a tile's rows, fill the registers.
pub const MAX_VECTORS: usize = 3;

/// Floats in a cache line.
pub const LINE: usize = 16;

/// Some columns of the result, over some of the depth, for every row.
pub struct Strip<'a> {
    pub left: *const f32,
    pub rows: &'a [usize],
    pub columns: &'a [usize],
    /// For each of `columns`, `width` floats, padded to whole vectors, at every `right_stride`.
    pub right: *const f32,
    pub right_stride: usize,
    pub width: usize,
    /// What the sums start from, padded to whole vectors. `None` continues the sums in `out`.
    pub bias: Option<*const f32>,
    pub clip: Option<[f32; 2]>,
    /// 1, 2 or 4: each run of so many rows gives one row of `out`, its maximum.
    pub pool: usize,
    pub out: *mut f32,
    pub out_stride: usize,
}

/// # Safety
/// `left` is readable at every row offset plus every column offset; `right` and `bias` hold what
/// their comments say; `out` has `width` floats at each of `rows.len() / pool` strides; `pool`
/// divides the rows, and is 1 if `bias` is `None`; `width` is from 1 to `MAX_VECTORS` vectors.
pub unsafe fn compute(isa: Isa, strip: &Strip) {
    // SAFETY: the caller's promise.
    unsafe { isa.run(strip) }
}

impl Vectorised for &Strip<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: as for `compute`. Only the widest vectors come with 32 registers.
        unsafe { if V::LANES == 16 { by_width::<V, 8>(self) } else { by_width::<V, 4>(self) } }
    }
}

#[inline(always)]
unsafe fn by_width<V: Vector, const ROWS: usize>(strip: &Strip) {
    // SAFETY: as for `compute`.
    unsafe {
        match strip.width.div_ceil(V::LANES) {
            1 => tiles::<V, ROWS, 1>(strip),
            2 => tiles::<V, ROWS, 2>(strip),
            _ => tiles::<V, ROWS, MAX_VECTORS>(strip),
        }
    }
}

#[inline(always)]
unsafe fn tiles<V: Vector, const ROWS: usize, const VECTORS: usize>(strip: &Strip) {
    let depth = strip.columns.len();
    for (index, rows) in strip.rows.chunks(ROWS).enumerate() {
        // The first tiles each fetch a part of the next strip's weights, which follow these.
        let ahead =
            strip.right.wrapping_add(depth * (VECTORS * V::LANES + index.min(VECTORS - 1) * LINE));
        // SAFETY: as for `compute`; `pool` divides `ROWS`, so a tile starts on a row of `out`.
        unsafe {
            let out =
                strip.out.add(((index * ROWS) >> strip.pool.trailing_zeros()) * strip.out_stride);
            if rows.len() == 1 {
                tile::<V, 1, VECTORS>(strip, rows, strip.right, out);
            } else {
                tile::<V, ROWS, VECTORS>(strip, rows, ahead, out);
            }
        }
    }
}

/// Every sum adds its terms in the same order whatever the tile, so results do not depend on how
/// the rows are shared among threads.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
unsafe fn tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
    strip: &Strip,
    rows: &[usize],
    ahead: *const f32,
    out: *mut f32,
) {
    let last_count = strip.width - (VECTORS - 1) * V::LANES;
    let count = |v: usize| if v + 1 == VECTORS { last_count } else { V::LANES };
    // SAFETY: as for `compute`. A short tile repeats its last row and does not store the repeats.
    unsafe {
        let mut left = [strip.left; ROWS];
        let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
        for r in 0..ROWS {
            left[r] = strip.left.add(rows[r.min(rows.len() - 1)]);
        }
        if let Some(bias) = strip.bias {
            for v in 0..VECTORS {
                sums[0][v] = V::load(bias.add(v * V::LANES));
            }
            sums = [sums[0]; ROWS];
        } else {
            for r in 0..ROWS {
                for v in 0..VECTORS {
                    sums[r][v] = V::load_first(
                        out.add(r.min(rows.len() - 1) * strip.out_stride + v * V::LANES),
                        count(v),
                    );
                }
            }
        }

        for (k, &column) in strip.columns.iter().enumerate() {
            let mut right = [V::splat(0.0); VECTORS];
            for v in 0..VECTORS {
                right[v] = V::load(strip.right.add(k * strip.right_stride + v * V::LANES));
            }
            if ROWS > 1 && VECTORS > 1 {
                V::prefetch(ahead.wrapping_add(k * LINE));
            }
            for r in 0..ROWS {
                let value = V::splat(*left[r].add(column));
                for v in 0..VECTORS {
                    sums[r][v] = sums[r][v].add_product(value, right[v]);
                }
            }
        }

        for reach in [1, 2] {
            if strip.pool > reach {
                for pair in 0..ROWS / (2 * reach) {
                    let r = pair * 2 * reach;
                    for v in 0..VECTORS {
                        sums[r][v] = sums[r][v].max(sums[r + reach][v]);
                    }
                }
            }
        }
        let mut out = out;
        for r in 0..ROWS {
            if r < rows.len() && r & (strip.pool - 1) == 0 {
                for v in 0..VECTORS {
                    let mut sum = sums[r][v];
                    if let Some([low, high]) = strip.clip {
                        sum = V::splat(high).min(V::splat(low).max(sum));
                    }
                    sum.store_first(out.add(v * V::LANES), count(v));
                }
                out = out.wrapping_add(strip.out_stride);
            }
        }
    }
}
