//! Answers as the columns of a table.

use std::ops::Range;

use chorus_audio::path_text;
use chorus_core::Score;
use chorus_model::UNKNOWN;
use chorus_table::{Cells, Columns, CsvWriter, pack_rows};
use rayon::prelude::*;

use super::{Answer, Format, Prediction, StartTime, Vocabulary};

/// Text is made a piece at a time, as an hour of BirdNET's scores fills 100 MB.
const CELLS_PER_TASK: usize = 1 << 18;

/// A row of the table: a window of an answer, and the class that the row names.
pub(super) struct Line<'a> {
    answer: &'a Answer<'a>,
    window: usize,
    /// `None` where no class is above all others.
    class: Option<usize>,
    score: Score,
}

impl Line<'_> {
    fn scores(&self) -> &[Score] {
        self.answer.scores.row(self.window)
    }
}

impl Prediction {
    /// Whether a row names one class, in place of a column for every class.
    pub(super) fn is_list(&self) -> bool {
        self.top.is_some() || self.threshold.is_some()
    }
}

pub(super) fn lines<'a>(
    answers: &'a [Answer<'a>],
    prediction: &Prediction,
    vocabulary: &Vocabulary<'_>,
) -> Vec<Line<'a>> {
    let unlisted = if prediction.lists_detections() { &vocabulary.background[..] } else { &[] };
    let windows = answers.par_iter().flat_map(|answer| {
        (0..answer.windows.len()).into_par_iter().map(move |window| (answer, window))
    });
    let lines = windows.flat_map_iter(|(answer, window)| {
        let named: Vec<_> = if prediction.is_list() {
            let (classes, scores) =
                (highest(answer, window, prediction, unlisted), answer.scores.row(window));
            classes.into_iter().map(|class| (Some(class), scores[class])).collect()
        } else {
            vec![answer.scores.winner(window)]
        };
        named.into_iter().map(move |(class, score)| Line { answer, window, class, score })
    });
    lines.collect()
}

/// The lines in order, some of one recording's at a time, with its place among the inputs. They are
/// packed for Parquet, and else CSV.
pub(super) fn encoded<'a>(
    lines: &'a [Line<'a>],
    prediction: &'a Prediction,
    vocabulary: &'a Vocabulary<'a>,
) -> impl Iterator<Item = (usize, Vec<u8>)> + 'a {
    let width = if prediction.is_list() { 5 } else { vocabulary.system.classes.len() };
    let rows = CELLS_PER_TASK.div_ceil(width);
    let encode = if prediction.format == Format::Parquet { pack_rows } else { csv_rows };
    let by_recording = move |lines: &[Line<'_>]| {
        let (columns, mut end) = (columns(lines, prediction, vocabulary), 0);
        let encode_own = |own: &[Line<'_>]| {
            end += own.len();
            (own[0].answer.index, encode(&columns, end - own.len()..end))
        };
        Vec::from_iter(lines.chunk_by(|a, b| a.answer.index == b.answer.index).map(encode_own))
    };
    let at_once = lines.chunks(4 * rayon::current_num_threads() * rows);
    at_once.flat_map(move |lines| {
        lines.par_chunks(rows).flat_map_iter(by_recording).collect::<Vec<_>>()
    })
}

fn csv_rows(columns: &Columns<'_>, rows: Range<usize>) -> Vec<u8> {
    let mut writer = CsvWriter::new(Vec::new());
    writer
        .append_rows(columns, rows)
        .and_then(|()| writer.finish())
        .expect("memory takes every write")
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
    let score = |name: &str, cell: &dyn Fn(&Line<'_>) -> Score| {
        (name.to_owned(), Cells::Probabilities(lines.iter().map(cell).collect()))
    };
    let (system, span) = (vocabulary.system, |line: &Line<'_>| line.answer.windows[line.window]);

    let mut columns = Vec::new();
    if prediction.format == Format::Birdclef {
        let stem = |line: &Line<'_>| {
            path_text(line.answer.input.path.file_stem().unwrap_or_default().as_ref())
        };
        columns.push(text("row_id", &|line| {
            format!("{}_{}", stem(line), microseconds(span(line).end))
        }));
    } else {
        let prefix = if is_list { "" } else { "top_" };
        columns.push(text("file", &|line| path_text(&line.answer.input.path)));
        columns.push(time("start_s", &|line| span(line).start));
        columns.push(time("end_s", &|line| span(line).end));
        if prediction.datetime.is_some() {
            columns.push(text("datetime", &|line| {
                line.answer.start.map(|start| start.after(span(line).start)).unwrap_or_default()
            }));
            columns.push(time("utc_offset_h", &|line| {
                line.answer.start.and_then(StartTime::utc_offset_hours).unwrap_or(f64::NAN)
            }));
        }
        columns.push(text(&format!("{prefix}label"), &|line| {
            line.class.map(|class| system.classes[class].clone()).unwrap_or_default()
        }));
        columns.push(score(&format!("{prefix}score"), &|line| line.score));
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
        columns.push(text("flags", &|line| line.answer.facts.flags.join("; ")));
    }
    if !is_list {
        columns.extend(vocabulary.class_columns.columns.iter().map(|(name, class)| {
            score(name, &|line| class.map_or(Score::ZERO, |class| line.scores()[class]))
        }));
    }
    columns
}

/// The classes to list for one window, highest first. Those that tie for the last place all are.
fn highest(
    answer: &Answer<'_>,
    window: usize,
    prediction: &Prediction,
    unlisted: &[usize],
) -> Vec<usize> {
    let scores = answer.scores.row(window);
    let mut classes: Vec<usize> = answer.present(window, prediction.threshold, 0.0).collect();
    classes.retain(|class| !unlisted.contains(class));
    let by_score = |a: &usize, b: &usize| scores[*b].cmp(&scores[*a]).then(a.cmp(b));
    if let Some(top) = prediction.top.filter(|&top| top < classes.len()) {
        let last = scores[*classes.select_nth_unstable_by(top - 1, by_score).1];
        classes.retain(|class| scores[*class] >= last);
    }
    classes.sort_unstable_by(by_score);
    classes
}

fn microseconds(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}
