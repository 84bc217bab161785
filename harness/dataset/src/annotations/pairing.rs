//! Which recording an annotation belongs to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chorus_audio::decode;
use chorus_core::{Error, Result, Span, list_some};

use super::Annotation;
use crate::listing::{FileTree, Location, file_name, folder};

/// Finds the recordings of one annotation file.
pub(super) struct Pairing<'a> {
    source: &'a Location,
    tree: &'a FileTree,
    found: HashMap<Option<String>, Location>,
}

impl<'a> Pairing<'a> {
    pub fn new(source: &'a Location, tree: &'a FileTree) -> Self {
        Self { source, tree, found: HashMap::new() }
    }

    /// The ids of the recordings that were asked for.
    pub fn into_recordings(self) -> BTreeSet<String> {
        self.found.into_values().map(|own| own.id).collect()
    }

    /// A mark's stretch in each recording that it touches.
    pub fn parts(&mut self, mark: &Annotation) -> Result<Vec<(Location, Span)>> {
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
    pub fn recording(&mut self, written: Option<&str>) -> Result<Location> {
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
/// `a.Table.1.selections.txt`, `a.wav.txt`, `a.audacity.txt` and `a_labels.txt` all belong to `a.wav`.
fn recording_names(file_name: &str) -> Vec<&str> {
    const WORDS: [&str; 10] = [
        "table",
        "selections",
        "selection",
        "birdnet",
        "labels",
        "label",
        "annotations",
        "annotation",
        "audacity",
        "raven",
    ];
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

/// Refuses a file that was paired with another site's recording of the same name, and warns of
/// recordings whose events come from several files.
pub(super) fn check_shared(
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
