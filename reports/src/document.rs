//! What a report says, apart from how HTML, Markdown or a terminal shows it. Every string is plain
//! text, which each of those escapes in its own way.

use std::collections::HashSet;

use chorus_record::Interval;

use crate::chart::{Look, Plot, SpectrogramChart};
use crate::text;

pub struct Document {
    pub title: String,
    /// The data, the systems and the date, in a few words each.
    pub facts: Vec<String>,
    /// A label for every plot, such as `Synthetic data`; usually empty.
    pub stamp: &'static str,
    /// The first is the report's main conclusion, unless an alarm comes before it.
    pub findings: Vec<Finding>,
    pub sections: Vec<Section>,
}

pub struct Finding {
    pub text: String,
    /// Whether this is a warning that a figure may mislead.
    pub caution: bool,
    /// Whether it is a caution that must be read before any figure.
    pub is_alarm: bool,
}

/// A section without blocks is not shown, but its findings still open the report.
#[derive(Default)]
pub struct Section {
    pub title: &'static str,
    /// Whether `summary.md` has it too.
    pub in_summary: bool,
    pub findings: Vec<Finding>,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Paragraph(String),
    /// Small print, such as what was left out for room.
    Note(String),
    List(Vec<String>),
    /// Terms and what they are.
    Facts(Vec<(&'static str, String)>),
    Table(Table),
    Plot(Plot),
    Clips(Vec<AudioClip>),
    /// Shown when the reader opens its heading.
    Folded(String, Vec<Block>),
}

/// A clip's spectrogram and its playable audio.
pub struct AudioClip {
    pub picture: SpectrogramChart,
    pub facts: Vec<(&'static str, String)>,
    pub wav: Vec<u8>,
}

pub struct Table {
    pub title: String,
    pub caption: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Entry>>,
    /// Whether the terminal shows it too.
    pub headline: bool,
}

#[derive(Default, Clone)]
pub struct Entry {
    pub text: String,
    /// Secondary text, such as an interval, in smaller type. A narrow terminal drops it.
    pub detail: String,
    pub numeric: bool,
    pub strong: bool,
    pub look: Option<Look>,
}

impl Entry {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn number(text: impl Into<String>) -> Self {
        Self { numeric: true, ..Self::text(text) }
    }

    pub fn count(count: usize) -> Self {
        Self::number(text::thousands(count))
    }

    pub fn figure<'a>(figure: impl Into<Option<&'a Interval>>) -> Self {
        match figure.into() {
            Some(figure) if !figure.value.is_nan() => {
                // Without this note, the number would look exact.
                let detail = Some(text::interval(figure))
                    .filter(|interval| !interval.is_empty())
                    .unwrap_or("no interval".into());
                Self { detail, ..Self::number(text::score(figure.value)) }
            }
            _ => Self::number(text::NO_VALUE),
        }
    }
}

impl Table {
    /// A report is for reading; the run folder's CSV files hold the rest.
    const MAX_ROWS: usize = 60;

    /// Keeps the first rows, and says that `file` has them all if there are more.
    pub fn new<H: Into<String>>(
        title: impl Into<String>,
        header: impl IntoIterator<Item = H>,
        rows: impl IntoIterator<Item = Vec<Entry>>,
        file: &str,
    ) -> Self {
        let mut rest = rows.into_iter();
        let rows: Vec<_> = rest.by_ref().take(Self::MAX_ROWS).collect();
        let caption = match rest.count() {
            0 => String::new(),
            more => format!(
                "The first {} of {} rows; {file} has them all.",
                rows.len(),
                text::thousands(rows.len() + more)
            ),
        };
        Self {
            title: title.into(),
            caption,
            header: header.into_iter().map(Into::into).collect(),
            rows,
            headline: false,
        }
    }

    pub fn caption(self, caption: &str) -> Self {
        Self { caption: format!("{caption} {}", self.caption).trim().into(), ..self }
    }

    pub fn headline(self, headline: bool) -> Self {
        Self { headline, ..self }
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].numeric)
    }
}

impl From<Table> for Block {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

impl From<Plot> for Block {
    fn from(plot: Plot) -> Self {
        Self::Plot(plot)
    }
}

impl Block {
    pub fn folded<B: Into<Block>>(
        heading: impl Into<String>,
        blocks: impl IntoIterator<Item = B>,
    ) -> Self {
        Self::Folded(
            heading.into(),
            blocks.into_iter().map(Into::into).filter(Self::shows).collect(),
        )
    }

    fn shows(&self) -> bool {
        match self {
            Self::Paragraph(text) | Self::Note(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Facts(facts) => !facts.is_empty(),
            Self::Table(table) => !table.rows.is_empty(),
            Self::Plot(plot) => !plot.is_empty(),
            Self::Clips(clips) => !clips.is_empty(),
            Self::Folded(_, blocks) => !blocks.is_empty(),
        }
    }
}

impl Section {
    pub fn new(title: &'static str) -> Self {
        Self { title, ..Self::default() }
    }

    pub fn summarised(title: &'static str) -> Self {
        Self { in_summary: true, ..Self::new(title) }
    }

    /// Adds a block, unless it has nothing to show.
    pub fn add(&mut self, block: impl Into<Block>) {
        self.blocks.extend(Some(block.into()).filter(Block::shows));
    }

    pub fn finding(&mut self, text: impl Into<String>) {
        self.findings.push(Finding { text: text.into(), caution: false, is_alarm: false });
    }

    pub fn caution(&mut self, text: impl Into<String>) {
        self.findings.push(Finding { text: text.into(), caution: true, is_alarm: false });
    }

    /// A caution that opens the report.
    pub fn alarm(&mut self, text: impl Into<String>) {
        self.findings.push(Finding { text: text.into(), caution: true, is_alarm: true });
    }
}

impl Document {
    /// Gathers the sections' findings, and gives every plot a file name of its own.
    pub fn new(
        title: String,
        facts: Vec<String>,
        stamp: &'static str,
        mut sections: Vec<Section>,
    ) -> Self {
        let mut findings: Vec<_> =
            sections.iter_mut().flat_map(|section| section.findings.drain(..)).collect();
        if findings.iter().all(|finding| finding.caution) {
            findings.push(Finding {
                text: "This run ranks no systems: it holds no score against labels.".into(),
                caution: false,
                is_alarm: false,
            });
        }
        findings.sort_by_key(|finding| (!finding.is_alarm, finding.caution));
        sections.retain(|section| !section.blocks.is_empty());
        let mut taken = HashSet::new();
        sections.iter_mut().for_each(|section| name_plots(&mut section.blocks, &mut taken));
        Self { title, facts, stamp, findings, sections }
    }

    /// Every block, folded ones included, in the order of reading.
    pub fn blocks(&self) -> Vec<&Block> {
        fn unfold(block: &Block) -> Vec<&Block> {
            if let Block::Folded(_, blocks) = block {
                blocks.iter().flat_map(unfold).collect()
            } else {
                vec![block]
            }
        }
        self.sections.iter().flat_map(|section| &section.blocks).flat_map(unfold).collect()
    }
}

fn name_plots(blocks: &mut [Block], taken: &mut HashSet<String>) {
    for block in blocks {
        match block {
            Block::Folded(_, blocks) => name_plots(blocks, taken),
            Block::Plot(plot) => {
                let stem = text::slug(&plot.name);
                let mut candidates =
                    std::iter::once(stem.clone()).chain((2..).map(|copy| format!("{stem}-{copy}")));
                plot.name = candidates
                    .find(|name| taken.insert(name.clone()))
                    .expect("the candidates have no end");
            }
            _ => {}
        }
    }
}
