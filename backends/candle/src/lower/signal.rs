//! What front ends inside a graph use: the short-time Fourier transform, and resizing.

use std::f64::consts::TAU;

use chorus_core::Result;

use super::builder::{Builder, single};
use super::{Lowering, known, unsupported};
use crate::plan::{Binary, Id, Op, WindowAxis};

/// The transform is a convolution, whose weights grow with the square of the frame.
const MAX_FRAME: usize = 8192;

pub fn rule(op: &str) -> Option<Lowering> {
    Some(match op {
        "STFT" => single!(|b| stft(b)),
        "Resize" => single!(|b| resize(b)),
        _ => return None,
    })
}

fn stft(b: &mut Builder) -> Result<Id> {
    let x = b.input(0)?;
    let ([batch, samples] | [batch, samples, 1]) = b.shape(x)[..] else {
        return unsupported("a complex signal");
    };
    let stride = b.number("frame_step", 1, 0.0)? as usize;
    known((stride > 0).then_some(()), "frame_step")?;
    let taper = b.node.input(2).map(|_| known(b.numbers(2), "window")).transpose()?;
    let frame =
        taper.as_ref().map_or(b.number("frame_length", 3, samples as f32)? as usize, Vec::len);
    if !(1..=MAX_FRAME).contains(&frame) {
        return unsupported(format!("a frame of {frame} samples (the limit is {MAX_FRAME})"));
    }
    let bins = if b.node.int("onesided") == Some(0) { frame } else { frame / 2 + 1 };
    let turns: Vec<_> = (0..frame)
        .map(|step| (-TAU * step as f64 / frame as f64).sin_cos())
        .map(|(sin, cos)| [cos as f32, sin as f32])
        .collect();
    let weight = |(row, at): (usize, usize)| {
        turns[row / 2 * at % frame][row % 2] * taper.as_ref().map_or(1.0, |taper| taper[at])
    };
    let weights =
        (0..2 * bins).flat_map(|row| (0..frame).map(move |at| (row, at))).map(weight).collect();

    let inputs = [b.reshape(x, &[batch, 1, samples])?, b.constant(&[2 * bins, 1, frame], weights)?];
    let window = [WindowAxis::UNIT, WindowAxis { kernel: frame, stride, ..WindowAxis::UNIT }];
    let spectra = b.plan.push(Op::Conv { window, groups: 1 }, &inputs)?;
    let frames = b.swap_axes(spectra, 1, 2)?;
    b.reshape(frames, &[batch, b.shape(frames)[1], bins, 2])
}

/// Resizes one axis at a time, as a weighted sum of selections.
fn resize(b: &mut Builder) -> Result<Id> {
    b.refuse_flags(&["antialias", "exclude_outside"])?;
    if b.graph.opset < 11
        || b.node.attributes.contains_key("axes")
        || b.node.text("keep_aspect_ratio_policy").is_some_and(|policy| policy != "stretch")
    {
        return unsupported("an opset before 11, `axes` or `keep_aspect_ratio_policy`");
    }
    let (mut x, scales) = (b.input(0)?, b.numbers(2).unwrap_or_default());
    for (axis, (from, to)) in b.shape(x).into_iter().zip(b.output_shape(0)?).enumerate() {
        let scale = scales.get(axis).copied().unwrap_or(to as f32 / from as f32);
        if scale == 1.0 {
            continue;
        }
        let taps = (0..to)
            .map(|at| taps(b, position(b, at as f32, scale, from, to)?))
            .collect::<Result<Vec<_>>>()?;
        let mut sum = None;
        for tap in 0..taps.first().map_or(0, |(_, weights)| weights.len()) {
            let places: Vec<_> = taps
                .iter()
                .map(|(first, _)| ((first + tap as f32) as usize).min(from - 1))
                .collect();
            let picked = b.select(x, axis, &places)?;
            let weights =
                b.constant(&[to], taps.iter().map(|(_, weights)| weights[tap]).collect())?;
            let weights = b.along(weights, x, axis)?;
            let term = b.binary(Binary::Mul, picked, weights)?;
            sum = Some(sum.map_or(Ok(term), |sum| b.binary(Binary::Add, sum, term))?);
        }
        x = known(sum, "sizes")?;
    }
    Ok(x)
}

/// Where an output lies along the input.
fn position(b: &Builder, at: f32, scale: f32, from: usize, to: usize) -> Result<f32> {
    Ok(match b.node.text("coordinate_transformation_mode").unwrap_or("half_pixel") {
        "pytorch_half_pixel" | "align_corners" if to == 1 => 0.0,
        "half_pixel" | "pytorch_half_pixel" => (at + 0.5) / scale - 0.5,
        "align_corners" => at * (from - 1) as f32 / (to - 1) as f32,
        "asymmetric" => at / scale,
        other => return unsupported(format!("the coordinate mode `{other}`")),
    })
}

/// The first input that a position reads, and the weights from there on.
fn taps(b: &Builder, position: f32) -> Result<(f32, Vec<f32>)> {
    let (below, past) = (position.floor(), position - position.floor());
    let a = b.float("cubic_coeff_a", -0.75);
    let near = |distance: f32| ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0;
    let far = |distance: f32| a * (((distance - 5.0) * distance + 8.0) * distance - 4.0);
    let mode = b.node.text("mode").unwrap_or("nearest");
    Ok(match (mode, b.node.text("nearest_mode").unwrap_or("round_prefer_floor")) {
        ("linear", _) => (below, vec![1.0 - past, past]),
        ("cubic", _) => {
            (below - 1.0, vec![far(1.0 + past), near(past), near(1.0 - past), far(2.0 - past)])
        }
        ("nearest", "floor") => (below, vec![1.0]),
        ("nearest", "ceil") => (position.ceil(), vec![1.0]),
        ("nearest", "round_prefer_floor") => ((position - 0.5).ceil(), vec![1.0]),
        ("nearest", "round_prefer_ceil") => ((position + 0.5).floor(), vec![1.0]),
        (mode, rounding) => return unsupported(format!("the mode `{mode}` with `{rounding}`")),
    })
}
