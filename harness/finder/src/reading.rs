//! The ways to read a tensor as spectrograms: which axes are windows, channels, mels and frames.

use std::f64::consts::PI;

use chorus_audio::Axis;
use chorus_core::Matrix;

use crate::Tensor;
use crate::numbers::{least, mean_and_deviation, quantile};

const MAX_CHANNELS: usize = 4;
const MIN_ROWS: usize = 4;
const MIN_FRAMES: usize = 10;

pub(crate) struct Reading {
    pub window_count: usize,
    pub channels: usize,
    pub layout: Vec<Axis>,
    /// The first window, as rows of frames.
    pub first: Matrix,
    /// The frames that differ from both neighbours, as those of silence and of padding do not.
    pub live_frames: Vec<usize>,
}

impl Reading {
    /// `input_rank` is the number of axes that the network takes after the batch axis.
    pub fn all(tensor: Tensor<'_>, card_layout: &[Axis], input_rank: usize) -> Vec<Self> {
        let mut shape = tensor.shape.to_vec();
        while let Some(axis) = shape.iter().position(|len| *len == 1).filter(|_| shape.len() > 4) {
            shape.remove(axis);
        }
        let (window_count, window) = match shape[..] {
            [_, _] => (1, &shape[..]),
            [_, _, channels] if channels <= MAX_CHANNELS => (1, &shape[..]),
            [count, _, _] | [count, _, _, _] => (count, &shape[1..]),
            _ => return Vec::new(),
        };
        let channel_axis = (0..window.len()).min_by_key(|axis| window[*axis]);
        let channel_axis = channel_axis.filter(|_| window.len() == 3);
        let read = |order: [Axis; 2]| {
            let mut layout = order.to_vec();
            channel_axis.into_iter().for_each(|axis| layout.insert(axis, Axis::Channels));
            let len_and_stride = |wanted: Axis| {
                let axis = layout.iter().position(|axis| *axis == wanted)?;
                Some((window[axis], window[axis + 1..].iter().product::<usize>()))
            };
            let (rows, row_stride) = len_and_stride(Axis::Mels)?;
            let (frames, frame_stride) = len_and_stride(Axis::Frames)?;
            let value =
                |at: usize| tensor.values[at / frames * row_stride + at % frames * frame_stride];
            let first = Matrix::new(frames, (0..rows * frames).map(value).collect());
            let channels = channel_axis.map_or(1, |axis| window[axis]);
            // An axis of one channel changes no value, so only the network can tell if there is one.
            match (layout.len(), input_rank) {
                (3, 2) if channels == 1 => layout = order.to_vec(),
                (2, 3) if card_layout.last() == Some(&Axis::Channels) => {
                    layout.push(Axis::Channels)
                }
                (2, 3) => layout.insert(0, Axis::Channels),
                _ => {}
            }
            let live_frames = live_frames(&first);
            let is_usable = rows >= MIN_ROWS && live_frames.len() >= MIN_FRAMES;
            is_usable.then_some(Self { window_count, channels, layout, first, live_frames })
        };
        [[Axis::Mels, Axis::Frames], [Axis::Frames, Axis::Mels]]
            .into_iter()
            .filter_map(read)
            .collect()
    }

    pub fn rows(&self) -> usize {
        self.first.row_count()
    }

    pub fn frames(&self) -> usize {
        self.first.column_count()
    }

    /// The frames before any padding.
    pub fn filled_frames(&self) -> usize {
        self.live_frames.last().map_or(0, |last| last + 1)
    }

    /// The values on a logarithmic scale, whether or not they came on one. Those at the floor are NaN.
    pub fn levels(&self) -> Matrix {
        let floor = least(self.first.values());
        let columns =
            |row: &[f32]| Vec::from_iter(self.live_frames.iter().map(|frame| row[*frame]));
        let heights = self.first.rows().flat_map(columns).map(|value| value - floor);
        let heights: Vec<f32> = heights.filter(|height| *height > 0.0).collect();
        let small = quantile(heights.iter().copied(), 0.02);
        let logarithms: Vec<f32> = heights.iter().map(|height| (height + small).ln()).collect();
        let is_linear = skewness(&logarithms).abs() < 0.5 * skewness(&heights).abs();
        self.first.map(|value| match value - floor {
            0.0 => f32::NAN,
            height if is_linear => (height + small).ln(),
            height => height,
        })
    }

    /// The smooth spectrogram that the rows stand for, if they are cepstral coefficients.
    pub fn levels_of_cepstra(&self) -> Matrix {
        let count = self.rows();
        let mut levels = Matrix::zeros(count, self.frames());
        for (row, out) in levels.rows_mut().enumerate() {
            for (index, coefficients) in self.first.rows().enumerate() {
                let weight = (PI * index as f64 * (row as f64 + 0.5) / count as f64).cos() as f32;
                out.iter_mut().zip(coefficients).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        levels
    }
}

fn live_frames(window: &Matrix) -> Vec<usize> {
    let frames = window.column_count();
    let is_like_next =
        |frame: usize| frame + 1 < frames && window.rows().all(|row| row[frame] == row[frame + 1]);
    let is_dead = |frame: usize| is_like_next(frame) || (frame > 0 && is_like_next(frame - 1));
    (0..frames).filter(|frame| !is_dead(*frame)).collect()
}

fn skewness(values: &[f32]) -> f64 {
    let (mean, deviation) = mean_and_deviation(values);
    let cubes = values.iter().map(|value| ((f64::from(*value) - mean) / deviation).powi(3));
    cubes.sum::<f64>() / values.len() as f64
}
