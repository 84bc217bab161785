//! Stage 3: from a rough framing and band to the exact ones, by changes that lower the rows' error.

use chorus_audio::{MelScale, Preset, Taper, Triangles};
use rayon::prelude::*;

use crate::analysis::{Alignment, Analysis};
use crate::gauss_newton::minimise;
use crate::numbers::lowest;
use crate::rows::Rows;
use crate::tables::RESAMPLERS;
use crate::{cepstra, pcen};

const MAX_ROUNDS: usize = 5;
/// Below this loss the rows agree to 0.1%, which only a length that is nearly right allows.
pub(crate) const NEARLY_EXACT: f64 = -13.5;
/// The window functions, each with the length at which it is as wide as a Hann window of length 1.
const TAPERS: [(Taper, f64); 6] = [
    (Taper::Hann, 1.0),
    (Taper::HannSymmetric, 1.0),
    (Taper::Povey, 0.94),
    (Taper::Hamming, 0.93),
    (Taper::HammingSymmetric, 0.93),
    (Taper::Rectangular, 0.55),
];

pub(crate) struct Refinement<'a> {
    rows: &'a Rows<'a>,
    /// The recording's.
    source_rate: u32,
    pub best: Analysis,
    pub loss: f64,
}

impl<'a> Refinement<'a> {
    pub fn new(rows: &'a Rows<'a>, start: Analysis, source_rate: u32) -> Self {
        Self { rows, source_rate, loss: rows.loss(&start), best: start }
    }

    /// Leaves an analysis that a card can describe, at one of `rates`.
    pub fn run(&mut self, rates: &[u32]) {
        if self.best.later.pcen.is_some() {
            self.try_fitted(pcen::at_each_power(&self.best), pcen::with_fitted_smoothing);
        }
        self.fit_band();
        self.try_rough_shapes();
        for _ in 0..2 {
            self.fit_free_framing();
            self.try_habits();
            self.fit_later_steps();
            self.fit_band();
        }
        // A real framing takes the place of the free one, even if it is worse.
        let free = self.best.clone();
        self.loss = f64::INFINITY;
        self.try_all(usual_framings(&free, 1.2));
        self.descend();
        if self.loss > NEARLY_EXACT || self.best.rate != rates[0] {
            self.try_rates(rates);
        }
        self.round_lengths();
        self.round_band();
        self.try_habits();
    }

    /// A framing that is nearly right in seconds may be exact in the samples of another rate.
    fn try_rates(&mut self, rates: &[u32]) {
        let converted = |rate: &u32| {
            let near = at_rate(&self.best, *rate).filter(|_| *rate != self.best.rate)?;
            let mut other = Self { best: near.clone(), loss: f64::INFINITY, ..*self };
            other.try_all(framings_from_other_rate(&near));
            // Most rates cannot give the hop, and show it at once.
            if other.loss < 0.5 * self.loss {
                other.try_habits();
                other.try_filter_shapes();
            }
            Some((other.loss, other.best))
        };
        let others: Vec<_> = rates.iter().filter_map(converted).collect();
        if let Some(better) = lowest(others).filter(|(loss, _)| *loss < self.loss) {
            (self.loss, self.best) = better;
            self.descend();
        }
    }

    fn descend(&mut self) {
        for round in 0..MAX_ROUNDS {
            let before = self.loss;
            self.try_filter_shapes();
            self.try_habits();
            self.fit_later_steps();
            self.fit_lengths(round);
            if before - self.loss < 0.05 && (round > 0 || self.loss < NEARLY_EXACT) {
                break;
            }
        }
    }

    /// Moves to the best of `candidates` if that is better, and says whether it was.
    fn try_all(&mut self, candidates: impl IntoIterator<Item = Analysis>) -> bool {
        self.try_fitted(candidates, |_, candidate| candidate)
    }

    /// Like [`Self::try_all`], after `fit` has improved each candidate.
    fn try_fitted(
        &mut self,
        candidates: impl IntoIterator<Item = Analysis>,
        fit: impl Fn(&Rows<'_>, Analysis) -> Analysis + Sync,
    ) -> bool {
        let fitted = Vec::from_iter(candidates).into_par_iter().map(|one| fit(self.rows, one));
        let scored: Vec<_> = fitted.map(|one| (self.rows.loss(&one), one)).collect();
        let better = lowest(scored).filter(|(loss, _)| *loss < self.loss - 1e-3);
        better.map(|better| (self.loss, self.best) = better).is_some()
    }

    /// Tries each of `values` for one setting.
    fn try_each<T>(&mut self, values: impl IntoIterator<Item = T>, set: impl Fn(&mut Analysis, T)) {
        let start = self.best.clone();
        self.try_all(values.into_iter().map(|value| start.with(|own| set(own, value))));
    }

    /// Walks a length downhill, by steps that halve from `step` to `finest`.
    fn walk(
        &mut self,
        mut step: usize,
        finest: usize,
        moved: impl Fn(&Analysis, isize) -> Analysis,
    ) {
        const MAX_STEPS: usize = 24;
        for _ in 0..MAX_STEPS {
            if step < finest.max(1) {
                return;
            }
            if !self.try_all([-1, 1].map(|sign| moved(&self.best, sign * step as isize))) {
                step /= 2;
            }
        }
    }

    fn fit_band(&mut self) {
        self.try_fitted([self.best.clone()], with_fitted_band);
    }

    fn try_filter_shapes(&mut self) {
        if self.best.scale == MelScale::None {
            // An even number of bins has lost one at either end.
            let (bin, [low, high]) =
                (self.best.nyquist() * 2.0 / self.best.n_fft as f64, self.best.band_hz);
            let bands = [[low + bin, high + bin], [low - bin, high - bin]];
            return self.try_each(bands, |own, band| own.band_hz = band);
        }
        let start = self.best.clone();
        let scales = [MelScale::Slaney, MelScale::Htk];
        let scales = scales.into_iter().filter(|scale| *scale == start.scale || self.loss > -6.0);
        self.try_fitted(
            Vec::from_iter(scales.map(|scale| start.with(|own| own.scale = scale))),
            with_fitted_band,
        );
        let start = self.best.clone();
        let other = if start.triangles == Triangles::Hz { Triangles::Mel } else { Triangles::Hz };
        self.try_fitted([start.with(|own| own.triangles = other)], with_fitted_band);
        // Pre-emphasis tilts each filter, much as moving it would.
        if self.loss > NEARLY_EXACT {
            let factor = if self.best.preemphasis > 0.0 { 0.0 } else { 0.97 };
            self.try_fitted([self.best.with(|own| own.preemphasis = factor)], with_fitted_band);
        }
        if start.n_fft % 2 == 1 {
            let presets = [Preset::Librosa, Preset::Torchaudio];
            self.try_fitted(
                presets.map(|one| start.with(|own| own.later.preset = one)),
                with_fitted_band,
            );
        }
    }

    /// The choices that leave the lengths and the band as they are.
    fn try_habits(&mut self) {
        self.try_each([1.0, 2.0], |own, power| own.power = power);
        let treatments = [(false, 0.0), (true, 0.0), (false, 0.97), (true, 0.97)];
        self.try_each(treatments, |own, both| (own.remove_dc, own.preemphasis) = both);
        if self.best.preemphasis > 0.0 {
            let usual = [0.5, 0.7, 0.8, 0.85, 0.9, 0.9375, 0.95, 0.96, 0.98, 0.99, 1.0];
            self.try_each(usual, |own, factor| own.preemphasis = factor);
            self.try_each([false, true], |own, removes| own.remove_dc = removes);
        }
        self.try_each(TAPERS, |own, (taper, _)| own.taper = taper);
        if self.best.rate != self.source_rate {
            self.try_each(RESAMPLERS, |own, resampler| own.resampler = resampler);
        }
    }

    /// Cepstra and PCEN mix rows or frames, so their settings cannot wait for the scaling.
    fn fit_later_steps(&mut self) {
        if self.best.later.mfcc.is_some() {
            self.try_all(cepstra::logarithms(&self.best));
            if self.loss > NEARLY_EXACT {
                let banks = cepstra::banks(&self.best).into_par_iter();
                let mut banks: Vec<_> = banks.map(|one| (self.rows.loss(&one), one)).collect();
                banks.sort_by(|a, b| a.0.total_cmp(&b.0));
                self.try_fitted(banks.into_iter().take(4).map(|(_, one)| one), with_fitted_band);
            }
        } else if self.best.later.pcen.is_some() {
            self.try_all(pcen::gains(&self.best));
            self.try_fitted([self.best.clone()], pcen::with_fitted_smoothing);
        }
    }

    /// A window function's length, its shape and pre-emphasis all change how far a loud band leaks,
    /// so that each alone may lead the wrong way.
    fn try_rough_shapes(&mut self) {
        let mut shapes = Vec::new();
        for taper in [Taper::Hann, Taper::Hamming, Taper::Rectangular] {
            for factor in [0.5, 0.7, 1.0, 1.4] {
                let length = (as_wide(&self.best, taper) as f64 * factor) as usize;
                let shape = resized(&self.best, length).with(|own| own.taper = taper);
                shapes.extend([0.0, 0.97].map(|factor| shape.with(|own| own.preemphasis = factor)));
            }
        }
        self.try_all(shapes);
    }

    fn fit_free_framing(&mut self) {
        let (win_length, middle) = (self.best.win_length, self.rows.middle_frame() as isize);
        let shifted = |start: &Analysis, by: isize| {
            start.with(|own| {
                own.alignment = Alignment::Around(own.centre().saturating_add_signed(by))
            })
        };
        self.walk(win_length / 8, win_length / 256, shifted);
        // The frames in the middle stay where they are, or a wrong hop and a wrong start would hide each other.
        self.walk((win_length / 4 / middle.max(1) as usize).max(2), 1, |start, by| {
            shifted(start, -by * middle).with(|own| own.hop = own.hop.saturating_add_signed(by))
        });
        self.walk(win_length / 4, win_length / 64, |start, by| {
            resized(start, start.win_length.saturating_add_signed(by))
        });
        let start = self.best.clone();
        self.try_all(TAPERS.map(|(taper, _)| {
            resized(&start, as_wide(&start, taper)).with(|own| own.taper = taper)
        }));
    }

    fn fit_lengths(&mut self, round: usize) {
        self.walk(2, 1, |start, by| start.with(|own| own.hop = own.hop.saturating_add_signed(by)));
        if self.loss > NEARLY_EXACT {
            let start = self.best.clone();
            let tapered = |(taper, _): (Taper, f64)| {
                let near =
                    start.with(|own| (own.taper, own.win_length) = (taper, as_wide(&start, taper)));
                usual_framings(&near, if taper == start.taper { 1.3 } else { 1.07 })
            };
            self.try_all(TAPERS.into_iter().flat_map(tapered));
        }
        if self.loss > NEARLY_EXACT {
            let start = self.best.clone();
            let longer =
                usual_lengths(start.rate, start.win_length, (8 * start.win_length).min(8192));
            self.try_all(longer.into_iter().map(|n_fft| start.framed(n_fft, start.win_length)));
        }
        self.walk((self.best.win_length / 100).next_power_of_two(), 1, |start, by| {
            start.framed(start.n_fft, start.win_length.saturating_add_signed(by))
        });
        // An FFT as long as an unusual window function moves its bins with every sample, so no slope leads to it.
        if self.loss > NEARLY_EXACT && round == 1 {
            let (start, reach) = (self.best.clone(), (self.best.win_length / 30).min(40));
            let lengths = start.win_length - reach..=start.win_length + reach;
            self.try_all(lengths.map(|length| start.framed(length, length)));
        }
    }

    /// A window function that is a few samples off differs by less than a resampler's error, and a
    /// symmetric one is the periodic one that is a sample shorter.
    fn round_lengths(&mut self) {
        let start = self.best.clone();
        let Analysis { rate, n_fft, win_length, .. } = start;
        let usual = usual_lengths(rate, win_length - win_length / 50, win_length + win_length / 50);
        if !usual.contains(&win_length) {
            let tapered =
                |length| TAPERS.map(|(taper, _)| Analysis { taper, ..start.framed(n_fft, length) });
            self.loss += 0.03;
            self.try_all(usual.into_iter().flat_map(tapered));
            self.loss = self.rows.loss(&self.best);
        }
    }

    /// Takes the roundest frequencies that fit about as well.
    fn round_band(&mut self) {
        for side in [1, 0] {
            let hz = self.best.band_hz[side];
            let limit = [0.0, self.best.nyquist()][side];
            let steps = [1000.0, 100.0, 50.0, 10.0, 5.0, 1.0, 0.1, 0.01];
            let rounded = steps.map(|step| (hz / step).round() / step.recip());
            let moved = [limit]
                .into_iter()
                .chain(rounded)
                .map(|hz| self.best.with(|own| own.band_hz[side] = hz));
            let mut scored = moved.map(|own| (self.rows.loss(&own), own));
            if let Some(rounder) = scored.find(|(loss, _)| *loss < self.loss + 0.03) {
                (self.loss, self.best) = rounder;
            }
        }
    }
}

/// With a window function of this length, in the shortest power of two unless the rows are the FFT's bins.
fn resized(start: &Analysis, win_length: usize) -> Analysis {
    let n_fft =
        if start.scale == MelScale::None { start.n_fft } else { win_length.next_power_of_two() };
    Analysis { n_fft, win_length: win_length.min(n_fft), ..start.clone() }
}

/// The same times and frequencies at another rate, if that holds the band.
fn at_rate(start: &Analysis, rate: u32) -> Option<Analysis> {
    let scaled =
        |len: usize| (len as f64 * f64::from(rate) / f64::from(start.rate)).round() as usize;
    let nyquist = f64::from(rate) / 2.0;
    (start.band_hz[1] < 1.02 * nyquist).then(|| Analysis {
        rate,
        n_fft: scaled(start.n_fft),
        win_length: scaled(start.win_length),
        hop: scaled(start.hop),
        alignment: Alignment::Around(scaled(start.centre())),
        band_hz: start.band_hz.map(|hz| hz.min(nyquist)),
        ..start.clone()
    })
}

/// The usual framings near one from another rate, where the window function may have made up for the lengths.
fn framings_from_other_rate(near: &Analysis) -> Vec<Analysis> {
    let hann =
        near.with(|own| (own.taper, own.win_length) = (Taper::Hann, as_wide(near, Taper::Hann)));
    [usual_framings(near, 1.05), usual_framings(&hann, 1.05)].concat()
}

fn with_fitted_band(rows: &Rows<'_>, start: Analysis) -> Analysis {
    if start.scale == MelScale::None {
        return start;
    }
    let (scale, top) = (start.scale, start.scale.to_mel(start.nyquist()));
    let band = start.band_hz.map(|hz| scale.to_mel(hz));
    let nudge = 0.01 * (band[1] - band[0]) / (start.mels + 1) as f64;
    let with_band = |band: [f64; 2]| {
        start.with(|own| own.band_hz = band.map(|mel| scale.to_hz(mel).min(start.nyquist())))
    };
    let clamp = |band: [f64; 2]| band.map(|mel| mel.clamp(0.0, top));
    with_band(minimise(band, [nudge, -nudge], clamp, |band| rows.residuals(&with_band(band))))
}

/// The length at which `taper` is as wide as the analysis's own window function.
fn as_wide(analysis: &Analysis, taper: Taper) -> usize {
    let length =
        |wanted: Taper| TAPERS.iter().find(|(own, _)| *own == wanted).map_or(1.0, |own| own.1);
    (analysis.win_length as f64 * length(taper) / length(analysis.taper)).round() as usize
}

/// Window functions of usual lengths within a `factor` of the analysis's, in the usual FFTs.
fn usual_framings(near: &Analysis, factor: f64) -> Vec<Analysis> {
    let length = near.win_length as f64;
    let mut lengths =
        usual_lengths(near.rate, (length / factor) as usize, (length * factor) as usize);
    lengths.push(near.win_length);
    let framings = |win_length: usize| {
        let power = win_length.next_power_of_two();
        let mut ffts = vec![win_length, power, 2 * power, 4 * power, near.n_fft, 2 * near.centre()];
        ffts.retain(|n_fft| {
            *n_fft >= win_length && (near.scale != MelScale::None || *n_fft == near.n_fft)
        });
        ffts.sort_unstable();
        ffts.dedup();
        ffts.into_iter().map(move |n_fft| near.framed(n_fft, win_length))
    };
    lengths.into_iter().flat_map(framings).collect()
}

/// The lengths from `min` to `max` that are round in binary, in decimal or in milliseconds.
fn usual_lengths(rate: u32, min: usize, max: usize) -> Vec<usize> {
    const MILLISECONDS: [f64; 14] =
        [5.0, 8.0, 10.0, 16.0, 20.0, 25.0, 30.0, 32.0, 40.0, 50.0, 60.0, 64.0, 80.0, 100.0];
    let binary = (3..14).flat_map(|power| [2 << power, 3 << power, 5 << power]);
    let decimal = (1..=12).map(|count| 100 * count).chain((3..=16).map(|count| 500 * count));
    let timed = MILLISECONDS.map(|milliseconds| milliseconds * f64::from(rate) / 1e3);
    let timed = timed.into_iter().flat_map(|exact| [exact as usize, exact.round() as usize]);
    let mut lengths: Vec<usize> = binary.chain(decimal).chain(timed).collect();
    lengths.retain(|length| (min..=max).contains(length));
    lengths.sort_unstable();
    lengths.dedup();
    lengths
}
