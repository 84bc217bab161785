//! One block: a 3x3 convolution, batch normalisation, ReLU and perhaps 2x2 max pooling.
//!
//! It keeps its maps from step to step, and each gradient overwrites the map that it belongs to.

use rayon::prelude::*;

use super::layout::MapLayout;
use super::statistics::{Statistics, combine};
use super::tiles::{Filters, TILES};
use crate::kernels::lanes::{Aligned, LANES, Lanes, grouped};
use crate::kernels::norm::{self, Norm, Totals};
use crate::kernels::stem::{self, Taps};

/// The weights' gradient is summed in parts. Their number depends only on the sizes, so that
/// results do not depend on the number of threads.
const MAX_PARTS: usize = 16;
/// With fewer tiles than this, a part is not worth the memory for its own sums.
const PART_TILES: usize = 192;

/// A block's input.
pub enum Source<'a> {
    /// One-channel images, each with a border of zeros.
    OneChannel(&'a [f32]),
    Maps(&'a mut [Lanes]),
}

pub struct Block {
    pub from: MapLayout,
    /// The convolution's result.
    sums_layout: MapLayout,
    pub to: MapLayout,
    batch: usize,
    /// The side of the pooling window: 1 or 2.
    side: usize,
    /// Empty for a one-channel source.
    sums: Aligned,
    /// The convolution's result after max pooling.
    pooled: Aligned,
    pub output: Aligned,
    weights: Vec<f32>,
    filters: [Filters; 2],
    /// Each part's gradient of the filters.
    parts: Vec<Filters>,
    statistics: Statistics,
}

impl Block {
    pub fn new(batch: usize, from: MapLayout, to: MapLayout, side: usize) -> Self {
        let sums_layout = MapLayout { channels: to.channels, ..from };
        let parts =
            (batch * from.tiles()[0] * from.tiles()[1] / PART_TILES).clamp(1, MAX_PARTS.min(batch));
        let part_images = batch.div_ceil(1 << parts.ilog2());
        Self {
            from,
            sums_layout,
            to,
            batch,
            side,
            sums: Aligned::default(),
            pooled: Aligned::zeros(batch * to.size()),
            output: Aligned::zeros(batch * to.size()),
            weights: Vec::new(),
            filters: [Filters::new(from, sums_layout), Filters::new(sums_layout, from)],
            parts: (0..batch.div_ceil(part_images))
                .map(|_| Filters::new(from, sums_layout))
                .collect(),
            statistics: Statistics::default(),
        }
    }

    /// Enough images to fill the products, and so few that their maps stay in cache.
    fn images_at_a_time(&self) -> usize {
        TILES.div_ceil(self.from.tiles()[0] * self.from.tiles()[1])
    }

    fn padded_image_size(&self) -> usize {
        (self.from.height + 2) * (self.from.width + 2)
    }

    fn taps(&self) -> Vec<Taps> {
        let tap = |tap: usize| {
            grouped(&self.weights.iter().copied().skip(tap).step_by(9).collect::<Vec<_>>())
        };
        let taps: [_; 9] = std::array::from_fn(tap);
        (0..self.to.groups()).map(|group| taps.each_ref().map(|tap| tap[group])).collect()
    }

    /// If `uses_batch_statistics`, it normalises by the batch's mean and variance, and returns
    /// them.
    pub fn forward(
        &mut self,
        source: Source,
        weights: Vec<f32>,
        statistics: Statistics,
        uses_batch_statistics: bool,
    ) -> Option<[Vec<f32>; 2]> {
        (self.weights, self.statistics) = (weights, statistics);
        let pooling = Pooling { to: self.to, side: self.side, gains: self.statistics.gains() };
        let moments = match source {
            Source::OneChannel(images) => self.forward_images(images, &pooling),
            Source::Maps(maps) => self.forward_maps(maps, &pooling),
        };
        let count = (self.batch * self.from.height * self.from.width) as f64;
        let observed = uses_batch_statistics
            .then(|| self.statistics.observe(&combine(&moments, self.to.channels), count));
        let (to, norms) = (self.to, self.statistics.norms());
        let images = self.pooled.par_chunks(to.size()).zip(self.output.par_chunks_mut(to.size()));
        images.for_each(|(pooled, output)| {
            to.rows(1)
                .for_each(|row| norm::activate(&pooled[row.clone()], &norms, &mut output[row]));
        });
        observed
    }

    fn forward_images(&mut self, images: &[f32], pooling: &Pooling) -> Vec<Vec<Totals>> {
        let (taps, layout, images) =
            (self.taps(), self.sums_layout, images.par_chunks(self.padded_image_size()));
        let each = images.zip(self.pooled.par_chunks_mut(self.to.size())).map(|(image, pooled)| {
            let (mut totals, length) = (no_totals(layout), layout.row(0).len());
            let mut pair = Aligned::zeros(2 * length);
            for y in 0..layout.height {
                let (even, odd) = pair.split_at_mut(length);
                let (row, above) = if y % 2 == 0 { (even, odd) } else { (odd, even) };
                stem::convolve(&image[y * (layout.width + 2)..], &taps, row);
                pooling.pool_row(y, [above, row], pooled, &mut totals);
            }
            totals
        });
        each.collect()
    }

    fn forward_maps(&mut self, maps: &[Lanes], pooling: &Pooling) -> Vec<Vec<Totals>> {
        let (layout, to, images) = (self.sums_layout, self.to, self.images_at_a_time());
        self.filters[0].set(&self.weights, false);
        let sums =
            self.sums.reuse(self.batch * layout.size()).par_chunks_mut(images * layout.size());
        let shares = (
            maps.par_chunks(images * self.from.size()),
            sums,
            self.pooled.par_chunks_mut(images * to.size()),
        );
        let each = shares.into_par_iter().map(|(maps, sums, pooled)| {
            self.filters[0].convolve(maps, sums);
            let mut totals = no_totals(layout);
            for (sums, pooled) in sums.chunks(layout.size()).zip(pooled.chunks_mut(to.size())) {
                for y in 0..layout.height {
                    let rows = [y.saturating_sub(1), y].map(|y| &sums[layout.row(y)]);
                    pooling.pool_row(y, rows, pooled, &mut totals);
                }
            }
            totals
        });
        each.collect()
    }

    /// Takes the gradient in `output`, and gives those of the weights, the bias, the gain and the
    /// shift. If `needs_input_gradient`, the source's maps are overwritten with their gradient.
    pub fn backward(&mut self, source: Source, needs_input_gradient: bool) -> [Vec<f32>; 4] {
        let (to, norms) = (self.to, self.statistics.norms());
        let images = self.pooled.par_chunks(to.size()).zip(self.output.par_chunks_mut(to.size()));
        let totals = images.map(|(pooled, gradient)| {
            let mut totals = no_totals(to);
            to.rows(1).for_each(|row| {
                norm::activate_gradient(
                    &pooled[row.clone()],
                    &norms,
                    &mut gradient[row],
                    &mut totals,
                )
            });
            totals
        });
        let totals = combine(&totals.collect::<Vec<_>>(), to.channels);
        let unpooling = Unpooling {
            to,
            side: self.side,
            through_statistics: self.statistics.through_statistics(&totals),
        };
        let parts = match source {
            Source::OneChannel(images) => self.backward_images(images, &unpooling),
            Source::Maps(maps) => self.backward_maps(maps, &unpooling, needs_input_gradient),
        };
        let weights = parts.into_iter().reduce(|mut sum, part| {
            sum.iter_mut().zip(part).for_each(|(sum, term)| *sum += term);
            sum
        });
        let [bias, gain, shift] = self.statistics.gradients(&totals);
        [weights.unwrap_or_default(), bias, gain, shift]
    }

    fn backward_images(&mut self, images: &[f32], unpooling: &Unpooling) -> Vec<Vec<f32>> {
        let (taps, layout, size) = (self.taps(), self.sums_layout, self.to.size());
        let shares = (
            images.par_chunks(self.padded_image_size()),
            self.pooled.par_chunks(size),
            self.output.par_chunks_mut(size),
        );
        let each = shares.into_par_iter().map(|(image, pooled, gradient)| {
            let mut totals = vec![Taps::default(); taps.len()];
            let mut row = Aligned::zeros(layout.row(0).len());
            for y in 0..layout.height {
                let image = &image[y * (layout.width + 2)..];
                stem::convolve(image, &taps, &mut row);
                unpooling.unpool(y, &mut row, pooled, gradient);
                stem::add_gradient(image, &row, &mut totals);
            }
            let kernel =
                |channel: usize| totals[channel / LANES].each_ref().map(|tap| tap[channel % LANES]);
            (0..layout.channels).flat_map(kernel).collect()
        });
        each.collect()
    }

    fn backward_maps(
        &mut self,
        maps: &mut [Lanes],
        unpooling: &Unpooling,
        needs_input_gradient: bool,
    ) -> Vec<Vec<f32>> {
        let (from, layout, to) = (self.from, self.sums_layout, self.to);
        let (part, images) = (self.batch.div_ceil(self.parts.len()), self.images_at_a_time());
        if needs_input_gradient {
            self.filters[1].set(&self.weights, true);
        }
        let shares = (
            self.parts.par_iter_mut(),
            maps.par_chunks_mut(part * from.size()),
            self.sums.par_chunks_mut(part * layout.size()),
            self.pooled.par_chunks(part * to.size()),
            self.output.par_chunks_mut(part * to.size()),
        );
        let each = shares.into_par_iter().map(|(total, maps, sums, pooled, gradient)| {
            let mut per_image = pooled.chunks(to.size()).zip(gradient.chunks_mut(to.size()));
            let runs =
                maps.chunks_mut(images * from.size()).zip(sums.chunks_mut(images * layout.size()));
            for (index, (maps, sums)) in runs.enumerate() {
                for (sums, (pooled, gradient)) in sums.chunks_mut(layout.size()).zip(&mut per_image)
                {
                    (0..layout.height).for_each(|y| {
                        unpooling.unpool(y, &mut sums[layout.row(y)], pooled, gradient)
                    });
                }
                total.accumulate_gradient(maps, sums, index > 0);
                if needs_input_gradient {
                    self.filters[1].convolve(sums, maps);
                }
            }
            total.weight_gradient()
        });
        each.collect()
    }
}

fn no_totals(layout: MapLayout) -> Vec<Totals> {
    vec![Totals::default(); layout.groups()]
}

struct Pooling {
    to: MapLayout,
    side: usize,
    gains: Vec<Lanes>,
}

impl Pooling {
    /// Takes row `y` of an image's sums, after the row above it.
    fn pool_row(
        &self,
        y: usize,
        [above, row]: [&[Lanes]; 2],
        pooled: &mut [Lanes],
        totals: &mut [Totals],
    ) {
        norm::add_moments(row, totals);
        if self.side == 1 {
            pooled[self.to.row(y)].copy_from_slice(row);
        } else if y % 2 == 1 {
            norm::pool(above, row, &self.gains, &mut pooled[self.to.row(y / 2)]);
        }
    }
}

struct Unpooling {
    to: MapLayout,
    side: usize,
    through_statistics: Vec<Norm>,
}

impl Unpooling {
    /// Turns row `y` of an image's sums into its gradient. Rows must come in order.
    fn unpool(&self, y: usize, row: &mut [Lanes], pooled: &[Lanes], gradient: &mut [Lanes]) {
        let cells = if y / self.side < self.to.height { self.to.row(y / self.side) } else { 0..0 };
        norm::unpool(
            row,
            &self.through_statistics,
            self.side,
            &pooled[cells.clone()],
            &mut gradient[cells],
        );
    }
}
