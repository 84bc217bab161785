//! Reading text, writing atomically, hashing, and where the cache lives.

use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use crate::{Error, Result, StagedFile};

/// The file that lists what Chorus has put in a run's folder, which may hold its owner's files too.
pub const LEDGER: &str = "files.txt";
pub const LEDGER_HEADING: &str =
    "# Chorus wrote these files, and replaces them when it writes here again.";

/// Reads UTF-8 text, or UTF-16 text that starts with a byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(|cause| Error::reading(path, &cause))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(Error::input("the text is not UTF-8")
            .in_file(path)
            .help("save it as UTF-8 (in a spreadsheet, \"CSV UTF-8\")")),
    }
}

/// Writes `path` whole or not at all, and creates its folder.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = StagedFile::create_in_turn(path)?;
    file.append(bytes)?;
    file.publish()
}

/// As [`write_atomically`], but only if nothing is at `path`.
pub fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = StagedFile::create_new(path)?;
    file.append(bytes)?;
    file.publish()
}

/// As [`write_atomically`], without waiting for the disk. Its reader must notice a torn file.
pub fn write_to_cache(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = StagedFile::create_in_turn(path)?;
    file.append(bytes)?;
    file.publish_unsynced()
}

/// As [`write_to_cache`], but leaves a file alone that is right already: another command may be using it.
pub fn mend_in_cache(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = StagedFile::create_in_turn(path)?;
    if fs::read(path).is_ok_and(|stored| stored == bytes) {
        return Ok(());
    }
    file.append(bytes)?;
    file.publish_unsynced()
}

/// The BLAKE3 hash of a file's content.
pub fn hash_file(path: &Path) -> Result<blake3::Hash> {
    let hash = || Ok(blake3::Hasher::new().update_reader(fs::File::open(path)?)?.finalize());
    hash().map_err(|cause| Error::reading(path, &cause))
}

/// `BENCH_CACHE`, or `chorus` in the user's cache folder.
pub fn cache_folder() -> PathBuf {
    match env::var_os("BENCH_CACHE").filter(|folder| !folder.is_empty()) {
        Some(folder) => folder.into(),
        None => dirs::cache_dir().unwrap_or_else(env::temp_dir).join("chorus"),
    }
}

/// The folder that holds `path`; `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The name of a folder as the user wrote it, or its real name where they wrote `.` or `..`.
pub fn folder_name(folder: &Path) -> String {
    let real = || folder.canonicalize().ok()?.file_name().map(ToOwned::to_owned);
    folder
        .file_name()
        .map(ToOwned::to_owned)
        .or_else(real)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Whether `path` ends in one of `extensions`, in any letter case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}

/// `path` without its detours through folders that do not exist. `missing/../name` seems absent,
/// and yet leads to `name` once its folders are created, so a destination is checked by this path.
pub fn direct_path(path: &Path) -> PathBuf {
    let mut direct = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir && direct.file_name().is_some() && !direct.exists() {
            direct.pop();
        } else {
            direct.push(part);
        }
    }
    if direct.as_os_str().is_empty() { ".".into() } else { direct }
}

/// Whether `name`, taken from `folder`, reaches no further than that by `..` or a linked folder.
pub fn stays_inside(folder: &Path, name: &str) -> bool {
    let path = Path::new(name);
    let mut parents = path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty());
    !name.is_empty()
        && path.components().all(|part| matches!(part, Component::Normal(_)))
        && !parents.any(|parent| folder.join(parent).is_symlink())
}

/// Where `path` really is, or will be once it is created.
pub fn real_path(path: &Path) -> PathBuf {
    let whole = std::path::absolute(direct_path(path)).unwrap_or_else(|_| path.to_owned());
    let real =
        |start: &Path| Some(start.canonicalize().ok()?.join(whole.strip_prefix(start).ok()?));
    whole.ancestors().find_map(real).map_or(whole.clone(), |real| real.components().collect())
}

/// `path` as a TOML file in `folder` would write it. Links in `path` are not followed.
pub fn written_from(folder: &Path, path: &Path) -> String {
    let relative = pathdiff::diff_paths(path, real_path(folder)).unwrap_or_else(|| path.to_owned());
    display_path(&Path::new(".").join(relative)).replace('\\', "/")
}

/// A path for a message: `suites/../models/a` reads `models/a`.
pub fn display_path(path: &Path) -> String {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match (part, tidy.components().next_back()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = tidy.pop(),
            _ => tidy.push(part),
        }
    }
    if tidy.as_os_str().is_empty() { path } else { &tidy }.display().to_string()
}
