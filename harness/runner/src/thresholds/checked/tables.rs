//! Checked detections as a detector's table with a column of verdicts added to it.

use std::collections::HashSet;
use std::path::Path;

use chorus_core::{Error, Result, Score};
use chorus_table::spreadsheet::unguard;
use chorus_table::{Row, Table, same_heading, short_place};

use super::{Detection, Sample, recording_name};
use crate::suite::thresholds::CheckedColumns;

// The usual headings, in order of preference.
const CLASS: [&str; 11] = [
    "scientific name",
    "sci name",
    "common name",
    "com name",
    "species",
    "species name",
    "class",
    "label",
    "top label",
    "auto id",
    "species code",
];
const SCORE: [&str; 8] =
    ["confidence", "score", "top score", "conf", "confidence score", "probability", "prob", LOGIT];
const LOGIT: &str = "logit";
const VERDICT: [&str; 17] = [
    "valid",
    "validation",
    "validated",
    "correct",
    "is correct",
    "right",
    "true positive",
    "tp",
    "verdict",
    "verified",
    "verification",
    "confirmed",
    "outcome",
    "eval",
    "review",
    "present",
    "presence",
];
const TRUE_CLASS: [&str; 5] =
    ["manual id", "true class", "true species", "true label", "verified species"];
const RECORDING: [&str; 9] = [
    "file",
    "begin path",
    "begin file",
    "filepath",
    "filename",
    "path",
    "in file",
    "recording",
    "audio file",
];
const START: [&str; 7] =
    ["file offset (s)", "begin time (s)", "start (s)", "start s", "start", "start time", "offset"];

// The usual verdicts, in small letters and without spaces.
const RIGHT: [&str; 15] = [
    "1",
    "1.0",
    "y",
    "yes",
    "t",
    "true",
    "tp",
    "truepositive",
    "correct",
    "right",
    "valid",
    "positive",
    "pos",
    "present",
    "confirmed",
];
const WRONG: [&str; 15] = [
    "0",
    "0.0",
    "n",
    "no",
    "f",
    "false",
    "fp",
    "falsepositive",
    "incorrect",
    "wrong",
    "invalid",
    "negative",
    "neg",
    "absent",
    "rejected",
];
const UNSURE: [&str; 8] = ["?", "u", "unsure", "uncertain", "unknown", "maybe", "skip", "skipped"];
pub(super) const NOT_CHECKED: &str = "not checked";
const UNCHECKED: [&str; 6] = ["", "na", "n/a", "#n/a", "nan", "null"];

/// Where a table says whether each detection is right.
#[derive(Clone, Copy)]
enum Answer {
    Verdict(usize),
    TrueClass(usize),
}

pub(super) fn read(path: &Path, named: &CheckedColumns, sample: &mut Sample) -> Result<()> {
    let written = [&named.score, &named.verdict].into_iter().flatten().map(String::as_str);
    let table = Table::read(path, &Vec::from_iter(written.chain(SCORE)))?;
    let find = |named: &Option<String>, usual: &[&str]| match named {
        Some(heading) => table.column(heading).map(Some),
        None => table.find(usual),
    };
    let score = find(&named.score, &SCORE)?.ok_or_else(|| missing(&table, "scores", "score"))?;
    let (scores, answer) = (scores(&table, score)?, answer_column(&table, named)?);
    let class = match (&named.class, answer) {
        (None, Answer::TrueClass(column)) => Some(class_spelt_like(&table, column)?),
        _ => find(&named.class, &CLASS)?,
    };
    let (recording, start) = (table.find(&RECORDING)?, table.find(&START)?);
    let group = find(&named.group, &[])?;
    // Raven writes a selection once for each view.
    let selection = table.find(&["view"])?.and(table.find(&["selection"])?);

    sample.account.given += table.layout.rows_given;
    for (line, reason) in table.layout.left_out() {
        sample.account.leave_out(reason, short_place(path, line));
    }
    let mut selections = HashSet::new();
    for (row, score) in table.rows.iter().zip(scores) {
        let place = short_place(path, row.line).to_string();
        let cell = |column: Option<usize>| Some(unguard(&row.cells[column?]).to_owned());
        let class = cell(class).unwrap_or_else(|| class_in_name(path));
        let is_right = match verdict(&table, row, answer, &class)? {
            Ok(_) if cell(selection).is_some_and(|number| !selections.insert(number)) => {
                Err("repeating an earlier one")
            }
            verdict => verdict,
        };
        match (is_right, score) {
            (Err(reason), _) => sample.account.leave_out(reason, place),
            (Ok(is_right), Some(score)) if !class.is_empty() => sample.detections.push(Detection {
                place,
                class,
                score,
                is_right,
                recording: cell(recording)
                    .filter(|name| !name.is_empty())
                    .map(|name| recording_name(&name)),
                start: cell(start).filter(|start| !start.is_empty()),
                group: cell(group),
            }),
            // A call that the detector missed, added by whoever checked the rest.
            (Ok(_), _) => sample.account.leave_out("without a score or a class", place),
        }
    }
    Ok(())
}

/// Whether the detection is right, or else why the row is left out.
fn verdict(
    table: &Table,
    row: &Row,
    answer: Answer,
    class: &str,
) -> Result<std::result::Result<bool, &'static str>> {
    let (Answer::Verdict(column) | Answer::TrueClass(column)) = answer;
    let cell = &row.cells[column];
    let word = cell.to_lowercase().replace([' ', '_'], "");
    let is_in = |words: &[&str]| words.contains(&word.as_str());
    Ok(match answer {
        _ if is_in(&UNCHECKED) => Err(NOT_CHECKED),
        _ if is_in(&UNSURE) || word.ends_with('?') => Err("marked as unsure"),
        Answer::TrueClass(_) => {
            Ok(same_heading(cell, class)
                || cell.split([';', ',']).any(|one| same_heading(one, class)))
        }
        Answer::Verdict(_) if is_in(&RIGHT) || is_in(&WRONG) => Ok(is_in(&RIGHT)),
        Answer::Verdict(_) => {
            let (place, heading) = (table.place(row), &table.headings[column]);
            let cause = format!("{place}: `{cell}` under `{heading}` is neither right nor wrong");
            return Err(Error::input(cause).help(
                "write yes, no or ?; if the column names the class that was heard, give it as `columns.true_class`",
            ));
        }
    })
}

fn answer_column(table: &Table, named: &CheckedColumns) -> Result<Answer> {
    match (&named.verdict, &named.true_class) {
        (Some(heading), _) => return table.column(heading).map(Answer::Verdict),
        (None, Some(heading)) => return table.column(heading).map(Answer::TrueClass),
        (None, None) => {}
    }
    let is_verdict = |column: &usize| {
        let heading = table.headings[*column].trim_end_matches('?');
        VERDICT.iter().any(|name| same_heading(heading, name))
    };
    match Vec::from_iter((0..table.headings.len()).filter(is_verdict))[..] {
        [column] => Ok(Answer::Verdict(column)),
        [] => table
            .find(&TRUE_CLASS)?
            .map(Answer::TrueClass)
            .ok_or_else(|| missing(table, "verdicts", "verdict")),
        // `verified` may only say that someone has listened, beside `correct`.
        [first, second, ..] => {
            let [first, second] = [first, second].map(|column| &table.headings[column]);
            Err(Error::input(format!("either `{first}` or `{second}` could hold the verdicts"))
                .in_file(&table.path)
                .help("name one under [thresholds], with `columns.verdict`"))
        }
    }
}

/// The column of detected classes that has the spellings of the column of true ones. Beside the
/// wrong one, every detection would be wrong.
fn class_spelt_like(table: &Table, true_class: usize) -> Result<usize> {
    for heading in CLASS {
        if let Some(column) = table.find(&[heading])?.filter(|column| *column != true_class)
            && table.rows.iter().any(|row| {
                !row.cells[column].is_empty()
                    && same_heading(&row.cells[column], &row.cells[true_class])
            })
        {
            return Ok(column);
        }
    }
    let what = format!("detected classes, spelt as under `{}`", table.headings[true_class]);
    Err(missing(table, &what, "class"))
}

fn scores(table: &Table, column: usize) -> Result<Vec<Option<f32>>> {
    let heading = &table.headings[column];
    let score = |(row, number): (&Row, Option<f64>)| match number {
        None => Ok(None),
        Some(logit) if heading.to_lowercase().contains(LOGIT) => {
            Ok(Some(Score::from_logit(logit as f32).to_f32()))
        }
        Some(score) if (0.0..=1.0).contains(&score) => Ok(Some(score as f32)),
        Some(other) => {
            let cause =
                format!("{}: {other} under `{heading}` is not from 0 to 1", table.place(row));
            Err(Error::input(cause)
                .help("divide percentages by 100; head a column of logits `logit`"))
        }
    };
    table.rows.iter().zip(table.numbers(column)?).map(score).collect()
}

/// A table without a column of classes is one class's, as `Tawny Owl_validation.csv` is.
fn class_in_name(path: &Path) -> String {
    let stem = chorus_table::tidy(&path.file_stem().unwrap_or_default().to_string_lossy());
    let is_ending = |word: &str| word == "checked" || VERDICT.contains(&word);
    match stem.rsplit_once(['_', '-', ' ', '.']) {
        Some((class, ending)) if is_ending(&ending.to_lowercase()) => class.to_owned(),
        _ => stem,
    }
}

fn missing(table: &Table, what: &str, key: &str) -> Error {
    Error::input(format!("no column is known to hold the {what}")).in_file(&table.path).help(
        format!(
            "name it under [thresholds], with `columns.{key}`; the columns are {}",
            table.listed_headings()
        ),
    )
}
