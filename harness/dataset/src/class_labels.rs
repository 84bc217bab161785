//! Hugging Face's `ClassLabel` columns, which store each class as its place in a list of names.

use chorus_core::{Error, Result};
use chorus_table::{ParquetFile, Table, tidy};
use serde_json::Value;

/// What `datasets` stores for a row whose class is withheld, as in many test splits.
const UNLABELLED: &str = "-1";

/// The table of `file`, with names for the numbers in such columns and in lists of them.
pub(crate) fn named_table(file: &ParquetFile) -> Result<Table> {
    let mut table = Table::from_parquet(file)?;
    let Some(note) = file.note("huggingface") else { return Ok(table) };
    let note: Value = serde_json::from_str(note).map_err(|cause| {
        Error::input(format!("its metadata on the columns is not JSON: {cause}"))
            .in_file(file.path())
            .help("download or save it again")
    })?;
    for (column, heading) in file.headings().enumerate() {
        let Some(names) = class_names(&note["info"]["features"][heading]) else { continue };
        for index in 0..table.rows.len() {
            let row = &table.rows[index];
            let cell = named(&row.cells[column], &names).ok_or_else(|| {
                let (cell, count) = (&row.cells[column], names.len());
                Error::input(format!(
                    "`{heading}` holds {cell}, but only {count} classes have names"
                ))
                .context(table.place(row))
                .help("save the dataset again, with a name for each class")
            })?;
            table.rows[index].cells[column] = cell;
        }
    }
    Ok(table)
}

/// A list of labels is `{"feature": LABEL}`, or `[LABEL]` before version 4 of `datasets`.
fn class_names(feature: &Value) -> Option<Vec<String>> {
    let mut candidates = [feature, &feature["feature"], &feature[0]].into_iter();
    let names = candidates.find(|own| own["_type"] == "ClassLabel")?["names"].as_array()?;
    let text = |name: &Value| name.as_str().map_or_else(|| name.to_string(), tidy);
    Some(names.iter().map(text).collect())
}

fn named(cell: &str, names: &[String]) -> Option<String> {
    let name = |number: &str| match number {
        "" | UNLABELLED => Some(String::new()),
        _ => names.get(number.parse::<usize>().ok()?).cloned(),
    };
    let Ok(numbers) = serde_json::from_str::<Vec<String>>(cell) else { return name(cell) };
    let names: Vec<String> = numbers.iter().map(|number| name(number)).collect::<Option<_>>()?;
    Some(Value::from(names).to_string())
}
