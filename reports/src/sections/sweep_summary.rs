//! Each sweep in two figures: the area under its curve, and where the score halves.

use chorus_record::SweepRow;

use super::sweeps::is_mildest;
use crate::document::{Block, Entry, Section, Table};
use crate::text;
use crate::view::{View, grouped};

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Sweeps in brief");
    let by_metric = grouped(&view.run.tables.sweeps, |row| &row.metric);
    let mut tables = by_metric.into_iter().map(|(metric, rows)| table(view, metric, rows));
    if let Some(first) = tables.next() {
        section.add(first);
    }
    section.add(Block::folded("The other metrics", tables));
    section
}

fn table(view: &View, metric: &str, rows: Vec<&SweepRow>) -> Table {
    let mut entries = Vec::new();
    for (name, rows) in grouped(rows, |row| &row.sweep) {
        let sweep = view.sweeps.iter().find(|sweep| sweep.name == name);
        for scored in view.shown() {
            let Some(row) = rows.iter().find(|row| scored.is(&row.system, &row.backend)) else {
                continue;
            };
            let halves = row.halves_at.map_or(text::NO_VALUE.into(), |at| match sweep {
                Some(sweep) if is_mildest(view, sweep, scored, metric, at) => {
                    format!("already at {}", sweep.with_unit(text::number(at)))
                }
                Some(sweep) => sweep.with_unit(text::roughly(at)),
                None => text::roughly(at),
            });
            let title = Entry::text(sweep.map_or(name.clone(), |sweep| sweep.title()));
            let mean = Entry::figure(&row.area);
            entries.push(vec![title, scored.entry(), mean, Entry::number(halves)]);
        }
    }
    let caption = "The mean is the area under the curve over the width of its axis, with its 95% interval. \
        The level at which the score is half the clean one is read between the sweep's levels; a dash means that it never gets there.";
    let title = format!("{} across each sweep", view.title_of(metric));
    Table::new(title, ["Sweep", "System", "Mean", "Halves at"], entries, "sweeps.csv")
        .caption(caption)
}
