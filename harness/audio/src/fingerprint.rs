//! Recognising a recording at another gain or rate, with dither, or after a lossy codec.
//!
//! A [`Fingerprint`] is cheap and suggests which pairs to look at; [`is_near_copy`] decides.

use std::f32::consts::PI;
use std::path::Path;

use chorus_core::Result;
use serde::{Deserialize, Serialize};

use crate::decode::Reader;
use crate::fft::{Complex, RealFft};
use crate::{Audio, resample};

/// Raised whenever a change alters fingerprints or verdicts, since they are cached.
pub const VERSION: u32 = 1;

/// How far into a recording its sound is looked for, and two recordings are compared.
const OPENING_SECONDS: usize = 12;
/// A stretch whose peak is below this (-60 dBFS) may be all dither in a copy.
const FAINT: f32 = 1e-3;
/// At low rates a second has too few frequencies, so the stretch is longer.
const MIN_STRETCH_LEN: usize = 2000;
const MAX_BANDS: usize = 64;
/// The neighbouring bands whose peaks make up one landmark.
const LANDMARK_BANDS: usize = 3;

/// An MP3 file without a gapless header starts 1,105 samples late, which is 0.14 s at 8 kHz.
const MAX_DELAY_SECONDS: f64 = 0.15;
/// Copies of real recordings, down to Vorbis at quality 2, reach 0.92 and 0.63. Different
/// recordings of one species stay under 0.3 and 0.1.
const MIN_CORRELATION: f32 = 0.9;
const MIN_WHITENED_CORRELATION: f32 = 0.5;
/// Whitening does not raise what lies this far (40 dB) under the mean power: that is rounding noise.
const WHITENING_FLOOR: f32 = 1e-4;

/// The strongest frequency in each band of a recording's first second and, if that is faint, of its
/// first loud one too. At a resolution of 1 Hz these depend on the very noise that was recorded, so
/// two calls of one animal share few, while a codec keeps most. Digital silence has none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(Vec<Vec<u16>>);

impl Fingerprint {
    pub fn read(path: &Path, channel: Option<usize>) -> Result<Self> {
        let mut reader = Reader::open(path, channel)?;
        let len = (reader.rate() as usize).max(MIN_STRETCH_LEN);
        let mut stretches = Vec::new();
        for index in 0..OPENING_SECONDS {
            let samples = reader.read(index * len..(index + 1) * len)?;
            let peak = samples.iter().fold(0.0, |peak, sample| sample.abs().max(peak));
            let is_loud = peak >= FAINT;
            if is_loud || (peak > 0.0 && stretches.is_empty()) {
                stretches.push(band_peaks(samples, len));
            }
            if is_loud || samples.len() < len {
                break;
            }
        }
        Ok(Self(stretches))
    }

    /// Numbers to look recordings up by: a copy shares several, and another recording seldom one.
    pub fn landmarks(&self) -> impl Iterator<Item = u64> {
        let runs = self.0.iter().flat_map(|peaks| peaks.windows(LANDMARK_BANDS));
        runs.map(|run| run.iter().fold(0, |packed, &peak| packed << u16::BITS | u64::from(peak)))
    }

    /// The share of the bands that both have in which they peak at the same frequency.
    pub fn agreement(&self, other: &Self) -> f32 {
        let share = |ours: &[u16], theirs: &[u16]| {
            let same = ours.iter().zip(theirs).filter(|(our, their)| our == their).count();
            same as f32 / ours.len().min(theirs.len()).max(1) as f32
        };
        let pairs = self.0.iter().flat_map(|ours| other.0.iter().map(|theirs| share(ours, theirs)));
        pairs.fold(0.0, f32::max)
    }
}

/// The strongest bin in each band of a transform of `len` samples, or of a half, a quarter and so on
/// where there are too few. A copy may be a little shorter, so a tenth may be missing.
fn band_peaks(samples: &[f32], mut len: usize) -> Vec<u16> {
    while 9 * len > 10 * samples.len() {
        len /= 2;
    }
    let len = len.next_multiple_of(2);
    // Sample by sample, a sine would cost more than the transform. This parabola is close to one.
    let taper = (0..len).map(|index| (index as f32 + 0.5) / len as f32 * PI).map(|x| x * (PI - x));
    let bins = RealFft::new(len).tapered(samples, mean(samples), &Vec::from_iter(taper));
    let edges = std::iter::successors(Some(16), |edge| Some(edge + (edge / 10).max(24)));
    // Resamplers and codecs cut off the last tenth of the spectrum.
    let edges = Vec::from_iter(edges.take(MAX_BANDS + 1).take_while(|edge| 20 * edge <= 9 * len));
    let strongest = |band: &[usize]| {
        let by_power = |a: &usize, b: &usize| bins[*a].norm_sqr().total_cmp(&bins[*b].norm_sqr());
        (band[0]..band[1]).max_by(by_power).expect("a band has bins") as u16
    };
    edges.windows(2).map(strongest).collect()
}

fn mean(samples: &[f32]) -> f32 {
    (samples.iter().map(|&sample| f64::from(sample)).sum::<f64>() / samples.len() as f64) as f32
}

/// Whether two files are as long as each other and open with one waveform, but for its gain, its
/// rate, a codec's delay and a little noise.
pub fn is_near_copy(paths: [&Path; 2], channel: Option<usize>) -> Result<bool> {
    let [one, other] = paths.map(|path| crate::decode::probe(path).map(|header| header.seconds()));
    if one?.zip(other?).is_some_and(|(a, b)| (a - b).abs() > 2.0 * MAX_DELAY_SECONDS) {
        return Ok(false);
    }
    let [one, other] = paths.map(|path| -> Result<Audio> {
        let mut reader = Reader::open(path, channel)?;
        let rate = reader.rate();
        Ok(Audio { samples: reader.read(0..OPENING_SECONDS * rate as usize)?.to_vec(), rate })
    });
    Ok(share_a_waveform(&one?, &other?))
}

/// Two recordings of one steady tone or hum correlate well, but not once all frequencies count
/// alike (the phase transform of Knapp and Carter, 1976). Two calls over one background are the
/// other way round. A copy correlates both ways.
fn share_a_waveform(one: &Audio, other: &Audio) -> bool {
    let rate = one.rate.min(other.rate);
    let sounds = [one, other].map(|audio| {
        let offset = mean(&audio.samples);
        let samples = audio.samples.iter().map(|sample| sample - offset).collect();
        resample(&Audio { samples, rate: audio.rate }, rate).samples
    });
    let max_delay = (MAX_DELAY_SECONDS * f64::from(rate)) as usize;
    let len = (sounds[0].len().max(sounds[1].len()) + max_delay).next_power_of_two();
    let fft = RealFft::new(len);
    let [ours, theirs] = sounds.map(|mut samples| {
        let energy: f64 = samples.iter().map(|&sample| f64::from(sample).powi(2)).sum();
        let scale = energy.sqrt().max(f64::MIN_POSITIVE);
        samples.iter_mut().for_each(|sample| *sample = (f64::from(*sample) / scale) as f32);
        fft.forward(samples)
    });
    let cross: Vec<Complex> = ours.iter().zip(&theirs).map(|(a, b)| a * b.conj()).collect();
    let mean_size = |bins: &[Complex]| mean(&Vec::from_iter(bins.iter().map(|bin| bin.norm())));
    let floor = (WHITENING_FLOOR * mean_size(&cross)).max(f32::MIN_POSITIVE);
    let whitened: Vec<Complex> = cross.iter().map(|bin| bin / bin.norm().max(floor)).collect();
    let perfect = mean_size(&whitened) * len as f32;

    let (plain, whitened) = (fft.inverse(cross), fft.inverse(whitened));
    (0..=max_delay).chain(len - max_delay..len).any(|delay| {
        plain[delay].abs() > MIN_CORRELATION * len as f32
            && whitened[delay].abs() > MIN_WHITENED_CORRELATION * perfect
    })
}
