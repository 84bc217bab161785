//! One block: a 3x3 convolution, batch normalisation, ReLU and perhaps 2x2 max pooling.
//!
//! It keeps its maps from step to step, and each gradient overwrites the map that it belongs to.

use rayon::prelude::*;

use super::frame::Frame;
use super::statistics::{Statistics, combine};
use super::tiles::{Filters, TILES};
use crate::kernels::lanes::{Aligned, LANES, Lanes, grouped};
use crate::kernels::norm::{self, Norm, Totals};
use crate::kernels::stem::{self, Taps};

/// The weights' gradient is summed in parts whose number follows the sizes, never the threads.
const MAX_PARTS: usize = 16;
/// Fewer tiles do not repay the memory of a part's own sums.
const PART_TILES: usize = 192;

/// What a block convolves.
pub enum Source<'a> {
    /// One-channel images, each with a border of zeros.
    Plain(&'a [f32]),
    Maps(&'a mut [Lanes]),
}

pub struct Block {
    pub from: Frame,
    /// The convolution's result.
    sums_frame: Frame,
    pub to: Frame,
    batch: usize,
    /// The side of the pooling window: 1 or 2.
    side: usize,
    /// Empty for a plain source.
    sums: Aligned,
    /// The sum that each window picked.
    picked: Aligned,
    pub output: Aligned,
    weights: Vec<f32>,
    filters: [Filters; 2],
    /// Each part's gradient of the filters.
    parts: Vec<Filters>,
    statistics: Statistics,
}

impl Block {
    pub fn new(batch: usize, from: Frame, to: Frame, side: usize) -> Self {
        let sums_frame = Frame { channels: to.channels, ..from };
        let parts =
            (batch * from.tiles()[0] * from.tiles()[1] / PART_TILES).clamp(1, MAX_PARTS.min(batch));
        let part_images = batch.div_ceil(1 << parts.ilog2());
        Self {
            from,
            sums_frame,
            to,
            batch,
            side,
            sums: Aligned::default(),
            picked: Aligned::zeros(batch * to.size()),
            output: Aligned::zeros(batch * to.size()),
            weights: Vec::new(),
            filters: [Filters::new(from, sums_frame), Filters::new(sums_frame, from)],
            parts: (0..batch.div_ceil(part_images))
                .map(|_| Filters::new(from, sums_frame))
                .collect(),
            statistics: Statistics::default(),
        }
    }

    /// Enough images to fill the products, and so few that their maps stay in cache.
    fn images_at_a_time(&self) -> usize {
        TILES.div_ceil(self.from.tiles()[0] * self.from.tiles()[1])
    }

    fn plain_size(&self) -> usize {
        (self.from.height + 2) * (self.from.width + 2)
    }

    fn taps(&self) -> Vec<Taps> {
        let tap = |tap: usize| {
            grouped(&self.weights.iter().copied().skip(tap).step_by(9).collect::<Vec<_>>())
        };
        let taps: [_; 9] = std::array::from_fn(tap);
        (0..self.to.groups()).map(|group| taps.each_ref().map(|tap| tap[group])).collect()
    }

    /// If `observes`, it normalises by the batch's own statistics, and gives them.
    pub fn forward(
        &mut self,
        source: Source,
        weights: Vec<f32>,
        statistics: Statistics,
        observes: bool,
    ) -> Option<[Vec<f32>; 2]> {
        (self.weights, self.statistics) = (weights, statistics);
        let pooling = Pooling { to: self.to, side: self.side, gains: self.statistics.gains() };
        let moments = match source {
            Source::Plain(images) => self.pick_from_plain(images, &pooling),
            Source::Maps(maps) => self.pick_from_maps(maps, &pooling),
        };
        let count = (self.batch * self.from.height * self.from.width) as f64;
        let observed =
            observes.then(|| self.statistics.observe(&combine(&moments, self.to.channels), count));
        let (to, norms) = (self.to, self.statistics.norms());
        let images = self.picked.par_chunks(to.size()).zip(self.output.par_chunks_mut(to.size()));
        images.for_each(|(picked, output)| {
            to.rows(1)
                .for_each(|row| norm::activate(&picked[row.clone()], &norms, &mut output[row]));
        });
        observed
    }

    fn pick_from_plain(&mut self, images: &[f32], pooling: &Pooling) -> Vec<Vec<Totals>> {
        let (taps, frame, images) =
            (self.taps(), self.sums_frame, images.par_chunks(self.plain_size()));
        let each = images.zip(self.picked.par_chunks_mut(self.to.size())).map(|(image, picked)| {
            let (mut totals, length) = (no_totals(frame), frame.row(0).len());
            let mut pair = Aligned::zeros(2 * length);
            for y in 0..frame.height {
                let (even, odd) = pair.split_at_mut(length);
                let (row, above) = if y % 2 == 0 { (even, odd) } else { (odd, even) };
                stem::convolve(&image[y * (frame.width + 2)..], &taps, row);
                pooling.pick(y, [above, row], picked, &mut totals);
            }
            totals
        });
        each.collect()
    }

    fn pick_from_maps(&mut self, maps: &[Lanes], pooling: &Pooling) -> Vec<Vec<Totals>> {
        let (frame, to, images) = (self.sums_frame, self.to, self.images_at_a_time());
        self.filters[0].set(&self.weights, false);
        let sums = self.sums.reuse(self.batch * frame.size()).par_chunks_mut(images * frame.size());
        let shares = (
            maps.par_chunks(images * self.from.size()),
            sums,
            self.picked.par_chunks_mut(images * to.size()),
        );
        let each = shares.into_par_iter().map(|(maps, sums, picked)| {
            self.filters[0].convolve(maps, sums);
            let mut totals = no_totals(frame);
            for (sums, picked) in sums.chunks(frame.size()).zip(picked.chunks_mut(to.size())) {
                for y in 0..frame.height {
                    let rows = [y.saturating_sub(1), y].map(|y| &sums[frame.row(y)]);
                    pooling.pick(y, rows, picked, &mut totals);
                }
            }
            totals
        });
        each.collect()
    }

    /// Takes the gradient in `output`, and gives those of the weights, the bias, the gain and the
    /// shift. If `passes_on`, the source's maps become their gradient.
    pub fn backward(&mut self, source: Source, passes_on: bool) -> [Vec<f32>; 4] {
        let (to, norms) = (self.to, self.statistics.norms());
        let images = self.picked.par_chunks(to.size()).zip(self.output.par_chunks_mut(to.size()));
        let totals = images.map(|(picked, gradient)| {
            let mut totals = no_totals(to);
            to.rows(1).for_each(|row| {
                norm::gate(&picked[row.clone()], &norms, &mut gradient[row], &mut totals)
            });
            totals
        });
        let totals = combine(&totals.collect::<Vec<_>>(), to.channels);
        let unpooling = Unpooling { to, side: self.side, slopes: self.statistics.slopes(&totals) };
        let parts = match source {
            Source::Plain(images) => self.back_to_plain(images, &unpooling),
            Source::Maps(maps) => self.back_to_maps(maps, &unpooling, passes_on),
        };
        let weights = parts.into_iter().reduce(|mut sum, part| {
            sum.iter_mut().zip(part).for_each(|(sum, term)| *sum += term);
            sum
        });
        let [bias, gain, shift] = self.statistics.gradients(&totals);
        [weights.unwrap_or_default(), bias, gain, shift]
    }

    fn back_to_plain(&mut self, images: &[f32], unpooling: &Unpooling) -> Vec<Vec<f32>> {
        let (taps, frame, size) = (self.taps(), self.sums_frame, self.to.size());
        let shares = (
            images.par_chunks(self.plain_size()),
            self.picked.par_chunks(size),
            self.output.par_chunks_mut(size),
        );
        let each = shares.into_par_iter().map(|(image, picked, gradient)| {
            let mut totals = vec![Taps::default(); taps.len()];
            let mut row = Aligned::zeros(frame.row(0).len());
            for y in 0..frame.height {
                let image = &image[y * (frame.width + 2)..];
                stem::convolve(image, &taps, &mut row);
                unpooling.spread(y, &mut row, picked, gradient);
                stem::add_gradient(image, &row, &mut totals);
            }
            let kernel =
                |channel: usize| totals[channel / LANES].each_ref().map(|tap| tap[channel % LANES]);
            (0..frame.channels).flat_map(kernel).collect()
        });
        each.collect()
    }

    fn back_to_maps(
        &mut self,
        maps: &mut [Lanes],
        unpooling: &Unpooling,
        passes_on: bool,
    ) -> Vec<Vec<f32>> {
        let (from, frame, to) = (self.from, self.sums_frame, self.to);
        let (part, images) = (self.batch.div_ceil(self.parts.len()), self.images_at_a_time());
        if passes_on {
            self.filters[1].set(&self.weights, true);
        }
        let shares = (
            self.parts.par_iter_mut(),
            maps.par_chunks_mut(part * from.size()),
            self.sums.par_chunks_mut(part * frame.size()),
            self.picked.par_chunks(part * to.size()),
            self.output.par_chunks_mut(part * to.size()),
        );
        let each = shares.into_par_iter().map(|(total, maps, sums, picked, gradient)| {
            let mut pooled = picked.chunks(to.size()).zip(gradient.chunks_mut(to.size()));
            let runs =
                maps.chunks_mut(images * from.size()).zip(sums.chunks_mut(images * frame.size()));
            for (index, (maps, sums)) in runs.enumerate() {
                for (sums, (picked, gradient)) in sums.chunks_mut(frame.size()).zip(&mut pooled) {
                    (0..frame.height).for_each(|y| {
                        unpooling.spread(y, &mut sums[frame.row(y)], picked, gradient)
                    });
                }
                total.gather_gradient(maps, sums, index > 0);
                if passes_on {
                    self.filters[1].convolve(sums, maps);
                }
            }
            total.weight_gradient()
        });
        each.collect()
    }
}

fn no_totals(frame: Frame) -> Vec<Totals> {
    vec![Totals::default(); frame.groups()]
}

struct Pooling {
    to: Frame,
    side: usize,
    gains: Vec<Lanes>,
}

impl Pooling {
    /// Takes row `y` of an image's sums, after the row above it.
    fn pick(
        &self,
        y: usize,
        [above, row]: [&[Lanes]; 2],
        picked: &mut [Lanes],
        totals: &mut [Totals],
    ) {
        norm::add_moments(row, totals);
        if self.side == 1 {
            picked[self.to.row(y)].copy_from_slice(row);
        } else if y % 2 == 1 {
            norm::pool(above, row, &self.gains, &mut picked[self.to.row(y / 2)]);
        }
    }
}

struct Unpooling {
    to: Frame,
    side: usize,
    slopes: Vec<Norm>,
}

impl Unpooling {
    /// Turns row `y` of an image's sums into its gradient. Rows must come in order.
    fn spread(&self, y: usize, row: &mut [Lanes], picked: &[Lanes], gradient: &mut [Lanes]) {
        let cells = if y / self.side < self.to.height { self.to.row(y / self.side) } else { 0..0 };
        norm::spread(row, &self.slopes, self.side, &picked[cells.clone()], &mut gradient[cells]);
    }
}
