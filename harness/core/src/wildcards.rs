//! Paths in which `*` stands for any part of a file's or a folder's name.

use std::path::Path;

use crate::files::display_path;
use crate::{Error, Result, list_some};

/// A path that fits a written one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Match {
    /// As it would be written without `*`.
    pub written: String,
    /// The names of the files and folders that stand where the parts with a `*` did.
    pub names: Vec<String>,
}

/// The paths under `folder` that fit `written`, sorted; at least one. Hidden files fit no `*`. A
/// path without one stands for itself, whether or not it exists.
///
/// A folder that fits must hold what is named after it. It may be that of a training run that
/// failed, and the others alone would look better than they are.
pub fn matches(folder: &Path, written: &str) -> Result<Vec<Match>> {
    if !written.contains('*') || folder.join(written).exists() {
        return Ok(vec![Match { written: written.to_owned(), names: Vec::new() }]);
    }
    let written = written.replace('\\', "/");
    if written.contains("**") {
        return Err(Error::input(format!("`{written}` holds `**`"))
            .help("write one `*` for each level of folders, as in runs/*/*/predictions.csv"));
    }
    let mut found = vec![Match { written: String::new(), names: Vec::new() }];
    for part in written.split_inclusive('/') {
        let longer = found.into_iter().map(|start| extend(folder, start, part));
        found = longer.collect::<Result<Vec<_>>>()?.concat();
    }
    // `{split}` stands for folders that are found later.
    let is_there = |path: &str| path.contains("{split}") || folder.join(path).exists();
    let absent = Vec::from_iter(found.extract_if(.., |own| !is_there(&own.written)));
    if found.is_empty() {
        return Err(Error::input(format!("nothing fits {}", display_path(&folder.join(written))))
            .help("check the path; `*` stands for any part of one file's or folder's name"));
    }
    if !absent.is_empty() {
        let absent = list_some(absent.iter().map(|own| &own.written), 5);
        return Err(Error::input(format!("`{written}` fits folders that lack the file: {absent}"))
            .help("add what is missing, or narrow the `*`, or list the other files one by one"));
    }
    Ok(found)
}

/// The ways to go on from `start` with one `part` of a written path, which may end with its slash.
fn extend(folder: &Path, start: Match, part: &str) -> Result<Vec<Match>> {
    if !part.contains('*') {
        return Ok(vec![Match { written: start.written + part, ..start }]);
    }
    let (part, slash) = part.strip_suffix('/').map_or((part, ""), |part| (part, "/"));
    let parent = folder.join(&start.written);
    if !parent.is_dir() {
        return Ok(Vec::new());
    }
    let literal_pieces = Vec::from_iter(part.split('*').map(glob::Pattern::escape));
    let pattern = glob::Pattern::new(&literal_pieces.join("*")).map_err(Error::input)?;
    let list = || parent.read_dir()?.map(|entry| Ok(entry?.file_name())).collect();
    let names: std::io::Result<Vec<_>> = list();
    let names = names.map_err(|cause| Error::reading(&parent, &cause))?;
    let mut names = Vec::from_iter(names.iter().map(|name| name.to_string_lossy().into_owned()));
    names.retain(|name| !name.starts_with('.') && pattern.matches(name));
    names.retain(|name| slash.is_empty() || parent.join(name).is_dir());
    names.sort();
    let longer = |name: String| Match {
        written: format!("{}{name}{slash}", start.written),
        names: start.names.iter().cloned().chain([name]).collect(),
    };
    Ok(names.into_iter().map(longer).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_fits_visible_names_on_one_level_and_all_else_is_literal() {
        let folder = tempfile::tempdir().unwrap();
        for path in ["r[1]/b/p.csv", "r[1]/a/p.csv", "r[1]/.c/p.csv", "r[1]/f"] {
            crate::files::write_to_cache(&folder.path().join(path), b"").unwrap();
        }
        let found = matches(folder.path(), "r[1]*\\*/p.csv").unwrap();
        assert!(found.iter().map(|own| &own.written).eq(["r[1]/a/p.csv", "r[1]/b/p.csv"]));
        assert_eq!(found[1].names, ["r[1]", "b"]);
        assert_eq!(matches(folder.path(), "absent").unwrap()[0].written, "absent");
        for wrong in ["r[1]/*/q.csv", "**/p.csv"] {
            assert!(matches(folder.path(), wrong).unwrap_err().remedy().is_some());
        }
        crate::files::write_to_cache(&folder.path().join("r[1]/d/e/p.csv"), b"").unwrap();
        let refusal = matches(folder.path(), "r[1]/*/p.csv").unwrap_err();
        assert!(refusal.message().ends_with("lack the file: r[1]/d/p.csv"));
    }
}
