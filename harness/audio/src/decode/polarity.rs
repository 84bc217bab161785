//! Finding channels that cancel in their mean, as when one microphone is wired the wrong way round.
//!
//! A whole file gets one verdict. Two spaced microphones hear many a whistle in opposite phase, so
//! a verdict for each moment would change ordinary recordings.

use chorus_core::{Error, Result};

use super::Header;
use super::downmix::{Downmix, Mixer};

/// While a file is decoded, one frame in so many is looked at. A prime is in step with few tones.
const STRIDE: usize = 61;
/// A suspect file with no more frames is measured on all of them.
const MAX_FRAMES_IN_FULL: u64 = 1 << 22;
/// The work grows with the square of the channels, so those of a large array are left out.
const MAX_CHANNELS: usize = 32;
/// A channel with a tenth of another's power cannot cancel it.
const MIN_POWER_RATIO: f64 = 0.1;
/// -90 dBFS, in which there is nothing to lose.
const SILENT_POWER: f64 = 1e-9;
/// A channel is inverted only if its correlation with another is as clearly negative as this.
const INVERTED_CORRELATION: f64 = -0.3;

/// When channels count as cancelling.
#[derive(Clone, Copy)]
struct Limits {
    /// Of two channels, over the whole file.
    correlation: f64,
    /// The share of the channels' power that is left in the sum of a stretch that vanishes.
    power_left: f64,
    /// The share of the stretches that may vanish.
    stretches: f64,
}

const CANCELLING: Limits = Limits { correlation: -0.9, power_left: 2e-3, stretches: 0.05 };
/// Wider, so that the chance in a sample of the frames hides no file that is past the limits.
const SUSPECT: Limits = Limits { correlation: -0.8, power_left: 5e-3, stretches: 0.025 };

/// How a file's channels vary together, gathered over stretches of about a quarter of a second.
pub(super) struct Correlations {
    limits: Limits,
    stride: usize,
    /// Frames to pass over before the next that is looked at.
    skip: usize,
    points_per_stretch: usize,
    stretch: Stretch,
    /// Of the finished stretches: the sums of their products, and their points.
    products: Vec<f64>,
    points: usize,
    vanished: usize,
}

impl Correlations {
    /// Cheap enough to run beside every decoding.
    pub fn sampled(header: Header) -> Self {
        Self::new(header, STRIDE, SUSPECT)
    }

    fn new(header: Header, stride: usize, limits: Limits) -> Self {
        let channels = header.channels.min(MAX_CHANNELS);
        Self {
            limits,
            stride,
            skip: 0,
            points_per_stretch: (header.rate as usize / 4).max(1024) / stride,
            stretch: Stretch::new(channels),
            products: vec![0.0; channels * channels],
            points: 0,
            vanished: 0,
        }
    }

    pub fn add(&mut self, frames: usize, sample: impl Fn(usize, usize) -> f32) {
        let mut frame = self.skip;
        while frame < frames {
            let room = self.points_per_stretch - self.stretch.points;
            let points = (frames - frame).div_ceil(self.stride).min(room);
            self.stretch.add(points, |point, channel| sample(frame + point * self.stride, channel));
            if points == room {
                self.finish_stretch();
            }
            frame += points * self.stride;
        }
        self.skip = frame - frames;
    }

    fn finish_stretch(&mut self) {
        let (channels, points) = (self.channels(), self.stretch.points);
        let (mut of_sum, mut of_channels) = (0.0, 0.0);
        for (one, other) in pairs(channels) {
            let product = self.stretch.product(one, other);
            self.products[one * channels + other] += product;
            of_sum += if one == other { product } else { 2.0 * product };
            of_channels += if one == other { product } else { 0.0 };
        }
        let has_sound = of_channels > SILENT_POWER * (points * channels) as f64;
        self.vanished += usize::from(has_sound && of_sum < self.limits.power_left * of_channels);
        self.points += points;
        self.stretch.clear();
    }

    fn channels(&self) -> usize {
        self.stretch.sums.len()
    }

    /// `other` is no higher than `one`.
    fn product(&self, one: usize, other: usize) -> f64 {
        self.products[one * self.channels() + other] + self.stretch.product(one, other)
    }

    /// Zero for channels of which one is too quiet to matter to the other.
    fn correlation(&self, one: usize, other: usize) -> f64 {
        let (power, other_power) = (self.product(one, one), self.product(other, other));
        let floor = SILENT_POWER * (self.points + self.stretch.points) as f64;
        if power.min(other_power) <= floor.max(MIN_POWER_RATIO * power.max(other_power)) {
            return 0.0;
        }
        self.product(one, other) / (power * other_power).sqrt()
    }

    /// Whether sound has been lost from the mean so far.
    pub fn cancel(&self) -> bool {
        let stretches = self.points / self.points_per_stretch;
        let is_mirrored = |(one, other)| self.correlation(one, other) < self.limits.correlation;
        self.vanished as f64 > (self.limits.stretches * stretches as f64).max(1.0)
            || pairs(self.channels()).any(is_mirrored)
    }

    /// The channels to invert, so that each agrees with the earlier one that is most like it.
    fn opposed_channels(&self) -> Vec<usize> {
        let mut inverted = Vec::new();
        for channel in 1..self.channels() {
            let with = |earlier| {
                let sign = if inverted.contains(&earlier) { -1.0 } else { 1.0 };
                sign * self.correlation(channel, earlier)
            };
            let closest = (0..channel).map(with).max_by(|a, b| a.abs().total_cmp(&b.abs()));
            if closest.is_some_and(|correlation| correlation < INVERTED_CORRELATION) {
                inverted.push(channel);
            }
        }
        inverted
    }
}

/// The downmix of a suspect file. `pass` decodes all of it through a mixer.
pub(super) fn settle(
    header: Header,
    refuse: impl FnOnce(Error) -> Error,
    pass: impl Fn(&mut Mixer) -> Result<()>,
) -> Result<Downmix> {
    let stride = if header.frames.unwrap_or(0) <= MAX_FRAMES_IN_FULL { 1 } else { STRIDE };
    let measure = |downmix: Downmix| {
        let correlations = Some(Correlations::new(header, stride, CANCELLING));
        let mut mixer = Mixer { downmix, correlations };
        pass(&mut mixer).map(|()| mixer.correlations.expect("it was set above"))
    };
    let as_stored = measure(Downmix::Mean)?;
    if !as_stored.cancel() {
        return Ok(Downmix::Mean);
    }
    let mended = Downmix::Inverting(as_stored.opposed_channels());
    if measure(mended.clone())?.cancel() {
        return Err(refuse(Error::input(
            "the channels cancel in some parts of the recording and not in others, so no one mix holds all its sound",
        )));
    }
    Ok(mended)
}

/// Each channel with itself and with every earlier one.
fn pairs(channels: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..channels).flat_map(|one| (0..=one).map(move |other| (one, other)))
}

struct Stretch {
    points: usize,
    frame: Vec<f64>,
    sums: Vec<f64>,
    /// A square of which the lower half is filled.
    products: Vec<f64>,
}

impl Stretch {
    fn new(channels: usize) -> Self {
        let zeros = |len| vec![0.0; len];
        Self {
            points: 0,
            frame: zeros(channels),
            sums: zeros(channels),
            products: zeros(channels * channels),
        }
    }

    /// `sample(point, channel)` gives the samples of so many further points.
    fn add(&mut self, points: usize, sample: impl Fn(usize, usize) -> f32) {
        self.points += points;
        // Stereo is nearly every file that comes here, so its sums are kept in registers.
        if let ([left_sum, right_sum], [left_squares, _, crossed, right_squares]) =
            (&mut self.sums[..], &mut self.products[..])
        {
            let totals = [left_sum, right_sum, left_squares, right_squares, crossed];
            let mut sums = totals.each_ref().map(|total| **total);
            for point in 0..points {
                let (left, right) = (f64::from(sample(point, 0)), f64::from(sample(point, 1)));
                let terms = [left, right, left * left, right * right, left * right];
                sums = std::array::from_fn(|index| sums[index] + terms[index]);
            }
            totals.into_iter().zip(sums).for_each(|(total, sum)| *total = sum);
            return;
        }
        for point in 0..points {
            for (channel, row) in self.products.chunks_exact_mut(self.sums.len()).enumerate() {
                let value = f64::from(sample(point, channel));
                self.frame[channel] = value;
                self.sums[channel] += value;
                row.iter_mut()
                    .zip(&self.frame[..=channel])
                    .for_each(|(sum, other)| *sum += value * other);
            }
        }
    }

    /// The sum of products about the means, since an offset that both channels share is no sound.
    fn product(&self, one: usize, other: usize) -> f64 {
        let of_means = self.sums[one] * self.sums[other] / self.points.max(1) as f64;
        self.products[one * self.sums.len() + other] - of_means
    }

    fn clear(&mut self) {
        self.points = 0;
        self.sums.fill(0.0);
        self.products.fill(0.0);
    }
}
