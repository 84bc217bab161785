//! Each sweep in two figures, its mean score and where the score halves, and the tests of those means.

use chorus_record::{SweepComparisonRow, SweepRow};

use super::ranking::significance_entry;
use super::sweep_findings::is_mildest;
use crate::document::{Block, Entry, Section, Table};
use crate::leads::leads_all;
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
    let by_metric = grouped(&view.run.tables.sweep_comparisons, |row| &row.metric).into_iter();
    let tests = by_metric.map(|(metric, rows)| tests(view, metric, rows));
    section.add(Block::folded("Every paired test of a sweep's mean", tests));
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
            let strong = leads_all(&view.sweep_leads(scored, name, metric));
            let mean = Entry { strong, ..Entry::figure(&row.area) };
            entries.push(vec![scored.entry(), title, mean, Entry::number(halves)]);
        }
    }
    let caption = "The mean is the area under the curve over the width of its axis, with its 95% interval; bold marks a significant lead over every other system. \
        The level at which the score is half the clean one is read between the sweep's levels; a dash means that it never gets there.";
    let title = format!("{} across each sweep", view.title_of(metric));
    Table::new(title, ["System", "Sweep", "Mean", "Halves at"], entries, "sweeps.csv")
        .caption(caption)
}

fn tests(view: &View, metric: &str, rows: Vec<&SweepComparisonRow>) -> Table {
    let rows = rows.into_iter().map(|row| {
        let sweep = view.sweeps.iter().find(|sweep| sweep.name == row.sweep);
        let [gain, lo, hi] = [row.gain_db, row.gain_db_lo, row.gain_db_hi]
            .map(|gain| text::fixed(gain.unwrap_or(f64::NAN), 1));
        let detail = if row.gain_db.is_some() { format!("{lo} to {hi}") } else { String::new() };
        vec![
            view.entry(&row.system, &row.backend),
            view.entry(&row.other_system, &row.other_backend),
            Entry::text(sweep.map_or("All sweeps".into(), |sweep| sweep.title())),
            Entry::figure(&row.test.difference),
            Entry::number(text::p_value(row.test.p_adjusted)),
            significance_entry(&row.test),
            Entry { detail, ..Entry::number(gain) },
        ]
    });
    let header = ["Ahead", "Behind", "Sweep", "Difference", "Corrected p", "Verdict", "Gain, dB"];
    let title = format!("Paired tests of mean {}", text::metric_in_sentence(metric));
    Table::new(title, header, rows, "sweep-comparisons.csv").caption(
        "With 95% intervals. The gain is how much more noise the first system tolerates before it falls to a score midway along both curves.",
    )
}
