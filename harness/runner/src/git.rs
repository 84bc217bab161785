//! The commit that a suite was run at.

use std::path::Path;
use std::process::{Command, Stdio};

use chorus_record::GitInfo;

/// `None` without the `git` program, outside a repository, or before its first commit.
pub(crate) fn describe(folder: &Path) -> Option<GitInfo> {
    let output = Command::new("git")
        // A run only reads the repository: it takes no lock there, and starts no file watcher.
        .args(["--no-optional-locks", "-c", "core.fsmonitor=false", "status", "--porcelain=v2"])
        .args([
            "--branch",
            "--no-ahead-behind",
            "--untracked-files=no",
            "--ignore-submodules=dirty",
        ])
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    let status = String::from_utf8_lossy(&output.stdout);
    let commit = status.lines().find_map(|line| line.strip_prefix("# branch.oid "))?;
    let dirty = status.lines().any(|line| !line.starts_with('#'));
    let is_hash = commit.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_hash.then(|| GitInfo { commit: commit.to_owned(), dirty })
}
