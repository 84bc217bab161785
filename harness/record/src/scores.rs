//! Every class's score for every scored clip or window.

use chorus_core::{Probabilities, Span};

use crate::Cell;

/// The scores behind a run's figures, from which any metric can be computed again.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scores {
    /// The columns of every block: the dataset's classes, then others that a system knows.
    pub classes: Vec<String>,
    /// The rows of every block.
    pub units: Vec<Unit>,
    pub blocks: Vec<ScoreBlock>,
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
}
