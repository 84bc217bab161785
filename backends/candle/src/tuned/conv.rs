//! Convolution and pooling on channels-last images.

use std::mem::MaybeUninit;

use candle_core::{Result, Tensor};

use super::elementwise::contiguous;
use super::layer::Layer;
use super::matmul::pack;
use super::sink::{Partition, Sink, Work, with_values};
use super::{Kernel, eager, winograd};
use crate::kernels::depthwise::Depthwise;
use crate::kernels::product::{Epilogue, Gathered, Packed};
use crate::kernels::runs::{self, Merge, Runs, offsets};
use crate::kernels::slide::{self, Filter};
use crate::plan::{Window, WindowAxis, planar};

pub fn image(shape: &[usize]) -> [usize; 4] {
    planar(shape).expect("the plan checks ranks")
}

pub fn channels_last(rank: usize) -> Vec<usize> {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

/// Whether each output channel reads one input channel, which is its own.
pub fn is_depthwise(weights: &[usize], groups: usize) -> bool {
    groups > 1 && weights[..2] == [groups, 1]
}

/// Whether a dense convolution can take the maxima of this window before it stores its sums.
pub fn can_pool(window: &Window) -> bool {
    window.iter().all(|slide| slide.stride == slide.kernel && slide.padded(0) == 0)
        && Epilogue::POOLS.contains(&(window[0].kernel * window[1].kernel))
}

pub fn conv(layer: &Layer, input: &[usize], window: Window, groups: usize) -> Result<Kernel> {
    if winograd::suits(layer.weights.dims(), image(input), &window, groups) {
        return winograd::conv(layer, image(input), window);
    }
    if !is_depthwise(layer.weights.dims(), groups) {
        return dense(layer, image(input), window, groups);
    }
    let weights = layer.weights.flatten_from(1)?.t()?.flatten_all()?.to_vec1()?;
    let bias = layer.bias.clone();
    if !Depthwise::suits(&window, groups) {
        return Ok(per_channel(Filter::Weighted { weights, bias }, window));
    }
    let layer = Depthwise::new(weights, bias, window);
    Ok(Box::new(move |sink, inputs| {
        let rows = OutputRows::new(sink, &inputs[0], &window)?;
        let work: Work<MaybeUninit<f32>> = &|data, first, out| {
            let (image, y) = rows.locate(data, first);
            layer.row(image, [rows.shape[0], rows.shape[1]], y, out);
        };
        // SAFETY: a block is one row, all of which `row` writes.
        unsafe { sink.overwrite(&rows.input, rows.partition(), work) }
    }))
}

pub fn mean_pool(window: Window, channels: usize) -> Kernel {
    let taps = window[0].kernel * window[1].kernel;
    let weights = vec![1.0 / taps as f32; taps * channels];
    per_channel(Filter::Weighted { weights, bias: vec![0.0; channels] }, window)
}

pub fn per_channel(filter: Filter, window: Window) -> Kernel {
    Box::new(move |sink, inputs| {
        let rows = OutputRows::new(sink, &inputs[0], &window)?;
        sink.fill(&rows.input, rows.partition(), &|data, first, out| {
            let (image, y) = rows.locate(data, first);
            slide::row(&filter, &window, image, rows.shape, y, out);
        })
    })
}

/// The work of a window that treats each channel apart, with a block for each row of its output.
struct OutputRows {
    /// Contiguous, with its channels last.
    input: Tensor,
    /// The height, width and channels of one input image.
    shape: [usize; 3],
    order: Vec<usize>,
    rows_in_image: usize,
    length: usize,
    taps: usize,
}

impl OutputRows {
    fn new(sink: &Sink, x: &Tensor, window: &Window) -> Result<Self> {
        let [_, channels, height, width] = image(x.dims());
        let [_, _, rows_in_image, columns] = image(sink.shape);
        let order = channels_last(x.rank());
        Ok(Self {
            input: contiguous(sink, &x.permute(&order[..])?)?,
            shape: [height, width, channels],
            order,
            rows_in_image,
            length: columns * channels,
            taps: window[0].kernel * window[1].kernel,
        })
    }

    fn partition(&self) -> Partition<'_> {
        Partition { order: &self.order, length: self.length, cost: 4 * self.taps }
    }

    /// The input image and the output row of the block that starts at `first`.
    fn locate<'a>(&self, data: &'a [f32], first: usize) -> (&'a [f32], usize) {
        let (row, size) = (first / self.length, self.shape.iter().product::<usize>());
        (&data[row / self.rows_in_image * size..][..size], row % self.rows_in_image)
    }
}

/// Where each patch starts in the padded images, and where each of its taps and first `depth` channels
/// lies from there. The patches of a pooling window of `[tall, wide]` are neighbours in their list.
fn patches(
    input: [usize; 4],
    window: Window,
    depth: usize,
    [tall, wide]: [usize; 2],
) -> [Vec<usize>; 2] {
    let ([batch, channels, height, width], [down, across]) = (input, window);
    let line = across.padded(width) * channels;
    let taps = offsets(
        &[down.kernel, across.kernel, depth],
        &[down.dilation * line, across.dilation * channels, 1],
    );
    let (row_step, column_step) = (down.stride * line, across.stride * channels);
    let patches = offsets(
        &[batch, down.places(height) / tall, across.places(width) / wide, tall, wide],
        &[down.padded(height) * line, tall * row_step, wide * column_step, row_step, column_step],
    );
    [patches, taps]
}

fn dense(layer: &Layer, input: [usize; 4], window: Window, groups: usize) -> Result<Kernel> {
    let (product, weights) = PatchProduct::new(layer, input, window, groups)?;
    Ok(Box::new(move |sink, inputs| product.run(sink, &inputs[0], &weights)))
}

/// A pointwise convolution of one group. Its second input has a factor for each channel of its first.
pub fn gated(layer: &Layer, input: &[usize], window: Window) -> Result<Kernel> {
    let (product, weights) = PatchProduct::new(layer, image(input), window, 1)?;
    Ok(Box::new(move |sink, inputs| {
        let gate = inputs[1].flatten_all()?.to_vec1()?;
        product.run(sink, &inputs[0], &[weights[0].with_scaled_rows(&gate)])
    }))
}

/// A product of the padded image's patches, read in place, with each group's weights.
struct PatchProduct {
    input: [usize; 4],
    window: Window,
    patches: Vec<usize>,
    taps: Vec<usize>,
    pool: usize,
}

impl PatchProduct {
    fn new(
        layer: &Layer,
        input: [usize; 4],
        window: Window,
        groups: usize,
    ) -> Result<(Self, Vec<Packed>)> {
        let [outputs, depth, ..] = image(layer.weights.dims());
        let [tall, wide] = layer.pool.unwrap_or([WindowAxis::UNIT; 2]).map(|slide| slide.kernel);
        let [patches, taps] = patches(input, window, depth, [tall, wide]);
        let pool = tall * wide;
        let weights = layer.weights.permute(channels_last(layer.weights.rank()))?;
        let rows = offsets(&weights.dims()[1..], &weights.stride()[1..]);
        let columns = offsets(&[outputs], &weights.stride()[..1]);
        let packed = with_values(&[weights], |data| {
            let groups = columns.chunks(outputs / groups).zip(layer.bias.chunks(outputs / groups));
            let epilogue = Epilogue { clip: layer.clip, pool };
            let pack = |(columns, bias)| {
                Packed::new(Gathered { data: data[0], rows: &rows, columns }, bias, epilogue)
            };
            Ok(groups.map(pack).collect())
        })?;
        Ok((Self { input, window, patches, taps, pool }, packed))
    }

    fn run(&self, sink: &Sink, x: &Tensor, weights: &[Packed]) -> Result<Tensor> {
        let Self { input, window, patches, taps, pool } = self;
        let (depth, width) = (input[1] / weights.len(), weights[0].width());
        let (order, outputs) = (channels_last(x.rank()), width * weights.len());
        let x = padded(sink, &x.permute(&order[..])?, *input, window)?;
        let partition = Partition {
            order: &order,
            length: sink.block_rows(patches.len()) / pool * outputs,
            cost: taps.len() * pool,
        };
        let work: Work<MaybeUninit<f32>> = &|data, first, out| {
            let rows = &patches[first / outputs * pool..][..out.len() / outputs * pool];
            for (group, weights) in weights.iter().enumerate() {
                let patches = Gathered { data: &data[group * depth..], rows, columns: taps };
                weights.overwrite(patches, &mut out[group * width..], outputs);
            }
        };
        // SAFETY: a block is whole pixels, and the groups together write every channel.
        unsafe { sink.overwrite(&x, partition, work) }
    }
}

/// The gradient of a convolution's weights: within each group, the patches' transpose times
/// `factors`, which has a contiguous row for each patch. Gives `[taps * channels / groups,
/// factors]`.
pub fn patch_products(
    x: &Tensor,
    factors: &Tensor,
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let (input, outputs) = (image(x.dims()), factors.dims()[factors.rank() - 1]);
    let (depth, width) = (input[1] / groups, outputs / groups);
    let [patches, taps] = patches(input, *window, depth, [1, 1]);
    let factors = factors.reshape((patches.len(), outputs))?;
    let packed = (0..groups)
        .map(|group| pack(&factors.narrow(1, group * width, width)?, &[], Epilogue::NONE));
    let (packed, shape) = (packed.collect::<Result<Vec<_>>>()?, [taps.len(), outputs]);
    let sink = eager::sink(&shape);
    let x = padded(&sink, &x.permute(channels_last(x.rank()))?, input, window)?;
    let partition = Partition {
        order: &[0, 1],
        length: sink.block_rows(taps.len()) * outputs,
        cost: patches.len(),
    };
    sink.fill(&x, partition, &|data, first, out| {
        let rows = &taps[first / outputs..][..out.len() / outputs];
        for (group, factors) in packed.iter().enumerate() {
            let taps = Gathered { data: &data[group * depth..], rows, columns: &patches };
            factors.multiply(taps, &mut out[group * width..], outputs);
        }
    })
}

/// Takes a view whose last axis is the channels.
pub fn padded(
    sink: &Sink,
    x: &Tensor,
    [batch, channels, height, width]: [usize; 4],
    [down, across]: &Window,
) -> Result<Tensor> {
    if down.padded(0) + across.padded(0) == 0 {
        return contiguous(sink, x);
    }
    let (rows, line, length) =
        (down.padded(height), across.padded(width) * channels, width * channels);
    let runs = Runs::new(x.dims(), x.stride());
    let partition = Partition { order: &[0], length: line, cost: 0 };
    sink.plain(&[batch * rows * line]).fill(x, partition, &|data, first, out| {
        let (image, row) = (first / line / rows, first / line % rows);
        if let Some(row) = row.checked_sub(down.before).filter(|&row| row < height) {
            runs::merge(
                Merge::Assign,
                &mut out[across.before * channels..][..length],
                data,
                &runs,
                (image * height + row) * length,
                &[0],
            );
        }
    })
}
