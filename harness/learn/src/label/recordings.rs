//! The recordings to label, and which of them a name in a table stands for.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use chorus_audio::{path_text, recordings_under};
use chorus_core::files::{display_path, hash_file};
use chorus_core::{Error, Result};
use chorus_table::tidy;
use unicode_normalization::UnicodeNormalization;

pub(super) struct Recordings {
    /// By name: the path under the folder, with forward slashes and in NFC.
    pub paths: BTreeMap<String, PathBuf>,
    /// Each name by its [`as_read`].
    names: HashMap<String, String>,
    /// The names that have a leading space or a backslash, by their [`without_oddities`].
    odd_names: HashMap<String, Vec<String>>,
}

impl Recordings {
    /// Refuses recordings that a table could not name, or could not tell apart.
    pub fn under(root: &Path) -> Result<Self> {
        let mut paths = BTreeMap::<String, PathBuf>::new();
        let mut names = HashMap::<String, String>::new();
        let mut odd_names = HashMap::<String, Vec<String>>::new();
        for path in recordings_under(root)? {
            let relative = path.strip_prefix(root).unwrap_or(&path);
            let parts = Vec::from_iter(relative.iter().map(|part| path_text(part.as_ref())));
            let name: String = parts.join("/").nfc().collect();
            if name.contains(['\n', '\r']) {
                let cause = format!("the name {name:?} has a line break in it");
                return Err(Error::input(cause).in_file(root).help("rename the recording"));
            }
            let cell = as_read(&name);
            if let Some(twin) = names.get(&cell).map(|twin| &paths[twin]) {
                // Copying between macOS and Linux can leave one file under both forms of its name.
                if hash_file(twin)? == hash_file(&path)? {
                    continue;
                }
                let cause = format!("in a table, its name reads as {}", display_path(twin));
                return Err(Error::input(cause).in_file(&path).help("rename one of the two"));
            }
            if without_oddities(&cell) != cell {
                odd_names.entry(without_oddities(&cell)).or_default().push(name.clone());
            }
            names.insert(cell, name.clone());
            paths.insert(name, path);
        }
        Ok(Self { paths, names, odd_names })
    }

    /// The name of the recording that a table's `cell` stands for. A backslash parts folders only
    /// if no name has it, and a name that has lost its leading space is still known.
    pub fn find(&self, cell: &str) -> Option<&str> {
        let plain = || without_oddities(cell);
        let only_odd_name = || match &self.odd_names.get(&plain())?[..] {
            [only] => Some(only),
            _ => None,
        };
        let exact = self.names.get(cell.trim_start_matches("./"));
        exact.or_else(|| self.names.get(&plain())).or_else(only_odd_name).map(String::as_str)
    }
}

/// What a table's reader makes of a name that was written behind `./`.
fn as_read(name: &str) -> String {
    tidy(&format!("./{name}")).split_off("./".len())
}

fn without_oddities(cell: &str) -> String {
    tidy(cell.replace('\\', "/").trim_start_matches("./"))
}
