//! A list of structs as a CSV file, through serde.
//!
//! Each field is a column of its name, and a field that is itself a struct gives its own columns.
//! `None` and NaN are empty cells, and an enum is its variant's name.

mod fields;
mod frame;

use std::io;

use chorus_core::{Error, Result};
use csv::StringRecord;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::fields::for_each_field;
pub use self::frame::{Frame, Series};
use crate::CsvWriter;
use crate::csv_writer::Value;
use crate::spreadsheet::unguard;

/// `value` as [`Records`] stores it: to six decimals or six significant digits, whichever is finer.
pub fn rounded(value: f64) -> f64 {
    match value.abs() {
        size if size < 0.1 => {
            // Adding zero turns -0 into 0.
            format!("{value:.5e}").parse::<f64>().map_or(value, |short| short + 0.0)
        }
        size if size < 1e9 => (value * 1e6).round() / 1e6,
        _ => value,
    }
}

/// A `Vec` of rows of any type.
pub trait Records: Send + Sync {
    fn row_count(&self) -> usize;

    /// The columns that [`write_csv`](Self::write_csv) would write.
    fn frame(&self) -> Frame;

    /// Writes the header and the rows, with [`rounded`] numbers.
    fn write_csv(&self, sink: &mut dyn io::Write) -> io::Result<()>;

    /// Replaces the rows by those of a file that should have `row_count`. Columns are found by
    /// their headings, and others are ignored.
    fn read_csv(&mut self, bytes: &[u8], row_count: usize) -> Result<()> {
        self.read_older_csv(bytes, row_count, &[])
    }

    /// The same for a file that may lack the `later_columns`, whose cells are then empty.
    fn read_older_csv(
        &mut self,
        bytes: &[u8],
        row_count: usize,
        later_columns: &[&str],
    ) -> Result<()>;
}

impl<Row: Default + Serialize + DeserializeOwned + Send + Sync> Records for Vec<Row> {
    fn row_count(&self) -> usize {
        self.len()
    }

    fn frame(&self) -> Frame {
        frame::frame_of(self)
    }

    fn write_csv(&self, sink: &mut dyn io::Write) -> io::Result<()> {
        let mut writer = CsvWriter::new(sink);
        writer.header(fields_of::<Row>().iter().map(|field| field.heading))?;
        for row in self {
            for_each_field(row, |_, value| match value {
                Value::Number(number) => writer.cell(Value::Number(rounded(number))),
                _ => writer.cell(value),
            })?;
            writer.end_row()?;
        }
        writer.finish().map(drop)
    }

    fn read_older_csv(
        &mut self,
        bytes: &[u8],
        row_count: usize,
        later_columns: &[&str],
    ) -> Result<()> {
        let fields = fields_of::<Row>();
        let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(bytes);
        let header = reader.headers().map_err(Error::input)?.clone();
        let column_of = |field: &Field| {
            let column = header.iter().position(|heading| heading == field.heading);
            if column.is_none() && !later_columns.contains(&field.heading) {
                return Err(Error::input(format!("it has no column `{}`", field.heading)));
            }
            Ok(column)
        };
        let columns: Vec<Option<usize>> = fields.iter().map(column_of).collect::<Result<_>>()?;

        // The `csv` crate fills nested structs only by position, so cells are put in the fields' order.
        let mut ordered = StringRecord::new();
        let mut parse = |cells: &StringRecord| {
            if cells.len() != header.len() {
                return Err(Error::input(format!(
                    "it has {} cells, not {}",
                    cells.len(),
                    header.len()
                )));
            }
            ordered.clear();
            for (field, column) in fields.iter().zip(&columns) {
                ordered.push_field((field.prepare)(column.map_or("", |column| &cells[column])));
            }
            ordered.deserialize(None).map_err(|cause| invalid(&cause, &ordered, &fields))
        };
        let (mut cells, mut rows) = (StringRecord::new(), Vec::new());
        while reader.read_record(&mut cells).map_err(Error::input)? {
            let number = rows.len() + 1;
            rows.push(parse(&cells).map_err(|error| error.context(format!("row {number}"))));
        }
        // A file that was cut short also has a broken last row, but its length explains more.
        if rows.len() != row_count {
            let cause = format!("it has {} rows, but the run wrote {row_count}", rows.len());
            return Err(Error::input(cause));
        }
        *self = rows.into_iter().collect::<Result<_>>()?;
        Ok(())
    }
}

struct Field {
    heading: &'static str,
    /// Turns a cell into text that the `csv` crate parses as this field's type.
    prepare: fn(&str) -> &str,
}

fn fields_of<Row: Default + Serialize>() -> Vec<Field> {
    let mut fields = Vec::new();
    let listed = for_each_field(&Row::default(), |heading, value| {
        let prepare: fn(&str) -> &str = match value {
            Value::Number(_) | Value::Score(_) => |cell| if cell.is_empty() { "NaN" } else { cell },
            // A spreadsheet saves `true` as `TRUE`.
            Value::Flag(_) => |cell| {
                ["true", "false"]
                    .into_iter()
                    .find(|flag| flag.eq_ignore_ascii_case(cell))
                    .unwrap_or(cell)
            },
            _ => unguard,
        };
        fields.push(Field { heading, prepare });
        Ok(())
    });
    listed.expect("a row's fields are plain values or structs of them");
    fields
}

fn invalid(error: &csv::Error, cells: &StringRecord, fields: &[Field]) -> Error {
    let csv::ErrorKind::Deserialize { err: cause, .. } = error.kind() else {
        return Error::input(error);
    };
    let Some(place) = cause.field().map(|place| place as usize) else { return Error::input(cause) };
    let (cell, heading) = (&cells[place], fields[place].heading);
    Error::input(format!("`{cell}` is not a value that `{heading}` can hold"))
}

#[cfg(test)]
mod tests;
