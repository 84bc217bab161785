//! Telling a program's detections from a person's labels, since a model that is scored against
//! its own answers looks perfect.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use chorus_audio::path_text;
use chorus_core::files::direct_path;
use chorus_core::{Error, Result};
use chorus_table::{Table, same_heading};

pub(crate) const REMEDY: &str = "to use them as true labels anyway, for instance after a person has checked them, set `detections_as_truth = true` in the dataset file";
const SCORE_COLUMNS: [&str; 12] = [
    "score",
    "scores",
    "confidence",
    "conf",
    "probability",
    "prob",
    "logit",
    "logits",
    "confidence_score",
    "detection_score",
    "det_prob",
    "class_prob",
];
/// Headings that only one program writes together.
const SIGNATURES: [[&str; 2]; 4] = [
    // `bench predict`
    ["top_label", "top_score"],
    ["start_s", "score"],
    // BirdNET-Analyzer
    ["Species Code", "Confidence"],
    ["Start (s)", "Confidence"],
];
const EMPTY_DETECTIONS: &str = ".chorus-empty-detections";

/// Who wrote a file, as far as the file itself tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Author {
    Person,
    /// It is empty, or its scores are round enough to be a person's.
    Unknown,
    Detector,
}

impl Author {
    /// As in `a.BirdNET.results.txt`.
    pub fn of_name(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        name.contains(".birdnet.").then_some(Self::Detector)
    }

    pub fn of_headings(headings: &[String]) -> Option<Self> {
        let has = |name: &&str| headings.iter().any(|heading| same_heading(heading, name));
        SIGNATURES.iter().any(|names| names.iter().all(has)).then_some(Self::Detector)
    }

    pub fn of_table(table: &Table) -> Self {
        if let Some(author) = Self::of_headings(&table.headings) {
            return author;
        }
        let scores = (0..table.headings.len()).filter(|&at| is_score(&table.headings[at]));
        let authors =
            scores.map(|at| Self::of_scores(table.rows.iter().map(|row| &*row.cells[at])));
        authors.max().unwrap_or(if table.rows.is_empty() { Self::Unknown } else { Self::Person })
    }

    /// A person's grade is such as A, 3 or 0.75, and a program's score such as 0.87 or 1.0000.
    pub fn of_scores<'a>(cells: impl IntoIterator<Item = &'a str>) -> Self {
        let mut author = Self::Unknown;
        for cell in cells {
            let cell = cell.replace(',', ".");
            let Ok(score) = cell.parse::<f64>() else { return Self::Person };
            let decimals = cell.split_once('.').map_or(0, |(_, decimals)| decimals.len());
            if decimals > 2 || (score * 20.0 - (score * 20.0).round()).abs() > 1e-9 {
                author = Self::Detector;
            }
        }
        author
    }
}

pub(crate) fn is_score(heading: &str) -> bool {
    SCORE_COLUMNS.iter().any(|name| same_heading(heading, name))
}

/// Refuses a manifest whose labels are a program's.
pub(crate) fn check_manifest(table: &Table) -> Result<()> {
    if Author::of_table(table) != Author::Detector {
        return Ok(());
    }
    Err(Error::input("the rows have scores, so they are a detector's answers, not true labels")
        .in_file(&table.path)
        .help(REMEDY))
}

/// The label files that `bench predict` left empty in one folder. An empty label file says that its
/// recording holds no event, and has no room to say who found none, so they are listed beside it.
pub struct EmptyDetections {
    list: PathBuf,
    names: HashSet<String>,
}

impl EmptyDetections {
    pub fn under(folder: &Path) -> Self {
        let list = folder.join(EMPTY_DETECTIONS);
        let text = fs::read_to_string(&list).unwrap_or_default();
        Self { names: text.lines().map(str::to_owned).collect(), list }
    }

    /// Lists a file under the folder. Call it before the file is written.
    pub fn add(&mut self, file: &Path) -> Result<()> {
        let name = self.name_of(file);
        let line = format!("{name}\n");
        if !self.names.insert(name) {
            return Ok(());
        }
        let append = || {
            fs::create_dir_all(direct_path(self.folder()))?;
            File::options()
                .create(true)
                .append(true)
                .open(direct_path(&self.list))?
                .write_all(line.as_bytes())
        };
        append().map_err(|cause| Error::writing(&self.list, cause))
    }

    /// Whether any folder above `file` lists it. `known` keeps the lists that have been read.
    pub(crate) fn any_lists(file: &Path, known: &mut HashMap<PathBuf, Self>) -> bool {
        let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        file.ancestors().skip(1).any(|folder| {
            let list = known.entry(folder.to_owned()).or_insert_with(|| Self::under(folder));
            !list.names.is_empty() && list.names.contains(&list.name_of(&file))
        })
    }

    fn folder(&self) -> &Path {
        self.list.parent().expect("the list is in a folder")
    }

    fn name_of(&self, file: &Path) -> String {
        path_text(file.strip_prefix(self.folder()).unwrap_or(file)).replace('\\', "/")
    }
}
