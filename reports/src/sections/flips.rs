//! How many answers change when the audio is perturbed.

use super::sweeps::panels;
use crate::chart::Plot;
use crate::document::{Block, Entry, Section, Table};
use crate::view::{Condition, View};

pub const METRIC: &str = "flip_rate";

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Answers that change");
    let caption = "The share of answers that differ from the same system's answer on clean audio, right or wrong. Bands are 95% intervals.";
    section.add(Plot::new("flip-rate", "Flip rate", caption).legend(view.legend()).panels(panels(
        view,
        METRIC,
        "Share of answers changed",
    )));

    let shown = view.shown();
    let rows = view
        .run
        .info
        .conditions
        .iter()
        .map(|info| Condition::new(&info.name, info.snr_db))
        .filter_map(|condition| {
            let figures: Vec<_> =
                shown.iter().map(|scored| view.figure(scored, condition, METRIC)).collect();
            let entries = [Entry::text(condition.label())]
                .into_iter()
                .chain(figures.iter().map(|figure| Entry::figure(figure.as_ref())));
            figures.iter().any(Option::is_some).then(|| entries.collect())
        });
    let header = ["Condition"].into_iter().chain(shown.iter().map(|scored| scored.label.as_str()));
    let table = Table::new("Flip rate in each condition", header, rows, "results.csv")
        .caption("The share of answers that differ from those on clean audio, with 95% intervals.");
    section.add(if section.blocks.is_empty() {
        table.into()
    } else {
        Block::folded("As a table", [table])
    });
    section
}
