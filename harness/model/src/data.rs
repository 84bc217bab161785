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
    check_levels(&table.headings, &rows)
        .and_then(|()| Taxonomy::new(&table.headings, &rows))
        .map_err(|error| error.in_file(path))
}

/// Refuses a column with gaps, as one of remarks has, unless it is headed by a rank.
fn check_levels(headings: &[String], rows: &[Vec<String>]) -> Result<()> {
    const RANKS: [&str; 11] = [
        "species", "genus", "tribe", "family", "order", "class", "phylum", "kingdom", "group",
        "category", "level",
    ];
    let is_filled =
        |row: &[String], column: usize| row.get(column).is_some_and(|cell| !cell.trim().is_empty());
    // A class such as `noise` has no taxon at any level.
    let has_taxon = |row: &[String]| {
        headings.len() == 2 || (1..headings.len()).any(|level| is_filled(row, level))
    };
    for (column, heading) in headings.iter().enumerate().skip(1) {
        let name = heading.to_lowercase();
        let is_rank = RANKS
            .iter()
            .any(|rank| name.trim_end_matches(|c: char| !c.is_alphabetic()).ends_with(rank));
        if is_rank || rows.iter().all(|row| !is_filled(row, column)) && heading.is_empty() {
            continue;
        }
        if let Some(row) =
            rows.iter().find(|row| is_filled(row, 0) && has_taxon(row) && !is_filled(row, column))
        {
            return Err(Error::input(format!("the column `{heading}` is empty for `{}`, so it does not look like a level", row[0]))
                .help("remove it; or, if it is a level, fill it in or end its heading with a rank, such as `family`, `group` or `level`"));
        }
    }
    Ok(())
}

/// Reads the dataset file that `source` names as its `dataset`.
pub fn read_dataset(written: &str, source: &TomlSource) -> Result<Dataset> {
    if let Some(table) = source.table_in_memory(written) {
        return Dataset::from_source(table);
    }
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
