//! `scores.parquet`: a row for each clip or window in each block, and a column for each class.

use std::io::{self, Write};

use chorus_core::{Error, Matrix, Probabilities, Result, Span};
use chorus_record::{Cell, ScoreBlock, Scores, Unit};
use chorus_table::{Cells, Columns, ParquetTable, ParquetWriter, rounded};

/// Keeps a class called `file` or `label` apart from the other columns.
const CLASS_PREFIX: &str = "score_";
/// The most scores in one row group, which bounds the memory for writing.
const ROW_GROUP_SCORES: usize = 1 << 24;

/// Returns the number of rows.
pub fn write(scores: &Scores, file: &mut impl Write) -> io::Result<usize> {
    let (units, classes) = (scores.units.len(), scores.classes.len());
    let shape = |block: &ScoreBlock| (block.scores.row_count(), block.scores.column_count());
    if scores.blocks.iter().any(|block| shape(block) != (units, classes)) {
        return Err(io::Error::other("a block of scores does not match the clips and classes"));
    }
    let labels = |name: &dyn Fn(usize) -> String| -> Vec<String> {
        let names = |unit: &Unit| Vec::from_iter(unit.labels.iter().copied().map(name)).join(";");
        scores.units.iter().map(names).collect()
    };
    let names = labels(&|class| scores.classes[class].clone());
    let indices = labels(&|class| class.to_string());
    let columns = |blocks| columns(scores, blocks, &names, &indices);

    // Scores are close to random bits: compressing them costs time and saves little.
    let mut writer = ParquetWriter::uncompressed(file, columns(&[]))?;
    for blocks in scores.blocks.chunks((ROW_GROUP_SCORES / (units * classes).max(1)).max(1)) {
        writer.append(columns(blocks))?;
    }
    writer.finish()?;
    Ok(scores.blocks.len() * units)
}

/// `label_names` and `label_indices` have a cell for each unit.
fn columns<'a>(
    scores: &'a Scores,
    blocks: &'a [ScoreBlock],
    label_names: &'a [String],
    label_indices: &'a [String],
) -> Columns<'a> {
    let units = &scores.units;
    let rows: Vec<(&ScoreBlock, usize)> =
        blocks.iter().flat_map(|block| (0..units.len()).map(move |unit| (block, unit))).collect();
    let text = |cell: &dyn Fn(&'a ScoreBlock, usize) -> &'a str| {
        Cells::text(rows.iter().map(|&(block, unit)| cell(block, unit)))
    };
    let numbers = |cell: &dyn Fn(&ScoreBlock, usize) -> Option<f64>| {
        let cells = rows.iter().map(|&(block, unit)| cell(block, unit).unwrap_or(f64::NAN));
        Cells::Numbers(cells.collect())
    };
    let leading = [
        ("system", text(&|block, _| &block.cell.system)),
        ("backend", text(&|block, _| &block.cell.backend)),
        ("condition", text(&|block, _| &block.cell.condition)),
        ("snr_db", numbers(&|block, _| block.cell.snr_db.map(rounded))),
        ("repeat", Cells::Counts(rows.iter().map(|(block, _)| block.repeat as u32).collect())),
        ("file", text(&|_, unit| &units[unit].file)),
        ("start_s", numbers(&|_, unit| units[unit].window.map(|span| span.start))),
        ("end_s", numbers(&|_, unit| units[unit].window.map(|span| span.end))),
        ("group", text(&|_, unit| &units[unit].group)),
        ("label", text(&|_, unit| &label_names[unit])),
        ("label_indices", text(&|_, unit| &label_indices[unit])),
    ];
    let mut by_class: Vec<Vec<f32>> =
        scores.classes.iter().map(|_| Vec::with_capacity(rows.len())).collect();
    for row in blocks.iter().flat_map(|block| block.scores.rows()) {
        by_class.iter_mut().zip(row).for_each(|(column, score)| column.push(*score));
    }
    let headings = scores.classes.iter().map(|class| format!("{CLASS_PREFIX}{class}"));
    let leading = leading.into_iter().map(|(heading, cells)| (heading.to_owned(), cells));
    leading.chain(headings.zip(by_class.into_iter().map(Cells::Scores))).collect()
}

pub fn read(bytes: Vec<u8>) -> Result<Scores> {
    let table = ParquetTable::parse(bytes)?;
    let (mut classes, mut columns) = (Vec::new(), Vec::new());
    for (column, heading) in table.headings().enumerate() {
        if let Some(class) = heading.strip_prefix(CLASS_PREFIX) {
            classes.push(class.to_owned());
            columns.push(table.scores(column)?);
        }
    }
    if classes.is_empty() {
        return Err(Error::input("it has no column of scores"));
    }
    let blocks = read_blocks(&table, &columns)?;
    let units = read_units(&table, blocks.first().map_or(0, |block| block.scores.row_count()))?;
    if blocks.iter().any(|block| block.scores.row_count() != units.len())
        || units.iter().flat_map(|unit| &unit.labels).any(|class| *class >= classes.len())
    {
        return Err(Error::input("its systems do not all score the same clips and classes"));
    }
    Ok(Scores { classes, units, blocks })
}

fn optional_numbers(table: &ParquetTable, heading: &str) -> Result<Vec<Option<f64>>> {
    let cells = table.numbers(table.column(heading)?)?;
    Ok(cells.into_iter().map(|cell| (!cell.is_nan()).then_some(cell)).collect())
}

fn read_blocks(table: &ParquetTable, by_class: &[&[f32]]) -> Result<Vec<ScoreBlock>> {
    let text = |heading: &str| table.text(table.column(heading)?);
    let (system, backend, condition) = (text("system")?, text("backend")?, text("condition")?);
    let (snr_db, repeat) = (optional_numbers(table, "snr_db")?, optional_numbers(table, "repeat")?);
    let key = |row: usize| (system[row], backend[row], condition[row], snr_db[row], repeat[row]);
    let rows: Vec<usize> = (0..system.len()).collect();
    let blocks = rows.chunk_by(|a, b| key(*a) == key(*b)).map(|rows| {
        let (system, backend, condition, snr_db, repeat) = key(rows[0]);
        let [system, backend, condition] = [system, backend, condition].map(str::to_owned);
        let values = rows.iter().flat_map(|row| by_class.iter().map(|column| column[*row]));
        ScoreBlock {
            cell: Cell { system, backend, condition, snr_db },
            repeat: repeat.map_or(1, |repeat| repeat as usize),
            scores: Probabilities(Matrix::new(by_class.len(), values.collect())),
        }
    });
    Ok(blocks.collect())
}

/// Every block repeats the same `count` units, so they are read from the first.
fn read_units(table: &ParquetTable, count: usize) -> Result<Vec<Unit>> {
    let text = |heading: &str| table.text(table.column(heading)?);
    let (file, group, labels) = (text("file")?, text("group")?, text("label_indices")?);
    let (start, end) = (optional_numbers(table, "start_s")?, optional_numbers(table, "end_s")?);
    let units = (0..count).map(|row| Unit {
        file: file[row].into(),
        window: start[row].zip(end[row]).map(|(start, end)| Span { start, end }),
        group: group[row].into(),
        labels: labels[row]
            .split_terminator(';')
            .map(|index| index.parse().unwrap_or(usize::MAX))
            .collect(),
    });
    Ok(units.collect())
}
