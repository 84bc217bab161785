//! `scores.parquet`: a row for each clip or window in each block, and a column for each class.

use std::fmt::Display;
use std::io::{self, Write};
use std::str::FromStr;

use chorus_core::{Error, Probabilities, Result, Score, Span, Thresholds};
use chorus_record::{Cell, ScoreBlock, Scores, Unit};
use chorus_table::{Cells, Columns, ParquetTable, ParquetWriter, rounded};

/// Keeps a class called `file` or `label` apart from the other columns.
const CLASS_PREFIX: &str = "score_";
/// The scores of a row that 32-bit floats cannot hold, as `place:score` with spaces between. They
/// are few, so this keeps every rank at a fraction of the size of wider columns.
const EXACT: &str = "exact_scores";
/// A system's own thresholds, in the same form, in the first row of each of its blocks.
const THRESHOLDS: &str = "thresholds";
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

    let mut writer = ParquetWriter::new(file, columns(&[]))?;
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
    let (mut by_class, mut exact) = (vec![Vec::new(); scores.classes.len()], Vec::new());
    by_class.iter_mut().for_each(|column| column.reserve_exact(rows.len()));
    for row in blocks.iter().flat_map(|block| block.scores.rows()) {
        by_class.iter_mut().zip(row).for_each(|(column, score)| column.push(score.to_f32()));
        exact.push(sparse_cell(
            row.iter().map(|score| score.exact_f32().is_none().then_some(score)),
        ));
    }
    let thresholds = rows.iter().map(|&(block, unit)| {
        sparse_cell(if unit == 0 { block.scores.thresholds(unit) } else { &[] }.iter().copied())
    });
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
        (THRESHOLDS, Cells::text(thresholds)),
        (EXACT, Cells::text(exact)),
    ];
    let headings = scores.classes.iter().map(|class| format!("{CLASS_PREFIX}{class}"));
    let leading = leading.into_iter().map(|(heading, cells)| (heading.to_owned(), cells));
    leading.chain(headings.zip(by_class.into_iter().map(Cells::Scores))).collect()
}

fn sparse_cell(values: impl Iterator<Item = Option<impl Display>>) -> String {
    let entries =
        values.enumerate().filter_map(|(place, value)| Some(format!("{place}:{}", value?)));
    entries.collect::<Vec<_>>().join(" ")
}

/// Puts the values of a [`sparse_cell`] in their places in `row`.
fn fill_from<Value: FromStr, Held: From<Value>>(cell: &str, row: &mut [Held]) -> Result<()> {
    for entry in cell.split_whitespace() {
        let parsed = entry.split_once(':').and_then(|(place, value)| {
            Some((row.get_mut(place.parse::<usize>().ok()?)?, value.parse::<Value>().ok()?))
        });
        let (held, value) = parsed
            .ok_or_else(|| Error::input(format!("`{entry}` is not a class's place and a score")))?;
        *held = value.into();
    }
    Ok(())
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
    Ok(Scores { classes, units, blocks, recordings: Vec::new() })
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
    // Format 1 has neither column.
    let sparse = |heading| {
        table.column(heading).map_or(Ok(vec![""; system.len()]), |column| table.text(column))
    };
    let (exact, thresholds) = (sparse(EXACT)?, sparse(THRESHOLDS)?);
    let rows: Vec<usize> = (0..system.len()).collect();
    let blocks = rows.chunk_by(|a, b| key(*a) == key(*b)).map(|rows| {
        let (system, backend, condition, snr_db, repeat) = key(rows[0]);
        let [system, backend, condition] = [system, backend, condition].map(str::to_owned);
        let values = rows.iter().flat_map(|row| by_class.iter().map(|column| column[*row]));
        let mut scores = Probabilities::new(by_class.len(), values.map(Score::from).collect());
        for (scores, row) in scores.rows_mut().zip(rows) {
            fill_from::<Score, _>(exact[*row], scores)?;
        }
        let mut own = vec![None; by_class.len()];
        fill_from::<f32, _>(thresholds[rows[0]], &mut own)?;
        scores.set_thresholds(&Thresholds::from(own));
        Ok(ScoreBlock {
            cell: Cell { system, backend, condition, snr_db },
            repeat: repeat.map_or(1, |repeat| repeat as usize),
            scores,
            tallies: Vec::new(),
        })
    });
    blocks.collect()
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
