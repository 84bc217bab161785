//! The rows of `results.csv` that no other section shows.

use chorus_record::{MAX_LOGIT_DIFF, Measure};

use super::{active_learning, flips, ship};
use crate::document::{Entry, Section, Table};
use crate::text::{self, roughly};
use crate::view::{Condition, View};

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Other measurements");
    let is_shown = |name: &str| {
        name == flips::METRIC || view.run.info.metrics.iter().any(|metric| metric.name == name)
    };
    let rest = view
        .run
        .tables
        .results
        .iter()
        .filter(|row| row.metric != MAX_LOGIT_DIFF && Measure::from_name(&row.metric).is_none())
        .filter(|row| !active_learning::shows(view.run, row) && !ship::shows(view.run, row))
        .filter(|row| row.batch.is_some() || row.threads.is_some() || !is_shown(&row.metric));
    let rows = rest.map(|row| {
        let settings = [("batch", row.batch), ("threads", row.threads)]
            .into_iter()
            .filter_map(|(name, value)| Some(format!(", {name} {}", value?)));
        let setting = Condition::of(&row.cell).label() + &settings.collect::<String>();
        let detail = if row.figure.lo.is_nan() {
            String::new()
        } else {
            format!("{} to {}", roughly(row.figure.lo), roughly(row.figure.hi))
        };
        let value = Entry { detail, ..Entry::number(roughly(row.figure.value)) };
        vec![
            view.entry(&row.cell.system, &row.cell.backend),
            Entry::text(setting.trim_start_matches(", ")),
            Entry::text(text::heading(&row.metric)),
            value,
        ]
    });
    section.add(
        Table::new(
            "Other measurements",
            ["System", "Setting", "Measure", "Value"],
            rows,
            "results.csv",
        )
        .headline(true),
    );
    section
}
