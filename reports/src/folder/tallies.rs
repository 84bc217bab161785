//! `event-counts.parquet`: what event metrics count in each recording, so that a later run can be
//! paired with this one.
//!
//! Each block of `scores.parquet` has, for each recording, a row without a class, followed by one
//! for each class that has something to count.

use std::fmt::Write as _;
use std::io::{self, Write};

use chorus_core::{Error, Result};
use chorus_events::{Change, ClassTally, Counter, Counts, Scenario, Tally};
use chorus_record::{ScoreBlock, ScoredRecording, Scores};
use chorus_table::{Cells, Columns, ParquetTable, ParquetWriter, rounded};

const COUNTS: [&str; 9] = [
    "true_events",
    "detected_events",
    "matched_events",
    "true_segments",
    "detected_segments",
    "matched_segments",
    "found",
    "false_alarms",
    "joined_events",
];
/// By [`Scenario`]. A recording's own row has [`COUNTED`] there if the run worked that one out.
const CHANGES: [&str; 2] = ["psds1_changes", "psds2_changes"];
const COUNTED: &str = "counted";

fn counts_of(own: &ClassTally) -> [u32; 9] {
    let ClassTally { events: e, segments: s, found, false_alarms, joined_events, .. } = *own;
    [e.actual, e.detected, e.hits, s.actual, s.detected, s.hits, found, false_alarms, joined_events]
}

/// Returns the number of rows.
pub fn write(scores: &Scores, file: &mut impl Write) -> io::Result<usize> {
    let mut writer = ParquetWriter::new(file, columns(scores, &[]))?;
    let mut count = 0;
    for block in &scores.blocks {
        let rows = scores.recordings.iter().zip(&block.tallies).flat_map(|(recording, tally)| {
            let classes = [None].into_iter().chain(tally.classes.iter().map(Some));
            classes.map(move |class| Row { block, recording, tally, class })
        });
        let rows: Vec<Row<'_>> = rows.collect();
        writer.append(columns(scores, &rows))?;
        count += rows.len();
    }
    writer.finish()?;
    Ok(count)
}

#[derive(Clone, Copy)]
struct Row<'a> {
    block: &'a ScoreBlock,
    recording: &'a ScoredRecording,
    tally: &'a Tally,
    class: Option<&'a ClassTally>,
}

fn columns<'a>(scores: &'a Scores, rows: &[Row<'a>]) -> Columns<'a> {
    let rows = || rows.iter().copied();
    let text = |cell: &dyn Fn(Row<'a>) -> &'a str| Cells::text(rows().map(cell));
    let numbers = |cell: &dyn Fn(Row<'a>) -> Option<f64>| {
        Cells::Numbers(rows().map(|row| cell(row).unwrap_or(f64::NAN)).collect())
    };
    let counts = |cell: &dyn Fn(Row<'a>) -> u32| Cells::Counts(rows().map(cell).collect());
    let mut columns = vec![
        ("system", text(&|row| &row.block.cell.system)),
        ("backend", text(&|row| &row.block.cell.backend)),
        ("condition", text(&|row| &row.block.cell.condition)),
        ("snr_db", numbers(&|row| row.block.cell.snr_db.map(rounded))),
        ("repeat", counts(&|row| row.block.repeat as u32)),
        ("file", text(&|row| &row.recording.file)),
        ("group", text(&|row| &row.recording.group)),
        ("class", text(&|row| row.class.map_or("", |own| &scores.classes[own.class]))),
        ("class_index", numbers(&|row| row.class.map(|own| own.class as f64))),
        (
            "seconds",
            numbers(&|row| Some(row.class.map_or(row.tally.seconds, |own| own.true_seconds))),
        ),
        ("truth_hash", numbers(&|row| Some(row.tally.truth_hash.into()))),
        ("scores_hash", numbers(&|row| Some(row.tally.scores_hash.into()))),
    ];
    for (place, heading) in COUNTS.into_iter().enumerate() {
        columns.push((heading, counts(&|row| row.class.map_or(0, |own| counts_of(own)[place]))));
    }
    for (scenario, heading) in Scenario::ALL.into_iter().zip(CHANGES) {
        let cells = rows().map(|row| match row.class {
            Some(own) => changes_cell(&own.changes[scenario as usize]),
            None if row.tally.scenarios.contains(&scenario) => COUNTED.to_owned(),
            None => String::new(),
        });
        columns.push((heading, Cells::text(cells)));
    }
    columns.into_iter().map(|(heading, cells)| (heading.to_owned(), cells)).collect()
}

/// `threshold:counter:amount` with spaces between. The counter is `found`, `false`, or the index of
/// a class that is cross-triggered.
fn changes_cell(changes: &[Change]) -> String {
    let mut cell = String::new();
    for Change { threshold, counter, amount } in changes {
        _ = match counter {
            Counter::Found => write!(cell, "{threshold}:found:{amount} "),
            Counter::False => write!(cell, "{threshold}:false:{amount} "),
            Counter::CrossTriggers(class) => write!(cell, "{threshold}:{class}:{amount} "),
        };
    }
    cell.pop();
    cell
}

fn parse_change(entry: &str) -> Option<Change> {
    let (threshold, rest) = entry.split_once(':')?;
    let (counter, amount) = rest.split_once(':')?;
    let counter = match counter {
        "found" => Counter::Found,
        "false" => Counter::False,
        class => Counter::CrossTriggers(class.parse().ok()?),
    };
    Some(Change { threshold: threshold.parse().ok()?, counter, amount: amount.parse().ok()? })
}

fn parse_changes(cell: &str) -> Result<Vec<Change>> {
    let parse = |entry| {
        parse_change(entry)
            .ok_or_else(|| Error::input(format!("`{entry}` is not a change of a count")))
    };
    cell.split_whitespace().map(parse).collect()
}

/// Gives the blocks of `scores` their tallies.
pub fn read(bytes: Vec<u8>, scores: &mut Scores) -> Result<()> {
    let table = ParquetTable::parse(bytes)?;
    let text = |heading: &str| table.text(table.column(heading)?);
    let numbers = |heading: &str| table.numbers(table.column(heading)?);
    let (file, group, class, seconds) =
        (text("file")?, text("group")?, numbers("class_index")?, numbers("seconds")?);
    let (truth_hash, scores_hash) = (numbers("truth_hash")?, numbers("scores_hash")?);
    let counts: Vec<Vec<f64>> = COUNTS.into_iter().map(numbers).collect::<Result<_>>()?;
    let changes = [text(CHANGES[0])?, text(CHANGES[1])?];
    let mismatch = || Error::input("it does not fit the systems and classes of scores.parquet");

    let (mut tallies, mut recordings) = (Vec::<Tally>::new(), Vec::new());
    for row in 0..file.len() {
        if class[row].is_nan() {
            let is_counted = |scenario: &Scenario| changes[*scenario as usize][row] == COUNTED;
            recordings.push((file[row], group[row]));
            tallies.push(Tally {
                seconds: seconds[row],
                classes: Vec::new(),
                scenarios: Scenario::ALL.into_iter().filter(is_counted).collect(),
                truth_hash: truth_hash[row] as u32,
                scores_hash: scores_hash[row] as u32,
            });
            continue;
        }
        let (class, count) = (class[row] as usize, |place: usize| counts[place][row] as u32);
        let three = |at| Counts { actual: count(at), detected: count(at + 1), hits: count(at + 2) };
        let tally = tallies.last_mut().filter(|_| class < scores.classes.len());
        tally.ok_or_else(mismatch)?.classes.push(ClassTally {
            class,
            events: three(0),
            segments: three(3),
            found: count(6),
            false_alarms: count(7),
            joined_events: count(8),
            true_seconds: seconds[row],
            changes: [parse_changes(changes[0][row])?, parse_changes(changes[1][row])?],
        });
    }

    let each = tallies.len().checked_div(scores.blocks.len()).filter(|each| *each > 0);
    let each = each.ok_or_else(mismatch)?;
    if recordings != recordings[..each].repeat(scores.blocks.len()) {
        return Err(mismatch());
    }
    let recording =
        |&(file, group): &(&str, &str)| ScoredRecording { file: file.into(), group: group.into() };
    scores.recordings = recordings[..each].iter().map(recording).collect();
    let mut tallies = tallies.into_iter();
    scores
        .blocks
        .iter_mut()
        .for_each(|block| block.tallies = tallies.by_ref().take(each).collect());
    Ok(())
}
