//! Stage 1: when the frames are. A spectrogram's loudness rises and falls with the recording's,
//! whatever its filters and its scaling, and only the right hop keeps the two in step.

use chorus_audio::{FeatureSpec, MelScale};
use chorus_core::Matrix;
use rayon::prelude::*;

use crate::numbers::{dot, least, make_unit, signed_root};
use crate::sound::spectrogram;

const WIN_LENGTHS: [usize; 7] = [64, 128, 256, 512, 1024, 2048, 4096];
/// Where the first frame's centre may be, in window functions: at the start if frames are centred,
/// and else half a window function or half an FFT into the sound.
const CENTRES: [f64; 6] = [0.0, 0.36, 0.5, 0.7, 1.0, 2.0];
const HOPS: std::ops::RangeInclusive<usize> = 8..=16_384;
const MAX_FRAMES: usize = 400;
const MAX_TIMINGS: usize = 4;
/// In standard errors: about what the luckiest of many hops gains over the luckiest of a few.
const FILLS_WINDOW: f32 = 2.0;

/// A rough framing, in samples.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    pub hop: usize,
    pub win_length: usize,
    /// Of the first frame.
    pub centre: usize,
    /// The correlation of the two loudnesses, as Fisher's z in standard errors.
    pub evidence: f32,
}

/// What a frame's loudness is taken to be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loudness {
    /// The mean of the bands' logarithms.
    OfBands,
    /// The logarithm of all the energy, which Kaldi puts first among its cepstra.
    OfWhole,
}

/// The recording's loudness under each of [`WIN_LENGTHS`], four times for each length.
pub(crate) struct Envelopes {
    curves: Vec<(usize, Vec<f32>)>,
    len: usize,
}

impl Envelopes {
    pub fn of(samples: &[f32], rate: u32, kind: Loudness) -> Self {
        let curve = |win_length: usize| {
            let spec = FeatureSpec {
                n_fft: Some(win_length),
                hop: Some(win_length / 4),
                mels: Some(24),
                mel_scale: Some(MelScale::Htk),
                top_db: Some(100.0),
                log_floor: Some(0.0),
                ..FeatureSpec::default()
            };
            // The one coefficient is the frame's energy.
            let whole = FeatureSpec { mfcc: Some(1), energy: Some(true), ..spec.clone() };
            let spec = if kind == Loudness::OfWhole { whole } else { spec };
            Some((win_length, loudness(&spectrogram(samples.to_vec(), rate, spec)?)))
        };
        Self { curves: WIN_LENGTHS.into_par_iter().filter_map(curve).collect(), len: samples.len() }
    }

    /// The likeliest timings of `levels`, the best first. The hops that spread its frames over one
    /// of `lengths` have a head start, which decides where a short window gives little evidence.
    pub fn timings(
        &self,
        levels: &Matrix,
        live_frames: &[usize],
        lengths: &[usize],
    ) -> Vec<Timing> {
        let theirs = loudness(levels);
        let pairs = live_frames.windows(2).filter(|pair| pair[1] == pair[0] + 1);
        let frames: Vec<usize> = pairs.map(|pair| pair[0]).take(MAX_FRAMES).collect();
        let Some(last) = frames.last().filter(|last| **last > 0) else { return Vec::new() };
        let mut changes: Vec<f32> =
            frames.iter().map(|frame| signed_root(theirs[frame + 1] - theirs[*frame])).collect();
        make_unit(&mut changes);

        // The last frames may lie past the end, where they still hear the sound before them.
        let max_hop = (self.len + self.len / 8) / last;
        let hops = *HOPS.start()..=max_hop.min(*HOPS.end());
        let best_at = |hop: usize| self.best_at(hop, &frames, &changes);
        let mut all: Vec<Timing> = hops.into_par_iter().filter_map(best_at).collect();
        for timing in &mut all {
            let spanned = 2 * timing.centre + (levels.column_count() - 1) * timing.hop;
            if lengths.iter().any(|len| spanned.abs_diff(*len) <= timing.hop + timing.centre) {
                timing.evidence += FILLS_WINDOW;
            }
        }
        all.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
        let mut chosen: Vec<Timing> = Vec::new();
        for timing in &all {
            let is_apart = |other: &Timing| 50 * other.hop.abs_diff(timing.hop) > other.hop;
            if chosen.len() < MAX_TIMINGS && chosen.iter().all(is_apart) {
                chosen.push(*timing);
            }
        }
        chosen
    }

    fn best_at(&self, hop: usize, frames: &[usize], changes: &[f32]) -> Option<Timing> {
        let curves = self.curves.iter().filter(|(len, _)| (hop / 3..=hop * 32).contains(len));
        let mut ours = Vec::with_capacity(frames.len());
        let mut best: Option<Timing> = None;
        for (win_length, curve) in curves {
            for centre in CENTRES.map(|share| (share * *win_length as f64) as usize) {
                let per_sample = 4.0 / *win_length as f32;
                let at = |frame: usize| between(curve, (centre + frame * hop) as f32 * per_sample);
                ours.clear();
                ours.extend(frames.iter().map(|frame| signed_root(at(frame + 1) - at(*frame))));
                make_unit(&mut ours);
                let evidence =
                    dot(&ours, changes).clamp(-0.999, 0.999).atanh() * (frames.len() as f32).sqrt();
                if best.is_none_or(|best| evidence > best.evidence) {
                    best = Some(Timing { hop, win_length: *win_length, centre, evidence });
                }
            }
        }
        best
    }
}

/// Each frame's sum over the rows, in which a value at the floor counts as the least of the others.
fn loudness(levels: &Matrix) -> Vec<f32> {
    let floor = least(levels.values());
    let mut sums = vec![0.0; levels.column_count()];
    for row in levels.rows() {
        sums.iter_mut().zip(row).for_each(|(sum, level)| *sum += level.max(floor));
    }
    sums
}

fn between(curve: &[f32], position: f32) -> f32 {
    let before = (position as usize).min(curve.len() - 1);
    let after = (before + 1).min(curve.len() - 1);
    curve[before] + (curve[after] - curve[before]) * (position - before as f32).min(1.0)
}
