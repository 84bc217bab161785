//! Reading and writing every table.
//!
//! | to | use |
//! | --- | --- |
//! | read a text table as a user saved it | [`Table`] |
//! | read a user's table by column, be it text or Parquet | [`AnyTable`] |
//! | store a list of structs as CSV, and read it back | [`Records`] |
//! | write typed [`Columns`], some rows at a time | [`CsvWriter`], [`ParquetWriter`] |
//! | write Parquet whose row groups are too large to hold | [`pack_rows`], [`write_packed_rows`] |
//! | read Parquet | [`ParquetTable`], or [`ParquetFile`] where it holds whole files |
//!
//! Parquet is read through polars. CSV goes through the `csv` crate, which tells each row's line and
//! starts no threads. Any parallel work runs on the caller's rayon pool, never on polars' own.

mod any_table;
mod columns;
mod csv_writer;
mod parquet_reading;
mod parquet_writing;
mod records;
pub mod spreadsheet;
mod text;

pub use any_table::AnyTable;
pub use columns::{Cells, Columns};
pub use csv_writer::CsvWriter;
pub use parquet_reading::{ParquetFile, ParquetTable};
pub use parquet_writing::{ParquetWriter, pack_rows, write_packed_rows};
pub use records::{Frame, Records, Series, rounded};
pub use text::{Layout, Row, Table, read_lines, same_heading, short_place, split_line, tidy};
