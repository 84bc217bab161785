//! Numbers and times in cells, with either decimal mark.

use chorus_core::{Error, Result};

use super::{Row, Table};

impl Table {
    /// A column's numbers, one for each row; `None` for an empty cell or `NA`. `1:02:03.5` is read as
    /// seconds. Whether `1,234` has a decimal comma is learnt from the table's other numbers.
    pub fn numbers(&self, column: usize) -> Result<Vec<Option<f64>>> {
        let in_column = marks_in(self.rows.iter().map(|row| &row.cells[column]));
        let marks = if in_column.is_empty()
            && self.rows.iter().any(|row| is_ambiguous(&row.cells[column]))
        {
            marks_in(self.rows.iter().flat_map(|row| &row.cells))
        } else {
            in_column
        };
        let number = |row: &Row| match row.cells[column].as_str() {
            cell if ["", "NA", "N/A", "#N/A", "NaN", "null", "None"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(cell)) =>
            {
                Ok(None)
            }
            cell => parse(cell, &marks).map(Some).map_err(|error| {
                error.context(format!("{}: column `{}`", self.place(row), self.headings[column]))
            }),
        };
        self.rows.iter().map(number).collect()
    }
}

/// The decimal marks found in cells that have only one reading.
fn marks_in<'a>(cells: impl Iterator<Item = &'a String>) -> Vec<char> {
    let mut marks = Vec::new();
    for mark in cells.filter_map(|cell| {
        decimal_mark(cell).filter(|&mark| !is_ambiguous(cell) && plain(cell, mark).is_some())
    }) {
        if !marks.contains(&mark) {
            marks.push(mark);
        }
    }
    marks
}

fn other_mark(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

/// The cell's last point or comma. If that is repeated it separates thousands, and the decimal mark
/// is the other one.
fn decimal_mark(cell: &str) -> Option<char> {
    let last = cell.chars().rfind(|c| matches!(c, '.' | ','))?;
    Some(if cell.matches(last).count() > 1 { other_mark(last) } else { last })
}

/// Whether the cell's one mark could mean either decimals or thousands, as in `1,234`.
fn is_ambiguous(cell: &str) -> bool {
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let parts = cell.trim_start_matches(['-', '+']).split_once(['.', ',']);
    parts.is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && digits(whole)
            && digits(rest)
    })
}

fn parse(cell: &str, marks: &[char]) -> Result<f64> {
    let mark = match (decimal_mark(cell), marks) {
        (_, &[only]) if is_ambiguous(cell) => only,
        (Some(','), _) if is_ambiguous(cell) => {
            return Err(Error::input(format!(
                "the comma in `{cell}` may mark decimals or thousands"
            ))
            .help("write the numbers with a decimal point and no other mark"));
        }
        (mark, _) => mark.unwrap_or('.'),
    };
    let value = match cell.split(':').collect::<Vec<_>>()[..] {
        [number] => plain(number, mark),
        ref parts @ ([_, _] | [_, _, _]) => parts.iter().try_fold(0.0, |total, part| {
            Some(total * 60.0 + plain(part, mark).filter(|part| part.is_sign_positive())?)
        }),
        _ => None,
    };
    value.ok_or_else(|| {
        Error::input(format!("`{cell}` is not a number")).help("write a plain number such as 12.5")
    })
}

fn plain(text: &str, mark: char) -> Option<f64> {
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let mut groups = whole.split([other_mark(mark), ' ', '\u{202f}', '\'', '’']);
    let mut number = groups.next()?.replace('−', "-");
    for group in groups {
        number += Some(group).filter(|group| group.len() == 3)?;
    }
    if !fraction.is_empty() {
        number = format!("{number}.{fraction}");
    }
    number.parse().ok().filter(|value: &f64| value.is_finite())
}
