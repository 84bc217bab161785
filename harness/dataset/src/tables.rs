//! The tables that list a dataset's recordings: finding them, and accounting for what they hold.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use chorus_core::files::{display_path, folder_of, has_extension};
use chorus_core::{Account, Error, Result, TomlSource, collect_all, wildcards};
use chorus_table::{ParquetFile, Row, Table, same_heading, short_place};

use crate::accounts::{Accounts, ColumnUses};
use crate::entry::Entry;
use crate::file::DatasetFile;
use crate::label_parser::LabelParser;
use crate::listing::{FileTree, Location};
use crate::manifest::{ColumnRoles, EntryBuilder, TableOrigin, expected_headings, named_splits};
use crate::name_pattern::NamePattern;
use crate::packed::{self, PackedFile};
use crate::{class_labels, detections, folders};

/// The tables that list a dataset's recordings.
#[derive(Default)]
struct Listing {
    tables: Vec<Table>,
    /// For each table, where it is from, and the split that its name gives.
    origins: Vec<(TableOrigin, Option<String>)>,
    unpacked: HashMap<String, Location>,
}

impl Listing {
    fn of(tables: Vec<Table>, origin: TableOrigin) -> Self {
        let origins = named_splits(&tables).into_iter().map(|split| (origin, split)).collect();
        Self { tables, origins, unpacked: HashMap::new() }
    }

    fn with_packed(mut self, files: &[PackedFile], tree: &FileTree) -> Result<Self> {
        for packed in packed::tables(files, tree)? {
            self.tables.push(packed.table);
            self.origins.push((TableOrigin::Packed { audio: packed.audio }, packed.split));
            self.unpacked.extend(packed.recordings);
        }
        Ok(self)
    }
}

/// The recordings that the manifests list, or that the folders hold where there is no manifest.
pub(crate) fn entries<'f>(
    file: &'f DatasetFile,
    source: &TomlSource,
    tree: &FileTree,
    parser: &mut LabelParser<'f>,
    accounts: &mut Accounts,
    warnings: &mut Vec<String>,
) -> Result<Vec<Entry>> {
    let locate = |error| source.locate(error);
    let Listing { mut tables, origins, unpacked } = find(file, source, tree, accounts, warnings)?;
    accounts.has_manifest = origins[0].0 != TableOrigin::Folders;
    if accounts.has_manifest && file.annotations.is_none() && !file.detections_as_truth {
        collect_all(tables.iter().map(detections::check_manifest))?;
    }
    let roles = tables.iter().zip(&origins);
    let roles = roles.map(|(table, (origin, _))| ColumnRoles::find(table, file, *origin));
    let roles = collect_all(roles.map(|roles| roles.map_err(locate)))?;

    let name = match &tables[..] {
        [only] => only.path.file_name().unwrap_or_default().display().to_string(),
        all => format!("the {} manifests", all.len()),
    };
    let (mut rows, mut columns) =
        (Account::new(format!("rows of {name}"), 0), ColumnUses::default());
    for (table, roles) in tables.iter().zip(&roles) {
        tree.id_of_file(&table.path).inspect(|id| accounts.use_file(id));
        rows.given += table.layout.rows_given;
        for (line, rule) in table.layout.left_out() {
            rows.leave_out(rule, short_place(&table.path, line));
        }
        let filtered = file.filter.columns().filter_map(|name| table.column(name).ok());
        columns.add_table(table, &Vec::from_iter(roles.all().chain(filtered)));
    }
    let leave_out = |table: &Table, row: &Row| {
        rows.leave_out("fails [filter]", short_place(&table.path, row.line));
        if !accounts.has_manifest {
            accounts.leave_out_file(&row.cells[0], "fails [filter]");
        }
    };
    let filtered = file.filter.apply(&mut tables, leave_out, warnings);
    filtered.map_err(|error| locate(error.at("filter")))?;

    let mut builder = EntryBuilder::new(file, tree, parser);
    builder.unpacked = unpacked;
    let described = tables.iter().zip(&roles).zip(origins);
    collect_all(described.map(|((table, roles), (origin, split))| {
        builder.add_table(table, roles, origin, split.as_deref(), &mut rows, accounts)
    }))?;
    // The rows that folders amount to are files, and are counted as such.
    if accounts.has_manifest {
        accounts.tables.extend([rows, columns.account(&name, "for slices only")]);
    }
    builder.finish(warnings)
}

/// Starts a manifest's path that is relative to the dataset file, and not to the root.
pub const BESIDE_THIS_FILE: &str = "{here}/";

/// Where a `manifest` of the dataset file `source` lies.
pub fn manifest_path(written: &str, root: &Path, source: &TomlSource) -> PathBuf {
    let (folder, rest) = folder_and_rest(written, root, source);
    folder.join(rest)
}

/// The folder that a `manifest` is relative to, and its path from there.
fn folder_and_rest<'a>(
    written: &str,
    root: &'a Path,
    source: &'a TomlSource,
) -> (&'a Path, String) {
    let written = written.replace('\\', "/");
    match written.strip_prefix(BESIDE_THIS_FILE) {
        Some(rest) => (folder_of(source.path()), rest.to_owned()),
        None => (root, written),
    }
}

fn find(
    file: &DatasetFile,
    source: &TomlSource,
    tree: &FileTree,
    accounts: &mut Accounts,
    warnings: &mut Vec<String>,
) -> Result<Listing> {
    let expected = expected_headings(file);
    let named = if file.synthetic.is_some() && file.manifest.is_empty() {
        &["manifest.csv".to_owned()][..]
    } else {
        &file.manifest
    };
    let audio_column = file.columns.file.as_deref();
    if !named.is_empty() {
        let paths = named.iter().enumerate().map(|(index, written)| {
            manifest_paths(written, tree.root(), source)
                .map_err(|error| source.locate(error.at(index).at("manifest")))
        });
        let (mut plain, mut packed) = (Vec::new(), Vec::new());
        for path in collect_all(paths)?.concat() {
            match PackedFile::open(&path, audio_column)? {
                Some(own) => packed.push(own),
                None => plain.push(read_manifest(&path, &expected)),
            }
        }
        return Listing::of(collect_all(plain)?, TableOrigin::Named).with_packed(&packed, tree);
    }
    if file.folders.is_none() && file.name_pattern.is_none() {
        let found = audio_folder_tables(tree, &expected)?;
        if !found.is_empty() {
            return Ok(Listing::of(found, TableOrigin::AudioFolder));
        }
        let packed = PackedFile::all_under(tree, audio_column)?;
        if !packed.is_empty() {
            return Listing::default().with_packed(&packed, tree);
        }
    }
    let mut from_paths = || {
        let pattern = file.name_pattern.as_deref().map(NamePattern::new).transpose()?;
        let names_give_labels = pattern.as_ref().is_some_and(NamePattern::captures_label);
        let labelled = file.annotations.is_none() && !names_give_labels;
        let mut table =
            folders::table(tree, file.folders.as_deref(), labelled, accounts, warnings)?;
        if let Some(pattern) = pattern {
            pattern.add_columns(&mut table)?;
        }
        Ok(table)
    };
    Ok(Listing::of(vec![from_paths().map_err(|error| source.locate(error))?], TableOrigin::Folders))
}

/// The files that one entry of `manifest` stands for.
fn manifest_paths(written: &str, root: &Path, source: &TomlSource) -> Result<Vec<PathBuf>> {
    let (folder, rest) = folder_and_rest(written, root, source);
    let existing = |found: wildcards::Match| {
        match folder.join(found.written) {
        path if path.exists() => Ok(path),
        path => Err(Error::input(format!("there is no file {}", display_path(&path)))
            .help(format!("a manifest's path is relative to the dataset's root, or to this file if it starts with `{BESIDE_THIS_FILE}`"))),
    }
    };
    let paths: Vec<PathBuf> =
        wildcards::matches(folder, &rest)?.into_iter().map(existing).collect::<Result<_>>()?;
    if rest.contains('*') {
        packed::check_shards(paths.iter().map(PathBuf::as_path))?;
    }
    Ok(paths)
}

fn read_manifest(path: &Path, expected: &[&str]) -> Result<Table> {
    if !has_extension(path, &["parquet"]) {
        return Table::read(path, expected);
    }
    class_labels::named_table(&ParquetFile::open(path)?)
}

/// The `metadata` files of a Hugging Face audio folder, which are known by their `file_name` column.
pub(crate) fn audio_folder_tables(tree: &FileTree, expected: &[&str]) -> Result<Vec<Table>> {
    let files = tree.files()?.iter().filter(|file| {
        matches!(file.file_name(), "metadata.csv" | "metadata.jsonl" | "metadata.parquet")
    });
    let mut tables = collect_all(files.map(|file| read_manifest(&file.path, expected)))?;
    tables.retain(|table| table.headings.iter().any(|heading| same_heading(heading, "file_name")));
    Ok(tables)
}
