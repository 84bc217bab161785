//! Convolution and pooling. candle takes one padding, stride and dilation for all sides.

use candle_core::{Result, Tensor};

use super::select;
use crate::plan::{Window, WindowAxis};

pub fn conv(x: &Tensor, weights: &Tensor, window: &Window, groups: usize) -> Result<Tensor> {
    let slides = &window[4 - x.rank()..];
    let padding = slides.iter().map(|slide| slide.before.min(slide.after)).min().unwrap_or(0);
    let shared = |field: fn(&WindowAxis) -> usize| {
        if slides.iter().all(|slide| field(slide) == field(&window[1])) {
            field(&window[1])
        } else {
            1
        }
    };
    let (stride, dilation) = (shared(|slide| slide.stride), shared(|slide| slide.dilation));

    let (mut x, mut weights) = (x.clone(), weights.clone());
    for (axis, slide) in (2..).zip(slides) {
        x = x.pad_with_zeros(axis, slide.before - padding, slide.after - padding)?;
        if slide.dilation != dilation {
            let tap_or_zero = |at: usize| {
                (if at.is_multiple_of(slide.dilation) { at / slide.dilation } else { slide.kernel })
                    as u32
            };
            weights = select(
                &weights.pad_with_zeros(axis, 0, 1)?,
                axis,
                &(0..slide.span()).map(tap_or_zero).collect::<Vec<_>>(),
            )?;
        }
    }
    let convolve = if x.rank() == 3 { Tensor::conv1d } else { Tensor::conv2d };
    let mut y =
        convolve(&x.contiguous()?, &weights.contiguous()?, padding, stride, dilation, groups)?;
    for (axis, slide) in (2..).zip(slides).filter(|(_, slide)| slide.stride != stride) {
        y = select(&y, axis, &(0..y.dim(axis)? as u32).step_by(slide.stride).collect::<Vec<_>>())?;
    }
    Ok(y)
}

type Pair = (usize, usize);

pub fn pool(
    x: &Tensor,
    window: &Window,
    padding: f32,
    pool: fn(&Tensor, Pair, Pair) -> Result<Tensor>,
) -> Result<Tensor> {
    let mut image = if x.rank() == 3 { x.unsqueeze(2)? } else { x.clone() };
    for (axis, slide) in (2..).zip(window).filter(|(_, slide)| slide.padded(0) > 0) {
        let mut shape = image.dims().to_vec();
        shape[axis] = slide.before.max(slide.after);
        let border = Tensor::full(padding, shape, x.device())?;
        let parts =
            [border.narrow(axis, 0, slide.before)?, image, border.narrow(axis, 0, slide.after)?];
        image = Tensor::cat(
            &parts.iter().filter(|part| part.elem_count() > 0).collect::<Vec<_>>(),
            axis,
        )?;
    }
    let [down, across] = window;
    let pooled = pool(&image, (down.kernel, across.kernel), (down.stride, across.stride))?;
    if x.rank() == 3 { pooled.squeeze(2) } else { Ok(pooled) }
}
