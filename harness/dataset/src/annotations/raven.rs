//! Raven selection tables.

use std::collections::HashSet;
use std::path::Path;

use chorus_core::{Error, Result, Span};
use chorus_table::Table;

use chorus_table::spreadsheet::unguard;

use super::Annotation;
use crate::listing::file_name;

const BEGIN: &str = "Begin Time (s)";
const END: &str = "End Time (s)";
const OFFSET: &str = "File Offset (s)";
const DURATION: &str = "Delta Time (s)";
const LABEL_COLUMNS: [&str; 9] = [
    "Species",
    "Annotation",
    "Label",
    "Class",
    "Species Code",
    "Common Name",
    "Call Type",
    "Sound Type",
    "Tags",
];

/// The name that Raven gives is enough, so that a broken table is reported instead of passed over.
pub(super) fn is_table(path: &Path, opening: &str) -> bool {
    path.to_string_lossy().ends_with(".selections.txt")
        || opening.to_lowercase().replace([' ', '_', '-'], "").contains("begintime(s)")
}

/// Whether a program's detections fill the table: BirdNET's, Raven's own, or `bench predict`'s.
pub(crate) fn holds_detections(path: &Path) -> bool {
    let has = |table: &Table, heading| table.find(&[heading]).is_ok_and(|column| column.is_some());
    // A person's `Score` is a grade, such as A or 3, and a program's has decimals.
    let has_scores = |table: &Table| {
        let column = table.find(&["Score"]).ok().flatten();
        column.is_some_and(|column| {
            table.rows.iter().all(|row| row.cells[column].contains(['.', ',']))
        })
    };
    let is_scored = |table: Table| {
        has_scores(&table) || (has(&table, "Confidence") && has(&table, "Species Code"))
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.contains("birdnet") || Table::read(path, &[BEGIN]).is_ok_and(is_scored)
}

/// Whether a table can be read without naming its column of labels.
pub(crate) fn names_labels(path: &Path) -> bool {
    Table::read(path, &[BEGIN])
        .is_ok_and(|table| table.rows.is_empty() || label_column(&table, None, false).is_ok())
}

/// One mark for each selection. The label column may be absent if `has_default`.
pub(super) fn parse(
    path: &Path,
    text: &str,
    label: Option<&str>,
    has_default: bool,
) -> Result<Vec<Annotation>> {
    let table = Table::parse(path, text, &["Selection", BEGIN, END])?;
    let begins = table.numbers(table.column(BEGIN)?)?;
    if table.rows.is_empty() {
        return Ok(Vec::new());
    }
    let ends = match (table.find(&[END])?, table.find(&[DURATION])?) {
        (None, Some(duration)) => begins
            .iter()
            .zip(table.numbers(duration)?)
            .map(|(begin, duration)| Some((*begin)? + duration?))
            .collect(),
        _ => table.numbers(table.column(END)?)?,
    };
    let label = label_column(&table, label, has_default)?;
    let selection = table.find(&["Selection"])?;
    let recording = table.find(&["Begin Path", "Begin File"])?;
    let last_recording = table.find(&["End Path", "End File"])?;
    let offsets =
        recording.and(table.find(&[OFFSET])?).map(|column| table.numbers(column)).transpose()?;
    // In a table for a sequence of files, `Begin Time` counts from the start of the first.
    if offsets.is_none()
        && recording.is_some_and(|column| {
            table.rows.iter().any(|row| row.cells[column] != table.rows[0].cells[column])
        })
    {
        return Err(Error::input(format!(
            "the table covers several recordings, but has no column `{OFFSET}`"
        ))
        .in_file(path)
        .help("add that measurement in Raven and save the table again"));
    }

    let mut marks = Vec::new();
    for (index, row) in table.rows.iter().enumerate() {
        let cell = |column: Option<usize>| {
            column
                .map(|column| unguard(&row.cells[column]).to_owned())
                .filter(|cell| !cell.is_empty())
        };
        let start = offsets.as_ref().unwrap_or(&begins)[index];
        let (Some(begin), Some(end), Some(start)) = (begins[index], ends[index], start) else {
            return Err(Error::input("the selection lacks one of its times")
                .context(table.place(row))
                .help("fill it in, or remove the row"));
        };
        let span = if start == begin {
            Span { start, end }
        } else {
            Span { start, end: start + (end - begin) }
        };
        let recording = cell(recording);
        let runs_into = cell(last_recording).filter(|last| {
            recording.as_ref().is_some_and(|first| file_name(first) != file_name(last))
        });
        let identity = (cell(selection), recording.clone(), start.to_bits(), end.to_bits());
        let label = cell(label).unwrap_or_default();
        marks.push((identity, Annotation { line: row.line, span, label, recording, runs_into }));
    }
    // A selection has a row for each view and channel, of which some may leave the label out.
    let labelled: HashSet<_> = marks
        .iter()
        .filter(|(_, mark)| !mark.label.is_empty())
        .map(|(identity, _)| identity.clone())
        .collect();
    let mut seen = HashSet::new();
    marks.retain(|(identity, mark)| {
        !(mark.label.is_empty() && labelled.contains(identity))
            && seen.insert((identity.clone(), mark.label.clone()))
    });
    Ok(marks.into_iter().map(|(_, mark)| mark).collect())
}

fn label_column(table: &Table, named: Option<&str>, has_default: bool) -> Result<Option<usize>> {
    let column =
        named.map_or_else(|| table.find(&LABEL_COLUMNS), |name| table.column(name).map(Some))?;
    if column.is_none() && !has_default {
        let help = "name the column with `label` under [annotations], or give all selections one class with `default` under [labels]";
        return Err(Error::input(format!(
            "no column is known to hold the labels; the columns are {}",
            table.listed_headings()
        ))
        .in_file(&table.path)
        .help(help));
    }
    Ok(column)
}
