//! Stages in their order, with stopping rules from the most careful to the boldest.

use std::sync::Arc;

use chorus_ensemble::{Cascade, EnsembleSpec, StageSpec};

use crate::Offer;
use crate::risk::{BySide, Risk};

/// What is known of the rows once some forms have run.
pub(crate) struct Fitted {
    /// Holds the blend, and nothing else.
    pub blend: StageSpec,
    pub risk: Risk,
}

pub struct Ladder {
    /// The form that each stage runs.
    pub forms: Vec<usize>,
    /// How many of the first rungs may be certified. The bolder ones only show what more speed would cost.
    pub candidates: usize,
    /// For each stage but the last.
    pub(crate) fitted: Vec<Arc<Fitted>>,
    pub(crate) rungs: Vec<Vec<BySide>>,
    pub(crate) classes: Vec<String>,
}

/// `stage` with the blend that `other` holds.
pub(crate) fn blended(stage: &StageSpec, other: &StageSpec) -> StageSpec {
    StageSpec {
        temperature: other.temperature,
        class_offsets: other.class_offsets.clone(),
        stand_in_share: other.stand_in_share,
        ..stage.clone()
    }
}

impl Ladder {
    pub fn rungs(&self) -> usize {
        self.rungs.len()
    }

    /// The ensemble file for a rung.
    pub fn file(&self, offer: &Offer<'_>, rung: usize) -> EnsembleSpec {
        let mut stages = Vec::from_iter(self.forms.iter().map(|f| offer.forms[*f].stage.clone()));
        for ((stage, fitted), distance) in
            stages.iter_mut().zip(&self.fitted).zip(&self.rungs[rung])
        {
            *stage = blended(stage, &fitted.blend);
            fitted.risk.set_margins(stage, *distance, &self.classes);
        }
        offer.file(stages)
    }

    /// That file as it will run, for [`Outputs::with_stages`](crate::Outputs::with_stages).
    pub fn cascade(&self, offer: &Offer<'_>, rung: usize) -> Cascade {
        let cascade = offer.resolve(&self.file(offer, rung), &self.forms);
        cascade.expect("each stage was resolved when it was fitted")
    }
}
