//! Which gates hold.

use chorus_record::{GateRow, GateRule, Verdict, stored_name};

use crate::document::{Block, Entry, Section, Table};
use crate::findings::Importance;
use crate::text::{self, count};
use crate::view::{View, distinct, grouped};
use crate::{gate_words, measured};

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Gates");
    let mut rows: Vec<&GateRow> = view.run.tables.gates.iter().collect();
    if rows.is_empty() {
        return section;
    }
    // Within a gate, what has no figure comes first, and then what misses its limit by most.
    let severity = |row: &GateRow| gate_words::shortfall(row).unwrap_or(f64::INFINITY);
    let order = |row: &GateRow| (!row.fails_run(), row.verdict == Verdict::Pass, row.gate);
    rows.sort_by(|a, b| order(a).cmp(&order(b)).then(severity(b).total_cmp(&severity(a))));
    add_findings(&mut section, view, &rows);

    let has_shortfall = rows.iter().any(|row| gate_words::shortfall(row).is_some());
    let entries = rows.iter().map(|row| {
        let verdict = stored_name(row.verdict);
        let verdict = if row.fails_run() { verdict.to_uppercase() } else { verdict };
        let shortfall = gate_words::shortfall(row).map(text::roughly).unwrap_or_default();
        let mut entries = vec![
            Entry::text(format!("{}. {}", row.gate, gate_words::rule(row))),
            Entry::text(verdict).bad_if(row.fails_run()),
            Entry::text(gate_words::place(row)),
            figure(row),
        ];
        entries.extend(has_shortfall.then(|| Entry::number(shortfall)));
        entries
    });
    let header = ["Gate", "Verdict", "Judged", "Measured"];
    let header = header.into_iter().chain(has_shortfall.then_some("Missed by"));
    let caption = "A quality gate judges the measured value, and its 95% interval is only shown. A timing gate takes fresh samples until its interval lies on one side of the limit.";
    let table = Table::new("Each gate's verdict", header, entries, "gates.csv");
    section.add(table.caption(caption).headline(true));
    let notes = rows.iter().filter(|row| !row.note.is_empty()).map(|row| {
        let gate = Entry::text(format!("{}. {}", row.gate, gate_words::place(row)));
        vec![gate, Entry::text(&row.against), Entry::prose(&row.note)]
    });
    let notes =
        Table::new("Notes on the verdicts", ["Gate", "Against", "Note"], notes, "gates.csv");
    section.add(Block::folded("Details", [notes]));
    section
}

fn figure(row: &GateRow) -> Entry {
    let entry = measured::entry(Some(&gate_words::figure(row)), gate_words::digits(row));
    let text = match (row.rule, gate_words::direction(row)) {
        _ if row.figure.value.is_nan() => return entry,
        (GateRule::Min | GateRule::Max, _) => return entry,
        (GateRule::MaxDrop, None) => return Entry::number("no change"),
        (GateRule::MaxDrop, Some(way)) => format!("{way} by {}", entry.text),
        (GateRule::MaxRatio, _) => format!("ratio {}", entry.text),
    };
    Entry { text, ..entry }
}

/// Each gate that does not hold gets a finding of its own, so that one with many rows hides no other.
fn add_findings(section: &mut Section, view: &View, rows: &[&GateRow]) {
    let gates = grouped(rows.iter().copied(), |row| row.gate);
    let having = |keep: fn(&GateRow) -> bool| {
        distinct(rows.iter().filter(|row| keep(row)).map(|row| row.gate)).len()
    };
    let is_open = |row: &GateRow| row.verdict == Verdict::Inconclusive && !row.strict;
    match (gates.len(), having(GateRow::fails_run), having(is_open)) {
        (1, 0, 0) => _ = section.answer("The gate holds."),
        (all, 0, 0) => _ = section.answer(format!("All {all} gates hold.")),
        (all, 0, open) => {
            section.answer(format!("No gate failed, but {open} of {all} could not be decided."));
        }
        (1, ..) => {}
        (all, failed, _) => _ = section.failure(format!("{failed} of {all} gates failed.")),
    }
    for (gate, own) in &gates {
        let kinds = [
            (Importance::Failure, "failed", GateRow::fails_run as fn(&GateRow) -> bool),
            (Importance::Caution, "could not be decided", is_open),
        ];
        for (importance, state, keep) in kinds {
            let outcomes: Vec<String> =
                own.iter().filter(|row| keep(row)).map(|row| outcome(view, row)).collect();
            match &outcomes[..] {
                [] => {}
                [only] => _ = section.find(importance, format!("Gate {gate} {state}: {only}")),
                several => {
                    let (bad, all) = (text::thousands(several.len()), count(own.len(), "check"));
                    let text = format!("Gate {gate} {state} in {bad} of its {all}:");
                    section.find(importance, text).list(outcomes, "gates.csv");
                }
            }
        }
    }
}

fn outcome(view: &View, row: &GateRow) -> String {
    let mut subject = view.subject(&row.cell, row.batch, row.threads, &row.metric);
    if !row.class.is_empty() {
        subject += &format!(" for the class {}", row.class);
    }
    let is_undecided = row.verdict == Verdict::Inconclusive;
    let why = if is_undecided && row.strict {
        " The samples could not decide, and the gate is strict."
    } else {
        ""
    };
    format!("{}.{why}", gate_words::outcome(row, &subject))
}
