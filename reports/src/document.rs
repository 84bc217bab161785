//! What a report says, apart from how HTML, Markdown or a terminal shows it. Every string is plain
//! text, which each of those escapes in its own way. In sentences, backticks mark code.

use std::collections::HashSet;

use chorus_record::Interval;

use crate::chart::{Look, Plot, SpectrogramChart};
use crate::findings::{Finding, Findings, Importance, MAX_ITEMS};
use crate::text;

pub struct Document {
    pub title: String,
    /// The data, the systems and the date, in a few words each.
    pub facts: Vec<String>,
    /// A label for every plot, such as `Synthetic data`; usually empty.
    pub stamp: &'static str,
    pub findings: Findings,
    /// Words that the findings use, each with its meaning.
    pub terms: Vec<(String, String)>,
    pub sections: Vec<Section>,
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
    /// Bold, for a lead that a paired test supports.
    pub strong: bool,
    /// Red, for a failure or a supported loss.
    pub is_bad: bool,
    /// A sentence, in which backticks mark code.
    pub is_prose: bool,
    pub look: Option<Look>,
}

impl Entry {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn prose(text: impl Into<String>) -> Self {
        Self { is_prose: true, ..Self::text(text) }
    }

    pub fn number(text: impl Into<String>) -> Self {
        Self { numeric: true, ..Self::text(text) }
    }

    pub fn bad_if(self, is_bad: bool) -> Self {
        Self { is_bad, ..self }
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

    /// Keeps the first rows and those with bad news, and says that `file` has them all if there are more.
    pub fn new<H: Into<String>>(
        title: impl Into<String>,
        header: impl IntoIterator<Item = H>,
        rows: impl IntoIterator<Item = Vec<Entry>>,
        file: &str,
    ) -> Self {
        let (mut total, mut later_bad) = (0, 0);
        let is_kept = |row: &Vec<Entry>| {
            total += 1;
            let is_later_bad = total > Self::MAX_ROWS
                && later_bad < MAX_ITEMS
                && row.iter().any(|entry| entry.is_bad);
            later_bad += usize::from(is_later_bad);
            total <= Self::MAX_ROWS || is_later_bad
        };
        let rows: Vec<_> = rows.into_iter().filter(is_kept).collect();
        let caption = match total - rows.len() {
            0 => String::new(),
            _ => format!(
                "This shows {} of {} rows; {file} has them all.",
                rows.len(),
                text::thousands(total)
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

    /// How many of the first columns it takes to tell the rows apart, such as a system and its batch
    /// size. A table that is shown in pieces repeats them in each.
    pub fn key_columns(&self) -> usize {
        let are_distinct = |keys: &usize| {
            let keys = self
                .rows
                .iter()
                .map(|row| Vec::from_iter(row[..*keys].iter().map(|entry| &entry.text)));
            keys.collect::<HashSet<_>>().len() == self.rows.len()
        };
        (1..self.header.len().min(4)).find(are_distinct).unwrap_or(1)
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

    /// Adds a finding, which [`Finding::list`] can then give its items.
    pub fn find(&mut self, importance: Importance, text: impl Into<String>) -> &mut Finding {
        self.findings.push(Finding::new(importance, text));
        self.findings.last_mut().expect("one was just added")
    }

    pub fn alarm(&mut self, text: impl Into<String>) -> &mut Finding {
        self.find(Importance::Alarm, text)
    }

    pub fn failure(&mut self, text: impl Into<String>) -> &mut Finding {
        self.find(Importance::Failure, text)
    }

    pub fn loss(&mut self, text: impl Into<String>) -> &mut Finding {
        self.find(Importance::Loss, text)
    }

    pub fn answer(&mut self, text: impl Into<String>) -> &mut Finding {
        self.find(Importance::Answer, text)
    }

    pub fn caution(&mut self, text: impl Into<String>) -> &mut Finding {
        self.find(Importance::Caution, text)
    }

    pub fn detail(&mut self, text: impl Into<String>) -> &mut Finding {
        self.find(Importance::Detail, text)
    }

    /// A remark that is true of most runs, and so stays in its section.
    pub fn aside(&mut self, text: impl Into<String>) {
        self.add(Block::Paragraph(text.into()));
    }
}

impl Document {
    /// Ranks the sections' findings, and gives every plot a file name of its own.
    pub fn new(
        title: String,
        facts: Vec<String>,
        stamp: &'static str,
        terms: Vec<(String, String)>,
        mut sections: Vec<Section>,
    ) -> Self {
        let findings = sections.iter_mut().flat_map(|section| section.findings.drain(..));
        let findings = Findings::rank(findings.collect());
        sections.retain(|section| !section.blocks.is_empty());
        let mut taken = HashSet::new();
        sections.iter_mut().for_each(|section| name_plots(&mut section.blocks, &mut taken));
        Self { title, facts, stamp, findings, terms, sections }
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
