//! What a run says about the scored clips themselves: leakage, slices, flags and the dataset's summary.

use std::collections::{BTreeMap, BTreeSet};

use chorus_core::{Error, Key, Result, collect_all};
use chorus_dataset::{Clip, Leak, LeakCause};
use chorus_record::{ClipRow, DatasetInfo, LEAKAGE};

use super::Collected;
use crate::figures::Slicing;
use crate::plan::Plan;

const MAX_SLICES: usize = 1000;
/// The slice of clips whose cell is empty.
const BLANK: &str = "(blank)";

pub(super) fn check_slices(plan: &Plan) -> Result<()> {
    let check = |column: &str| {
        plan.dataset.require_column(column)?;
        let values: BTreeSet<_> = plan
            .recordings
            .readable
            .iter()
            .map(|recording| recording.clip.column(column))
            .collect();
        if values.len() > MAX_SLICES {
            let error = Error::input(format!("the column `{column}` has {} values", values.len()));
            return Err(error.help(format!("slice by a column with at most {MAX_SLICES}")));
        }
        Ok(())
    };
    let checks = plan.suite.slices.iter().enumerate().map(|(index, column)| {
        check(column).map_err(|error| plan.source.locate(error.at(index).at("slices")))
    });
    collect_all(checks).map(drop)
}

/// How each scored recording leaks from the splits that its model may have been trained on.
pub(super) fn leaks(plan: &Plan, collected: &Collected<'_>) -> Vec<Option<Leak>> {
    let has_model_per_fold = plan.has_model_per_fold();
    let mut folds: BTreeMap<Option<&String>, (Vec<usize>, Vec<&Clip>)> = BTreeMap::new();
    for (index, (recording, _)) in collected.scored.recordings.iter().enumerate() {
        let (indices, clips) =
            folds.entry(recording.clip.split.as_ref().filter(|_| has_model_per_fold)).or_default();
        indices.push(index);
        clips.push(&recording.clip);
    }
    let mut leaks = vec![None; collected.scored.recordings.len()];
    for (indices, clips) in folds.into_values() {
        indices
            .into_iter()
            .zip(plan.dataset.leakage(&clips))
            .for_each(|(index, leak)| leaks[index] = leak);
    }
    for ((recording, _), leak) in collected.scored.recordings.iter().zip(&mut leaks) {
        if let Some(model) = plan.learner_of(recording) {
            let (other, split) =
                (recording.clip.name.clone(), recording.clip.split.clone().unwrap_or_default());
            *leak = Some(Leak { cause: LeakCause::Learned(model.to_owned()), other, split });
        }
    }
    leaks
}

pub(super) fn slicings(
    plan: &Plan,
    collected: &Collected<'_>,
    leaks: &[Option<Leak>],
) -> Vec<Slicing> {
    let slicing = |column: &str, value: &dyn Fn(usize) -> String| {
        let values = collected
            .scored
            .kept
            .iter()
            .enumerate()
            .flat_map(|(recording, &units)| std::iter::repeat_n(value(recording), units));
        let of_recordings = (0..collected.scores.recordings.len()).map(value);
        Slicing { column: column.to_owned(), values: values.chain(of_recordings).collect() }
    };
    let cell = |recording: usize, column: &str| {
        collected.scored.recordings[recording]
            .0
            .clip
            .column(column)
            .filter(|cell| !cell.is_empty())
            .unwrap_or(BLANK)
            .to_owned()
    };
    let mut slicings: Vec<Slicing> = plan
        .suite
        .slices
        .iter()
        .map(|column| slicing(column, &|recording| cell(recording, column)))
        .collect();
    if leaks.iter().any(Option::is_some) {
        slicings.push(slicing(LEAKAGE, &|recording| {
            if leaks[recording].is_some() { "leaked" } else { "clean" }.to_owned()
        }));
    }
    slicings
}

pub(super) fn rows(collected: &Collected<'_>, leaks: &[Option<Leak>]) -> Vec<ClipRow> {
    let named = |clip: &Clip| ClipRow {
        file: clip.name.clone(),
        group: clip.group.clone(),
        split: clip.split.clone().unwrap_or_default(),
        ..ClipRow::default()
    };
    let scored =
        collected.scored.recordings.iter().zip(leaks).map(|((recording, facts), leak)| ClipRow {
            hash: recording.hash.to_string(),
            seconds: recording.has_audio().then_some(facts.seconds),
            sample_rate: recording.has_audio().then_some(recording.header.rate as usize),
            flags: facts.flags.join("; "),
            leak: leak.as_ref().map(Leak::to_string).unwrap_or_default(),
            ..named(&recording.clip)
        });
    let skipped = collected
        .scored
        .skipped
        .iter()
        .map(|file| ClipRow { skipped: file.cause.message().to_owned(), ..named(&file.clip) });
    scored.chain(skipped).collect()
}

pub(super) fn summarise(
    plan: &Plan,
    collected: &Collected<'_>,
    leaks: &[Option<Leak>],
) -> DatasetInfo {
    let (dataset, scored, units) = (&plan.dataset, &collected.scored, &collected.scores.units);
    let mut rest = &units[..];
    let mut contents: Vec<Key> = Vec::new();
    for ((recording, _), &count) in scored.recordings.iter().zip(&scored.kept) {
        let own = rest.split_off(..count).expect("each recording's units are there");
        let labels: Vec<_> = own
            .iter()
            .map(|unit| {
                (
                    unit.window,
                    unit.labels.iter().map(|&label| &dataset.classes[label]).collect::<Vec<_>>(),
                )
            })
            .collect();
        contents.push(Key::of((&recording.clip.id, recording.hash, dataset.channel, labels)));
    }
    // The same clips in another order are the same data.
    contents.sort_unstable();
    let heard = scored.recordings.iter().filter(|(recording, _)| recording.has_audio());
    let is_learned = |leak: &&Leak| matches!(leak.cause, LeakCause::Learned(_));
    DatasetInfo {
        task: Some(dataset.task),
        positive: dataset.positive.map(|class| dataset.classes[class].clone()),
        hash: Key::of(contents).hex(),
        clips: scored.recordings.len(),
        windows: dataset.has_windows().then_some(units.len()),
        groups: units.iter().map(|unit| &unit.group).collect::<BTreeSet<_>>().len(),
        seconds: heard.map(|(_, facts)| facts.seconds).sum(),
        classes_with_positive: units
            .iter()
            .flat_map(|unit| &unit.labels)
            .collect::<BTreeSet<_>>()
            .len(),
        skipped_clips: scored.skipped.len(),
        leaked_clips: leaks.iter().flatten().count(),
        learned_clips: leaks.iter().flatten().filter(is_learned).count(),
        ..crate::plan::describe_dataset(plan)
    }
}
