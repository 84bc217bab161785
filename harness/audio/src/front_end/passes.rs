//! Front ends that depend on all of a recording, which they read several times and never hold.
//!
//! One pass finds the silences, and the last one cuts the windows. Every level of noise goes through
//! each pass side by side. Short recordings take the same way as streamed ones, and so get the same bits.

use chorus_core::Result;

use super::edit::{BlockMeter, Kept};
use super::sweep::Sum;
use super::windows::read;
use super::{FrontEnd, Windowed};
use crate::Signal;
use crate::vector::add_scaled;

/// What the levels that go side by side may hold together.
const MAX_BYTES: usize = 64 << 20;

/// Takes a level's place among the sums, and its next values.
pub(super) type Visit<'a> = &'a mut dyn FnMut(usize, &[f32]) -> Result<()>;

pub(super) struct Passes<'a, 'b> {
    pub front_end: &'a FrontEnd,
    /// The recording, and then each noise.
    pub signals: &'b [&'b Signal],
    pub sums: &'b [Sum],
}

impl FrontEnd {
    /// The samples that a pass reads at a time. A section's margin has room for a window of them.
    fn piece_len(&self) -> usize {
        self.placement.size.min(1 << 15)
    }

    /// How many levels of a recording may go through the passes together.
    pub(super) fn max_levels(&self, clean: &Signal) -> usize {
        let len = self.heard(clean).len();
        // A block has a power, and every other one may start a stretch.
        let trimming = self.edit.trim.map_or(0, |trim| 20 * len / trim.block + 4 * trim.block);
        let values = 2 * self.placement.size + self.edit.min_len + 3 * self.input_len();
        (MAX_BYTES / (trimming + values * size_of::<f32>())).max(1)
    }
}

impl<'a> Passes<'a, '_> {
    /// Each level's windows. `take` is called whenever a level has been given more values.
    pub fn windows(
        &self,
        mut take: impl FnMut(usize, &mut Windowed<'a>) -> Result<()>,
    ) -> Result<Vec<Windowed<'a>>> {
        let (front_end, clean) = (self.front_end, self.signals[0]);
        let labelled = front_end.labelled_starts(clean.labelled_windows());
        let kept = if labelled.is_empty() { self.kept()? } else { self.untrimmed(0) };
        let mut levels: Vec<_> =
            kept.iter().map(|kept| Windowed::edited(front_end, kept, &labelled)).collect();
        let ends: Vec<usize> = levels.iter().map(Windowed::end).collect();
        let mut push = |level: usize, values: &[f32]| {
            levels[level].push(values);
            take(level, &mut levels[level])
        };
        match front_end.patches() {
            Some(features) => self.frames(features, &kept, &ends, &mut push)?,
            None => self.edited(&kept, &mut push)?,
        }
        Ok(levels)
    }

    /// What trimming and repeating make of each level.
    pub fn kept(&self) -> Result<Vec<Kept>> {
        let edit = &self.front_end.edit;
        let Some(trim) = edit.trim else { return Ok(self.untrimmed(edit.min_len)) };
        let mut meters: Vec<_> = self.sums.iter().map(|_| BlockMeter::new(trim)).collect();
        self.mixed(|level, _, samples| {
            meters[level].push(samples);
            Ok(())
        })?;
        Ok(meters.into_iter().map(|meter| meter.finish(self.len(), edit.min_len)).collect())
    }

    fn untrimmed(&self, min_len: usize) -> Vec<Kept> {
        self.sums.iter().map(|_| Kept::one(0..self.len(), min_len)).collect()
    }

    fn len(&self) -> usize {
        self.front_end.heard(self.signals[0]).len()
    }

    /// One pass over each level's samples, trimmed and repeated.
    pub fn edited(&self, kept: &[Kept], visit: Visit<'_>) -> Result<()> {
        let mut to_repeat = vec![Vec::new(); kept.len()];
        self.mixed(|level, start, samples| {
            kept[level].within(start..start + samples.len()).try_for_each(|part| {
                let part = &samples[part.start - start..part.end - start];
                if kept[level].copies > 1 {
                    to_repeat[level].extend_from_slice(part);
                }
                visit(level, part)
            })
        })?;
        for (level, (kept, samples)) in kept.iter().zip(to_repeat).enumerate() {
            (1..kept.copies).try_for_each(|_| visit(level, &samples))?;
        }
        Ok(())
    }

    /// One pass over each level's samples at the model's rate. `visit` is also told where they start.
    fn mixed(&self, mut visit: impl FnMut(usize, usize, &[f32]) -> Result<()>) -> Result<()> {
        let (clean, mut start) = (self.signals[0], 0);
        if !clean.is_too_long_for(&[self.front_end]) {
            return self.mix_section(self.signals, &mut start, &mut visit);
        }
        for section in clean.sections(&[self.front_end], 1, 1)? {
            let section = section?;
            let noises = (1..self.signals.len())
                .map(|noise| {
                    self.is_heard(noise).then(|| self.signals[noise].under(&section)).transpose()
                })
                .collect::<Result<Vec<_>>>()?;
            let noises = noises.iter().map(|noise| noise.as_ref().unwrap_or(&section));
            let signals = Vec::from_iter([&section].into_iter().chain(noises));
            self.mix_section(&signals, &mut start, &mut visit)?;
        }
        Ok(())
    }

    /// Goes through the pieces that start in one section, from `start` on.
    fn mix_section(
        &self,
        signals: &[&Signal],
        start: &mut usize,
        visit: &mut impl FnMut(usize, usize, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let heard: Vec<_> = signals.iter().map(|signal| self.front_end.heard(signal)).collect();
        let (mut pieces, mut mixed) = (vec![Vec::new(); heard.len()], Vec::new());
        while *start < heard[0].len() && heard[0].owns(*start) {
            let range = *start..heard[0].len().min(*start + self.front_end.piece_len());
            for signal in (0..heard.len()).filter(|signal| self.is_heard(*signal)) {
                read(&heard[signal], range.clone(), &mut pieces[signal]);
            }
            for (level, sum) in self.sums.iter().enumerate() {
                mixed.clone_from(&pieces[0]);
                if sum.gain != 0.0 {
                    add_scaled(&mut mixed, &pieces[sum.signal], sum.gain);
                }
                visit(level, *start, &mixed)?;
            }
            *start = range.end;
        }
        Ok(())
    }

    fn is_heard(&self, signal: usize) -> bool {
        signal == 0 || self.sums.iter().any(|sum| sum.signal == signal && sum.gain != 0.0)
    }
}
