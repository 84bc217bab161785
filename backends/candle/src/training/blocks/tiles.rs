//! The three products of a 3x3 convolution in training, by Winograd's method, over the tiles of
//! several images at once.

use std::cell::RefCell;

use super::frame::Frame;
use crate::kernels::lanes::{Aligned, LANES, Lanes, ZERO};
use crate::kernels::product::{Gathered, InPlace};
use crate::kernels::runs::offsets;
use crate::kernels::winograd::{self, Exit, POINTS, SIDE};

/// Tiles that are transformed and multiplied at a time.
pub const TILES: usize = 48;

thread_local! {
    static SCRATCH: RefCell<[Aligned; 2]> = RefCell::default();
}

/// A tile's first pixel.
#[derive(Clone, Copy)]
struct Tile {
    image: usize,
    y: usize,
    x: usize,
}

impl Tile {
    fn all(frame: Frame, maps: &[Lanes]) -> Vec<Self> {
        let [down, across] = frame.tiles();
        let mut tiles = Vec::with_capacity(maps.len() / frame.size() * down * across);
        for image in 0..maps.len() / frame.size() {
            for y in (0..frame.height).step_by(SIDE) {
                tiles.extend((0..across).map(|x| Self { image, y, x: x * SIDE }));
            }
        }
        tiles
    }

    /// Where the inputs that it needs begin: one pixel up and to the left.
    fn corner(self, frame: Frame) -> usize {
        self.image * frame.size() + self.y * frame.line() + self.x * frame.groups()
    }

    fn start(self, frame: Frame) -> usize {
        self.corner(frame) + frame.row(0).start
    }
}

/// Transforms the inputs of each tile.
fn enter(tiles: &[Tile], frame: Frame, maps: &[Lanes], points: &mut [Lanes]) {
    for (tile, points) in tiles.iter().zip(points.chunks_mut(POINTS * frame.groups())) {
        winograd::enter(&maps[tile.corner(frame)..], frame.line(), points);
    }
}

/// Where [`enter`] puts the first point of each tile, and of each channel.
fn places(frame: Frame) -> (Vec<usize>, Vec<usize>) {
    let mut channels = offsets(&[frame.groups(), LANES], &[POINTS * LANES, 1]);
    channels.truncate(frame.channels);
    (offsets(&[TILES], &[frame.groups() * POINTS * LANES]), channels)
}

/// For each point, a matrix from the channels of one frame to those of another.
pub struct Filters {
    from: Frame,
    to: Frame,
    points: Aligned,
}

impl Filters {
    pub fn new(from: Frame, to: Frame) -> Self {
        Self { from, to, points: Aligned::default() }
    }

    /// The distance between points. An odd one keeps them apart in the cache.
    fn step(&self) -> usize {
        (self.from.channels * self.to.groups()) | 1
    }

    /// Takes PyTorch's weights. `backwards` makes these the filters of the input's gradient.
    pub fn set(&mut self, weights: &[f32], backwards: bool) {
        let (step, from, to) = (self.step(), self.from.channels, self.to);
        let (points, kernels) = (self.points.reuse(POINTS * step), weights.as_chunks::<9>().0);
        let (from_step, to_step) = if backwards { (to.channels, 1) } else { (1, from) };
        for (channel, group) in
            (0..from).flat_map(|channel| (0..to.groups()).map(move |group| (channel, group)))
        {
            let mut taps = [ZERO; 9];
            for (lane, output) in (group * LANES..to.channels).take(LANES).enumerate() {
                for (taps, &weight) in
                    taps.iter_mut().zip(&kernels[channel * from_step + output * to_step])
                {
                    taps[lane] = weight;
                }
            }
            if backwards {
                taps.reverse();
            }
            winograd::enter_kernels(&taps, &mut points[channel * to.groups() + group..], step);
        }
    }

    /// Convolves whole images, and leaves the border of `out` as it is.
    pub fn convolve(&self, maps: &[Lanes], out: &mut [Lanes]) {
        let (from, to, (starts, channels)) = (self.from, self.to, places(self.from));
        let width = to.groups() * LANES;
        let exit =
            Exit { bias: vec![0.0; width], clip: [f32::NEG_INFINITY, f32::INFINITY], pool: [1, 1] };
        SCRATCH.with_borrow_mut(|[points, products]| {
            let points = points.reuse(TILES * POINTS * from.groups());
            let products = products.reuse(TILES * POINTS * to.groups());
            for tiles in Tile::all(from, maps).chunks(TILES) {
                enter(tiles, from, maps, points);
                for point in 0..POINTS {
                    let data = points[point..].as_flattened();
                    let left = Gathered { data, rows: &starts[..tiles.len()], columns: &channels };
                    let out = products[point * to.groups()..].as_flattened_mut();
                    let filter =
                        InPlace { rows: &self.points[point * self.step()..], groups: to.groups() };
                    filter.multiply(left, out, POINTS * width, false);
                }
                for (tile, products) in tiles.iter().zip(products.chunks(POINTS * to.groups())) {
                    let size = [SIDE.min(to.height - tile.y), SIDE.min(to.width - tile.x)];
                    let image = &mut out[tile.start(to)..];
                    if size == [SIDE; 2] {
                        winograd::leave_whole(products, image, to.line());
                    } else {
                        winograd::leave(products, &exit, image, to.line(), size);
                    }
                }
            }
        });
    }

    /// Takes the gradient of the result of convolving `maps`, and makes these filters the gradient
    /// of the ones that did it or, if `adds`, adds that.
    pub fn gather_gradient(&mut self, maps: &[Lanes], gradient: &[Lanes], adds: bool) {
        let (from, to, step, (starts, channels)) =
            (self.from, self.to, self.step(), places(self.from));
        let (totals, spread_step) = (self.points.reuse(POINTS * step), (TILES * to.groups()) | 1);
        SCRATCH.with_borrow_mut(|[points, spread]| {
            let points = points.reuse(TILES * POINTS * from.groups());
            let spread = spread.reuse(POINTS * spread_step);
            for (index, tiles) in Tile::all(from, maps).chunks(TILES).enumerate() {
                enter(tiles, from, maps, points);
                for (place, tile) in tiles.iter().enumerate() {
                    let out = &mut spread[place * to.groups()..];
                    winograd::enter_gradient(
                        &gradient[tile.start(to)..],
                        [to.line(), to.groups()],
                        out,
                        spread_step,
                    );
                }
                for point in 0..POINTS {
                    let data = points[point..].as_flattened();
                    let left = Gathered { data, rows: &channels, columns: &starts[..tiles.len()] };
                    let out = totals[point * step..].as_flattened_mut();
                    let right =
                        InPlace { rows: &spread[point * spread_step..], groups: to.groups() };
                    right.multiply(left, out, to.groups() * LANES, adds || index > 0);
                }
            }
        });
    }

    /// What these gradients of filters amount to for PyTorch's weights.
    pub fn weight_gradient(&self) -> Vec<f32> {
        let (from, to) = (self.from.channels, self.to);
        let mut kernels = vec![[0.0; 9]; to.channels * from];
        for (channel, group) in
            (0..from).flat_map(|channel| (0..to.groups()).map(move |group| (channel, group)))
        {
            let taps =
                winograd::leave_kernels(&self.points[channel * to.groups() + group..], self.step());
            for (lane, output) in (group * LANES..to.channels).take(LANES).enumerate() {
                kernels[output * from + channel] = taps.each_ref().map(|taps| taps[lane]);
            }
        }
        kernels.into_flattened()
    }
}
