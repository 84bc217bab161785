//! Hashes that name cached values and identify stored ones.

use std::fmt::Debug;

/// A digest of everything that a stored value depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; blake3::OUT_LEN]);

impl Key {
    /// `Debug` quotes strings and prints floats exactly, so different parts never read the same.
    pub fn of(parts: impl Debug) -> Self {
        Self(blake3::hash(format!("{parts:?}").as_bytes()).into())
    }

    pub fn hex(self) -> String {
        blake3::Hash::from(self.0).to_string()
    }
}
