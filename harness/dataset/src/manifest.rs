//! From the rows of manifests to one entry for each recording.

use std::collections::{HashMap, HashSet};

use chorus_core::files::display_path;
use chorus_core::{Account, Error, Result, Span, Task, collect_all, list_some};
use chorus_table::{Row, Table, short_place};

use crate::accounts::Accounts;
use crate::dataset::spelling_key;
use crate::entry::{Entry, first_errors};
use crate::file::DatasetFile;
use crate::folders::is_split_name;
use crate::label_parser::{LabelCell, LabelParser};
use crate::listing::{FileTree, Location, folder};

const FILE_COLUMNS: [&str; 4] = ["file", "file_name", "file_path", "path"];
const LABEL_COLUMNS: [&str; 2] = ["label", "labels"];

/// Where a table's rows come from, which decides what its file names mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TableOrigin {
    /// The dataset file names it.
    Named,
    /// It is a `metadata` file of a Hugging Face audio folder, with paths relative to itself.
    AudioFolder,
    /// It is a Parquet file that holds the recordings, in this column.
    Packed { audio: usize },
    /// It was made from the paths of the recordings.
    Folders,
}

/// The headings by which a manifest's header is recognised.
pub(crate) fn expected_headings(file: &DatasetFile) -> Vec<&str> {
    let columns = &file.columns;
    let named = [
        &columns.file,
        &columns.file_prefix,
        &columns.label,
        &columns.secondary,
        &columns.split,
        &columns.group,
        &columns.start,
        &columns.end,
    ];
    named
        .into_iter()
        .flatten()
        .map(String::as_str)
        .chain(columns.multi_hot.iter().map(String::as_str))
        .chain(file.filter.columns())
        .chain(FILE_COLUMNS)
        .chain(LABEL_COLUMNS)
        .collect()
}

/// The columns of one table, by what they hold.
pub(crate) struct ColumnRoles {
    file: usize,
    labels: Vec<usize>,
    /// One for each name in `multi_hot`.
    multi_hot: Vec<usize>,
    split: Option<usize>,
    group: Option<usize>,
    start: Option<usize>,
    end: Option<usize>,
}

impl ColumnRoles {
    pub fn find(table: &Table, file: &DatasetFile, origin: TableOrigin) -> Result<Self> {
        let columns = &file.columns;
        let optional = |key: &str, named: &Option<String>, usual: &[&str]| {
            named
                .as_deref()
                .map_or_else(|| table.find(usual), |name| table.column(name).map(Some))
                .map_err(|error| error.at(key).at("columns"))
        };
        let required = |key: &str, named: &Option<String>, usual: &[&str]| {
            optional(key, named, usual)?.ok_or_else(|| {
                let help = format!(
                    "name it under [columns], as in `{key} = \"COLUMN\"`; the columns are {}",
                    table.listed_headings()
                );
                Error::input(format!("{} has no column `{key}`", display_path(&table.path)))
                    .help(help)
                    .at("columns")
            })
        };
        let name = match origin {
            TableOrigin::Packed { audio } => audio,
            _ => optional("file_prefix", &columns.file_prefix, &[])?
                .map_or_else(|| required("file", &columns.file, &FILE_COLUMNS), Ok)?,
        };
        let label = (file.annotations.is_none() && columns.multi_hot.is_empty()).then(|| {
            if file.labels.default.is_some() {
                optional("label", &columns.label, &LABEL_COLUMNS)
            } else {
                required("label", &columns.label, &LABEL_COLUMNS).map(Some)
            }
        });
        // In a user's manifest, `group` is as likely to be a taxon as a recording session.
        let usual_group: &[&str] = if origin == TableOrigin::Folders { &["group"] } else { &[] };
        Ok(Self {
            file: name,
            labels: label
                .transpose()?
                .flatten()
                .into_iter()
                .chain(optional("secondary", &columns.secondary, &[])?)
                .collect(),
            multi_hot: collect_all(columns.multi_hot.iter().map(|name| table.column(name)))
                .map_err(|error| error.at("multi_hot").at("columns"))?,
            split: optional("split", &columns.split, &["split"])?,
            group: optional("group", &columns.group, usual_group)?,
            start: optional("start", &columns.start, &[])?,
            end: optional("end", &columns.end, &[])?,
        })
    }

    /// The columns that have a role.
    pub fn all(&self) -> impl Iterator<Item = usize> {
        let optional = [self.split, self.group, self.start, self.end].into_iter().flatten();
        optional.chain([self.file]).chain(self.labels.iter().chain(&self.multi_hot).copied())
    }
}

/// Gathers rows into entries. Rows that name one recording in one split make one entry.
pub(crate) struct EntryBuilder<'a, 'f> {
    file: &'f DatasetFile,
    tree: &'a FileTree,
    /// The recordings that were unpacked from the tables, by their ids.
    pub unpacked: HashMap<String, Location>,
    parser: &'a mut LabelParser<'f>,
    entries: Vec<Entry>,
    indices: HashMap<(String, Option<String>), usize>,
    /// The first spelling of each split, by its key.
    splits: HashMap<String, String>,
    repeated: Vec<String>,
    errors: Vec<Error>,
}

impl<'a, 'f> EntryBuilder<'a, 'f> {
    pub fn new(file: &'f DatasetFile, tree: &'a FileTree, parser: &'a mut LabelParser<'f>) -> Self {
        Self {
            file,
            tree,
            unpacked: HashMap::new(),
            parser,
            entries: Vec::new(),
            indices: HashMap::new(),
            splits: HashMap::new(),
            repeated: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// `named_split` is the one that the table's own name gives.
    pub fn add_table(
        &mut self,
        table: &Table,
        roles: &ColumnRoles,
        origin: TableOrigin,
        named_split: Option<&str>,
        rows: &mut Account,
        accounts: &mut Accounts,
    ) -> Result<()> {
        let times = |column: Option<usize>| {
            column.map_or_else(|| Ok(vec![None; table.rows.len()]), |column| table.numbers(column))
        };
        let (starts, ends) = (times(roles.start)?, times(roles.end)?);
        let locations = self.locate(table, roles.file, origin)?;
        let is_implied = origin != TableOrigin::Folders && roles.split.is_none();
        let implied = folder_splits(&locations).into_iter();
        let implied: Vec<_> = implied
            .map(|split| named_split.or(split).filter(|_| is_implied).map(str::to_owned))
            .collect();
        for (index, (row, location)) in table.rows.iter().zip(locations).enumerate() {
            let cell = |column: Option<usize>| {
                column.map(|column| row.cells[column].clone()).filter(|cell| !cell.is_empty())
            };
            let split = cell(roles.split).or_else(|| implied[index].clone());
            let split =
                split.map(|split| self.splits.entry(spelling_key(&split)).or_insert(split).clone());
            let entry = Entry {
                name: row.cells[roles.file].clone(),
                split,
                group: cell(roles.group),
                headings: table.headings.clone(),
                cells: row.cells.clone(),
                ..Entry::bare(location)
            };
            match self.add_row(entry, row, roles, (starts[index], ends[index]), accounts) {
                Ok(None) => rows.used += 1,
                Ok(Some(rule)) => rows.leave_out(rule, short_place(&table.path, row.line)),
                Err(error) => self.errors.push(error.context(table.place(row))),
            }
        }
        Ok(())
    }

    pub fn finish(mut self, warnings: &mut Vec<String>) -> Result<Vec<Entry>> {
        first_errors(self.errors)?;
        // Each folder's table may have a `0.wav`, and results tell clips apart by name.
        let names: HashSet<&String> = self.entries.iter().map(|entry| &entry.name).collect();
        if names.len()
            < self.entries.iter().map(|entry| &entry.location.id).collect::<HashSet<_>>().len()
        {
            self.entries.iter_mut().for_each(|entry| entry.name.clone_from(&entry.location.id));
        }
        if !self.repeated.is_empty() {
            warnings.push(format!(
                "recordings that are listed more than once count once: {}",
                list_some(&self.repeated, 5)
            ));
        }
        let unsplit: Vec<&str> = self
            .entries
            .iter()
            .filter(|entry| entry.split.is_none())
            .map(|entry| entry.name.as_str())
            .collect();
        if !unsplit.is_empty() && !self.splits.is_empty() {
            warnings.push(format!("these recordings are in no split: {}", list_some(unsplit, 5)));
        }
        Ok(self.entries)
    }

    fn locate(&self, table: &Table, column: usize, origin: TableOrigin) -> Result<Vec<Location>> {
        let tree = self.tree;
        let manifest = table.path.strip_prefix(tree.root()).unwrap_or(&table.path);
        let manifest = manifest.to_string_lossy().replace('\\', "/");
        let walked: HashMap<&str, &Location> = if origin == TableOrigin::Folders {
            tree.files()?.iter().map(|file| (file.id.as_str(), file)).collect()
        } else {
            HashMap::new()
        };
        let (mut found, mut errors) = (HashMap::<&str, Location>::new(), Vec::new());
        for row in &table.rows {
            let name = row.cells[column].as_str();
            let location = match origin {
                _ if found.contains_key(name) => continue,
                _ if name.is_empty() => Err(Error::input(format!(
                    "the cell under `{}` is empty",
                    table.headings[column]
                ))
                .help("name the recording; remove the row only if it labels none")),
                TableOrigin::Packed { .. } => Ok(self.unpacked[name].clone()),
                _ if walked.contains_key(name) => Ok(walked[name].clone()),
                _ if self.file.columns.file_prefix.is_some() => tree.find_by_prefix(name),
                TableOrigin::AudioFolder => tree.find_beside(name, folder(&manifest)),
                _ => tree.find(name, folder(&manifest)),
            };
            match location {
                Ok(location) => _ = found.insert(name, location),
                Err(error) => errors.push(error.context(table.place(row))),
            }
        }
        first_errors(errors)?;
        Ok(table.rows.iter().map(|row| found[row.cells[column].as_str()].clone()).collect())
    }

    /// Returns the rule that leaves the row out, if one does.
    fn add_row(
        &mut self,
        entry: Entry,
        row: &Row,
        roles: &ColumnRoles,
        times: (Option<f64>, Option<f64>),
        accounts: &mut Accounts,
    ) -> Result<Option<&'static str>> {
        const REPEATED: &str = "its recording is listed already";
        let file = self.file;
        if file.annotations.is_some() {
            let (_, is_new) = self.merge(entry);
            return Ok((!is_new).then_some(REPEATED));
        }
        let cell = |&column: &usize| row.cells[column].as_str();
        let parsed = match &roles.multi_hot[..] {
            [] => self.parser.read(roles.labels.iter().map(cell))?,
            columns => self.parser.read_multi_hot(columns.iter().map(cell))?,
        };
        // The column of secondary labels comes last.
        let primary = match roles.labels.split_last().filter(|_| file.columns.secondary.is_some()) {
            Some((_, columns)) => match self.parser.read(columns.iter().map(cell))? {
                LabelCell::Classes(classes) => Some(classes),
                LabelCell::Blank | LabelCell::Ignored => Some(Vec::new()),
            },
            None => None,
        };
        if file.has_timed_rows() {
            let window =
                file.windows.and_then(|rule| rule.seconds).filter(|_| roles.start.is_none());
            let (entry, _) = self.merge(entry);
            let rule = (parsed == LabelCell::Ignored).then_some(LabelCell::IGNORED);
            let added = match (times, window) {
                ((Some(start), Some(end)), _) => {
                    entry.add_primary(Some(Span { start, end }), primary);
                    entry.add_event(Span { start, end }, parsed, file.lists_windows())
                }
                ((None, Some(end)), Some(seconds)) => {
                    entry.add_primary(Some(Span { start: end - seconds, end }), primary);
                    entry.add_event(Span { start: end - seconds, end }, parsed, true)
                }
                // A row without times lists a recording that holds no event.
                ((None, None), _)
                    if !matches!(&parsed, LabelCell::Classes(classes) if !classes.is_empty())
                        || (roles.multi_hot.is_empty()
                            && roles.labels.iter().map(cell).all(str::is_empty)) =>
                {
                    Ok(())
                }
                _ => Err(Error::input("the event lacks its start or its end")
                    .help("give both, in seconds from the start of the recording")),
            };
            return added.map(|()| rule);
        }
        let classes = match parsed {
            LabelCell::Ignored => {
                accounts.leave_out_file(&entry.location.id, LabelCell::IGNORED);
                return Ok(Some(LabelCell::IGNORED));
            }
            LabelCell::Classes(classes) => classes,
            LabelCell::Blank if file.task == Task::Multilabel => Vec::new(),
            LabelCell::Blank if file.labels.is_unlabelled(entry.split.as_deref()) => Vec::new(),
            LabelCell::Blank => {
                return Err(Error::input(format!("{} has no label", entry.name)).help(
                    "add it; or under [labels], set `default = \"CLASS\"` if a blank means a class, `ignore = [\"\"]` if the truth is unknown, or `unlabelled_splits` for a whole split",
                ));
            }
        };
        let (entry, is_new) = self.merge(entry);
        entry.add_primary(None, primary);
        let before = entry.labels.len();
        entry.labels.extend(classes);
        if !is_new && entry.labels.len() == before {
            let name = entry.name.clone();
            self.repeated.push(name);
            return Ok(Some(REPEATED));
        }
        Ok(None)
    }

    /// The entry for this recording and split, and whether it is `entry` itself.
    fn merge(&mut self, entry: Entry) -> (&mut Entry, bool) {
        let count = self.entries.len();
        let index =
            *self.indices.entry((entry.location.id.clone(), entry.split.clone())).or_insert(count);
        if index == count {
            self.entries.push(entry);
        }
        (&mut self.entries[index], index == count)
    }
}

/// The split that each table's name gives: `test.csv`, or `test_labels.csv` beside a
/// `train_labels.csv`. A lone `train_metadata.csv` is all the data that there is, and no split.
pub(crate) fn named_splits(tables: &[Table]) -> Vec<Option<String>> {
    let stems = || {
        tables
            .iter()
            .map(|table| table.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default())
    };
    let word = |stem: &str| {
        stem.rsplit(['_', '-', '.', ' ']).find(|word| is_split_name(word)).map(spelling_key)
    };
    let has_several = stems().filter_map(word).collect::<HashSet<_>>().len() > 1;
    let split = |stem: &str| {
        if is_split_name(stem) { Some(stem.to_owned()) } else { word(stem).filter(|_| has_several) }
    };
    stems().map(split).collect()
}

/// Each recording's folder such as `test/`, if most are in one. Where few are, `train` is a class.
fn folder_splits(locations: &[Location]) -> Vec<Option<&str>> {
    let mut splits: Vec<_> = locations
        .iter()
        .map(|location| location.folders().into_iter().find(|folder| is_split_name(folder)))
        .collect();
    if 2 * splits.iter().flatten().count() <= splits.len() {
        splits.fill(None);
    }
    splits
}
