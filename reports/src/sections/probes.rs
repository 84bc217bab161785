//! What each system says of sounds that hold none of its classes.

use chorus_record::Interval;

use crate::chart::{Axis, Plot, RowChart};
use crate::document::{Block, Entry, Section, Table};
use crate::text::{answer, fixed, score};
use crate::view::{ScoredSystem, View, grouped};

/// A false detection with at least this score is mentioned in the findings.
const CONFIDENT: f64 = 0.5;

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Sounds of no class");
    let rows = &view.run.tables.probes;
    if rows.is_empty() {
        return section;
    }
    let own = rows.iter().filter(|row| {
        view.scored_systems.first().is_some_and(|best| best.is(&row.system, &row.backend))
    });
    if let Some(row) = own
        .filter(|row| row.top_score >= CONFIDENT && !row.top_label.is_empty())
        .max_by(|a, b| a.top_score.total_cmp(&b.top_score))
    {
        let (system, label, probe) = (&row.system, &row.top_label, &row.probe);
        section.aside(format!("A high score does not prove that a class is there: given only “{probe}”, {system} answers {label} with a score of {}.", fixed(row.top_score, 2)));
    }
    let probes = grouped(rows, |row| row.probe.as_str()).into_iter().map(|(probe, rows)| {
        let row =
            |scored: &ScoredSystem| rows.iter().find(|row| scored.is(&row.system, &row.backend));
        view.marks(probe, |scored| {
            Some(Interval::value_only(row(scored).map_or(f64::NAN, |row| row.top_score)))
        })
    });
    let chart =
        RowChart { bars: true, ..RowChart::new("", Axis::unit("Score of the top class"), probes) };
    let caption = "These sounds are generated, and hold nothing that a system should name. The longer the bar, the surer the system is of its answer.";
    section.add(
        Plot::new("probes", "Confidence on silence, tones and noise", caption)
            .legend(view.legend())
            .panels([chart]),
    );
    section.add(view.shown_note());
    let answers = rows.iter().map(|row| {
        vec![
            view.entry(&row.system, &row.backend),
            Entry::text(&row.probe),
            Entry::text(answer(&row.top_label)),
            Entry::number(score(row.top_score)),
        ]
    });
    section.add(Block::folded(
        "The answers",
        [Table::new(
            "Answers to each probe",
            ["System", "Probe", "Answer", "Score"],
            answers,
            "probes.csv",
        )],
    ));
    section
}
