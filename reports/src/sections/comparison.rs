//! What changed since an earlier run.

use chorus_record::{
    AnswerChange, CLEAN, ChangeRow, DifferenceRow, FigureChange, MAX_LOGIT_DIFF, Measure,
    stored_name,
};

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
        (!is_clear(row), row.batch.is_some(), row.change != FigureChange::Worse)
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
            Entry { strong: is_clear(row), ..Entry::text(stored_name(row.change)) },
        ]
    });
    let caption = "Later minus earlier, with 95% intervals. Quality is paired clip by clip, and a change is called only if it survives Holm's correction for the number of figures. Times are not paired: the machine may have drifted between the runs.";
    let table = Table::new(
        "Differences",
        ["Figure", "Earlier", "Later", "Difference", "Change"],
        entries,
        "differences.csv",
    );
    section.add(table.caption(caption).headline(is_alone || is_clear(rows[0])));
    section.add(plot);
    section.add(changed_clips(view).headline(is_alone));
    section
}

/// `rows` start with the clear changes.
fn add_findings(section: &mut Section, view: &View, rows: &[&DifferenceRow]) {
    let with = |change| rows.iter().filter(|row| row.change == change).count();
    let (all, first) = (count(rows.len(), "figure"), rows[0]);
    let text = match (with(FigureChange::Worse), with(FigureChange::Better)) {
        _ if with(FigureChange::Same) == rows.len() => {
            "Every figure is the same as in the earlier run.".into()
        }
        (0, 0) => format!("Against the earlier run, the data shows no clear change in {all}."),
        (worse, better) => format!(
            "Against the earlier run, of {all}, {worse} got worse and {better} better: {} of {} went from {} to {} (difference {}).",
            first.metric,
            name(first),
            digits(&first.metric)(first.before),
            digits(&first.metric)(first.after),
            range(&first.difference, digits(&first.metric)),
        ),
    };
    if with(FigureChange::Worse) > 0 {
        section.loss(text)
    } else {
        section.answer(text)
    };
    let clean: Vec<_> =
        view.run.tables.changes.iter().filter(|row| row.cell.condition == CLEAN).collect();
    let those = |change| clean.iter().filter(|row| row.change == change).count();
    if !clean.is_empty() {
        let (broken, fixed) = (those(AnswerChange::Broken), those(AnswerChange::Fixed));
        section.answer(format!(
            "On clean audio, {} changed: {broken} for the worse and {fixed} for the better.",
            count(clean.len(), "answer")
        ));
    }
    if with(FigureChange::OtherMachine) > 0 {
        section.caution("The two runs were timed on different machines, so their times say nothing of the change.");
    }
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
                    note: stored_name(row.change),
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
