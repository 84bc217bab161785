//! A spectrogram for people to look at.

use crate::fft::RealFft;
use crate::vector::{excerpt, extremes, ln, moments};
use crate::{Audio, Taper};

/// More frames than this to a column would not change what the eye sees.
const MAX_FRAMES_PER_COLUMN: usize = 16;

/// `height` rows of `width` levels, from the Nyquist frequency down to zero. Level 255 is the
/// loudest cell, and level 0 is `range_db` below it or more.
pub fn spectrogram(audio: &Audio, width: usize, height: usize, range_db: f64) -> Vec<u8> {
    let size = 2 * height.max(1);
    let (fft, taper) = (RealFft::new(size), Taper::Hann.weights(size));
    let offset = moments(&audio.samples).mean as f32;
    let column_len = audio.samples.len() as f64 / width.max(1) as f64;
    let frames = ((column_len / height as f64).ceil() as usize).clamp(1, MAX_FRAMES_PER_COLUMN);
    let mut power = vec![0.0; width * height];
    for column in 0..width {
        for frame in 0..frames {
            let centre = (column as f64 + (frame as f64 + 0.5) / frames as f64) * column_len;
            let start = (centre as usize)
                .saturating_sub(height)
                .min(audio.samples.len().saturating_sub(size));
            let sound = excerpt(&audio.samples, start as isize, size);
            let bins = fft.tapered(&sound, offset, &taper);
            for (row, edges) in power.chunks_exact_mut(width).rev().zip(bins.windows(2)) {
                row[column] += edges[0].norm_sqr() + edges[1].norm_sqr();
            }
        }
    }
    let (_, loudest) = extremes(&power);
    let levels_per_neper = (255.0 * 10.0 * std::f64::consts::LOG10_E / range_db) as f32;
    let level = |power: &f32| {
        if *power > 0.0 {
            (255.5 + levels_per_neper * ln((power / loudest).max(f32::MIN_POSITIVE))) as u8
        } else {
            0
        }
    };
    power.iter().map(level).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tone_lights_its_row_and_a_quieter_one_is_darker_in_proportion() {
        let tone =
            |index: usize, hz: f32| (index as f32 * hz / 8000.0 * std::f32::consts::TAU).sin();
        let samples = (0..8000)
            .map(|index| if index < 4000 { tone(index, 1025.0) } else { 0.1 * tone(index, 3025.0) })
            .collect();
        let levels = spectrogram(&Audio { samples, rate: 8000 }, 10, 80, 60.0);
        let brightest =
            |column: usize| (0..80).map(|row| (levels[row * 10 + column], row)).max().unwrap();
        assert_eq!([brightest(2), brightest(7)], [(255, 59), (170, 19)]);
    }

    #[test]
    fn silence_is_dark() {
        assert_eq!(spectrogram(&Audio { samples: vec![0.0; 3], rate: 8000 }, 4, 2, 60.0), [0; 8]);
    }
}
