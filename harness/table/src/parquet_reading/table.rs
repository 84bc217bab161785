//! All of a Parquet file's columns, in memory.

use chorus_core::{Error, Result};
use polars_arrow::array::{Array, Float32Array, Utf8ViewArray, new_empty_array};
use polars_arrow::compute::concatenate::concatenate_unchecked;
use polars_arrow::datatypes::ArrowDataType;
use rayon::prelude::*;

use super::ParquetFile;
use super::cells::{self, typed};
use crate::Cells;

pub struct ParquetTable {
    headings: Vec<String>,
    /// Numbers, or text. A column of any other type is held as the text that it would be written as.
    columns: Vec<Box<dyn Array>>,
}

impl ParquetTable {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        Self::read(&ParquetFile::parse(bytes)?)
    }

    pub(crate) fn read(file: &ParquetFile) -> Result<Self> {
        let whole = |column: usize| {
            let kind = &file.fields[column].dtype;
            if !cells::is_numeric(kind) && *kind != ArrowDataType::Utf8View {
                return Ok(Utf8ViewArray::from_slice_values(file.written(column)?).boxed());
            }
            let mut pieces = file.column(column)?;
            match pieces.len() {
                0 => Ok(new_empty_array(kind.clone())),
                1 => Ok(pieces.remove(0)),
                _ => concatenate_unchecked(&pieces).map_err(Error::input),
            }
        };
        let columns = (0..file.fields.len()).into_par_iter().map(whole).collect::<Result<_>>()?;
        Ok(Self { headings: file.headings().map(str::to_owned).collect(), columns })
    }

    pub fn headings(&self) -> impl Iterator<Item = &str> {
        self.headings.iter().map(String::as_str)
    }

    /// The place of the column with exactly this heading.
    pub fn column(&self, heading: &str) -> Result<usize> {
        let place = self.headings().position(|own| own == heading);
        place.ok_or_else(|| Error::input(format!("it has no column `{heading}`")))
    }

    /// A column of strings, in which a missing cell is empty.
    pub fn text(&self, column: usize) -> Result<Vec<&str>> {
        let cells = typed::<Utf8ViewArray>(&*self.columns[column]);
        let cells = cells.ok_or_else(|| self.wrong_type(column, "text"))?;
        Ok(cells.iter().map(Option::unwrap_or_default).collect())
    }

    /// A column of any type of number, in which a missing cell is NaN.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        cells::numbers(&*self.columns[column]).ok_or_else(|| self.wrong_type(column, "numbers"))
    }

    /// A column of 32-bit floats with no missing cell.
    pub fn scores(&self, column: usize) -> Result<&[f32]> {
        let cells = typed::<Float32Array>(&*self.columns[column]);
        let cells = cells.filter(|cells| cells.null_count() == 0);
        Ok(cells.ok_or_else(|| self.wrong_type(column, "a score in each row"))?.values())
    }

    /// A column of any type: numbers and booleans as numbers, and the rest as text.
    pub fn cells(&self, column: usize) -> Result<Cells<'static>> {
        match cells::numbers(&*self.columns[column]) {
            Some(numbers) => Ok(Cells::Numbers(numbers)),
            None => Ok(Cells::text(self.text(column)?.into_iter().map(str::to_owned))),
        }
    }

    fn wrong_type(&self, column: usize, wanted: &str) -> Error {
        Error::input(format!("the column `{}` does not hold {wanted}", self.headings[column]))
    }
}
