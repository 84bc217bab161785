//! A later window, which stands in for a first one that lies mostly at its floor.

use chorus_audio::Audio;

use crate::numbers::least;
use crate::sound::Sound;
use crate::{Tables, Tensor};

/// The recording and the tensor from the start of one window on.
pub(crate) struct Excerpt<'a> {
    pub sound: Sound,
    /// The windows before it.
    pub skipped: usize,
    shape: Vec<usize>,
    values: &'a [f32],
}

impl<'a> Excerpt<'a> {
    /// From the window with the most values above its floor, if those are over twice as many as the
    /// first window's. Only the card can say where that window starts.
    pub fn fullest(audio: &Audio, tensor: Tensor<'a>, card: &Tables) -> Option<Self> {
        let &[count @ (2..), _, _, ..] = tensor.shape else { return None };
        let len = Some(tensor.values.len() / count).filter(|len| *len > 0)?;
        let above_floor = |window: &[f32]| {
            let floor = least(window);
            window.iter().filter(|value| **value > floor).count()
        };
        let counts: Vec<usize> = tensor.values.chunks_exact(len).map(above_floor).collect();
        let skipped = (1..count).rev().max_by_key(|number| counts[*number])?;
        if counts[skipped] <= 2 * counts[0] {
            return None;
        }
        let seconds = skipped as f64 * card.windows.hop_seconds.or(card.windows.seconds)?;
        let samples = audio.samples.get((seconds * f64::from(audio.rate)).round() as usize..);
        let samples = samples.filter(|samples| !samples.is_empty())?.to_vec();
        Some(Self {
            sound: Sound::new(Audio { samples, rate: audio.rate }, &card.audio),
            skipped,
            shape: [&[count - skipped], &tensor.shape[1..]].concat(),
            values: &tensor.values[skipped * len..],
        })
    }

    pub fn tensor(&self) -> Tensor<'_> {
        Tensor { shape: &self.shape, values: self.values }
    }
}
