//! Which classes are confused with which, on clean audio.

use std::collections::HashMap;

use chorus_record::ConfusionRow;

use crate::chart::{HeatCell, HeatMap, Plot};
use crate::document::{Block, Entry, Section, Table};
use crate::text::{self, roughly};
use crate::view::{ScoredSystem, View, distinct, grouped};

/// A matrix of more classes shows only those in the commonest confusions.
const MAX_CLASSES: usize = 40;
const MAX_MATRICES: usize = 5;
const MAX_PAIRS: usize = 10;

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Confusion");
    let own = |scored: &ScoredSystem| {
        view.run
            .tables
            .confusion
            .iter()
            .filter(|row| scored.owns_clean(&row.cell))
            .collect::<Vec<_>>()
    };
    let mut matrices = view
        .shown()
        .into_iter()
        .map(|scored| (scored, own(scored)))
        .filter(|(_, rows)| !rows.is_empty())
        .take(MAX_MATRICES);
    let Some((best, rows)) = matrices.next() else { return section };
    section.add(plot(view, best, &rows));
    add_never_right(&mut section, view, best, &rows);

    // With two classes, a list of confusions would only repeat the matrix.
    if distinct(rows.iter().map(|row| &row.label)).len() > 2 {
        let pairs = commonest(&rows);
        let caption = match pairs.len().saturating_sub(MAX_PAIRS) {
            0 => "With 95% intervals.".to_owned(),
            more => {
                format!("With 95% intervals. confusion.csv has {} more.", text::thousands(more))
            }
        };
        let pairs = pairs.into_iter().take(MAX_PAIRS).map(|row| {
            vec![
                Entry::text(&row.label),
                Entry::text(text::answer(&row.predicted)),
                Entry::number(count(row)),
                Entry::figure(&row.share),
            ]
        });
        let header = [
            "True class".into(),
            "Taken for".into(),
            text::heading(&format!("{}s", view.unit())),
            "Share of the class".into(),
        ];
        section.add(
            Table::new(
                format!("Commonest confusions of {}", best.label),
                header,
                pairs,
                "confusion.csv",
            )
            .caption(&caption),
        );
    }
    section.add(Block::folded(
        "Matrices of the next systems",
        matrices.map(|(scored, rows)| plot(view, scored, &rows)),
    ));
    section
}

fn count(row: &ConfusionRow) -> String {
    if row.count.fract() == 0.0 { text::thousands(row.count as usize) } else { roughly(row.count) }
}

/// The share of each class that is answered right. A class that never is has no entry.
fn right_shares<'a>(rows: &[&'a ConfusionRow]) -> HashMap<&'a str, f64> {
    let right = rows.iter().filter(|row| row.label == row.predicted);
    right.map(|row| (&*row.label, row.share.value)).collect()
}

fn add_never_right(
    section: &mut Section,
    view: &View,
    best: &ScoredSystem,
    rows: &[&ConfusionRow],
) {
    let right = right_shares(rows);
    let wrong = rows.iter().filter(|row| !right.contains_key(&*row.label));
    let sizes = grouped(wrong, |row| &row.label)
        .into_iter()
        .map(|(class, own)| (class, own.iter().map(|row| row.count).sum::<f64>().round() as usize));
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    if !sizes.is_empty() {
        let text = format!(
            "On clean audio, {} is never right about {}:",
            best.label,
            text::count(sizes.len(), "class")
        );
        let items = sizes
            .into_iter()
            .map(|(class, size)| format!("{class} ({})", text::count(size, view.unit())));
        section.detail(text).list(items, "confusion.csv");
    }
}

fn commonest<'a>(rows: &[&'a ConfusionRow]) -> Vec<&'a ConfusionRow> {
    let mut mistakes: Vec<_> =
        rows.iter().copied().filter(|row| row.label != row.predicted).collect();
    let right = right_shares(rows);
    let right = |row: &ConfusionRow| right.get(&*row.label).copied().unwrap_or(0.0);
    // In a small set most counts tie, and then the classes that are most often wrong come first.
    mistakes.sort_by(|a, b| b.count.total_cmp(&a.count).then(right(a).total_cmp(&right(b))));
    mistakes
}

fn plot(view: &View, scored: &ScoredSystem, rows: &[&ConfusionRow]) -> Plot {
    let mut classes = distinct(
        commonest(rows).iter().chain(rows).flat_map(|row| [row.label.as_str(), &row.predicted]),
    );
    let mut caption = format!(
        "Numbers count {}s on clean audio; the shade is their share of the true class.",
        view.unit()
    );
    if classes.len() > MAX_CLASSES {
        caption += &format!(
            " Of {}, these are the {MAX_CLASSES} in the commonest confusions; confusion.csv has them all.",
            text::count(classes.len(), "class")
        );
        classes.truncate(MAX_CLASSES);
    }
    // No answer has the last column, and no row.
    classes.sort_by_key(|class| (class.is_empty(), *class));
    let places: HashMap<&str, usize> = classes.iter().copied().zip(0..).collect();
    let cell = |row: &&ConfusionRow| {
        Some(HeatCell {
            row: *places.get(&*row.label)?,
            column: *places.get(&*row.predicted)?,
            share: row.share.value,
            text: count(row),
        })
    };
    let names: Vec<String> = classes.iter().map(|class| text::answer(class).into()).collect();
    let matrix = HeatMap {
        rows: names[..classes.partition_point(|class| !class.is_empty())].to_vec(),
        columns: names,
        cells: rows.iter().filter_map(cell).collect(),
        title: String::new(),
        axes: ["True class".into(), "Predicted class".into()],
        scale: "Share of the true class".into(),
    };
    Plot::new(
        format!("confusion-{}", scored.label),
        format!("Confusion matrix of {}", scored.label),
        caption,
    )
    .panels([matrix])
}
