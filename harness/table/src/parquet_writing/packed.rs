//! Rows that wait in a file until they become Parquet.
//!
//! Parquet stores a row group column by column, and its readers want thousands of rows in a group.
//! With thousands of classes that is too much to hold. So rows are first packed one after another,
//! which can also be stopped and resumed anywhere, and then read back a stripe of columns at a time.
//!
//! A packed number is its little-endian bytes, and a text is its length and then its bytes.

use std::borrow::Cow;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use chorus_core::Score;

use super::ParquetWriter;
use crate::{Cells, Columns};

/// The columns of probabilities that are read back together.
const STRIPE: usize = 512;
/// About the most cells that are held: 8 MB of probabilities.
const CELLS_HELD: usize = 1 << 21;
/// Keeps a narrow table's texts small too.
const MAX_GROUP_ROWS: usize = 1 << 16;
const PROBABILITY_BYTES: usize = size_of::<Score>();
/// A cache line of a column's probabilities, so that turning rows into columns uses all of each.
const ROWS_AT_ONCE: usize = 16;

/// These `rows` of `columns`, for [`write_packed_rows`].
pub fn pack_rows(columns: &Columns<'_>, rows: Range<usize>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(rows.len() * (columns.len() * PROBABILITY_BYTES + 64));
    for row in rows {
        for (_, cells) in columns {
            match cells {
                Cells::Probabilities(cells) => bytes.extend(cells[row].order().to_le_bytes()),
                Cells::Text(cells) => {
                    bytes.extend((cells[row].len() as u32).to_le_bytes());
                    bytes.extend(cells[row].as_bytes());
                }
                Cells::Numbers(cells) => bytes.extend(cells[row].to_le_bytes()),
                Cells::Scores(cells) => bytes.extend(cells[row].to_le_bytes()),
                Cells::Counts(cells) => bytes.extend(cells[row].to_le_bytes()),
            }
        }
    }
    bytes
}

/// Writes a Parquet file of the rows that lie [packed](pack_rows) in these `pieces` of `source`.
/// Its bytes depend on the rows alone, and not on how they are divided into pieces.
pub fn write_packed_rows(
    source: impl Read + Seek,
    pieces: &[Range<u64>],
    layout: &Columns<'_>,
    sink: impl Write,
) -> io::Result<()> {
    // The leading columns are read in a row's order. The rest are all of one size, and so can be found.
    let is_other = |(_, cells): &(String, Cells<'_>)| !matches!(cells, Cells::Probabilities(_));
    let others = layout.iter().rposition(is_other).map_or(0, |last| last + 1);
    let leading = others.max(STRIPE.min(layout.len()));
    let mut reader = RowReader {
        source: BufReader::new(source),
        position: 0,
        leading: Vec::new(),
        others,
        trailing: layout.len() - leading,
        trailing_at: Vec::new(),
        bytes: Vec::new(),
    };
    reader.source.rewind()?;
    let group_rows = (CELLS_HELD / leading).clamp(1, MAX_GROUP_ROWS);
    let mut writer = ParquetWriter::new(sink, layout.clone())?;
    for piece in pieces {
        reader.go_to(piece.start)?;
        while reader.position < piece.end {
            if reader.leading.is_empty() {
                let empty = layout[..leading].iter().map(|(_, cells)| cells.empty_like(group_rows));
                reader.leading = empty.collect();
            }
            reader.read_row()?;
            if reader.trailing_at.len() == group_rows {
                reader.write_group(&mut writer)?;
            }
        }
    }
    reader.write_group(&mut writer)?;
    writer.finish()
}

struct RowReader<R> {
    source: BufReader<R>,
    position: u64,
    /// The leading columns of the rows read so far.
    leading: Vec<Cells<'static>>,
    /// How many of those it takes to be past all that are not probabilities.
    others: usize,
    /// The number of the remaining columns, and where they begin in each of those rows.
    trailing: usize,
    trailing_at: Vec<u64>,
    bytes: Vec<u8>,
}

impl<R: Read + Seek> RowReader<R> {
    fn go_to(&mut self, position: u64) -> io::Result<()> {
        self.source.seek_relative(position as i64 - self.position as i64)?;
        self.position = position;
        Ok(())
    }

    /// Reads into `bytes`.
    fn read(&mut self, length: usize) -> io::Result<()> {
        self.bytes.resize(length, 0);
        self.position += length as u64;
        self.source.read_exact(&mut self.bytes)
    }

    fn number<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        self.read(N)?;
        Ok(self.bytes[..].try_into().expect("that many were read"))
    }

    fn read_row(&mut self) -> io::Result<()> {
        let mut leading = std::mem::take(&mut self.leading);
        let (others, probabilities) = leading.split_at_mut(self.others);
        for cells in others {
            match cells {
                Cells::Text(cells) => {
                    let length = u32::from_le_bytes(self.number()?);
                    self.read(length as usize)?;
                    let text = str::from_utf8(&self.bytes).map_err(io::Error::other)?;
                    cells.push(Cow::Owned(text.to_owned()));
                }
                Cells::Numbers(cells) => cells.push(f64::from_le_bytes(self.number()?)),
                Cells::Scores(cells) => cells.push(f32::from_le_bytes(self.number()?)),
                Cells::Probabilities(cells) => cells.push(probability(self.number()?)),
                Cells::Counts(cells) => cells.push(u32::from_le_bytes(self.number()?)),
            }
        }
        self.read(probabilities.len() * PROBABILITY_BYTES)?;
        append_probabilities(probabilities, &self.bytes);
        self.leading = leading;
        self.trailing_at.push(self.position);
        self.go_to(self.position + (self.trailing * PROBABILITY_BYTES) as u64)
    }

    /// Writes the rows read so far, fetching their trailing columns.
    fn write_group(&mut self, writer: &mut ParquetWriter<impl Write>) -> io::Result<()> {
        writer.append_columns(&std::mem::take(&mut self.leading))?;
        let rows = std::mem::take(&mut self.trailing_at);
        for first in (0..self.trailing).step_by(STRIPE) {
            let width = STRIPE.min(self.trailing - first);
            let empty = |_| Cells::Probabilities(Vec::with_capacity(rows.len()));
            let mut stripe: Vec<Cells<'_>> = (0..width).map(empty).collect();
            for rows in rows.chunks(ROWS_AT_ONCE) {
                self.bytes.resize(rows.len() * width * PROBABILITY_BYTES, 0);
                for (start, row) in
                    rows.iter().zip(self.bytes.chunks_mut(width * PROBABILITY_BYTES))
                {
                    // Past the buffer, which would read several times what is wanted.
                    let source = self.source.get_mut();
                    source.seek(SeekFrom::Start(start + (first * PROBABILITY_BYTES) as u64))?;
                    source.read_exact(row)?;
                }
                append_probabilities(&mut stripe, &self.bytes);
            }
            writer.append_columns(&stripe)?;
        }
        self.source.seek(SeekFrom::Start(self.position)).map(drop)
    }
}

fn probability(bytes: [u8; PROBABILITY_BYTES]) -> Score {
    Score::from_order(u32::from_le_bytes(bytes))
}

/// `rows` holds whole rows of these columns of probabilities.
fn append_probabilities(columns: &mut [Cells<'_>], rows: &[u8]) {
    let (width, (packed, _)) = (columns.len(), rows.as_chunks());
    for (place, column) in columns.iter_mut().enumerate() {
        if let Cells::Probabilities(cells) = column {
            cells.extend(packed[place..].iter().step_by(width).map(|bytes| probability(*bytes)));
        }
    }
}
