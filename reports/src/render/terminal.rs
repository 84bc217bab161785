//! The findings and the headline tables as plain text.

use comfy_table::{
    CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, TableStyle, Width,
};

use crate::document::{Block, Document, Table};
use crate::findings::{Findings, Importance};
use crate::text::printable;

const WIDTH: u16 = 100;
/// A longer name is wrapped, to leave room for the figures.
const TEXT_COLUMN_WIDTH: u16 = 42;

pub fn render(document: &Document) -> String {
    let mut parts =
        vec![hanging([("", document.title.as_str()), ("", &document.facts.join(" · "))])];
    parts.push(findings(&document.findings));
    for block in document.blocks() {
        if let Block::Table(table @ Table { headline: true, .. }) = block {
            parts.push(format!("{}\n{}", hanging([("", table.title.as_str())]), fitted(table)));
        }
    }
    parts.join("\n\n") + "\n"
}

fn findings(findings: &Findings) -> String {
    let mut lines: Vec<(&str, String)> = Vec::new();
    for finding in &findings.open {
        let bullet = match finding.importance {
            Importance::Failure | Importance::Loss => "✗ ",
            Importance::Alarm | Importance::Caution => "! ",
            Importance::Answer | Importance::Detail => "• ",
        };
        lines.push((bullet, finding.text.clone()));
        lines.extend(finding.open_items().iter().map(|item| ("  - ", item.clone())));
        lines.extend(
            finding.more().map(|more| ("  - ", format!("{} in {}", more.heading, more.file))),
        );
    }
    if !findings.folded.is_empty() {
        lines.push(("• ", format!("{} in report.html", findings.folded_heading())));
    }
    hanging(lines.iter().map(|(bullet, text)| (*bullet, text.as_str())))
}

/// Wraps each text beside its bullet.
fn hanging<'a>(items: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut lines = Vec::new();
    for (bullet, text) in items {
        let indent = bullet.chars().count();
        let mut wrapped = comfy_table::Table::new();
        wrapped
            .load_style(TableStyle::new())
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(WIDTH - indent as u16)
            .add_row([printable(text)]);
        wrapped.column_iter_mut().for_each(|column| _ = column.set_padding((0, 0)));
        lines.extend(wrapped.lines().enumerate().map(|(index, line)| {
            format!("{:indent$}{}", if index == 0 { bullet } else { "" }, line.trim_end())
        }));
    }
    lines.join("\n")
}

/// The table with its intervals if they fit; else without, in as many pieces as it takes.
fn fitted(table: &Table) -> String {
    let count = table.header.len();
    let keys = table.key_columns();
    let piece = |from: usize, to: usize, details: bool| {
        grid(table, &(0..keys).chain(from..to).collect::<Vec<_>>(), details)
    };
    let fits = |grid: &comfy_table::Table| {
        grid.lines().nth(1).is_none_or(|rule| rule.chars().count() <= WIDTH.into())
    };
    if let Some(whole) = Some(piece(keys, count, true)).filter(fits) {
        return whole.trim_fmt();
    }
    let (mut pieces, mut from) = (Vec::new(), keys);
    while from < count {
        let to = (from + 2..=count)
            .take_while(|to| fits(&piece(from, *to, false)))
            .last()
            .unwrap_or(from + 1);
        pieces.push(piece(from, to, false).trim_fmt());
        from = to;
    }
    pieces.join("\n\n")
}

fn grid(table: &Table, columns: &[usize], details: bool) -> comfy_table::Table {
    let rule = LineStyle::none().fill('─');
    let mut grid = comfy_table::Table::new();
    grid.load_style(TableStyle::new().header_separator(rule));
    grid.set_header(columns.iter().map(|column| printable(&table.header[*column])));
    for row in &table.rows {
        let entries = columns.iter().map(|column| &row[*column]);
        grid.add_row(entries.map(|entry| {
            printable(&if details && !entry.detail.is_empty() {
                format!("{} ({})", entry.text, entry.detail)
            } else {
                entry.text.clone()
            })
        }));
    }
    for (shown, column) in grid.column_iter_mut().zip(columns) {
        shown.set_constraint(ColumnConstraint::UpperBoundary(Width::Fixed(TEXT_COLUMN_WIDTH)));
        shown.set_cell_alignment(if table.is_numeric(*column) {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    grid
}
