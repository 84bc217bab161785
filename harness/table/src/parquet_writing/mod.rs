//! Writing Parquet files of any width in bounded memory.
//!
//! A general writer keeps kilobytes for each column of each row group until the file ends, which
//! with thousands of classes is far more than the scores themselves. This one keeps 16 bytes.

mod footer;
mod packed;
mod pages;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use rayon::prelude::*;

use self::footer::{Field, RowGroup};
pub use self::packed::{pack_rows, write_packed_rows};
use crate::{Cells, Columns};

const MAGIC: &[u8] = b"PAR1";
/// About the most cells that are held in their encoded form at once.
const CELLS_AT_ONCE: usize = 1 << 20;

/// Writes a file one row group at a time.
pub struct ParquetWriter<W: Write> {
    sink: W,
    fields: Vec<Field>,
    row_groups: Vec<RowGroup>,
}

impl<W: Write> ParquetWriter<W> {
    /// `layout` gives the columns' headings and types; its cells are not written.
    pub fn new(mut sink: W, layout: Columns<'_>) -> io::Result<Self> {
        sink.write_all(MAGIC)?;
        let fields = layout.iter().map(|(heading, cells)| Field::new(heading, cells)).collect();
        Ok(Self { sink, fields, row_groups: Vec::new() })
    }

    /// Writes a row group. `columns` has the layout's headings and types.
    pub fn append(&mut self, columns: Columns<'_>) -> io::Result<()> {
        self.append_columns(&Vec::from_iter(columns.into_iter().map(|(_, cells)| cells)))
    }

    /// Writes the next columns of a row group, or the first of a new one.
    fn append_columns(&mut self, columns: &[Cells<'_>]) -> io::Result<()> {
        let Some(rows @ 1..) = columns.first().map(Cells::len) else { return Ok(()) };
        let width = self.fields.len();
        if self.row_groups.last().is_none_or(|group| group.chunks.len() == width) {
            self.row_groups.push(RowGroup { rows, chunks: Vec::with_capacity(width) });
        }
        let group = self.row_groups.last_mut().expect("one was just added");
        let fields = &self.fields[group.chunks.len()..];
        let fits =
            |(cells, field): (&Cells<'_>, &Field)| cells.len() == group.rows && field.holds(cells);
        assert!(
            columns.len() <= fields.len() && columns.iter().zip(fields).all(fits),
            "the columns fit the layout"
        );
        for columns in columns.chunks((CELLS_AT_ONCE / rows).max(rayon::current_num_threads())) {
            let encoded: Vec<_> =
                columns.par_iter().map(pages::encode).collect::<io::Result<_>>()?;
            for (bytes, chunk) in encoded {
                self.sink.write_all(&bytes)?;
                group.chunks.push(chunk);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let length = footer::write(&self.fields, &self.row_groups, &mut self.sink)?;
        let length = u32::try_from(length).map_err(|_| too_large("the table's footer"))?;
        self.sink.write_all(&length.to_le_bytes())?;
        self.sink.write_all(MAGIC)?;
        self.sink.flush()
    }
}

fn too_large(what: &str) -> io::Error {
    io::Error::other(format!("{what} is larger than Parquet allows"))
}
