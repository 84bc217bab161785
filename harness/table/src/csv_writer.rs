//! How Chorus spells text and numbers in CSV.

use std::io::{self, Write};
use std::ops::Range;

use chorus_core::Score;

use crate::spreadsheet::guard;
use crate::{Cells, Columns};

/// One cell of a row.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Value<'a> {
    Empty,
    Text(&'a str),
    Flag(bool),
    Number(f64),
    Score(f32),
    Probability(Score),
    Count(u64),
}

/// Writes a table as it is made. Text is [guarded](guard), a number has the fewest digits that give
/// it back, and NaN is an empty cell.
pub struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    pub fn new(sink: W) -> Self {
        Self(csv::Writer::from_writer(sink))
    }

    pub fn header<'a>(&mut self, headings: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
        headings.into_iter().try_for_each(|heading| self.cell(Value::Text(heading)))?;
        self.end_row()
    }

    /// Writes the rows of `columns`, without their headings.
    pub fn append(&mut self, columns: &Columns<'_>) -> io::Result<()> {
        self.append_rows(columns, 0..columns.first().map_or(0, |(_, cells)| cells.len()))
    }

    /// As [`append`](Self::append), for only these `rows`.
    pub fn append_rows(&mut self, columns: &Columns<'_>, rows: Range<usize>) -> io::Result<()> {
        for row in rows {
            for (_, cells) in columns {
                self.cell(match cells {
                    Cells::Text(cells) => Value::Text(&cells[row]),
                    Cells::Numbers(cells) => Value::Number(cells[row]),
                    Cells::Scores(cells) => Value::Score(cells[row]),
                    Cells::Probabilities(cells) => Value::Probability(cells[row]),
                    Cells::Counts(cells) => Value::Count(cells[row].into()),
                })?;
            }
            self.end_row()?;
        }
        Ok(())
    }

    /// Flushes the rows, and gives the sink back.
    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner().map_err(csv::IntoInnerError::into_error)
    }

    #[inline]
    pub(crate) fn cell(&mut self, value: Value<'_>) -> io::Result<()> {
        let mut digits = ryu::Buffer::new();
        Ok(match value {
            Value::Text(text) => self.0.write_field(&*guard(text)),
            Value::Flag(flag) => self.0.write_field(if flag { "true" } else { "false" }),
            Value::Count(count) => self.0.write_field(itoa::Buffer::new().format(count)),
            Value::Score(score) if !score.is_nan() => self.0.write_field(digits.format(score)),
            Value::Probability(score) => match score.to_f32() {
                low @ 1e-37..0.5 => self.0.write_field(digits.format(low)),
                _ if score == Score::ZERO => self.0.write_field("0.0"),
                _ => self.0.write_field(score.to_string()),
            },
            Value::Number(number) if !number.is_nan() => {
                let digits = digits.format(number);
                self.0.write_field(digits.strip_suffix(".0").unwrap_or(digits))
            }
            Value::Empty | Value::Score(_) | Value::Number(_) => self.0.write_field(""),
        }?)
    }

    pub(crate) fn end_row(&mut self) -> io::Result<()> {
        Ok(self.0.write_record(None::<&[u8]>)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_numbers_are_short() {
        let columns = vec![
            ("=name".to_owned(), Cells::text(["007", "=1+1", "a,\"b\""])),
            ("start_s".to_owned(), Cells::Numbers(vec![30.0, 0.00001, f64::NAN])),
            ("score".to_owned(), Cells::Scores(vec![0.1, f32::NAN, 1.0])),
        ];
        let mut writer = CsvWriter::new(Vec::new());
        writer.header(columns.iter().map(|(heading, _)| heading.as_str())).unwrap();
        writer.append(&columns).unwrap();
        assert_eq!(
            String::from_utf8(writer.finish().unwrap()).unwrap(),
            "'=name,start_s,score\n007,30,0.1\n'=1+1,0.00001,\n\"a,\"\"b\"\"\",,1.0\n"
        );
    }
}
