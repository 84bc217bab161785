//! The files that name a model's outputs.

use std::collections::HashSet;
use std::path::Path;

use chorus_core::{Error, Result, list_some};
use chorus_table::{Table, read_lines, same_heading, tidy};
use serde_json::Value;

const NAME_COLUMNS: [&str; 10] = [
    "label",
    "labels",
    "display_name",
    "name",
    "class_name",
    "class",
    "classes",
    "category",
    "species",
    "scientific_name",
];
const INDEX_COLUMNS: [&str; 7] =
    ["index", "idx", "class_index", "class_id", "label_id", "id", "target"];

/// Reads a model's labels, in the order of its outputs.
///
/// A `.json` file holds a list, a map from index to label or from label to index, or a
/// configuration with `id2label`. A `.csv` or `.tsv` file, or any other if `column` is given, is
/// a table. Anything else has one label on each line.
pub fn read_labels(path: &Path, column: Option<&str>) -> Result<Vec<String>> {
    let text = read_lines(path)?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let labels = match (extension.to_str(), column) {
        (Some("json"), None) => from_json(&text).map_err(|error| error.in_file(path))?,
        (Some("csv" | "tsv"), _) | (_, Some(_)) => from_table(path, &text, column)?,
        _ => text.lines().map(tidy).filter(|line| !line.is_empty()).collect(),
    };
    if labels.is_empty() {
        return Err(Error::input("the file holds no labels")
            .in_file(path)
            .help("write one label for each output, in the model's order"));
    }
    let mut seen = HashSet::new();
    let repeated: Vec<String> = labels
        .iter()
        .filter(|label| !seen.insert(*label))
        .map(|label| format!("`{label}`"))
        .collect();
    if !repeated.is_empty() {
        return Err(Error::input(format!(
            "these labels are listed more than once: {}",
            list_some(repeated, 10)
        ))
        .in_file(path)
        .help("classes are matched by name, so give each output its own"));
    }
    Ok(labels)
}

fn from_table(path: &Path, text: &str, column: Option<&str>) -> Result<Vec<String>> {
    let wanted = column.as_ref().map_or(&NAME_COLUMNS[..], std::slice::from_ref);
    let table = Table::parse(path, text, &[wanted, &INDEX_COLUMNS].concat())?;
    let names = match (column, table.headings.len()) {
        (Some(name), _) => table.column(name)?,
        (None, 1) => {
            let first = table
                .headings
                .iter()
                .filter(|first| !NAME_COLUMNS.iter().any(|name| same_heading(first, name)));
            return Ok(first.chain(table.rows.iter().map(|row| &row.cells[0])).cloned().collect());
        }
        (None, _) => table.find(wanted)?.ok_or_else(|| {
            Error::input(format!(
                "no column is known to hold the labels; the columns are {}",
                table.listed_headings()
            ))
            .in_file(path)
            .help("name the column in the model's card, or head it `label`")
        })?,
    };
    if let Some(row) = table.rows.iter().find(|row| row.cells[names].is_empty()) {
        return Err(Error::input("the label is empty")
            .context(table.place(row))
            .help("give each output a label"));
    }
    let labels: Vec<String> = table.rows.iter().map(|row| row.cells[names].clone()).collect();
    // A spreadsheet may have sorted the rows by name, and then only their numbers tell the order.
    let numbers = table.find(&INDEX_COLUMNS)?.and_then(|index| table.numbers(index).ok());
    Ok(numbers
        .and_then(|numbers| in_order(numbers.into_iter().zip(labels.clone())))
        .unwrap_or(labels))
}

fn from_json(text: &str) -> Result<Vec<String>> {
    const FORMS: &str =
        "write a list of labels, or an `id2label` map with the keys 0, 1, 2 and so on";
    let value: Value = serde_json::from_str(text)
        .map_err(|cause| Error::input(format!("this is not valid JSON: {cause}")).help(FORMS))?;
    let label = |value: &Value| match value {
        Value::String(text) => Some(tidy(text)).filter(|label| !label.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    let labels = match ["id2label", "labels", "classes", "label2id"]
        .iter()
        .find_map(|key| value.get(key).filter(|inner| inner.is_array() || inner.is_object()))
        .unwrap_or(&value)
    {
        Value::Array(items) => items.iter().map(label).collect(),
        Value::Object(map) => {
            let by_index = map
                .iter()
                .map(|(index, name)| {
                    Some((index.trim().parse().ok(), label(name).filter(|_| name.is_string())?))
                })
                .collect::<Option<Vec<_>>>();
            by_index.and_then(in_order).or_else(|| {
                in_order(map.iter().map(|(name, index)| {
                    (label(index).and_then(|index| index.parse().ok()), tidy(name))
                }))
            })
        }
        _ => None,
    };
    labels
        .ok_or_else(|| Error::input("the JSON does not give one label for each output").help(FORMS))
}

/// The labels by their numbers, if those count from 0 or 1 without a gap.
fn in_order(numbered: impl IntoIterator<Item = (Option<f64>, String)>) -> Option<Vec<String>> {
    let mut numbered: Vec<(f64, String)> = numbered
        .into_iter()
        .map(|(number, label)| Some((number?, label)))
        .collect::<Option<_>>()?;
    numbered.sort_by(|a, b| a.0.total_cmp(&b.0));
    let first = Some(numbered.first()?.0).filter(|&first| first == 0.0 || first == 1.0)?;
    numbered
        .into_iter()
        .enumerate()
        .map(|(index, (number, label))| (number == first + index as f64).then_some(label))
        .collect()
}
