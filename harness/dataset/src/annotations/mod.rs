//! Timed labels that lie in files of their own, and the recordings that they belong to.

mod audacity;
mod pairing;
mod raven;
mod sources;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chorus_core::files::display_path;
use chorus_core::{Account, Error, Result, Span, list_some};
use chorus_table::{Table, short_place};

use self::pairing::{Pairing, check_shared};
pub(crate) use self::raven::names_labels;
use self::sources::Sources;
pub(crate) use self::sources::{format_of, holds_detections};
use crate::accounts::{Accounts, ColumnUses};
use crate::entry::{Entry, first_errors};
use crate::file::{AnnotationSpec, DatasetFile};
use crate::label_parser::{LabelCell, LabelParser};
use crate::listing::{FileTree, Location};

/// An event as an annotation file gives it.
#[derive(Debug, PartialEq)]
struct Annotation {
    line: usize,
    span: Span,
    label: String,
    /// The recording, where one file annotates several.
    recording: Option<String>,
    /// The recording in which the event ends, if that is another.
    runs_into: Option<String>,
    /// Such a mark is no event, but shows that its recording was annotated.
    is_on_another_channel: bool,
}

/// What a reader makes of one file. Each of `rows_given` is a mark, or is left out.
#[derive(Default)]
struct AnnotationFile {
    rows_given: usize,
    marks: Vec<Annotation>,
    /// Lines, each with its rule.
    left_out: Vec<(usize, &'static str)>,
    columns: ColumnUses,
}

impl AnnotationFile {
    /// With no marks yet.
    fn of_table(table: &Table) -> Self {
        let left_out = table.layout.left_out().collect();
        Self { rows_given: table.layout.rows_given, left_out, ..Self::default() }
    }
}

/// What the dataset file says about reading a Raven table.
#[derive(Clone, Copy, Default)]
struct Reading<'a> {
    label: Option<&'a str>,
    /// Whether the label column may be absent.
    has_default: bool,
    /// Counts from 1.
    channel: Option<usize>,
}

/// Gives `entries` their events, and removes those that nobody annotated.
pub(crate) fn attach(
    file: &DatasetFile,
    rules: &AnnotationSpec,
    tree: &FileTree,
    parser: &mut LabelParser<'_>,
    entries: &mut Vec<Entry>,
    accounts: &mut Accounts,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let Sources { files, doubtful } = Sources::find(file, rules, tree, accounts, warnings)?;
    let mut events = Events {
        by_recording: HashMap::new(),
        listed: entries.iter().map(|entry| entry.location.id.as_str()).collect(),
        rows: Account::new("rows of the annotation files", 0),
        are_windows: file.lists_windows(),
    };
    let (mut errors, mut files_of) = (Vec::new(), BTreeMap::<String, Vec<Location>>::new());
    let mut columns = ColumnUses::default();
    for (source, content) in &files {
        accounts.use_file(&source.id);
        columns.extend(&content.columns);
        events.rows.given += content.rows_given;
        for &(line, rule) in &content.left_out {
            events.rows.leave_out(rule, short_place(&source.path, line));
        }
        let mut pairing = Pairing::new(source, tree);
        // A file without marks says that its recording holds no event.
        if content.marks.is_empty() {
            events.entry(pairing.recording(None)?);
        }
        for mark in &content.marks {
            match pairing.parts(mark).and_then(|parts| events.add(mark, parts, parser)) {
                Ok(None) => events.rows.used += 1,
                Ok(Some(rule)) => events.rows.leave_out(rule, short_place(&source.path, mark.line)),
                Err(error) => errors.push(error.context(format!(
                    "{}:{}",
                    display_path(&source.path),
                    mark.line
                ))),
            }
        }
        for id in pairing.into_recordings() {
            files_of.entry(id).or_default().push(source.clone());
        }
    }
    first_errors(errors)?;
    check_shared(&files_of, warnings)?;
    check_channel(files.iter().flat_map(|(_, content)| &content.marks))?;
    check_doubtful(&doubtful, &events, rules, warnings)?;
    let Events { by_recording, rows, .. } = events;
    accounts.tables.extend([rows, columns.account("the annotation files", "not needed")]);
    give_events(file, rules, by_recording, entries, accounts, warnings)
}

pub(crate) fn is_named_after_a_recording(file: &Location, tree: &FileTree) -> bool {
    Pairing::new(file, tree).recording(None).is_ok_and(|recording| recording.exists)
}

/// The events that have been read so far.
struct Events<'a> {
    by_recording: HashMap<String, Entry>,
    /// The recordings of the dataset.
    listed: HashSet<&'a str>,
    rows: Account,
    are_windows: bool,
}

impl Events<'_> {
    fn entry(&mut self, recording: Location) -> &mut Entry {
        self.by_recording.entry(recording.id.clone()).or_insert_with(|| Entry::bare(recording))
    }

    /// Returns the rule that leaves the mark out, if one does.
    fn add(
        &mut self,
        mark: &Annotation,
        parts: Vec<(Location, Span)>,
        parser: &mut LabelParser<'_>,
    ) -> Result<Option<&'static str>> {
        let is_listed =
            |recording: &Location| !recording.exists || self.listed.contains(&*recording.id);
        let mut rule = (!parts.iter().any(|(recording, _)| is_listed(recording)))
            .then_some("its recording is not in the dataset");
        let are_windows = self.are_windows;
        for (recording, span) in parts {
            let entry = self.entry(recording);
            if mark.is_on_another_channel {
                rule = Some("on another channel");
                continue;
            }
            let label = parser.read([mark.label.as_str()])?;
            if label == LabelCell::Ignored {
                rule = Some(LabelCell::IGNORED);
            }
            entry.add_event(span, label, are_windows)?;
        }
        Ok(rule)
    }
}

/// If nobody marked the scored channel, it is not known to be silent.
fn check_channel<'a>(mut marks: impl Iterator<Item = &'a Annotation> + Clone) -> Result<()> {
    if marks.clone().next().is_none() || marks.any(|mark| !mark.is_on_another_channel) {
        return Ok(());
    }
    Err(Error::input("every selection is on another channel than the one that `channel` names")
        .help("name the annotated channel; or, if the selections hold for all, remove the tables' `Channel` column"))
}

/// A file that is named after a recording, and that cannot be read, may hold its calls.
fn check_doubtful(
    doubtful: &[(Location, String)],
    events: &Events<'_>,
    rules: &AnnotationSpec,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let format = rules.format;
    let would_be_negative = |recording: &String| {
        rules.complete
            && events.listed.contains(recording.as_str())
            && !events.by_recording.contains_key(recording)
    };
    let refuse = |(source, recording): &(Location, String)| {
        Error::input(format!("this may hold the events of {recording}, but not as {format:?} writes them"))
            .in_file(&source.path)
            .help("save it in that form; if it holds no labels, move it, or name the annotations in `files` under [annotations]")
    };
    let refused = doubtful.iter().filter(|(_, recording)| would_be_negative(recording));
    first_errors(refused.map(refuse).collect())?;
    if !doubtful.is_empty() {
        warnings.push(format!(
            "these files are named after recordings, but are not in {format:?}'s form and are left out: {}",
            list_some(doubtful.iter().map(|(source, _)| &source.id), 5)
        ));
    }
    Ok(())
}

fn give_events(
    file: &DatasetFile,
    rules: &AnnotationSpec,
    events: HashMap<String, Entry>,
    entries: &mut Vec<Entry>,
    accounts: &mut Accounts,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let mut unannotated = BTreeSet::new();
    entries.retain_mut(|entry| match events.get(&entry.location.id) {
        Some(annotated) => {
            (entry.labels, entry.events, entry.unlabelled) =
                (annotated.labels.clone(), annotated.events.clone(), annotated.unlabelled.clone());
            true
        }
        None if rules.complete || !entry.location.exists => true,
        None => {
            unannotated.insert(entry.name.clone());
            accounts.leave_out_file(&entry.location.id, "a recording without annotations");
            false
        }
    });
    if !unannotated.is_empty() {
        let advice = "if they hold no event, set `complete = true` under [annotations]";
        warnings.push(format!(
            "{} recordings have no annotations and are left out ({}); {advice}",
            unannotated.len(),
            list_some(unannotated, 5)
        ));
    }

    // A recording that is annotated but absent stays in the dataset, so that it is reported as missing.
    let listed: HashSet<&str> = entries.iter().map(|entry| entry.location.id.as_str()).collect();
    let mut absent: Vec<Entry> = events
        .into_values()
        .filter(|entry| !entry.location.exists && !listed.contains(entry.location.id.as_str()))
        .collect();
    absent.sort_by(|a, b| a.name.cmp(&b.name));
    if !absent.is_empty() && entries.iter().any(|entry| entry.split.is_some()) {
        let cause = format!(
            "there are annotations for recordings that are not under the root: {}",
            list_some(absent.iter().map(|entry| &entry.name), 10)
        );
        if !file.skip_unreadable {
            // In no split they would never be selected, and so never be missed.
            return Err(Error::input(cause).help(
                "name each annotation file after its recording; set `skip_unreadable = true` only if those recordings are lost",
            ));
        }
        warnings.push(cause);
    } else {
        entries.extend(absent);
    }
    Ok(())
}
