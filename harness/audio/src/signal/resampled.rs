//! A signal at another rate, worked out a chunk at a time as it is read.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::Signal;
use crate::resample::{ResamplePlan, Resampler};
use crate::vector::excerpt;

pub(super) type Copies = Mutex<HashMap<(Resampler, u32), Arc<Chunks>>>;

/// The chunks that the held samples reach, which begin with the whole recording's `first`.
pub(super) struct Chunks {
    plan: Arc<ResamplePlan>,
    first: usize,
    chunks: Vec<OnceLock<Vec<f32>>>,
}

/// A [`Signal`] at some rate. Indices count from the start of the whole recording.
pub(crate) struct Resampled<'a> {
    signal: &'a Signal,
    rate: u32,
    /// `None` at the recording's own rate.
    copy: Option<Arc<Chunks>>,
}

impl Signal {
    pub(crate) fn at_rate(&self, resampler: Resampler, rate: u32) -> Resampled<'_> {
        let copy = (rate != self.rate()).then(|| {
            let mut copies = self.copies.lock().expect("planning does not panic");
            let copy = copies.entry((resampler, rate)).or_insert_with(|| {
                let plan = ResamplePlan::cached(resampler, self.rate(), rate);
                let held = [self.start, self.start + self.audio.samples.len()];
                let [first, last] = held.map(|sample| plan.output_len(sample) / plan.chunk_len());
                Arc::new(Chunks { plan, first, chunks: vec![OnceLock::new(); last - first + 1] })
            });
            copy.clone()
        });
        Resampled { signal: self, rate, copy }
    }
}

impl Resampled<'_> {
    /// The length of the whole recording.
    pub fn len(&self) -> usize {
        self.copy.as_ref().map_or(self.signal.len, |copy| copy.plan.output_len(self.signal.len))
    }

    /// Whether a window that starts here belongs to this section of the recording.
    pub fn owns(&self, start: usize) -> bool {
        self.signal.owned.contains(
            &((start as u128 * u128::from(self.signal.rate()) / u128::from(self.rate)) as usize),
        )
    }

    /// Hands over the samples in `range`, in order and in pieces.
    pub fn visit(&self, range: Range<usize>, mut visitor: impl FnMut(&[f32])) {
        let (held, start) = (&self.signal.audio().samples, self.signal.start);
        let Some(copy) = &self.copy else {
            return visitor(&held[range.start - start..range.end - start]);
        };
        for (index, part) in copy.plan.parts(range) {
            let fetch = |from, len| excerpt(held, from - start as isize, len);
            let compute =
                || copy.plan.mend_end(index, copy.plan.chunk(index, fetch), self.signal.len);
            visitor(&copy.chunks[index - copy.first].get_or_init(compute)[part]);
        }
    }
}
