//! Scoring saved predictions where only the dataset's labels are at hand.

use chorus_core::{Error, Result};
use chorus_dataset::{Dataset, Recordings};
use chorus_ensemble::Pooling;
use chorus_model::{Kind, System};

use crate::events;
use crate::suite::Suite;

pub(crate) const WARNING: &str = "the recordings are not here, so leaks were looked for by group alone, and the tables' times were not checked against the recordings' lengths";

/// Refuses a suite that cannot do without the audio of `recordings`, if that is not there.
pub(crate) fn check(
    suite: &Suite,
    dataset: &Dataset,
    systems: &[System],
    recordings: &Recordings,
) -> Result<()> {
    let clips = Vec::from_iter(recordings.readable.iter().map(|recording| &recording.clip));
    let Some(missing) = dataset.missing(&clips) else { return Ok(()) };
    let is_saved = |system: &System| system.models().is_empty();
    if !systems.iter().all(is_saved) || suite.active_learning.is_some() {
        return Err(missing);
    }
    let needs_lengths = |reason: String| {
        let cause = format!("the saved predictions need the recordings' lengths, because {reason}");
        Err(Error::join([missing, Error::input(cause)]).expect("there are two errors"))
    };
    if suite.scores_events() {
        // The audio would not help where the times are what is missing.
        events::check(dataset, systems, recordings)?;
        return needs_lengths("events are scored to the end of each".to_owned());
    }
    if dataset.tiles_windows() {
        return needs_lengths("the dataset's windows run to the end of each".to_owned());
    }
    // The silence after a list's last detection counts in all but the list's own maximum.
    let counts_silence = |system: &&System| {
        let is_direct = matches!(system.kind, Kind::Saved(_))
            && (dataset.has_windows() || system.pooling() == Pooling::Max);
        !is_direct && system.saved().iter().any(|saved| saved.is_list() && saved.is_timed())
    };
    match systems.iter().find(counts_silence) {
        Some(system) => needs_lengths(format!(
            "the scores of {} depend on how much follows the last detection",
            system.name
        )),
        None => Ok(()),
    }
}
