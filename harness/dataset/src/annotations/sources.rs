//! Which files hold a dataset's annotations.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use chorus_core::files::{display_path, has_extension};
use chorus_core::{Error, Result, list_some};
use chorus_table::{Table, read_lines};

use super::pairing::Pairing;
use super::{AnnotationFile, Reading, audacity, raven};
use crate::accounts::Accounts;
use crate::detections::{self, Author, EmptyDetections};
use crate::file::{AnnotationFormat, AnnotationSpec, DatasetFile};
use crate::listing::{FileTree, Location, folder};

const OPENING_BYTES: u64 = 4096;

#[derive(Default)]
pub(super) struct Sources {
    /// In the order of their ids.
    pub files: Vec<(Location, AnnotationFile)>,
    /// Files that hold times in another form, each with the id of the recording that it is named after.
    pub doubtful: Vec<(Location, String)>,
}

impl Sources {
    /// The files that `rules` names, and a person's files of the right format in named folders.
    pub fn find(
        file: &DatasetFile,
        rules: &AnnotationSpec,
        tree: &FileTree,
        accounts: &mut Accounts,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let reading = Reading {
            label: rules.label.as_deref(),
            has_default: file.labels.default.is_some(),
            channel: file.channel,
        };
        let mut search =
            Search { format: rules.format, reading, tree, accounts, sources: Self::default() };
        let (everywhere, mut detections) = ([String::new()], Vec::new());
        for written in if rules.files.is_empty() { &everywhere[..] } else { &rules.files } {
            let place = tree.at(&tree.id_of_written(written));
            let mut found = if place.exists {
                vec![search.read(place.clone())]
            } else {
                search.in_folder(&place)?
            };
            // Naming a file is as plain a statement as the key.
            if !file.detections_as_truth && !place.exists {
                detections.extend(set_detections_aside(&mut found, &place)?);
            }
            for Found { location, content, .. } in found {
                search.sources.files.push((location, content?));
            }
        }
        let mut sources = search.sources;
        sources.files.sort_by(|a, b| a.0.id.cmp(&b.0.id));
        sources.files.dedup_by(|a, b| a.0.id == b.0.id);
        let used: HashSet<&String> = sources.files.iter().map(|(file, _)| &file.id).collect();
        sources.doubtful.retain(|(file, _)| !used.contains(&file.id));
        detections.retain(|id| !used.contains(id));
        detections.iter().for_each(|id| accounts.leave_out_file(id, DETECTIONS));
        if !detections.is_empty() {
            warnings.push(format!(
                "a detector's files are not true labels, and are left out: {}",
                list_some(detections, 5)
            ));
        }
        Ok(sources)
    }
}

const DETECTIONS: &str = "a detector's output";

struct Found {
    location: Location,
    author: Author,
    /// A fault matters only if the file is used.
    content: Result<AnnotationFile>,
}

struct Search<'a> {
    format: AnnotationFormat,
    reading: Reading<'a>,
    tree: &'a FileTree,
    accounts: &'a mut Accounts,
    sources: Sources,
}

impl Search<'_> {
    fn read(&self, location: Location) -> Found {
        let (author, content) = read(&location.path, self.format, self.reading);
        Found { location, author, content }
    }

    fn in_folder(&mut self, place: &Location) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for file in self.text_files(place)? {
            let Some(opening) = opening(&file.path) else {
                // Reading it gives the reason.
                found.push(self.read(file));
                continue;
            };
            let format = format_in(&file.path, &opening);
            if format == Some(self.format) {
                found.push(self.read(file));
                continue;
            }
            if !opening.lines().any(audacity::has_times) {
                continue;
            }
            let recording = Pairing::new(&file, self.tree).recording(None).ok();
            let recording = recording.filter(|recording| recording.exists);
            let could_be_track =
                || read_lines(&file.path).is_ok_and(|text| audacity::could_be_track(&text));
            match recording {
                None if format.is_none() => {}
                Some(_)
                    if format.is_none()
                        && self.format == AnnotationFormat::Audacity
                        && could_be_track() =>
                {
                    found.push(self.read(file));
                }
                _ if holds_detections(&file.path) => {
                    self.accounts.leave_out_file(&file.id, DETECTIONS)
                }
                recording => {
                    self.accounts.leave_out_file(&file.id, "not in the annotations' format");
                    self.sources.doubtful.extend(recording.map(|recording| (file, recording.id)));
                }
            }
        }
        if found.is_empty() {
            let cause =
                format!("{} holds no {:?} annotations", display_path(&place.path), self.format);
            return Err(Error::input(cause).help("check `format` and `files` under [annotations]"));
        }
        Ok(found)
    }

    /// With ids from the dataset's root.
    fn text_files(&mut self, place: &Location) -> Result<Vec<Location>> {
        let prefix = if place.id.is_empty() { String::new() } else { format!("{}/", place.id) };
        let (listed, _) = self.tree.contents();
        let inside = &listed[listed.partition_point(|file| file.id < prefix)..];
        let inside = &inside[..inside.partition_point(|file| file.id.starts_with(&prefix))];
        if place.id.is_empty() || !inside.is_empty() {
            self.tree.files()?;
            return Ok(inside.iter().filter(|file| is_text(&file.path)).cloned().collect());
        }
        let own = FileTree::new(place.path.clone());
        let files = own.files()?.iter().filter(|file| is_text(&file.path));
        let files =
            files.map(|file| Location { id: format!("{prefix}{}", file.id), ..file.clone() });
        let files = files.collect();
        self.accounts.other_folders.insert(place.id.clone(), own);
        Ok(files)
    }
}

/// Detectors save their files beside the audio, where they would pass for the truth. Returns their ids.
fn set_detections_aside(found: &mut Vec<Found>, place: &Location) -> Result<Vec<String>> {
    let folders_of = |author: Author| -> HashSet<String> {
        let files = found.iter().filter(|file| file.author == author);
        files.map(|file| folder(&file.location.id).to_owned()).collect()
    };
    let detectors_folders = &folders_of(Author::Detector) - &folders_of(Author::Person);
    let mut lists = HashMap::new();
    let is_detectors = |file: &mut Found| match file.author {
        Author::Unknown => {
            detectors_folders.contains(folder(&file.location.id))
                || EmptyDetections::any_lists(&file.location.path, &mut lists)
        }
        author => author == Author::Detector,
    };
    let ids: Vec<String> =
        found.extract_if(.., is_detectors).map(|file| file.location.id).collect();
    if found.is_empty() {
        let cause = format!("the only annotations are a detector's: {}", list_some(ids, 5));
        return Err(Error::input(cause).in_file(&place.path).help(detections::REMEDY));
    }
    Ok(ids)
}

fn read(
    path: &Path,
    format: AnnotationFormat,
    reading: Reading<'_>,
) -> (Author, Result<AnnotationFile>) {
    let (author, content) = match (read_lines(path), format) {
        (Ok(text), AnnotationFormat::Raven) => raven::parse(path, &text, reading),
        (Ok(text), AnnotationFormat::Audacity) => audacity::parse(path, &text),
        (Err(error), _) => (Author::Person, Err(error)),
    };
    (Author::of_name(path).unwrap_or(author), content)
}

/// Whether a program's detections fill a text file, in whichever form.
pub(crate) fn holds_detections(path: &Path) -> bool {
    let author = match format_of(path) {
        Some(format) => Some(read(path, format, Reading::default()).0),
        None => {
            Author::of_name(path).or_else(|| Some(Author::of_table(&Table::read(path, &[]).ok()?)))
        }
    };
    author == Some(Author::Detector)
}

/// The format of a file's content, if it is a text file with annotations. A file without any text
/// is what Audacity exports for a track without labels.
pub(crate) fn format_of(path: &Path) -> Option<AnnotationFormat> {
    format_in(path, &opening(is_text(path).then_some(path)?)?)
}

fn format_in(path: &Path, opening: &str) -> Option<AnnotationFormat> {
    if raven::is_table(path, opening) {
        Some(AnnotationFormat::Raven)
    } else {
        audacity::is_track(opening).then_some(AnnotationFormat::Audacity)
    }
}

fn is_text(path: &Path) -> bool {
    has_extension(path, &["txt", "tsv", "csv"])
}

/// A file's first lines in any encoding, so that a wrong one is reported later instead of passed over.
fn opening(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(OPENING_BYTES).read_to_end(&mut bytes).ok()?;
    let is_cut = bytes.len() as u64 == OPENING_BYTES;
    let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    if is_utf16 && let Ok(text) = read_lines(path) {
        return Some(text);
    }
    let mut text = String::from_utf8_lossy(&bytes)
        .replace(['\0', '\u{1a}', '\u{feff}'], "")
        .replace('\r', "\n");
    if is_cut {
        text.truncate(text.rfind('\n').unwrap_or(text.len()));
    }
    Some(text)
}
