//! A recording's variance, put together from its pieces'.

use crate::vector::{Moments, moments};

/// Each piece's length and moments.
#[derive(Default)]
pub(crate) struct PieceMoments(pub Vec<(usize, Moments)>);

impl PieceMoments {
    pub fn of(pieces: impl Iterator<Item = impl AsRef<[f32]>>) -> Self {
        Self(pieces.map(|piece| Self::measure(piece.as_ref())).collect())
    }

    pub fn measure(piece: &[f32]) -> (usize, Moments) {
        (piece.len(), moments(piece))
    }

    pub fn means(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|(_, moments)| moments.mean)
    }

    pub fn variance(&self) -> f64 {
        self.average(|piece| piece.variance) + self.drift()
    }

    pub fn mean_square(&self) -> f64 {
        self.average(Moments::mean_square)
    }

    /// The variance of the pieces' means, which is exactly zero if they are equal.
    pub fn drift(&self) -> f64 {
        let first = self.means().next().unwrap_or(0.0);
        let mean = first + self.average(|piece| piece.mean - first);
        self.average(|piece| (piece.mean - mean).powi(2))
    }

    fn average(&self, value: impl Fn(Moments) -> f64) -> f64 {
        let len: usize = self.0.iter().map(|(len, _)| len).sum();
        self.0.iter().map(|(len, piece)| *len as f64 * value(*piece)).sum::<f64>()
            / len.max(1) as f64
    }
}
