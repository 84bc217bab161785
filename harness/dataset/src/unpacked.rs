//! The recordings of a Parquet file, as files in the cache, where every command can stream them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use chorus_audio::decode::is_audio_file;
use chorus_core::files::{cache_folder, mend_in_cache, real_path};
use chorus_core::{Error, HashedFile, Key, Result, Seal, Stamp};
use chorus_table::ParquetFile;

const FOLDER: &str = "unpacked";
const ROW: &str = "row-";
const KEY_DIGITS: usize = 16;

/// The file of each row in a `column` that holds files with these `names`, if the row has one.
pub(crate) fn unpack(
    file: &ParquetFile,
    column: usize,
    names: &[&str],
) -> Result<Vec<Option<PathBuf>>> {
    // A message about a recording names its file, which therefore says where it came from.
    let source = real_path(file.path());
    let key = Key::of((&*source, column)).hex();
    let stem = source.file_stem().unwrap_or_default().display();
    let folder = cache_folder().join(FOLDER).join(format!("{stem}-{}", &key[..KEY_DIGITS]));
    let path_of = |(row, name): (usize, &&str)| {
        let name = Some(Path::new(name)).filter(|name| is_audio_file(name));
        let extension = name.and_then(Path::extension).unwrap_or_default();
        folder.join(format!("{ROW}{}", row + 1)).with_extension(extension)
    };
    let paths = Vec::from_iter(names.iter().enumerate().map(path_of));

    let mut stored = rows_in(&folder);
    let seal = Seal::of(&folder, stored.iter().chain([&source])).ok();
    if !seal.as_ref().is_some_and(Seal::is_unbroken) {
        let before = Stamp::of(&source)?;
        let mut outdated = std::mem::take(&mut stored);
        file.for_each_file(column, |row, bytes| {
            let Some(bytes) = bytes else { return Ok(()) };
            outdated.remove(&paths[row]);
            stored.insert(paths[row].clone());
            mend_in_cache(&paths[row], bytes)
        })
        .map_err(|error| error.context(format!("unpacking the recordings of {stem}")))?;
        for path in outdated {
            fs::remove_file(&path).map_err(|cause| Error::writing(&path, cause))?;
        }
        if Stamp::of(&source)? != before {
            return Err(HashedFile::changed_in_use(file.path()));
        }
        seal.into_iter().for_each(Seal::store);
    }
    Ok(paths.into_iter().map(|path| stored.contains(&path).then_some(path)).collect())
}

fn rows_in(folder: &Path) -> BTreeSet<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|path| is_row(path)).collect()
}

fn is_row(path: &Path) -> bool {
    let number = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix(ROW));
    number.is_some_and(|number| number.parse::<usize>().is_ok())
}

/// The recordings that Chorus has unpacked into the cache, and none of the user's files there.
pub(crate) fn cached_files() -> Vec<PathBuf> {
    let is_ours = |folder: &PathBuf| {
        let key = folder.file_name().and_then(|name| Some(name.to_str()?.rsplit_once('-')?.1));
        key.is_some_and(|key| key.len() == KEY_DIGITS && u64::from_str_radix(key, 16).is_ok())
    };
    let folders = fs::read_dir(cache_folder().join(FOLDER)).into_iter().flatten().flatten();
    folders.map(|entry| entry.path()).filter(is_ours).flat_map(|own| rows_in(&own)).collect()
}
