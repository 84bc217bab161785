//! Replacing a run's files in a folder that may also hold its owner's.
//!
//! A ledger lists what Chorus has put in the folder, and nothing else is ever removed or overwritten.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use chorus_core::files::{LEDGER, LEDGER_HEADING, stays_inside};
use chorus_core::{Result, StagedFolder};

use super::RUN_FILE;

/// Whether a run, finished or not, has been written to `folder`.
pub fn was_used(folder: &Path) -> bool {
    read_ledger(folder).is_some() || StagedFolder::is_unfinished(folder)
}

fn read_ledger(folder: &Path) -> Option<BTreeSet<String>> {
    let text = fs::read_to_string(folder.join(LEDGER)).ok()?;
    let names = text.strip_prefix(LEDGER_HEADING)?.lines();
    // Run folders are passed around, so a ledger must not reach outside its own, by `..` or a link.
    Some(names.filter(|name| stays_inside(folder, name)).map(str::to_owned).collect())
}

/// Moves the staged files into place, and removes the other earlier ones that are `outdated`.
pub fn replace(mut staging: StagedFolder<'_>, outdated: impl Fn(&str) -> bool) -> Result<()> {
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
        staging.set_aside(LEDGER);
    }
    removed.retain(|name| folder.join(name).is_file());
    removed.iter().for_each(|name| staging.remove(name));
    // Whatever else has a staged file's name is the owner's.
    staged.iter().filter(|name| !removed.contains(name)).for_each(|name| staging.set_aside(name));
    staging.publish(RUN_FILE)
}
