//! A stretch of a recorded background, fitted to a clip.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use chorus_core::{Result, Seed};

use crate::folder::AudioFolder;
use crate::random::{random_index, seeded_rng};
use crate::resample::ResamplePlan;
use crate::{Resampler, Sound};

/// A background from some place on, at a clip's rate.
pub(crate) struct Excerpt {
    background: Background,
    start: usize,
    /// `None` if the rates are equal.
    plan: Option<Arc<ResamplePlan>>,
}

enum Background {
    Decoded(Sound),
    /// A long file in a folder, of which only the stretch that was drawn is read.
    Seekable(Arc<AudioFolder>, usize),
}

impl Excerpt {
    /// A random place in a random file. Only a file with less than `len` samples at `rate` is looped.
    pub fn draw(folder: &Arc<AudioFolder>, len: usize, rate: u32, seed: Seed) -> Result<Self> {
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
            let sound = folder.sound(index)?;
            let (range, plan) = place(sound.rate(), sound.sample_count());
            return Ok(Self { background: Background::Decoded(sound), start: range.start, plan });
        };
        let (range, plan) = place(reader.rate(), available);
        // The resampler reads on both sides, and at the file's ends wraps around.
        let margin = plan.as_ref().map_or(0, |plan| 2 * plan.reach());
        let background = match margin <= range.start && range.end + margin <= available {
            true => Background::Seekable(Arc::clone(folder), index),
            false => Background::Decoded(folder.sound(index)?),
        };
        Ok(Self { background, start: range.start, plan })
    }

    pub fn reads_a_file(&self) -> bool {
        !matches!(self.background, Background::Decoded(Sound::Held(_)))
    }

    pub fn samples(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let Some(plan) = self.plan.as_ref().filter(|_| !range.is_empty()) else {
            return Ok(self.read(range.start as isize, range.len())?.into_owned());
        };
        let [(first, _), (last, last_len)] =
            [range.start, range.end - 1].map(|sample| plan.input_span(sample / plan.chunk_len()));
        let input = self.read(first, (last - first) as usize + last_len)?;
        Ok(plan.range(range, |from, len| input[(from - first) as usize..][..len].into()))
    }

    /// `len` of the background's own samples, counted from the place that was drawn.
    fn read(&self, from: isize, len: usize) -> Result<Cow<'_, [f32]>> {
        let start = self.start as isize + from;
        match &self.background {
            Background::Decoded(sound) => looped(sound, start, len),
            Background::Seekable(folder, index) => {
                Ok(match folder.excerpt(*index, start as usize..start as usize + len)? {
                    Some(samples) => samples.into(),
                    None => looped(&folder.sound(*index)?, start, len)?.into_owned().into(),
                })
            }
        }
    }
}

fn looped(sound: &Sound, start: isize, len: usize) -> Result<Cow<'_, [f32]>> {
    let mut start = start.rem_euclid(sound.sample_count() as isize) as usize;
    if start + len <= sound.sample_count() {
        return sound.read(start..start + len);
    }
    let mut samples = Vec::with_capacity(len);
    while samples.len() < len {
        let end = sound.sample_count().min(start + len - samples.len());
        samples.extend_from_slice(&sound.read(start..end)?);
        start = 0;
    }
    Ok(samples.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signal::MAX_UNSTREAMED;
    use crate::{Audio, Colour, decode};

    #[test]
    fn a_long_file_gives_from_the_disk_what_it_gives_from_memory() {
        let folder = tempfile::tempdir().unwrap();
        let (path, len) = (folder.path().join("a.wav"), MAX_UNSTREAMED + 1000);
        let samples =
            Colour::White.samples(len, Seed(1)).iter().map(|sample| sample / 8.0).collect();
        std::fs::write(&path, decode::wav_bytes(&Audio { samples, rate: 8000 })).unwrap();
        let held = Sound::Held(decode::read(&path, None).unwrap().audio.into());
        let sounds = Arc::new(AudioFolder::open(folder.path(), f64::INFINITY).unwrap());
        // A clip that outlasts the background wraps around, as no seeking can.
        for (rate, seconds) in [(8000, 1), (11_025, 1), (2000, 1), (8000, 2000), (11_025, 2000)] {
            let drawn = Excerpt::draw(&sounds, seconds * rate as usize, rate, Seed(2)).unwrap();
            assert!(drawn.reads_a_file());
            assert_eq!(matches!(drawn.background, Background::Seekable(..)), seconds == 1);
            let background = Background::Decoded(held.clone());
            let whole = Excerpt { background, start: drawn.start, plan: drawn.plan.clone() };
            let wrap = (len - drawn.start) * rate as usize / 8000;
            let range = if seconds == 1 { 0..rate as usize } else { wrap - 9000..wrap + 9000 };
            assert!(drawn.samples(range.clone()).unwrap() == whole.samples(range).unwrap());
        }
    }
}
