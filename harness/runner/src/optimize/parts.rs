//! The tuning recordings, divided by group into those to choose on and those that certify.

use std::collections::{BTreeMap, HashMap};

use chorus_core::Seed;
use chorus_dataset::{Recording, Recordings};
use chorus_optimize::{Division, divide};

use super::answers::Bounded;
use crate::Plan;
use crate::held_out::HeldOut;
use crate::suite::optimize::OptimizeSpec;

pub struct Parts {
    pub division: Division,
    /// Both are empty if the groups are too few.
    pub choosing: Recordings,
    pub certifying: Recordings,
    /// Of clips that were left out, and of a group that is too large for the rest.
    pub warnings: Vec<String>,
    pub groups: usize,
    /// Each of the dataset's groups, and its index here.
    indices: HashMap<String, usize>,
}

impl Parts {
    pub fn new(plan: &Plan, HeldOut { recordings, warning }: HeldOut, spec: &OptimizeSpec) -> Self {
        let joined = joined_by_audio(&recordings.readable);
        let mut rows = BTreeMap::<&str, usize>::new();
        for recording in &recordings.readable {
            let seconds = recording.header.seconds().unwrap_or(0.0);
            *rows.entry(joined[recording.clip.group.as_str()]).or_default() +=
                Bounded::row_count(plan, seconds);
        }
        let groups = Vec::from_iter(rows);
        let index = |name: &str| groups.partition_point(|(other, _)| *other < name);
        let indices: HashMap<String, usize> =
            joined.iter().map(|(group, name)| ((*group).to_owned(), index(name))).collect();
        let division = divide(&groups, spec.max_changed, Seed(plan.suite.seed));

        let (mut choosing, mut certifying) = (Recordings::default(), Recordings::default());
        if let Division::Parts { is_for_choice, .. } = &division {
            let is_for_choice = |own: &Recording| is_for_choice[indices[&own.clip.group]];
            (choosing.readable, certifying.readable) =
                recordings.readable.iter().cloned().partition(is_for_choice);
            certifying.skipped.clone_from(&recordings.skipped);
        }
        let too_large = too_large_group(&groups).filter(|_| choosing.readable.is_empty());
        let warnings = warning.into_iter().chain(too_large).collect();
        Self { division, choosing, certifying, warnings, groups: groups.len(), indices }
    }

    pub fn group_of(&self, recording: &Recording) -> usize {
        self.indices[&recording.clip.group]
    }

    pub fn recordings(&self) -> impl Iterator<Item = &Recording> {
        self.choosing.readable.iter().chain(&self.certifying.readable)
    }

    /// Says how many groups are needed, if these are too few.
    pub fn shortage(&self, spec: &OptimizeSpec) -> Option<String> {
        let Division::TooFew { needed, .. } = self.division else { return None };
        Some(format!(
            "`max_changed = {}` needs about {needed} recording groups to tune on, and there are {}, so [optimize] will write the original",
            spec.max_changed, self.groups
        ))
    }
}

/// The bound allows for an unseen group as large as the largest, so one such group can need thousands more.
fn too_large_group(groups: &[(&str, usize)]) -> Option<String> {
    const TIMES_THE_OTHERS: usize = 5;
    let (name, rows) = *groups.iter().max_by_key(|(_, rows)| *rows)?;
    let all: usize = groups.iter().map(|(_, rows)| rows).sum();
    (rows * (groups.len() - 1) > TIMES_THE_OTHERS * (all - rows)).then(|| {
        format!("the group `{name}` holds {rows} of the {all} answers to tune on; far fewer groups would do if it were cut down to the others' size")
    })
}

/// For each group, the first in name of those with which copies of a file join it. A copy is no
/// further evidence, and must not be on both sides.
fn joined_by_audio(recordings: &[Recording]) -> HashMap<&str, &str> {
    fn root<'a>(parents: &HashMap<&'a str, &'a str>, mut group: &'a str) -> &'a str {
        while parents[group] != group {
            group = parents[group];
        }
        group
    }
    let (mut parents, mut first_with_audio) = (HashMap::new(), HashMap::new());
    for recording in recordings {
        let group = recording.clip.group.as_str();
        parents.entry(group).or_insert(group);
        let other = *first_with_audio.entry(recording.hash).or_insert(group);
        let (one, other) = (root(&parents, group), root(&parents, other));
        parents.insert(one.max(other), one.min(other));
    }
    parents.keys().map(|group| (*group, root(&parents, group))).collect()
}
