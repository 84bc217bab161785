//! The gradients of any convolution and pooling, on channels-last images.

use std::ops::Range;

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use super::BackwardContext;
use crate::kernels::math::add_products;
use crate::plan::{Op, Window};
use crate::tuned::conv::{channels_last, image, is_depthwise, patch_products};
use crate::tuned::eager::{apply, contiguous, inverse, values, with_row_major};

/// How a window moves over one image.
struct Sliding {
    window: Window,
    channels: usize,
    height: usize,
    width: usize,
}

/// Where one tap of one window lies: its channels in the image, the window's index, and the tap's.
struct Tap {
    input: Range<usize>,
    place: usize,
    tap: usize,
}

impl Sliding {
    fn new(x: &Tensor, window: &Window) -> Self {
        let [_, channels, height, width] = image(x.dims());
        Self { window: *window, channels, height, width }
    }

    fn places(&self) -> usize {
        self.window[0].places(self.height) * self.window[1].places(self.width)
    }

    fn taps(&self) -> usize {
        self.window[0].kernel * self.window[1].kernel
    }

    fn size(&self) -> usize {
        self.height * self.width * self.channels
    }

    /// The channels of a pixel, or of a tap.
    fn at(&self, index: usize) -> Range<usize> {
        index * self.channels..(index + 1) * self.channels
    }

    /// Visits every tap that misses the padding, in row-major order.
    fn each(&self, mut visit: impl FnMut(Tap)) {
        let ([down, across], columns) = (self.window, self.window[1].places(self.width));
        for place in 0..self.places() {
            let (top, rows) = down.inside(place / columns, self.height);
            let (left, taps) = across.inside(place % columns, self.width);
            for (y, row) in (top..).step_by(down.dilation).zip(rows) {
                for (x, column) in (left..).step_by(across.dilation).zip(taps.clone()) {
                    visit(Tap {
                        input: self.at(y * self.width + x),
                        place,
                        tap: row * across.kernel + column,
                    });
                }
            }
        }
    }

    /// A tensor shaped as `x`, each of whose images starts as zeros and is given to `fill` with its index.
    fn images(&self, x: &Tensor, fill: impl Fn(usize, &mut [f32]) + Sync) -> Result<Tensor> {
        let (mut out, order) = (vec![0.0; x.elem_count()], channels_last(x.rank()));
        out.par_chunks_mut(self.size()).enumerate().for_each(|(index, image)| fill(index, image));
        Tensor::from_vec(out, x.permute(&order[..])?.shape(), &Device::Cpu)?
            .permute(inverse(&order))
    }

    /// Sends each window's gradient back through a weight for each tap and channel.
    fn scatter(&self, x: &Tensor, weights: &[f32], gradient: &Tensor) -> Result<Tensor> {
        with_row_major(&pixels(gradient)?, |gradient| {
            self.images(x, |index, out| {
                self.each(|Tap { input, place, tap }| {
                    add_products(
                        &mut out[input],
                        &gradient[self.at(index * self.places() + place)],
                        &weights[self.at(tap)],
                    );
                });
            })
        })?
    }
}

fn pixels(x: &Tensor) -> Result<Tensor> {
    x.permute(channels_last(x.rank()))
}

pub fn mean_pool(x: &Tensor, gradient: &Tensor, window: &Window) -> Result<Tensor> {
    let sliding = Sliding::new(x, window);
    sliding.scatter(
        x,
        &vec![1.0 / sliding.taps() as f32; sliding.taps() * sliding.channels],
        gradient,
    )
}

/// The first of equal maxima takes the gradient, as in PyTorch.
pub fn max_pool(x: &Tensor, output: &Tensor, gradient: &Tensor, window: &Window) -> Result<Tensor> {
    let sliding = Sliding::new(x, window);
    let (inputs, maxima, gradient) =
        (values(&pixels(x)?)?, values(&pixels(output)?)?, values(&pixels(gradient)?)?);
    let pooled = sliding.places() * sliding.channels;
    sliding.images(x, |index, out| {
        let (inputs, maxima) = (&inputs[index * sliding.size()..], &maxima[index * pooled..]);
        let mut remaining = gradient[index * pooled..][..pooled].to_vec();
        sliding.each(|Tap { input, place, .. }| {
            let candidates = inputs[input.clone()].iter().zip(&maxima[sliding.at(place)]);
            for ((out, remaining), (value, maximum)) in
                out[input].iter_mut().zip(&mut remaining[sliding.at(place)]).zip(candidates)
            {
                let own = if value == maximum { *remaining } else { 0.0 };
                (*out, *remaining) = (*out + own, *remaining - own);
            }
        });
    })
}

pub fn conv_input(window: &Window, groups: usize, context: BackwardContext) -> Result<Tensor> {
    let (x, weights, gradient) = (&context.inputs[0], &context.inputs[1], context.gradient);
    let sliding = Sliding::new(x, window);
    if is_depthwise(weights.dims(), groups) {
        return sliding.scatter(x, &values(&weights.flatten_from(1)?.t()?)?, gradient);
    }
    // One product gives the gradient of every patch, and the patches are then added up where they overlap.
    let (outputs, depth) = (weights.dims()[0] / groups, sliding.channels / groups);
    let left = contiguous(&pixels(gradient)?)?.reshape(((), groups, outputs))?.transpose(0, 1)?;
    let right = contiguous(&pixels(weights)?)?.reshape((groups, outputs, ()))?;
    let patches = apply(&Op::MatMul, &[left, right])?;
    with_row_major(&patches, |patches| {
        sliding.images(x, |index, out| {
            sliding.each(|Tap { input, place, tap }| {
                let start = ((index * sliding.places() + place) * sliding.taps() + tap) * depth;
                for (out, group) in
                    out[input].chunks_mut(depth).zip(patches.chunks(patches.len() / groups))
                {
                    out.iter_mut().zip(&group[start..]).for_each(|(out, term)| *out += term);
                }
            });
        })
    })?
}

pub fn conv_weights(window: &Window, groups: usize, context: BackwardContext) -> Result<Tensor> {
    let (x, weights, gradient) = (&context.inputs[0], &context.inputs[1], context.gradient);
    let sliding = Sliding::new(x, window);
    let by_tap = if is_depthwise(weights.dims(), groups) {
        let (inputs, gradient) = (values(&pixels(x)?)?, values(&pixels(gradient)?)?);
        let images = inputs
            .par_chunks(sliding.size())
            .zip(gradient.par_chunks(sliding.places() * sliding.channels));
        let totals = images.flat_map_iter(|(inputs, gradient)| {
            let mut totals = vec![0.0; sliding.taps() * sliding.channels];
            sliding.each(|Tap { input, place, tap }| {
                add_products(
                    &mut totals[sliding.at(tap)],
                    &inputs[input],
                    &gradient[sliding.at(place)],
                )
            });
            totals
        });
        Tensor::from_vec(totals.collect(), (x.dims()[0], sliding.taps(), groups), &Device::Cpu)?
            .sum(0)?
            .t()?
            .unsqueeze(2)?
    } else {
        let products = patch_products(x, &contiguous(&pixels(gradient)?)?, window, groups)?;
        contiguous(&products.t()?)?.reshape((weights.dims()[0], sliding.taps(), ()))?
    };
    contiguous(&by_tap.t()?)?.reshape(weights.shape())
}
