//! Every class's score for every scored clip or window.

use chorus_core::{Probabilities, Span};
use chorus_events::Tally;

use crate::{Cell, Metric};

/// The scores behind a run's figures, from which any metric can be computed again.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scores {
    /// The columns of every block: the dataset's classes, then others that a system knows.
    pub classes: Vec<String>,
    /// The rows of every block.
    pub units: Vec<Unit>,
    pub blocks: Vec<ScoreBlock>,
    /// Those of every block's tallies. Empty unless events are scored.
    pub recordings: Vec<ScoredRecording>,
}

impl Scores {
    /// Whether `metric` can be worked out. Events, and each PSDS, are counted only for a suite that names them.
    pub fn can_give(&self, metric: Metric) -> bool {
        let is_counted =
            |tally: &Tally| metric.scenario().is_none_or(|own| tally.scenarios.contains(&own));
        !metric.judges_events()
            || self.blocks.first().and_then(|block| block.tallies.first()).is_some_and(is_counted)
    }
}

/// A recording whose events are scored.
#[derive(Debug, Clone, PartialEq)]
pub struct ScoredRecording {
    pub file: String,
    pub group: String,
}

/// One scored row: a clip, or one window of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Unit {
    pub file: String,
    pub window: Option<Span>,
    /// Units of one group are resampled together.
    pub group: String,
    /// The true classes, as indices into [`Scores::classes`].
    pub labels: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ScoreBlock {
    pub cell: Cell,
    /// Counts from 1.
    pub repeat: usize,
    pub scores: Probabilities,
    /// One for each of [`Scores::recordings`].
    pub tallies: Vec<Tally>,
}
