//! Finding the separator and the header of a CSV file.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;

use chorus_core::{Error, Result};

use super::{Layout, Row, same_heading, tidy};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for in this many rows.
const OPENING_ROWS: usize = 50;

pub(super) fn parse(text: &str, expected: &[&str]) -> Result<(Vec<String>, Vec<Row>, Layout)> {
    let best = SEPARATORS
        .into_iter()
        .rev()
        .filter_map(|separator| Header::find(text, separator, expected))
        .max_by_key(Header::plausibility);
    let header = best.ok_or_else(|| {
        Error::input("the table is empty").help("it needs a header that names its columns")
    })?;
    let text = &*without_spaces_before_quotes(text, header.separator);
    let body = |quoting| {
        rows(text, header.separator, quoting)
            .skip_while(|row| row.line <= header.row.line)
            .collect::<Vec<_>>()
    };
    let mut remarks: Vec<Row> = rows(text, header.separator, true)
        .take_while(|row| row.line < header.row.line)
        .filter(|row| !row.names_the_separator())
        .collect();
    let (headings, mut rows) = (&header.row.cells, body(true));
    if let Some(row) = rows.iter().find(|row| header.has_rows_inside_a_cell(row)) {
        if header.separator != b'\t' {
            return Err(Error::input(format!(
                "a quotation mark on line {} is never closed",
                row.line
            ))
            .help("close it, or remove it"));
        }
        // Programs that write tabs, Raven among them, do not quote.
        rows = body(false);
    }
    let rows_given = remarks.len() + rows.len();
    remarks.extend(take_comments(&mut rows, &header, text));
    let repeated = rows.extract_if(.., |row| header.is_repeated_by(row));
    let repeated_headers = repeated.map(|row| row.line).collect();
    if header.has_unnamed_row_numbers(text, &rows) {
        rows.iter_mut().for_each(|row| _ = row.cells.remove(0));
    }
    let widest = rows.iter().map(|row| row.cells.len()).max().unwrap_or_default();
    let columns_without_heading = widest.saturating_sub(headings.len());
    for row in &mut rows {
        // An extra cell usually means an unquoted separator inside a cell, which shifts the later
        // columns. Cells do not hold tabs, so extra cells in a tab-separated file are harmless.
        if row.cells.len() > header.width && header.separator != b'\t' {
            let cause = format!(
                "line {} has {} cells, but the header on line {} has {}",
                row.line,
                row.cells.len(),
                header.row.line,
                headings.len()
            );
            return Err(Error::input(cause).help(format!(
                "put a cell that holds `{}` in double quotes, or add the missing heading",
                char::from(header.separator)
            )));
        }
        row.cells.resize(headings.len(), String::new());
    }
    let header_line = header.row.line;
    let layout =
        Layout { header_line, remarks, repeated_headers, rows_given, columns_without_heading };
    Ok((header.row.cells, rows, layout))
}

/// Removes the rows that start with `# ` and do not look like data. A comment may hold the separator,
/// and is then known by having too many cells, or no number where every other row has one.
fn take_comments(rows: &mut Vec<Row>, header: &Header, text: &str) -> Vec<Row> {
    let is_marked = |row: &Row| row.cells[0].starts_with("# ");
    if header.row.cells.len() < 2 || !rows.iter().any(is_marked) {
        return Vec::new();
    }
    let has_number = |row: &Row, column: usize| {
        let cell = row.cells.get(column);
        cell.is_some_and(|cell| cell.replace(',', ".").parse::<f64>().is_ok())
    };
    let data = || rows.iter().filter(|row| !is_marked(row) && !header.is_repeated_by(row));
    let is_numeric =
        |column: &usize| data().next().is_some() && data().all(|row| has_number(row, *column));
    let numeric = Vec::from_iter((1..header.width).filter(is_numeric));
    let is_comment = |row: &mut Row| {
        let lacks_numbers =
            !numeric.is_empty() && !numeric.iter().any(|column| has_number(row, *column));
        is_marked(row) && (row.cells.len() == 1 || row.cells.len() > header.width || lacks_numbers)
    };
    let lines = Vec::from_iter(text.lines());
    rows.extract_if(.., is_comment).map(|row| row.into_comment(&lines)).collect()
}

/// The cells of one line of a file that may have no header, without the empty ones at its end.
pub fn split_line(line: &str, separator: u8) -> Vec<String> {
    let mut cells: Vec<&str> = line.split(char::from(separator)).collect();
    // Programs that write tabs do not quote, so `"chip" call` is a cell as it stands.
    let is_quoted = |cell: &&str| cell.len() > 1 && cell.starts_with('"') && cell.ends_with('"');
    let has_quoting =
        if separator == b'\t' { cells.iter().any(is_quoted) } else { line.contains('"') };
    if has_quoting {
        return rows(line, separator, true).next().map(|row| row.cells).unwrap_or_default();
    }
    cells.truncate(
        cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1),
    );
    cells.into_iter().map(tidy).collect()
}

/// In `a, "b,c"`, as AudioSet writes its rows, the space hides the quotes from the CSV reader.
fn without_spaces_before_quotes(text: &str, separator: u8) -> Cow<'_, str> {
    if separator == b'\t' || !text.contains(" \"") {
        return text.into();
    }
    let ends = [char::from(separator), '\n'];
    let (mut tidied, mut rest) = (String::with_capacity(text.len()), text);
    while !rest.is_empty() {
        let bare = rest.trim_start_matches(' ');
        let is_whole_cell = |&length: &usize| {
            let after = bare[length..].trim_start_matches(' ');
            after.is_empty() || after.starts_with(ends)
        };
        let quoted = quoted_length(bare).filter(is_whole_cell);
        rest = if quoted.is_some() { bare } else { rest };
        let start = quoted.unwrap_or(0);
        let (cell, after) =
            rest.split_at(rest[start..].find(ends).map_or(rest.len(), |end| start + end + 1));
        tidied += cell;
        rest = after;
    }
    tidied.into()
}

/// The length, with its quotes, of the quoted text that `text` starts with.
fn quoted_length(text: &str) -> Option<usize> {
    let mut length = 0;
    // A doubled quote closes one stretch and opens the next.
    while let Some(inside) = text[length..].strip_prefix('"') {
        length += inside.find('"')? + 2;
    }
    (length > 0).then_some(length)
}

impl Row {
    /// The row as one cell. Where separators had split it, it is taken from the file's `lines`.
    pub fn into_comment(mut self, lines: &[&str]) -> Self {
        self.cells.retain(|cell| !cell.is_empty());
        let line = lines.get(self.line.wrapping_sub(1)).map(|line| tidy(line));
        let comment = match line {
            Some(line) if self.cells.len() > 1 && line.starts_with('#') => {
                line.trim_end_matches(SEPARATORS.map(char::from)).to_owned()
            }
            _ => self.cells.join(", "),
        };
        Self { line: self.line, cells: vec![comment] }
    }

    /// Excel's `sep=;`.
    fn names_the_separator(&self) -> bool {
        self.cells[0].starts_with("sep=")
    }
}

/// The likeliest header under one separator.
struct Header {
    separator: u8,
    row: Row,
    /// The number of its cells, including empty ones at the end.
    width: usize,
    expected_headings: usize,
    /// How many of the opening rows have the same width.
    rows_of_same_width: usize,
}

impl Header {
    fn find(text: &str, separator: u8, expected: &[&str]) -> Option<Self> {
        let opening: Vec<(Row, usize)> = rows_with_widths(text, separator, true)
            .filter(|(row, _)| !row.names_the_separator())
            .take(OPENING_ROWS)
            .collect();
        let filled = |row: &Row| row.cells.iter().filter(|cell| !cell.is_empty()).count();
        let mut counts: Vec<usize> = opening.iter().map(|(row, _)| filled(row)).collect();
        counts.sort_unstable();
        let usual = *counts.get(counts.len() / 2)?;
        let headers = opening.iter().map(|(row, width)| {
            let mut row = row.clone();
            // NumPy writes its header as a comment.
            if let Some(bare) = row.cells[0]
                .strip_prefix('#')
                .map(tidy)
                .filter(|bare| expected.iter().any(|name| same_heading(bare, name)))
            {
                row.cells[0] = bare;
            }
            let expected_headings = expected
                .iter()
                .filter(|name| row.cells.iter().any(|cell| same_heading(cell, name)))
                .count();
            Self {
                separator,
                row,
                width: *width,
                expected_headings,
                rows_of_same_width: opening.iter().filter(|other| other.1 == *width).count(),
            }
        });
        // A header may leave one cell empty, above the row numbers.
        let is_wide = |row: &Row| filled(row) + usize::from(row.cells[0].is_empty()) >= usual;
        headers.max_by_key(|header| {
            (header.expected_headings, is_wide(&header.row), Reverse(header.row.line))
        })
    }

    fn plausibility(&self) -> impl Ord + use<> {
        (self.expected_headings, self.width > 1, self.rows_of_same_width, self.width)
    }

    /// Detects R's `write.table`, which adds a first column of row numbers without a heading. As
    /// further evidence, the headings must be quoted or the next column must number the rows too.
    fn has_unnamed_row_numbers(&self, text: &str, rows: &[Row]) -> bool {
        let is_numbering = |column: usize| {
            let numbers: HashSet<u64> =
                rows.iter().filter_map(|row| row.cells[column].parse().ok()).collect();
            numbers.len() == rows.len()
        };
        // In a Raven table, a second column of channels is no numbering, even if each differs.
        let has_channels =
            self.row.cells.get(1).is_some_and(|heading| same_heading(heading, "Channel"));
        let is_quoted =
            text.lines().nth(self.row.line - 1).is_some_and(|line| line.starts_with('"'));
        rows.iter().all(|row| row.cells.len() == self.width + 1)
            && is_numbering(0)
            && (is_quoted || (is_numbering(1) && !has_channels))
    }

    /// The header comes again where several files were concatenated.
    fn is_repeated_by(&self, row: &Row) -> bool {
        self.row.cells.len() > 1 && row.cells == self.row.cells
    }

    /// Detects an unclosed quotation mark, which makes the following rows part of one cell.
    fn has_rows_inside_a_cell(&self, row: &Row) -> bool {
        let looks_like_a_row = |line: &str| {
            line.bytes().filter(|&byte| byte == self.separator).count()
                >= (self.row.cells.len() - 1).max(1)
        };
        row.cells
            .iter()
            .any(|cell| cell.contains('\n') && cell.lines().skip(1).any(looks_like_a_row))
    }
}

fn rows(text: &str, separator: u8, quoting: bool) -> impl Iterator<Item = Row> {
    rows_with_widths(text, separator, quoting).map(|(row, _)| row)
}

/// Each row that is not blank, without its trailing empty cells, and its width before their removal.
fn rows_with_widths(
    text: &str,
    separator: u8,
    quoting: bool,
) -> impl Iterator<Item = (Row, usize)> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .quoting(quoting)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Flexible reading of valid UTF-8 from memory has no way to fail.
    reader.into_records().flatten().filter_map(|record| {
        let position = record.position()?;
        let blank_lines = text.as_bytes()[position.byte() as usize..]
            .iter()
            .take_while(|&&byte| byte == b'\n')
            .count();
        let mut cells: Vec<String> = record.iter().map(cell_text).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        Some((Row { line: position.line() as usize + blank_lines, cells }, record.len()))
    })
}

fn cell_text(raw: &str) -> String {
    let unquoted = match raw.as_bytes() {
        // In `a, "b"` the space hides the quotes from the CSV reader.
        [b' ', ..] => raw.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')),
        // `="007"` is how exporters stop a spreadsheet from retyping text.
        [b'=', b'"', ..] => raw[2..].strip_suffix('"').filter(|inner| !inner.contains('"')),
        _ => None,
    };
    tidy(unquoted.unwrap_or(raw))
}
