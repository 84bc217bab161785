//! Groups that may be one group in two spellings, such as `Site1` and `site_1`, or `8` and `08`.

use std::collections::{BTreeSet, HashMap};

use chorus_core::{Error, Result, list_some};

use crate::Clip;
use crate::dataset::spelling_key;

/// Refuses such groups across splits, where they would hide a leak. Returns a warning of the others.
pub(crate) fn check(clips: &[Clip]) -> Result<Option<String>> {
    let grouped = || clips.iter().filter(|clip| clip.group != clip.id);
    let mut alike: HashMap<String, Vec<&Clip>> = HashMap::new();
    grouped().for_each(|clip| alike.entry(key(&clip.group)).or_default().push(clip));
    let (mut across, mut within) = (BTreeSet::new(), BTreeSet::new());
    for clips in alike.values() {
        let first = clips[0];
        let Some(other) = clips.iter().find(|clip| clip.group != first.group) else { continue };
        let is_one_split = clips.iter().all(|clip| clip.split == first.split);
        let pairs = if is_one_split { &mut within } else { &mut across };
        pairs.insert(format!("`{}` and `{}`", first.group, other.group));
    }
    const REMEDY: &str = "if they are one group, spell it one way; if they are two, give them names that differ more";
    if !across.is_empty() {
        return Err(Error::input(format!(
            "groups in different splits differ only in spelling, which would hide a leak: {}",
            list_some(across, 10)
        ))
        .help(REMEDY));
    }
    Ok((!within.is_empty())
        .then(|| format!("these count as two groups: {}; {REMEDY}", list_some(within, 10))))
}

/// A group without its case, spaces, underscores, leading zeros and a spreadsheet's `.0`.
fn key(group: &str) -> String {
    let group = spelling_key(group);
    let whole = group.split_once('.').filter(|(whole, decimals)| {
        whole.parse::<i64>().is_ok() && decimals.bytes().all(|digit| digit == b'0')
    });
    let letters: Vec<char> = whole.map_or(&*group, |(whole, _)| whole).chars().collect();
    let mut key = String::new();
    for run in letters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let is_decimals = key.ends_with('.');
            key.extend(run.iter().skip_while(|digit| **digit == '0' && !is_decimals));
            // Keeps `1_11` apart from `11_1`.
            key.push('\0');
        } else {
            key.extend(run.iter().filter(|letter| !matches!(letter, '_' | ' ')));
        }
    }
    key
}
