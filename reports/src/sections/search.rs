//! The search for an ensemble, and the score against the time budget.

use chorus_record::{BudgetRow, CLEAN, MetricInfo, SearchRole, SearchRow, stored_name};

use super::ablation::{score, test_row};
use super::ablation_findings::{Test, effect};
use crate::chart::{Axis, LegendKey, Look, Plot, Series, Trace, XyChart};
use crate::document::{Block, Entry, Section, Table};
use crate::leads::TestOutcome;
use crate::text;
use crate::view::{View, grouped};

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("The search for a better ensemble");
    let Some(metric) = view.metric() else { return section };
    let rows = view
        .run
        .tables
        .search
        .iter()
        .filter(|row| row.metric == metric.name && row.cell.condition == CLEAN);
    for (ensemble, rows) in grouped(rows, |row| row.ensemble.as_str()) {
        add_losses(&mut section, view, ensemble);
        section.answer(finding(view, ensemble, &rows, metric));
        section.add(Block::Paragraph(format!(
            "{} The result is {ensemble}-tuned.toml, in the run folder.",
            method(view)
        )));
        let tests = rows
            .iter()
            .map(|row| test_row(view, &stored_name(row.role), &row.cell, &row.test, metric));
        let header = ["System", &metric.title, "Difference", "Corrected p", "Verdict on tuning"];
        section.add(
            Table::new(
                format!("Tuned {ensemble}, on data that the search did not see"),
                header,
                tests,
                "search.csv",
            )
            .caption("On clean audio, with 95% intervals. The difference is the tuned ensemble's score minus that of the row's system.")
            .headline(true),
        );
        section.add(Block::List(
            rows.iter()
                .map(|row| format!("{}: {}", text::heading(&stored_name(row.role)), row.recipe))
                .collect(),
        ));
        let priced: Vec<_> =
            view.run.tables.budget.iter().filter(|row| row.cell.system == ensemble).collect();
        add_budget(&mut section, ensemble, &priced, metric);
    }
    section
}

fn method(view: &View) -> String {
    match view.run.info.suite["ablation"]["folds"].as_u64() {
        Some(folds) => format!(
            "Each of {folds} folds of whole groups is scored by an ensemble tuned on the others; the recipes below are tuned on all of them."
        ),
        None => "The search saw only clean audio from the tuning split.".to_owned(),
    }
}

fn rival(role: SearchRole) -> &'static str {
    match role {
        SearchRole::Tuned => "the tuned ensemble",
        SearchRole::AsWritten => "the ensemble as written",
        SearchRole::BestMember => "the best single member",
        SearchRole::EqualWeights => "the members at equal weights",
    }
}

/// The search sees one metric on clean audio, and what it gains there can cost in any other.
fn add_losses(section: &mut Section, view: &View, ensemble: &str) {
    let rows = view.run.tables.search.iter().filter(|row| row.ensemble == ensemble);
    let (mut losses, mut trades) = (Vec::new(), Vec::new());
    for (rival, rows) in grouped(rows, |row| rival(row.role)) {
        let tests =
            rows.iter().map(|row| Test { cell: &row.cell, metric: &row.metric, test: &row.test });
        let tests = Vec::from_iter(tests);
        let Some(loss) = effect(view, &tests, TestOutcome::Worse) else { continue };
        let gain = effect(view, &tests, TestOutcome::Better);
        let list = if loss.is_outweighed_by(gain.as_ref()) { &mut trades } else { &mut losses };
        list.push(format!("Against {rival}, its {}.", loss.weighed_against(gain.as_ref())));
    }
    if !trades.is_empty() {
        let text = format!("The tuned {ensemble} pays for its gain by another metric:");
        section.caution(text).list(trades, "search.csv");
    }
    if !losses.is_empty() {
        let text = format!(
            "The tuned {ensemble} is significantly worse than a simpler choice, by at least one measure:"
        );
        section.loss(text).list(losses, "search.csv");
    }
}

fn finding(view: &View, ensemble: &str, rows: &[&SearchRow], metric: &MetricInfo) -> String {
    let (tuned, rivals): (Vec<&SearchRow>, Vec<_>) =
        rows.iter().partition(|row| row.role == SearchRole::Tuned);
    let figure = tuned
        .first()
        .and_then(|row| score(view, &row.cell, metric))
        .map_or(text::NO_VALUE.into(), text::with_interval);
    let verdicts = [
        (TestOutcome::Better, "That is significantly better than"),
        (TestOutcome::Worse, "That is significantly worse than"),
        (TestOutcome::Unclear, "That does not differ significantly from"),
    ];
    let sentences = verdicts.map(|(verdict, opening)| {
        let names: Vec<&str> = rivals
            .iter()
            .filter(|row| TestOutcome::of(&row.test, metric) == verdict)
            .map(|row| rival(row.role))
            .collect();
        match verdict {
            _ if names.is_empty() => String::new(),
            TestOutcome::Unclear => format!(" {opening} {}.", text::alternatives(names)),
            _ => format!(" {opening} {}.", text::names(names)),
        }
    });
    format!(
        "Once tuned, {ensemble}'s {} is {figure} on clean audio that the search did not see.{}",
        text::in_sentence(&metric.title),
        sentences.concat()
    )
}

/// The tuned ensemble's row is the last.
fn add_budget(section: &mut Section, ensemble: &str, rows: &[&BudgetRow], metric: &MetricInfo) {
    let Some((winner, frontier)) = rows.split_last() else { return };
    let (measured, audio) = (
        winner.measured_seconds.unwrap_or(winner.seconds),
        format!("{} h of audio", text::number(winner.audio_hours)),
    );
    let (takes, budget) = (text::roughly(measured), text::number(winner.budget_seconds));
    let sentence = |relation: &str| {
        format!(
            "Timed as a whole, the tuned {ensemble} ({}) needs {takes} s for {audio}, {relation} the budget of {budget} s.",
            winner.members
        )
    };
    if measured <= winner.budget_seconds {
        section.answer(sentence("within"));
    } else {
        section.failure(sentence("over"));
    }

    let looks = [
        ("Tuned, timed as a whole", Look::new(1, 1)),
        ("Scored split", Look::new(0, 0)),
        ("Tuning split", Look::NEUTRAL.hollow(true)),
    ];
    let series = vec![
        Series::new(looks[0].1, Trace::Scatter, [(measured, winner.figure)]),
        Series::new(
            looks[1].1,
            Trace::Marked,
            frontier.iter().map(|row| (row.seconds, row.figure)),
        ),
        Series::plain(
            looks[2].1,
            Trace::Marked,
            frontier.iter().map(|row| (row.seconds, row.tuning_value)),
        ),
    ];
    let x = Axis::linear(format!("Time for {audio} (s)")).including([0.0]);
    let chart = XyChart::new("", x, Axis::linear(metric.title.clone()), series);
    let caption = "Each point is the set of members that did best on the tuning split for its time, at equal weights. \
        A set's time is the sum of its members', which counts shared decoding more than once. The band is the 95% interval.";
    let legend = looks.map(|(label, look)| LegendKey::new(label, look));
    section.add(
        Plot::new(
            format!("budget-{}", text::slug(ensemble)),
            "Score against the time budget",
            caption,
        )
        .legend(legend)
        .panels([chart]),
    );

    let rows = frontier.iter().map(|row| {
        let seconds = Entry::number(text::roughly(row.seconds));
        vec![
            Entry::text(&row.members),
            seconds,
            Entry::number(text::score(row.tuning_value)),
            Entry::figure(&row.figure),
        ]
    });
    let header = ["Members", "Seconds", "Tuning split", "Scored split"];
    section.add(Table::new(
        format!("The best members for their time, on {audio}"),
        header,
        rows,
        "budget.csv",
    ));
}
