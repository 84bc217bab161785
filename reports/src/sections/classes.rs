//! Each class's figures on clean audio.

use std::collections::HashMap;

use chorus_record::{ClassRow, Metric, MetricInfo};

use crate::chart::{Axis, HeatCell, HeatMap, Plot, Row, RowChart, Series, Trace, XyChart};
use crate::document::{Block, Entry, Section, Table};
use crate::text::{self, heading};
use crate::view::{ScoredSystem, View, distinct};

/// With more classes than this, the per-class plot shows the weakest, and a scatter plot shows them all.
const MAX_CLASSES: usize = 40;

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Class by class");
    let Some(best) = view.scored_systems.first() else { return section };
    let mut own: Vec<_> =
        view.run.tables.per_class.iter().filter(|row| best.owns_clean(&row.cell)).collect();
    own.retain(|row| !Metric::from_name(&row.metric).is_some_and(Metric::judges_events));
    let metrics = distinct(own.iter().map(|row| row.metric.as_str()));
    // If the suite's first metric needs no threshold, neither should the per-class one.
    let is_ranking = view.metric().is_some_and(MetricInfo::ranks_scores);
    let wanted = if is_ranking { "average_precision" } else { "f1" };
    let Some(metric) =
        metrics.iter().copied().find(|metric| *metric == wanted).or(metrics.first().copied())
    else {
        return section;
    };

    let mut classes: Vec<_> = own
        .iter()
        .copied()
        .filter(|row| row.metric == metric && row.support > 0 && !row.figure.value.is_nan())
        .collect();
    classes
        .sort_by(|a, b| a.figure.value.total_cmp(&b.figure.value).then(b.support.cmp(&a.support)));
    if classes.is_empty() {
        return section;
    }
    if classes.len() > MAX_CLASSES {
        section.add(against_support(view, best, metric, &classes));
    }
    section.add(by_class(view, best, metric, &classes));

    let figures: HashMap<_, _> =
        own.iter().map(|row| ((&*row.class, &*row.metric), &row.figure)).collect();
    let rows = classes.iter().map(|row| {
        let figures = metrics
            .iter()
            .map(|metric| Entry::figure(figures.get(&(&*row.class, *metric)).copied()));
        [Entry::text(&row.class), Entry::count(row.support)].into_iter().chain(figures).collect()
    });
    let header = ["Class".into(), heading(&format!("{}s", view.unit()))]
        .into_iter()
        .chain(metrics.iter().map(|metric| heading(metric)));
    let table = Table::new(
        format!("Each class's figures for {}", best.label),
        header,
        rows,
        "per-class.csv",
    )
    .caption("Weakest first, with 95% intervals.");
    section.add(Block::folded("As a table", [table]));
    section
}

fn by_class(view: &View, best: &ScoredSystem, metric: &str, weakest_first: &[&ClassRow]) -> Plot {
    let classes: Vec<_> = weakest_first.iter().take(MAX_CLASSES).rev().collect();
    let mut caption = format!(
        "On clean audio. Lines are 95% intervals, and n is the number of a class's {}s.",
        view.unit()
    );
    if classes.iter().any(|row| row.figure.lo.is_nan()) {
        caption += " A hollow marker rests on one recording group, and so has no interval.";
    }
    if weakest_first.len() > classes.len() {
        caption += &format!(
            " These are the weakest {} of {}.",
            classes.len(),
            text::count(weakest_first.len(), "class")
        );
    }
    let rows = classes.iter().map(|row| Row {
        label: row.class.clone(),
        marks: vec![(best.look.hollow(row.figure.lo.is_nan()), row.figure)],
        note: format!("n = {}", text::thousands(row.support)),
    });
    let plot = Plot::new("classes", format!("{} of each class", heading(metric)), caption)
        .panels([RowChart::new(&best.label, Axis::unit(heading(metric)), rows)]);

    let shown = view.shown();
    let places: HashMap<&str, usize> = classes.iter().map(|row| &*row.class).zip(0..).collect();
    let cells =
        view.run.tables.per_class.iter().filter(|row| row.metric == metric).filter_map(|row| {
            let column = shown.iter().position(|scored| scored.owns_clean(&row.cell))?;
            Some(HeatCell {
                row: *places.get(&*row.class)?,
                column,
                share: row.figure.value,
                text: text::fixed(row.figure.value, 2),
            })
        });
    plot.panels((shown.len() > 1).then(|| HeatMap {
        title: "Side by side".into(),
        rows: classes.iter().map(|row| row.class.clone()).collect(),
        columns: shown.iter().map(|scored| scored.label.clone()).collect(),
        cells: cells.collect(),
        axes: Default::default(),
        scale: heading(metric),
    }))
}

fn against_support(view: &View, best: &ScoredSystem, metric: &str, classes: &[&ClassRow]) -> Plot {
    let series = Series::plain(
        best.look,
        Trace::Scatter,
        classes.iter().map(|row| (row.support as f64, row.figure.value)),
    );
    let x = Axis::log(heading(&format!("{}s of the class", view.unit())));
    let chart = XyChart::new("", x, Axis::unit(heading(metric)), [series]);
    let caption = format!(
        "A point for each of the {} with a positive, on clean audio.",
        text::count(classes.len(), "class")
    );
    Plot::new("classes-by-size", format!("{} against class size", heading(metric)), caption)
        .legend([best.key()])
        .panels([chart])
}
