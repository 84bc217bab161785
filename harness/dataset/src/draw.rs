//! Seeded splits for data that comes without any.

use std::collections::{BTreeMap, HashMap};

use chorus_core::{Error, Result, Seed, Task, list_some};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::copy_cache::{CopyCache, stamped};
use crate::leakage::hashes_where;
use crate::stratify::{Group, deal};
use crate::{Clip, Dataset};

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DrawSpec {
    /// Each split's share of the clips.
    splits: BTreeMap<String, f64>,
    /// Whether every class is cut down to the size of the smallest.
    #[serde(default)]
    balance: bool,
    #[serde(default)]
    seed: u64,
}

impl DrawSpec {
    /// Gives each clip a split. A group stays whole, and copies of one sound are left out.
    pub fn apply(&self, dataset: &mut Dataset) -> Result<()> {
        self.check(dataset)?;
        drop_duplicates(dataset);
        let is_multilabel = dataset.task == Task::Multilabel;
        let order =
            |clip: &Clip| [&clip.group, &clip.id].map(|name| Seed(self.seed).derive(name).0);
        let mut clips: Vec<&mut Clip> = dataset.clips.iter_mut().collect();
        clips.sort_by_cached_key(|clip| order(clip));
        if self.balance {
            let smallest = count(clips.iter().map(|clip| clip.labels[0])).into_values().min();
            let mut room = vec![smallest.unwrap_or(0); dataset.classes.len()];
            clips.retain(|clip| {
                let room = &mut room[clip.labels[0]];
                std::mem::replace(room, room.saturating_sub(1)) > 0
            });
        }

        let mut members = Vec::from_iter(clips.chunk_by_mut(|one, next| one.group == next.group));
        let groups = members.iter().map(|clips| Group {
            clips: clips.len(),
            classes: count(clips.iter().flat_map(|clip| &clip.labels).copied())
                .into_iter()
                .collect(),
        });
        let (names, shares): (Vec<&String>, Vec<f64>) = self.splits.iter().unzip();
        let splits = deal(&Vec::from_iter(groups), &shares, is_multilabel);
        for (clips, split) in members.iter_mut().zip(splits) {
            clips.iter_mut().for_each(|clip| clip.split = Some(names[split].clone()));
        }
        dataset.clips.retain(|clip| clip.split.is_some());
        match self.splits.keys().find(|split| !dataset.splits().contains(&split.as_str())) {
            Some(empty) => Err(Error::input(format!("the split `{empty}` would be empty"))
                .help("raise its share; a group is never divided, so few groups give few splits")
                .at("splits")),
            None => Ok(()),
        }
    }

    fn check(&self, dataset: &Dataset) -> Result<()> {
        if !dataset.splits().is_empty() {
            let splits = list_some(dataset.splits(), 5);
            return Err(Error::input(format!("the data has splits of its own: {splits}"))
                .help("remove [draw]"));
        }
        let sum: f64 = self.splits.values().sum();
        if !(self.splits.values().all(|share| *share > 0.0) && (sum - 1.0).abs() < 0.011) {
            return Err(Error::input("the shares must be above 0 and sum to 1")
                .help("write them like { train = 0.6, validation = 0.2, test = 0.2 }")
                .at("splits"));
        }
        if self.balance && (dataset.task == Task::Multilabel || dataset.has_windows()) {
            return Err(Error::input(
                "classes can be balanced only where each clip has exactly one",
            )
            .help("remove `balance`")
            .at("balance"));
        }
        Ok(())
    }
}

fn count<T: Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// Keeps the first by id of the clips that have the same samples, or none if their labels differ.
fn drop_duplicates(dataset: &mut Dataset) {
    let clips = Vec::from_iter(&dataset.clips);
    let sketches = CopyCache::open(dataset).sketches(&stamped(&clips));
    let alike = count(sketches.iter().flatten());
    let hashes = hashes_where(&clips, &sketches, dataset.channel, |sketch| alike[&sketch] > 1);
    let (mut firsts, mut is_kept) = (HashMap::new(), vec![true; clips.len()]);
    let mut hashed = Vec::from_iter((0..clips.len()).filter(|&index| hashes[index].is_some()));
    hashed.sort_by_key(|&index| &clips[index].id);
    for index in hashed {
        let first = *firsts.entry(hashes[index]).or_insert(index);
        is_kept[index] = first == index;
        is_kept[first] &= clips[first].labels == clips[index].labels;
    }
    let dropped = is_kept.iter().filter(|is_kept| !**is_kept).count();
    if dropped > 0 {
        dataset.warnings.push(format!(
            "[draw] leaves out {dropped} clips that have the same samples as another"
        ));
    }
    let mut is_kept = is_kept.into_iter();
    dataset.clips.retain(|_| is_kept.next() == Some(true));
}
