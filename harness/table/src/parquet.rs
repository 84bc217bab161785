//! Reading Parquet files, through polars.
//!
//! Polars' parallel options would start its global thread pool, which only an environment variable
//! can size. They are all turned off here, so that the caller's thread budget holds.

use std::io::{self, Cursor};

use chorus_core::{Error, Result};
use polars::prelude::*;
use rayon::prelude::*;

use crate::Cells;

/// A Parquet file's columns, in memory.
pub struct ParquetTable(Vec<Column>);

impl ParquetTable {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let reader = || ParquetReader::new(Cursor::new(&bytes));
        let mut opened = reader();
        let places: Vec<usize> = (0..opened.schema().map_err(input_error)?.len()).collect();
        let metadata = opened.get_metadata().map_err(input_error)?;
        let read_columns = |places: &[usize]| {
            let mut reader = reader()
                .read_parallel(ParallelStrategy::None)
                .with_projection(Some(places.to_vec()));
            reader.set_metadata(metadata.clone());
            let mut frame = reader.finish().map_err(input_error)?;
            frame.rechunk_mut();
            Ok(frame.into_columns())
        };
        let per_thread = places.len().div_ceil(rayon::current_num_threads()).max(1);
        let parts: Vec<_> =
            places.par_chunks(per_thread).map(read_columns).collect::<Result<_>>()?;
        Ok(Self(parts.concat()))
    }

    pub fn headings(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|column| column.name().as_str())
    }

    /// The place of the column with exactly this heading.
    pub fn column(&self, heading: &str) -> Result<usize> {
        let place = self.headings().position(|own| own == heading);
        place.ok_or_else(|| Error::input(format!("it has no column `{heading}`")))
    }

    /// A column of strings, in which a missing cell is empty.
    pub fn text(&self, column: usize) -> Result<Vec<&str>> {
        let cells = self.0[column].str().map_err(input_error)?;
        Ok(cells.iter().map(Option::unwrap_or_default).collect())
    }

    /// A column of any type of number, in which a missing cell is NaN.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        let cells = self.0[column].strict_cast(&DataType::Float64).map_err(input_error)?;
        Ok(cells.f64().map_err(input_error)?.iter().map(|cell| cell.unwrap_or(f64::NAN)).collect())
    }

    /// A column of 32-bit floats with no missing cell.
    pub fn scores(&self, column: usize) -> Result<&[f32]> {
        self.0[column].f32().and_then(|cells| cells.cont_slice()).map_err(input_error)
    }

    /// A column of any plain type or of lists, as a text table would hold it.
    pub(crate) fn written(&self, column: usize) -> Result<Vec<String>> {
        fn texts(series: &Series) -> PolarsResult<Vec<String>> {
            let text = series.cast(&DataType::String)?;
            Ok(text.str()?.iter().map(|cell| crate::tidy(cell.unwrap_or_default())).collect())
        }
        let series = self.0[column].as_materialized_series();
        let Ok(lists) = series.list() else { return texts(series).map_err(input_error) };
        let list = |row: usize| match lists.get_as_series(row) {
            Some(items) => Ok(serde_json::Value::from(texts(&items)?).to_string()),
            None => Ok(String::new()),
        };
        (0..lists.len()).map(list).collect::<PolarsResult<_>>().map_err(input_error)
    }

    /// A column of any plain type: numbers and booleans as numbers, and the rest as text.
    pub fn cells(&self, column: usize) -> Result<Cells<'static>> {
        let kind = self.0[column].dtype();
        if kind.is_primitive_numeric() || kind.is_bool() {
            return self.numbers(column).map(Cells::Numbers);
        }
        let text = self.0[column].cast(&DataType::String).map_err(input_error)?;
        let cells = text.str().map_err(input_error)?.iter();
        Ok(Cells::text(cells.map(|cell| cell.unwrap_or_default().to_owned())))
    }
}

/// Keeps the first line only, since the rest advise on polars' Python options.
fn io_error(error: PolarsError) -> io::Error {
    io::Error::other(error.to_string().lines().next().unwrap_or_default())
}

fn input_error(error: PolarsError) -> Error {
    Error::input(io_error(error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ParquetWriter;

    fn two_batches() -> Vec<u8> {
        let batch = |file: &'static str, start, score| {
            vec![
                ("file".to_owned(), Cells::text([file])),
                ("start_s".to_owned(), Cells::Numbers(vec![start])),
                ("owl".to_owned(), Cells::Scores(vec![score])),
            ]
        };
        let mut bytes = Vec::new();
        let mut writer = ParquetWriter::new(&mut bytes, batch("", 0.0, 0.0)).unwrap();
        writer.append(batch("007", 3.0, 0.25)).unwrap();
        writer.append(batch("b", f64::NAN, 0.5)).unwrap();
        writer.finish().unwrap();
        bytes
    }

    #[test]
    fn batches_read_back_as_one_table_and_a_cut_file_is_refused() {
        let bytes = two_batches();
        let table = ParquetTable::parse(bytes.clone()).unwrap();
        assert!(table.headings().eq(["file", "start_s", "owl"]));
        assert_eq!(table.text(0).unwrap(), ["007", "b"]);
        assert!(matches!(table.numbers(1).unwrap()[..], [3.0, missing] if missing.is_nan()));
        assert_eq!(table.scores(2).unwrap(), [0.25, 0.5]);
        assert_eq!(table.cells(2).unwrap(), Cells::Numbers(vec![0.25, 0.5]));
        assert!(ParquetTable::parse(bytes[..40].to_vec()).is_err());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn polars_starts_no_thread() {
        let table = ParquetTable::parse(two_batches()).unwrap();
        (0..3).for_each(|column| _ = table.cells(column).unwrap());
        for task in std::fs::read_dir("/proc/self/task").unwrap().flatten() {
            let name = std::fs::read_to_string(task.path().join("comm")).unwrap_or_default();
            assert!(!name.starts_with("polars-"), "{name}");
        }
    }
}
