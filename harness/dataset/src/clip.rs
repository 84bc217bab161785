//! One recording with what is known about it.

use std::path::PathBuf;
use std::sync::Arc;

use chorus_core::Span;
use chorus_core::encode::{Encode, fill};
use chorus_table::same_heading;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Clip {
    /// The path under the dataset's root, with forward slashes and in NFC, so it is the same
    /// wherever the dataset lies.
    pub id: String,
    /// As the manifest wrote it; the id where there is no manifest.
    pub name: String,
    pub path: PathBuf,
    /// Whether `path` was there when the dataset was loaded.
    pub exists: bool,
    /// Ascending indices into the dataset's classes: exactly one, unless the task is multi-label
    /// or windows are scored.
    pub labels: Vec<usize>,
    pub split: Option<String>,
    /// Clips of one group are not independent. A clip without a group has its id here.
    pub group: String,
    /// In order of their start. Empty unless the labels are timed.
    pub events: Vec<Event>,
    /// Events of an unknown class, where the truth is not known.
    pub unlabelled: Vec<Span>,
    /// Where the dataset has secondary labels: the other ones, each with its time if it has one.
    pub(crate) primary: Option<Vec<(Option<Span>, usize)>>,
    pub(crate) headings: Arc<[String]>,
    pub(crate) cells: Vec<String>,
}

/// A labelled stretch of a recording.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Event {
    pub span: Span,
    /// `None` where the stretch is marked as holding no class.
    pub label: Option<usize>,
}

impl Clip {
    /// Whether its row tells primary labels from secondary ones.
    pub fn has_secondary_column(&self) -> bool {
        self.primary.is_some()
    }

    /// Whether only the column of secondary labels gives this `label` to the clip, or to a `window` of it.
    pub fn is_secondary(&self, label: usize, window: Option<Span>) -> bool {
        let is_there = |event: Span, window: Span| {
            event.overlap(window) > 0.0
                || (window.start..=window.end).contains(&event.start) && event.seconds() == 0.0
        };
        let gives_it = |&(span, class): &(Option<Span>, usize)| {
            class == label && span.zip(window).is_none_or(|(span, window)| is_there(span, window))
        };
        self.primary.as_ref().is_some_and(|primary| !primary.iter().any(gives_it))
    }

    /// This clip's cell in a manifest column, whose name may differ in case and spacing.
    pub fn column(&self, name: &str) -> Option<&str> {
        let index = self.headings.iter().position(|heading| same_heading(heading, name))?;
        self.cells.get(index).map(String::as_str)
    }
}

impl Encode for Event {
    fn encode(&self, out: &mut String) {
        fill(out, "Event { span: $, label: $ }", &[&self.span, &self.label]);
    }
}
