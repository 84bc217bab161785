//! Answers as the columns of a table.

use chorus_model::UNKNOWN;
use chorus_table::{Cells, Columns};
use rayon::prelude::*;

use super::{Answer, Format, Prediction, Vocabulary};

/// A row of the table: a window of an answer, and the class that the row names.
pub(super) struct Line<'a> {
    answer: &'a Answer<'a>,
    window: usize,
    class: usize,
}

impl Line<'_> {
    fn scores(&self) -> &[f32] {
        self.answer.scores.row(self.window)
    }
}

impl Prediction {
    /// Whether a row names one class, in place of a column for every class.
    pub(super) fn is_list(&self) -> bool {
        self.top.is_some() || self.threshold.is_some()
    }
}

pub(super) fn lines<'a>(answers: &'a [Answer<'a>], prediction: &Prediction) -> Vec<Line<'a>> {
    let windows = answers.par_iter().flat_map(|answer| {
        (0..answer.windows.len()).into_par_iter().map(move |window| (answer, window))
    });
    let lines = windows.flat_map_iter(|(answer, window)| {
        let classes = if prediction.is_list() {
            highest(answer.scores.row(window), prediction)
        } else {
            vec![answer.scores.top(window).0]
        };
        classes.into_iter().map(move |class| Line { answer, window, class })
    });
    lines.collect()
}

/// With no lines, the table's layout.
pub(super) fn columns(
    lines: &[Line<'_>],
    prediction: &Prediction,
    vocabulary: &Vocabulary<'_>,
) -> Columns<'static> {
    let is_list = prediction.is_list();
    let text = |name: &str, cell: &dyn Fn(&Line<'_>) -> String| {
        (name.to_owned(), Cells::text(lines.iter().map(cell)))
    };
    let time = |name: &str, cell: &dyn Fn(&Line<'_>) -> f64| {
        (
            name.to_owned(),
            Cells::Numbers(lines.iter().map(|line| microseconds(cell(line))).collect()),
        )
    };
    let score = |name: &str, cell: &dyn Fn(&Line<'_>) -> f32| {
        (name.to_owned(), Cells::Scores(lines.iter().map(cell).collect()))
    };
    let (system, span) = (vocabulary.system, |line: &Line<'_>| line.answer.windows[line.window]);

    let mut columns = Vec::new();
    if prediction.format == Format::Birdclef {
        let stem = |line: &Line<'_>| {
            line.answer.input.path.file_stem().unwrap_or_default().display().to_string()
        };
        columns.push(text("row_id", &|line| {
            format!("{}_{}", stem(line), microseconds(span(line).end))
        }));
    } else {
        let prefix = if is_list { "" } else { "top_" };
        columns.push(text("file", &|line| line.answer.input.path.display().to_string()));
        columns.push(time("start_s", &|line| span(line).start));
        columns.push(time("end_s", &|line| span(line).end));
        columns.push(text(&format!("{prefix}label"), &|line| system.classes[line.class].clone()));
        columns.push(score(&format!("{prefix}score"), &|line| line.scores()[line.class]));
    }
    if let Some((taxonomy, hierarchy, threshold)) = &vocabulary.hierarchy {
        let answers: Vec<_> = lines
            .iter()
            .map(|line| hierarchy.answer(line.scores(), system.activation, *threshold))
            .collect();
        let named = |name: &dyn Fn(&chorus_ensemble::TaxonAnswer<'_>) -> String| {
            Cells::text(
                answers.iter().map(|answer| answer.as_ref().map_or(UNKNOWN.to_owned(), name)),
            )
        };
        columns.push(("answer".to_owned(), named(&|answer| answer.name.to_owned())));
        columns.push((
            "answer_level".to_owned(),
            named(&|answer| taxonomy.levels()[answer.level].clone()),
        ));
        columns.push((
            "answer_score".to_owned(),
            Cells::Scores(
                answers
                    .iter()
                    .map(|answer| answer.map_or(f32::NAN, |answer| answer.probability))
                    .collect(),
            ),
        ));
    }
    if prediction.flags {
        columns.push(text("flags", &|line| line.answer.flags.clone()));
    }
    if !is_list {
        columns.extend(vocabulary.class_columns.columns.iter().map(|(name, class)| {
            score(name, &|line| class.map_or(0.0, |class| line.scores()[class]))
        }));
    }
    columns
}

/// The classes to list for one window, highest first.
fn highest(scores: &[f32], prediction: &Prediction) -> Vec<usize> {
    let mut classes: Vec<usize> = (0..scores.len())
        .filter(|&class| scores[class] >= prediction.threshold.unwrap_or(0.0))
        .collect();
    let by_score = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
    if let Some(top) = prediction.top.filter(|&top| top < classes.len()) {
        classes.select_nth_unstable_by(top, by_score);
        classes.truncate(top);
    }
    classes.sort_unstable_by(by_score);
    classes
}

fn microseconds(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}
