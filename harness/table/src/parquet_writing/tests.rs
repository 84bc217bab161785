//! What is written is read back by polars, which shares no code with the writer.

use std::io::Cursor;
use std::ops::Range;

use chorus_core::Score;

use super::*;
use crate::ParquetTable;

fn probability(row: usize, class: usize) -> Score {
    Score::from_logit(((row * 7919 + class * 104_729) % 1201) as f32 / 10.0 - 60.0)
}

fn start(row: usize) -> Option<f64> {
    (row % 300 < 200).then_some(row as f64 / 4.0)
}

/// A column of each type, and then `classes` of probabilities.
fn table(rows: Range<usize>, classes: usize) -> Columns<'static> {
    let of_class =
        |class| Cells::Probabilities(rows.clone().map(|row| probability(row, class)).collect());
    let leading = [
        ("file", Cells::text(rows.clone().map(|row| "é".repeat(row % 40)))),
        (
            "start_s",
            Cells::Numbers(rows.clone().map(|row| start(row).unwrap_or(f64::NAN)).collect()),
        ),
        ("top_score", of_class(0)),
        ("repeat", Cells::Counts(rows.clone().map(|row| u32::MAX - row as u32).collect())),
        ("share", Cells::Scores(rows.clone().map(|row| row as f32 / 8.0).collect())),
    ];
    let leading = leading.into_iter().map(|(heading, cells)| (heading.to_owned(), cells));
    leading.chain((0..classes).map(|class| (format!("class {class}"), of_class(class)))).collect()
}

#[track_caller]
fn assert_holds(bytes: Vec<u8>, rows: usize, classes: usize) {
    let read = ParquetTable::parse(bytes).unwrap();
    assert!(read.headings().eq(table(0..0, classes).iter().map(|(heading, _)| heading)));
    let numbers = |column| read.numbers(column).unwrap().into_iter();
    assert!(read.text(0).unwrap().into_iter().eq((0..rows).map(|row| "é".repeat(row % 40))));
    assert!(numbers(1).map(|cell| (!cell.is_nan()).then_some(cell)).eq((0..rows).map(start)));
    assert!(numbers(3).eq((0..rows).map(|row| f64::from(u32::MAX) - row as f64)));
    assert!(numbers(4).eq((0..rows).map(|row| row as f64 / 8.0)));
    for (column, class) in (5..).zip(0..classes).chain([(2, 0)]) {
        assert!(numbers(column).eq((0..rows).map(|row| probability(row, class).to_ordered_f64())));
    }
}

#[test]
fn row_groups_of_no_one_or_several_pages_read_back_as_one_table() {
    for ends in [&[0][..], &[0, 1, 1, 40_000]] {
        let mut bytes = Vec::new();
        let mut writer = ParquetWriter::new(&mut bytes, table(0..0, 2)).unwrap();
        ends.windows(2).for_each(|ends| writer.append(table(ends[0]..ends[1], 2)).unwrap());
        writer.finish().unwrap();
        assert_holds(bytes, ends[ends.len() - 1], 2);
    }
}

#[test]
fn packed_rows_give_one_file_however_they_lie() {
    // Several stripes, several row groups, both, and a single stripe.
    for (rows, classes) in [(20, 1100), (66_000, 0), (4100, 520), (3, 2), (0, 600)] {
        let (columns, layout) = (table(0..rows, classes), table(0..0, classes));
        let write = |packed: Vec<u8>, pieces: &[Range<usize>]| {
            let pieces =
                Vec::from_iter(pieces.iter().map(|piece| piece.start as u64..piece.end as u64));
            let mut bytes = Vec::new();
            write_packed_rows(Cursor::new(packed), &pieces, &layout, &mut bytes).unwrap();
            bytes
        };
        let [first, second] = [0..rows / 3, rows / 3..rows].map(|rows| pack_rows(&columns, rows));
        let (split, end) = (first.len(), first.len() + second.len());
        let in_order = write([&first[..], &second].concat(), &[0..split, split..end]);
        let apart = [&second[..], b"unused", &first].concat();
        assert!(write(apart, &[second.len() + 6..end + 6, 0..second.len()]) == in_order);
        assert_holds(in_order, rows, classes);
    }
}

#[test]
fn a_disk_that_fills_at_any_byte_gives_its_own_error() {
    let write = |sink: &mut dyn Write| {
        let mut writer = ParquetWriter::new(sink, table(0..0, 1))?;
        writer.append(table(0..2, 1))?;
        writer.finish()
    };
    let mut whole = Vec::new();
    write(&mut whole).unwrap();
    for room in 0..whole.len() {
        assert_eq!(write(&mut &mut whole[..room]).unwrap_err().kind(), io::ErrorKind::WriteZero);
    }
}
