//! Reading Parquet, through polars' decoder.
//!
//! Polars' data frames are not used. They know only the types that were compiled in, which leaves
//! out dates, 8-bit integers and structs, and they start a thread pool of their own.

mod cells;
mod file;
mod table;

pub use file::ParquetFile;
pub use table::ParquetTable;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cells, ParquetWriter};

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
