//! Columns of numbers that stand beside the classes and are none, such as `max_prob` or `entropy`.

use std::collections::HashSet;

use chorus_core::{Activation, Error, Result, Task};

use super::Reading;
use super::layout::{Answers, ClassColumn, Rows};
use super::spelling::class_letters;
use super::sums::{self, Sums};

/// Words in the headings of figures about a row.
const STATISTICS: [&str; 16] = [
    "prob",
    "proba",
    "probability",
    "conf",
    "confidence",
    "score",
    "logit",
    "entropy",
    "margin",
    "uncertainty",
    "loss",
    "latency",
    "inference",
    "time",
    "seconds",
    "ms",
];
/// A top score may be saved with fewer decimals than the classes, down to two.
const MAX_TOP_ERROR: f64 = 0.005;

/// Leaves out the columns that the numbers show to be no class. Returns those outside the dataset
/// that may be none either, and that would be some row's answer.
pub(super) fn leave_out(rows: &mut Rows, reading: &Reading<'_>) -> Result<Vec<String>> {
    let Answers::Columns(columns) = &mut rows.answers else { return Ok(Vec::new()) };
    let own: HashSet<String> =
        reading.dataset_classes().iter().map(|class| class_letters(class)).collect();
    let species = chorus_ensemble::ClassNames::new(reading.dataset_classes());
    let is_outside = |(name, _): &ClassColumn| {
        !own.contains(&class_letters(name))
            && species.find(name).is_none()
            && !reading.card.label_map.contains_key(name)
    };
    let (outside, inside): (Vec<_>, Vec<_>) = columns.iter().partition(|column| is_outside(column));
    if rows.declares_classes || outside.is_empty() || inside.is_empty() {
        return Ok(Vec::new());
    }
    let mut classes: Vec<&ClassColumn> = columns.iter().collect();
    if sum_to_one(&classes, reading) {
        return Ok(Vec::new());
    }
    let mut extra = Vec::new();
    let tops = repeating_the_top(&classes, &outside);
    classes.retain(|column| !tops.contains(&column.0));
    extra.extend(tops.into_iter().map(|name| (name, "repeating the row's highest score")));
    if !sum_to_one(&classes, reading) && reading.card.activation != Some(Activation::Sigmoid) {
        let outside: Vec<_> = classes.iter().copied().filter(|column| is_outside(column)).collect();
        let surplus = beyond_one(&classes, &inside, &outside, reading);
        classes.retain(|column| !surplus.contains(&column.0));
        extra.extend(surplus.into_iter().map(|name| (name, "beside classes that sum to 1")));
    }

    let mut doubtful = Vec::new();
    if reading.task() != Some(Task::Multilabel) && !sum_to_one(&classes, reading) {
        let top = row_maxima(&classes);
        let wins = |column: &ClassColumn| {
            numbers(column).zip(&top).any(|(number, top)| number == *top && number != 0.0)
        };
        let winners = classes.iter().filter(|column| is_outside(column) && wins(column));
        doubtful.extend(winners.map(|(name, _)| name.clone()));
    }
    if let Some(name) = doubtful.iter().find(|name| is_named_like_a_statistic(name)) {
        return Err(Error::input(format!(
            "the column `{name}` is not a class of the dataset, but if it were read as a class it would be the top answer in some rows"
        ))
        .help("in a card, list it under `ignore`; or, if it is a class, list all the classes with `labels`"));
    }
    for (name, rule) in extra {
        columns.retain(|column| column.0 != name);
        rows.columns.used -= rows.table_count;
        (0..rows.table_count).for_each(|_| rows.columns.leave_out(rule, format!("`{name}`")));
    }
    Ok(doubtful)
}

fn is_named_like_a_statistic(name: &str) -> bool {
    name.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| STATISTICS.contains(&word))
}

fn numbers((_, cells): &ClassColumn) -> impl Iterator<Item = f32> + Clone {
    cells.iter().map(|(number, _)| *number)
}

fn fold_rows<T: Copy>(columns: &[&ClassColumn], start: T, add: impl Fn(T, f32) -> T) -> Vec<T> {
    let mut rows = vec![start; columns.first().map_or(0, |(_, cells)| cells.len())];
    for column in columns {
        rows.iter_mut().zip(numbers(column)).for_each(|(row, number)| *row = add(*row, number));
    }
    rows
}

fn row_maxima(columns: &[&ClassColumn]) -> Vec<f32> {
    fold_rows(columns, f32::NEG_INFINITY, f32::max)
}

fn row_sums(columns: &[&ClassColumn]) -> Vec<f64> {
    fold_rows(columns, 0.0, |sum, number| sum + f64::from(number))
}

fn tolerance(columns: &[&ClassColumn], reading: &Reading<'_>) -> f64 {
    sums::tolerance(columns.iter().flat_map(|column| numbers(column)), columns.len(), reading)
}

fn sum_to_one(columns: &[&ClassColumn], reading: &Reading<'_>) -> bool {
    columns.len() > 1
        && Sums::of(row_sums(columns).into_iter(), tolerance(columns, reading)) == Sums::One
}

/// Those of `outside` that equal the highest of the other columns in every row.
fn repeating_the_top(all: &[&ClassColumn], outside: &[&ClassColumn]) -> Vec<String> {
    let equal_to = |top: Vec<f32>| -> Vec<String> {
        let is_equal = |column: &ClassColumn| {
            let error = sums::rounding_error(numbers(column)).min(MAX_TOP_ERROR) + 1e-6;
            numbers(column).zip(&top).all(|(number, top)| f64::from(number - top).abs() <= error)
                && numbers(column).any(|number| number != 0.0)
        };
        outside.iter().filter(|column| is_equal(column)).map(|(name, _)| name.clone()).collect()
    };
    // Another extra column may be higher still, so the dataset's classes alone are tried too.
    let outside_names: HashSet<&String> = outside.iter().map(|(name, _)| name).collect();
    let highest = equal_to(row_maxima(all));
    let rest: Vec<_> = if highest.is_empty() {
        all.iter().copied().filter(|(name, _)| !outside_names.contains(name)).collect()
    } else {
        all.iter().copied().filter(|(name, _)| !highest.contains(name)).collect()
    };
    equal_to(row_maxima(&rest))
}

/// The one column of `outside` without which the rows sum to 1, or else all, if `inside` alone does.
fn beyond_one(
    all: &[&ClassColumn],
    inside: &[&ClassColumn],
    outside: &[&ClassColumn],
    reading: &Reading<'_>,
) -> Vec<String> {
    let (totals, tolerance) = (row_sums(all), tolerance(inside, reading));
    let is_surplus = |column: &&ClassColumn| {
        let mut rest = totals.iter().zip(numbers(column)).map(|(sum, own)| sum - f64::from(own));
        all.len() > 2 && rest.all(|sum| (sum - 1.0).abs() < tolerance)
    };
    let surplus: Vec<&ClassColumn> = outside.iter().copied().filter(is_surplus).collect();
    let extra = match surplus[..] {
        [_] => &surplus[..],
        _ if sum_to_one(inside, reading) => outside,
        _ => &[],
    };
    extra.iter().map(|(name, _)| name.clone()).collect()
}
