//! Answers at the most specific level of a taxonomy that a system is sure of.

use chorus_record::{CLEAN, HierarchyRow, Interval};

use crate::chart::{Axis, Plot, RowChart};
use crate::document::{Block, Entry, Section, Table};
use crate::text::percent;
use crate::view::{View, grouped};

const UNKNOWN: &str = "unknown";

fn accuracy(row: &HierarchyRow) -> Interval {
    Interval { value: row.accuracy, lo: row.accuracy_lo, hi: row.accuracy_hi }
}

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Answers by level of the taxonomy");
    let rows: Vec<_> =
        view.run.tables.hierarchy.iter().filter(|row| row.cell.condition == CLEAN).collect();
    let Some(best) = view.scored_systems.first().filter(|_| !rows.is_empty()) else {
        return section;
    };
    let own = || rows.iter().filter(|row| best.owns(&row.cell));
    if let Some(finest) = own().next().filter(|row| row.level != UNKNOWN && row.n > 0) {
        let unknown =
            own().find(|row| row.level == UNKNOWN && row.n > 0).map_or(String::new(), |row| {
                format!(", or “unknown” ({})", percent(row.coverage.value))
            });
        let (share, right) = (percent(finest.coverage.value), percent(finest.accuracy));
        section.detail(format!(
            "{} is sure enough to name the {} of {share} of {}s, and is right for {right} of those. The rest get a broader group{unknown}.",
            best.system,
            finest.level,
            view.unit()
        ));
    }

    let levels = grouped(rows.iter().copied(), |row| row.level.as_str());
    let panel = |title: &str, axis: &str, figure: fn(&HierarchyRow) -> Interval| {
        let rows = levels.iter().map(|(level, rows)| {
            view.marks(*level, |scored| {
                rows.iter().find(|row| scored.owns(&row.cell)).map(|row| figure(row))
            })
        });
        RowChart::new(title, Axis::unit(axis), rows)
    };
    let panels = [
        panel("Coverage", "Share of answers that stop here", |row| row.coverage),
        panel("Accuracy", "Share of those that are right", accuracy),
    ];
    let caption = "A system answers at the most specific level whose summed probability reaches the threshold. On clean audio; lines are 95% intervals.";
    section.add(
        Plot::new("hierarchy", "Coverage and accuracy at each level", caption)
            .legend(view.legend())
            .panels(panels),
    );
    section.add(view.shown_note());

    let rows = rows.iter().map(|row| {
        vec![
            view.entry(&row.cell.system, &row.cell.backend),
            Entry::text(&row.level),
            Entry::count(row.n),
            Entry::figure(&row.coverage),
            Entry::figure(&accuracy(row)),
        ]
    });
    section.add(Block::folded(
        "As a table",
        [Table::new(
            "Answers at each level",
            ["System", "Level", "n", "Coverage", "Accuracy"],
            rows,
            "hierarchy.csv",
        )],
    ));
    section
}
