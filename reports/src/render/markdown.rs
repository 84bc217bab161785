//! `summary.md`: the findings and the main sections, for a pull request or a CI job's page.

use super::PLOTS;
use crate::document::{Block, Document, Entry, Table};
use crate::text::printable;

pub fn render(document: &Document) -> String {
    body(document, true) + "\n\nThe whole report is in [report.html](report.html).\n"
}

/// Without pictures and links, for a page that cannot reach the run folder's files.
pub fn standalone(document: &Document) -> String {
    body(document, false) + "\n"
}

fn body(document: &Document, with_plots: bool) -> String {
    let findings = document.findings.iter().map(|finding| {
        format!("- {}{}", if finding.caution { "**Caution:** " } else { "" }, escape(&finding.text))
    });
    let mut parts = vec![
        format!("# {}", escape(&document.title)),
        escape(&document.facts.join(" · ")),
        lines(findings),
    ];
    for section in document.sections.iter().filter(|section| section.in_summary) {
        parts.push(format!("## {}", section.title));
        let shown =
            section.blocks.iter().filter(|one| with_plots || !matches!(one, Block::Plot(_)));
        parts.extend(shown.filter_map(block));
    }
    parts.join("\n\n")
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().collect::<Vec<_>>().join("\n")
}

fn block(block: &Block) -> Option<String> {
    Some(match block {
        Block::Paragraph(text) | Block::Note(text) => escape(text),
        Block::List(items) => lines(items.iter().map(|item| format!("- {}", escape(item)))),
        Block::Facts(facts) => {
            lines(facts.iter().map(|(term, text)| format!("- {term}: {}", escape(text))))
        }
        Block::Table(one) => table(one),
        Block::Plot(plot) => format!("![{}]({PLOTS}{}.svg)", escape(&plot.title), plot.name),
        Block::Clips(_) | Block::Folded(..) => return None,
    })
}

fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let header = row(table.header.iter().map(|name| escape(name)).collect());
    let rule = row((0..table.header.len())
        .map(|column| if table.is_numeric(column) { "---:" } else { "---" }.into())
        .collect());
    let body = table.rows.iter().map(|entries| row(entries.iter().map(entry).collect()));
    let caption = format!("**{}.** {}", escape(&table.title), escape(&table.caption));
    format!("{}\n\n{}", caption.trim_end(), lines([header, rule].into_iter().chain(body)))
}

fn entry(entry: &Entry) -> String {
    let text =
        if entry.strong { format!("**{}**", escape(&entry.text)) } else { escape(&entry.text) };
    if entry.detail.is_empty() { text } else { format!("{text} ({})", escape(&entry.detail)) }
}

/// Keeps `text` from being read as markup, HTML, mathematics or the start of a list.
fn escape(text: &str) -> String {
    let text = printable(text);
    let text = text.trim();
    let digits =
        text.len() - text.trim_start_matches(|character: char| character.is_ascii_digit()).len();
    let mut escaped = String::new();
    for (index, character) in text.char_indices() {
        let numbers_a_list = index == digits
            && digits > 0
            && matches!(character, '.' | ')')
            && text[index + 1..].starts_with(' ');
        if "\\`*_[]<>|&#~$".contains(character)
            || (index == 0 && "+-=".contains(character))
            || numbers_a_list
        {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn markup_in_a_name_stays_text() {
        assert_eq!(escape("<b>a|b</b>\n*c* [d](e)"), r"\<b\>a\|b\</b\> \*c\* \[d\](e)");
        assert_eq!(
            ["- a", "1. a", "0.403", "a-b"].map(escape),
            [r"\- a", r"1\. a", "0.403", "a-b"]
        );
    }
}
