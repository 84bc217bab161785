//! A user's table in any format, read by column.

use std::path::Path;

use chorus_core::files::display_path;
use chorus_core::{Error, Result, Score};
use unicode_normalization::UnicodeNormalization;

use crate::spreadsheet::unguard;
use crate::{Cells, ParquetFile, ParquetTable, Table};

/// A Parquet file, or any text file that [`Table`] reads.
pub struct AnyTable<'a> {
    path: &'a Path,
    pub headings: Vec<String>,
    body: Body,
}

enum Body {
    Text(Table),
    Parquet(Vec<Cells<'static>>),
}

impl<'a> AnyTable<'a> {
    /// `expected` are headings that tell the header from a title above it.
    pub fn read(path: &'a Path, expected: &[&str]) -> Result<Self> {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("parquet")) {
            let table = Table::read(path, expected)?;
            let headings = table.headings.iter().map(|heading| unguard(heading).to_owned());
            return Ok(Self { path, headings: headings.collect(), body: Body::Text(table) });
        }
        let table = ParquetTable::read(&ParquetFile::open(path)?)?;
        let headings: Vec<String> = table.headings().map(|name| name.nfc().collect()).collect();
        let columns = (0..headings.len()).map(|column| table.cells(column));
        let columns = columns.collect::<Result<_>>().map_err(|error| error.in_file(path))?;
        Ok(Self { path, body: Body::Parquet(columns), headings })
    }

    /// The column of the first of `names` that the table has, whatever its case and punctuation.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        let letters = |text: &str| -> String {
            text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
        };
        names.iter().find_map(|name| {
            self.headings.iter().position(|heading| letters(heading) == letters(name))
        })
    }

    pub fn text(&self, column: usize) -> Vec<String> {
        match &self.body {
            Body::Text(table) => {
                table.rows.iter().map(|row| unguard(&row.cells[column]).to_owned()).collect()
            }
            Body::Parquet(columns) => match &columns[column] {
                Cells::Text(cells) => {
                    cells.iter().map(|cell| cell.trim().nfc().collect()).collect()
                }
                Cells::Numbers(cells) => {
                    let text =
                        |cell: &f64| if cell.is_nan() { String::new() } else { cell.to_string() };
                    cells.iter().map(text).collect()
                }
                _ => unreachable!("Parquet is read as text or as numbers"),
            },
        }
    }

    pub fn row_count(&self) -> usize {
        match &self.body {
            Body::Text(table) => table.rows.len(),
            Body::Parquet(columns) => columns.first().map_or(0, Cells::len),
        }
    }

    /// A column in which every cell is a finite number.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        let numbers = self.numbers_with_gaps(column)?;
        match numbers.iter().position(|number| !number.is_finite()) {
            Some(row) => Err(self.fault(self.place(row), column, "has no number")),
            None => Ok(numbers),
        }
    }

    /// The [`numbers`](Self::numbers) of a column as scores, which keep the digits that tell a
    /// number from 1. A number outside 0 to 1 is clamped, so check for those first.
    pub fn scores(&self, column: usize, numbers: &[f64]) -> Vec<Score> {
        let score = |(row, &number): (usize, &f64)| match &self.body {
            Body::Text(table) if number > 0.999 => {
                let text = table.rows[row].cells[column].trim().replace(',', ".");
                text.parse().unwrap_or_else(|_| Score::new(number))
            }
            _ => Score::new(number),
        };
        numbers.iter().enumerate().map(score).collect()
    }

    /// A column of numbers, in which an empty cell is NaN.
    pub fn numbers_with_gaps(&self, column: usize) -> Result<Vec<f64>> {
        match &self.body {
            Body::Text(table) => Ok(table
                .numbers(column)?
                .into_iter()
                .map(|cell| cell.unwrap_or(f64::NAN))
                .collect()),
            Body::Parquet(columns) => match &columns[column] {
                Cells::Numbers(cells) => Ok(cells.clone()),
                _ => Err(self.fault(display_path(self.path), column, "holds text")),
            },
        }
    }

    fn fault(&self, place: String, column: usize, fault: &str) -> Error {
        Error::input(format!("{place}: the column `{}` {fault}", self.headings[column]))
    }

    /// The file and line of a row, for a message.
    pub fn place(&self, row: usize) -> String {
        match &self.body {
            Body::Text(table) => table.place(&table.rows[row]),
            Body::Parquet(_) => format!("{}, row {}", display_path(self.path), row + 1),
        }
    }
}
