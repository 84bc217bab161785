//! From rows of frames to the model's tensor: resizing, channels and the order of the axes.

use chorus_core::encode::{Choice, Encode, fill};
use chorus_core::{Error, Result};

use super::spec::{Axis, FeatureSpec};
use super::{MAX_VALUES, too_large};
use crate::check::checked;

/// Sizes are `[rows, frames]`.
pub(super) struct Layout {
    pub source: [usize; 2],
    pub size: [usize; 2],
    channels: usize,
    axes: Vec<Axis>,
}

impl Layout {
    pub fn new(spec: &FeatureSpec, source: [usize; 2]) -> Result<Self> {
        let size = spec.resize.unwrap_or(source);
        for side in size {
            checked("resize", side, 1..=MAX_VALUES)?;
        }
        let channels = checked("channels", spec.channels.unwrap_or(1), 1..=64)?;
        if size[0] * size[1] * channels > MAX_VALUES {
            let key = if spec.resize.is_some() { "resize" } else { "channels" };
            return Err(too_large(size[0] * size[1] * channels)
                .help(format!("lower `{key}`"))
                .at(key));
        }
        let axes = spec.layout.as_deref().unwrap_or(spec.conventions().layout).to_vec();
        let count = |wanted: Axis| axes.iter().filter(|axis| **axis == wanted).count();
        if count(Axis::Mels) != 1
            || count(Axis::Frames) != 1
            || count(Axis::Channels) > 1
            || (channels > 1 && count(Axis::Channels) == 0)
        {
            let error = Error::input(
                "`layout` needs \"mels\" and \"frames\" once each, and \"channels\" once if there are several",
            );
            return Err(error
                .help("write it like [\"channels\", \"mels\", \"frames\"], without the batch axis")
                .at("layout"));
        }
        Ok(Self { source, size, channels, axes })
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| self.len(*axis)).collect()
    }

    /// The length and the stride of channels, mels and frames.
    pub fn axes(&self) -> [(usize, usize); 3] {
        [Axis::Channels, Axis::Mels, Axis::Frames].map(|axis| (self.len(axis), self.stride(axis)))
    }

    pub fn time_axis(&self) -> usize {
        self.axes.iter().position(|axis| *axis == Axis::Frames).expect("a layout has frames")
    }

    fn len(&self, axis: Axis) -> usize {
        match axis {
            Axis::Channels => self.channels,
            Axis::Mels => self.size[0],
            Axis::Frames => self.size[1],
        }
    }

    fn stride(&self, axis: Axis) -> usize {
        self.axes
            .iter()
            .rev()
            .take_while(|inner| **inner != axis)
            .map(|inner| self.len(*inner))
            .product()
    }

    /// Whether rows of frames are the model's tensor as they stand.
    pub fn changes_nothing(&self) -> bool {
        self.size == self.source && self.channels == 1 && self.stride(Axis::Frames) == 1
    }

    /// Writes `values`, which are rows of frames, as the model's tensor.
    pub fn write(&self, values: &[f32], scratch: &mut [Vec<f32>; 2], out: &mut [f32]) {
        let values = if self.size == self.source { values } else { self.resize(values, scratch) };
        let [channel_stride, row_stride, frame_stride] = self.axes().map(|(_, stride)| stride);
        for channel in 0..self.channels {
            for (index, row) in values.chunks_exact(self.size[1]).enumerate() {
                let out = &mut out[channel * channel_stride + index * row_stride..];
                if frame_stride == 1 {
                    out[..row.len()].copy_from_slice(row);
                } else {
                    out.iter_mut()
                        .step_by(frame_stride)
                        .zip(row)
                        .for_each(|(out, value)| *out = *value);
                }
            }
        }
    }

    /// PyTorch's `interpolate(mode="bilinear")`: corners are not aligned, and nothing is smoothed.
    fn resize<'a>(&self, values: &[f32], [blended, resized]: &'a mut [Vec<f32>; 2]) -> &'a [f32] {
        let ([rows, frames], [new_rows, new_frames]) = (self.source, self.size);
        resized.clear();
        for (above, below, share) in neighbours(rows, new_rows) {
            blended.clear();
            let pairs = values[above * frames..][..frames].iter().zip(&values[below * frames..]);
            blended.extend(pairs.map(|(above, below)| above + (below - above) * share));
            let between = |(left, right, share): (usize, usize, f32)| {
                blended[left] + (blended[right] - blended[left]) * share
            };
            resized.extend(neighbours(frames, new_frames).map(between));
        }
        resized
    }
}

/// For each new index, the old ones on either side of it and the share of the second.
fn neighbours(old: usize, new: usize) -> impl Iterator<Item = (usize, usize, f32)> {
    let step = old as f64 / new as f64;
    (0..new as u32).map(move |index| {
        let position = ((f64::from(index) + 0.5) * step - 0.5).max(0.0);
        let before = position as u32;
        (before as usize, (before as usize + 1).min(old - 1), (position - f64::from(before)) as f32)
    })
}

impl Encode for Layout {
    fn encode(&self, out: &mut String) {
        let Self { source, size, channels, axes } = self;
        let template = "Layout { source: $, size: $, channels: $, axes: $ }";
        fill(out, template, &[source, size, channels, &Vec::from_iter(axes.iter().map(Choice))]);
    }
}
