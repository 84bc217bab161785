//! `report.html`: one file, with no script and nothing to fetch.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::chart::{Panel, PanelGrid, Plot, Screen, dark_theme};
use crate::document::{AudioClip, Block, Document, Entry, Table};
use crate::findings::{Finding, Findings, Importance};
use crate::text::{code_spans, slug};

const STYLE: &str = include_str!("report.css");
/// A table of more rows scrolls under its header.
const LONG_TABLE: usize = 20;
/// A table of more columns is shown in pieces, since paper cannot scroll.
const MAX_COLUMNS: usize = 9;
const POLICY: &str =
    "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'";

/// Each plot's layouts, by the plot's name.
pub type Drawings<'a> = HashMap<&'a str, Vec<PanelGrid>>;

pub fn render(document: &Document, drawings: &Drawings) -> String {
    let mut page = Page { stamp: document.stamp, drawings, figures: 0, tables: 0, folded: false };
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (document.title) }
                style { (PreEscaped(STYLE)) }
                style media="screen" { (PreEscaped(dark_theme())) }
            }
            body {
                header {
                    p.brand { "Chorus report" (page.stamp()) }
                    h1 { (document.title) }
                    ul.byline { @for fact in &document.facts { li { (fact) } } }
                }
                (findings(&document.findings))
                (terms(&document.terms))
                nav aria-label="Contents" {
                    ol { @for section in &document.sections { li { a href={ "#" (slug(section.title)) } { (section.title) } } } }
                }
                main {
                    @for section in &document.sections {
                        section id=(slug(section.title)) { h2 { (section.title) } (page.blocks(&section.blocks)) }
                    }
                }
            }
        }
    };
    markup.into_string()
}

fn findings(findings: &Findings) -> Markup {
    use Importance::{Alarm, Answer, Caution, Detail, Failure, Loss};
    let bullets = |findings: &[&Finding]| {
        html! { ul { @for one in findings { li.bad[one.is_bad_news()] { (prose(&one.text)) (items(one)) } } } }
    };
    let [alarms, cautions, details] = [Alarm, Caution, Detail].map(|kind| findings.of(&[kind]));
    let results = findings.of(&[Failure, Loss, Answer]);
    html! {
        section #findings aria-label="Findings" {
            @if !alarms.is_empty() { aside.alarm { h2 { "Read this first" } (bullets(&alarms)) } }
            @if let Some((first, rest)) = results.split_first() {
                div.lead.bad[first.is_bad_news()] { p.answer { (prose(&first.text)) } (items(first)) }
                @if !rest.is_empty() { (bullets(rest)) }
            }
            @if !cautions.is_empty() { aside { h2 { "Read with care" } (bullets(&cautions)) } }
            @if !details.is_empty() { div.details { (bullets(&details)) } }
            @if !findings.folded.is_empty() {
                details { summary { (findings.folded_heading()) } (bullets(&Vec::from_iter(&findings.folded))) }
            }
        }
    }
}

fn terms(terms: &[(String, String)]) -> Markup {
    html! {
        @if !terms.is_empty() {
            ul #terms aria-label="Words used here" { @for (term, text) in terms { li { b { (term) "." } " " (prose(text)) } } }
        }
    }
}

fn items(finding: &Finding) -> Markup {
    html! {
        @if !finding.open_items().is_empty() { (list(finding.open_items())) }
        @if let Some(more) = finding.more() { details { summary { (more.heading) } (list(&more.items)) } }
    }
}

fn list(items: &[String]) -> Markup {
    html! { ul { @for item in items { li { (prose(item)) } } } }
}

fn prose(text: &str) -> Markup {
    html! { @for (is_code, piece) in code_spans(text) { @if is_code { code { (piece) } } @else { (piece) } } }
}

struct Page<'a> {
    stamp: &'a str,
    drawings: &'a Drawings<'a>,
    figures: usize,
    tables: usize,
    folded: bool,
}

impl Page<'_> {
    fn stamp(&self) -> Markup {
        html! { @if !self.stamp.is_empty() { " " span.stamp { (self.stamp) } } }
    }

    fn blocks(&mut self, blocks: &[Block]) -> Markup {
        html! {
            @for block in blocks {
                @match block {
                    Block::Paragraph(text) => p { (prose(text)) },
                    Block::Note(text) => p.note { (prose(text)) },
                    Block::List(items) => (list(items)),
                    Block::Facts(pairs) => (facts(pairs)),
                    Block::Table(table) => (self.table(table)),
                    Block::Plot(plot) => (self.plot(plot)),
                    Block::Clips(clips) => div.clips { @for one in clips { (clip(one)) } },
                    Block::Folded(heading, blocks) => (self.folded(heading, blocks)),
                }
            }
        }
    }

    fn folded(&mut self, heading: &str, blocks: &[Block]) -> Markup {
        let outer = std::mem::replace(&mut self.folded, true);
        let details = html! { details { summary { (heading) } (self.blocks(blocks)) } };
        self.folded = outer;
        details
    }

    /// Collapsed tables and plots are not numbered, so that the visible numbers have no gaps.
    fn caption(&self, kind: &str, number: usize, title: &str, caption: &str) -> Markup {
        html! { figcaption { b { @if !self.folded { (kind) " " (number) ". " } (title) "." } " " (prose(caption)) (self.stamp()) } }
    }

    fn plot(&mut self, plot: &Plot) -> Markup {
        self.figures += usize::from(!self.folded);
        html! {
            figure.plot id={ "figure-" (plot.name) } {
                (self.caption("Figure", self.figures, &plot.title, &plot.caption))
                @if !plot.legend.is_empty() {
                    ul.legend { @for key in &plot.legend { li { (Panel::swatch(key.look).svg) (key.label) } } }
                }
                div role="img" aria-label=(plot.title) { @for grid in &self.drawings[plot.name.as_str()] { (panels(grid)) } }
            }
        }
    }

    fn table(&mut self, table: &Table) -> Markup {
        self.tables += usize::from(!self.folded);
        let (keys, count) = (table.key_columns(), table.header.len());
        let rest: Vec<usize> = (keys..count).collect();
        let pieces = rest.len().div_ceil(MAX_COLUMNS - keys).max(1);
        let pieces = rest.chunks(rest.len().div_ceil(pieces).max(1));
        html! {
            figure.table {
                (self.caption("Table", self.tables, &table.title, &table.caption))
                @if rest.is_empty() { (columns(table, &Vec::from_iter(0..count))) }
                @for piece in pieces { (columns(table, &Vec::from_iter((0..keys).chain(piece.iter().copied())))) }
            }
        }
    }
}

fn panels(grid: &PanelGrid) -> Markup {
    let widest = grid.panels.iter().map(|panel| panel.width).fold(0.0, f32::max);
    let is_for = |screen| grid.screens.contains(&screen);
    html! {
        div.panels.wide[is_for(Screen::Wide)].medium[is_for(Screen::Medium)].phone[is_for(Screen::Phone)]
            style={ "--columns:" (grid.columns) ";--width:" (widest) "px" } {
            @for panel in &grid.panels { div style={ "--own:" (panel.width / widest) } { (panel.svg) } }
        }
    }
}

fn columns(table: &Table, shown: &[usize]) -> Markup {
    let shown: Vec<(usize, bool)> =
        shown.iter().map(|&column| (column, table.is_numeric(column))).collect();
    let crowded = shown.iter().filter(|(_, numeric)| *numeric).count() > 4;
    html! {
        div.scroll.long[table.rows.len() > LONG_TABLE] {
            table.crowded[crowded] {
                thead { tr { @for &(column, numeric) in &shown { th.number[numeric] scope="col" { (table.header[column]) } } } }
                tbody { @for row in &table.rows { tr { @for &(column, numeric) in &shown { td.number[numeric] { (entry(&row[column])) } } } } }
            }
        }
    }
}

fn entry(entry: &Entry) -> Markup {
    html! {
        @if let Some(look) = entry.look { span.name { (Panel::swatch(look).svg) span { (entry.text) } } }
        @else if entry.is_bad { span.bad { (entry.text) } }
        @else if entry.strong { b { (entry.text) } }
        @else if entry.is_prose { (prose(&entry.text)) }
        @else { (entry.text) }
        @if !entry.detail.is_empty() { " " small { (entry.detail) } }
    }
}

fn facts(pairs: &[(&str, String)]) -> Markup {
    html! { dl { @for (term, text) in pairs { dt { (term) } dd { (prose(text)) } } } }
}

fn clip(clip: &AudioClip) -> Markup {
    html! {
        figure.clip {
            (Panel::new(&clip.picture, 270.0).svg)
            @if !clip.wav.is_empty() { audio controls src={ "data:audio/wav;base64," (PreEscaped(BASE64_STANDARD.encode(&clip.wav))) } {} }
            figcaption { (facts(&clip.facts)) }
        }
    }
}
