//! Eight complex FFTs side by side, one in each vector lane, of which only some bins are wanted.
//!
//! The points are dealt into blocks that fit the nearest cache. Each block gets a radix-4 transform,
//! and a bin is summed from the blocks only when it is asked for.

use std::f64::consts::TAU;
use std::ops::{Add, Mul, Sub};

/// The real numbers in one [`Points`].
pub const LANES: usize = 16;
const HALF: usize = LANES / 2;
const MAX_BLOCK: usize = 256;

/// One point of each transform.
#[derive(Clone, Copy)]
pub struct Points {
    re: [f64; HALF],
    im: [f64; HALF],
}

/// `array::from_fn` is not always inlined, and then misses the caller's vector instructions.
#[inline(always)]
fn each_lane(value: impl Fn(usize) -> f64) -> [f64; HALF] {
    [value(0), value(1), value(2), value(3), value(4), value(5), value(6), value(7)]
}

impl Points {
    /// The first half of the lanes become real parts, and the second half imaginary ones.
    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> f64) -> Self {
        Self { re: each_lane(&value), im: each_lane(|lane| value(HALF + lane)) }
    }

    /// The lanes as [`from_fn`](Self::from_fn) takes them.
    #[inline(always)]
    pub fn narrowed(self) -> [f32; LANES] {
        let mut lanes = [0.0; LANES];
        for lane in 0..HALF {
            (lanes[lane], lanes[HALF + lane]) = (self.re[lane] as f32, self.im[lane] as f32);
        }
        lanes
    }

    #[inline(always)]
    pub fn plus_i_times(self, other: Self) -> Self {
        Self {
            re: each_lane(|lane| self.re[lane] - other.im[lane]),
            im: each_lane(|lane| self.im[lane] + other.re[lane]),
        }
    }

    #[inline(always)]
    fn minus_i_times(self, other: Self) -> Self {
        Self {
            re: each_lane(|lane| self.re[lane] + other.im[lane]),
            im: each_lane(|lane| self.im[lane] - other.re[lane]),
        }
    }

    /// Times `exp(-iθ)`, given the sine and cosine of θ.
    #[inline(always)]
    fn turned(self, (sine, cosine): (f64, f64)) -> Self {
        (self * cosine).minus_i_times(self * sine)
    }
}

impl Add for Points {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            re: each_lane(|lane| self.re[lane] + other.re[lane]),
            im: each_lane(|lane| self.im[lane] + other.im[lane]),
        }
    }
}

impl Sub for Points {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self {
            re: each_lane(|lane| self.re[lane] - other.re[lane]),
            im: each_lane(|lane| self.im[lane] - other.im[lane]),
        }
    }
}

impl Mul<f64> for Points {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self {
            re: each_lane(|lane| self.re[lane] * factor),
            im: each_lane(|lane| self.im[lane] * factor),
        }
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Part([f64; HALF]);

/// All points of the transforms. With real and imaginary parts side by side, the compiler would mix
/// them in one vector, and spend its time on shuffles.
pub struct Buffer {
    re: Vec<Part>,
    im: Vec<Part>,
}

impl Buffer {
    #[inline(always)]
    fn get(&self, place: usize) -> Points {
        Points { re: self.re[place].0, im: self.im[place].0 }
    }

    #[inline(always)]
    fn set(&mut self, place: usize, points: Points) {
        self.re[place] = Part(points.re);
        self.im[place] = Part(points.im);
    }

    /// Joins the point at `place` with three more, `quarter` apart, which are turned already.
    #[inline(always)]
    fn butterfly(&mut self, place: usize, quarter: usize, [b, c, d]: [Points; 3]) {
        let a = self.get(place);
        self.set(place, (a + c) + (b + d));
        self.set(place + quarter, (a - c).minus_i_times(b - d));
        self.set(place + 2 * quarter, (a + c) - (b + d));
        self.set(place + 3 * quarter, (a - c).plus_i_times(b - d));
    }
}

pub struct Fft {
    /// A power of 4 that divides the length.
    block: usize,
    /// The sine and cosine of `2πj / length`.
    turns: Vec<(f64, f64)>,
    /// Where each point of the input belongs.
    places: Vec<usize>,
}

impl Fft {
    pub fn new(length: usize) -> Self {
        let digits = length.trailing_zeros().min(MAX_BLOCK.ilog2()) / 2;
        let (block, blocks) = (1 << (2 * digits), length >> (2 * digits));
        let reversed = |index: usize| {
            (0..digits).fold(0, |so_far, digit| 4 * so_far + (index >> (2 * digit)) % 4)
        };
        Self {
            block,
            turns: (0..length).map(|j| (TAU * j as f64 / length as f64).sin_cos()).collect(),
            places: (0..length).map(|j| j % blocks * block + reversed(j / blocks)).collect(),
        }
    }

    pub fn buffer(&self) -> Buffer {
        let zeros = vec![Part([0.0; HALF]); self.places.len()];
        Buffer { re: zeros.clone(), im: zeros }
    }

    #[inline(always)]
    pub fn set_input(&self, buffer: &mut Buffer, index: usize, points: Points) {
        buffer.set(self.places[index], points);
    }

    /// Readies the inputs for [`bin`](Self::bin).
    #[inline(always)]
    pub fn transform_blocks(&self, buffer: &mut Buffer) {
        for block in (0..self.places.len()).step_by(self.block) {
            let mut quarter = 1;
            while quarter < self.block {
                let step = self.turns.len() / (4 * quarter);
                for group in (block..block + self.block).step_by(4 * quarter) {
                    for j in 0..quarter {
                        let place = group + j;
                        let b = buffer.get(place + quarter).turned(self.turns[j * step]);
                        let c = buffer.get(place + 2 * quarter).turned(self.turns[2 * j * step]);
                        let d = buffer.get(place + 3 * quarter).turned(self.turns[3 * j * step]);
                        buffer.butterfly(place, quarter, [b, c, d]);
                    }
                }
                quarter *= 4;
            }
        }
    }

    #[inline(always)]
    pub fn bin(&self, buffer: &Buffer, bin: usize) -> Points {
        let (length, mut place) = (self.turns.len(), bin & (self.block - 1));
        let (mut sum, mut turn) = (buffer.get(place), 0);
        while place + self.block < length {
            place += self.block;
            turn = if turn + bin < length { turn + bin } else { turn + bin - length };
            sum = sum + buffer.get(place).turned(self.turns[turn]);
        }
        sum
    }
}
