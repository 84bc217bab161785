//! Tables as spreadsheets and scripts save them. Every cell stays text.

mod delimited;
mod json;
mod numbers;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus_core::files::{display_path, has_extension, read_text};
use chorus_core::{Error, Result, list_some, nearest};
use unicode_normalization::UnicodeNormalization;

use crate::ParquetFile;
pub use delimited::split_line;

/// A table with a header. Cells are trimmed and in NFC, and blank rows are left out.
#[derive(Debug, Clone)]
pub struct Table {
    pub path: PathBuf,
    pub headings: Arc<[String]>,
    pub rows: Vec<Row>,
    pub layout: Layout,
}

/// The parts of a file that are not data, kept so that the file can be written back.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    pub header_line: usize,
    /// Titles above the header and comments among the rows. They may have any number of cells.
    pub remarks: Vec<Row>,
    /// The lines on which the header comes again.
    pub repeated_headers: Vec<usize>,
    /// The rows that are neither blank nor the header, counted before any was set aside.
    pub rows_given: usize,
    /// The columns that some rows have beyond the header's.
    pub columns_without_heading: usize,
}

impl Layout {
    /// The lines of the rows given that are not data, each with the reason.
    pub fn left_out(&self) -> impl Iterator<Item = (usize, &'static str)> {
        let remarks = self.remarks.iter().map(|row| (row.line, "a title or a comment"));
        remarks.chain(self.repeated_headers.iter().map(|&line| (line, "a heading")))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// The line of the file, from 1; 0 for a row that was made from a file's path.
    pub line: usize,
    /// One for each heading.
    pub cells: Vec<String>,
}

impl Table {
    /// Reads Parquet, CSV with any usual separator, JSON Lines, or a JSON list of objects, alone or under one key.
    ///
    /// `expected` holds headings that the table may have. They tell its header from a title
    /// above it; without any, the header is the first row that is as wide as the body.
    pub fn read(path: &Path, expected: &[&str]) -> Result<Self> {
        if has_extension(path, &["parquet"]) {
            return Self::from_parquet(&ParquetFile::open(path)?);
        }
        Self::parse(path, &read_lines(path)?, expected)
    }

    /// A row's number stands for its line. A column of stored files gives their names.
    pub fn from_parquet(file: &ParquetFile) -> Result<Self> {
        let headings: Arc<[String]> = file.headings().map(tidy).collect();
        let mut rows = Vec::new();
        for column in 0..headings.len() {
            let cells = file.written(column)?;
            rows.extend(
                (rows.len()..cells.len()).map(|row| Row { line: row + 1, cells: Vec::new() }),
            );
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row.cells.push(cell));
        }
        let layout = Layout { rows_given: rows.len(), ..Layout::default() };
        Ok(Self { path: file.path().to_owned(), headings, rows, layout })
    }

    /// Like [`read`](Self::read), for the text that [`read_lines`] gave for `path`.
    pub fn parse(path: &Path, text: &str, expected: &[&str]) -> Result<Self> {
        let is_json = text.trim_start().trim_start_matches('[').trim_start().starts_with('{');
        let (headings, rows, layout) = if is_json {
            json::parse(text, expected).map(|(headings, rows)| {
                let layout = Layout { rows_given: rows.len(), ..Layout::default() };
                (headings, rows, layout)
            })
        } else {
            delimited::parse(text, expected)
        }
        .map_err(|error| error.in_file(path))?;
        Ok(Self { path: path.to_owned(), headings: headings.into(), rows, layout })
    }

    /// The column of the first of `names` that the table has. Case, spaces, `_` and `-` in a
    /// heading do not matter.
    pub fn find(&self, names: &[&str]) -> Result<Option<usize>> {
        for name in names {
            let mut columns: Vec<usize> = (0..self.headings.len())
                .filter(|&column| same_heading(&self.headings[column], name))
                .collect();
            if columns.iter().any(|&column| self.headings[column] == *name) {
                columns.retain(|&column| self.headings[column] == *name);
            }
            let Some((&first, others)) = columns.split_first() else { continue };
            if others
                .iter()
                .any(|&other| self.rows.iter().any(|row| row.cells[other] != row.cells[first]))
            {
                return Err(Error::input(format!(
                    "{} different columns are called `{name}`",
                    columns.len()
                ))
                .in_file(&self.path)
                .help("rename all but one"));
            }
            return Ok(Some(first));
        }
        Ok(None)
    }

    /// Like [`find`](Self::find), for a column that must be there.
    pub fn column(&self, name: &str) -> Result<usize> {
        self.find(&[name])?.ok_or_else(|| {
            let all = format!("its columns are {}", self.listed_headings());
            let help = match nearest(name, self.headings.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`? ({all})"),
                None => all,
            };
            Error::input(format!("{} has no column `{name}`", display_path(&self.path))).help(help)
        })
    }

    /// The file and line of a row, for a message.
    pub fn place(&self, row: &Row) -> String {
        match row.line {
            0 => display_path(&self.path.join(&row.cells[0])),
            line => format!("{}:{line}", display_path(&self.path)),
        }
    }

    /// The headings in backquotes, for a message.
    pub fn listed_headings(&self) -> String {
        list_some(
            self.headings
                .iter()
                .filter(|heading| !heading.is_empty())
                .map(|heading| format!("`{}`", heading.chars().take(60).collect::<String>())),
            30,
        )
    }
}

/// A file's name and a line, for an account, which should not depend on where the data lies.
pub fn short_place(path: &Path, line: usize) -> impl Display {
    fmt::from_fn(move |out| {
        write!(out, "{}:{line}", path.file_name().unwrap_or_default().display())
    })
}

/// A file's text with every line ended by `\n`.
pub fn read_lines(path: &Path) -> Result<String> {
    let text = read_text(path)?;
    if text.contains('\0') {
        return Err(Error::input("this is not UTF-8 text")
            .in_file(path)
            .help("save it as UTF-8 (in a spreadsheet, \"CSV UTF-8\")"));
    }
    // The last character is the end-of-file mark that `copy` leaves on Windows.
    let text = text.trim_end_matches('\u{1a}');
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.to_owned()
    })
}

/// Text in NFC, without the spaces and invisible marks around it.
pub fn tidy(text: &str) -> String {
    let text = text.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{200e}' | '\u{200f}')
    });
    if text.is_ascii() {
        text.to_owned()
    } else {
        text.nfc().map(|c| if c == '\u{a0}' { ' ' } else { c }).collect()
    }
}

/// Whether two headings differ only in case, spaces, `_` and `-`.
pub fn same_heading(a: &str, b: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.nfkc()
            .filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-'))
            .flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}
