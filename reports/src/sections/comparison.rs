//! What changed since an earlier run.

use chorus_core::Task;
use chorus_record::{
    AnswerChange, CLEAN, ChangeRow, DifferenceRow, FigureChange, MAX_LOGIT_DIFF, Measure,
    stored_name,
};

use super::changed_parts;
use crate::chart::{Axis, Look, Plot, Row, RowChart};
use crate::document::{Entry, Section, Table};
use crate::measured::{self, digits, place, range};
use crate::text::{self, count};
use crate::view::{Condition, View, grouped};

const MAX_PANELS: usize = 4;
const MAX_ROWS: usize = 24;

fn name(row: &DifferenceRow) -> String {
    place(&row.cell, row.batch, row.threads, &row.metric)
}

fn is_clear(row: &DifferenceRow) -> bool {
    matches!(row.change, FigureChange::Worse | FigureChange::Better)
}

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Against the earlier run");
    let tables = &view.run.tables;
    let mut rows: Vec<&DifferenceRow> =
        tables.differences.iter().filter(|row| row.metric != MAX_LOGIT_DIFF).collect();
    if rows.is_empty() {
        return section;
    }
    let plot = plot(view, &rows);
    rows.sort_by_key(|row| {
        (!is_clear(row), row.change != FigureChange::Worse, row.batch.is_some())
    });
    add_findings(&mut section, view, &rows);

    // Beside a run's own tables, the terminal has room for these only if something changed.
    let is_alone = tables.results.is_empty();
    let entries = rows.iter().map(|row| {
        let digits = digits(&row.metric);
        vec![
            Entry::text(format!("{}: {}", name(row), row.metric)),
            Entry::number(digits(row.before)),
            Entry::number(digits(row.after)),
            measured::entry(Some(&row.difference), digits),
            verdict_entry(row.change),
        ]
    });
    let caption = "Later minus earlier, with 95% intervals. Quality is paired clip by clip, and its significance allows for the number of figures. Times are not paired: the machine may have drifted between the runs.";
    let table = Table::new(
        "Differences",
        ["Figure", "Earlier", "Later", "Difference", "Change"],
        entries,
        "differences.csv",
    );
    section.add(table.caption(caption).headline(is_alone || is_clear(rows[0])));
    changed_parts::add(&mut section, view);
    section.add(plot);
    section.add(changed_clips(view).headline(is_alone));
    section
}

fn movement(view: &View, row: &DifferenceRow) -> String {
    let digits = digits(&row.metric);
    let unit =
        Measure::from_name(&row.metric).map_or(String::new(), |own| format!(" {}", own.unit()));
    format!(
        "{} {} from {} to {}{unit} (95% interval of the change: {}).",
        view.subject(&row.cell, row.batch, row.threads, &row.metric),
        if row.after < row.before { "fell" } else { "rose" },
        digits(row.before),
        digits(row.after),
        range(&row.difference, digits),
    )
}

fn add_findings(section: &mut Section, view: &View, rows: &[&DifferenceRow]) {
    let with = |change| {
        Vec::from_iter(
            rows.iter().filter(|row| row.change == change).map(|row| movement(view, row)),
        )
    };
    let (worse, better) = (with(FigureChange::Worse), with(FigureChange::Better));
    let all = count(rows.len(), "overall figure");
    let told = |found: &[String], way: &str| {
        let found = text::thousands(found.len());
        format!("Against the earlier run, {found} of {all} got significantly {way}.")
    };
    let is_quiet = worse.is_empty() && better.is_empty();
    if !worse.is_empty() {
        section.loss(told(&worse, "worse")).list(worse, "differences.csv");
    }
    if !better.is_empty() {
        section.answer(told(&better, "better")).list(better, "differences.csv");
    }
    if rows.iter().all(|row| row.change == FigureChange::Same) {
        section.answer("Every overall figure is the same as in the earlier run.");
    } else if is_quiet {
        let moved = rows.iter().filter(|row| row.change == FigureChange::Unclear);
        let likeliest = moved
            .filter(|row| !row.p_adjusted.is_nan())
            .min_by(|a, b| a.p_adjusted.total_cmp(&b.p_adjusted));
        let text = "Against the earlier run, no overall figure changed significantly.";
        section.answer(text).list(likeliest.map(|row| movement(view, row)), "differences.csv");
    }
    if let Some(text) = changed_answers(view) {
        section.detail(text);
    }
    if rows.iter().any(|row| row.change == FigureChange::OtherMachine) {
        section.caution("The two runs were timed on different machines, so their times say nothing of the change.");
    }
}

fn changed_answers(view: &View) -> Option<String> {
    let clean: Vec<_> =
        view.run.tables.changes.iter().filter(|row| row.cell.condition == CLEAN).collect();
    let words = match view.run.info.dataset.task {
        Some(Task::Multilabel) => ["to more mistakes", "to fewer mistakes", "to as many mistakes"],
        _ => ["from right to wrong", "from wrong to right", "from one wrong class to another"],
    };
    let kinds = [AnswerChange::Broken, AnswerChange::Fixed, AnswerChange::Changed];
    let parts = kinds.into_iter().zip(words).filter_map(|(kind, words)| {
        let count = clean.iter().filter(|row| row.change == kind).count();
        let amount =
            if count == clean.len() && count > 1 { "all".into() } else { text::thousands(count) };
        (count > 0).then(|| format!("{amount} went {words}"))
    });
    let parts: Vec<String> = parts.collect();
    let first = clean.first()?;
    let whose =
        if clean.iter().all(|row| row.cell == first.cell) { "" } else { " of all the systems" };
    Some(format!(
        "On clean audio, {}{whose} changed: {}.",
        count(clean.len(), "answer"),
        text::names(parts.iter().map(String::as_str))
    ))
}

/// A significant loss is red, and a significant gain bold.
pub fn verdict_entry(change: FigureChange) -> Entry {
    let word = if change == FigureChange::Unclear {
        "not significant".into()
    } else {
        stored_name(change)
    };
    Entry { strong: change == FigureChange::Better, ..Entry::text(word) }
        .bad_if(change == FigureChange::Worse)
}

fn plot(view: &View, rows: &[&DifferenceRow]) -> Plot {
    let quality = rows.iter().filter(|row| {
        Measure::from_name(&row.metric).is_none() && row.change != FigureChange::Same
    });
    let panels =
        grouped(quality, |row| &row.metric).into_iter().take(MAX_PANELS).map(|(metric, rows)| {
            let marks = rows.into_iter().take(MAX_ROWS).map(|row| {
                let colour = if row.change == FigureChange::Worse { 4 } else { 0 };
                let look =
                    if is_clear(row) { Look::new(colour, 0) } else { Look::NEUTRAL.hollow(true) };
                Row {
                    label: name(row),
                    marks: vec![(look, row.difference)],
                    note: verdict_entry(row.change).text,
                }
            });
            RowChart {
                reference: Some(0.0),
                ..RowChart::new(view.title_of(metric), Axis::linear("Later minus earlier"), marks)
            }
        });
    Plot::new(
        "differences",
        "Paired differences",
        "Lines are 95% intervals. Figures that did not move are left out.",
    )
    .panels(panels)
}

fn changed_clips(view: &View) -> Table {
    let mut changes: Vec<&ChangeRow> = view.run.tables.changes.iter().collect();
    changes.sort_by_key(|row| {
        (
            row.cell.condition != CLEAN,
            row.change != AnswerChange::Broken,
            row.change != AnswerChange::Fixed,
        )
    });
    let is_mixed = changes.iter().any(|row| row.cell != changes[0].cell);
    let entries = changes.iter().map(|row| {
        let start =
            row.start_s.map(|start| format!(" at {} s", text::number(start))).unwrap_or_default();
        let condition = Some(Condition::of(&row.cell)).filter(|own| *own != Condition::CLEAN);
        let condition = condition.map(|own| format!(", {}", own.label())).unwrap_or_default();
        let of = if is_mixed {
            format!(" ({} on {}{condition})", row.cell.system, row.cell.backend)
        } else {
            condition
        };
        let [label, before, after] = [&row.label, &row.before, &row.after]
            .map(|names| if names.is_empty() { "(none)" } else { names });
        // Otherwise one of the two answers is the label.
        let is_plain = row.label == row.before || row.label == row.after;
        let detail = if is_plain { String::new() } else { format!("labelled {label}") };
        vec![
            Entry::text(format!("{}{start}{of}", row.file)),
            Entry { detail, ..Entry::text(format!("{before} → {after}")) },
            Entry::text(stored_name(row.change)),
        ]
    });
    Table::new(
        "Answers that changed",
        ["Clip", "Earlier → later", "Change"],
        entries,
        "changes.csv",
    )
}
