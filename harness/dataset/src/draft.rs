//! A first dataset file for a folder of recordings, for its owner to check.

use std::collections::HashSet;
use std::path::Path;

use chorus_audio::decode::is_audio_file;
use chorus_core::files::{display_path, folder_of, has_extension, real_path, written_from};
use chorus_core::{Error, Result, list_some};
use chorus_table::Table;

use crate::annotations::{format_of, holds_detections, is_named_after_a_recording, names_labels};
use crate::file::AnnotationFormat;
use crate::label_parser::presence;
use crate::listing::{FileTree, Location, file_name};
use crate::packed::PackedFile;
use crate::tables::audio_folder_tables;

const LABEL_COLUMNS: [&str; 12] = [
    "label",
    "labels",
    "category",
    "species",
    "class",
    "class_name",
    "primary_label",
    "event_label",
    "scene_label",
    "scientific_name",
    "birds",
    "target",
];
const SPLIT_COLUMNS: [&str; 6] = ["split", "data_set", "subset", "set", "partition", "fold"];
const GROUP_COLUMNS: [&str; 9] = [
    "src_file",
    "fsID",
    "original_file_name",
    "recording_id",
    "recording",
    "session",
    "individual",
    "author",
    "site",
];
const START_COLUMNS: [&str; 4] = ["start", "start_time", "start_s", "onset"];
const END_COLUMNS: [&str; 4] = ["end", "end_time", "end_s", "offset"];
/// The rows of a table that are tried as file names.
const SAMPLED_ROWS: usize = 40;
const NO_MANIFEST: &str = "# No manifest: the folders under the root name the classes, and the splits if there are any.\n";
const GUESSED_WINDOW: &str = "seconds = 3.0 # A guess: give the length that you want scored.\n";
const WINDOWS: &str = "\n# Remove this table to score whole recordings.\n[windows]\n";

/// Starts the line of a draft that names the tables which it leaves aside.
pub const NOT_USED: &str = "# Not used: ";

/// The text of a dataset file for a folder of recordings, or for one manifest, to be saved in `home`.
pub fn draft(source: &Path, home: &Path) -> Result<String> {
    let source = source.canonicalize().map_err(|cause| {
        Error::reading(source, &cause).help("name the folder that holds the recordings")
    })?;
    let only = source.is_file().then_some(source.as_path());
    let mut tree = FileTree::new(only.map_or(&*source, folder_of).to_owned());
    // A manifest may have a folder of its own, as in `meta/`.
    if only.is_some()
        && tree.audio()?.is_empty()
        && let Some(above) = tree.root().parent()
    {
        tree = FileTree::new(above.to_owned());
    }
    let annotated = if only.is_some() { None } else { annotated(&tree)? };
    let packed = match only {
        Some(only) => Vec::from_iter(PackedFile::open(only, None)?),
        None => PackedFile::all_under(&tree, None)?,
    };
    let tables = if packed.is_empty() { tables(&tree, only)? } else { Vec::new() };
    let known = packed.first().map(|file| of_packed(file, &tree, only)).transpose()?.or(annotated);
    let draft = match known.map_or_else(|| manifests(&tree, &tables), |draft| Ok(Some(draft)))? {
        Some(draft) => draft,
        None if only.is_some() => {
            let error = Error::input("no column of this table names the recordings near it");
            return Err(error.in_file(&source).help("put it in the folder that holds them"));
        }
        None if tree.audio()?.is_empty() => {
            let error = Error::input(format!("{} holds no recordings", display_path(&source)));
            return Err(error.help(
                "name the folder that holds the WAV, FLAC, Ogg or MP3 files, in subfolders or not",
            ));
        }
        None => Draft { task: "multiclass", keys: NO_MANIFEST.into(), ..Draft::default() },
    };
    let unused = tables.iter().filter(|table| !draft.manifests.contains(&table.id)).map(|table| {
        let note = if table.finds_audio { "" } else { " (its recordings are not here)" };
        format!("{}{note}", table.id.replace(char::is_control, " "))
    });
    let is_detections = |file: &&Location| {
        only != Some(&file.path)
            && has_extension(&file.path, &["txt", "csv", "tsv", "jsonl"])
            && holds_detections(&file.path)
    };
    let detections = tree.files()?.iter().filter(is_detections);
    let detections =
        detections.map(|file| format!("{} (a detector's)", file.id.replace(char::is_control, " ")));
    let unused = Some(list_some(unused.chain(detections), 5)).filter(|names| !names.is_empty());
    let unused = unused.map(|names| {
        format!("{NOT_USED}{names}. `bench init --dataset TABLE` drafts a file for one.\n")
    });
    Ok(format!(
        "# A draft: check each line. docs/reference/datasets.md lists the other keys.\n{}task = \"{}\"\n{}{}",
        unused.unwrap_or_default(),
        draft.task,
        line("root", &written_from(home, &real_path(&tree.root().join(&draft.subfolder)))),
        draft.keys
    ))
}

#[derive(Default)]
struct Draft {
    task: &'static str,
    /// The folder that the manifest's paths start from.
    subfolder: String,
    keys: String,
    /// The ids of the tables that it reads.
    manifests: Vec<String>,
}

fn line(key: &str, value: &str) -> String {
    format!("{key} = {}\n", toml::Value::from(value))
}

fn annotated(tree: &FileTree) -> Result<Option<Draft>> {
    let has_text = |file: &&Location| file.path.metadata().is_ok_and(|metadata| metadata.len() > 2);
    let found: Vec<_> = tree
        .files()?
        .iter()
        .filter_map(|file| Some((file, format_of(&file.path)?)))
        .filter(|(file, _)| has_text(file) && !holds_detections(&file.path))
        // A table of times, such as a recorder's schedule, is no label file unless a recording has its name.
        .filter(|(file, format)| {
            *format == AnnotationFormat::Raven
                || !has_extension(&file.path, &["csv"])
                || is_named_after_a_recording(file, tree)
        })
        .collect();
    let Some(&(_, format)) = found.first() else { return Ok(None) };
    let name = if format == AnnotationFormat::Raven { "raven" } else { "audacity" };
    let mut keys = format!("\n[annotations]\n{}{WINDOWS}{GUESSED_WINDOW}", line("format", name));
    if format == AnnotationFormat::Raven && !found.iter().all(|(file, _)| names_labels(&file.path))
    {
        keys += "\n# A table has no column that is known to hold labels. If one does, name it as `label` under [annotations].\n[labels]\ndefault = \"call\"\n";
    }
    Ok(Some(Draft { task: "multilabel", keys, ..Draft::default() }))
}

/// All the files of a Parquet dataset have the columns of its `first`.
fn of_packed(first: &PackedFile, tree: &FileTree, only: Option<&Path>) -> Result<Draft> {
    let candidate = Candidate {
        id: String::new(),
        table: first.table()?,
        file: first.audio_column(),
        is_prefix: false,
        is_packed: true,
        finds_audio: true,
        subfolder: String::new(),
    };
    let manifest = only.and_then(|path| tree.id_of_file(path)).map(|id| line("manifest", &id));
    let (task, keys) = candidate.describe();
    Ok(Draft { task, keys: manifest.unwrap_or_default() + &keys, ..Draft::default() })
}

/// A table with a column of recordings.
struct Candidate {
    id: String,
    table: Table,
    file: usize,
    is_prefix: bool,
    /// Whether each row holds a recording of its own, whatever its name.
    is_packed: bool,
    finds_audio: bool,
    subfolder: String,
}

/// The tables under the root that name recordings, or `only` that one.
fn tables(tree: &FileTree, only: Option<&Path>) -> Result<Vec<Candidate>> {
    let is_table = |file: &&Location| match only {
        Some(only) => file.path == only,
        None => {
            has_extension(&file.path, &["parquet"])
                || (has_extension(&file.path, &["csv", "tsv", "jsonl"])
                    && !holds_detections(&file.path))
        }
    };
    let files = tree.files()?.iter().filter(is_table);
    Ok(files.filter_map(|file| Candidate::recognise(file, tree)).collect())
}

fn manifests(tree: &FileTree, tables: &[Candidate]) -> Result<Option<Draft>> {
    let has_audio = !tree.audio()?.is_empty();
    // Labels may be drafted before their audio is there, but never in preference to audio that is.
    let found: Vec<&Candidate> =
        tables.iter().filter(|table| table.finds_audio || !has_audio).collect();
    let Some(best) = found.iter().max_by_key(|manifest| {
        (manifest.heading(&LABEL_COLUMNS).is_some(), manifest.table.rows.len())
    }) else {
        return Ok(None);
    };
    let up = "../".repeat(best.subfolder.split('/').filter(|part| !part.is_empty()).count());
    let alike = found.iter().filter(|other| {
        other.table.headings == best.table.headings && other.subfolder == best.subfolder
    });
    let manifests: Vec<String> = alike.map(|manifest| manifest.id.clone()).collect();
    let names: Vec<String> = manifests.iter().map(|id| format!("{up}{id}")).collect();
    // A Hugging Face folder's tables are found by themselves, with their paths relative to each.
    let is_audio_folder = up.is_empty()
        && file_name(&best.id).starts_with("metadata.")
        && audio_folder_tables(tree, &[]).is_ok_and(|tables| tables.len() == names.len());
    let listed = if is_audio_folder {
        String::new()
    } else {
        format!("manifest = {}\n", toml::Value::from(names))
    };
    let (task, keys) = best.describe();
    Ok(Some(Draft { task, subfolder: best.subfolder.clone(), keys: listed + &keys, manifests }))
}

impl Candidate {
    /// The column of recordings is told by its cells, since its heading can be anything.
    fn recognise(file: &Location, tree: &FileTree) -> Option<Self> {
        let table = Table::read(&file.path, &[&LABEL_COLUMNS[..], &SPLIT_COLUMNS].concat()).ok()?;
        let sample: Vec<_> =
            table.rows.iter().step_by((table.rows.len() / SAMPLED_ROWS).max(1)).collect();
        let prefix_column = table.find(&["audio_id"]).ok()?;
        let folders_found = |column: usize| -> Vec<String> {
            let folder = |cell: &str| match cell.replace('\\', "/") {
                prefix if prefix_column == Some(column) => tree
                    .find_by_prefix(&prefix)
                    .ok()
                    .filter(|found| found.exists)
                    .map(|_| String::new()),
                path => tree.folder_holding(&path, crate::listing::folder(&file.id)),
            };
            sample
                .iter()
                .filter(|row| !row.cells[column].is_empty())
                .filter_map(|row| folder(&row.cells[column]))
                .collect()
        };
        // Class numbers and row numbers can pass for names without their extension.
        let names_audio =
            |column: usize| sample.iter().any(|row| is_audio_file(Path::new(&row.cells[column])));
        let columns = (0..table.headings.len())
            .rev()
            .map(|column| (column, folders_found(column)))
            .filter(|(column, folders)| {
                !folders.is_empty() || names_audio(*column) || prefix_column == Some(*column)
            });
        let (column, folders) = columns.max_by_key(|(column, folders)| {
            (names_audio(*column), folders.len(), prefix_column == Some(*column))
        })?;
        Some(Self {
            id: file.id.clone(),
            file: column,
            finds_audio: !folders.is_empty(),
            is_prefix: prefix_column == Some(column),
            is_packed: false,
            subfolder: folders.into_iter().next().unwrap_or_default(),
            table,
        })
    }

    fn column(&self, names: &[&str]) -> Option<usize> {
        self.table.find(names).ok().flatten()
    }

    fn heading(&self, names: &[&str]) -> Option<&str> {
        self.column(names).map(|column| self.table.headings[column].as_str())
    }

    fn cells(&self, column: Option<usize>) -> impl Iterator<Item = &str> {
        self.table.rows.iter().filter_map(move |row| Some(row.cells[column?].as_str()))
    }

    /// The columns of 0 and 1, if no column holds labels.
    fn multi_hot_headings(&self) -> Vec<&str> {
        if self.column(&LABEL_COLUMNS).is_some() {
            return Vec::new();
        }
        let roles = [&START_COLUMNS[..], &END_COLUMNS, &SPLIT_COLUMNS, &GROUP_COLUMNS]
            .map(|names| self.column(names));
        let is_class = |&column: &usize| {
            column != self.file
                && !roles.contains(&Some(column))
                && !self.table.headings[column].is_empty()
                && self.cells(Some(column)).all(|cell| presence(cell).is_some())
        };
        let columns = (0..self.table.headings.len()).filter(is_class);
        columns.map(|column| self.table.headings[column].as_str()).collect()
    }

    /// The length of every event, if all have one: they are then labelled windows.
    fn event_seconds(&self) -> Option<f64> {
        let times = |names| self.table.numbers(self.column(names)?).ok();
        let spans = times(&START_COLUMNS)?.into_iter().zip(times(&END_COLUMNS)?);
        let mut lengths =
            spans.filter_map(|(start, end)| Some(((end? - start?) * 1e3).round() / 1e3));
        lengths.next().filter(|first| *first > 0.0 && lengths.all(|length| length == *first))
    }

    /// The task, and the tables that follow the top-level keys.
    fn describe(&self) -> (&'static str, String) {
        let mut keys = format!(
            "\n# The columns are {}.\n[columns]\n",
            self.table.listed_headings().replace(char::is_control, " ")
        );
        let file_key = if self.is_prefix { "file_prefix" } else { "file" };
        keys += &line(file_key, &self.table.headings[self.file]);
        let multi_hot = self.multi_hot_headings();
        keys += &if multi_hot.is_empty() {
            line("label", self.heading(&LABEL_COLUMNS).unwrap_or("NAME THE COLUMN OF LABELS"))
        } else {
            let list = toml::Value::from(multi_hot.clone());
            format!("# A guess: remove the columns that are no classes.\nmulti_hot = {list}\n")
        };
        let secondary = self.heading(&["secondary_labels"]);
        // UrbanSound8K's `start` and `end` are times in the source, and each of its files has one row.
        let files_repeat = !self.is_packed
            && self.cells(Some(self.file)).collect::<HashSet<_>>().len() < self.table.rows.len();
        let times =
            self.heading(&START_COLUMNS).zip(self.heading(&END_COLUMNS)).filter(|_| files_repeat);
        let window_end = self.heading(&["seconds"]).filter(|_| files_repeat && times.is_none());
        let (start, end) = (times.map(|times| times.0), times.map(|times| times.1).or(window_end));
        for (key, heading) in [
            ("secondary", secondary),
            ("start", start),
            ("end", end),
            ("split", self.heading(&SPLIT_COLUMNS)),
        ] {
            keys.extend(heading.map(|heading| line(key, heading)));
        }
        keys += "# Clips of one group come from one recording, animal or site, and are not independent.\n";
        keys += &self
            .heading(&GROUP_COLUMNS)
            .map_or_else(|| "# group = \"COLUMN\"\n".to_owned(), |heading| line("group", heading));

        if window_end.is_some() {
            keys +=
                &format!("\n[labels]\nseparator = \" \"\n{WINDOWS}seconds = 5.0\nlisted = true\n");
        } else if times.is_some() && !multi_hot.is_empty() {
            keys += &format!("{WINDOWS}listed = true\n");
        } else if times.is_some() {
            keys += WINDOWS;
            keys += &self
                .event_seconds()
                .map_or(GUESSED_WINDOW.into(), |seconds| format!("seconds = {seconds:?}\n"));
        }
        let has_lists = self
            .cells(self.column(&LABEL_COLUMNS))
            .any(|cell| cell.contains(';') || (cell.starts_with('[') && cell.contains(',')));
        let is_multilabel =
            secondary.is_some() || end.is_some() || has_lists || !multi_hot.is_empty();
        (if is_multilabel { "multilabel" } else { "multiclass" }, keys)
    }
}
