//! Listing the files in a folder of recordings.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::files::{LEDGER, LEDGER_HEADING, write_atomically};
use chorus_core::{Error, Result};
use walkdir::WalkDir;

use crate::decode::is_audio_file;

/// What operating systems and file servers leave about, besides hidden files.
const CLUTTER: [&str; 6] =
    ["__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir", "Thumbs.db"];
/// Marks a folder in which every file is Chorus's.
const OUTPUT_MARK: &str = ".chorus-output";

/// All that is under a folder, at any depth and in no order.
#[derive(Debug, Default)]
pub struct FolderContents {
    /// Each with whether it is really there.
    pub files: Vec<(PathBuf, bool)>,
    /// Each with the rule that leaves it out. A folder that is not entered counts as one.
    pub left_out: Vec<(PathBuf, &'static str)>,
    /// Why a folder could not be entered, if one could not.
    pub failure: Option<Error>,
}

impl FolderContents {
    pub fn read(root: &Path) -> Self {
        const HIDDEN: &str = "hidden, or the operating system's";
        let mut contents = Self::default();
        let mut output_folders = Vec::new();
        let mut entries = WalkDir::new(root).follow_links(true).into_iter();
        while let Some(entry) = entries.next() {
            match entry {
                Ok(entry) if entry.depth() > 0 && is_clutter(entry.file_name()) => {
                    if entry.file_type().is_dir() {
                        entries.skip_current_dir();
                    }
                    // Whoever names a marked folder itself wants what is in it.
                    if entry.file_name() == OUTPUT_MARK && entry.depth() > 1 {
                        output_folders.extend(entry.path().parent().map(Path::to_owned));
                    }
                    contents.left_out.push((entry.into_path(), HIDDEN));
                }
                Ok(entry) if entry.file_type().is_file() => {
                    contents.files.push((entry.into_path(), true));
                }
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => contents.left_out.push((entry.into_path(), "not a plain file")),
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    match error.io_error() {
                        _ if error.depth() > 0 && path.file_name().is_some_and(is_clutter) => {
                            contents.left_out.push((path, HIDDEN));
                        }
                        // A broken link, as git-annex leaves for a file that has not been fetched.
                        Some(_) if path.is_symlink() => contents.files.push((path, false)),
                        Some(cause) => {
                            contents.failure.get_or_insert_with(|| Error::reading(&path, cause));
                            contents.left_out.push((path, "a folder that cannot be opened"));
                        }
                        None => contents.left_out.push((path, "a link to a folder above it")),
                    }
                }
            }
        }
        contents.leave_out_own_output(&output_folders);
        contents
    }

    /// A run's excerpts and tables would otherwise join the data of the next run.
    fn leave_out_own_output(&mut self, output_folders: &[PathBuf]) {
        let ledgers = self.files.iter().filter(|(path, _)| path.ends_with(LEDGER));
        let listed: HashSet<PathBuf> = ledgers.flat_map(|(path, _)| listed_in(path)).collect();
        if listed.is_empty() && output_folders.is_empty() {
            return;
        }
        let own = self.files.extract_if(.., |(path, _)| {
            listed.contains(path) || output_folders.iter().any(|folder| path.starts_with(folder))
        });
        self.left_out.extend(own.map(|(path, _)| (path, "written by Chorus")));
    }
}

fn is_clutter(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || CLUTTER.iter().any(|clutter| name == *clutter)
}

/// A ledger and the files that it lists; nothing for another file of that name.
fn listed_in(ledger: &Path) -> Vec<PathBuf> {
    let text = fs::read_to_string(ledger).unwrap_or_default();
    let Some(names) = text.strip_prefix(LEDGER_HEADING) else { return Vec::new() };
    names.lines().chain([LEDGER]).map(|name| ledger.with_file_name(name)).collect()
}

/// Keeps the sounds that are about to be written to `folder` from being taken for recordings.
pub fn mark_as_output(folder: &Path) -> Result<()> {
    let text = "Chorus wrote the files in this folder, and does not take them for recordings.\n";
    write_atomically(&folder.join(OUTPUT_MARK), text.as_bytes())
}

/// A path as text that no other path has. In a name that is not UTF-8, as from an old zip file,
/// bytes are written like `%B2`, where [`Path::display`] would make all such names alike.
pub fn path_text(path: &Path) -> String {
    if let Some(text) = path.to_str() {
        return text.to_owned();
    }
    // In Shift JIS and GBK, the second byte of a character can be that of a backslash.
    let escape = |&byte: &u8| match byte {
        b'\\' | b'%' | 0x80.. => format!("%{byte:02X}"),
        _ => char::from(byte).to_string(),
    };
    let name = |name: &OsStr| match name.to_str() {
        Some(text) => text.to_owned(),
        None => name.as_encoded_bytes().iter().map(escape).collect(),
    };
    path.iter().map(name).collect::<PathBuf>().display().to_string()
}

/// The files under `root` at any depth and in no order, each with whether it is really there.
pub fn files_under(root: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let contents = FolderContents::read(root);
    contents.failure.map_or(Ok(contents.files), Err)
}

/// The recordings in a folder at any depth, in the order of their names. There is one at least.
pub fn recordings_under(root: &Path) -> Result<Vec<PathBuf>> {
    let paths = files_under(root)?.into_iter().map(|(path, _)| path);
    let mut recordings: Vec<PathBuf> = paths.filter(|path| is_audio_file(path)).collect();
    if recordings.is_empty() {
        return Err(Error::input("the folder holds no recordings")
            .in_file(root)
            .help("name a folder of WAV, FLAC, Ogg or MP3 files"));
    }
    recordings.sort_unstable();
    Ok(recordings)
}
