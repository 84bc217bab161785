//! A CSV or Parquet file as columns that can be read as text or as numbers.

use std::path::Path;

use chorus_core::files::display_path;
use chorus_core::{Error, Result};
use chorus_dataset::table::Table;
use chorus_parquet::Cells;
use chorus_record::spreadsheet::unguard;
use unicode_normalization::UnicodeNormalization;

pub(super) struct Sheet<'a> {
    path: &'a Path,
    pub headings: Vec<String>,
    body: Body,
}

enum Body {
    Text(Table),
    Parquet(Vec<Cells>),
}

impl<'a> Sheet<'a> {
    /// `expected` are headings that tell the header from a title above it.
    pub fn read(path: &'a Path, expected: &[&str]) -> Result<Self> {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("parquet")) {
            let (headings, columns) = chorus_parquet::read(path)?
                .into_iter()
                .map(|(heading, cells)| (heading.nfc().collect::<String>(), cells))
                .unzip();
            return Ok(Self { path, headings, body: Body::Parquet(columns) });
        }
        let table = Table::read(path, expected)?;
        Ok(Self {
            path,
            headings: table.headings.iter().map(|heading| unguard(heading).to_owned()).collect(),
            body: Body::Text(table),
        })
    }

    /// The column of the first of `names` that the sheet has, whatever its case and punctuation.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        let letters = |text: &str| {
            text.chars()
                .filter(|c| c.is_alphanumeric())
                .flat_map(char::to_lowercase)
                .collect::<String>()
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
                Cells::Numbers(cells) => cells.iter().map(f64::to_string).collect(),
                Cells::Scores(cells) => cells.iter().map(f32::to_string).collect(),
            },
        }
    }

    /// A column in which every cell is a finite number.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        let heading = &self.headings[column];
        let help = "every column but the file and the times needs a score in every row; leave others out with `ignore = [...]` in a card";
        let numbers: Vec<f64> = match &self.body {
            Body::Text(table) => table
                .numbers(column)
                .map_err(|error| error.help(help))?
                .into_iter()
                .map(|cell| cell.unwrap_or(f64::NAN))
                .collect(),
            Body::Parquet(columns) => match &columns[column] {
                Cells::Numbers(cells) => cells.clone(),
                _ => {
                    return Err(Error::input(format!("the column `{heading}` holds text"))
                        .in_file(self.path)
                        .help(help));
                }
            },
        };
        match numbers.iter().position(|number| !number.is_finite()) {
            Some(row) => Err(Error::input(format!(
                "{}: the column `{heading}` has no number",
                self.place(row)
            ))
            .help(help)),
            None => Ok(numbers),
        }
    }

    /// The file and line of a row, for a message.
    pub fn place(&self, row: usize) -> String {
        match &self.body {
            Body::Text(table) => table.place(&table.rows[row]),
            Body::Parquet(_) => format!("{}, row {}", display_path(self.path), row + 1),
        }
    }
}
