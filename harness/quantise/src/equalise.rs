//! Choosing how far to even out the ranges of a group's channels.
//!
//! One step serves all the channels of a value, so a narrow channel beside a wide one gets few
//! levels. Dividing each channel by a power of its range mends that, but makes the next layer's
//! weights uneven instead, as in SmoothQuant (Xiao et al., 2023). The power is the one with the
//! least expected error from both.

use std::collections::HashMap;

use chorus_graph::Graph;

use crate::groups::{Group, Scaling};
use crate::layout::Layers;
use crate::network::elements;
use crate::product::Product;
use crate::range::{extent, squared_error};
use crate::rounding::step_for;
use crate::statistics::{Observed, Statistics};

const POWERS: [f32; 6] = [0.0, 0.25, 0.4, 0.55, 0.7, 0.85];
/// The rows of a layer from which the error of its weights is estimated.
const SAMPLED_ROWS: usize = 48;
/// The share of the error that may be left, for a multiplication over a whole value to be worth its time.
const WORTH_A_PASS: f64 = 0.6;
/// The share of the weights' squared error that is left once `rounding` has made up for it.
const LEFT_BY_ROUNDING: f64 = 0.3;
/// Added to each channel's range, as a share of the mean range. A channel that these windows hardly
/// stir so keeps room for sounds that do.
const ROOM: f32 = 0.25;

/// A layer in int8 that reads the group.
struct Reader<'a> {
    product: &'a Product,
    /// Some of its rows, each with its number.
    rows: Vec<(usize, Vec<f32>)>,
    /// Of its input's channels.
    variances: Vec<f32>,
    /// The sum of each input channel's squared weights.
    energies: Vec<f32>,
    /// The variance that its outputs would have together, were its inputs independent.
    signal: f32,
}

/// `None` if the group is best left as it is.
pub fn choose(
    group: &Group,
    graph: &Graph,
    products: &HashMap<String, Product>,
    layers: &Layers,
    statistics: &Statistics,
) -> Option<Scaling> {
    let readers = group.readers.intersection(layers).filter(|_| !group.is_rigid);
    let readers: Vec<Reader<'_>> =
        readers.map(|layer| Reader::new(&products[layer], graph, statistics)).collect();
    let first = readers.first()?.product;
    let ones = vec![1.0; first.channels];
    let mut points: Vec<Observed> =
        group.values.keys().filter_map(|name| statistics.values.get(name).cloned()).collect();
    let mut shifts = vec![0.0; first.channels];
    if group.can_shift {
        shifts = channel_ends(&points, 0..usize::MAX)
            .iter()
            .map(|(low, high)| (low + high) / 2.0)
            .collect();
        points.iter_mut().for_each(|point| point.rescale(&shifts, &ones));
    }
    let mut importance = vec![0.0; first.channels];
    for reader in &readers {
        let shares =
            reader.energies.iter().map(|energy| energy / reader.signal / readers.len() as f32);
        importance.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share);
    }
    // Ranges from some calls are judged on the others, which shows what a narrow range would clip.
    let calls = points[0].calls.len();
    let fitted = (calls * 2).div_ceil(3);
    let ends = channel_ends(&points, 0..fitted);
    let error = |power: f32| {
        let divisors = divisors(&ends, power);
        let of_values = points.iter().map(|point| {
            let (seen, unseen) = (&point.calls[..fitted], &point.calls[fitted.min(calls - 1)..]);
            squared_error(extent(seen, &divisors), unseen, point.places, &divisors, &importance)
        });
        let of_weights = readers.iter().map(|reader| reader.error_of_weights(&divisors));
        of_values.sum::<f64>() + LEFT_BY_ROUNDING * of_weights.sum::<f64>()
    };
    let errors = POWERS.map(|power| (error(power), power));
    let (least, power) = errors.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let needs_a_pass = group.extra_elements * 4 > elements(graph, &first.input);
    if (needs_a_pass && least > WORTH_A_PASS * errors[0].0) || (power == 0.0 && !group.can_shift) {
        return None;
    }
    Some(Scaling { divisors: divisors(&channel_ends(&points, 0..calls), power), shifts })
}

/// Each channel's lowest and highest value at any of the points, in these calls.
fn channel_ends(points: &[Observed], calls: std::ops::Range<usize>) -> Vec<(f32, f32)> {
    let mut ends = vec![(f32::INFINITY, f32::NEG_INFINITY); points[0].calls[0].lowest.len()];
    for call in points.iter().flat_map(|point| point.calls.iter().take(calls.end)) {
        for ((low, high), (lowest, highest)) in
            ends.iter_mut().zip(call.lowest.iter().zip(&call.highest))
        {
            (*low, *high) = (low.min(*lowest), high.max(*highest));
        }
    }
    ends
}

fn divisors(ends: &[(f32, f32)], power: f32) -> Vec<f32> {
    let sizes: Vec<f32> = ends.iter().map(|(low, high)| high.max(-low)).collect();
    let mean = sizes.iter().sum::<f32>() / sizes.len() as f32 + 1e-20;
    sizes.iter().map(|size| (size / mean + ROOM).powf(power)).collect()
}

impl<'a> Reader<'a> {
    fn new(product: &'a Product, graph: &Graph, statistics: &Statistics) -> Self {
        let (all, length) = (product.rows(graph), product.row_length());
        let mut energies = vec![0.0; product.channels * product.taps()];
        for (rows, sums) in all.chunks(all.len() / product.groups).zip(energies.chunks_mut(length))
        {
            for row in rows.chunks(length) {
                sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += weight * weight);
            }
        }
        let energies: Vec<f32> =
            energies.chunks(product.taps()).map(|taps| taps.iter().sum()).collect();
        let variances = statistics.values[&product.input].variances(product);
        let rows = all.chunks(length).enumerate().step_by(product.outputs.div_ceil(SAMPLED_ROWS));
        Self {
            product,
            rows: rows.map(|(number, row)| (number, row.to_vec())).collect(),
            signal: crate::rounding::dot(&energies, &variances) + 1e-20,
            variances,
            energies,
        }
    }

    /// The variance that rounding each weight to its nearest level adds to the outputs, as a share of theirs.
    fn error_of_weights(&self, divisors: &[f32]) -> f64 {
        let product = self.product;
        let for_taps = |values: Vec<f32>| {
            Vec::from_iter(values.into_iter().flat_map(|value| vec![value; product.taps()]))
        };
        let variances = self
            .variances
            .iter()
            .zip(divisors)
            .map(|(variance, divisor)| variance / (divisor * divisor));
        let (variances, divisors) = (for_taps(variances.collect()), for_taps(divisors.to_vec()));
        let errors = self.rows.iter().map(|(number, row)| {
            let scaled = row
                .iter()
                .zip(product.columns_of(*number, &divisors))
                .map(|(weight, divisor)| weight * divisor);
            step_for(scaled).powi(2) / 12.0
                * product.columns_of(*number, &variances).iter().sum::<f32>()
        });
        f64::from(
            errors.sum::<f32>() * product.outputs as f32 / self.rows.len() as f32 / self.signal,
        )
    }
}
