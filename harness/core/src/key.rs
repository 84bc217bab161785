//! Hashes that name cached values and identify stored ones.

use crate::encode::{Encode, fill};

/// A digest of everything that a stored value depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; blake3::OUT_LEN]);

impl Key {
    pub fn of(parts: impl Encode) -> Self {
        Self(blake3::hash(parts.encoded().as_bytes()).into())
    }

    pub fn hex(self) -> String {
        blake3::Hash::from(self.0).to_string()
    }
}

impl Encode for Key {
    fn encode(&self, out: &mut String) {
        fill(out, "Key($)", &[&self.0]);
    }
}
