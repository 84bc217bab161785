//! A stretch of a recorded background, fitted to a clip.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use chorus_core::{Result, Seed};

use crate::folder::AudioFolder;
use crate::random::{random_index, seeded_rng};
use crate::resample::ResamplePlan;
use crate::{Audio, Resampler};

/// A background from some place on, at a clip's rate.
pub(crate) struct Excerpt {
    background: Arc<Audio>,
    start: usize,
    /// `None` if the rates are equal.
    plan: Option<Arc<ResamplePlan>>,
}

impl Excerpt {
    /// A random place in a random file. Only a file with less than `len` samples at `rate` is looped.
    pub fn draw(folder: &AudioFolder, len: usize, rate: u32, seed: Seed) -> Result<Self> {
        let mut rng = seeded_rng(seed);
        let index = random_index(&mut rng, folder.len());
        let mut place = |own_rate: u32, available: usize| {
            let needed = (len * own_rate as usize).div_ceil(rate as usize);
            let starts = if available >= needed { available - needed + 1 } else { available };
            let start = random_index(&mut rng, starts);
            let plan =
                (own_rate != rate).then(|| ResamplePlan::cached(Resampler::Soxr, own_rate, rate));
            (start..start + needed, plan)
        };
        let Some((reader, available)) = folder.long_file(index)? else {
            let background = folder.sound(index)?;
            let (range, plan) = place(background.rate, background.samples.len());
            return Ok(Self { background, start: range.start, plan });
        };
        let own_rate = reader.rate();
        let (range, plan) = place(own_rate, available);
        // The resampler reads on both sides, and at the file's ends wraps around.
        let margin = plan.as_ref().map_or(0, |plan| 2 * plan.reach());
        let first = range.start.checked_sub(margin).filter(|_| range.end + margin <= available);
        let read = || Ok(first.and_then(|first| reader.excerpt(first..range.end + margin)));
        Ok(match folder.while_unchanged(index, read)? {
            Some(samples) => Self {
                background: Arc::new(Audio { samples, rate: own_rate }),
                start: margin,
                plan,
            },
            None => Self { background: folder.sound(index)?, start: range.start, plan },
        })
    }

    pub fn samples(&self, range: Range<usize>) -> Vec<f32> {
        match &self.plan {
            Some(plan) => plan.range(range, |from, len| self.looped(from, len)),
            None => self.looped(range.start as isize, range.len()).into_owned(),
        }
    }

    fn looped(&self, from: isize, len: usize) -> Cow<'_, [f32]> {
        let all = &self.background.samples;
        let mut start = (self.start as isize + from).rem_euclid(all.len() as isize) as usize;
        if let Some(inside) = all.get(start..start + len) {
            return inside.into();
        }
        let mut samples = Vec::with_capacity(len);
        while samples.len() < len {
            samples.extend_from_slice(&all[start..all.len().min(start + len - samples.len())]);
            start = 0;
        }
        samples.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Colour, decode};

    #[test]
    fn a_stretch_of_a_long_file_is_what_the_whole_file_gives() {
        let (folder, len) = (tempfile::tempdir().unwrap(), 4_300_000);
        let samples =
            Colour::White.samples(len, Seed(1)).iter().map(|sample| sample / 8.0).collect();
        std::fs::write(
            folder.path().join("a.wav"),
            decode::wav_bytes(&Audio { samples, rate: 8000 }),
        )
        .unwrap();
        let sounds = AudioFolder::open(folder.path(), f64::INFINITY).unwrap();
        for rate in [8000, 11_025, 2000] {
            let drawn = Excerpt::draw(&sounds, rate as usize, rate, Seed(2)).unwrap();
            let mut rng = seeded_rng(Seed(2));
            random_index(&mut rng, 1);
            let start = random_index(&mut rng, len - 8000 + 1);
            let whole =
                Excerpt { background: sounds.sound(0).unwrap(), start, plan: drawn.plan.clone() };
            assert!(drawn.background.samples.len() < len / 10);
            assert!(drawn.samples(0..rate as usize) == whole.samples(0..rate as usize));
        }
    }
}
