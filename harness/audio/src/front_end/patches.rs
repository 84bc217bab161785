//! Windows that are patches of one spectrogram of the whole recording.

use chorus_core::{Error, Result};

use super::edit::Kept;
use super::passes::{Passes, Visit};
use super::windows::{peak_gain, standard_gain};
use super::{FrontEnd, Normalize};
use crate::features::{Features, Spectrogram, Statistics, Strip, Workspace};
use crate::tally::Tally;

/// Spectrograms with no more values than this are kept between passes. That is 32 MiB.
const MAX_KEPT_VALUES: usize = 1 << 23;

impl FrontEnd {
    /// The features, if the windows are patches.
    pub(super) fn patches(&self) -> Option<&Features> {
        self.features.as_ref().filter(|features| features.is_patch())
    }

    /// Refuses patches, whose features cannot be worked out from [a crop](FrontEnd::window_features).
    pub fn check_crops(&self) -> Result<()> {
        let Some(features) = self.patches() else { return Ok(()) };
        let seconds = features.samples_for_frames() as f64 / f64::from(self.rate);
        let error = Error::input(
            "a network learns from crops that are augmented one by one, and a patch depends on its whole recording",
        );
        Err(error
            .help(format!(
                "write `seconds = {seconds}` in place of `frames`, which gives as many frames, and `hop_seconds` in place of `hop_frames`; or train a head on a model that takes patches"
            ))
            .at("windows.frames"))
    }
}

impl Passes<'_, '_> {
    /// Hands over each level's finished spectrogram, frame after frame, padded to the level's `ends`.
    /// Before that come the passes that its statistics need.
    pub(super) fn frames(
        &self,
        features: &Features,
        kept: &[Kept],
        ends: &[usize],
        visit: Visit<'_>,
    ) -> Result<()> {
        let scalings = self.sample_scalings(kept)?;
        let transform = |take: &mut dyn FnMut(usize, Strip) -> Result<()>| {
            let mut workspace = Workspace::default();
            let mut levels: Vec<_> = (kept.iter().zip(&scalings))
                .map(|(kept, scaling)| Spectrogram::new(features, kept.len(), *scaling))
                .collect();
            self.edited(kept, &mut |level, samples| {
                levels[level].push(samples, &mut workspace, |strip| take(level, strip))
            })?;
            levels.into_iter().enumerate().try_for_each(|(level, spectrogram)| {
                spectrogram.finish(ends[level], &mut workspace, |strip| take(level, strip))
            })
        };

        let surveys = features.surveys();
        let values: usize = (kept.iter().zip(ends))
            .map(|(kept, end)| features.frames_in(kept.len()).max(*end) * features.analysed_rows())
            .sum();
        let mut strips = Vec::new();
        if !surveys.is_empty() && values <= MAX_KEPT_VALUES {
            transform(&mut |level, strip| {
                strips.push((level, strip));
                Ok(())
            })?;
        }
        let pass = |take: &mut dyn FnMut(usize, Strip) -> Result<()>| match strips[..] {
            [] => transform(take),
            _ => strips.iter().try_for_each(|(level, strip)| take(*level, strip.clone())),
        };

        let mut statistics = vec![Statistics::default(); kept.len()];
        for survey in surveys {
            pass(&mut |level, strip| {
                features.measure(survey, strip, &mut statistics[level]);
                Ok(())
            })?;
        }
        pass(&mut |level, strip| visit(level, &features.finish_strip(strip, &statistics[level])))
    }

    /// For each level, what `normalize` subtracts from the samples, and then multiplies them by.
    fn sample_scalings(&self, kept: &[Kept]) -> Result<Vec<[f32; 2]>> {
        let normalize = self.front_end.normalize;
        let mut tallies = vec![Tally::default(); kept.len()];
        if normalize != Normalize::None {
            self.edited(kept, &mut |level, samples| {
                tallies[level].add(samples);
                Ok(())
            })?;
        }
        let scaling = |Tally { moments, extremes: (least, largest), .. }: Tally| match normalize {
            Normalize::None => [0.0, 1.0],
            Normalize::Peak => [0.0, peak_gain(largest.max(-least))],
            Normalize::Standardize => [moments.mean as f32, standard_gain(moments)],
        };
        Ok(tallies.into_iter().map(scaling).collect())
    }
}
