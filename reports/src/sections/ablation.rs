//! What each member and rule adds to an ensemble.

use chorus_record::{AblationRow, CLEAN, Cell, DiversityRow, Interval, MetricInfo, PairedTest};

use super::ablation_findings;
use super::ranking::significance_legend;
use crate::chart::{Axis, Look, Plot, Row, RowChart};
use crate::document::{Block, Entry, Section, Table};
use crate::leads::TestOutcome;
use crate::text;
use crate::view::{Condition, View, grouped};

const MAX_NOISY_PANELS: usize = 6;

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("What each member and rule adds");
    let Some(metric) = view.metric() else { return section };
    for (ensemble, all) in grouped(&view.run.tables.ablation, |row| row.ensemble.as_str()) {
        ablation_findings::add(&mut section, view, ensemble, &all);
        let rows = all.iter().copied().filter(|row| row.metric == metric.name);
        let mut conditions = grouped(rows, |row| Condition::of(&row.cell));
        let Some((_, clean)) = (!conditions.is_empty()).then(|| conditions.remove(0)) else {
            continue;
        };
        let caption = "Each variant minus the ensemble as written, on the same recordings, with its 95% interval. \
            Verdicts are corrected for the number of variants, so a line can miss zero and still not be significant.";
        let plot = |name: &str, title: String| {
            Plot::new(format!("{name}-{}", text::slug(ensemble)), title, caption)
                .legend(significance_legend())
        };
        section.add(
            plot("ablation", format!("Variants of {ensemble} on clean audio"))
                .panels([forest("", &clean, metric)]),
        );
        let has_difference = |metric: &MetricInfo| {
            let mut supported = all.iter().filter(|row| row.test.supported);
            supported.any(|row| row.metric == metric.name && row.cell.condition == CLEAN)
        };
        section.add(table(view, ensemble, &all, metric).headline(true));
        let (open, folded): (Vec<&MetricInfo>, Vec<_>) =
            view.metrics[1..].iter().partition(|metric| has_difference(metric));
        open.into_iter().for_each(|metric| section.add(table(view, ensemble, &all, metric)));
        let folded = folded.into_iter().map(|metric| table(view, ensemble, &all, metric));
        section.add(Block::folded("Metrics by which no variant differs significantly", folded));
        section.add(altered_table(view, ensemble, &all));

        let step = conditions.len().div_ceil(MAX_NOISY_PANELS).max(1);
        let panels = conditions
            .iter()
            .rev()
            .step_by(step)
            .rev()
            .map(|(condition, rows)| forest(&condition.label(), rows, metric));
        section.add(
            plot("ablation-noisy", format!("Variants of {ensemble} on altered audio"))
                .panels(panels),
        );
        if step > 1 {
            section.add(Block::Note(format!(
                "The plot samples the {} conditions; ablation.csv has them all.",
                conditions.len()
            )));
        }
        let pairs = view
            .run
            .tables
            .diversity
            .iter()
            .filter(|row| row.cell.system == ensemble && row.cell.condition == CLEAN);
        section.add(diversity(ensemble, pairs));
    }
    section
}

/// Each variant on clean audio.
fn table(view: &View, ensemble: &str, rows: &[&AblationRow], metric: &MetricInfo) -> Table {
    let rows = rows.iter().filter(|row| row.metric == metric.name && row.cell.condition == CLEAN);
    let rows = rows.map(|row| test_row(view, &row.variant, &row.cell, &row.test, metric));
    let header = ["Variant", &metric.title, "Difference", "Corrected p", "Verdict"];
    let title = format!("Variants of {ensemble}, by {}", text::in_sentence(&metric.title));
    Table::new(title, header, rows, "ablation.csv")
        .caption("On clean audio, with 95% intervals. The difference is the variant's score minus the ensemble's.")
}

/// The significant differences on altered audio, by any metric.
fn altered_table(view: &View, ensemble: &str, rows: &[&AblationRow]) -> Table {
    let rows = rows.iter().filter(|row| row.test.supported && row.cell.condition != CLEAN);
    let rows = rows.filter_map(|row| {
        let metric = view.metrics.iter().find(|metric| metric.name == row.metric)?;
        let mut entries = test_row(view, &row.variant, &row.cell, &row.test, metric);
        entries.splice(
            1..1,
            [Entry::text(Condition::of(&row.cell).label()), Entry::text(&metric.title)],
        );
        Some(entries)
    });
    let header =
        ["Variant", "Condition", "Metric", "Score", "Difference", "Corrected p", "Verdict"];
    let title = format!("Variants that differ significantly from {ensemble} on altered audio");
    Table::new(title, header, rows, "ablation.csv")
}

fn forest(title: &str, rows: &[&AblationRow], metric: &MetricInfo) -> RowChart {
    let row = |row: &&AblationRow| Row {
        label: row.variant.clone(),
        marks: vec![(Look::NEUTRAL.hollow(!row.test.supported), row.test.difference)],
        note: if row.test.supported {
            TestOutcome::of(&row.test, metric).word().into()
        } else {
            String::new()
        },
    };
    let axis = Axis::linear(format!("Difference in {}", text::in_sentence(&metric.title)));
    RowChart { reference: Some(0.0), ..RowChart::new(title, axis, rows.iter().map(row)) }
}

/// A system's label and score, then a test's difference, corrected p and verdict.
pub(super) fn test_row(
    view: &View,
    label: &str,
    cell: &Cell,
    test: &PairedTest,
    metric: &MetricInfo,
) -> Vec<Entry> {
    let mut row = vec![Entry::text(label), Entry::figure(score(view, cell, metric))];
    if !test.difference.value.is_nan() {
        let outcome = TestOutcome::of(test, metric);
        let verdict =
            Entry { strong: outcome == TestOutcome::Better, ..Entry::text(outcome.word()) }
                .bad_if(outcome == TestOutcome::Worse);
        row.extend([
            Entry::figure(&test.difference),
            Entry::number(text::p_value(test.p_adjusted)),
            verdict,
        ]);
    }
    row.resize(5, Entry::default());
    row
}

pub(super) fn score<'a>(view: &View<'a>, cell: &Cell, metric: &MetricInfo) -> Option<&'a Interval> {
    view.run
        .tables
        .results
        .iter()
        .find(|row| row.cell == *cell && row.metric == metric.name)
        .map(|row| &row.figure)
}

fn diversity<'a>(ensemble: &str, pairs: impl Iterator<Item = &'a DiversityRow>) -> Table {
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_by(|a, b| b.error_correlation.total_cmp(&a.error_correlation));
    let rows = pairs.into_iter().map(|pair| {
        let correlation = Entry::number(text::score(pair.error_correlation));
        vec![
            Entry::text(&pair.member),
            Entry::text(&pair.other_member),
            correlation,
            Entry::figure(&pair.disagreement),
        ]
    });
    let header =
        ["Member", "Other member", "Correlation of errors", "Share of answers that differ"];
    Table::new(format!("Diversity of {ensemble}'s members"), header, rows, "diversity.csv")
        .caption("On clean audio, the most alike first. Members whose errors go together add little to each other.")
}
