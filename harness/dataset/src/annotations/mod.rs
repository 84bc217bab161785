//! Timed labels that lie in files of their own, and the recordings that they belong to.

mod audacity;
mod raven;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use chorus_audio::decode;
use chorus_core::files::{display_path, has_extension};
use chorus_core::{Error, Result, Span, list_some};
use chorus_table::read_lines;

pub(crate) use self::raven::{holds_detections, names_labels};
use crate::entry::{Entry, first_errors};
use crate::file::{AnnotationFormat, AnnotationSpec, DatasetFile};
use crate::label_parser::LabelParser;
use crate::listing::{FileTree, Location, file_name, folder, walk};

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
}

/// The format of a file's content, if it is a text file with annotations. A file without any text
/// is what Audacity exports for a track without labels.
pub(crate) fn format_of(path: &Path) -> Option<AnnotationFormat> {
    let is_text = has_extension(path, &["txt", "tsv", "csv"]);
    // Bytes, so that a table in the wrong encoding is reported later instead of passed over.
    let mut opening = Vec::new();
    File::open(is_text.then_some(path)?).ok()?.take(4096).read_to_end(&mut opening).ok()?;
    let opening: String =
        opening.into_iter().filter(|&byte| byte != 0 && byte.is_ascii()).map(char::from).collect();
    if raven::is_table(path, &opening) {
        Some(AnnotationFormat::Raven)
    } else {
        audacity::is_track(&opening).then_some(AnnotationFormat::Audacity)
    }
}

/// Gives `entries` their events, and removes those that nobody annotated.
pub(crate) fn attach(
    file: &DatasetFile,
    rules: &AnnotationSpec,
    tree: &FileTree,
    parser: &mut LabelParser<'_>,
    entries: &mut Vec<Entry>,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let mut events = HashMap::<String, Entry>::new();
    let (mut errors, mut files_of) = (Vec::new(), BTreeMap::<String, Vec<Location>>::new());
    for source in sources(rules, tree, warnings)? {
        let text = read_lines(&source.path)?;
        let marks = match rules.format {
            AnnotationFormat::Raven => raven::parse(
                &source.path,
                &text,
                rules.label.as_deref(),
                file.labels.default.is_some(),
            )?,
            AnnotationFormat::Audacity => audacity::parse(&source.path, &text)?,
        };
        let mut pairing = Pairing { source: &source, tree, found: HashMap::new() };
        // A file without marks says that its recording holds no event.
        if marks.is_empty() {
            let own = pairing.recording(None)?;
            events.entry(own.id.clone()).or_insert_with(|| Entry::bare(own));
        }
        for mark in &marks {
            let added = pairing.parts(mark).and_then(|parts| {
                parts.into_iter().try_for_each(|(location, span)| {
                    let entry =
                        events.entry(location.id.clone()).or_insert_with(|| Entry::bare(location));
                    let label = parser.read([mark.label.as_str()])?;
                    entry.add_event(span, label, file.lists_windows())
                })
            });
            errors.extend(added.err().map(|error| {
                error.context(format!("{}:{}", display_path(&source.path), mark.line))
            }));
        }
        let annotated: BTreeSet<String> = pairing.found.into_values().map(|own| own.id).collect();
        annotated.into_iter().for_each(|id| files_of.entry(id).or_default().push(source.clone()));
    }
    first_errors(errors)?;
    check_shared(&files_of, warnings)?;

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
                "name each annotation file after its recording, or set `skip_unreadable = true`",
            ));
        }
        warnings.push(cause);
    } else {
        entries.extend(absent);
    }
    Ok(())
}

/// Refuses a file that was paired with another site's recording of the same name, and warns of
/// recordings whose events come from several files.
fn check_shared(
    files_of: &BTreeMap<String, Vec<Location>>,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let shared = || files_of.iter().filter(|(_, sources)| sources.len() > 1);
    for (recording, sources) in shared() {
        let is_near = |source: &&Location| {
            source.folders().last().is_some_and(|own| folder(recording).ends_with(own))
        };
        let Some(own) = sources.iter().find(is_near) else { continue };
        if let Some(stray) =
            sources.iter().find(|other| other.file_name() == own.file_name() && !is_near(other))
        {
            return Err(Error::input(format!("{} and {} would both annotate {recording}", own.id, stray.id))
                .help("add the recording that is missing, or leave one out with `files` under [annotations]"));
        }
    }
    let described: Vec<String> = shared()
        .map(|(recording, sources)| {
            format!("{recording} ({})", list_some(sources.iter().map(|source| &source.id), 3))
        })
        .collect();
    warnings.extend((!described.is_empty()).then(|| {
        format!("these recordings take events from several files: {}", list_some(described, 3))
    }));
    Ok(())
}

/// The annotation files: those that are named, and those of the right format in named folders.
fn sources(
    rules: &AnnotationSpec,
    tree: &FileTree,
    warnings: &mut Vec<String>,
) -> Result<Vec<Location>> {
    let everywhere = [String::new()];
    let mut sources = Vec::new();
    for written in if rules.files.is_empty() { &everywhere[..] } else { &rules.files } {
        let place = tree.at(&tree.id_of_written(written));
        if place.exists {
            sources.push(place);
            continue;
        }
        let mut found = walk(&place.path)?;
        found.retain(|file| format_of(&file.path) == Some(rules.format));
        if found.is_empty() {
            return Err(Error::input(format!(
                "{} holds no {:?} annotations",
                display_path(&place.path),
                rules.format
            ))
            .help("check `format` and `files` under [annotations]"));
        }
        // Detectors save Raven tables beside the audio, where they would pass for the truth.
        let is_raven = rules.format == AnnotationFormat::Raven;
        let (detections, own): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|file| is_raven && holds_detections(&file.path));
        let listed = list_some(detections.iter().map(|file| &file.id), 5);
        let found = match (own.is_empty(), rules.files.is_empty()) {
            (true, true) => {
                return Err(Error::input(format!("the only tables are a detector's, such as BirdNET's: {listed}"))
                    .help("if they are the truth, name them or their folder in `files` under [annotations]"));
            }
            (true, false) => detections,
            (false, _) => {
                warnings.extend((!detections.is_empty()).then(|| {
                    format!("a detector's tables, such as BirdNET's, count only if `files` names them; left out: {listed}")
                }));
                own
            }
        };
        sources.extend(found.into_iter().map(|file| Location {
            id: tree.id_of_written(&format!("./{}/{}", place.id, file.id)),
            ..file
        }));
    }
    sources.sort_by(|a, b| a.id.cmp(&b.id));
    sources.dedup_by(|a, b| a.path == b.path);
    Ok(sources)
}

/// Finds the recordings of one annotation file.
struct Pairing<'a> {
    source: &'a Location,
    tree: &'a FileTree,
    found: HashMap<Option<String>, Location>,
}

impl Pairing<'_> {
    /// A mark's stretch in each recording that it touches.
    fn parts(&mut self, mark: &Annotation) -> Result<Vec<(Location, Span)>> {
        let first = self.recording(mark.recording.as_deref())?;
        let Some(next) = mark.runs_into.as_deref().filter(|_| first.exists) else {
            return Ok(vec![(first, mark.span)]);
        };
        let length = match decode::probe(&first.path)?.seconds() {
            Some(seconds) => seconds,
            None => chorus_audio::Signal::open_clean(&first.path, None, |_| ())?.signal.seconds(),
        };
        let end = mark.span.end.min(length.max(mark.span.start));
        let mut parts = vec![(first, Span { end, ..mark.span })];
        if mark.span.end > length {
            let rest = Span { start: 0.0, end: mark.span.end - length };
            parts.push((self.recording(Some(next))?, rest));
        }
        Ok(parts)
    }

    /// The recording that a table calls `written`, or the one that the file is named after.
    fn recording(&mut self, written: Option<&str>) -> Result<Location> {
        let key = written.map(str::to_owned);
        if let Some(known) = self.found.get(&key) {
            return Ok(known.clone());
        }
        let (names, near) = match written {
            // The path is from the annotator's computer, and the audio may have been converted since.
            Some(path) if path.contains(['/', '\\']) => {
                (with_stem(file_name(path)), path.split(['/', '\\']).collect())
            }
            Some(name) => (with_stem(name), self.source.folders()),
            None => (recording_names(self.source.file_name()), self.source.folders()),
        };
        let found = names
            .iter()
            .find_map(|name| self.tree.find_near(name, &near).transpose())
            .transpose()?;
        let location = found.unwrap_or_else(|| Location {
            exists: false,
            ..self.tree.at(if written.is_some() { names[0] } else { names[names.len() - 1] })
        });
        Ok(self.found.entry(key).or_insert(location).clone())
    }
}

fn with_stem(name: &str) -> Vec<&str> {
    [name].into_iter().chain(name.rsplit_once('.').map(|(stem, _)| stem)).collect()
}

/// The names of the recording that an annotation file may be called after, likeliest first:
/// `a.Table.1.selections.txt`, `a.wav.txt` and `a_labels.txt` all belong to `a.wav`.
fn recording_names(file_name: &str) -> Vec<&str> {
    const WORDS: [&str; 6] = ["table", "selections", "birdnet", "labels", "label", "annotations"];
    let stem = file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem);
    let starts_suffix = |at: usize| {
        stem[at + 1..]
            .split(['.', '_', '-', ' '])
            .next()
            .is_some_and(|word| WORDS.iter().any(|known| word.eq_ignore_ascii_case(known)))
    };
    let cuts = stem
        .rmatch_indices(['.', '_', '-', ' '])
        .map(|(at, _)| at)
        .filter(|&at| at > 0 && starts_suffix(at));
    [stem].into_iter().chain(cuts.map(|at| &stem[..at])).collect()
}
