//! What becomes of every file, row and column while a dataset is read.
//!
//! What a reader was given is counted apart from what it says that it used or left out, and a
//! dataset whose accounts do not add up is not loaded. So a reader cannot drop anything unawares.

use std::collections::{BTreeMap, HashMap, HashSet};

use chorus_audio::decode::is_audio_file;
use chorus_core::{Account, Error, Result};
use chorus_table::Table;

use crate::Clip;
use crate::listing::FileTree;

#[derive(Default)]
pub(crate) struct Accounts {
    /// The ids of the tables and annotation files that were read.
    read: HashSet<String>,
    /// The rule that leaves a file out, by its id.
    rules: HashMap<String, &'static str>,
    /// Whether manifests choose the recordings, so that the others need no further reason.
    pub has_manifest: bool,
    /// Folders of annotations that the root's listing does not cover, by their ids.
    pub other_folders: BTreeMap<String, FileTree>,
    /// Those of rows and of columns.
    pub tables: Vec<Account>,
}

impl Accounts {
    pub fn use_file(&mut self, id: &str) {
        self.read.insert(id.to_owned());
    }

    /// A file that is used after all, as a recording in another split may be, counts as used.
    pub fn leave_out_file(&mut self, id: &str, rule: &'static str) {
        self.rules.insert(id.to_owned(), rule);
    }

    /// The accounts of a dataset that has ended up with `clips`.
    pub fn close(mut self, tree: &FileTree, clips: &[Clip]) -> Result<Vec<Account>> {
        let tables = std::mem::take(&mut self.tables);
        let clips = clips.iter().map(|clip| &clip.id);
        let used: HashSet<&str> = clips.chain(&self.read).map(String::as_str).collect();
        let mut accounts = vec![self.of_files("", tree, &used)];
        accounts.extend(self.other_folders.iter().map(|(id, tree)| self.of_files(id, tree, &used)));
        accounts.extend(tables);
        accounts.retain(|account| !account.adds_up() || account.given > 0);
        match accounts.iter().find(|account| !account.adds_up()) {
            Some(account) => {
                Err(Error::failure(format!("some inputs are not accounted for: {account}"))
                    .help("this is a fault in Chorus; please report it"))
            }
            None => Ok(accounts),
        }
    }

    fn of_files(&self, folder: &str, tree: &FileTree, used: &HashSet<&str>) -> Account {
        let (files, left_out) = tree.contents();
        let (name, prefix) = match folder {
            "" => ("the root", String::new()),
            _ => (folder, format!("{folder}/")),
        };
        let mut account = Account::new(format!("files under {name}"), files.len() + left_out.len());
        let files = files.iter().map(|file| (file, None));
        for (file, rule) in files.chain(left_out.iter().map(|(file, rule)| (file, Some(*rule)))) {
            let id = if prefix.is_empty() { &file.id } else { &format!("{prefix}{}", file.id) };
            if used.contains(id.as_str()) {
                account.used += 1;
                continue;
            }
            match rule.or_else(|| self.rules.get(id).copied()) {
                Some(rule) => account.leave_out(rule, id),
                None if !is_audio_file(&file.path) => {
                    account.leave_out("neither a recording nor its labels", id);
                }
                None if !folder.is_empty() => account.leave_out("outside the root", id),
                None if self.has_manifest => {
                    account.leave_out("in no manifest row that is used", id)
                }
                None => {}
            }
        }
        account
    }
}

/// The columns of one or more tables, each counted once by its heading.
#[derive(Default)]
pub(crate) struct ColumnUses(BTreeMap<String, bool>);

impl ColumnUses {
    pub fn add(&mut self, heading: &str, is_used: bool) {
        let heading = if heading.is_empty() { "(no heading)" } else { heading };
        *self.0.entry(heading.to_owned()).or_default() |= is_used;
    }

    pub fn add_table(&mut self, table: &Table, used: &[usize]) {
        for (column, heading) in table.headings.iter().enumerate() {
            self.add(heading, used.contains(&column));
        }
        if table.layout.columns_without_heading > 0 {
            self.add("", false);
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.0.iter().for_each(|(heading, is_used)| self.add(heading, *is_used));
    }

    pub fn account(&self, tables: &str, rule: &str) -> Account {
        let mut account = Account::new(format!("columns of {tables}"), self.0.len());
        for (heading, is_used) in &self.0 {
            if *is_used { account.used += 1 } else { account.leave_out(rule, heading) }
        }
        account
    }
}
