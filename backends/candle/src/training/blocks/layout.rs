//! Channels-last maps whose zero border is stored, so that a convolution copies nothing.

use std::ops::Range;

use candle_core::{Device, Result, Tensor};

use crate::kernels::lanes::{LANES, Lanes};
use crate::kernels::winograd::SIDE;
use crate::tuned::eager::with_row_major;

/// The layout of one image. Its channels fill whole groups, and its rows and columns whole tiles.
#[derive(Clone, Copy)]
pub struct MapLayout {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl MapLayout {
    /// Takes `[batch, channels, height, width]`.
    pub fn of(shape: &[usize]) -> Self {
        Self { channels: shape[1], height: shape[2], width: shape[3] }
    }

    pub fn groups(self) -> usize {
        self.channels.div_ceil(LANES)
    }

    /// The tiles down and across.
    pub fn tiles(self) -> [usize; 2] {
        [self.height.div_ceil(SIDE), self.width.div_ceil(SIDE)]
    }

    /// The distance between rows.
    pub fn line(self) -> usize {
        (self.tiles()[1] * SIDE + 2) * self.groups()
    }

    /// The distance between images.
    pub fn size(self) -> usize {
        (self.tiles()[0] * SIDE + 2) * self.line()
    }

    /// Where a row lies, without its border.
    pub fn row(self, y: usize) -> Range<usize> {
        let start = (y + 1) * self.line() + self.groups();
        start..start + self.width * self.groups()
    }

    /// Where every row of so many images lies.
    pub fn rows(self, images: usize) -> impl Iterator<Item = Range<usize>> {
        (0..images * self.height).map(move |index| {
            let (start, row) = (index / self.height * self.size(), self.row(index % self.height));
            start + row.start..start + row.end
        })
    }

    /// Copies `[batch, channels, height, width]` into `maps`.
    pub fn fill(self, maps: &mut [Lanes], from: &Tensor) -> Result<()> {
        with_row_major(&from.permute([0, 2, 3, 1])?, |values| {
            for (row, values) in
                self.rows(from.dims()[0]).zip(values.chunks(self.width * self.channels))
            {
                for (pixel, values) in
                    maps[row].chunks_mut(self.groups()).zip(values.chunks(self.channels))
                {
                    pixel.as_flattened_mut()[..self.channels].copy_from_slice(values);
                }
            }
        })
    }

    /// The reverse of [`MapLayout::fill`].
    pub fn tensor(self, maps: &[Lanes]) -> Result<Tensor> {
        let batch = maps.len() / self.size();
        let mut values = Vec::with_capacity(batch * self.height * self.width * self.channels);
        for pixel in self.rows(batch).flat_map(|row| maps[row].chunks(self.groups())) {
            values.extend_from_slice(&pixel.as_flattened()[..self.channels]);
        }
        Tensor::from_vec(values, (batch, self.height, self.width, self.channels), &Device::Cpu)?
            .permute([0, 3, 1, 2])
    }
}
