//! Audacity label tracks: start, end and text, separated by tabs.

use std::path::Path;

use chorus_core::files::display_path;
use chorus_core::{Error, Result, Span};
use chorus_table::tidy;

use super::Annotation;

pub(super) fn is_track(opening: &str) -> bool {
    opening
        .lines()
        .find(|line| !line.trim().is_empty())
        .is_none_or(|line| line.contains('\t') && parse_line(line).is_some())
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Vec<Annotation>> {
    // A line that starts with a backslash gives the frequencies of the label above it.
    let lines = (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('\\'));
    let mark = |(line, text): (usize, &str)| match parse_line(text) {
        Some((span, label)) => {
            Ok(Annotation { line, span, label, recording: None, runs_into: None })
        }
        None => Err(Error::input("this is not an Audacity label")
            .context(format!("{}:{line}", display_path(path)))
            .help(
                "each line is a start and an end in seconds, and a text, with tabs between them",
            )),
    };
    lines.map(mark).collect()
}

fn parse_line(line: &str) -> Option<(Span, String)> {
    // Audacity writes the locale's decimal mark, and never separates thousands.
    let seconds = |cell: &str| {
        cell.trim().replace(',', ".").parse().ok().filter(|seconds: &f64| seconds.is_finite())
    };
    let mut cells = line.split('\t');
    let (start, second) = (seconds(cells.next()?)?, cells.next()?);
    Some(match seconds(second) {
        Some(end) => (Span { start, end }, tidy(cells.next().unwrap_or_default())),
        // Early versions wrote a point label with a single time.
        None if cells.all(|cell| cell.trim().is_empty()) => {
            (Span { start, end: start }, tidy(second))
        }
        None => return None,
    })
}
