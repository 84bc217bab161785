//! The dataset and the taxonomy that a suite, a recipe or a command names.

use std::path::Path;

use chorus_core::files::display_path;
use chorus_core::{Error, FileKind, Result, TomlSource};
use chorus_dataset::Dataset;
use chorus_ensemble::Taxonomy;
use chorus_table::Table;

/// The level of an answer that names no taxon.
pub const UNKNOWN: &str = "unknown";

/// Reads a table whose first column is the class, with coarser levels after it.
pub fn read_taxonomy(path: &Path) -> Result<Taxonomy> {
    let table = Table::read(path, &[])?;
    let rows: Vec<Vec<String>> = table.rows.iter().map(|row| row.cells.clone()).collect();
    Taxonomy::new(&table.headings, &rows).map_err(|error| error.in_file(path))
}

/// Reads the dataset file that `source` names as its `dataset`.
pub fn read_dataset(written: &str, source: &TomlSource) -> Result<Dataset> {
    let path = source.resolve(written);
    match path.metadata() {
        Err(cause) => Err(source.locate(Error::reading(&path, &cause).at("dataset"))),
        Ok(found) if found.is_dir() => {
            let error =
                Error::input(format!("{} is a folder, not a dataset file", display_path(&path)));
            Err(source.locate(error.help("`bench init --dataset FOLDER` drafts one").at("dataset")))
        }
        Ok(_) => Dataset::load(&path).map_err(|error| match TomlSource::read(&path) {
            Ok(file) => FileKind::Dataset.explain(&file, error),
            Err(_) => error,
        }),
    }
}
