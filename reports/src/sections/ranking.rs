//! The ranking on clean audio, and the paired tests behind it.

use chorus_record::{ComparisonRow, MetricInfo, PairedTest};

use crate::chart::{Axis, LegendKey, Look, Plot, Row, RowChart};
use crate::document::{Block, Entry, Section, Table};
use crate::leads::leads_all;
use crate::text::{self, p_phrase, p_value};
use crate::view::{Condition, ScoredSystem, View, grouped, merit};

/// With more pairs than this, only those that include the best system are plotted.
const MAX_PAIRS: usize = 10;
const MAX_PANELS: usize = 4;

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Scores on clean audio");
    let Some((best, metric, _)) = view.best() else { return section };
    let metrics = &view.metrics;
    if view.scored_systems.len() > 1 {
        let mut caption = "Lines are 95% intervals.".to_owned();
        if !view.comparisons(Condition::CLEAN, &metric.name).is_empty() {
            caption += " “Behind” means that a system is significantly worse than the best; “close” that it could be the best.";
        }
        section.add(
            Plot::new("ranking", "Ranking on clean audio", caption)
                .panels(metrics.iter().take(MAX_PANELS).map(|metric| ranking(view, metric))),
        );
    }
    let figures = metrics.iter().map(|metric| (metric.title.clone(), Condition::CLEAN, *metric));
    section.add(scores(view, "Scores on clean audio", figures).headline(true));

    let dataset = &view.run.info.dataset;
    if dataset.positive.is_none()
        && dataset.classes_with_positive > 0
        && metrics.iter().any(|metric| metric.ranks_scores())
    {
        let classes = text::count(dataset.classes, "class");
        section.add(Block::Note(format!(
            "Macro AP and AUC average over the {} of {classes} that have a positive here.",
            text::thousands(dataset.classes_with_positive)
        )));
    }
    section.add(differences(view, best, metric));
    section.add(Block::folded(
        "Every paired test on clean audio",
        metrics.iter().map(|metric| tests(view, metric)),
    ));
    section
}

/// A row for each system, and a column for each heading with its condition and metric.
pub fn scores<'a>(
    view: &View,
    title: &str,
    columns: impl IntoIterator<Item = (String, Condition<'a>, &'a MetricInfo)>,
) -> Table {
    let columns: Vec<_> = columns.into_iter().collect();
    let entry =
        |scored: &ScoredSystem, &(_, condition, metric): &(String, Condition, &MetricInfo)| Entry {
            strong: leads_all(&view.leads(scored, condition, &metric.name)),
            ..Entry::figure(view.figure(scored, condition, &metric.name).as_ref())
        };
    let rows = view
        .scored_systems
        .iter()
        .map(|scored| scored.row(columns.iter().map(|column| entry(scored, column))));
    let rows: Vec<Vec<Entry>> = rows.collect();
    let header = ["System"].into_iter().chain(columns.iter().map(|(heading, ..)| heading.as_str()));
    let caption = if rows.iter().flatten().any(|entry| entry.strong) {
        "With 95% intervals. Bold marks a significant lead over every other system."
    } else {
        "With 95% intervals."
    };
    Table::new(title, header, rows, "results.csv").caption(caption)
}

fn ranking(view: &View, metric: &MetricInfo) -> RowChart {
    let mut ranked: Vec<_> = view
        .scored_systems
        .iter()
        .filter_map(|scored| Some((scored, view.figure(scored, Condition::CLEAN, &metric.name)?)))
        .collect();
    ranked.sort_by(|a, b| merit(metric, Some(&b.1)).total_cmp(&merit(metric, Some(&a.1))));
    let tests = view.comparisons(Condition::CLEAN, &metric.name);
    let rows = ranked.iter().map(|(scored, figure)| {
        // Each engine has a ranking of its own, whose best trails in no pair.
        let trails = tests.iter().any(|pair| scored.is(&pair.other_system, &pair.other_backend));
        let standing = match trails {
            true if view.is_ruled_out(scored, &metric.name) => ", behind",
            true => ", close",
            false => "",
        };
        Row {
            label: scored.label.clone(),
            marks: vec![(scored.look, *figure)],
            note: text::score(figure.value) + standing,
        }
    });
    let direction = if metric.higher_is_better { "" } else { " (lower is better)" };
    RowChart::new("", Axis::linear(format!("{}{direction}", metric.title)), rows)
}

fn differences(view: &View, best: &ScoredSystem, metric: &MetricInfo) -> Plot {
    let mut tests = view.comparisons(Condition::CLEAN, &metric.name);
    let rank = |system: &str| view.scored_systems.iter().position(|scored| scored.system == system);
    tests.sort_by_cached_key(|pair| (rank(&pair.cell.system), rank(&pair.other_system)));
    if tests.len() > MAX_PAIRS {
        tests.retain(|pair| {
            best.owns(&pair.cell) || best.is(&pair.other_system, &pair.other_backend)
        });
        tests.truncate(MAX_PAIRS);
    }
    let row = |pair: &&ComparisonRow| Row {
        label: format!("{} minus {}", pair.cell.system, pair.other_system),
        marks: vec![(Look::NEUTRAL.hollow(!pair.test.supported), pair.test.difference)],
        note: if pair.test.p_adjusted.is_nan() {
            String::new()
        } else {
            p_phrase(pair.test.p_adjusted)
        },
    };
    // A system that ran on one engine is shown in its rivals' panels.
    let has_one_engine = |system: &str| {
        view.scored_systems.iter().filter(|scored| scored.system == system).count() == 1
    };
    let is_by_engine = view.scored_systems.iter().any(|scored| !has_one_engine(scored.system));
    let engines = grouped(tests, |pair| match is_by_engine {
        true if has_one_engine(&pair.cell.system) => pair.other_backend.as_str(),
        true => pair.cell.backend.as_str(),
        false => "",
    });
    let axis = Axis::linear(format!("Difference in {}", text::in_sentence(&metric.title)));
    let panels = engines.iter().map(|(engine, tests)| {
        let title = if engines.len() > 1 { *engine } else { "" };
        RowChart {
            reference: Some(0.0),
            ..RowChart::new(title, axis.clone(), tests.iter().map(row))
        }
    });
    let caption = "Both systems of a pair are scored on the same recordings, which can tell them apart even where their own intervals overlap. \
        Each line is one pair's 95% interval; p is corrected for the number of pairs, so a line can miss zero and still not be significant.";
    Plot::new("differences", "Paired differences", caption)
        .legend(significance_legend())
        .panels(panels)
}

/// A filled mark is a significant difference, and a hollow one is not.
pub fn significance_legend() -> [LegendKey; 2] {
    [("Significant", false), ("Not significant", true)]
        .map(|(label, hollow)| LegendKey::new(label, Look::NEUTRAL.hollow(hollow)))
}

pub fn significance_entry(test: &PairedTest) -> Entry {
    let word = if test.supported { "significant" } else { "not significant" };
    Entry { strong: test.supported, ..Entry::text(word) }
}

fn tests(view: &View, metric: &MetricInfo) -> Table {
    let rows = view.comparisons(Condition::CLEAN, &metric.name).into_iter().map(|pair| {
        vec![
            view.entry(&pair.cell.system, &pair.cell.backend),
            view.entry(&pair.other_system, &pair.other_backend),
            Entry::figure(&pair.test.difference),
            Entry::number(p_value(pair.test.p_value)),
            Entry::number(p_value(pair.test.p_adjusted)),
            significance_entry(&pair.test),
        ]
    });
    let title = format!("Paired tests of {}", text::in_sentence(&metric.title));
    Table::new(
        title,
        ["Ahead", "Behind", "Difference", "p", "Corrected p", "Verdict"],
        rows,
        "comparisons.csv",
    )
}
