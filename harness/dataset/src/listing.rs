//! The files under a dataset's root, and which of them a written name stands for.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use chorus_audio::decode::is_audio_file;
use chorus_audio::{FolderContents, path_text};
use chorus_core::files::hash_file;
use chorus_core::{Error, Result, list_some};
use unicode_normalization::UnicodeNormalization;

use crate::namesakes::Namesakes;

/// A file under the root, or where it should have been.
#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Location {
    pub id: String,
    pub path: PathBuf,
    pub exists: bool,
}

impl Location {
    /// The folders between the root and the file.
    pub fn folders(&self) -> Vec<&str> {
        self.id
            .rsplit_once('/')
            .map(|(folders, _)| folders.split('/').collect())
            .unwrap_or_default()
    }

    pub fn file_name(&self) -> &str {
        file_name(&self.id)
    }
}

pub(crate) struct FileTree {
    root: PathBuf,
    /// Sorted by id.
    files: Vec<Location>,
    /// Sorted by id, each with the rule that leaves it out.
    left_out: Vec<(Location, &'static str)>,
    /// Why `files` is not to be relied on. A manifest of exact paths can do without it.
    failure: Option<Error>,
    /// Indices into `files` of the ids that a table's cell would otherwise miss, by that cell: a
    /// backslash is taken to part folders, and a no-break space is read as a plain one.
    odd_ids: HashMap<String, usize>,
    /// Indices into `files` by file name in lower case. Made when first needed.
    by_name: OnceCell<BTreeMap<String, Vec<usize>>>,
    /// For each name that was asked for, and that several recordings have.
    namesakes: RefCell<HashMap<String, Namesakes>>,
}

impl FileTree {
    pub fn new(root: PathBuf) -> Self {
        let FolderContents { files, left_out, mut failure } = FolderContents::read(&root);
        let locate = |path: PathBuf, exists| Location {
            id: id_of(path.strip_prefix(&root).unwrap_or(&path)),
            path,
            exists,
        };
        let mut files: Vec<_> =
            files.into_iter().map(|(path, exists)| locate(path, exists)).collect();
        files.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        let mut left_out: Vec<_> =
            left_out.into_iter().map(|(path, rule)| (locate(path, true), rule)).collect();
        left_out.sort_unstable_by(|a, b| a.0.id.cmp(&b.0.id));
        if let Some(twins) =
            files.windows(2).find(|pair| pair[0].id == pair[1].id && !is_copy(pair))
        {
            let cause = format!("two files are called {}, in different encodings", twins[0].id);
            failure.get_or_insert(Error::input(cause).in_file(&root).help("rename one"));
        }
        let odd_ids = (files.iter().zip(0..))
            .filter(|(file, _)| file.id.contains(['\\', '\u{a0}']))
            .map(|(file, index)| (file.id.replace('\u{a0}', " "), index))
            .filter(|(cell, index)| {
                files
                    .binary_search_by(|file| file.id.cmp(cell))
                    .ok()
                    .is_none_or(|exact| exact == *index)
            })
            .collect();
        Self {
            root,
            odd_ids,
            files,
            left_out,
            failure,
            by_name: OnceCell::new(),
            namesakes: RefCell::default(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Every file that is neither hidden nor Chorus's own output, sorted by id.
    pub fn files(&self) -> Result<&[Location]> {
        self.failure.clone().map_or(Ok(&self.files), Err)
    }

    /// As many of [`files`](Self::files) as could be listed, and all else that is under the root.
    pub fn contents(&self) -> (&[Location], &[(Location, &'static str)]) {
        (&self.files, &self.left_out)
    }

    pub fn audio(&self) -> Result<Vec<&Location>> {
        Ok(self.files()?.iter().filter(|file| is_audio_file(&file.path)).collect())
    }

    /// The file that a manifest in the folder `beside` (an id; empty for the root) calls `written`:
    /// a path under the root or that folder, or a bare name that is unique under the root. Case,
    /// Unicode form and a left-out extension matter only where two files differ by no more.
    pub fn find(&self, written: &str, beside: &str) -> Result<Location> {
        if let Some(&index) = self.odd_ids.get(written.trim_start_matches("./")) {
            return Ok(self.files[index].clone());
        }
        let written = written.replace('\\', "/");
        let under_root = self.id_of_written(&written);
        let found = self.at(&under_root);
        if found.exists {
            return Ok(found);
        }
        let ids =
            [under_root, self.id_of_written(&Path::new(beside).join(&written).to_string_lossy())];
        let found = self.at(&ids[1]);
        if found.exists {
            return Ok(found);
        }
        let named = self.named(file_name(&ids[0]))?;
        let in_place =
            ids.iter().map(|id| in_folder(&named, folder(id))).find(|files| !files.is_empty());
        let candidates = in_place.unwrap_or(if written.contains('/') { Vec::new() } else { named });
        Ok(only(&written, candidates)?.unwrap_or_else(|| self.at(&ids[0])))
    }

    /// Like [`find`](Self::find), for a path that must be under `beside`.
    pub fn find_beside(&self, written: &str, beside: &str) -> Result<Location> {
        self.find(&Path::new(".").join(beside).join(written).to_string_lossy(), "")
    }

    /// The one recording whose name is `prefix`, alone or followed by `_`, `-` or a space.
    pub fn find_by_prefix(&self, prefix: &str) -> Result<Location> {
        let candidates =
            self.starting_with(prefix, |rest| rest.starts_with(['.', '_', '-', ' ']))?;
        Ok(only(prefix, candidates)?.unwrap_or_else(|| self.at(prefix)))
    }

    /// The recording with this file name or stem whose folders are most like those of `near`, so
    /// that `tables/site1/a.txt` finds `audio/site1/a.wav`.
    pub fn find_near(&self, name: &str, near: &[&str]) -> Result<Option<Location>> {
        let mut namesakes = self.namesakes.borrow_mut();
        if !namesakes.contains_key(name) {
            let mut candidates = self.named(name)?;
            candidates.retain(|file| is_audio_file(&file.path));
            if candidates.len() < 2 {
                return only(name, candidates);
            }
            namesakes
                .insert(name.to_owned(), Namesakes::new(candidates.into_iter().cloned().collect()));
        }
        only(name, namesakes[name].nearest(near))
    }

    /// The folder from which `written` leads to a recording; empty if [`find`](Self::find) needs none.
    pub fn folder_holding(&self, written: &str, beside: &str) -> Option<String> {
        if self.find(written, beside).is_ok_and(|found| found.exists && is_audio_file(&found.path))
        {
            return Some(String::new());
        }
        let ending = format!("/{written}");
        self.named(file_name(written))
            .ok()?
            .iter()
            .filter(|file| is_audio_file(&file.path))
            .find_map(|file| file.id.strip_suffix(&ending))
            .map(str::to_owned)
    }

    pub fn at(&self, id: &str) -> Location {
        // The listing saves asking the file system about each row of a manifest.
        if id.is_ascii()
            && let Ok(index) = self.files.binary_search_by(|file| file.id.as_str().cmp(id))
        {
            return self.files[index].clone();
        }
        let path = self.root.join(id);
        Location { id: id.nfc().collect(), exists: path.is_file(), path }
    }

    /// The id of a file that may be under the root.
    pub fn id_of_file(&self, path: &Path) -> Option<String> {
        let real = || {
            Some(id_of(
                path.canonicalize().ok()?.strip_prefix(self.root.canonicalize().ok()?).ok()?,
            ))
        };
        let inside =
            path.strip_prefix(&self.root).ok().map(|inside| self.id_of_written(&id_of(inside)));
        inside.filter(|id| !id.starts_with("..")).or_else(real)
    }

    /// A path without `.` and needless `..`, relative to the root if it is under it.
    pub fn id_of_written(&self, written: &str) -> String {
        if Path::new(written).is_absolute() {
            let roots = [std::path::absolute(&self.root), self.root.canonicalize()];
            let inside =
                roots.iter().flatten().find_map(|root| Path::new(written).strip_prefix(root).ok());
            return inside.map_or_else(|| written.to_owned(), id_of);
        }
        let mut parts: Vec<&str> = Vec::new();
        for part in written.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")) {
            match parts.last() {
                Some(&last) if part == ".." && last != ".." => _ = parts.pop(),
                _ => parts.push(part),
            }
        }
        parts.join("/")
    }

    /// The files called `name`, or else the recordings called so but for their extension.
    fn named(&self, name: &str) -> Result<Vec<&Location>> {
        let indices = self.by_name()?.get(&name.to_lowercase()).into_iter().flatten();
        let mut files: Vec<&Location> = indices.map(|&index| &self.files[index]).collect();
        if files.is_empty() {
            files =
                self.starting_with(&format!("{name}."), |extension| !extension.contains('.'))?;
        }
        if files.iter().any(|file| file.file_name().starts_with(name)) {
            files.retain(|file| file.file_name().starts_with(name));
        }
        Ok(files)
    }

    fn starting_with(
        &self,
        prefix: &str,
        accept_rest: impl Fn(&str) -> bool,
    ) -> Result<Vec<&Location>> {
        let prefix = prefix.to_lowercase();
        let names = self
            .by_name()?
            .range(prefix.clone()..)
            .map_while(|(name, indices)| Some((name.strip_prefix(&prefix)?, indices)));
        let files = names
            .filter(|(rest, _)| accept_rest(rest))
            .flat_map(|(_, indices)| indices)
            .map(|&index| &self.files[index]);
        Ok(files.filter(|file| is_audio_file(&file.path)).collect())
    }

    fn by_name(&self) -> Result<&BTreeMap<String, Vec<usize>>> {
        let files = self.files()?;
        Ok(self.by_name.get_or_init(|| {
            let mut by_name = BTreeMap::<String, Vec<usize>>::new();
            for (index, file) in files.iter().enumerate() {
                by_name.entry(file.file_name().to_lowercase()).or_default().push(index);
            }
            by_name
        }))
    }
}

/// Copying between macOS and Linux can leave one file under both forms of its name.
fn is_copy(pair: &[Location]) -> bool {
    hash_file(&pair[0].path).ok() == hash_file(&pair[1].path).ok()
}

fn id_of(relative: &Path) -> String {
    let text = path_text(relative);
    let text = if cfg!(windows) { text.replace('\\', "/") } else { text };
    if text.is_ascii() { text } else { text.nfc().collect() }
}

pub(crate) fn file_name(id: &str) -> &str {
    id.rsplit(['/', '\\']).next().unwrap_or(id)
}

pub(crate) fn folder(id: &str) -> &str {
    id.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn in_folder<'a>(files: &[&'a Location], wanted: &str) -> Vec<&'a Location> {
    let wanted = wanted.to_lowercase();
    files.iter().copied().filter(|file| folder(&file.id).to_lowercase() == wanted).collect()
}

fn only(written: &str, candidates: Vec<&Location>) -> Result<Option<Location>> {
    if candidates.len() > 1 {
        let ids = list_some(candidates.iter().map(|file| &file.id), 3);
        return Err(Error::input(format!("`{written}` could be any of {ids}")).help(
            "write its whole path under the root, or choose a root that holds only one of them",
        ));
    }
    Ok(candidates.first().copied().cloned())
}
