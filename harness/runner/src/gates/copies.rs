//! Pairing two copies of a dataset, such as one in WAV and one in Ogg, by the clips' names.

use std::collections::{BTreeSet, HashMap};

use chorus_core::{Error, Result, list_some};
use chorus_record::Run;

fn without_extension(file: &str) -> &str {
    match file.rsplit_once('.') {
        Some((stem, extension)) if !extension.contains('/') => stem,
        _ => file,
    }
}

fn without_folder(file: &str) -> &str {
    without_extension(file.rsplit('/').next().unwrap_or(file))
}

/// Each scored file by its `key`; an error if two files share one.
fn by_key(run: &Run, key: fn(&str) -> &str) -> Result<HashMap<&str, &str>> {
    let mut files = HashMap::new();
    for file in run.scores.units.iter().map(|unit| unit.file.as_str()) {
        if let Some(other) = files.insert(key(file), file).filter(|other| *other != file) {
            return Err(Error::input(format!(
                "{other} and {file} have one name, so neither can be paired with its copy"
            ))
            .help("rename one of them in both copies"));
        }
    }
    Ok(files)
}

/// The later run's file for each of the earlier run's.
fn pair(before: &Run, after: &Run, key: fn(&str) -> &str) -> Result<HashMap<String, String>> {
    let (earlier, later) = (by_key(before, key)?, by_key(after, key)?);
    let lonely = [(&earlier, &later), (&later, &earlier)].into_iter().flat_map(|(own, other)| {
        own.iter().filter(|(key, _)| !other.contains_key(*key)).map(|(_, file)| *file)
    });
    let lonely: BTreeSet<&str> = lonely.collect();
    if !lonely.is_empty() {
        let cause = format!("the other run has no copy of {}", list_some(lonely, 5));
        return Err(Error::input(cause)
            .help("copies pair by their names without the extension; run both on the same split"));
    }
    Ok(earlier.iter().map(|(key, file)| ((*file).to_owned(), later[key].to_owned())).collect())
}

/// Gives the earlier run's clips the names, groups and hashes of their copies in the later run.
/// Their labels and windows are left as they are, and so must still agree.
pub(super) fn rename_as(before: &mut Run, after: &Run) -> Result<()> {
    if before.scores.units.is_empty() || after.scores.units.is_empty() {
        return Err(Error::input("only runs that score against labels have clips to pair")
            .help("compare two runs of a suite with `metrics`"));
    }
    let copies = pair(before, after, without_extension)
        .or_else(|error| pair(before, after, without_folder).map_err(|_| error))?;
    let groups: HashMap<&str, &str> =
        after.scores.units.iter().map(|unit| (&*unit.file, &*unit.group)).collect();
    for unit in &mut before.scores.units {
        unit.file.clone_from(&copies[&unit.file]);
        groups[&*unit.file].clone_into(&mut unit.group);
    }
    for recording in &mut before.scores.recordings {
        if let Some(copy) = copies.get(&recording.file) {
            recording.file.clone_from(copy);
            groups[&**copy].clone_into(&mut recording.group);
        }
    }
    for row in &mut before.tables.slice_members {
        if let Some(copy) = copies.get(&row.file) {
            row.file.clone_from(copy);
        }
    }
    before.tables.clips.clone_from(&after.tables.clips);
    before.info.dataset.hash.clone_from(&after.info.dataset.hash);
    Ok(())
}
