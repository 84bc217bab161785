//! Datasets: loading and auditing one, drafting its file, and fetching a public one.

use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::files::{direct_path, display_path, folder_of, write_atomically, write_new};
use chorus_core::list_some;
pub use chorus_dataset::{Audit, Dataset, Fetched, Progress};
use chorus_dataset::{NOT_USED, data_folder};

use crate::{Env, Error, Result};

/// Reads a dataset file and its labels.
pub fn load(path: &Path, env: &Env) -> Result<Dataset> {
    env.install(|| Dataset::load(path))
}

/// Decodes every clip, and looks for damage, duplicates and leaks between splits.
pub fn audit<'a>(dataset: &'a Dataset, env: &Env) -> Audit<'a> {
    env.observer().begin("decoding", dataset.clips.len() as u64);
    let audit = env.install(|| dataset.audit(|| env.observer().advance(1)));
    env.observer().end();
    audit
}

/// Writes a first dataset file for a folder of recordings, or for one table in it. Returns its
/// path, and its remark on the tables that it leaves aside, if there are any.
pub fn draft(source: &Path, out: Option<PathBuf>) -> Result<(PathBuf, Option<String>)> {
    let real = source.canonicalize().map_err(|cause| {
        Error::reading(source, &cause).help("name the folder that holds the recordings")
    })?;
    let path = out.unwrap_or_else(|| {
        let name = if real.is_file() { real.file_stem() } else { real.file_name() };
        Path::new(name.unwrap_or("dataset".as_ref())).with_added_extension("toml")
    });
    let path = direct_path(&path);
    fs::create_dir_all(folder_of(&path)).map_err(|cause| Error::writing(&path, cause))?;
    let text = chorus_dataset::draft(source, folder_of(&path))?;
    write_new(&path, text.as_bytes())?;
    let unused = text.lines().find(|line| line.starts_with(NOT_USED));
    Ok((path, unused.map(|line| line.trim_start_matches("# ").to_owned())))
}

/// A dataset that can be fetched by name.
pub struct Public {
    /// What [`fetch`] knows it by.
    pub name: &'static str,
    /// Its dataset file, which opens with a comment that describes it.
    file: &'static str,
}

/// Built in, so that an installed program needs no checkout.
pub const PUBLIC: [Public; 3] = [
    Public { name: "esc10", file: include_str!("../../configs/datasets/esc10.toml") },
    Public { name: "esc50", file: include_str!("../../configs/datasets/esc50.toml") },
    Public { name: "insectset32", file: include_str!("../../configs/datasets/insectset32.toml") },
];

/// Goes beside the dataset file that names it.
const TAXONOMY: (&str, &str) =
    ("insectset32-taxonomy.csv", include_str!("../../configs/datasets/insectset32-taxonomy.csv"));

impl Public {
    /// One line about it.
    pub fn description(&self) -> &'static str {
        self.file.lines().next().unwrap_or_default().trim_start_matches("# ")
    }

    /// Whether it has been fetched.
    pub fn is_present(&self) -> bool {
        data_folder().join(self.name).is_dir()
    }

    /// Puts its dataset file beside its folder, unless one is there, and returns the path.
    fn write_file(&self) -> Result<PathBuf> {
        let path = data_folder().join(self.name).with_extension("toml");
        let taxonomy = Some(TAXONOMY)
            .filter(|(file, _)| self.file.contains(file))
            .map(|(file, table)| (path.with_file_name(file), table));
        for (path, text) in taxonomy.into_iter().chain([(path.clone(), self.file)]) {
            if !path.exists() {
                write_atomically(&path, text.as_bytes())?;
            }
        }
        Ok(path)
    }
}

/// Downloads one of [`PUBLIC`], or what a dataset file lists under `[[download]]`, and checks that
/// every clip is there. A later call goes on after an interruption.
pub fn fetch(
    name_or_file: &str,
    progress: &mut dyn FnMut(Progress<'_>),
    env: &Env,
) -> Result<(Fetched, Dataset)> {
    let name = name_or_file.replace('-', "");
    let path = match PUBLIC.iter().find(|public| public.name.eq_ignore_ascii_case(&name)) {
        Some(public) => public.write_file()?,
        None if Path::new(name_or_file).is_file() => name_or_file.into(),
        None => {
            let names = list_some(PUBLIC.map(|public| public.name), PUBLIC.len());
            return Err(Error::input(format!("there is no dataset `{name_or_file}`"))
                .help(format!("name a dataset file, or one of {names}")));
        }
    };
    let fetched = chorus_dataset::fetch(&path, progress)?;
    let incomplete = |error: Error| {
        if fetched.was_present {
            let folder = display_path(&fetched.folder);
            error.help(format!("{folder} held files already, so nothing was downloaded; move it away and fetch again"))
        } else {
            error
        }
    };
    let dataset = load(&path, env).map_err(incomplete)?;
    dataset.select(&[] as &[&str]).map_err(incomplete)?;
    Ok((fetched, dataset))
}
