//! What each member and rule adds to an ensemble.

use chorus_record::{AblationRow, CLEAN, Cell, DiversityRow, Interval, MetricInfo, PairedTest};

use super::ranking::significance_legend;
use crate::chart::{Axis, Look, Plot, Row, RowChart};
use crate::document::{Block, Entry, Section, Table};
use crate::text;
use crate::view::{Condition, View, grouped};

const MAX_NOISY_PANELS: usize = 6;

/// What a paired test says of its first system.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TestOutcome {
    Better,
    Worse,
    Unclear,
}

impl TestOutcome {
    pub fn of(test: &PairedTest, metric: &MetricInfo) -> Self {
        match (test.supported, metric.direction().merit(test.difference.value) > 0.0) {
            (false, _) => Self::Unclear,
            (true, true) => Self::Better,
            (true, false) => Self::Worse,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Unclear => "cannot tell",
        }
    }
}

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("What each member and rule adds");
    let Some(metric) = view.metric() else { return section };
    let rows = view.run.tables.ablation.iter().filter(|row| row.metric == metric.name);
    for (ensemble, rows) in grouped(rows, |row| row.ensemble.as_str()) {
        let mut conditions = grouped(rows, |row| Condition::of(&row.cell));
        let (_, clean) = conditions.remove(0);
        section.answer(finding(ensemble, &clean, metric));
        if let Some(text) = noisy_finding(ensemble, &conditions, metric) {
            section.answer(text);
        }
        let caption = "Each variant minus the ensemble as written, on the same recordings, with its 95% interval. \
            Verdicts are corrected for the number of variants, so a line can miss zero and still not count.";
        let plot = |name: &str, title: String| {
            Plot::new(format!("{name}-{}", text::slug(ensemble)), title, caption)
                .legend(significance_legend())
        };
        section.add(
            plot("ablation", format!("Variants of {ensemble} on clean audio"))
                .panels([forest("", &clean, metric)]),
        );
        let rows =
            clean.iter().map(|row| test_row(view, &row.variant, &row.cell, &row.test, metric));
        let header = ["Variant", &metric.title, "Minus the ensemble", "Corrected p", "Verdict"];
        section.add(
            Table::new(format!("Variants of {ensemble}"), header, rows, "ablation.csv")
                .headline(true),
        );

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

fn finding(ensemble: &str, rows: &[&AblationRow], metric: &MetricInfo) -> String {
    let title = text::in_sentence(&metric.title);
    let clause = |verdict: TestOutcome| {
        let labels: Vec<String> = rows
            .iter()
            .filter(|row| TestOutcome::of(&row.test, metric) == verdict)
            .map(|row| format!("“{}”", row.variant))
            .collect();
        let verb = if labels.len() == 1 { "is" } else { "are" };
        (!labels.is_empty()).then(|| {
            format!("{} {verb} {}", text::names(labels.iter().map(String::as_str)), verdict.word())
        })
    };
    let clauses: Vec<String> =
        [TestOutcome::Better, TestOutcome::Worse].into_iter().filter_map(clause).collect();
    let variants = text::count(rows.len(), "variant");
    if clauses.is_empty() {
        return format!(
            "The data cannot tell {ensemble} from any of its {variants} in clean {title}. That does not show that they are equal: more recordings would narrow the intervals."
        );
    }
    let unclear = match rows.iter().filter(|row| !row.test.supported).count() {
        0 => String::new(),
        count => format!(" The data cannot tell the other {count} from it."),
    };
    format!("Of {ensemble}'s {variants}, {} in clean {title}.{unclear}", clauses.join(", and "))
}

/// The variant that is better in the most altered conditions, if any is in one.
fn noisy_finding(
    ensemble: &str,
    conditions: &[(Condition<'_>, Vec<&AblationRow>)],
    metric: &MetricInfo,
) -> Option<String> {
    let rows = conditions.iter().flat_map(|(_, rows)| rows.iter().copied());
    let better = rows.filter(|row| TestOutcome::of(&row.test, metric) == TestOutcome::Better);
    let gain =
        |rows: &[&AblationRow]| rows.iter().map(|row| row.test.difference.value.abs()).sum::<f64>();
    let (variant, wins) = grouped(better, |row| row.variant.as_str())
        .into_iter()
        .max_by(|(_, a), (_, b)| a.len().cmp(&b.len()).then(gain(a).total_cmp(&gain(b))))?;
    Some(format!(
        "On altered audio, “{variant}” is better than {ensemble} in {} of {}.",
        wins.len(),
        text::count(conditions.len(), "condition")
    ))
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
        let verdict =
            Entry { strong: test.supported, ..Entry::text(TestOutcome::of(test, metric).word()) };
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
