//! The classes and slices that changed most since an earlier run.

use chorus_record::{Cell, Direction, FigureChange, Metric, MetricKind, PairedChange};

use super::comparison::verdict_entry;
use crate::document::{Block, Entry, Section, Table};
use crate::text::{self, count, score, thousands};
use crate::view::{View, distinct};

/// A fall of this much, over at least [`SHARP_ROWS`] rows' worth, is bad news even where the rows are
/// too few for a test: among twelve classes, a fall from 8 of 8 to 0 of 8 is not significant.
const SHARP_FALL: f64 = 0.25;
const SHARP_ROWS: f64 = 4.0;

/// One figure of a class or a slice.
struct Part<'a> {
    label: String,
    cell: &'a Cell,
    metric: &'a str,
    paired: &'a PairedChange,
    rows: usize,
    /// What `rows` counts.
    unit: &'static str,
    /// Whether the figure is the share of the rows that were found.
    counts_finds: bool,
}

impl Part<'_> {
    /// Positive if the figure got worse.
    fn fall(&self) -> f64 {
        -MetricKind::of(self.metric).direction().merit(self.paired.difference.value)
    }

    fn is_bad_news(&self) -> bool {
        // Losses and rates are on other scales than 0 to 1.
        let is_share = MetricKind::of(self.metric).direction() == Direction::HigherIsBetter;
        let is_sharp =
            self.fall() >= SHARP_FALL && self.fall() * self.rows as f64 >= SHARP_ROWS - 1e-3;
        self.paired.change == FigureChange::Worse || (is_share && is_sharp)
    }

    /// As a standard score does, this keeps a class of one clip from heading every list.
    fn weight(&self) -> f64 {
        self.fall().abs() * (self.rows as f64).sqrt()
    }

    fn sentence(&self, view: &View, noun: &str, names_system: bool) -> String {
        let PairedChange { before, after, change, .. } = *self.paired;
        let share = |value: f64| match self.counts_finds {
            true => {
                let found = (value * self.rows as f64).round() as usize;
                format!("{} of {}", thousands(found), thousands(self.rows))
            }
            false => score(value),
        };
        let extent = match (self.counts_finds, noun) {
            (true, _) => format!(" {}s", self.unit),
            (false, "slice") => format!(" on its {}", count(self.rows, self.unit)),
            (false, _) => String::new(),
        };
        let doubt = match (change, self.is_bad_news()) {
            (FigureChange::Unclear, true) => " That is a large fall, though not a significant one.",
            (FigureChange::Better, _) => " That is a significant gain.",
            _ => "",
        };
        format!(
            "For the {noun} {}, {} {} from {} to {}{extent}.{doubt}",
            self.label,
            match names_system {
                true => view.subject(self.cell, None, None, self.metric),
                false => text::metric_in_sentence(self.metric),
            },
            if after < before { "fell" } else { "rose" },
            share(before),
            share(after),
        )
    }
}

pub fn add(section: &mut Section, view: &View) {
    let tables = &view.run.tables;
    let unit = |metric: &str, of_events| match Metric::from_name(metric) {
        Some(metric) if metric.judges_events() => of_events,
        _ => view.unit(),
    };
    let classes = tables.class_differences.iter().map(|row| Part {
        label: row.class.clone(),
        cell: &row.cell,
        metric: &row.metric,
        paired: &row.paired,
        rows: row.support,
        unit: unit(&row.metric, "true event"),
        counts_finds: matches!(
            Metric::from_name(&row.metric),
            Some(Metric::Recall | Metric::OverlapRecall)
        ),
    });
    add_parts(section, view, classes.collect(), "class", "class-differences.csv");
    let slices = tables.slice_differences.iter().map(|row| Part {
        label: format!("{} = {}", row.column, row.slice),
        cell: &row.cell,
        metric: &row.metric,
        paired: &row.paired,
        rows: row.n,
        unit: unit(&row.metric, "recording"),
        counts_finds: false,
    });
    add_parts(section, view, slices.collect(), "slice", "slice-differences.csv");
}

fn add_parts(
    section: &mut Section,
    view: &View,
    mut parts: Vec<Part>,
    noun: &str,
    file: &'static str,
) {
    let names_system = parts.iter().any(|part| part.cell != parts[0].cell);
    parts.retain(|part| part.paired.change != FigureChange::Same);
    parts.sort_by(|a, b| {
        b.is_bad_news().cmp(&a.is_bad_news()).then(b.weight().total_cmp(&a.weight()))
    });
    let (bad, rest) = parts.split_at(parts.partition_point(Part::is_bad_news));
    let sentence = |part: &Part| part.sentence(view, noun, names_system);
    let counted =
        |parts: &[Part]| count(distinct(parts.iter().map(|part| &part.label)).len(), noun);
    if !bad.is_empty() {
        let text = format!("{} got worse on clean audio:", counted(bad));
        section.loss(text).list_or_say(bad.iter().map(sentence).collect(), file);
    }
    if !rest.is_empty() {
        let other = if bad.is_empty() { "" } else { "other " };
        let text = format!("The largest {other}changes by {noun}, on clean audio:");
        section.detail(text).list_or_say(rest.iter().map(sentence).collect(), file);
    }

    let rows = parts.iter().map(|part| {
        let system = format!("{} on {}", part.cell.system, part.cell.backend);
        let detail = if names_system { system } else { String::new() };
        let unit = if part.unit == view.unit() { String::new() } else { format!("{}s", part.unit) };
        vec![
            Entry { detail, ..Entry::text(&part.label) },
            Entry::text(view.title_of(part.metric)),
            Entry { detail: unit, ..Entry::count(part.rows) },
            Entry::number(score(part.paired.before)),
            Entry::number(score(part.paired.after)),
            Entry::figure(&part.paired.difference),
            verdict_entry(part.paired.change),
        ]
    });
    let (name, rows_heading) = (text::heading(noun), text::heading(&format!("{}s", view.unit())));
    let header = [&name, "Metric", &rows_heading, "Earlier", "Later", "Difference", "Change"];
    let table = Table::new(format!("Changes by {noun}"), header, rows, file)
        .caption("On clean audio, the largest first, with 95% intervals. Significance allows for the number of rows tested.");
    section.add(if bad.is_empty() {
        Block::folded(format!("Changes by {noun}"), [table])
    } else {
        table.into()
    });
}
