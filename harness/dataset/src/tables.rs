//! The tables that list a dataset's recordings: finding them, and accounting for what they hold.

use std::path::{Path, PathBuf};

use chorus_core::files::display_path;
use chorus_core::{Account, Error, Result, TomlSource, collect_all};
use chorus_table::{Row, Table, same_heading, short_place};

use crate::accounts::{Accounts, ColumnUses};
use crate::entry::Entry;
use crate::file::DatasetFile;
use crate::label_parser::LabelParser;
use crate::listing::FileTree;
use crate::manifest::{ColumnRoles, EntryBuilder, TableOrigin, expected_headings, named_splits};
use crate::name_pattern::NamePattern;
use crate::{detections, folders};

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
    let (mut tables, origin) = find(file, source, tree, accounts, warnings)?;
    accounts.has_manifest = origin != TableOrigin::Folders;
    if accounts.has_manifest && file.annotations.is_none() && !file.detections_as_truth {
        collect_all(tables.iter().map(detections::check_manifest))?;
    }
    let roles = collect_all(
        tables.iter().map(|table| ColumnRoles::find(table, file, origin).map_err(locate)),
    )?;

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
        if origin == TableOrigin::Folders {
            accounts.leave_out_file(&row.cells[0], "fails [filter]");
        }
    };
    let filtered = file.filter.apply(&mut tables, leave_out, warnings);
    filtered.map_err(|error| locate(error.at("filter")))?;

    let mut builder = EntryBuilder::new(file, tree, parser);
    let described = tables.iter().zip(&roles).zip(named_splits(&tables));
    collect_all(described.map(|((table, roles), split)| {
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
    let written = written.replace('\\', "/");
    written
        .strip_prefix(BESIDE_THIS_FILE)
        .map_or_else(|| root.join(&written), |rest| source.resolve(rest))
}

fn find(
    file: &DatasetFile,
    source: &TomlSource,
    tree: &FileTree,
    accounts: &mut Accounts,
    warnings: &mut Vec<String>,
) -> Result<(Vec<Table>, TableOrigin)> {
    let expected = expected_headings(file);
    let named = if file.synthetic.is_some() && file.manifest.is_empty() {
        &["manifest.csv".to_owned()][..]
    } else {
        &file.manifest
    };
    if !named.is_empty() {
        let read = |(index, name): (usize, &String)| {
            match manifest_path(name, tree.root(), source)
        {
            path if path.exists() => Table::read(&path, &expected),
            path => Err(source.locate(
                Error::input(format!("there is no file {}", display_path(&path)))
                    .help(format!("a manifest's path is relative to the dataset's root, or to this file if it starts with `{BESIDE_THIS_FILE}`"))
                    .at(index)
                    .at("manifest"),
            )),
        }
        };
        return Ok((collect_all(named.iter().enumerate().map(read))?, TableOrigin::Named));
    }
    if file.folders.is_none() && file.name_pattern.is_none() {
        let found = audio_folder_tables(tree, &expected)?;
        if !found.is_empty() {
            return Ok((found, TableOrigin::AudioFolder));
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
    Ok((vec![from_paths().map_err(|error| source.locate(error))?], TableOrigin::Folders))
}

/// The `metadata` files of a Hugging Face audio folder, which are known by their `file_name` column.
pub(crate) fn audio_folder_tables(tree: &FileTree, expected: &[&str]) -> Result<Vec<Table>> {
    let files = tree.files()?.iter().filter(|file| {
        matches!(file.file_name(), "metadata.csv" | "metadata.jsonl" | "metadata.parquet")
    });
    let mut tables = collect_all(files.map(|file| Table::read(&file.path, expected)))?;
    tables.retain(|table| table.headings.iter().any(|heading| same_heading(heading, "file_name")));
    Ok(tables)
}
