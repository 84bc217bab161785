//! A list of structs as typed columns, from which a data frame is made.

use serde::Serialize;

use super::fields::for_each_field;
use super::rounded;
use crate::csv_writer::Value;

/// One column's cells.
#[derive(Debug, Clone, PartialEq)]
pub enum Series {
    Text(Vec<Option<String>>),
    Flags(Vec<Option<bool>>),
    /// None is missing.
    Counts(Vec<u64>),
    /// NaN where a cell is empty.
    Numbers(Vec<f64>),
}

/// Each column's heading and cells.
pub type Frame = Vec<(String, Series)>;

impl Series {
    /// A column of `length` empty cells, of the type that holds `example`.
    fn empty(example: Value<'_>, length: usize) -> Self {
        match example {
            Value::Text(_) => Self::Text(vec![None; length]),
            Value::Flag(_) => Self::Flags(vec![None; length]),
            Value::Count(_) if length == 0 => Self::Counts(Vec::new()),
            _ => Self::Numbers(vec![f64::NAN; length]),
        }
    }

    fn push(&mut self, value: Value<'_>) {
        match (&mut *self, value) {
            (Self::Text(cells), Value::Text(text)) => {
                cells.push((!text.is_empty()).then(|| text.to_owned()))
            }
            (Self::Text(cells), _) => cells.push(None),
            (Self::Flags(cells), Value::Flag(flag)) => cells.push(Some(flag)),
            (Self::Flags(cells), _) => cells.push(None),
            (Self::Counts(cells), Value::Count(count)) => cells.push(count),
            (Self::Counts(cells), _) => {
                *self = Self::Numbers(cells.iter().map(|count| *count as f64).collect());
                self.push(value);
            }
            // An optional field shows its type only in the first row that has it.
            (Self::Numbers(cells), Value::Text(_) | Value::Flag(_)) => {
                *self = Self::empty(value, cells.len());
                self.push(value);
            }
            (Self::Numbers(cells), _) => cells.push(match value {
                Value::Number(number) => rounded(number),
                Value::Score(score) => score.into(),
                Value::Probability(score) => score.to_ordered_f64(),
                Value::Count(count) => count as f64,
                _ => f64::NAN,
            }),
        }
    }
}

pub(super) fn frame_of<Row: Default + Serialize>(rows: &[Row]) -> Frame {
    const PLAIN: &str = "a row's fields are plain values or structs of them";
    let (mut frame, blank) = (Frame::new(), Row::default());
    for_each_field(rows.first().unwrap_or(&blank), |heading, value| {
        frame.push((heading.to_owned(), Series::empty(value, 0)));
        Ok(())
    })
    .expect(PLAIN);
    for row in rows {
        let mut columns = frame.iter_mut();
        for_each_field(row, |_, value| {
            columns.next().expect("all rows have the same fields").1.push(value);
            Ok(())
        })
        .expect(PLAIN);
    }
    frame
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default, Serialize)]
    struct Row {
        label: Option<String>,
        batch: Option<usize>,
        n: usize,
        value: f64,
    }

    #[test]
    fn optional_fields_take_their_type_from_any_row_and_numbers_are_as_stored() {
        let first = Row { batch: Some(4), n: 1, value: 2.0 / 3.0, ..Row::default() };
        let second = Row { label: Some("007".into()), n: 2, ..Row::default() };
        let frame = frame_of(&[first, second]);
        assert_eq!(frame[0], ("label".into(), Series::Text(vec![None, Some("007".into())])));
        assert_eq!(format!("{:?}", frame[1].1), "Numbers([4.0, NaN])");
        assert_eq!(frame[2].1, Series::Counts(vec![1, 2]));
        assert_eq!(frame[3].1, Series::Numbers(vec![0.666667, 0.0]));
        assert_eq!(frame_of::<Row>(&[]).len(), 4);
    }
}
