//! `[windows] context_seconds`: sound from before each window, which the model hears but does not score.

use chorus_core::{Error, Result};

use super::{FrontEnd, MAX_WINDOW_SAMPLES, WindowSpec, samples_in};
use crate::check::{optional, unused};

const KEY: &str = "context_seconds";

pub(super) fn samples(spec: &WindowSpec, rate: u32) -> Result<usize> {
    if spec.frames.is_some() {
        unused(KEY, &spec.context_seconds, "with `frames`")?;
    }
    let longest = MAX_WINDOW_SAMPLES as f64 / f64::from(rate);
    let seconds = optional(KEY, spec.context_seconds, 0.0..=longest)?;
    Ok(seconds.map_or(0, |seconds| samples_in(seconds, rate)))
}

impl FrontEnd {
    /// Refuses a context where windows are cut [one at a time](FrontEnd::window_features).
    pub fn check_no_context(&self) -> Result<()> {
        if self.context == 0 {
            return Ok(());
        }
        Err(Error::input("a network learns from crops, which have no sound before them")
            .help("remove `context_seconds`, and lengthen `seconds` if need be")
            .at(KEY)
            .at("windows"))
    }
}
