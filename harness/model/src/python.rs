//! A card's `weights.python` and `depends_on`.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use chorus_core::backend::Format;
use chorus_core::files::{folder_of, real_path};
use chorus_core::python::{PythonCode, Script};
use chorus_core::{Error, HashedFile, Key, Result, TomlSource, collect_all};
use walkdir::WalkDir;

use crate::card::Card;
use crate::hub;
use crate::weights::Prepared;

/// The Python form of a model, which may be its only one.
#[derive(Debug, Clone)]
pub struct PythonModel {
    pub code: PythonCode,
    /// Whether the card lists all that the code reads, so that its outputs can be cached.
    pub has_known_inputs: bool,
    /// The script, then what it depends on.
    files: Vec<HashedFile>,
    key: Key,
}

impl PythonModel {
    /// `None` for a card without `weights.python`.
    pub(crate) fn of(card: &Card, source: &TomlSource) -> Result<Option<Self>> {
        let refuse_depends_on = |cause: &str, help: &str| match card.depends_on {
            Some(_) => Err(Error::input(cause).help(help).at("depends_on")),
            None => Ok(()),
        };
        let Some(written) = &card.weights.python else {
            refuse_depends_on("only a Python model has `depends_on`", "remove it")?;
            return Ok(None);
        };
        if let Some(code) = source.code_in_memory(written) {
            refuse_depends_on(
                "a function in memory can change while its files do not, so it is never cached",
                "remove `depends_on`, or put the function in a file that a card names",
            )?;
            // Nothing tells whether it is the same function as in another run.
            let key = Key::of(RandomState::new().hash_one(()));
            let code = code.clone();
            return Ok(Some(Self { code, has_known_inputs: false, files: Vec::new(), key }));
        }

        let at_key = |error: Error| error.at("weights.python");
        let script = script(written, source).map_err(at_key)?;
        let mut files = vec![hashed(&script.path).map_err(at_key)?];
        let mut names = vec![script.loader.clone()];
        for (index, written) in card.depends_on.iter().flat_map(|list| list.iter()).enumerate() {
            let at_key = |error: Error| error.at(index).at("depends_on");
            let named = source.resolve(written);
            let paths = files_in(&named).map_err(at_key)?;
            files.extend(collect_all(paths.iter().map(|path| hashed(path))).map_err(at_key)?);
            let inner = paths.iter().map(|path| path.strip_prefix(&named).unwrap_or(path));
            names.extend(inner.map(|inner| format!("{written}/{}", inner.display())));
        }
        let key = Key::of((names, Vec::from_iter(files.iter().map(HashedFile::hash))));
        let has_known_inputs = card.depends_on.is_some();
        Ok(Some(Self { code: PythonCode::Script(script), has_known_inputs, files, key }))
    }

    /// Makes a network's key and files cover this code too.
    pub(crate) fn add_to(&self, prepared: &mut Prepared) {
        prepared.key = Key::of((prepared.key, self.key));
        prepared.files.extend(self.files.iter().cloned());
        if let (Format::Python, PythonCode::Script(script)) = (prepared.network.format, &self.code)
        {
            prepared.network.path.clone_from(&script.path);
        }
    }
}

/// By its absolute path, since a notebook may change its folder while it keeps the model.
fn hashed(path: &Path) -> Result<HashedFile> {
    HashedFile::read(&std::path::absolute(path).map_err(|cause| Error::reading(path, &cause))?)
}

fn script(written: &str, source: &TomlSource) -> Result<Script> {
    let downloaded = || {
        Error::input("Chorus runs no code from a download")
            .help("read the code, copy it beside your own card, and name that file")
    };
    if hub::is_reference(written) || written.contains("://") {
        return Err(downloaded());
    }
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    let parts = written.rsplit_once(':');
    let Some((file, loader)) = parts.filter(|(file, name)| file.ends_with(".py") && is_name(name))
    else {
        return Err(Error::input(format!(
            "`{written}` does not name a Python file and a function"
        ))
        .help("write it like \"model.py:load\", where load() returns the model"));
    };
    let path = source.resolve(file);
    if real_path(&path).starts_with(real_path(&hub::folder())) {
        return Err(downloaded());
    }
    Ok(Script { path, loader: loader.to_owned(), folder: folder_of(source.path()).to_owned() })
}

/// A file, or all that a folder holds but Python's own caches, in a fixed order.
fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| entry.file_name() != "__pycache__") {
        let entry = entry.map_err(|cause| {
            let at = cause.path().unwrap_or(path).to_owned();
            let cause = cause.into_io_error();
            Error::reading(
                &at,
                &cause.unwrap_or_else(|| std::io::Error::other("links form a loop")),
            )
        })?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
