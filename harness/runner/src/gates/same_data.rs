//! Whether two runs scored the same recordings.

use std::collections::BTreeSet;

use chorus_core::{Error, Result, list_some};
use chorus_record::{Run, RunInfo};

use crate::Plan;

/// `clips` are the later run's names and hashes.
fn data_mismatch(before: &Run, after: &RunInfo, clips: BTreeSet<(&str, String)>) -> Error {
    let earlier = clips_of(before);
    let different: BTreeSet<&str> =
        earlier.symmetric_difference(&clips).map(|(name, _)| *name).collect();
    let is_known = !earlier.is_empty() && !clips.is_empty();
    let name = |RunInfo { dataset, .. }: &RunInfo| {
        format!("{} clips of {} {}", dataset.clips, dataset.name, dataset.splits.join(", "))
            .trim()
            .to_owned()
    };
    let cause = match (name(&before.info), name(after)) {
        (before, after) if before == after => {
            format!("both have {after}, but the audio or the labels differ")
        }
        (before, after) => format!("the earlier has {before}, and the later {after}"),
    };
    let detail = match (is_known, different.is_empty()) {
        (true, false) => format!("; new, gone or changed are {}", list_some(different, 5)),
        (true, true) => "; the files are the same, so look at their labels and folders".to_owned(),
        (false, _) => String::new(),
    };
    Error::input(format!("the two runs are on other data: {cause}{detail}"))
        .help("run both on the same dataset and split; --no-gates makes a new baseline, and `bench compare --copies` pairs two copies of a dataset")
}

fn clips_of(run: &Run) -> BTreeSet<(&str, String)> {
    let scored = run.tables.clips.iter().filter(|clip| !clip.hash.is_empty());
    scored.map(|clip| (&*clip.file, clip.hash.clone())).collect()
}

/// Whether `run` used the same recordings as `info`, whose dataset hash covers audio but no labels.
fn has_same_audio(run: &Run, info: &RunInfo) -> bool {
    let hashes = run.tables.clips.iter().map(|clip| blake3::Hash::from_hex(&clip.hash).ok());
    match hashes.collect::<Option<Vec<_>>>() {
        _ if run.tables.clips.is_empty() => run.info.dataset.hash == info.dataset.hash,
        Some(hashes) => {
            let mut hashes: Vec<&[u8; 32]> = hashes.iter().map(blake3::Hash::as_bytes).collect();
            hashes.sort_unstable();
            chorus_core::Key::of(hashes).hex() == info.dataset.hash
        }
        // Skipped clips have no hash, so only their number can be checked here.
        None => run.tables.clips.len() == info.dataset.clips + info.dataset.skipped_clips,
    }
}

/// Refuses a baseline of other recordings before any work. Labels are checked once they are read.
pub(super) fn check_audio(baseline: &Run, plan: &Plan) -> Result<()> {
    let info = RunInfo { dataset: crate::plan::describe_dataset(plan), ..RunInfo::default() };
    let clips = plan.recordings.readable.iter().map(|own| (&*own.clip.name, own.hash.to_string()));
    if has_same_audio(baseline, &info) {
        Ok(())
    } else {
        Err(data_mismatch(baseline, &info, clips.collect()))
    }
}

pub(super) fn check_data(before: &Run, after: &Run) -> Result<()> {
    let is_same = match (before.tables.clips.is_empty(), after.tables.clips.is_empty()) {
        (false, true) => has_same_audio(before, &after.info),
        (true, false) => has_same_audio(after, &before.info),
        _ => before.info.dataset.hash == after.info.dataset.hash,
    };
    if is_same { Ok(()) } else { Err(data_mismatch(before, &after.info, clips_of(after))) }
}
