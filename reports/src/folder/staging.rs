//! Replacing a run's files in a folder that may also hold its owner's.
//!
//! New files are written to a hidden subfolder and moved into place once all are whole. A ledger
//! lists what Chorus has put in the folder, and nothing else is ever removed or overwritten.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use chorus_core::files::write_atomically;
use chorus_core::{Error, Result};
use tempfile::TempDir;

use super::RUN_FILE;

const LEDGER: &str = "files.txt";
const LEDGER_HEADING: &str =
    "# Chorus wrote these files, and replaces them when it writes here again.";
const PREFIX: &str = ".chorus-unfinished-";

pub struct Staging {
    folder: PathBuf,
    stage: TempDir,
    names: Mutex<BTreeSet<String>>,
}

/// Whether a run, finished or not, has been written to `folder`.
pub fn was_used(folder: &Path) -> bool {
    read_ledger(folder).is_some() || stages(folder).next().is_some()
}

fn read_ledger(folder: &Path) -> Option<BTreeSet<String>> {
    let text = fs::read_to_string(folder.join(LEDGER)).ok()?;
    let names = text.strip_prefix(LEDGER_HEADING)?.lines();
    // Run folders are passed around, so a ledger must not reach outside its own, by `..` or a link.
    let inside = |name: &&str| {
        let path = Path::new(name);
        let mut parents = path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty());
        path.components().all(|part| matches!(part, Component::Normal(_)))
            && !parents.any(|parent| folder.join(parent).is_symlink())
    };
    Some(names.filter(|name| !name.is_empty()).filter(inside).map(str::to_owned).collect())
}

fn stages(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .map(|entry| entry.path())
}

impl Staging {
    pub fn new(folder: &Path) -> Result<Self> {
        let stage = fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().prefix(PREFIX).tempdir_in(folder));
        Ok(Self {
            folder: folder.to_owned(),
            stage: stage.map_err(|cause| Error::writing(folder, cause))?,
            names: Mutex::default(),
        })
    }

    /// Stages `name`, a path within the run folder.
    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.stream(name, |file| file.write_all(bytes))
    }

    pub fn stream<T, E: Display>(
        &self,
        name: &str,
        write: impl FnOnce(&mut BufWriter<File>) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let failed = |cause: &dyn Display| Error::writing(&self.folder.join(name), cause);
        let mut file =
            BufWriter::new(File::create_new(self.staged(name)).map_err(|cause| failed(&cause))?);
        let written = write(&mut file).map_err(|cause| failed(&cause))?;
        file.flush().map_err(|cause| failed(&cause))?;
        self.names.lock().expect("no holder panics").insert(name.to_owned());
        Ok(written)
    }

    /// Reads back a file that was staged.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.staged(name)).map_err(|cause| Error::writing(&self.folder.join(name), cause))
    }

    fn staged(&self, name: &str) -> PathBuf {
        self.stage.path().join(name.replace('/', "+"))
    }

    /// Moves the staged files into place, and removes the other earlier ones that are `outdated`.
    pub fn replace(self, outdated: impl Fn(&str) -> bool) -> Result<()> {
        let staged = self.names.lock().expect("no holder panics").clone();
        let failed = |name: &str, cause: io::Error| Error::writing(&self.folder.join(name), cause);
        let ledger = read_ledger(&self.folder);
        if ledger.is_none() {
            self.make_room(LEDGER).map_err(|cause| failed(LEDGER, cause))?;
        }
        let (mut removed, kept): (Vec<_>, Vec<_>) =
            ledger.iter().flatten().partition(|name| staged.contains(*name) || outdated(name));
        // `run.json` marks a finished run, so it is the first to go and the last to come.
        removed.sort_by_key(|name| *name != RUN_FILE);
        for name in removed {
            let path = self.folder.join(name);
            if path.is_file() {
                fs::remove_file(path).map_err(|cause| failed(name, cause))?;
            }
        }
        for name in &staged {
            self.make_room(name).map_err(|cause| failed(name, cause))?;
        }
        let listed: BTreeSet<&str> = kept.into_iter().chain(&staged).map(String::as_str).collect();
        let text: String =
            std::iter::once(LEDGER_HEADING).chain(listed).flat_map(|line| [line, "\n"]).collect();
        write_atomically(&self.folder.join(LEDGER), text.as_bytes())?;

        let mut arriving: Vec<_> = staged.iter().collect();
        arriving.sort_by_key(|name| *name == RUN_FILE);
        for name in arriving {
            fs::rename(self.staged(name), self.folder.join(name))
                .map_err(|cause| failed(name, cause))?;
        }
        // What a killed run left behind only wastes space, so failing to remove it is no failure.
        stages(&self.folder).for_each(|stage| _ = fs::remove_dir_all(stage));
        Ok(())
    }

    /// Creates `name`'s folder, and renames a file of the owner's that has taken the name.
    fn make_room(&self, name: &str) -> io::Result<()> {
        let path = self.folder.join(name);
        if !path.exists() {
            return fs::create_dir_all(path.parent().unwrap_or(&self.folder));
        }
        let aside = (1..)
            .map(|copy| self.folder.join(format!("{name}.kept{copy}")))
            .find(|aside| !aside.exists());
        fs::rename(path, aside.expect("the range has no end"))
    }
}
