//! Scores by a manifest's columns, and with and without the clips that leak from another split.

use chorus_record::{CLEAN, LEAKAGE, SliceRow};

use crate::chart::{Axis, Plot, Row, RowChart};
use crate::document::{Block, Entry, Section, Table};
use crate::text::{self, score, with_interval};
use crate::view::{ScoredSystem, View, distinct, grouped, merit};

/// The slice of [`LEAKAGE`] that holds the clips which do not leak.
const UNLEAKED: &str = "clean";
/// With more slices than this, the plot shows the largest.
const MAX_SLICES: usize = 12;

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Slices");
    let rows: Vec<_> =
        view.run.tables.slices.iter().filter(|row| row.cell.condition == CLEAN).collect();
    if let Some(finding) = leakage(view, &rows) {
        section.caution(finding);
    }
    let mut tables = Vec::new();
    for (column, rows) in grouped(rows, |row| row.column.as_str()) {
        let metrics = distinct(rows.iter().map(|row| row.metric.as_str()));
        let mut slices = grouped(rows, |row| row.slice.as_str());
        slices.sort_by_key(|(name, rows)| (std::cmp::Reverse(rows[0].n), *name));
        let figure = |rows: &[&SliceRow], metric: &str, scored: &ScoredSystem| {
            rows.iter()
                .find(|row| row.metric == metric && scored.owns(&row.cell))
                .map(|row| row.figure)
        };

        let panels = metrics.iter().take(2).map(|metric| {
            let rows = slices.iter().take(MAX_SLICES).map(|(name, rows)| Row {
                note: format!("n = {}", text::thousands(rows[0].n)),
                ..view.marks(label(column, name), |scored| figure(rows, metric, scored))
            });
            RowChart::new("", Axis::linear(view.title_of(metric)), rows)
        });
        let mut caption = format!(
            "On clean audio. Lines are 95% intervals, and n is the number of {}s; a slice of one recording group has no interval.",
            view.unit()
        );
        if slices.len() > MAX_SLICES {
            caption += &format!(
                " These are the largest {MAX_SLICES} of {}.",
                text::count(slices.len(), "slice")
            );
        }
        section.add(
            Plot::new(format!("slices-{column}"), format!("Scores by {column}"), caption)
                .legend(view.legend())
                .panels(panels),
        );

        let shown = view.shown();
        tables.extend(metrics.iter().map(|metric| {
            let rows = slices.iter().map(|(name, rows)| {
                let figures =
                    shown.iter().map(|scored| Entry::figure(figure(rows, metric, scored).as_ref()));
                [Entry::text(label(column, name)), Entry::count(rows[0].n)]
                    .into_iter()
                    .chain(figures)
                    .collect()
            });
            let header =
                [column, "n"].into_iter().chain(shown.iter().map(|scored| scored.label.as_str()));
            Table::new(format!("{} by {column}", view.title_of(metric)), header, rows, "slices.csv")
        }));
    }
    if !tables.is_empty() {
        section.add(view.shown_note());
        section.add(Block::folded("As tables", tables));
    }
    section
}

fn label<'a>(column: &str, slice: &'a str) -> &'a str {
    match (column, slice) {
        // Elsewhere in the report, "clean" means free of noise.
        (LEAKAGE, UNLEAKED) => "not leaked",
        (_, "") => "(empty)",
        _ => slice,
    }
}

fn leakage(view: &View, rows: &[&SliceRow]) -> Option<String> {
    let dataset = &view.run.info.dataset;
    let (leaked, rest) = (dataset.leaked_clips, dataset.clips.saturating_sub(dataset.leaked_clips));
    if leaked == 0 {
        return None;
    }
    let how = match (dataset.learned_clips > 0, leaked) {
        (true, _) => {
            "came from a model's own training data, or from recordings like it, which flatters that model"
        }
        (false, 1) => {
            "shares a recording group or audio with another split, which can flatter a model trained on it"
        }
        (false, _) => {
            "share a recording group or audio with another split, which can flatter a model trained on it"
        }
    };
    let mut finding =
        format!("{} of the {} {how}.", text::thousands(leaked), text::count(dataset.clips, "clip"));
    let Some((best, metric, whole)) = view.best() else { return Some(finding) };
    let unleaked: Vec<_> = rows
        .iter()
        .filter(|row| row.column == LEAKAGE && row.slice == UNLEAKED && row.metric == metric.name)
        .collect();
    if let Some(own) = unleaked.iter().find(|row| best.owns(&row.cell)) {
        let (title, rest) = (text::in_sentence(&metric.title), text::thousands(rest));
        finding += &format!(
            " On the other {rest}, {}'s {title} is {}, against {} on all.",
            best.system,
            with_interval(&own.figure),
            score(whole.value)
        );
        let merit = |row: &SliceRow| merit(metric, Some(&row.figure));
        if let Some(leader) = unleaked
            .iter()
            .max_by(|a, b| merit(a).total_cmp(&merit(b)))
            .filter(|row| merit(row) > merit(own) && row.cell.system != best.system)
        {
            finding += &format!(
                " There, {} scores best, with {}.",
                leader.cell.system,
                score(leader.figure.value)
            );
        }
    }
    Some(finding)
}
