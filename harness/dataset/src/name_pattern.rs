//! Columns that are written in the files' names, as in `7_speaker_12.wav`.

use chorus_core::{Error, Result, list_some};
use chorus_table::{Table, tidy};
use regex::Regex;

use crate::listing::file_name;

const KEY: &str = "name_pattern";
const FORM: &str = "write a regular expression with a name for each part, as in '^(?<label>[^_]+)_(?<group>[^_]+)'";

pub(crate) struct NamePattern(Regex);

impl NamePattern {
    pub fn new(pattern: &str) -> Result<Self> {
        let pattern =
            Self(Regex::new(pattern).map_err(|cause| Error::input(cause).help(FORM).at(KEY))?);
        if pattern.headings().next().is_none() {
            return Err(Error::input("no part of the pattern has a name").help(FORM).at(KEY));
        }
        Ok(pattern)
    }

    pub fn captures_label(&self) -> bool {
        self.headings().any(|heading| heading == "label")
    }

    /// Adds a column for each named part to a table whose first column holds paths.
    pub fn add_columns(&self, table: &mut Table) -> Result<()> {
        let mut unmatched = Vec::new();
        for row in &mut table.rows {
            let path = row.cells[0].clone();
            match self.0.captures(file_name(&path)) {
                Some(parts) => row.cells.extend(
                    self.headings()
                        .map(|name| tidy(parts.name(name).map_or("", |part| part.as_str()))),
                ),
                None => unmatched.push(path),
            }
        }
        if !unmatched.is_empty() {
            return Err(Error::input(format!(
                "the pattern does not match {}",
                list_some(unmatched, 5)
            ))
            .help("widen it, or rename or move these recordings")
            .at(KEY));
        }
        table.headings =
            table.headings.iter().cloned().chain(self.headings().map(str::to_owned)).collect();
        Ok(())
    }

    fn headings(&self) -> impl Iterator<Item = &str> {
        self.0.capture_names().flatten()
    }
}
