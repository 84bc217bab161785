//! Unpacking an archive that is not trusted.

use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};

use chorus_core::Error;
use chorus_core::files::folder_of;
use zip::ZipArchive;
use zip::result::ZipError;

use super::stays_inside;

/// Audio shrinks by half or so. An archive may unpack to this many times its size, or to
/// `ALWAYS_ALLOWED`, which leaves room for small sets of mostly silent files.
const MAX_GROWTH: u64 = 50;
const ALWAYS_ALLOWED: u64 = 256 << 20;
const MAX_ENTRIES: usize = 5_000_000;
const BY_HAND: &str = "if you trust the archive, download and unpack it yourself";

pub(super) enum UnpackError {
    /// Downloading it again may help.
    Damaged(String),
    Other(Error),
}

impl From<ZipError> for UnpackError {
    fn from(cause: ZipError) -> Self {
        match cause {
            ZipError::InvalidArchive(_) | ZipError::Io(_) => Self::Damaged(cause.to_string()),
            _ => refuse(cause.to_string()),
        }
    }
}

fn refuse(cause: String) -> UnpackError {
    UnpackError::Other(Error::failure(cause).help(BY_HAND))
}

/// Writes an archive's plain files under `folder` and checks their CRCs. Links are left out, and
/// no permissions are taken over.
pub(super) fn zip(path: &Path, folder: &Path, strip_folder: bool) -> Result<(), UnpackError> {
    let file = File::open(path).map_err(ZipError::Io)?;
    let allowed = (file.metadata().map_err(ZipError::Io)?.len() * MAX_GROWTH).max(ALWAYS_ALLOWED);
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    for (index, target) in plan(&mut archive, allowed, strip_folder)? {
        let (target, mut entry) = (folder.join(target), archive.by_index(index)?);
        let writing = |cause| UnpackError::Other(Error::writing(&target, cause));
        let mut file = fs::create_dir_all(folder_of(&target))
            .and_then(|()| File::create(&target))
            .map_err(writing)?;
        let (mut left, mut block) = (entry.size(), [0; 1 << 16]);
        while let count @ 1.. = entry.read(&mut block).map_err(ZipError::Io)? {
            left = left
                .checked_sub(count as u64)
                .ok_or_else(|| UnpackError::Damaged("a file is larger than it says".into()))?;
            file.write_all(&block[..count]).map_err(writing)?;
        }
    }
    Ok(())
}

/// The index and relative path of each file, once all are known to be within the limits.
fn plan(
    archive: &mut ZipArchive<BufReader<File>>,
    allowed: u64,
    strip_folder: bool,
) -> Result<Vec<(usize, PathBuf)>, UnpackError> {
    if archive.len() > MAX_ENTRIES {
        return Err(refuse(format!("the archive has more than {MAX_ENTRIES} entries")));
    }
    let (mut files, mut bytes) = (Vec::new(), 0u64);
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        let path = PathBuf::from(entry.name()?.replace('\\', "/"));
        if !stays_inside(&path) {
            return Err(refuse(format!(
                "the entry {path:?} would be written outside the dataset's folder"
            )));
        }
        if entry.is_file() && !path.starts_with("__MACOSX") {
            bytes = bytes.saturating_add(entry.size());
            files.push((index, path));
        }
    }
    if bytes > allowed {
        return Err(refuse(format!(
            "the archive would unpack to {} MiB, past its limit of {} MiB",
            bytes >> 20,
            allowed >> 20
        )));
    }
    let top = files.first().and_then(|(_, path)| path.iter().next()).map(PathBuf::from);
    let Some(top) = top.filter(|_| strip_folder) else { return Ok(files) };
    let stripped = files.iter().map(|(index, path)| {
        let rest = path.strip_prefix(&top).ok().filter(|rest| !rest.as_os_str().is_empty())?;
        Some((*index, rest.to_owned()))
    });
    stripped.collect::<Option<_>>().ok_or_else(|| {
        UnpackError::Other(
            Error::input("the archive's files are not all in one folder")
                .help("remove `strip_folder`"),
        )
    })
}
