//! Replacing a run's files in a folder that may also hold its owner's.
//!
//! A ledger lists what Chorus has put in the folder, and nothing else is ever removed or overwritten.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path};

use chorus_core::files::{LEDGER, LEDGER_HEADING};
use chorus_core::{Error, Result, StagedFolder};

use super::RUN_FILE;

/// Whether a run, finished or not, has been written to `folder`.
pub fn was_used(folder: &Path) -> bool {
    read_ledger(folder).is_some() || StagedFolder::is_unfinished(folder)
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

/// Moves the staged files into place, and removes the other earlier ones that are `outdated`.
pub fn replace(staging: StagedFolder<'_>, outdated: impl Fn(&str) -> bool) -> Result<()> {
    let (folder, staged) = (staging.folder(), staging.names());
    let ledger = read_ledger(folder);
    let (mut removed, kept): (Vec<_>, Vec<_>) =
        ledger.iter().flatten().partition(|name| staged.contains(*name) || outdated(name));
    // The new ledger is staged too, so that a full disk is met before anything has gone.
    let listed: BTreeSet<&str> = kept.into_iter().chain(&staged).map(String::as_str).collect();
    let text: String =
        std::iter::once(LEDGER_HEADING).chain(listed).flat_map(|line| [line, "\n"]).collect();
    staging.put(LEDGER, text.as_bytes())?;

    if ledger.is_none() {
        make_room(folder, LEDGER)?;
    }
    // `run.json` marks a finished run, so it is the first to go and the last to come.
    removed.sort_by_key(|name| *name != RUN_FILE);
    removed.retain(|name| folder.join(name).is_file());
    removed.into_iter().try_for_each(|name| staging.remove(name))?;
    staged.iter().try_for_each(|name| make_room(folder, name))?;
    staging.publish_first(LEDGER)?;
    staging.publish(&[RUN_FILE])
}

/// Renames a file of the owner's that has taken `name`.
fn make_room(folder: &Path, name: &str) -> Result<()> {
    let path = folder.join(name);
    if !path.exists() {
        return Ok(());
    }
    let aside =
        (1..).map(|copy| folder.join(format!("{name}.kept{copy}"))).find(|aside| !aside.exists());
    fs::rename(&path, aside.expect("the range has no end"))
        .map_err(|cause| Error::writing(&path, cause))
}
