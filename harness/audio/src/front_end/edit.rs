//! Dropping a recording's silences and repeating a short one, before it is cut into windows.

use std::ops::Range;

use chorus_core::Result;
use chorus_core::encode::{Encode, fill};

use super::{AudioSpec, MAX_WINDOW_SAMPLES, TrimMethod, samples_in};
use crate::check::{optional, unused};
use crate::vector::moments;

/// librosa counts any lower power as this one.
const LIBROSA_MIN_POWER: f64 = 1e-10;

/// Lengths are in samples.
pub(super) struct Edit {
    pub trim: Option<Trim>,
    pub min_len: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Trim {
    db: f64,
    pub block: usize,
    method: TrimMethod,
}

/// Measures a recording's blocks as its samples go by.
pub(super) struct BlockMeter {
    trim: Trim,
    /// The start of the block that is being measured.
    partial: Vec<f32>,
    powers: Vec<f64>,
}

/// The parts of a recording that make up the edited one.
pub(super) struct Kept {
    /// Each stretch of the original, after its start in the edited recording.
    stretches: Vec<(usize, Range<usize>)>,
    /// The length before repeating.
    period: usize,
    /// How many times the stretches are heard.
    pub copies: usize,
}

impl Edit {
    pub fn new(spec: &AudioSpec) -> Result<Self> {
        let rate = spec.sample_rate;
        if spec.trim_db.is_none() {
            unused("trim_block_seconds", &spec.trim_block_seconds, "without `trim_db`")?;
            unused("trim_method", &spec.trim_method, "without `trim_db`")?;
        }
        let block =
            optional("trim_block_seconds", spec.trim_block_seconds, 0.001..=60.0)?.unwrap_or(0.2);
        let trim = optional("trim_db", spec.trim_db, 1.0..=200.0)?.map(|db| Trim {
            db,
            block: samples_in(block, rate).max(1),
            method: spec.trim_method.unwrap_or_default(),
        });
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
}

impl BlockMeter {
    pub fn new(trim: Trim) -> Self {
        let padding = if trim.method == TrimMethod::Librosa { trim.block / 2 } else { 0 };
        Self { trim, partial: vec![0.0; padding], powers: Vec::new() }
    }

    pub fn push(&mut self, mut samples: &[f32]) {
        while let Some(rest) = samples.split_off(..self.trim.block - self.partial.len()) {
            self.partial.extend_from_slice(rest);
            self.powers.push(moments(&self.partial).mean_square());
            self.partial.clear();
        }
        self.partial.extend_from_slice(samples);
    }

    /// What is kept of the `len` samples that were pushed, which is never nothing.
    pub fn finish(mut self, len: usize, min_len: usize) -> Kept {
        let Trim { db, block, method } = self.trim;
        match method {
            TrimMethod::Blocks if self.partial.is_empty() => {}
            TrimMethod::Blocks => self.powers.push(moments(&self.partial).mean_square()),
            TrimMethod::Librosa => self.push(&vec![0.0; block / 2]),
        }
        let loudest = self.powers.iter().copied().fold(0.0, f64::max);
        let share = 10f64.powf(-db / 10.0);
        let is_kept = |power: f64| match method {
            _ if power.is_nan() => true,
            TrimMethod::Blocks => power >= loudest * share,
            TrimMethod::Librosa => {
                power.max(LIBROSA_MIN_POWER) > loudest.max(LIBROSA_MIN_POWER) * share
            }
        };
        let starts = (0..len).step_by(block).zip(self.powers).filter(|(_, power)| is_kept(*power));
        let kept = Kept::of(starts.map(|(start, _)| start..len.min(start + block)), min_len);
        // librosa keeps nothing where the only sound is in the last half block.
        if kept.period == 0 { Kept::one(len.saturating_sub(block)..len, min_len) } else { kept }
    }
}

impl Kept {
    /// One stretch, repeated to `min_len` samples or more.
    pub fn one(stretch: Range<usize>, min_len: usize) -> Self {
        Self::of([stretch], min_len)
    }

    fn of(blocks: impl IntoIterator<Item = Range<usize>>, min_len: usize) -> Self {
        let (mut stretches, mut period) = (Vec::<(usize, Range<usize>)>::new(), 0);
        for block in blocks {
            match stretches.last_mut() {
                Some((_, last)) if last.end == block.start => last.end = block.end,
                _ => stretches.push((period, block.clone())),
            }
            period += block.len();
        }
        let copies = if period == 0 { 1 } else { min_len.div_ceil(period).max(1) };
        Self { stretches, period, copies }
    }

    /// The length of the edited recording.
    pub fn len(&self) -> usize {
        self.period * self.copies
    }

    /// The kept parts of a `range` of the original.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.stretches.partition_point(|(_, stretch)| stretch.end <= range.start);
        let later = self.stretches[first..].iter().map(|(_, stretch)| stretch);
        later
            .take_while(move |stretch| stretch.start < range.end)
            .map(move |stretch| stretch.start.max(range.start)..stretch.end.min(range.end))
    }

    /// The stretches of the original that a `range` of the edited recording holds, one after the other.
    pub fn stretches(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let (mut stretches, mut at) = (Vec::new(), range.start);
        while at < range.end {
            let rest = self.rest_of_stretch(at % self.period);
            let len = rest.len().min(range.end - at);
            stretches.push(rest.start..rest.start + len);
            at += len;
        }
        stretches
    }

    /// The shortest stretch of the original that holds all of a `range` of the edited recording.
    pub fn origin(&self, range: Range<usize>) -> Range<usize> {
        if range.is_empty() {
            return 0..0;
        }
        let first = range.start % self.period;
        let (first, last) = match first + range.len() - 1 {
            last if last < self.period => (first, last),
            _ => (0, self.period - 1),
        };
        self.rest_of_stretch(first).start..self.rest_of_stretch(last).start + 1
    }

    /// From where a sample of the first copy was in the original, to the end of its stretch.
    fn rest_of_stretch(&self, index: usize) -> Range<usize> {
        let (start, stretch) =
            &self.stretches[self.stretches.partition_point(|(start, _)| *start <= index) - 1];
        stretch.start + index - start..stretch.end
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
        let Self { db, block, method } = self;
        let template = match method {
            TrimMethod::Blocks => "Trim { db: $, block: $ }",
            TrimMethod::Librosa => "Trim { db: $, block: $, method: Librosa }",
        };
        fill(out, template, &[db, block]);
    }
}
