//! The sweep path: the features of one recording at many levels of noise.
//!
//! Resampling and the Fourier transform are linear, so the recording and each noise pass through
//! them once, and are mixed as complex spectra.

use chorus_core::Result;

use super::passes::Passes;
use super::whole::Coverage;
use super::windows::{peak_gain, read};
use super::{FrontEnd, Normalize, Window, Windowed};
use crate::Signal;
use crate::features::{Features, Workspace};
use crate::signal::Resampled;
use crate::vector::peak_of_mix;

/// A noise with the recording's rate and length, and the gains at which it is added.
#[derive(Clone, Copy)]
pub struct Mix<'a> {
    pub noise: &'a Signal,
    pub gains: &'a [f32],
}

/// What a model hears.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Clean,
    /// The recording plus `mixes[mix].noise` at `mixes[mix].gains[gain]`.
    Noisy {
        mix: usize,
        gain: usize,
    },
}

pub(super) type Wanted<'a> = dyn FnMut(Level, &Window) -> bool + 'a;

/// A level as the sum `signals[0] + gain * signals[signal]`.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    level: Level,
    pub signal: usize,
    pub gain: f32,
}

impl Sum {
    pub const CLEAN: Self = Self { level: Level::Clean, signal: 0, gain: 0.0 };
}

impl FrontEnd {
    /// Hands `sink` the features of every window at every level, and stops at its first error.
    ///
    /// Each level's windows come in time order. Clean features are those of
    /// [`FrontEnd::windows`] to the bit, and no level depends on which others are asked for.
    /// Where silence is trimmed, levels can differ in their windows.
    ///
    /// # Panics
    /// If a noise differs from `clean` in rate or length, or either is streamed although this front end
    /// does not [need the whole](FrontEnd::needs_whole).
    pub fn sweep(
        &self,
        clean: &Signal,
        with_clean: bool,
        mixes: &[Mix<'_>],
        sink: impl FnMut(Level, Window, &[f32]) -> Result<()>,
    ) -> Result<()> {
        self.sweep_where(clean, with_clean, mixes, &mut |_, _| true, sink)
    }

    /// As [`FrontEnd::sweep`], for the windows that are `wanted`. That is asked once of every window
    /// at every level. The others' features are not worked out, unless the front end
    /// [needs the whole](FrontEnd::needs_whole) recording to find its windows.
    pub fn sweep_where(
        &self,
        clean: &Signal,
        with_clean: bool,
        mixes: &[Mix<'_>],
        wanted: &mut Wanted<'_>,
        mut sink: impl FnMut(Level, Window, &[f32]) -> Result<()>,
    ) -> Result<()> {
        if let Coverage::Whole(whole) = &self.coverage {
            return whole.sweep(self, clean, with_clean, mixes, wanted, &mut sink);
        }
        let mut signals = vec![clean];
        let mut sums = Vec::from_iter(with_clean.then_some(Sum::CLEAN));
        for (mix, Mix { noise, gains }) in mixes.iter().enumerate() {
            assert_eq!(noise.extent(), clean.extent(), "the noise does not fit the recording");
            let sum = |(index, &gain)| Sum {
                level: Level::Noisy { mix, gain: index },
                signal: mix + 1,
                gain,
            };
            sums.extend(gains.iter().enumerate().map(sum));
            signals.push(noise);
        }

        if self.needs_whole(clean) {
            let mut out = vec![0.0; self.input_len()];
            for sums in sums.chunks(self.max_levels(clean)) {
                Passes { front_end: self, signals: &signals, sums }.windows(|level, windows| {
                    while let Some(window) = windows.take_complete(&mut out) {
                        if wanted(sums[level].level, &window) {
                            sink(sums[level].level, window, &out)?;
                        }
                    }
                    Ok(())
                })?;
            }
            return Ok(());
        }
        let signals: Vec<_> = signals.into_iter().map(|signal| self.heard(signal)).collect();
        if let Some(features) = self
            .features
            .as_ref()
            .filter(|_| self.normalize != Normalize::Standardize && self.context == 0)
        {
            let windows = self.windows(clean);
            let mut passes = sums.chunks(features.max_sums());
            return passes.try_for_each(|sums| {
                self.mix_spectra(features, &windows, &signals, sums, wanted, &mut sink)
            });
        }
        let mut out = vec![0.0; self.input_len()];
        for sum in sums {
            let added = (sum.signal > 0).then(|| (&signals[sum.signal], sum.gain));
            let mut windows = self.windows(clean);
            for index in 0..windows.list().len() {
                if !wanted(sum.level, &windows.list()[index]) {
                    continue;
                }
                windows.features_with(index, added, &mut out);
                sink(sum.level, windows.list()[index].clone(), &out)?;
            }
        }
        Ok(())
    }

    fn mix_spectra(
        &self,
        features: &Features,
        windows: &Windowed<'_>,
        signals: &[Resampled<'_>],
        all_sums: &[Sum],
        wanted: &mut Wanted<'_>,
        sink: &mut impl FnMut(Level, Window, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let mut samples = vec![Vec::new(); signals.len()];
        let mut peaks = vec![1.0; all_sums.len()];
        let (mut workspace, mut out) = (Workspace::default(), vec![0.0; self.input_len()]);
        for (window, range) in windows.list().iter().zip(windows.ranges()) {
            let sums: Vec<Sum> =
                all_sums.iter().copied().filter(|sum| wanted(sum.level, window)).collect();
            if sums.is_empty() {
                continue;
            }
            for (index, (signal, samples)) in signals.iter().zip(&mut samples).enumerate() {
                if index == 0 || sums.iter().any(|sum| sum.signal == index) {
                    read(signal, range.clone(), samples);
                }
            }
            if self.normalize == Normalize::Peak {
                find_peaks(&samples, &sums, &mut peaks);
            }
            let gains: Vec<f32> = sums.iter().map(|sum| sum.gain).collect();
            features.analyse(&samples, &terms(&sums, &gains), &mut workspace);
            for (index, (sum, peak)) in sums.iter().zip(&peaks).enumerate() {
                features.finish(index, peak_gain(*peak), &mut workspace, &mut out);
                sink(sum.level, window.clone(), &out)?;
            }
        }
        Ok(())
    }
}

/// Each noise's signal with its part of `gains`. The clean level joins the first noise's levels, at
/// a gain of zero.
fn terms<'a>(sums: &[Sum], mut gains: &'a [f32]) -> Vec<(usize, &'a [f32])> {
    let runs = sums.chunk_by(|one, next| one.signal == 0 || one.signal == next.signal);
    let term = |run: &[Sum]| {
        (run[run.len() - 1].signal, gains.split_off(..run.len()).expect("a gain for each sum"))
    };
    runs.map(term).collect()
}

/// Takes the samples in pieces that stay in the nearest cache for all the sums.
fn find_peaks(samples: &[Vec<f32>], sums: &[Sum], peaks: &mut [f32]) {
    const PIECE: usize = 2048;
    peaks.fill(0.0);
    for (index, clean) in samples[0].chunks(PIECE).enumerate() {
        for (peak, sum) in peaks.iter_mut().zip(sums) {
            *peak = peak.max(peak_of_mix(clean, &samples[sum.signal][index * PIECE..], sum.gain));
        }
    }
}
