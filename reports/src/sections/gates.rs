//! Which gates hold.

use chorus_record::{GateRow, GateRule, Verdict, stored_name};

use crate::document::{Block, Entry, Section, Table};
use crate::measured::{self, gate_digits, gate_outcome, gate_place, gate_rule};
use crate::text::count;
use crate::view::{View, distinct};

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Gates");
    let mut rows: Vec<&GateRow> = view.run.tables.gates.iter().collect();
    if rows.is_empty() {
        return section;
    }
    let gates = |keep: fn(&GateRow) -> bool| {
        distinct(rows.iter().filter(|row| keep(row)).map(|row| row.gate)).len()
    };
    let is_open = |row: &GateRow| row.verdict == Verdict::Inconclusive && !row.strict;
    section.answer(match (gates(|_| true), gates(GateRow::fails_run), gates(is_open)) {
        (1, 0, 0) => "The gate holds.".into(),
        (all, 0, 0) => format!("All {all} gates hold."),
        (all, 0, open) => format!("No gate failed, but {open} of {all} could not be decided."),
        (all, failed, _) => format!("{failed} of {} failed.", count(all, "gate")),
    });
    rows.sort_by_key(|row| (!row.fails_run(), row.verdict == Verdict::Pass));
    for row in rows.iter().filter(|row| row.verdict != Verdict::Pass) {
        let state = if row.verdict == Verdict::Fail { "failed" } else { "is inconclusive" };
        let text = format!("Gate {} {state}: {}.", row.gate, gate_outcome(row));
        if row.fails_run() {
            section.failure(text)
        } else {
            section.caution(text)
        };
    }

    let entries = rows.iter().map(|row| {
        let verdict = stored_name(row.verdict);
        let verdict = if row.fails_run() { verdict.to_uppercase() } else { verdict };
        let figure = measured::entry(Some(&row.figure), gate_digits(row));
        let what = match row.rule {
            GateRule::MaxDrop => "worse by ",
            GateRule::MaxRatio => "ratio ",
            _ => "",
        };
        vec![
            Entry::text(format!("{}. {}", row.gate, gate_rule(row))),
            Entry::text(gate_place(row)),
            Entry { text: format!("{what}{}", figure.text), ..figure },
            if row.fails_run() { Entry::text(verdict).bad() } else { Entry::text(verdict) },
        ]
    });
    let caption = "A quality gate judges the measured value, and its 95% interval is only shown. A timing gate takes fresh samples until its interval lies on one side of the limit.";
    let table = Table::new("Gates", ["Gate", "Of", "Measured", "Verdict"], entries, "gates.csv");
    section.add(table.caption(caption).headline(true));
    let notes = rows.iter().filter(|row| !row.note.is_empty()).take(60).map(|row| {
        let against = if row.against.is_empty() {
            String::new()
        } else {
            format!(", against {}", row.against)
        };
        format!("Gate {}, {}{against}: {}.", row.gate, gate_place(row), row.note)
    });
    section.add(Block::folded("Details", [Block::List(notes.collect())]));
    section
}
