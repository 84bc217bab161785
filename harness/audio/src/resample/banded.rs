//! Resampling with successive outputs across the lanes of a vector: the fast way to apply a short
//! filter at a simple ratio, since no sum has to be taken across lanes.

use std::array;

use multiversion::multiversion;

use super::Ratio;
use super::kernel::Kernel;
use crate::vector::{LANES, Lanes};

/// Periods that are filtered together share the loads of their weights.
const GROUP: usize = 4;
/// With more vectors of weights than this, a table no longer stays in the processor's caches.
const MAX_WEIGHTS: usize = 1 << 14;
const MIN_CHUNK_LEN: usize = 4096;

/// The weights repeat after a period, which is a whole number of vectors of outputs.
pub(super) struct Banded {
    bands: Vec<Band>,
    /// The input samples in a period.
    input_hop: usize,
    /// The periods in a chunk.
    periods: usize,
    /// The taps before the input sample that an output follows.
    lead: usize,
}

/// One vector of outputs.
struct Band {
    /// Its first input, counted from the period's first.
    first: usize,
    /// For each input, its weight in each output.
    weights: Vec<Lanes>,
}

impl Banded {
    /// `None` if the table would be too large.
    pub fn new(kernel: &Kernel, Ratio { up, down }: Ratio) -> Option<Self> {
        let period = (1..=LANES).map(|times| times * up).find(|len| len % LANES == 0)?;
        let (taps, lead) = (2 * kernel.reach(), kernel.reach() - 1);
        if period / LANES * (taps + LANES * down / up) > MAX_WEIGHTS {
            return None;
        }
        let band = |first_output: usize| {
            let base = |lane: usize| (first_output + lane) * down / up;
            let weight = |input: usize, lane: usize| {
                let delay = ((first_output + lane) * down % up) as f64 / up as f64;
                kernel.tap(lead + base(lane), delay, input)
            };
            let inputs = base(0)..base(LANES - 1) + taps;
            let weights = inputs.map(|input| Lanes(array::from_fn(|lane| weight(input, lane))));
            Band { first: base(0), weights: weights.collect() }
        };
        Some(Self {
            bands: (0..period).step_by(LANES).map(band).collect(),
            input_hop: period * down / up,
            periods: MIN_CHUNK_LEN.div_ceil(period).next_multiple_of(GROUP),
            lead,
        })
    }

    pub fn chunk_len(&self) -> usize {
        self.periods * self.bands.len() * LANES
    }

    /// The input samples that the `index`th chunk needs: the first, and how many.
    pub fn input_span(&self, index: usize) -> (isize, usize) {
        let len = self.periods * self.input_hop;
        ((index * len) as isize - self.lead as isize, len + 2 * (self.lead + 1))
    }

    pub fn chunk(&self, input: &[f32]) -> Vec<f32> {
        filter(self, input)
    }
}

#[multiversion(targets = "simd")]
fn filter(plan: &Banded, input: &[f32]) -> Vec<f32> {
    let mut output = vec![0.0; plan.chunk_len()];
    let (vectors, _) = output.as_chunks_mut::<LANES>();
    for (index, Band { first, weights }) in plan.bands.iter().enumerate() {
        for period in (0..plan.periods).step_by(GROUP) {
            let [a, b, c, d]: [&[f32]; GROUP] = array::from_fn(|member| {
                &input[(period + member) * plan.input_hop + first..][..weights.len()]
            });
            let mut sums = [Lanes::default(); GROUP];
            // Written out like this, the loop has no bounds checks, and the sums stay in registers.
            for ((((weights, a), b), c), d) in weights.iter().zip(a).zip(b).zip(c).zip(d) {
                for lane in 0..LANES {
                    sums[0].0[lane] += weights.0[lane] * a;
                    sums[1].0[lane] += weights.0[lane] * b;
                    sums[2].0[lane] += weights.0[lane] * c;
                    sums[3].0[lane] += weights.0[lane] * d;
                }
            }
            for (member, sum) in sums.iter().enumerate() {
                vectors[(period + member) * plan.bands.len() + index] = sum.0;
            }
        }
    }
    output
}
