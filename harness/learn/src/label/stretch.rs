//! A stretch of a recording, and its cells in a table.

use std::cmp::Ordering;

use chorus_core::{Error, Result, Span, collect_all};
use chorus_table::spreadsheet::guard;
use chorus_table::{Row, Table, tidy};
use serde::{Deserialize, Serialize};

use super::recordings::Recordings;

/// A stretch of a recording.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// Under the audio folder, with forward slashes and in NFC.
    pub file: String,
    /// As an editor shows it, even where the file is time-expanded.
    pub span: Span,
}

impl Stretch {
    /// Each row's stretch, from the columns `file`, `start` and `end`. A name that is none of the
    /// `recordings` stays as it was written.
    pub(super) fn of_rows(table: &Table, recordings: &Recordings) -> Result<Vec<Self>> {
        let file = table.column("file")?;
        let (starts, ends) =
            (table.numbers(table.column("start")?)?, table.numbers(table.column("end")?)?);
        let stretch = |((row, start), end): ((&Row, _), _)| match (start, end) {
            (Some(start), Some(end)) if 0.0 <= start && start < end => {
                let cell = &row.cells[file];
                let file = recordings.find(cell).unwrap_or(cell.trim_start_matches("./"));
                Ok(Self { file: file.to_owned(), span: Span { start, end } })
            }
            _ => Err(Error::input(format!(
                "{}: `start` and `end` are not a stretch of time",
                table.place(row)
            ))
            .help("give both in seconds, the start first")),
        };
        collect_all(table.rows.iter().zip(starts).zip(ends).map(stretch))
    }

    /// The cells `file`, `start` and `end`. `./` keeps a name from being trimmed, or from being
    /// taken for a formula or a comment.
    pub(super) fn cells(&self) -> [String; 3] {
        let file = &self.file;
        let is_plain = guard(file) == *file && tidy(file) == *file && !file.starts_with('#');
        let seconds = |seconds: f64| ((seconds * 1e6).round() / 1e6).to_string();
        [
            format!("{}{file}", if is_plain { "" } else { "./" }),
            seconds(self.span.start),
            seconds(self.span.end),
        ]
    }

    /// By file, and then by time.
    pub(super) fn order(&self, other: &Self) -> Ordering {
        let by_time = self.span.start.total_cmp(&other.span.start);
        self.file.cmp(&other.file).then(by_time).then(self.span.end.total_cmp(&other.span.end))
    }

    /// Whether both are the same stretch, but for the [`rounding`] of their times.
    pub(super) fn matches(&self, other: &Self) -> bool {
        let near = rounding(self.span);
        self.file == other.file
            && (self.span.start - other.span.start).abs() < near
            && (self.span.end - other.span.end).abs() < near
    }
}

/// How far the times of `span` may have moved: a spreadsheet may round them to a hundredth of a second.
pub(super) fn rounding(span: Span) -> f64 {
    0.0051f64.min(span.seconds() / 10.0)
}
