//! The windows of a user's recordings that a quantiser listens to.

use std::path::Path;
use std::sync::Arc;

use chorus_audio::{Signal, Window};
use chorus_core::{Result, collect_all};
use chorus_model::Model;
use rayon::prelude::*;

use crate::Env;

/// Recordings like those that the model will score.
#[derive(Debug, Clone, Copy)]
pub struct Calibration<'a> {
    pub files: &'a [&'a Path],
    /// Counted from 0; the mean of all if `None`.
    pub channel: Option<usize>,
    /// Whether a damaged file is left out, with a notice.
    pub skip_unreadable: bool,
}

/// The places of at most `most` of `all` things, evenly spaced so that no class, site or hour stands for all.
pub(super) fn evenly(all: usize, most: usize) -> Vec<usize> {
    let count = most.min(all);
    (0..count).map(|place| (2 * place + 1) * all / (2 * count)).collect()
}

impl Calibration<'_> {
    /// The features of at most `most` windows, from as many files as can be.
    pub(super) fn features(&self, model: &Model, most: usize, env: &Env) -> Result<Vec<Vec<f32>>> {
        // Calibration runs one shape, also where the network takes any length.
        let front_end = model.front_end.at_nominal_length().map(Arc::new);
        let front_end = front_end.as_ref().unwrap_or(&model.front_end);
        let files = evenly(self.files.len(), most);
        let choose = |windows: &[Window]| evenly(windows.len(), most.div_ceil(files.len()));
        let of_file = |&file: &usize| {
            env.check_cancelled()?;
            match Signal::open_clean(self.files[file], self.channel, |_| ()) {
                Ok(opened) => {
                    opened.warnings.iter().for_each(|warning| env.observer().notice(warning));
                    let features = front_end.chosen_features(&opened.signal, choose);
                    features.map_err(|error| error.in_file(self.files[file]))
                }
                Err(error) if self.skip_unreadable => {
                    env.observer().notice(&format!("skipped {}", error.message()));
                    Ok(Vec::new())
                }
                Err(error) => Err(error),
            }
        };
        let mut all = collect_all(files.par_iter().map(of_file).collect::<Vec<_>>())?.concat();
        let kept = evenly(all.len(), most).into_iter();
        Ok(kept.map(|window| std::mem::take(&mut all[window])).collect())
    }
}
