//! Writing a file that Chorus makes for the user, who may have edited an earlier one.

use std::path::Path;

use chorus_core::files::write_atomically;
use chorus_core::{Error, Result};

/// Writes a file that must not be there already.
pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        return Err(Error::input("the file is there already")
            .in_file(path)
            .help("remove it, or name another with --out"));
    }
    write_atomically(path, bytes)
}
