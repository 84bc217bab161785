//! The dataset file as it is written.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use chorus_core::{Error, Result, Task, TomlSource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::class_list::ClassList;
use crate::dataset::spelling_key;
use crate::draw::DrawSpec;
use crate::fetch::Download;
use crate::filter::Filter;
use crate::text::{Text, Texts};
use crate::time_base::TimeBase;
use crate::windows::WindowRule;

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DatasetFile {
    pub task: Task,
    pub positive: Option<Text>,
    /// Every class, with those that no recording has.
    pub classes: Option<ClassList>,
    pub credit: Option<String>,
    pub root: Option<String>,
    /// A folder under [`data_folder`], in place of `root`.
    pub data: Option<String>,
    pub synthetic: Option<String>,
    #[serde(default)]
    pub manifest: Texts,
    /// What each level of folders under the root stands for.
    pub folders: Option<Vec<String>>,
    /// A regular expression whose named captures, in each file's name, are columns.
    pub name_pattern: Option<String>,
    /// Counts from 1.
    pub channel: Option<usize>,
    pub times: Option<TimeBase>,
    #[serde(default)]
    pub skip_unreadable: bool,
    /// Whether files that hold a program's detections count as true labels.
    #[serde(default)]
    pub detections_as_truth: bool,
    pub taxonomy: Option<String>,
    #[serde(default)]
    pub columns: Columns,
    pub groups: Option<Groups>,
    #[serde(default)]
    pub labels: Labels,
    #[serde(default)]
    pub filter: Filter,
    pub draw: Option<DrawSpec>,
    pub annotations: Option<AnnotationSpec>,
    pub windows: Option<WindowRule>,
    #[serde(default)]
    pub download: Vec<Download>,
}

#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Columns {
    pub file: Option<String>,
    /// In place of `file`, where a row gives only the start of a file's name.
    pub file_prefix: Option<String>,
    pub label: Option<String>,
    pub secondary: Option<String>,
    /// In place of `label`: a column of 0 and 1 for each class, headed by its name.
    #[serde(default)]
    pub multi_hot: Texts,
    pub split: Option<String>,
    pub group: Option<String>,
    pub start: Option<String>,
    pub end: Option<String>,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Groups {
    pub pattern: String,
}

#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Labels {
    /// Between the labels in one cell.
    pub separator: Option<String>,
    /// Words that mean "no class".
    pub none: Option<Texts>,
    #[serde(default)]
    pub ignore: Texts,
    #[serde(default)]
    pub map: BTreeMap<String, Text>,
    /// The label of a row or an event that has none.
    pub default: Option<Text>,
    /// The class of a clip or window without an event, where each needs exactly one.
    pub background: Option<Text>,
    /// Splits whose clips have no labels. Only `[optimize]` can use them.
    #[serde(default)]
    pub unlabelled_splits: Texts,
}

impl Labels {
    pub fn is_unlabelled(&self, split: Option<&str>) -> bool {
        let is_listed = |split: &str| {
            self.unlabelled_splits.iter().any(|own| spelling_key(own) == spelling_key(split))
        };
        split.is_some_and(is_listed)
    }
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AnnotationSpec {
    pub format: AnnotationFormat,
    /// Files and folders under the root; all of it by default.
    #[serde(default)]
    pub files: Texts,
    /// The column of a Raven table that holds the label.
    pub label: Option<String>,
    /// Whether a recording that no annotation mentions is known to hold no event.
    #[serde(default)]
    pub complete: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AnnotationFormat {
    Raven,
    Audacity,
}

/// Where public datasets are kept: `BENCH_DATA`, or `data` in the working folder.
pub fn data_folder() -> PathBuf {
    env::var_os("BENCH_DATA")
        .filter(|folder| !folder.is_empty())
        .map_or_else(|| "data".into(), PathBuf::from)
}

impl DatasetFile {
    /// Parses the file and checks all that needs no other file.
    pub fn read(source: &TomlSource) -> Result<Self> {
        let file: Self = source.parse()?;
        let errors = file.errors().into_iter().chain(
            file.windows
                .iter()
                .filter_map(|rule| rule.check().err().map(|error| error.at("windows"))),
        );
        Error::join(errors.map(|error| source.locate(error))).map_or(Ok(file), Err)
    }

    /// The folder that the audio is in, whether or not it exists. `None` for synthetic data.
    pub fn folder(&self, source: &TomlSource) -> Option<PathBuf> {
        match (&self.synthetic, &self.data) {
            (Some(_), _) => None,
            (None, Some(name)) => Some(data_folder().join(name.replace('\\', "/"))),
            (None, None) => Some(source.resolve(self.root.as_deref().unwrap_or("."))),
        }
    }

    /// Whether each row of the manifest is an event or a window, not a clip.
    pub fn has_timed_rows(&self) -> bool {
        self.columns.end.is_some()
    }

    pub fn is_timed(&self) -> bool {
        self.has_timed_rows() || self.annotations.is_some()
    }

    pub fn lists_windows(&self) -> bool {
        self.windows.is_some_and(|rule| rule.listed)
    }

    fn errors(&self) -> Vec<Error> {
        let (columns, labels) = (&self.columns, &self.labels);
        let is_multilabel = self.task == Task::Multilabel;
        let places = [&self.root, &self.data, &self.synthetic].into_iter().flatten().count();
        let second_place = if self.synthetic.is_some() { "synthetic" } else { "data" };
        let has_annotations = self.annotations.is_some();
        let labels_rows = columns.label.is_some()
            || columns.secondary.is_some()
            || !columns.multi_hot.is_empty()
            || self.has_timed_rows();
        let labels_audacity = self.annotations.as_ref().is_some_and(|timed| {
            timed.format == AnnotationFormat::Audacity && timed.label.is_some()
        });
        #[rustfmt::skip]
        let rules = [
            (places > 1, second_place, "`root`, `data` and `synthetic` each say where the audio is", "keep one of them"),
            (self.task == Task::Binary && self.positive.is_none(), "task", "a binary task needs its positive class", "add `positive = \"NAME\"`"),
            (self.task != Task::Binary && self.positive.is_some(), "positive", "only a binary task has a positive class", "remove the key, or set `task = \"binary\"`"),
            (self.task == Task::Binary && self.classes.is_some(), "classes", "a binary task has its positive class and one other", "remove the key"),
            (self.channel == Some(0), "channel", "there is no channel 0", "channels count from 1"),
            (self.folders.is_some() && !self.manifest.is_empty(), "folders", "with a manifest, folders have no meaning", "remove `folders` or `manifest`"),
            (columns.file.is_some() && columns.file_prefix.is_some(), "columns.file_prefix", "`file` and `file_prefix` both name the recording", "keep one of them"),
            (columns.secondary.is_some() && !is_multilabel, "columns.secondary", "secondary labels give a clip several classes", "set `task = \"multilabel\"`, or remove the key"),
            (!columns.multi_hot.is_empty() && (columns.label.is_some() || columns.secondary.is_some()), "columns.multi_hot", "the labels are given twice", "remove `label` and `secondary`, or `multi_hot`"),
            (self.name_pattern.is_some() && !self.manifest.is_empty(), "name_pattern", "with a manifest, the columns come from the manifest and not from file names", "remove `name_pattern` or `manifest`"),
            (columns.start.is_some() && columns.end.is_none(), "columns.start", "the rows have a start but no end", "add `end = \"COLUMN\"`"),
            (self.has_timed_rows() && columns.start.is_none() && !self.lists_windows(), "columns.end", "the rows have an end but no start", "add `start = \"COLUMN\"`, or [windows] with `seconds` and `listed = true`"),
            (self.has_timed_rows() && columns.start.is_none() && self.lists_windows() && self.windows.is_some_and(|rule| rule.seconds.is_none()), "windows", "the windows have an end but no length", "add `seconds`"),
            (has_annotations && labels_rows, "columns", "labels come from both the manifest and [annotations]", "remove `label`, `secondary`, `start` and `end`; a Raven table's column is `label` under [annotations]"),
            (labels_audacity, "annotations.label", "Audacity's labels have no columns", "remove the key"),
            (self.windows.is_some() && !self.is_timed(), "windows", "windows need timed labels", "add [annotations], or `start` and `end` under [columns]"),
            (labels.separator.as_deref() == Some(""), "labels.separator", "the separator is empty", "give the text between two labels, such as \";\" or \" \""),
            (labels.background.is_some() && is_multilabel, "labels.background", "a multi-label task needs no class for silence", "remove the key"),
            (labels.map.values().chain(&labels.default).chain(&labels.background).any(|label| label.is_empty()), "labels", "a class has an empty name", "to drop a label, list it under `ignore`"),
        ];
        rules
            .into_iter()
            .filter(|rule| rule.0)
            .map(|(_, key, cause, remedy)| Error::input(cause).help(remedy).at(key))
            .collect()
    }
}
