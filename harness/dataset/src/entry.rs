//! A clip while its dataset is being read, before classes have their numbers.

use std::collections::BTreeSet;
use std::sync::Arc;

use chorus_core::{Error, Result, Span};

use crate::label_parser::LabelCell;
use crate::listing::Location;

#[derive(Default)]
pub(crate) struct Entry {
    pub location: Location,
    pub name: String,
    pub split: Option<String>,
    /// The group column's cell, unless it is empty.
    pub group: Option<String>,
    pub headings: Arc<[String]>,
    pub cells: Vec<String>,
    pub labels: BTreeSet<String>,
    /// Where the dataset has secondary labels: the other ones, each with its time if it has one.
    pub primary: Option<Vec<(Option<Span>, String)>>,
    pub events: Vec<(Span, Option<String>)>,
    pub unlabelled: Vec<Span>,
}

impl Entry {
    /// A recording that no manifest describes.
    pub fn bare(location: Location) -> Self {
        Self { name: location.id.clone(), location, ..Self::default() }
    }

    /// Notes the classes in a row's `label` column, if its table has secondary labels too.
    pub fn add_primary(&mut self, span: Option<Span>, classes: Option<Vec<String>>) {
        if let Some(classes) = classes {
            let timed = classes.into_iter().map(|class| (span, class));
            self.primary.get_or_insert_default().extend(timed);
        }
    }

    /// Adds a timed row. A blank label means "no class" only where the row `is_window`.
    pub fn add_event(&mut self, span: Span, parsed: LabelCell, is_window: bool) -> Result<()> {
        if span.end < span.start.max(0.0) {
            return Err(Error::input(format!(
                "the times run from {} s to {} s",
                span.start, span.end
            ))
            .help("give a start and a later end, in seconds from the start of the recording"));
        }
        // A box drawn past the left edge starts a little before the recording.
        let span = Span { start: span.start.max(0.0), ..span };
        match parsed {
            LabelCell::Ignored => {}
            LabelCell::Blank if !is_window => self.unlabelled.push(span),
            LabelCell::Classes(classes) if !classes.is_empty() => {
                self.events.extend(classes.iter().map(|class| (span, Some(class.clone()))));
                self.labels.extend(classes);
            }
            _ => self.events.push((span, None)),
        }
        Ok(())
    }
}

/// Joins the faults of a file's rows: enough to show the pattern, not a screenful.
pub(crate) fn first_errors(mut errors: Vec<Error>) -> Result<()> {
    const SHOWN: usize = 10;
    if errors.len() > SHOWN {
        let rest = errors.split_off(SHOWN);
        let more = Error::input(format!("and {} more", rest.len()));
        errors.push(rest[0].remedy().into_iter().fold(more, Error::help));
    }
    Error::join(errors).map_or(Ok(()), Err)
}
