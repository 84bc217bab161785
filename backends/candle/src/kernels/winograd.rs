//! Winograd's minimal filtering F(4x4, 3x3): 36 products give a tile of 16 outputs, in place of 144.
//!
//! The points are 0, ±`A`, ±`B` and infinity. They round less than the usual ±1 and ±2.

use std::array::from_fn;
use std::mem::MaybeUninit;

use multiversion::multiversion;

use super::lanes::{LANES, Lanes, ZERO, no_loop_vectorisation};
use super::math::larger;

const A: f32 = 0.625;
const B: f32 = 1.5;

/// Outputs along each side of a tile.
pub const SIDE: usize = 4;
/// Values in a transformed tile.
pub const POINTS: usize = 36;

/// Applies a transform down the columns, then along the rows.
#[inline(always)]
fn both_ways<const FROM: usize, const TO: usize>(
    read: impl Fn(usize, usize) -> f32,
    transform: impl Fn([f32; FROM]) -> [f32; TO],
) -> [[f32; TO]; TO] {
    let columns: [[f32; TO]; FROM] = from_fn(|x| transform(from_fn(|y| read(y, x))));
    from_fn(|y| transform(from_fn(|x| columns[x][y])))
}

/// Takes a row-major 3x3 kernel.
pub fn kernel_points(kernel: &[f32]) -> [[f32; 6]; 6] {
    both_ways(|y, x| kernel[3 * y + x], kernel_to_points)
}

/// The weights of the points at zero, ±`A` and ±`B`.
const SHARES: [f32; 3] =
    [1.0 / (A * A * B * B), 0.5 / (A * A * (A * A - B * B)), 0.5 / (B * B * (B * B - A * A))];

#[inline(always)]
fn kernel_to_points([g0, g1, g2]: [f32; 3]) -> [f32; 6] {
    let [first, a, minus_a, b, minus_b, _] = evaluate([g0, g1, g2, 0.0]);
    [SHARES[0] * first, SHARES[1] * a, SHARES[1] * minus_a, SHARES[2] * b, SHARES[2] * minus_b, g2]
}

/// The transpose of [`kernel_to_points`].
#[inline(always)]
fn kernel_from_points([m0, m1, m2, m3, m4, m5]: [f32; 6]) -> [f32; 3] {
    let [zero, a, b] = SHARES;
    let [g0, g1, g2, _] = from_points([zero * m0, a * m1, a * m2, b * m3, b * m4, 0.0]);
    [g0, g1, g2 + m5]
}

/// A cubic's values at the points: the transpose of [`from_points`].
#[inline(always)]
fn evaluate([y0, y1, y2, y3]: [f32; SIDE]) -> [f32; 6] {
    let (even_a, odd_a) = (y0 + A * A * y2, A * y1 + A * A * A * y3);
    let (even_b, odd_b) = (y0 + B * B * y2, B * y1 + B * B * B * y3);
    [y0, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, y3]
}

#[inline(always)]
fn to_points([d0, d1, d2, d3, d4, d5]: [f32; 6]) -> [f32; 6] {
    let (even_a, odd_a) = (d4 - B * B * d2, A * (d3 - B * B * d1));
    let (even_b, odd_b) = (d4 - A * A * d2, B * (d3 - A * A * d1));
    let (first, last) = (even_a - A * A * (d2 - B * B * d0), d5 - B * B * d3 - A * odd_a);
    [first, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, last]
}

#[inline(always)]
fn from_points([m0, m1, m2, m3, m4, m5]: [f32; 6]) -> [f32; SIDE] {
    let (even_a, odd_a, even_b, odd_b) = (m1 + m2, m1 - m2, m3 + m4, m3 - m4);
    [
        m0 + even_a + even_b,
        A * odd_a + B * odd_b,
        A * A * even_a + B * B * even_b,
        A * A * A * odd_a + B * B * B * odd_b + m5,
    ]
}

/// Transforms every lane of the inputs that lie `step` apart.
#[inline(always)]
fn by_lane<const FROM: usize, const TO: usize>(
    values: &[Lanes],
    step: usize,
    transform: impl Fn([f32; FROM]) -> [f32; TO],
) -> [Lanes; TO] {
    let (mut inputs, mut outputs) = ([&ZERO; FROM], [ZERO; TO]);
    for (index, input) in inputs.iter_mut().enumerate() {
        *input = &values[index * step];
    }
    for lane in 0..LANES {
        let mut given = [0.0; FROM];
        for (given, input) in given.iter_mut().zip(inputs) {
            *given = input[lane];
        }
        for (output, value) in outputs.iter_mut().zip(transform(given)) {
            output[lane] = value;
        }
    }
    outputs
}

/// Transforms one square into another. Each comes with the distances between its rows and its columns.
#[inline(always)]
fn square<const FROM: usize, const TO: usize>(
    values: &[Lanes],
    [line, pixel]: [usize; 2],
    transform: impl Fn([f32; FROM]) -> [f32; TO] + Copy,
    out: &mut [Lanes],
    [out_line, out_pixel]: [usize; 2],
) {
    // Clearing these first would take a tenth of the time.
    let mut columns = CacheAligned(MaybeUninit::<[[Lanes; TO]; FROM]>::uninit());
    let first = columns.0.as_mut_ptr().cast::<[Lanes; TO]>();
    for x in 0..FROM {
        // SAFETY: there are `FROM` columns.
        unsafe { first.add(x).write(by_lane(&values[x * pixel..], line, transform)) };
    }
    // SAFETY: every column has been written.
    let columns = unsafe { columns.0.assume_init_ref() }.as_flattened();
    for y in 0..TO {
        for (x, &value) in by_lane(&columns[y..], TO, transform).iter().enumerate() {
            out[y * out_line + x * out_pixel] = value;
        }
    }
}

/// Starts on a cache line, so that no vector in it straddles two.
#[repr(align(64))]
struct CacheAligned<T>(T);

/// Transforms a group of row-major 3x3 kernels into points that lie `step` apart.
#[multiversion(targets = "simd")]
pub fn transform_kernels(taps: &[Lanes; 9], points: &mut [Lanes], step: usize) {
    square(taps, [3, 1], kernel_to_points, points, [6 * step, step]);
}

/// The backward pass of [`transform_kernels`].
#[multiversion(targets = "simd")]
pub fn kernel_gradient(points: &[Lanes], step: usize) -> [Lanes; 9] {
    let mut taps = [ZERO; 9];
    square(points, [6 * step, step], kernel_from_points, &mut taps, [3, 1]);
    taps
}

/// The backward pass of the output transform, for a tile whose rows and pixels lie `steps` apart.
/// It writes a pixel at every `step` of `points`.
#[multiversion(targets = "simd")]
pub fn output_gradient(image: &[Lanes], steps: [usize; 2], points: &mut [Lanes], step: usize) {
    for group in 0..steps[1] {
        square(&image[group..], steps, evaluate, &mut points[group..], [6 * step, step]);
    }
}

/// Transforms the 6x6 pixels at the start of `image`, whose rows lie `line` apart. `points` gets
/// `POINTS` values for each group of channels.
#[multiversion(targets = "simd")]
pub fn transform_input(image: &[Lanes], line: usize, points: &mut [Lanes]) {
    let pixel = points.len() / POINTS;
    for (group, points) in points.chunks_exact_mut(POINTS).enumerate() {
        square(&image[group..], [line, pixel], to_points, points, [6, 1]);
    }
}

/// As [`transform_output`], for a whole tile, with no bias, clipping or pooling.
#[multiversion(targets = "simd")]
pub fn transform_whole_output(products: &[Lanes], image: &mut [Lanes], line: usize) {
    let pixel = products.len() / POINTS;
    for group in 0..pixel {
        square(
            &products[group..],
            [6 * pixel, pixel],
            from_points,
            &mut image[group..],
            [line, pixel],
        );
    }
}

/// The bias, clipping and max pooling that are fused into the output transform.
pub struct TileEpilogue {
    pub bias: Vec<f32>,
    pub clip: [f32; 2],
    /// The rows and columns that share a maximum. Both divide [`SIDE`].
    pub pool: [usize; 2],
}

/// Turns the products, a pixel for each point, into the `size` rows and columns at the start of
/// `image`, whose rows lie `line` apart.
#[multiversion(targets = "simd")]
pub fn transform_output(
    products: &[Lanes],
    epilogue: &TileEpilogue,
    image: &mut [Lanes],
    line: usize,
    size: [usize; 2],
) {
    let (pixel, [tall, wide], [low, high]) =
        (products.len() / POINTS, epilogue.pool, epilogue.clip);
    let sums = &mut CacheAligned([[ZERO; SIDE]; SIDE]).0;
    for (group, bias) in epilogue.bias.as_chunks::<LANES>().0.iter().enumerate() {
        square(
            &products[group..],
            [6 * pixel, pixel],
            from_points,
            sums.as_flattened_mut(),
            [SIDE, 1],
        );
        let mut store = |y: usize, x: usize, sum: Lanes| {
            image[y * line + x * pixel + group] = from_fn(|lane| {
                let floored = larger(low, sum[lane] + bias[lane]);
                if high < floored { high } else { floored }
            });
        };
        // Maxima are taken in registers. In place, they compile to masked stores, which are slow.
        match (epilogue.pool, size) {
            ([2, 2], [2, 2]) => {
                for (y, x) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                    let pair = |row: &[Lanes; SIDE]| maxima(row[2 * x], row[2 * x + 1]);
                    store(y, x, maxima(pair(&sums[2 * y]), pair(&sums[2 * y + 1])));
                }
            }
            ([1, 1], _) => {
                for (y, row) in sums[..size[0]].iter().enumerate() {
                    for (x, &sum) in row[..size[1]].iter().enumerate() {
                        store(y, x, sum);
                    }
                }
            }
            _ => {
                for y in 0..size[0] {
                    for x in 0..size[1] {
                        let mut largest = sums[y * tall][x * wide];
                        for row in &sums[y * tall..][..tall] {
                            for &sum in &row[x * wide..][..wide] {
                                largest = maxima(largest, sum);
                                no_loop_vectorisation();
                            }
                        }
                        store(y, x, largest);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn maxima(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| larger(a[lane], b[lane]))
}
