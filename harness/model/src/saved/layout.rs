//! The shapes in which people save predictions, read into rows.

use std::collections::HashSet;
use std::path::Path;

use chorus_core::files::display_path;
use chorus_core::{Account, Error, Result, Score, Span};
use chorus_table::AnyTable;

use super::headings::{BOOKKEEPING, FILE, Headings, LABEL, PREDICTED, ROW_ID, SCORE, TRUTH};
use super::spelling::letters;
use super::{Reading, class_columns, times};

const NO_CALL: &str = "nocall";

/// A recording's name in the table, and a window unless the row is for the whole clip.
pub(super) type Segment = (String, Option<Span>);

/// A table's rows, in the file's order.
pub(super) struct Rows {
    pub segments: Vec<Segment>,
    pub answers: Answers,
    /// The recording of each row that the card's `rows` leaves out.
    pub unselected: Vec<String>,
    pub columns: Account,
    /// How many tables `columns` counts.
    pub table_count: usize,
    /// Whether a label file, or the run that wrote the table, says which columns are classes.
    pub declares_classes: bool,
    /// In a list without times, the unread columns that might be times under an unknown heading.
    pub possible_times: Vec<String>,
}

/// A class, and its cell in every row: as written, and as a score in case it is a probability.
pub(super) type ClassColumn = (String, Vec<(f32, Score)>);

pub(super) enum Answers {
    Columns(Vec<ClassColumn>),
    List(List),
}

pub(super) struct List {
    /// The labels that each row names, with their scores.
    pub detections: Vec<Vec<(String, Score)>>,
    /// False where the table only names its answers.
    pub has_scores: bool,
    /// Whether the labels' heading is one that people give to the truth as well.
    pub may_be_the_truth: bool,
}

/// `None` if the table has no rows. `recording` is the one that it is of, unless a column says.
pub(super) fn read(
    path: &Path,
    recording: Option<&str>,
    reading: &Reading<'_>,
) -> Result<Option<Rows>> {
    let expected = [&ROW_ID[..], &FILE, if recording.is_some() { &SCORE } else { &[] }].concat();
    let table = AnyTable::read(path, &expected)?;
    if table.row_count() == 0 {
        return Ok(None);
    }
    let with_file = |error: Error| {
        if error.message().contains(&display_path(path)) { error } else { error.in_file(path) }
    };
    rows_of(&table, recording, reading).map(Some).map_err(with_file)
}

fn rows_of(table: &AnyTable<'_>, recording: Option<&str>, reading: &Reading<'_>) -> Result<Rows> {
    let card = reading.card;
    let mut headings = Headings::new(table, &card.ignore);
    let mut is_selected = vec![true; table.row_count()];
    for (name, wanted) in &card.rows {
        let column = table.find(&[name]).ok_or_else(|| no_column(name, "rows"))?;
        headings.mark_used([column]);
        let cells = table.text(column).into_iter().zip(&mut is_selected);
        cells.for_each(|(cell, is_selected)| *is_selected &= cell == *wanted);
    }
    let named_label = card
        .label_column
        .as_ref()
        .map(|name| table.find(&[name]).ok_or_else(|| no_column(name, "label_column")))
        .transpose()?;
    headings.mark_used(named_label);
    if named_label.is_none() {
        class_columns::mark_known(&mut headings, reading);
    }

    let is_raven = table.find(&["Begin Time (s)"]).is_some();
    let (names, windows) = names_and_windows(&mut headings, recording, card.window_seconds)?;
    let mut possible_times = Vec::new();
    let answers = match named_label
        .map_or_else(|| list_label(&headings), |label| Ok(Some(label)))?
    {
        None => Answers::Columns(class_columns::read(&mut headings, reading)?),
        Some(label) => {
            let is_answer = named_label.is_some() || headings.all(&PREDICTED).contains(&label);
            let mut list = read_list(&mut headings, label)?;
            list.may_be_the_truth = !(is_answer || (is_raven && list.has_scores));
            if windows.is_none() {
                possible_times = unknown_numbers(&headings);
            }
            headings.leave_out(headings.free(), "not a list's recording, times, label or score");
            Answers::List(list)
        }
    };

    let names_nothing = |row: usize| match &answers {
        Answers::List(list) => list.detections[row].is_empty(),
        Answers::Columns(_) => false,
    };
    let (mut segments, mut unselected) = (Vec::new(), Vec::new());
    for (row, name) in names.into_iter().enumerate() {
        let window = match windows.as_ref().map(|windows| windows[row]) {
            _ if !is_selected[row] => {
                unselected.push(name);
                continue;
            }
            Some(window) if window.end.is_nan() && names_nothing(row) => Some(times::NO_WINDOW),
            window => window
                .map(|window| times::check(window).map_err(|error| error.context(table.place(row))))
                .transpose()?,
        };
        segments.push((name.replace('\\', "/"), window));
    }
    let mut rows = Rows {
        segments,
        answers,
        unselected,
        columns: headings.account(),
        table_count: 1,
        declares_classes: reading.labels.is_some() || class_columns::is_own_scores(&headings),
        possible_times,
    };
    match &mut rows.answers {
        Answers::List(list) => select(&mut list.detections, &is_selected),
        Answers::Columns(columns) => {
            columns.iter_mut().for_each(|(_, scores)| select(scores, &is_selected));
        }
    }
    Ok(rows)
}

fn select<T>(rows: &mut Vec<T>, is_selected: &[bool]) {
    let mut is_selected = is_selected.iter();
    rows.retain(|_| is_selected.next() == Some(&true));
}

fn no_column(name: &str, key: &str) -> Error {
    Error::input(format!("there is no column `{name}`")).help(format!("correct the card's `{key}`"))
}

fn names_and_windows(
    headings: &mut Headings<'_>,
    recording: Option<&str>,
    window_seconds: Option<f64>,
) -> Result<(Vec<String>, Option<Vec<Span>>)> {
    let table = headings.table;
    let names = match (headings.take(&FILE)?, recording) {
        (Some(file), _) => table.text(file),
        (None, recording) => match (headings.take(&ROW_ID)?, recording) {
            (Some(row_id), _) => {
                let (names, windows) = times::kaggle_windows(headings, row_id, window_seconds)?;
                let repeats =
                    ["start", "start_s", "start_time", "end", "end_s", "end_time", "seconds"];
                headings.leave_out(headings.all(&repeats), "times that `row_id` gives");
                return Ok((names, Some(windows)));
            }
            (None, Some(recording)) => vec![recording.to_owned(); table.row_count()],
            (None, None) => {
                return Err(Error::input("no column names the recordings")
                    .help("call it `file`, or `row_id` as in a Kaggle submission"));
            }
        },
    };
    Ok((names, times::windows(headings, window_seconds)?))
}

/// The column of labels, if the table is a list and does not have a column for each class.
fn list_label(headings: &Headings<'_>) -> Result<Option<usize>> {
    let is_text_or_index = |name: &&str| {
        headings.all(&[name]).first().is_some_and(|column| !headings.is_graded(*column))
    };
    let names: Vec<&str> = PREDICTED.into_iter().chain(LABEL).filter(is_text_or_index).collect();
    let Some(label) = headings.first(&names)?.filter(|_| headings.classes().is_empty()) else {
        return Ok(None);
    };
    let others: Vec<usize> = headings.free().into_iter().filter(|other| *other != label).collect();
    // Beside a column for each class, a label and a score repeat those, or are the truth.
    let named: HashSet<String> = headings.table.text(label).into_iter().collect();
    let is_named_class = |column: &usize| {
        named.contains(headings.name(*column)) && headings.numbers(*column).is_some()
    };
    if others.iter().any(is_named_class) {
        return Ok(None);
    }
    let known = known_columns(headings);
    let is_known = |column: &usize| known.contains(column) && !headings.is_graded(*column);
    let is_list = !headings.all(&SCORE).is_empty() || others.iter().all(is_known);
    Ok(is_list.then_some(label))
}

/// The free columns whose headings usually mean something other than a class.
pub(super) fn known_columns(headings: &Headings<'_>) -> Vec<usize> {
    headings.all(&[&FILE[..], &ROW_ID, &PREDICTED, &LABEL, &SCORE, &TRUTH, &BOOKKEEPING].concat())
}

fn unknown_numbers(headings: &Headings<'_>) -> Vec<String> {
    let known = known_columns(headings);
    let is_unknown =
        |column: &usize| !known.contains(column) && headings.numbers(*column).is_some();
    let columns = headings.free().into_iter().filter(is_unknown).chain(headings.all(&ROW_ID));
    columns.map(|column| format!("`{}`", headings.name(column))).collect()
}

fn read_list(headings: &mut Headings<'_>, label: usize) -> Result<List> {
    let (table, heading) = (headings.table, letters(headings.name(label)));
    headings.mark_used([label]);
    let top_score = if heading == "toplabel" { headings.take(&["top_score"])? } else { None };
    let score = if top_score.is_some() { top_score } else { headings.take(&SCORE)? };
    let labels = table.text(label);
    let Some(score) = score else {
        // Kaggle's `birds` holds several codes; any other label may have spaces of its own.
        let separator = if heading == "birds" { ' ' } else { ';' };
        let named = |cell: &String| {
            let labels = cell.split(separator).map(str::trim);
            let labels = labels.filter(|label| !label.is_empty() && *label != NO_CALL);
            labels.map(|label| (label.to_owned(), Score::ONE)).collect()
        };
        let detections = labels.iter().map(named).collect();
        return Ok(List { detections, has_scores: false, may_be_the_truth: true });
    };
    let help = "give each detection a probability; save logits with a column for each class";
    let scores = table.numbers_with_gaps(score).map_err(|error| error.help(help))?;
    let present: Vec<f64> = scores.iter().map(|score| score.max(0.0)).collect();
    let exact = table.scores(score, &present);
    let detection = |(row, (label, score)): (usize, (String, f64))| {
        let cause = match score {
            _ if label.is_empty() => return Ok(Vec::new()),
            0.0..=1.0 => return Ok(vec![(label, exact[row])]),
            _ if score.is_nan() => format!("`{label}` has no score"),
            _ => format!("the score {score} of `{label}` is not a probability"),
        };
        Err(Error::input(cause).context(table.place(row)).help(help))
    };
    let detections = labels.into_iter().zip(scores).enumerate().map(detection);
    Ok(List {
        detections: detections.collect::<Result<_>>()?,
        has_scores: true,
        may_be_the_truth: true,
    })
}
