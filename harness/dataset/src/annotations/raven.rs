//! Raven selection tables.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use chorus_core::{Error, Result, Span};
use chorus_table::Table;

use chorus_table::spreadsheet::unguard;

use super::{Annotation, AnnotationFile, Reading};
use crate::detections::Author;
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

fn author(table: &Table) -> Author {
    // Raven's own detectors and `bench predict` write a `Score`, and a person's has no decimals.
    let has_scores =
        table.find(&["Score"]).ok().flatten().is_some_and(|column| {
            table.rows.iter().all(|row| row.cells[column].contains(['.', ',']))
        });
    if has_scores { Author::Detector } else { Author::of_table(table) }
}

/// Whether a table can be read without naming its column of labels.
pub(crate) fn names_labels(path: &Path) -> bool {
    Table::read(path, &[BEGIN])
        .is_ok_and(|table| table.rows.is_empty() || label_column(&table, None, false).is_ok())
}

pub(super) fn parse(
    path: &Path,
    text: &str,
    reading: Reading<'_>,
) -> (Author, Result<AnnotationFile>) {
    match Table::parse(path, text, &["Selection", BEGIN, END]) {
        Ok(table) => (author(&table), selections(&table, reading)),
        Err(error) => (Author::Person, Err(error)),
    }
}

/// One mark for each selection.
fn selections(table: &Table, reading: Reading<'_>) -> Result<AnnotationFile> {
    let mut file = AnnotationFile::of_table(table);
    let begins = table.numbers(table.column(BEGIN)?)?;
    if table.rows.is_empty() {
        return Ok(file);
    }
    let ends = match (table.find(&[END])?, table.find(&[DURATION])?) {
        (None, Some(duration)) => begins
            .iter()
            .zip(table.numbers(duration)?)
            .map(|(begin, duration)| Some((*begin)? + duration?))
            .collect(),
        _ => table.numbers(table.column(END)?)?,
    };
    let label = label_column(table, reading.label, reading.has_default)?;
    let channel = reading.channel.map(|_| table.find(&["Channel"])).transpose()?.flatten();
    let channels = channel.map(|column| table.numbers(column)).transpose()?;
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
        .in_file(&table.path)
        .help("add that measurement in Raven and save the table again"));
    }

    let end = table.find(&[END, DURATION])?;
    let offset = recording.and(table.find(&[OFFSET])?);
    let used =
        [table.find(&[BEGIN])?, end, offset, label, channel, selection, recording, last_recording];
    file.columns.add_table(table, &Vec::from_iter(used.into_iter().flatten()));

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
                .help("fill it in; without its row, the call would count as absent"));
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
        let own_channel = channels.as_ref().and_then(|channels| channels[index]);
        let is_on_another_channel =
            own_channel.zip(reading.channel).is_some_and(|(own, scored)| own != scored as f64);
        let label = cell(label).unwrap_or_default();
        let line = row.line;
        let mark = Annotation { line, span, label, recording, runs_into, is_on_another_channel };
        marks.push((identity, mark));
    }
    // A selection has a row for each view and channel, of which some may leave the label out.
    let mut labels = HashMap::new();
    for (identity, mark) in marks.iter().filter(|(_, mark)| !mark.label.is_empty()) {
        labels.entry(identity.clone()).or_insert_with(|| mark.label.clone());
    }
    let mut seen = HashSet::new();
    for (identity, mut mark) in marks {
        if mark.label.is_empty() {
            mark.label = labels.get(&identity).cloned().unwrap_or_default();
        }
        if seen.insert((identity, mark.label.clone(), mark.is_on_another_channel)) {
            file.marks.push(mark);
        } else {
            file.left_out.push((mark.line, "a further row of one selection"));
        }
    }
    Ok(file)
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
