//! A recording's facts and clean outputs as a piece of a journal.

use super::outputs::Outputs;
use super::{Facts, OutputGrid, Scorer};

impl OutputGrid<'_> {
    /// The facts and then each pipeline's outputs, each after its length.
    pub(crate) fn to_piece(&self, facts: &Facts) -> Vec<u8> {
        let facts = serde_json::to_vec(facts).expect("facts are plain data");
        let outputs = self.outputs.iter().flatten().flatten().map(Outputs::to_bytes);
        let mut piece = Vec::new();
        for part in std::iter::once(facts).chain(outputs) {
            piece.extend((part.len() as u64).to_le_bytes());
            piece.extend(part);
        }
        piece
    }
}

impl Scorer<'_> {
    /// The reverse of [`OutputGrid::to_piece`].
    pub(crate) fn outputs_in(&self, mut piece: &[u8]) -> Option<(Facts, OutputGrid<'_>)> {
        let mut next_part = || {
            let (length, rest) = piece.split_first_chunk()?;
            let part;
            (part, piece) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
            Some(part)
        };
        let facts = serde_json::from_slice(next_part()?).ok()?;
        let mut grid = self.empty_grid(None, 1);
        for (trials, pipeline) in grid.outputs.iter_mut().zip(&grid.pipelines) {
            *trials = vec![Some(Outputs::from_bytes(next_part()?, pipeline.fixed_width())?)];
        }
        Some((facts, grid))
    }
}
