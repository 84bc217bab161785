//! Finds networks whose outputs, over a whole run, are not what their cards say.

use chorus_core::Result;
use chorus_model::Emits;

use crate::engines::LoadedModel;

/// Fewer logits than this can all lie between 0 and 1 by chance.
const ENOUGH_VALUES: usize = 64;
const ENOUGH_RECORDINGS: usize = 3;

/// A summary of one model's raw outputs on clean audio.
#[derive(Debug, Clone, Default)]
pub(super) struct OutputCheck {
    recordings: usize,
    values: usize,
    leaves_unit_range: bool,
    /// Each class's lowest and highest output.
    ranges: Vec<(f32, f32)>,
}

impl OutputCheck {
    pub fn add(&mut self, outputs: &[f32], classes: usize) {
        self.recordings += 1;
        self.values += outputs.len();
        self.leaves_unit_range |= outputs.iter().any(|value| !(0.0..=1.0).contains(value));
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
        if self.recordings >= ENOUGH_RECORDINGS
            && self.ranges.iter().all(|(low, high)| high - low < 1e-5)
        {
            return Ok(Some(format!(
                "{name} gives the same answer to every window: check its weights, and that the card's front end is the one used in training"
            )));
        }
        let is_untrained = loaded.model.card.weights.random.is_some();
        if self.leaves_unit_range || self.values < ENOUGH_VALUES || is_untrained {
            return Ok(None);
        }
        let evidence = format!("all {} of its outputs lie between 0 and 1", self.values);
        match loaded.model.card.emits {
            None => Err(loaded.emits_probabilities(&evidence)),
            Some(Emits::Logits) => Ok(Some(format!(
                "{name} may give probabilities, though its card says logits: {evidence}"
            ))),
            Some(Emits::Probabilities) => Ok(None),
        }
    }
}
