//! Resampling by one dot product for each output sample, which suits any filter and ratio.

use multiversion::multiversion;

use super::Ratio;
use super::kernel::Kernel;
use crate::vector::{LANES, Lanes};

pub(super) const CHUNK_LEN: usize = 4096;

/// A table with a row for every phase that occurs may have this many taps.
const MAX_EXACT_TAPS: usize = 1 << 17;
/// Otherwise rows are interpolated. With this many to a lobe of the sinc, the error is -105 dB.
const ROWS_PER_LOBE: usize = 512;

pub(super) struct Polyphase {
    ratio: Ratio,
    /// The filter at `phases + 1` evenly spaced delays, from none to one input sample.
    rows: Vec<Lanes>,
    phases: usize,
    row_len: usize,
    /// The taps before the input sample that an output follows.
    lead: usize,
}

impl Polyphase {
    pub fn new(kernel: &Kernel, ratio: Ratio) -> Self {
        let reach = kernel.reach();
        let (lead, row_len) = (reach - 1, (2 * reach).div_ceil(LANES));
        let interpolated = (ROWS_PER_LOBE * ratio.up).div_ceil(ratio.down).min(ROWS_PER_LOBE);
        let phases = if ratio.up * 2 * reach <= MAX_EXACT_TAPS {
            ratio.up
        } else {
            interpolated.min(ratio.up)
        };
        let mut rows = Vec::with_capacity((phases + 1) * row_len);
        for phase in 0..=phases {
            let tap = |index: usize| kernel.tap(lead, phase as f64 / phases as f64, index);
            rows.extend(
                (0..row_len)
                    .map(|group| Lanes(std::array::from_fn(|lane| tap(group * LANES + lane)))),
            );
        }
        Self { ratio, rows, phases, row_len, lead }
    }

    /// The input samples that the `index`th chunk needs: the first, and how many.
    pub fn input_span(&self, index: usize) -> (isize, usize) {
        let Ratio { up, down } = self.ratio;
        let start = (index * CHUNK_LEN * down / up) as isize - self.lead as isize;
        (start, (CHUNK_LEN * down).div_ceil(up) + 1 + self.row_len * LANES)
    }

    pub fn chunk(&self, input: &[f32], index: usize) -> Vec<f32> {
        filter(self, input, index * CHUNK_LEN * self.ratio.down % self.ratio.up)
    }
}

/// The first output lies `remainder / up` of a sample after `input[lead]`.
#[multiversion(targets = "simd")]
fn filter(plan: &Polyphase, input: &[f32], mut remainder: usize) -> Vec<f32> {
    let Ratio { up, down } = plan.ratio;
    let (whole_step, part_step) = (down / up, down % up);
    let rows_per_part = plan.phases as f64 / up as f64;
    let mut start = 0;
    let mut output = vec![0.0; CHUNK_LEN];
    for sample in &mut output {
        let phase = remainder as f64 * rows_per_part;
        let (rows, blend) = (&plan.rows[phase as usize * plan.row_len..], phase.fract() as f32);
        let (groups, _) = input[start..][..plan.row_len * LANES].as_chunks::<LANES>();
        let (mut early, mut late) = (Lanes::default(), Lanes::default());
        for ((group, this), next) in groups.iter().zip(rows).zip(&rows[plan.row_len..]) {
            early = early + Lanes(*group) * *this;
            late = late + Lanes(*group) * *next;
        }
        *sample = (early + (late - early) * blend).0.iter().sum();

        (start, remainder) = (start + whole_step, remainder + part_step);
        if remainder >= up {
            (start, remainder) = (start + 1, remainder - up);
        }
    }
    output
}
