//! Hugging Face's Parquet datasets, whose rows hold the recordings themselves.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use chorus_core::files::{display_path, folder_of, has_extension};
use chorus_core::{Error, Result, collect_all, list_some};
use chorus_table::{ParquetFile, Table, same_heading};
use rayon::prelude::*;

use crate::class_labels::named_table;
use crate::folders::is_split_name;
use crate::listing::{FileTree, Location, file_name};
use crate::unpacked::unpack;

/// A Parquet file with a column of recordings.
pub(crate) struct PackedFile {
    file: ParquetFile,
    audio: usize,
    /// As the file's name or folder gives it.
    split: Option<String>,
}

/// A [`PackedFile`] as a manifest.
pub(crate) struct PackedTable {
    /// The cells of its column of recordings are the keys of `recordings`.
    pub table: Table,
    pub audio: usize,
    pub split: Option<String>,
    pub recordings: HashMap<String, Location>,
}

impl PackedFile {
    /// `None` if the file holds no recordings. `column` is the one that the dataset file names.
    pub fn open(path: &Path, column: Option<&str>) -> Result<Option<Self>> {
        if !has_extension(path, &["parquet"]) {
            return Ok(None);
        }
        let file = ParquetFile::open(path)?;
        let headings = Vec::from_iter(file.headings());
        let is_named = |own: &usize| column.is_none_or(|name| same_heading(headings[*own], name));
        let columns = || (0..headings.len()).filter(is_named);
        let refuse = |cause: String, help: &str| Err(Error::input(cause).in_file(path).help(help));
        let audio = match columns().filter(|own| file.holds_files(*own)).collect::<Vec<_>>()[..] {
            [audio] => audio,
            [] => {
                match columns().find(|own| file.parts(*own).any(|part| part == "sampling_rate")) {
                    Some(decoded) => {
                        return refuse(
                            format!(
                                "the column `{}` holds lists of samples, not files",
                                headings[decoded]
                            ),
                            "save it again after `dataset.cast_column(COLUMN, datasets.Audio())`",
                        );
                    }
                    None => return Ok(None),
                }
            }
            ref several => {
                let names = list_some(several.iter().map(|own| format!("`{}`", headings[*own])), 5);
                return refuse(
                    format!("several columns hold files: {names}"),
                    "name the one with the recordings under [columns], as in `file = \"audio\"`",
                );
            }
        };
        Ok(Some(Self { audio, split: split_of(path), file }))
    }

    /// Those under a root that has no recordings of its own. They must be of one subset, since
    /// each subset of a dataset on the Hub has its own classes, or repeats the others' rows.
    pub fn all_under(tree: &FileTree, column: Option<&str>) -> Result<Vec<Self>> {
        if !tree.audio()?.is_empty() {
            return Ok(Vec::new());
        }
        let opened = collect_all(tree.files()?.iter().map(|own| Self::open(&own.path, column)))?;
        let files = Vec::from_iter(opened.into_iter().flatten());
        let mut subsets = Vec::from_iter(files.iter().map(Self::subset));
        subsets.sort();
        subsets.dedup();
        if subsets.len() < 2 {
            check_shards(files.iter().map(|own| own.file.path()))?;
            return Ok(files);
        }
        let shown = list_some(subsets.iter().map(|folder| display_path(folder)), 10);
        Err(Error::input(format!("Parquet files lie in several folders, which may be different subsets: {shown}"))
            .help("set `root` to one of them, or name the files to read together, as in `manifest = \"*/*.parquet\"`"))
    }

    /// The folder that holds it, or that holds its split's folder.
    fn subset(&self) -> PathBuf {
        let folder = self.file.path().parent().unwrap_or(Path::new(""));
        let is_splits = folder.file_name().and_then(|name| name.to_str()) == self.split.as_deref();
        folder.parent().filter(|_| is_splits).unwrap_or(folder).to_owned()
    }

    /// Its rows with their classes named, and with each recording's name as it was stored.
    pub fn table(&self) -> Result<Table> {
        named_table(&self.file)
    }

    pub fn audio_column(&self) -> usize {
        self.audio
    }
}

fn is_number(text: &str) -> bool {
    text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// What the name `SPLIT-NUMBER-of-COUNT.parquet` says. A hash may follow the count.
struct Shard<'a> {
    split: &'a str,
    number: usize,
    count: usize,
}

impl<'a> Shard<'a> {
    fn of(path: &'a Path) -> Option<Self> {
        let stem = path.file_stem().filter(|_| has_extension(path, &["parquet"]))?.to_str()?;
        let (start, end) = stem.rsplit_once("-of-")?;
        let (split, number) = start.rsplit_once('-').filter(|(_, number)| is_number(number))?;
        Some(Self {
            split,
            number: number.parse().ok()?,
            count: end.split('-').next()?.parse().ok()?,
        })
    }
}

/// Refuses a split that lacks some of its files, or that has those of an earlier upload too.
pub(crate) fn check_shards<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<()> {
    let mut splits = BTreeMap::<_, Vec<Shard<'_>>>::new();
    for (path, shard) in paths.filter_map(|path| Some((path, Shard::of(path)?))) {
        splits.entry((folder_of(path), shard.split)).or_default().push(shard);
    }
    let check = |((folder, split), shards): ((&Path, &str), Vec<Shard<'_>>)| {
        let (count, numbers) =
            (shards[0].count, HashSet::<usize>::from_iter(shards.iter().map(|own| own.number)));
        let (cause, help) =
            if numbers.len() < shards.len() || shards.iter().any(|own| own.count != count) {
                (format!("the split `{split}` was saved more than once"), "remove the older files")
            } else if numbers.len() < count {
                let missing = count - numbers.len();
                (
                    format!("{missing} of the {count} files of the split `{split}` are missing"),
                    "download them",
                )
            } else {
                return Ok(());
            };
        Err(Error::input(cause)
            .in_file(folder)
            .help(format!("{help}, or name each file to read in `manifest`")))
    };
    collect_all(splits.into_iter().map(check)).map(drop)
}

/// `test-00000-of-00002.parquet`, `test.parquet` and `test/0000.parquet` are of the split `test`.
fn split_of(path: &Path) -> Option<String> {
    let stem = path.file_stem()?.to_str()?;
    let of_shard = Shard::of(path).map(|shard| shard.split);
    let folder = path.parent().and_then(Path::file_name).and_then(|name| name.to_str());
    let of_folder = folder.filter(|name| is_split_name(name) || is_number(stem));
    of_shard.or(Some(stem).filter(|stem| is_split_name(stem))).or(of_folder).map(str::to_owned)
}

/// Puts the recordings of `files` in the cache, and gives each an id that does not depend on how
/// its split is divided into files: `SPLIT/NAME`, or `SPLIT/ROW-NAME` if names repeat or are lacking.
pub(crate) fn tables(files: &[PackedFile], tree: &FileTree) -> Result<Vec<PackedTable>> {
    let read = |own: &PackedFile| {
        let table = own.table()?;
        let names = Vec::from_iter(table.rows.iter().map(|row| &*row.cells[own.audio]));
        let paths = unpack(&own.file, own.audio, &names)?;
        Ok((table, paths))
    };
    let read = collect_all(files.par_iter().map(read).collect::<Vec<Result<_>>>())?;

    let (mut seen, mut numbered_splits) = (HashSet::new(), HashSet::new());
    for (own, (table, _)) in files.iter().zip(&read) {
        for name in table.rows.iter().map(|row| file_name(&row.cells[own.audio])) {
            if name.is_empty() || !seen.insert((&own.split, name)) {
                numbered_splits.insert(&own.split);
            }
        }
    }
    let mut rows_before = BTreeMap::<&Option<String>, usize>::new();
    let mut tables = Vec::new();
    for (own, (mut table, paths)) in files.iter().zip(read) {
        let number = rows_before.entry(&own.split).or_default();
        let folder = own.split.as_ref().map(|split| format!("{split}/")).unwrap_or_default();
        let mut recordings = HashMap::new();
        for (row, path) in table.rows.iter_mut().zip(paths) {
            let cell = &mut row.cells[own.audio];
            let id = match (numbered_splits.contains(&own.split), file_name(cell)) {
                (false, name) => format!("{folder}{name}"),
                (true, "") => format!("{folder}{number}"),
                (true, name) => format!("{folder}{number}-{name}"),
            };
            *number += 1;
            let location = match path {
                Some(path) => Location { id, path, exists: true },
                None if cell.is_empty() => {
                    Location { path: table.path.join(&id), id, exists: false }
                }
                // The row only refers to a file.
                None => tree.find(cell, "")?,
            };
            cell.clone_from(&location.id);
            recordings.insert(location.id.clone(), location);
        }
        tables.push(PackedTable { table, audio: own.audio, split: own.split.clone(), recordings });
    }
    Ok(tables)
}
