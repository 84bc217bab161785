//! Which columns are classes, in a table that has one for each.
//!
//! A class may be called `birds`, `target` or `stop`, so a heading alone never rules a column out.

use std::collections::{HashMap, HashSet};

use chorus_core::{Error, Result, Score};
use rayon::prelude::*;

use super::Reading;
use super::headings::{Headings, SCORE, is_graded};
use super::layout::{ClassColumn, known_columns};
use super::sums::SUM_TOLERANCE;

/// What a run's `scores.parquet` puts before each class.
const OWN_PREFIX: &str = "score_";

/// Marks the columns that are headed by a class of the card or the dataset, and hold scores.
pub(super) fn mark_known(headings: &mut Headings<'_>, reading: &Reading<'_>) {
    if is_own_scores(headings) {
        let is_class = |column: &usize| headings.name(*column).starts_with(OWN_PREFIX);
        let classes: Vec<usize> = headings.free().into_iter().filter(is_class).collect();
        return headings.mark_classes(classes);
    }
    let classes = reading.labels.unwrap_or(reading.dataset_classes());
    let classes: HashSet<&str> = classes.iter().map(String::as_str).collect();
    let may_be_logits = reading.card.activation.is_some();
    let holds_scores = |column: &usize| {
        classes.contains(headings.name(*column))
            && headings.numbers(*column).is_some_and(|scores| {
                may_be_logits || scores.iter().all(|score| (0.0..=1.0).contains(score))
            })
    };
    // Only a heading with another meaning is in doubt, and reading every column twice is slow.
    let in_doubt = [known_columns(headings), super::times::columns(headings)].concat();
    let has_meaning = |column: &usize| in_doubt.contains(column);
    let (doubtful, plain): (Vec<usize>, Vec<usize>) =
        headings.free().into_iter().partition(has_meaning);
    let mut known: Vec<usize> = doubtful.into_iter().filter(holds_scores).collect();
    known.extend(plain.into_iter().find(holds_scores));
    headings.mark_classes(known);
}

pub(super) fn is_own_scores(headings: &Headings<'_>) -> bool {
    headings.table.headings.iter().any(|heading| heading == "label_indices")
}

/// Each class and its scores, in the order of the card's labels, or else of the table.
pub(super) fn read(headings: &mut Headings<'_>, reading: &Reading<'_>) -> Result<Vec<ClassColumn>> {
    refuse_own_thresholds(headings)?;
    let prefix = if is_own_scores(headings) { OWN_PREFIX } else { "" };
    let mut columns = [headings.classes(), headings.free()].concat();
    columns.sort_unstable();
    let table = headings.table;
    let class = |column: usize| {
        table.headings[column].strip_prefix(prefix).unwrap_or(&table.headings[column])
    };
    if let Some(labels) = reading.labels {
        let names: Vec<&str> = columns.iter().map(|column| class(*column)).collect();
        let chosen = places_of_labels(&names, labels, reading.card.first_index)?;
        let chosen: Vec<usize> = chosen.into_iter().map(|place| columns[place]).collect();
        headings.leave_out(columns, "not among the card's labels");
        headings.mark_used(chosen.iter().copied());
        let numbers = chosen.iter().copied().zip(numbers(headings, &chosen)?).collect();
        return Ok(labels.iter().cloned().zip(cells(headings, numbers)?).collect());
    }

    let doubtful = if prefix.is_empty() { known_columns(headings) } else { headings.free() };
    columns.retain(|column| !doubtful.contains(column));
    let mut scores: Vec<(usize, Vec<f64>)> =
        columns.iter().copied().zip(numbers(headings, &columns)?).collect();
    let candidates = if prefix.is_empty() { &doubtful[..] } else { &[] };
    scores.extend(classes_among(headings, candidates, &scores)?);
    scores.sort_by_key(|(column, _)| *column);
    headings.leave_out(doubtful, "no class's scores");
    headings.mark_used(scores.iter().map(|(column, _)| *column));
    if scores.is_empty() {
        return Err(Error::input("the table has no scores")
            .help("give it a column for each class, or `label` and `score`"));
    }
    if prefix.is_empty() {
        refuse_whole_numbers(headings, &scores)?;
    }
    let classes: Vec<String> = scores.iter().map(|(column, _)| class(*column).to_owned()).collect();
    Ok(classes.into_iter().zip(cells(headings, scores)?).collect())
}

/// The cells of these columns, with all the digits that the table keeps.
fn cells(
    headings: &mut Headings<'_>,
    columns: Vec<(usize, Vec<f64>)>,
) -> Result<Vec<Vec<(f32, Score)>>> {
    let table = headings.table;
    let places: HashMap<usize, usize> =
        columns.iter().map(|(column, _)| *column).zip(0..).collect();
    let of_column = |(column, numbers): (usize, Vec<f64>)| {
        numbers.iter().map(|number| *number as f32).zip(table.scores(column, &numbers)).collect()
    };
    let mut cells: Vec<Vec<(f32, Score)>> = columns.into_par_iter().map(of_column).collect();
    let Some(exact) = table.find(&["exact_scores"]).filter(|_| is_own_scores(headings)) else {
        return Ok(cells);
    };
    // A run lists the scores that 32 bits cannot hold as `place:score`.
    headings.mark_used([exact]);
    let is_class = |column: &usize| table.headings[*column].starts_with(OWN_PREFIX);
    let classes: Vec<usize> = (0..table.headings.len()).filter(is_class).collect();
    for (row, cell) in table.text(exact).iter().enumerate() {
        for entry in cell.split_whitespace() {
            let parsed = entry.split_once(':').and_then(|(place, score)| {
                Some((classes.get(place.parse::<usize>().ok()?)?, score.parse::<Score>().ok()?))
            });
            let (column, score) = parsed.ok_or_else(|| {
                Error::input(format!(
                    "{}: `{entry}` is not a class's place and a score",
                    table.place(row)
                ))
                .help("copy the run's scores again")
            })?;
            if let Some(place) = places.get(column) {
                cells[*place][row].1 = score;
            }
        }
    }
    Ok(cells)
}

/// Scores alone would be judged at the suite's threshold, and so give other figures than their run.
fn refuse_own_thresholds(headings: &Headings<'_>) -> Result<()> {
    let is_filled =
        |column: &usize| headings.table.text(*column).iter().any(|cell| !cell.is_empty());
    if is_own_scores(headings) && headings.all(&["thresholds"]).iter().any(is_filled) {
        return Err(Error::input("a system of this run set its own `thresholds`, which saved predictions cannot")
            .help("list `thresholds` under `ignore` in a card, and set them again with an ensemble's rule"));
    }
    Ok(())
}

fn numbers(headings: &Headings<'_>, columns: &[usize]) -> Result<Vec<Vec<f64>>> {
    let help = "a class needs a score in every row; if the column is not a class, list it under `ignore` in a card";
    let table = headings.table;
    let numbers: Vec<_> = columns.par_iter().map(|column| table.numbers(*column)).collect();
    numbers.into_iter().map(|numbers| numbers.map_err(|error| error.help(help))).collect()
}

/// Those of the `doubtful` columns whose numbers are a class's scores, beside the `plain` classes.
fn classes_among(
    headings: &Headings<'_>,
    doubtful: &[usize],
    plain: &[(usize, Vec<f64>)],
) -> Result<Vec<(usize, Vec<f64>)>> {
    let (mut graded, mut whole) = (Vec::new(), Vec::new());
    for &column in doubtful {
        let Ok(mut present) = headings.table.numbers_with_gaps(column) else { continue };
        present.retain(|number| !number.is_nan());
        if is_graded(&present) {
            graded.push((column, numbers(headings, &[column])?.remove(0)));
        } else if present.len() == headings.table.row_count() {
            whole.push((column, present));
        }
    }
    let sums_to_one = |more: &[(usize, Vec<f64>)]| {
        let sum =
            |row: usize| -> f64 { plain.iter().chain(more).map(|(_, scores)| scores[row]).sum() };
        (0..headings.table.row_count()).all(|row| (sum(row) - 1.0).abs() < SUM_TOLERANCE)
    };
    // Beside the classes, a `score` is that of the top class.
    let top_scores = headings.all(&SCORE);
    if !plain.is_empty() || graded.iter().any(|(column, _)| !top_scores.contains(column)) {
        graded.retain(|(column, _)| !top_scores.contains(column));
    }
    if graded.is_empty() && whole.is_empty() || sums_to_one(&graded) {
        return Ok(graded);
    }
    if plain.len() > 1 && sums_to_one(&[]) {
        return Ok(Vec::new());
    }
    // Zeros and ones are a class's if they are what each row lacks to reach 1.
    let mut with_whole = whole.into_iter().map(|column| [&graded[..], &[column]].concat());
    let completed = with_whole.find(|classes| sums_to_one(classes));
    Ok(completed.unwrap_or(graded))
}

/// The place among `names` of each label's column, which is headed by the label or by its number.
fn places_of_labels(
    names: &[&str],
    labels: &[String],
    first_index: Option<usize>,
) -> Result<Vec<usize>> {
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    names.iter().zip(0..).for_each(|(name, place)| by_name.entry(name).or_default().push(place));
    let places = |wanted: &mut dyn Iterator<Item = String>| -> Result<Vec<usize>> {
        let place = |label: String| match by_name.get(label.as_str()).map(Vec::as_slice) {
            Some(&[place]) => Ok(place),
            None => Err(Error::input(format!("there is no column `{label}`"))
                .help("give each label in the card's label file a column")),
            _ => Err(Error::input(format!("two columns are called `{label}`")).help("rename one")),
        };
        wanted.map(place).collect()
    };
    let numbered =
        |first: usize| places(&mut (first..).take(labels.len()).map(|index| index.to_string()));
    if let Some(first) = first_index {
        return numbered(first);
    }
    places(&mut labels.iter().cloned()).or_else(|error| {
        let indices: Vec<usize> = names.iter().filter_map(|name| name.parse().ok()).collect();
        match indices.iter().min() {
            Some(&first @ (0 | 1)) if indices.len() == labels.len() => numbered(first),
            _ => Err(error),
        }
    })
}

/// Among graded scores, a column of whole numbers is an index, a fold or the truth.
fn refuse_whole_numbers(headings: &Headings<'_>, columns: &[(usize, Vec<f64>)]) -> Result<()> {
    let (graded, whole): (Vec<_>, Vec<_>) =
        columns.iter().partition(|(_, scores)| is_graded(scores));
    match whole.iter().find(|(_, scores)| scores.iter().any(|score| *score != 0.0)) {
        Some((column, _)) if !graded.is_empty() => Err(Error::input(format!(
            "the column `{}` holds whole numbers, so it does not look like a class's scores", headings.name(*column)
        ))
        .help("in a card, list all the classes with `labels`; or, if it is not a class, list it under `ignore`")),
        _ => Ok(()),
    }
}
