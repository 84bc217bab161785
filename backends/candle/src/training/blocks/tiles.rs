//! The three products of a 3x3 convolution in training, by Winograd's method, over the tiles of
//! several images at once.

use std::cell::RefCell;

use super::layout::MapLayout;
use crate::kernels::lanes::{Aligned, LANES, Lanes, ZERO};
use crate::kernels::product::{Gathered, Unpacked};
use crate::kernels::runs::offsets;
use crate::kernels::winograd::{self, POINTS, SIDE, TileEpilogue};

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
    fn all(layout: MapLayout, maps: &[Lanes]) -> Vec<Self> {
        let [down, across] = layout.tiles();
        let mut tiles = Vec::with_capacity(maps.len() / layout.size() * down * across);
        for image in 0..maps.len() / layout.size() {
            for y in (0..layout.height).step_by(SIDE) {
                tiles.extend((0..across).map(|x| Self { image, y, x: x * SIDE }));
            }
        }
        tiles
    }

    /// Where the inputs that it needs begin: one pixel up and to the left.
    fn corner(self, layout: MapLayout) -> usize {
        self.image * layout.size() + self.y * layout.line() + self.x * layout.groups()
    }

    fn start(self, layout: MapLayout) -> usize {
        self.corner(layout) + layout.row(0).start
    }
}

/// Transforms the inputs of each tile.
fn transform_input(tiles: &[Tile], layout: MapLayout, maps: &[Lanes], points: &mut [Lanes]) {
    for (tile, points) in tiles.iter().zip(points.chunks_mut(POINTS * layout.groups())) {
        winograd::transform_input(&maps[tile.corner(layout)..], layout.line(), points);
    }
}

/// Where [`transform_input`] puts the first point of each tile, and of each channel.
fn places(layout: MapLayout) -> (Vec<usize>, Vec<usize>) {
    let mut channels = offsets(&[layout.groups(), LANES], &[POINTS * LANES, 1]);
    channels.truncate(layout.channels);
    (offsets(&[TILES], &[layout.groups() * POINTS * LANES]), channels)
}

/// For each point, a matrix from the channels of one layout to those of another.
pub struct Filters {
    from: MapLayout,
    to: MapLayout,
    points: Aligned,
}

impl Filters {
    pub fn new(from: MapLayout, to: MapLayout) -> Self {
        Self { from, to, points: Aligned::default() }
    }

    /// The distance between points. It is odd, so that they fall into different cache sets.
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
            winograd::transform_kernels(&taps, &mut points[channel * to.groups() + group..], step);
        }
    }

    /// Convolves whole images, and leaves the border of `out` as it is.
    pub fn convolve(&self, maps: &[Lanes], out: &mut [Lanes]) {
        let (from, to, (starts, channels)) = (self.from, self.to, places(self.from));
        let width = to.groups() * LANES;
        let epilogue = TileEpilogue {
            bias: vec![0.0; width],
            clip: [f32::NEG_INFINITY, f32::INFINITY],
            pool: [1, 1],
        };
        SCRATCH.with_borrow_mut(|[points, products]| {
            let points = points.reuse(TILES * POINTS * from.groups());
            let products = products.reuse(TILES * POINTS * to.groups());
            for tiles in Tile::all(from, maps).chunks(TILES) {
                transform_input(tiles, from, maps, points);
                for point in 0..POINTS {
                    let data = points[point..].as_flattened();
                    let left = Gathered { data, rows: &starts[..tiles.len()], columns: &channels };
                    let out = products[point * to.groups()..].as_flattened_mut();
                    let filter =
                        Unpacked { rows: &self.points[point * self.step()..], groups: to.groups() };
                    filter.multiply(left, out, POINTS * width, false);
                }
                for (tile, products) in tiles.iter().zip(products.chunks(POINTS * to.groups())) {
                    let size = [SIDE.min(to.height - tile.y), SIDE.min(to.width - tile.x)];
                    let image = &mut out[tile.start(to)..];
                    if size == [SIDE; 2] {
                        winograd::transform_whole_output(products, image, to.line());
                    } else {
                        winograd::transform_output(products, &epilogue, image, to.line(), size);
                    }
                }
            }
        });
    }

    /// Stores the gradient of the filters that convolved `maps`, given that of their output. If
    /// `adds`, it is added to the one stored.
    pub fn accumulate_gradient(&mut self, maps: &[Lanes], gradient: &[Lanes], adds: bool) {
        let (from, to, step, (starts, channels)) =
            (self.from, self.to, self.step(), places(self.from));
        let (totals, output_step) = (self.points.reuse(POINTS * step), (TILES * to.groups()) | 1);
        SCRATCH.with_borrow_mut(|[points, outputs]| {
            let points = points.reuse(TILES * POINTS * from.groups());
            let outputs = outputs.reuse(POINTS * output_step);
            for (index, tiles) in Tile::all(from, maps).chunks(TILES).enumerate() {
                transform_input(tiles, from, maps, points);
                for (place, tile) in tiles.iter().enumerate() {
                    let out = &mut outputs[place * to.groups()..];
                    winograd::output_gradient(
                        &gradient[tile.start(to)..],
                        [to.line(), to.groups()],
                        out,
                        output_step,
                    );
                }
                for point in 0..POINTS {
                    let data = points[point..].as_flattened();
                    let left = Gathered { data, rows: &channels, columns: &starts[..tiles.len()] };
                    let out = totals[point * step..].as_flattened_mut();
                    let right =
                        Unpacked { rows: &outputs[point * output_step..], groups: to.groups() };
                    right.multiply(left, out, to.groups() * LANES, adds || index > 0);
                }
            }
        });
    }

    /// Converts the stored gradient from Winograd's points to PyTorch's weights.
    pub fn weight_gradient(&self) -> Vec<f32> {
        let (from, to) = (self.from.channels, self.to);
        let mut kernels = vec![[0.0; 9]; to.channels * from];
        for (channel, group) in
            (0..from).flat_map(|channel| (0..to.groups()).map(move |group| (channel, group)))
        {
            let taps = winograd::kernel_gradient(
                &self.points[channel * to.groups() + group..],
                self.step(),
            );
            for (lane, output) in (group * LANES..to.channels).take(LANES).enumerate() {
                kernels[output * from + channel] = taps.each_ref().map(|taps| taps[lane]);
            }
        }
        kernels.into_flattened()
    }
}
