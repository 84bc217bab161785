//! Finds networks whose outputs, over a whole run, are not what their cards say.

use chorus_core::{Matrix, Result};
use chorus_model::Emits;
use serde::{Deserialize, Serialize};

use crate::engines::LoadedModel;

/// Fewer logits than this can all lie between 0 and 1 by chance.
const ENOUGH_VALUES: usize = 64;
const ENOUGH_RECORDINGS: usize = 3;

/// A summary of one model's raw outputs on clean audio.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct OutputSummary {
    recordings: usize,
    values: usize,
    leaves_unit_range: bool,
    varies: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct OutputCheck {
    /// Its `varies` covers only an interrupted command's outputs, which have no `ranges`.
    seen: OutputSummary,
    /// Each class's lowest and highest output.
    ranges: Vec<(f32, f32)>,
}

impl OutputCheck {
    /// For a cascade's later stage. It sees only close calls, whose logits may well all lie
    /// between 0 and 1.
    pub fn of_close_calls() -> Self {
        Self::after(OutputSummary { leaves_unit_range: true, ..OutputSummary::default() })
    }

    /// Goes on from an interrupted command's outputs.
    pub fn after(seen: OutputSummary) -> Self {
        Self { seen, ranges: Vec::new() }
    }

    pub fn summary(&self) -> OutputSummary {
        let varies = self.seen.varies || self.ranges.iter().any(|(low, high)| high - low >= 1e-5);
        OutputSummary { varies, ..self.seen }
    }

    /// Takes one recording's outputs, `width` of them for each window.
    pub fn add(&mut self, outputs: &[f32], width: usize, loaded: &LoadedModel) {
        let frames = loaded
            .has_frames()
            .then(|| loaded.rows_of_frames(Matrix::new(width, outputs.to_vec())));
        let (outputs, classes) =
            (frames.as_ref().map_or(outputs, Matrix::values), loaded.model.classes.len());
        self.seen.recordings += 1;
        self.seen.values += outputs.len();
        self.seen.leaves_unit_range |= outputs.iter().any(|value| !(0.0..=1.0).contains(value));
        self.ranges.resize(classes, (f32::INFINITY, f32::NEG_INFINITY));
        for row in outputs.chunks_exact(classes) {
            self.ranges.iter_mut().zip(row).for_each(|((low, high), value)| {
                (*low, *high) = (low.min(*value), high.max(*value))
            });
        }
    }

    /// An error if the card is surely wrong, and a warning if it may be.
    pub fn verdict(&self, loaded: &LoadedModel) -> Result<Option<String>> {
        let name = &loaded.model.name;
        let OutputSummary { recordings, values, leaves_unit_range, varies } = self.summary();
        if recordings >= ENOUGH_RECORDINGS && !varies {
            return Ok(Some(format!(
                "{name} gives the same answer to every window: check its weights, and that the card's front end is the one used in training"
            )));
        }
        let is_untrained = loaded.model.card.weights.random.is_some();
        if leaves_unit_range || values < ENOUGH_VALUES || is_untrained {
            return Ok(None);
        }
        let evidence = format!("all {values} of its outputs lie between 0 and 1");
        match loaded.model.card.emits {
            None => Err(loaded.emits_probabilities(&evidence)),
            Some(Emits::Logits) => Ok(Some(format!(
                "{name} may give probabilities, though its card says logits: {evidence}"
            ))),
            Some(Emits::Probabilities) => Ok(None),
        }
    }
}
