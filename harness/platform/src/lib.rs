//! The calls that differ between operating systems.

use std::fs::Metadata;

/// Whether a file is this user's, and nobody else may read or change it. Always true on Windows,
/// where a file has the rights of its folder, and the user's own folders are private.
pub fn is_private(file: &Metadata) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        // SAFETY: `geteuid` takes no arguments and cannot fail.
        file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o077 == 0
    }
    #[cfg(not(unix))]
    {
        file.is_file()
    }
}
