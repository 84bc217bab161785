//! Where windows leave each cascade.

use chorus_record::ExitRow;

use crate::document::{Block, Entry, Section, Table};
use crate::text::percent;
use crate::view::{Condition, View, grouped};

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Where windows leave");
    let rows = &view.run.tables.exits;
    for ((system, backend), rows) in grouped(rows, |row| (&row.cell.system, &row.cell.backend)) {
        let conditions = grouped(rows, |row| Condition::of(&row.cell));
        let Some(((first, stages), others)) = conditions.split_first() else { continue };
        let mut remaining: f64 = stages.iter().map(|row| row.share).sum();
        let stage = |row: &&ExitRow| {
            let reach = remaining;
            remaining = (reach - row.share).max(0.0);
            vec![
                Entry::text(format!("{}. {}", row.stage, row.runs)),
                Entry::number(percent(reach)),
                Entry::number(percent(row.share)),
            ]
        };
        let table = Table::new(
            format!("Stages of {system} on {backend}: {}", first.label()),
            ["Stage", "Reach it", "Leave after it"],
            stages.iter().map(stage),
            "exits.csv",
        );
        section.add(table.caption(
            "Shares of all windows. A window leaves once its answer is safe, and skips the later stages.",
        ));
        let condition = |(condition, rows): &(Condition, Vec<&ExitRow>)| {
            let shares = rows.iter().map(|row| Entry::number(percent(row.share)));
            [Entry::text(condition.label())].into_iter().chain(shares).collect()
        };
        let header = stages.iter().map(|row| format!("Stage {}", row.stage));
        let table = Table::new(
            "Windows that leave after each stage",
            ["Condition".to_owned()].into_iter().chain(header),
            others.iter().map(condition),
            "exits.csv",
        );
        if !others.is_empty() {
            section.add(Block::folded(format!("{system} in the other conditions"), [table]));
        }
    }
    section
}
