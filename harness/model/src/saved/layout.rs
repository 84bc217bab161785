//! The shapes in which people save predictions, read into one: a score for each class in each window.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use chorus_core::{Activation, Error, Matrix, Result, Span};
use chorus_table::AnyTable;
use rayon::prelude::*;

use super::SavedCard;

const ROW_ID: [&str; 1] = ["row_id"];
const FILE: [&str; 8] =
    ["file", "file_name", "path", "file_path", "begin path", "recording", "clip", "id"];
const START: [&str; 5] = ["start_s", "start", "start_time", "begin time (s)", "begin"];
const END: [&str; 4] = ["end_s", "end", "end_time", "end time (s)"];
const LABEL: [&str; 5] = ["label", "class", "species", "scientific name", "birds"];
const SCORE: [&str; 4] = ["score", "confidence", "probability", "logit"];
/// Columns that stand beside the scores in `bench predict`'s tables, in out-of-fold tables, and where pandas saved its index.
const NOT_CLASSES: [&str; 14] = [
    "top_label",
    "top_score",
    "answer",
    "answer_level",
    "answer_score",
    "flags",
    "target",
    "y_true",
    "true_label",
    "fold",
    "split",
    "",
    "Unnamed: 0",
    "__index_level_0__",
];
const NO_CALL: &str = "nocall";
/// BirdCLEF's window length, used if no recording has two rows from which to measure it.
const KAGGLE_WINDOW_SECONDS: f64 = 5.0;

/// A recording's name in the table, and a window unless the row is for the whole clip.
type Segment = (String, Option<Span>);

/// Scores by window, in the file's order.
pub(super) struct SavedScores {
    pub classes: Vec<String>,
    /// What each row scores.
    pub segments: Vec<Segment>,
    pub values: Matrix,
    /// Whether a class or a window that the file does not list has a score of zero.
    pub is_sparse: bool,
    /// Whether each clip or window has one row, which names its classes.
    pub is_one_label_a_row: bool,
    /// False where the table only names its answers.
    pub has_graded_scores: bool,
}

/// `classes` are those of the card's label file.
pub(super) fn read(
    path: &Path,
    card: &SavedCard,
    classes: Option<Vec<String>>,
) -> Result<SavedScores> {
    let table = AnyTable::read(path, &[&ROW_ID[..], &FILE].concat())?;
    let refuse = |cause: &str, help: &str| Err(Error::input(cause).in_file(path).help(help));
    let start = table.find(&START);
    let end = table.find(&END);
    let (name_column, segments): (_, Vec<Segment>) = match (table.find(&FILE), table.find(&ROW_ID))
    {
        (Some(file), _) => (
            file,
            table.text(file).into_iter().zip(windows(&table, file, start, end, card)?).collect(),
        ),
        (None, Some(row_id)) => (row_id, kaggle_segments(&table, row_id, card)?),
        (None, None) => {
            return refuse(
                "no column names the recordings",
                "call it `file`, or `row_id` as in a Kaggle submission",
            );
        }
    };

    if segments.is_empty() {
        return refuse("the table has no rows", "save a row for each clip or window");
    }

    let mut taken = vec![Some(name_column), start, end, table.find(&ROW_ID)];
    taken.extend(
        NOT_CLASSES
            .into_iter()
            .chain(card.ignore.iter().map(String::as_str))
            .map(|name| table.find(&[name])),
    );
    let mut rest: Vec<usize> =
        (0..table.headings.len()).filter(|column| !taken.contains(&Some(*column))).collect();
    let among_rest = |names: &[&str]| table.find(names).filter(|column| rest.contains(column));
    let (label, score) = match (&card.label_column, among_rest(&LABEL), table.find(&["top_label"]))
    {
        (Some(name), ..) if table.find(&[name]).is_none() => {
            return refuse(
                &format!("there is no column `{name}`"),
                "mend the card's `label_column`",
            );
        }
        (Some(name), ..) => {
            (table.find(&[name]), among_rest(&SCORE).or(table.find(&["top_score"])))
        }
        // As in a run's predictions.csv, where `label` is the truth.
        (None, Some(_), Some(top)) => (Some(top), table.find(&["top_score"])),
        (None, label, _) => (label, among_rest(&SCORE)),
    };
    // If each class has a column, a label and a top score either repeat those or are the true labels.
    let names_columns = |label: usize| {
        let named: BTreeSet<String> = table.text(label).into_iter().collect();
        rest.iter().any(|column| named.contains(&table.headings[*column]))
    };
    let has_class_columns = card.label_column.is_none() && label.is_some_and(names_columns);
    let passed_over =
        if has_class_columns { [among_rest(&LABEL), among_rest(&SCORE)] } else { [label, None] };
    let (label, score) = if has_class_columns { (None, None) } else { (label, score) };
    rest.retain(|column| !passed_over.contains(&Some(*column)));
    let detections: Vec<Vec<(String, f32)>> = match (label, score) {
        (Some(label), Some(score)) => table
            .text(label)
            .into_iter()
            .zip(numbers(&table, score)?)
            .map(|(label, score)| vec![(label, score as f32)])
            .collect(),
        (Some(label), None) if rest.is_empty() || card.label_column.is_some() => {
            // Kaggle's `birds` holds several codes; any other label may have spaces of its own.
            let separator = if table.find(&["birds"]) == Some(label) { ' ' } else { ';' };
            let named = |cell: &String| {
                cell.split(separator)
                    .map(str::trim)
                    .filter(|label| !label.is_empty() && *label != NO_CALL)
                    .map(|label| (label.to_owned(), 1.0))
                    .collect()
            };
            table.text(label).iter().map(named).collect()
        }
        _ if rest.is_empty() => {
            return refuse(
                "the table has no scores",
                "give it a column for each class, or `label` and `score`",
            );
        }
        _ => {
            let Some(classes) = classes else {
                return refuse_integer_columns(from_columns(&table, &rest, segments)?)
                    .map_err(|error| error.in_file(path));
            };
            let column = |class: &String| {
                table.headings.iter().position(|heading| heading == class).ok_or_else(|| {
                    Error::input(format!("there is no column `{class}`"))
                        .in_file(path)
                        .help("give each label in the card's label file a column")
                })
            };
            return from_columns(
                &table,
                &classes.iter().map(column).collect::<Result<Vec<_>>>()?,
                segments,
            );
        }
    };
    let mut scores =
        from_detections(&segments, &detections, classes).map_err(|error| error.in_file(path))?;
    scores.has_graded_scores = score.is_some();
    if score.is_some()
        && scores.is_one_label_a_row
        && scores.classes.len() == 2
        && segments[0].1.is_none()
        && card.activation != Some(Activation::Sigmoid)
    {
        complete_pairs(&mut scores.values).map_err(|error| error.in_file(path))?;
    }
    Ok(scores)
}

/// Among graded scores, a column of whole numbers is an index, a fold or the truth.
fn refuse_integer_columns(scores: SavedScores) -> Result<SavedScores> {
    let column = |class: usize| scores.values.rows().map(move |row| row[class]);
    let is_whole = |class: &usize| column(*class).all(|value| value.fract() == 0.0);
    let (whole, graded): (Vec<usize>, Vec<usize>) = (0..scores.classes.len()).partition(is_whole);
    match whole
        .into_iter()
        .find(|&class| !graded.is_empty() && column(class).any(|value| value != 0.0))
    {
        Some(class) => Err(Error::input(format!(
            "the column `{}` holds whole numbers, so it does not look like a class's scores",
            scores.classes[class]
        ))
        .help("in a card, list it under `ignore`, or list the classes with `labels`")),
        None => Ok(scores),
    }
}

/// With two classes, gives the one that a row does not name the remaining probability.
fn complete_pairs(values: &mut Matrix) -> Result<()> {
    for row in values.rows_mut() {
        let named = usize::from(row[1] > row[0]);
        if row[named] < 0.5 {
            let error = Error::input(format!(
                "the score {} may be that of its row's label, or always that of one class",
                row[named]
            ));
            return Err(
                error.help("name the score's column after the class whose probability it is")
            );
        }
        row[1 - named] = 1.0 - row[named];
    }
    Ok(())
}

fn numbers(table: &AnyTable<'_>, column: usize) -> Result<Vec<f64>> {
    let help = "every column but the file and the times needs a score in every row; leave others out with `ignore = [...]` in a card";
    table.numbers(column).map_err(|error| error.help(help))
}

fn windows(
    table: &AnyTable<'_>,
    file: usize,
    start: Option<usize>,
    end: Option<usize>,
    card: &SavedCard,
) -> Result<Vec<Option<Span>>> {
    let times = |column: Option<usize>| column.map(|column| numbers(table, column)).transpose();
    let spans: Vec<Span> = match (times(start)?, times(end)?, card.window_seconds) {
        (None, None, _) => return Ok(vec![None; table.text(file).len()]),
        (Some(starts), Some(ends), _) => {
            starts.into_iter().zip(ends).map(|(start, end)| Span { start, end }).collect()
        }
        (Some(starts), None, Some(seconds)) => {
            starts.into_iter().map(|start| Span { start, end: start + seconds }).collect()
        }
        (None, Some(ends), Some(seconds)) => {
            ends.into_iter().map(|end| Span { start: (end - seconds).max(0.0), end }).collect()
        }
        _ => {
            return Err(Error::input(format!(
                "{}: only one end of each window is given",
                table.place(0)
            ))
            .help("add both `start_s` and `end_s`, or set `window_seconds` in a card"));
        }
    };
    match spans.iter().position(|span| span.start < 0.0 || span.end <= span.start) {
        Some(row) => Err(Error::input(format!(
            "{}: the window runs from {} to {} s",
            table.place(row),
            spans[row].start,
            spans[row].end
        ))
        .help("times are seconds from the recording's start")),
        None => Ok(spans.into_iter().map(Some).collect()),
    }
}

/// `soundscape_29201_15` is the window of `soundscape_29201` that ends at 15 s.
fn kaggle_segments(table: &AnyTable<'_>, column: usize, card: &SavedCard) -> Result<Vec<Segment>> {
    let split = |(row, id): (usize, String)| {
        let parts = id.rsplit_once('_').and_then(|(stem, end)| {
            Some((
                stem.to_owned(),
                end.parse::<f64>().ok().filter(|end| end.is_finite() && *end > 0.0)?,
            ))
        });
        parts.ok_or_else(|| Error::input(format!("{}: the row_id `{id}` does not end in a time", table.place(row))).help("write it as {stem}_{end_seconds}, or call the column `file` if each row is a whole clip"))
    };
    let ends = table.text(column).into_iter().enumerate().map(split).collect::<Result<Vec<_>>>()?;
    let mut sorted: Vec<&(String, f64)> = ends.iter().collect();
    sorted.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let gaps = sorted
        .windows(2)
        .filter(|pair| pair[0].0 == pair[1].0 && pair[0].1 < pair[1].1)
        .map(|pair| pair[1].1 - pair[0].1);
    let seconds =
        card.window_seconds.or(gaps.min_by(f64::total_cmp)).unwrap_or(KAGGLE_WINDOW_SECONDS);
    Ok(ends
        .into_iter()
        .map(|(stem, end)| (stem, Some(Span { start: (end - seconds).max(0.0), end })))
        .collect())
}

/// A segment in a form that can be hashed and sorted.
fn segment_key((file, window): &Segment) -> (&str, Option<[u64; 2]>) {
    (file, window.map(|span| [span.start.to_bits(), span.end.to_bits()]))
}

fn from_columns(
    table: &AnyTable<'_>,
    columns: &[usize],
    segments: Vec<Segment>,
) -> Result<SavedScores> {
    let mut seen = BTreeSet::new();
    if let Some(row) = segments.iter().position(|segment| !seen.insert(segment_key(segment))) {
        let error = Error::input(format!(
            "{}: a second row for the same part of {}",
            table.place(row),
            segments[row].0
        ));
        return Err(
            error.help("keep one row for each clip, or give each its `start_s` and `end_s`")
        );
    }
    let mut values = Matrix::zeros(segments.len(), columns.len());
    let numbers: Vec<Result<Vec<f64>>> =
        columns.par_iter().map(|&column| numbers(table, column)).collect();
    for (class, numbers) in numbers.into_iter().enumerate() {
        values.rows_mut().zip(numbers?).for_each(|(row, number)| row[class] = number as f32);
    }
    Ok(SavedScores {
        classes: columns.iter().map(|&column| table.headings[column].clone()).collect(),
        segments,
        values,
        is_sparse: false,
        is_one_label_a_row: false,
        has_graded_scores: true,
    })
}

/// Rows that share a window become one, in which the classes that they do not name are zero.
fn from_detections(
    rows: &[Segment],
    detections: &[Vec<(String, f32)>],
    classes: Option<Vec<String>>,
) -> Result<SavedScores> {
    let named =
        || detections.iter().flatten().map(|(label, _)| label.clone()).collect::<BTreeSet<_>>();
    let classes = classes.unwrap_or_else(|| named().into_iter().collect());
    if classes.is_empty() {
        return Err(
            Error::input("no row names a class").help("list the classes with `labels` in a card")
        );
    }
    let columns: HashMap<&String, usize> = classes.iter().zip(0..).collect();
    let mut segments = Vec::new();
    let mut indices = HashMap::new();
    let mut values = Matrix::zeros(0, classes.len());
    for (segment, detections) in rows.iter().zip(detections) {
        let row = *indices.entry(segment_key(segment)).or_insert_with(|| {
            segments.push(segment.clone());
            values.extend(&vec![0.0; classes.len()]);
            segments.len() - 1
        });
        for (label, score) in detections {
            let unlisted = || {
                Error::input(format!("`{label}` is not in the card's label file"))
                    .help("add it there")
            };
            if !(0.0..=1.0).contains(score) {
                return Err(Error::input(format!("the score {score} of `{label}` is not a probability")).help("a list of detections holds probabilities; save logits with a column for each class"));
            }
            let cell = &mut values.row_mut(row)[*columns.get(label).ok_or_else(unlisted)?];
            if *cell != 0.0 && cell != score {
                let error = Error::input(format!(
                    "`{label}` has two scores in the same part of {}",
                    segment.0
                ));
                return Err(error.help("keep the rows of one system in one condition"));
            }
            *cell = *score;
        }
    }
    Ok(SavedScores {
        is_one_label_a_row: segments.len() == rows.len(),
        classes,
        segments,
        values,
        is_sparse: true,
        has_graded_scores: false,
    })
}
