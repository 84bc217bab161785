//! Typed columns, from which CSV and Parquet are both written.

use std::borrow::Cow;

use chorus_core::Score;

/// One column's cells. A missing cell is empty text, or NaN.
#[derive(Debug, Clone, PartialEq)]
pub enum Cells<'a> {
    Text(Vec<Cow<'a, str>>),
    Numbers(Vec<f64>),
    Scores(Vec<f32>),
    /// Written so that their order survives: with all their digits, or as 64-bit floats.
    Probabilities(Vec<Score>),
    Counts(Vec<u32>),
}

/// Each column's heading and cells. All columns have the same length.
pub type Columns<'a> = Vec<(String, Cells<'a>)>;

impl Cells<'_> {
    pub fn text<'a>(cells: impl IntoIterator<Item = impl Into<Cow<'a, str>>>) -> Cells<'a> {
        Cells::Text(cells.into_iter().map(Into::into).collect())
    }

    /// No cells of its type, with room for `capacity`.
    pub(crate) fn empty_like(&self, capacity: usize) -> Cells<'static> {
        match self {
            Self::Text(_) => Cells::Text(Vec::with_capacity(capacity)),
            Self::Numbers(_) => Cells::Numbers(Vec::with_capacity(capacity)),
            Self::Scores(_) => Cells::Scores(Vec::with_capacity(capacity)),
            Self::Probabilities(_) => Cells::Probabilities(Vec::with_capacity(capacity)),
            Self::Counts(_) => Cells::Counts(Vec::with_capacity(capacity)),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Text(cells) => cells.len(),
            Self::Numbers(cells) => cells.len(),
            Self::Scores(cells) => cells.len(),
            Self::Probabilities(cells) => cells.len(),
            Self::Counts(cells) => cells.len(),
        }
    }
}
