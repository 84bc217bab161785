//! A journal's index: a line of JSON for each piece, and reading back as much of it as holds.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::identity::Identity;
use crate::scoring::OutputSummary;

#[derive(Serialize, Deserialize)]
pub(super) enum Line {
    /// The first line: a hash of all that decides the pieces, apart from the recordings.
    Settings(String),
    Piece(Piece),
    /// What each model's outputs have been like so far.
    Outputs(Vec<OutputSummary>),
}

/// What was made of one recording. It follows the piece before it in the data.
#[derive(Serialize, Deserialize)]
pub(super) struct Piece {
    pub name: u64,
    pub identity: Option<Identity>,
    pub bytes: u64,
    pub checksum: u32,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What earlier commands wrote with the same settings, up to the first line or piece that is torn.
#[derive(Default)]
pub(super) struct Earlier {
    pub pieces: Vec<(Range<u64>, Piece)>,
    pub outputs: Vec<OutputSummary>,
    /// How much of each file that is; none of either if the settings differ.
    pub index_bytes: u64,
    pub data_bytes: u64,
    pub had_other_settings: bool,
}

impl Earlier {
    pub fn read(index: &Path, data: &Path, settings: &str, preamble: &[u8]) -> Self {
        let mut earlier = Self::default();
        if let (Ok(index), Ok(data)) = (File::open(index), File::open(data)) {
            let data = BufReader::with_capacity(1 << 18, data);
            // What cannot be read is done again.
            _ = earlier.read_while_whole(BufReader::new(index), data, settings, preamble);
        }
        earlier
    }

    fn read_while_whole(
        &mut self,
        mut index: impl BufRead,
        mut data: impl BufRead,
        settings: &str,
        preamble: &[u8],
    ) -> io::Result<()> {
        let mut text = Vec::new();
        while index.read_until(b'\n', &mut text)? > 0 && text.ends_with(b"\n") {
            match (serde_json::from_slice(&text)?, self.index_bytes) {
                (Line::Settings(own), 0) => {
                    self.had_other_settings = own != settings;
                    let bytes = preamble.len() as u64;
                    if own != settings || checksum(&mut data, bytes)? != crc32fast::hash(preamble) {
                        break;
                    }
                    self.data_bytes = bytes;
                }
                (Line::Piece(piece), 1..)
                    if checksum(&mut data, piece.bytes)? == piece.checksum =>
                {
                    let start = self.data_bytes;
                    self.data_bytes += piece.bytes;
                    self.pieces.push((start..self.data_bytes, piece));
                }
                (Line::Outputs(outputs), 1..) => self.outputs = outputs,
                _ => break,
            }
            self.index_bytes += text.len() as u64;
            text.clear();
        }
        Ok(())
    }
}

/// Of the next `bytes` of `data`.
fn checksum(data: impl BufRead, bytes: u64) -> io::Result<u32> {
    let (mut piece, mut hasher) = (Read::take(data, bytes), crc32fast::Hasher::new());
    while let block @ [_, ..] = piece.fill_buf()? {
        hasher.update(block);
        let length = block.len();
        piece.consume(length);
    }
    if piece.limit() > 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(hasher.finalize()) }
}
