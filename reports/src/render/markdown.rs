//! `summary.md`: the findings and the main sections, for a pull request or a CI job's page.

use super::PLOTS;
use crate::document::{Block, Document, Entry, Table};
use crate::findings::{Finding, Findings, Importance};
use crate::text::{code_spans, printable};

/// Markdown has no colours, so this marks bad news.
const BAD: &str = "❌";

pub fn render(document: &Document) -> String {
    body(document, true) + "\n\nThe whole report is in [report.html](report.html).\n"
}

/// Without pictures and links, for a page that cannot reach the run folder's files.
pub fn standalone(document: &Document) -> String {
    body(document, false) + "\n"
}

fn body(document: &Document, with_plots: bool) -> String {
    let mut parts = vec![
        format!("# {}", escape(&document.title)),
        escape(&document.facts.join(" · ")),
        findings(&document.findings),
    ];
    if !document.terms.is_empty() {
        let terms = document
            .terms
            .iter()
            .map(|(term, text)| format!("- **{}:** {}", escape(term), prose(text)));
        parts.push(fold("Words used here", &lines(terms)));
    }
    for section in document.sections.iter().filter(|section| section.in_summary) {
        parts.push(format!("## {}", section.title));
        let shown =
            section.blocks.iter().filter(|one| with_plots || !matches!(one, Block::Plot(_)));
        parts.extend(shown.filter_map(block));
    }
    parts.join("\n\n")
}

fn findings(findings: &Findings) -> String {
    let open = lines(findings.open.iter().map(finding));
    if findings.folded.is_empty() {
        return open;
    }
    let folded = lines(findings.folded.iter().map(finding));
    format!("{open}\n\n{}", fold(&findings.folded_heading(), &folded))
}

fn finding(finding: &Finding) -> String {
    let label = match finding.importance {
        Importance::Alarm => "**Read this first:** ".into(),
        Importance::Failure | Importance::Loss => format!("{BAD} "),
        Importance::Caution => "**Caution:** ".into(),
        Importance::Answer | Importance::Detail => String::new(),
    };
    let mut items = bullets(finding.open_items());
    if let Some(more) = finding.more() {
        items += &format!("\n\n{}\n\n", fold(&more.heading, &bullets(&more.items)));
    }
    let indented = items.lines().map(|line| format!("  {line}").trim_end().to_owned());
    lines([format!("- {label}{}", prose(&finding.text))].into_iter().chain(indented))
}

fn bullets(items: &[String]) -> String {
    lines(items.iter().map(|item| format!("- {}", prose(item))))
}

fn fold(heading: &str, content: &str) -> String {
    format!("<details><summary>{heading}</summary>\n\n{content}\n\n</details>")
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().collect::<Vec<_>>().join("\n")
}

fn block(block: &Block) -> Option<String> {
    Some(match block {
        Block::Paragraph(text) | Block::Note(text) => prose(text),
        Block::List(items) => bullets(items),
        Block::Facts(facts) => {
            lines(facts.iter().map(|(term, text)| format!("- {term}: {}", prose(text))))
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
    let caption = format!("**{}.** {}", escape(&table.title), prose(&table.caption));
    format!("{}\n\n{}", caption.trim_end(), lines([header, rule].into_iter().chain(body)))
}

fn entry(entry: &Entry) -> String {
    let text = match if entry.is_prose { prose(&entry.text) } else { escape(&entry.text) } {
        text if entry.is_bad => format!("{BAD} {text}"),
        text if entry.strong => format!("**{text}**"),
        text => text,
    };
    if entry.detail.is_empty() { text } else { format!("{text} ({})", escape(&entry.detail)) }
}

/// As [`escape`], but code stays code.
fn prose(text: &str) -> String {
    let text = printable(text);
    let pieces = code_spans(text.trim())
        .into_iter()
        .map(|(is_code, piece)| if is_code { format!("`{piece}`") } else { escape_piece(piece) });
    pieces.collect()
}

/// Keeps `text` from being read as markup, HTML, mathematics or the start of a list.
fn escape(text: &str) -> String {
    escape_piece(printable(text).trim())
}

fn escape_piece(text: &str) -> String {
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
    use super::{escape, prose};

    #[test]
    fn only_paired_backticks_mark_code() {
        assert_eq!(prose("raise `max_drop` in a_b"), r"raise `max_drop` in a\_b");
        assert_eq!(["a`<b>", "`a``<b>`"].map(prose), [r"a\`\<b\>", r"\`a\`\`\<b\>\`"]);
    }

    #[test]
    fn markup_in_a_name_stays_text() {
        assert_eq!(escape("<b>a|b</b>\n*c* [d](e)"), r"\<b\>a\|b\</b\> \*c\* \[d\](e)");
        assert_eq!(
            ["- a", "1. a", "0.403", "a-b"].map(escape),
            [r"\- a", r"1\. a", "0.403", "a-b"]
        );
    }
}
