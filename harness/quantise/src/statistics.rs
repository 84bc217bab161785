//! What the network's values are like on the calibration windows.

use std::collections::HashMap;

use chorus_core::{Error, Result};
use multiversion::multiversion;

use crate::product::Product;

/// One value in one call, with a number for each channel.
#[derive(Clone)]
pub struct Summary {
    pub lowest: Vec<f32>,
    pub highest: Vec<f32>,
    mean: Vec<f32>,
    mean_square: Vec<f32>,
}

/// One value in every call.
#[derive(Clone, Default)]
pub struct Observed {
    pub calls: Vec<Summary>,
    /// The one that counts channels.
    axis: usize,
    /// The elements of one channel in one call.
    pub places: usize,
}

/// What a layer reads.
#[derive(Clone, Default)]
pub struct Patches {
    /// The mean of each call's.
    pub means: Vec<Vec<f32>>,
    /// A few from each call.
    pub samples: Vec<Vec<f32>>,
}

#[derive(Clone, Default)]
pub struct Statistics {
    pub values: HashMap<String, Observed>,
    /// By each layer's output.
    pub patches: HashMap<String, Patches>,
}

impl Statistics {
    /// Notes a value of one call, which has this shape and its channels along `axis`.
    pub fn observe(
        &mut self,
        name: &str,
        values: &[f32],
        shape: &[usize],
        axis: usize,
    ) -> Result<()> {
        let (channels, area) = (shape[axis], shape[axis + 1..].iter().product());
        let summary = summarise(values, channels, area);
        if !summary.mean_square.iter().all(|square| square.is_finite()) {
            return Err(Error::input(format!(
                "the network's value `{name}` is not finite on this audio"
            ))
            .help("check that the card's front end is the one used in training"));
        }
        let observed = Observed { calls: vec![summary], axis, places: values.len() / channels };
        self.values.insert(name.to_owned(), observed);
        Ok(())
    }

    /// Notes a layer's input in the call with this number.
    pub fn observe_input(&mut self, product: &Product, input: &[f32], call: usize, samples: usize) {
        // Multiples of the golden ratio spread the samples evenly over the places.
        let share =
            |sample: usize| ((call * samples + sample + 1) as f64 * 0.618_033_988_75).fract();
        let count = product.patch_count(input) as f64;
        let samples =
            (0..samples).map(|sample| product.patch(input, (share(sample) * count) as usize));
        let patches =
            Patches { means: vec![product.mean_patch(input)], samples: samples.collect() };
        self.patches.insert(product.output.clone(), patches);
    }

    pub fn append(&mut self, later: Self) {
        for (name, observed) in later.values {
            let own = self.values.entry(name).or_default();
            own.calls.extend(observed.calls);
            (own.axis, own.places) = (observed.axis, observed.places);
        }
        for (name, patches) in later.patches {
            let own = self.patches.entry(name).or_default();
            own.means.extend(patches.means);
            own.samples.extend(patches.samples);
        }
    }
}

impl Observed {
    /// Those of the channels of a layer that reads this value. They are taken as equal if the
    /// layer's channels lie along another axis.
    pub fn variances(&self, reader: &Product) -> Vec<f32> {
        let means = average(self.calls.iter().map(|call| &call.mean));
        let squares = average(self.calls.iter().map(|call| &call.mean_square));
        let own = squares.iter().zip(means).map(|(square, mean)| (square - mean * mean).max(0.0));
        match self.axis == reader.channel_axis {
            true => own.collect(),
            false => vec![own.sum::<f32>() / squares.len() as f32; reader.channels],
        }
    }

    /// Follows a change of each channel to `(value - shift) / divisor`.
    pub fn rescale(&mut self, shifts: &[f32], divisors: &[f32]) {
        for call in &mut self.calls {
            for (channel, (shift, divisor)) in shifts.iter().zip(divisors).enumerate() {
                let mean = call.mean[channel];
                let square = call.mean_square[channel] - 2.0 * mean * shift + shift * shift;
                call.mean_square[channel] = square / (divisor * divisor);
                for values in [&mut call.lowest, &mut call.highest, &mut call.mean] {
                    values[channel] = (values[channel] - shift) / divisor;
                }
            }
        }
    }
}

impl Patches {
    /// As [`Observed::rescale`], for a layer that reads no padding unless the shifts are 0.
    pub fn rescale(&mut self, shifts: &[f32], divisors: &[f32]) {
        for patch in self.means.iter_mut().chain(&mut self.samples) {
            let taps = patch.len() / divisors.len();
            for (own, (shift, divisor)) in patch.chunks_mut(taps).zip(shifts.iter().zip(divisors)) {
                own.iter_mut().for_each(|value| *value = (*value - shift) / divisor);
            }
        }
    }
}

/// The mean of some lists of one length.
pub fn average<'a>(lists: impl IntoIterator<Item = &'a Vec<f32>>) -> Vec<f32> {
    let (mut sums, mut count) = (Vec::new(), 0.0);
    for list in lists {
        sums.resize(list.len(), 0.0);
        sums.iter_mut().zip(list).for_each(|(sum, value)| *sum += value);
        count += 1.0;
    }
    sums.into_iter().map(|sum| sum / count).collect()
}

/// `area` is the number of consecutive values that belong to one channel.
#[multiversion(targets = "simd")]
fn summarise(values: &[f32], channels: usize, area: usize) -> Summary {
    // Each lane has sums of its own, so that the loop is one of vectors.
    let lanes = area.min(32);
    let mut lowest = vec![f32::INFINITY; channels * lanes];
    let mut highest = vec![f32::NEG_INFINITY; channels * lanes];
    let (mut sums, mut squares) = (vec![0.0; channels * lanes], vec![0.0; channels * lanes]);
    let mut add = |first: usize, run: &[f32]| {
        let ends = lowest[first..].iter_mut().zip(&mut highest[first..]);
        let moments = sums[first..].iter_mut().zip(&mut squares[first..]);
        for (((low, high), (sum, square)), &value) in ends.zip(moments).zip(run) {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
            *sum += value;
            *square += value * value;
        }
    };
    for item in values.chunks(channels * area) {
        if lanes == area {
            add(0, item);
            continue;
        }
        for (channel, plane) in item.chunks(area).enumerate() {
            plane.chunks(lanes).for_each(|run| add(channel * lanes, run));
        }
    }
    let places = (values.len() / channels) as f32;
    let means =
        |sums: Vec<f32>| sums.chunks(lanes).map(|own| own.iter().sum::<f32>() / places).collect();
    let ends = |ends: Vec<f32>, pick: fn(f32, f32) -> f32| {
        ends.chunks(lanes).map(|own| own.iter().copied().fold(own[0], pick)).collect()
    };
    Summary {
        lowest: ends(lowest, f32::min),
        highest: ends(highest, f32::max),
        mean: means(sums),
        mean_square: means(squares),
    }
}
