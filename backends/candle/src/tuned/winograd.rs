//! Dense 3x3 convolution by Winograd's method, where that is faster than the direct product.

use std::cell::Cell;

use candle_core::{Result, Tensor};

use super::Kernel;
use super::conv::padded;
use super::layer::Layer;
use super::sink::Partition;
use crate::kernels::lanes::LANES;
use crate::kernels::product::{Epilogue, Gathered, Packed};
use crate::kernels::runs::offsets;
use crate::kernels::winograd::{self, POINTS, SIDE, TileEpilogue};
use crate::plan::{Window, WindowAxis};

/// Tiles that are transformed and multiplied at a time.
const TILES: usize = 32;

/// The transformed weights are four times as large, so the method is faster only with this many
/// tiles or more.
const MIN_TILES: usize = 24;

thread_local! {
    /// It is reused, since clearing a new one on each call slows a small network measurably.
    static SCRATCH: Cell<Vec<f32>> = const { Cell::new(Vec::new()) };
}

pub fn suits(
    weights: &[usize],
    [.., height, width]: [usize; 4],
    window: &Window,
    groups: usize,
) -> bool {
    let tiles = (window[0].places(height) / SIDE) * (window[1].places(width) / SIDE);
    let plain =
        window.iter().all(|slide| (slide.kernel, slide.stride, slide.dilation) == (3, 1, 1));
    plain
        && groups == 1
        && tiles >= MIN_TILES
        && weights[..2].iter().all(|channels| channels.is_multiple_of(LANES))
}

/// A matrix for each point, from input channels to output channels.
fn pack(weights: &Tensor) -> Result<Vec<Packed>> {
    let (outputs, channels, ..) = weights.dims4()?;
    let points: Vec<_> =
        weights.flatten_all()?.to_vec1()?.chunks(9).map(winograd::kernel_points).collect();
    let data = points.as_flattened().as_flattened();
    let rows = offsets(&[channels], &[POINTS]);
    let columns = offsets(&[outputs], &[channels * POINTS]);
    let matrix = |point| Gathered { data: &data[point..], rows: &rows, columns: &columns };
    Ok((0..POINTS).map(|point| Packed::new(matrix(point), &[], Epilogue::NONE)).collect())
}

pub fn conv(layer: &Layer, input: [usize; 4], window: Window) -> Result<Kernel> {
    let ([batch, channels, height, width], outputs, weights) =
        (input, layer.bias.len(), pack(&layer.weights)?);
    let pool = layer.pool.unwrap_or([WindowAxis::UNIT; 2]).map(|slide| slide.kernel);
    let epilogue = TileEpilogue {
        bias: layer.bias.clone(),
        clip: layer.clip.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]),
        pool,
    };
    // More padding makes the last tiles whole.
    let whole = |slide: WindowAxis, size: usize| WindowAxis {
        after: slide.after + slide.places(size).next_multiple_of(SIDE) - slide.places(size),
        ..slide
    };
    let window = [whole(window[0], height), whole(window[1], width)];
    let (pixel, out_pixel, [tall, wide]) =
        (channels / LANES, outputs / LANES, pool.map(|pool| SIDE / pool));
    let (lines, line) = (window[0].padded(height), window[1].padded(width) * pixel);
    let starts = offsets(&[TILES], &[channels * POINTS]);
    let depths = offsets(&[pixel, LANES], &[POINTS * LANES, 1]);

    Ok(Box::new(move |sink, inputs| {
        let (order, rows, columns) = (&[0, 2, 3, 1], sink.shape[2], sink.shape[3]);
        let x = padded(sink, &inputs[0].permute(&order[..])?, input, &window)?;
        // A block is whole tiles of one image.
        let band =
            if batch == 1 { rows.div_ceil(sink.threads).next_multiple_of(tall) } else { rows };
        let (across, out_line) = (columns.div_ceil(wide), columns * out_pixel);
        let partition = Partition {
            order,
            length: band * columns * outputs,
            cost: 3 * channels * pool[0] * pool[1],
        };
        sink.fill(&x, partition, &|data, first, out| {
            let (row, out) = (first / (columns * outputs), out.as_chunks_mut().0);
            let image = &data.as_chunks().0[(row / rows * lines + row % rows * pool[0]) * line..];
            let (height, mut scratch) = (out.len() / out_line, SCRATCH.take());
            scratch.resize(scratch.len().max(TILES * POINTS * (channels + outputs) + LANES), 0.0);
            let aligned = scratch.as_ptr().align_offset(size_of::<[f32; LANES]>()).min(LANES);
            let (points, products) = scratch[aligned..].split_at_mut(TILES * POINTS * channels);
            let tiles: Vec<_> =
                (0..height.div_ceil(tall)).flat_map(|y| (0..across).map(move |x| (y, x))).collect();
            for tiles in tiles.chunks(TILES) {
                for ((y, x), points) in
                    tiles.iter().zip(points.as_chunks_mut().0.chunks_mut(POINTS * pixel))
                {
                    winograd::transform_input(
                        &image[SIDE * (y * line + x * pixel)..],
                        line,
                        points,
                    );
                }
                for (point, weights) in weights.iter().enumerate() {
                    let left = Gathered {
                        data: &points[point * LANES..],
                        rows: &starts[..tiles.len()],
                        columns: &depths,
                    };
                    weights.multiply(left, &mut products[point * outputs..], POINTS * outputs);
                }
                for ((y, x), products) in
                    tiles.iter().zip(products.as_chunks().0.chunks(POINTS * out_pixel))
                {
                    let (y, x) = (y * tall, x * wide);
                    winograd::transform_output(
                        products,
                        &epilogue,
                        &mut out[y * out_line + x * out_pixel..],
                        out_line,
                        [tall.min(height - y), wide.min(columns - x)],
                    );
                }
            }
            SCRATCH.set(scratch);
        })
    }))
}
