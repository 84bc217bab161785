//! The text in which recorders say when a recording began.

use super::expansion::Metadata;

const WAMD_TIMESTAMP: u16 = 0x05;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Notes {
    /// GUANO's `Timestamp`, or else that of Wildlife Acoustics' own chunk.
    pub timestamp: Option<String>,
    /// The `ICMT` entry, which an AudioMoth begins with the time.
    pub comment: Option<String>,
}

impl Notes {
    /// `lists` are the bodies of the `LIST` chunks.
    pub(super) fn new(metadata: &Metadata, lists: &[Vec<u8>]) -> Self {
        let guano = metadata.field("Timestamp").filter(|text| !text.is_empty());
        Self {
            timestamp: guano.or_else(|| text(metadata.wamd_entry(WAMD_TIMESTAMP)?)),
            comment: lists.iter().find_map(|list| comment(list)),
        }
    }
}

/// Writers disagree on the padding between entries, so the id is searched for.
fn comment(list: &[u8]) -> Option<String> {
    let entries = list.strip_prefix(b"INFO")?;
    let place = entries.windows(4).position(|id| id == b"ICMT")?;
    let (size, value) = entries[place + 4..].split_first_chunk()?;
    text(value.get(..u32::from_le_bytes(*size) as usize).unwrap_or(value))
}

fn text(bytes: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next()?);
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
