//! How systems detect events on clean audio: what they find and falsely report, and where.

use std::collections::HashMap;

use chorus_record::{EventRow, Interval, Metric, TimelinePicture};

use crate::chart::{Axis, Plot, Series, TimelineChart, Trace, XyChart};
use crate::document::{Block, Entry, Section, Table};
use crate::measured::{self, amount};
use crate::text::{count, thousands};
use crate::view::{ScoredSystem, View};

const MAX_CLASS_PANELS: usize = 12;
const OVERLAP: &str = "A true event is found if a detection of its class overlaps it, and a detection that overlaps none is a false alarm.";

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Events and false alarms");
    let events = &view.run.tables.events;
    let row = |scored: &ScoredSystem, class: &str| {
        events.iter().find(|row| scored.owns(&row.cell) && row.class == class)
    };
    let Some(best) = view.scored_systems.first() else { return section };
    let Some(overall) = row(best, "") else { return section };
    let is_fitting = !view.run.tables.thresholds.is_empty();
    let opening = if is_fitting { "Before its thresholds are fitted" } else { "On clean audio" };
    section.find(view.ranking_importance(), summary(opening, best, overall));

    let rows = view.scored_systems.iter().filter_map(|own| Some(own.row(entries(row(own, "")?))));
    let header = ["System"].into_iter().chain(HEADER);
    let caption = format!("On clean audio, with 95% intervals. {OVERLAP}");
    section.add(
        Table::new("At each system's thresholds", header, rows, "events.csv").caption(&caption),
    );

    let caption = "On clean audio, as one threshold for all classes falls. A marker shows a system at its own thresholds. The axis starts at one false alarm in the scored audio, and a system without any is marked there too.";
    let plot = Plot::new("recall-false-alarms", "Recall against false alarms", caption);
    section.add(plot.legend(view.legend()).panels(trade_off(view, overall)));

    let mut classes: Vec<&EventRow> =
        events.iter().filter(|row| best.owns(&row.cell) && !row.class.is_empty()).collect();
    // A class without a true event has no recall, and comes last.
    let recall = |row: &EventRow| if row.recall.is_nan() { f64::INFINITY } else { row.recall };
    classes
        .sort_by(|a, b| recall(a).total_cmp(&recall(b)).then(b.false_alarms.cmp(&a.false_alarms)));
    if classes.len() > 1 {
        let panels = classes.iter().filter_map(|row| trade_off(view, row)).take(MAX_CLASS_PANELS);
        let caption = format!(
            "As above, for up to {MAX_CLASS_PANELS} classes, from the lowest recall of {}.",
            best.label
        );
        let plot = Plot::new(
            "recall-false-alarms-by-class",
            "Each class's recall against false alarms",
            caption,
        );
        let plot = plot.legend(view.legend()).panels(panels);
        let blocks = [Block::from(class_table(view, best, &classes)), plot.into()];
        section.add(Block::folded("Each class", blocks));
    }
    section.add(timelines(&view.run.media.timelines));
    section
}

fn recall_of(row: &EventRow) -> Interval {
    Interval { value: row.recall, lo: row.recall_lo, hi: row.recall_hi }
}

fn rate_of(row: &EventRow) -> Interval {
    let (lo, hi) = (row.false_alarms_per_hour_lo, row.false_alarms_per_hour_hi);
    Interval { value: row.false_alarms_per_hour, lo, hi }
}

fn summary(opening: &str, best: &ScoredSystem, row: &EventRow) -> String {
    let interval = measured::bracketed(&rate_of(row), amount);
    format!(
        "{opening}, {} finds {} of {}, with {}: {} an hour{interval}, over all classes.",
        best.system,
        thousands(row.found),
        count(row.true_events, "true event"),
        count(row.false_alarms, "false alarm"),
        amount(row.false_alarms_per_hour),
    )
}

const HEADER: [&str; 5] = ["True events", "Missed", "Recall", "False alarms", "Per hour"];

fn entries(row: &EventRow) -> [Entry; 5] {
    [
        Entry::count(row.true_events),
        Entry::count(row.true_events.saturating_sub(row.found)),
        Entry::figure(&recall_of(row)),
        Entry::count(row.false_alarms),
        measured::entry(Some(&rate_of(row)), amount),
    ]
}

fn class_table(view: &View, best: &ScoredSystem, classes: &[&EventRow]) -> Table {
    let is_further = |metric: Metric| {
        metric.judges_events()
            && !matches!(metric, Metric::OverlapRecall | Metric::FalseAlarmsPerHour)
    };
    let mut metrics = view.metrics.clone();
    metrics.retain(|metric| Metric::from_name(&metric.name).is_some_and(is_further));
    let own = view.run.tables.per_class.iter().filter(|row| best.owns_clean(&row.cell));
    let figures: HashMap<_, _> =
        own.map(|row| ((&*row.class, &*row.metric), &row.figure)).collect();
    let rows = classes.iter().map(|row| {
        let figure = |name| Entry::figure(figures.get(&(&*row.class, name)).copied());
        let further = metrics.iter().map(|metric| figure(&*metric.name));
        [Entry::text(&row.class)].into_iter().chain(entries(row)).chain(further).collect()
    });
    let header = ["Class"].into_iter().chain(HEADER).chain(metrics.iter().map(|own| &*own.title));
    Table::new(format!("Each class's events for {}", best.label), header, rows, "events.csv")
        .caption("Lowest recall first, with 95% intervals.")
}

/// Each shown system's curve for the class of `of_best`; `None` if that has no true event.
fn trade_off(view: &View, of_best: &EventRow) -> Option<XyChart> {
    let EventRow { class, hours, .. } = of_best;
    if of_best.true_events == 0 {
        return None;
    }
    let (tables, lowest) = (&view.run.tables, hours.recip());
    let (mut marks, mut curves) = (Vec::new(), Vec::new());
    for scored in view.shown() {
        let is_own = |cell, own: &String| own == class && scored.owns(cell);
        let mut steps: Vec<(f64, f64)> = Vec::new();
        for corner in tables.event_curves.iter().filter(|row| is_own(&row.cell, &row.class)) {
            let rate = corner.false_alarms_per_hour.max(lowest);
            steps.extend(steps.last().map(|&(_, recall)| (rate, recall)));
            steps.push((rate, corner.recall));
        }
        curves.push(Series::plain(scored.look, Trace::Line, steps));
        let used = tables.events.iter().filter(|row| is_own(&row.cell, &row.class));
        let mark = used.map(|row| (row.false_alarms_per_hour.max(lowest), row.recall));
        marks.push(Series::plain(scored.look, Trace::Scatter, mark));
    }
    let x = Axis::log("False alarms per hour").including([lowest, 10.0 * lowest]);
    Some(XyChart::new(class, x, Axis::unit("Recall"), marks.into_iter().chain(curves)))
}

fn timelines(pictures: &[TimelinePicture]) -> Plot {
    let chart = |picture: &TimelinePicture| TimelineChart {
        title: format!(
            "{}: {} of {} missed, {}",
            picture.file,
            thousands(picture.missed),
            count(picture.found + picture.missed, "event"),
            count(picture.false_alarms, "false alarm")
        ),
        events: picture.events.clone(),
        spectrogram: picture.spectrogram.clone(),
    };
    let system = pictures.first().map_or("", |picture| &picture.system);
    let caption = format!(
        "The recordings in which {system} makes most mistakes. Each class has its true events above its detections. A long recording is shown where its mistakes are densest. A false alarm can be a call that nobody labelled."
    );
    let plot = Plot::new("worst-recordings", "The worst recordings", caption);
    plot.legend(TimelineChart::legend()).panels(pictures.iter().map(chart))
}
