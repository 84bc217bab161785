//! From a table's rows to a score for each class in each window.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chorus_core::{Activation, Error, Matrix, MatrixOf, Result, Score, Task};
use chorus_ensemble::ClassNames;

use super::Reading;
use super::layout::{Answers, ClassColumn, List, Segment};
use super::spelling::class_letters;
use super::sums::{self, Sums};
use crate::card::Emits;
use crate::model::rename_classes;

const ONE_SYSTEM: &str = "if the table holds several systems or conditions, choose one with `rows = { system = \"NAME\" }` in a card";

pub(super) enum Values {
    Logits(Matrix),
    Probabilities(MatrixOf<Score>),
}

/// Scores by window, in the file's order.
pub(super) struct Scores {
    pub classes: Vec<String>,
    /// What each row of `values` scores.
    pub segments: Vec<Segment>,
    pub values: Values,
    pub activation: Activation,
    /// Whether `activation` is sigmoid only for want of a sign that it is softmax.
    pub may_be_softmax: bool,
    /// For each of the table's rows, its segment, and its class if it names just one.
    pub table_rows: Vec<(usize, Option<usize>)>,
    /// Whether a class or a window that the file does not list has a score of zero.
    pub is_list: bool,
    /// Whether each clip or window has one row, under a heading that the truth is also given.
    pub may_be_the_truth: bool,
}

impl Scores {
    pub fn new(segments: Vec<Segment>, answers: Answers, reading: &Reading<'_>) -> Result<Self> {
        match answers {
            Answers::Columns(columns) => Self::from_columns(segments, columns, reading),
            Answers::List(list) => Self::from_list(&segments, &list, reading),
        }
    }

    /// The classes that a list names in a segment, with a score above zero.
    pub fn named(&self, segment: usize) -> impl Iterator<Item = usize> {
        let scores = match &self.values {
            Values::Probabilities(all) if self.is_list => all.row(segment),
            _ => &[],
        };
        (0..scores.len()).filter(|class| scores[*class] > Score::ZERO)
    }

    fn from_columns(
        segments: Vec<Segment>,
        columns: Vec<ClassColumn>,
        reading: &Reading<'_>,
    ) -> Result<Self> {
        let mut seen = HashSet::new();
        if let Some((name, _)) = segments.iter().find(|segment| !seen.insert(segment_key(segment)))
        {
            return Err(Error::input(format!("there is a second row for the same part of {name}"))
                .help(format!("give each row its `start_s` and `end_s`; {ONE_SYSTEM}")));
        }
        let (mut classes, columns): (Vec<String>, Vec<Vec<_>>) = columns.into_iter().unzip();
        rename_classes(&mut classes, &reading.card.label_map)?;
        if let Some((other, class)) = second_spellings(&classes, reading).pop_first() {
            return Err(Error::input(format!("`{class}` has a second column, `{other}`"))
                .help("keep one column for each class"));
        }
        let cells = || {
            let by_class = columns.iter().enumerate();
            by_class.flat_map(|(class, scores)| {
                scores.iter().enumerate().map(move |(row, score)| ((row, class), *score))
            })
        };
        let (rows, width) = (segments.len(), classes.len());
        let numbers = matrix(rows, width, cells().map(|(at, (number, _))| (at, number)));
        let sums = row_sums(&numbers, |number| number, reading);
        let compete = sums == Sums::One;
        let (activation, holds_logits) = activation_and_kind(reading, numbers.values(), compete)?;
        let values = if holds_logits {
            Values::Logits(numbers)
        } else {
            Values::Probabilities(matrix(rows, width, cells().map(|(at, (_, score))| (at, score))))
        };
        Ok(Self {
            classes,
            table_rows: (0..segments.len()).map(|row| (row, None)).collect(),
            segments,
            values,
            activation,
            may_be_softmax: reading.card.activation.is_none() && sums == Sums::NoneHigher,
            is_list: false,
            may_be_the_truth: false,
        })
    }

    /// Rows that share a window become one, in which the classes that they do not name are zero.
    fn from_list(rows: &[Segment], list: &List, reading: &Reading<'_>) -> Result<Self> {
        if reading.card.emits == Some(Emits::Logits) {
            return Err(Error::input("a list of detections cannot hold logits")
                .help("remove `emits`, or save a column for each class"));
        }
        let named: BTreeSet<&str> =
            list.detections.iter().flatten().map(|(label, _)| label.as_str()).collect();
        let (classes, class_of) = classes_of_list(&named, reading)?;
        let (mut segments, mut table_rows) = (Vec::new(), Vec::new());
        let (mut indices, mut as_written) = (HashMap::new(), HashMap::new());
        let mut cells: HashMap<(usize, usize), Score> = HashMap::new();
        for (segment, detections) in rows.iter().zip(&list.detections) {
            let row = *indices.entry(segment_key(segment)).or_insert_with(|| {
                segments.push(segment.clone());
                segments.len() - 1
            });
            for (label, score) in detections {
                if *as_written.entry((row, label)).or_insert(*score) != *score {
                    let cause =
                        format!("`{label}` has two scores in the same part of {}", segment.0);
                    return Err(Error::input(cause)
                        .help(format!("give each row its `start_s` and `end_s`; {ONE_SYSTEM}")));
                }
                let cell = cells.entry((row, class_of[label.as_str()])).or_default();
                *cell = Score::max(*cell, *score);
            }
            let only = if let [(label, _)] = &detections[..] { Some(label) } else { None };
            table_rows.push((row, only.map(|label| class_of[label.as_str()])));
        }

        let is_one_label_a_row = segments.len() == rows.len();
        let is_timed = segments[0].1.is_some();
        let is_multilabel = reading.dataset.is_some_and(|(task, _)| task == Task::Multilabel);
        let chooses_of_two = classes.len() == 2
            && match reading.card.activation {
                Some(activation) => activation == Activation::Softmax,
                None => {
                    !is_multilabel
                        && (reading.labels.is_some() || reading.dataset_classes().len() <= 2)
                }
            };
        if list.has_scores && is_one_label_a_row && !is_timed && chooses_of_two {
            cells = complete_pairs(&cells)?;
        }
        let values =
            matrix(segments.len(), classes.len(), cells.iter().map(|(at, score)| (*at, *score)));
        // Detections that are all certain sum to 1 too, though their classes do not compete.
        let may_compete = list.has_scores && !(is_multilabel && is_one_label_a_row);
        let sums = row_sums(&values, Score::to_f32, reading);
        let compete = may_compete && sums == Sums::One;
        let (activation, _) = activation_and_kind(reading, &[], compete)?;
        // A detector grades its detections, but of two classes the score may be that of one, beside the truth.
        let mut scores = cells.values();
        let is_graded = scores.next().is_some_and(|first| scores.any(|score| score != first));
        let is_of_two = !is_multilabel && reading.dataset_classes().len() <= 2;
        let is_detectors = is_timed && is_graded && !is_of_two;
        Ok(Self {
            may_be_softmax: reading.card.activation.is_none()
                && !compete
                && sums != Sums::SomeHigher,
            classes,
            segments,
            values: Values::Probabilities(values),
            activation,
            table_rows,
            is_list: true,
            may_be_the_truth: is_one_label_a_row && list.may_be_the_truth && !is_detectors,
        })
    }
}

/// A segment in a form that can be hashed.
fn segment_key((file, window): &Segment) -> (&str, Option<[u64; 2]>) {
    (file, window.map(|span| [span.start.to_bits(), span.end.to_bits()]))
}

fn matrix<T: Copy + Default>(
    rows: usize,
    classes: usize,
    cells: impl Iterator<Item = ((usize, usize), T)>,
) -> MatrixOf<T> {
    let mut values = MatrixOf::zeros(rows, classes);
    cells.for_each(|((row, class), score)| values.row_mut(row)[class] = score);
    values
}

fn row_sums<T: Copy + Default>(
    values: &MatrixOf<T>,
    number: fn(T) -> f32,
    reading: &Reading<'_>,
) -> Sums {
    if values.column_count() < 2 {
        return Sums::NoneHigher;
    }
    let numbers = values.values().iter().map(|value| number(*value));
    let tolerance = sums::tolerance(numbers, values.column_count(), reading);
    let sum = |row: &[T]| row.iter().map(|value| f64::from(number(*value))).sum::<f64>();
    Sums::of(values.rows().map(sum).collect::<Vec<_>>().into_iter(), tolerance)
}

/// Where `labels` spell one of the dataset's classes in several ways, each wrong one with that class.
fn second_spellings(labels: &[String], reading: &Reading<'_>) -> BTreeMap<String, String> {
    fn by_letters(names: &[String]) -> HashMap<String, BTreeSet<&String>> {
        let mut spellings: HashMap<_, BTreeSet<_>> = HashMap::new();
        names
            .iter()
            .for_each(|name| _ = spellings.entry(class_letters(name)).or_default().insert(name));
        spellings
    }
    // The classes in a card's label file are distinct, as are a dataset's `A` and `a`.
    let labels = if reading.labels.is_some() { &[] } else { labels };
    let classes = by_letters(reading.dataset_classes());
    let mut respelt = BTreeMap::new();
    for (letters, spellings) in by_letters(labels).into_iter().filter(|(_, all)| all.len() > 1) {
        if let Some(&class) =
            classes.get(&letters).filter(|all| all.len() == 1).and_then(BTreeSet::first)
        {
            let wrong = spellings.into_iter().filter(|spelling| *spelling != class);
            respelt.extend(wrong.map(|spelling| (spelling.clone(), class.clone())));
        }
    }
    respelt
}

/// A list's classes, and the place among them of each label that it names.
fn classes_of_list<'a>(
    named: &BTreeSet<&'a str>,
    reading: &Reading<'_>,
) -> Result<(Vec<String>, HashMap<&'a str, usize>)> {
    let label_map = &reading.card.label_map;
    if let Some(labels) = reading.labels {
        let mut classes = labels.to_vec();
        rename_classes(&mut classes, label_map)?;
        let places = places_among_labels(named, labels, reading.card.first_index)?;
        return Ok((classes, named.iter().copied().zip(places).collect()));
    }
    if named.is_empty() {
        return match reading.dataset_classes() {
            [] => Err(Error::input("no row names a class")
                .help("list the classes with `labels` in a card")),
            classes => Ok((classes.to_vec(), HashMap::new())),
        };
    }
    let renamed = |map: &BTreeMap<String, String>, label: &str| {
        map.get(label).map_or(label, String::as_str).to_owned()
    };
    // A list need not name every class that the map does.
    let mut mapped: Vec<String> = named.iter().map(|label| (*label).to_owned()).collect();
    let labels = mapped.clone();
    let index = ClassNames::new(&labels);
    for (label, name) in label_map.iter() {
        index.find_all(label).into_iter().for_each(|place| mapped[place].clone_from(name));
    }
    let respelt = second_spellings(&mapped, reading);
    let (mut classes, mut places, mut class_of) = (Vec::new(), HashMap::new(), HashMap::new());
    for (label, mapped) in named.iter().zip(&mapped) {
        let place = *places.entry(renamed(&respelt, mapped)).or_insert_with_key(|class| {
            classes.push(class.clone());
            classes.len() - 1
        });
        class_of.insert(*label, place);
    }
    Ok((classes, class_of))
}

/// The place in the card's label file of each label that a list names, by name or by number.
fn places_among_labels(
    named: &BTreeSet<&str>,
    labels: &[String],
    first_index: Option<usize>,
) -> Result<Vec<usize>> {
    let unlisted = |label: &str| {
        Error::input(format!("`{label}` is not in the card's label file")).help("add it there")
    };
    let places: HashMap<&str, usize> = labels.iter().map(String::as_str).zip(0..).collect();
    let by_name =
        named.iter().map(|label| places.get(label).copied().ok_or_else(|| unlisted(label)));
    let by_name: Result<Vec<usize>> = by_name.collect();
    // pandas writes a column of integers with a gap as `3.0`.
    let index = |label: &&str| label.strip_suffix(".0").unwrap_or(label).parse::<usize>().ok();
    let indices: Option<Vec<usize>> = named.iter().map(index).collect();
    let Some(indices) = indices.filter(|_| by_name.is_err() || first_index.is_some()) else {
        return by_name;
    };
    let first = match (first_index, indices.contains(&0), indices.contains(&labels.len())) {
        (Some(first), ..) => first,
        (None, true, _) => 0,
        (None, false, true) => 1,
        (None, false, false) => {
            return Err(Error::input("the classes' numbers may count from 0 or from 1")
                .help("say which with `first_index` in the card"));
        }
    };
    let place = |index: usize| {
        let place = index.checked_sub(first).filter(|place| *place < labels.len());
        place.ok_or_else(|| unlisted(&index.to_string()))
    };
    indices.into_iter().map(place).collect()
}

/// With two classes, gives the one that a row does not name the remaining probability.
fn complete_pairs(
    cells: &HashMap<(usize, usize), Score>,
) -> Result<HashMap<(usize, usize), Score>> {
    if let Some(lowest) = cells
        .values()
        .map(|score| score.to_f32())
        .min_by(f32::total_cmp)
        .filter(|score| *score < 0.5)
    {
        let cause = format!(
            "the score {lowest} could be the score of each row's own label, or of one fixed class"
        );
        return Err(Error::input(cause)
            .help("name the score's column after the class whose probability it is"));
    }
    let pair = |(&(row, class), &score): (&(usize, usize), &Score)| {
        [((row, class), score), ((row, 1 - class), score.complement())]
    };
    Ok(cells.iter().flat_map(pair).collect())
}

/// The activation, and whether the scores are logits. The whole table decides, never one row.
fn activation_and_kind(
    reading: &Reading<'_>,
    numbers: &[f32],
    classes_compete: bool,
) -> Result<(Activation, bool)> {
    let outside = numbers.iter().find(|value| !(0.0..=1.0).contains(*value));
    if numbers.iter().any(|value| value.is_infinite()) {
        return Err(Error::input("a score is too large to be a logit")
            .help("if a column is not a class, list it under `ignore` in a card"));
    }
    match (outside, reading.card.emits, reading.card.activation) {
        (Some(value), Some(Emits::Probabilities), _) => {
            Err(Error::input(format!("the score {value} is not a probability"))
                .help("set `emits = \"logits\"` in the card"))
        }
        (Some(_), _, Some(activation)) | (None, Some(Emits::Logits), Some(activation)) => {
            Ok((activation, true))
        }
        (Some(_), _, None) | (None, Some(Emits::Logits), None) => {
            let error = Error::input(
                "the scores are logits, and nothing says which activation follows them",
            );
            Err(error.help("name a card with `predictions = \"this file\"` and `activation = \"softmax\"` or \"sigmoid\"; if a column is not a class, list it under `ignore`"))
        }
        (None, _, Some(activation)) => Ok((activation, false)),
        (None, _, None) if classes_compete => Ok((Activation::Softmax, false)),
        (None, _, None) => Ok((Activation::Sigmoid, false)),
    }
}
