//! From a window of audio to the two compressed spectrograms that BirdNET's network takes.

use multiversion::multiversion;

use crate::cosine::{CosineTransform, Lanes};
use crate::fft::LANES;
use crate::power::power;

/// BirdNET's front end, with the constants of one model file.
pub struct BirdnetFrontEnd {
    pub(crate) samples: usize,
    pub(crate) frames: usize,
    /// A window is scaled to `((x - min) / (max - min + epsilon) - centre) * gain`.
    pub(crate) epsilon: f32,
    pub(crate) centre: f32,
    pub(crate) gain: f32,
    pub(crate) channels: [Channel; 2],
}

/// One of the spectrograms.
pub(crate) struct Channel {
    pub transform: CosineTransform,
    pub hop: usize,
    /// For each band, from the lowest, the bins that it weighs.
    pub filters: Vec<Vec<(usize, f32)>>,
    pub exponent: f32,
    pub scale: f32,
    pub offset: f32,
}

impl BirdnetFrontEnd {
    /// The rate at which BirdNET listens, in Hz.
    pub const SAMPLE_RATE: u32 = 48_000;

    /// The samples in a window: 144,000.
    pub fn window_length(&self) -> usize {
        self.samples
    }

    /// The shape of the network's input, without the batch axis: 96 bands, 511 frames, 2 channels.
    pub fn input_shape(&self) -> Vec<usize> {
        vec![self.channels[0].filters.len(), self.frames, 2]
    }

    /// Fills `out`, of [`input_shape`](Self::input_shape), from a window of
    /// [`window_length`](Self::window_length) samples. Other lengths panic.
    pub fn apply(&self, window: &[f32], out: &mut [f32]) {
        assert_eq!((window.len(), out.len()), (self.samples, self.input_shape().iter().product()));
        let scaled = scale(self, window);
        for (index, channel) in self.channels.iter().enumerate() {
            spectrogram(channel, &scaled, self.frames, out.as_chunks_mut().0, index);
        }
    }
}

/// Each step is rounded as in the graph. A silent band holds only rounding noise, so another order
/// of operations would give other features.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
fn scale(front_end: &BirdnetFrontEnd, window: &[f32]) -> Vec<f32> {
    let (mut lows, mut highs) = ([window[0]; LANES], [window[0]; LANES]);
    let (chunks, tail) = window.as_chunks::<LANES>();
    for chunk in chunks {
        for lane in 0..LANES {
            lows[lane] = if chunk[lane] < lows[lane] { chunk[lane] } else { lows[lane] };
            highs[lane] = if chunk[lane] > highs[lane] { chunk[lane] } else { highs[lane] };
        }
    }
    let low = lows.iter().chain(tail).fold(window[0], |low, &sample| low.min(sample));
    let high = highs.iter().chain(tail).fold(window[0], |high, &sample| high.max(sample));
    let BirdnetFrontEnd { epsilon, centre, gain, .. } = *front_end;
    let range = high - low + epsilon;
    let mut scaled = window.to_vec();
    for sample in &mut scaled {
        *sample = ((*sample - low) / range - centre) * gain;
    }
    scaled
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
fn spectrogram(
    channel: &Channel,
    signal: &[f32],
    frames: usize,
    out: &mut [[f32; 2]],
    index: usize,
) {
    let Channel { transform, hop, filters, exponent, scale, offset } = channel;
    // Each lane takes its own stretch of the window, so that a frame of all lanes lies in one piece.
    let per_lane = frames.div_ceil(LANES);
    let samples =
        side_by_side(signal, per_lane * hop, (per_lane - 1) * hop + transform.frame_length());
    let bin_pairs = filters.iter().flatten().map(|&(bin, _)| bin / 2 + 1).max().unwrap_or(0);
    let (mut bins, mut scratch) = (vec![[[0.0; LANES]; 2]; bin_pairs], transform.scratch());
    let mut bands = vec![[0.0; LANES]; filters.len() * per_lane];
    for frame in 0..per_lane {
        transform.apply(&samples[frame * hop..], &mut scratch, &mut bins);
        let bins = bins.as_flattened();
        for (band, filter) in bands.chunks_exact_mut(per_lane).zip(filters) {
            let mut sums = [0.0; LANES];
            for &(bin, weight) in filter {
                sums.iter_mut().zip(&bins[bin]).for_each(|(sum, value)| *sum += weight * value);
            }
            band[frame] = sums;
        }
    }
    for value in bands.as_flattened_mut() {
        *value = power(*value * *value, *exponent) * scale + offset;
    }
    // The highest band is the first row.
    for (row, band) in out.chunks_exact_mut(frames).rev().zip(bands.chunks_exact(per_lane)) {
        for (lane, stretch) in row.chunks_mut(per_lane).enumerate().take(LANES) {
            stretch.iter_mut().zip(band).for_each(|(pixel, values)| pixel[index] = values[lane]);
        }
    }
}

/// `length` samples in each lane, which start `apart` from each other. Past the end they are 0.
fn side_by_side(signal: &[f32], apart: usize, length: usize) -> Vec<Lanes> {
    /// So many rows stay in the nearest cache while each lane is filled.
    const PIECE: usize = 128;
    let (mut samples, mut piece) = (Vec::with_capacity(length + PIECE), [[0.0; LANES]; PIECE]);
    for start in (0..length).step_by(PIECE) {
        for lane in 0..LANES {
            let stretch = signal.get(lane * apart + start..).unwrap_or_default();
            piece.iter_mut().zip(stretch).for_each(|(row, sample)| row[lane] = *sample);
            piece.iter_mut().skip(stretch.len()).for_each(|row| row[lane] = 0.0);
        }
        samples.extend_from_slice(&piece);
    }
    samples
}
