//! Dropping a recording's silences and repeating a short one, before it is cut into windows.

use std::ops::Range;

use chorus_core::Result;
use chorus_core::encode::{Encode, fill};

use super::{AudioSpec, MAX_WINDOW_SAMPLES, samples_in};
use crate::check::{optional, unused};
use crate::vector::moments;

/// Lengths are in samples.
pub(super) struct Edit {
    trim: Option<Trim>,
    min_len: usize,
}

struct Trim {
    db: f64,
    block: usize,
}

/// An edited recording, which knows where its samples came from.
pub(super) struct Edited {
    pub samples: Vec<f32>,
    block: usize,
    /// The original start of each block that was kept.
    origins: Vec<usize>,
    /// The length before repeating.
    period: usize,
}

impl Edit {
    pub fn new(spec: &AudioSpec) -> Result<Self> {
        let rate = spec.sample_rate;
        if spec.trim_db.is_none() {
            unused("trim_block_seconds", &spec.trim_block_seconds, "without `trim_db`")?;
        }
        let block =
            optional("trim_block_seconds", spec.trim_block_seconds, 0.001..=60.0)?.unwrap_or(0.2);
        let trim = optional("trim_db", spec.trim_db, 1.0..=200.0)?
            .map(|db| Trim { db, block: samples_in(block, rate).max(1) });
        let least = optional(
            "repeat_to_seconds",
            spec.repeat_to_seconds,
            0.0..=MAX_WINDOW_SAMPLES as f64 / f64::from(rate),
        )?;
        Ok(Self { trim, min_len: least.map_or(0, |least| samples_in(least, rate)) })
    }

    /// Whether a recording of this length may be changed.
    pub fn touches(&self, len: usize) -> bool {
        len > 0 && (self.trim.is_some() || len < self.min_len)
    }

    /// Edits a recording that is not empty. The loudest block always stays.
    pub fn apply(&self, samples: &[f32]) -> Edited {
        let (db, block) =
            self.trim.as_ref().map_or((0.0, samples.len()), |trim| (trim.db, trim.block));
        let powers: Vec<f64> =
            samples.chunks(block).map(|block| moments(block).mean_square()).collect();
        let threshold = powers.iter().copied().fold(0.0, f64::max) * 10f64.powf(-db / 10.0);
        let (mut kept, mut origins) = (Vec::new(), Vec::new());
        for (index, (sound, power)) in samples.chunks(block).zip(powers).enumerate() {
            if power >= threshold || power.is_nan() {
                kept.extend(sound);
                origins.push(index * block);
            }
        }
        let period = kept.len();
        while kept.len() < self.min_len {
            kept.extend_from_within(..period);
        }
        Edited { samples: kept, block, origins, period }
    }
}

impl Edited {
    /// The stretches of the original that `range` holds, one after the other.
    pub fn stretches(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let (mut stretches, mut at) = (Vec::<Range<usize>>::new(), range.start);
        while at < range.end {
            let (index, offset) = (at % self.period, at % self.period % self.block);
            let len = (self.block - offset).min(self.period - index).min(range.end - at);
            let start = self.origins[index / self.block] + offset;
            match stretches.last_mut().filter(|last| last.end == start) {
                Some(last) => last.end += len,
                None => stretches.push(start..start + len),
            }
            at += len;
        }
        stretches
    }

    /// The shortest stretch of the original that holds all of `range`, which is not empty.
    pub fn origin(&self, range: Range<usize>) -> Range<usize> {
        let first = range.start % self.period;
        let (first, last) = match first + range.len() - 1 {
            last if last < self.period => (first, last),
            _ => (0, self.period - 1),
        };
        let original = |index: usize| self.origins[index / self.block] + index % self.block;
        original(first)..original(last) + 1
    }
}

impl Encode for Edit {
    fn encode(&self, out: &mut String) {
        let Self { trim, min_len } = self;
        fill(out, "Edit { trim: $, least_len: $ }", &[trim, min_len]);
    }
}

impl Encode for Trim {
    fn encode(&self, out: &mut String) {
        let Self { db, block } = self;
        fill(out, "Trim { db: $, block: $ }", &[db, block]);
    }
}
