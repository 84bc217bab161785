//! What a model learns from: the recipe's dataset, further datasets, and unlabelled audio.

use std::collections::BTreeSet;

use chorus_core::files::display_path;
use chorus_core::written::{OneOrMany, SplitName};
use chorus_core::{Activation, Error, Key, Result, Span, TomlSource, list_some};
use chorus_dataset::{Clip, Dataset, Recording, Recordings};
use chorus_ensemble::ClassNames;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Splits;
use super::splits::learned_splits;

/// A further dataset to learn from. Its classes are matched to the model's by name.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoreDataSpec {
    pub dataset: String,
    /// Its splits to learn from.
    #[serde(default)]
    pub train: OneOrMany<SplitName>,
}

/// A [`MoreDataSpec`] with its dataset read, or a folder of unlabelled audio.
pub(super) struct MoreData {
    pub dataset: Dataset,
    splits: Vec<String>,
}

impl MoreData {
    /// Errors name their key within the table.
    pub fn read(spec: &MoreDataSpec, source: &TomlSource) -> Result<Self> {
        let path = source.resolve(&spec.dataset);
        if source.table_in_memory(&spec.dataset).is_none() && !path.is_file() {
            let error = Error::input(format!("there is no dataset file {}", display_path(&path)));
            return Err(error
                .help("check the path, which is relative to the recipe")
                .at("dataset"));
        }
        let dataset = chorus_model::read_dataset(&spec.dataset, source)?;
        Ok(Self { splits: learned_splits(&dataset, &spec.train)?, dataset })
    }

    pub fn unlabelled(written: &str, source: &TomlSource, own: &Dataset) -> Result<Self> {
        Ok(Self { dataset: own.unlabelled_like(&source.resolve(written))?, splits: Vec::new() })
    }
}

/// The recordings that one job learns from, of one dataset.
pub(super) struct TrainingSet<'a> {
    pub dataset: &'a Dataset,
    pub recordings: Recordings,
    /// For each of the dataset's classes, the model's class of that name.
    classes: Vec<Option<usize>>,
    /// What was left out of it, for the user.
    pub notices: Vec<String>,
}

/// An example's labels, in the model's classes.
#[derive(Debug, Clone, Default)]
pub(super) struct ExampleLabels {
    /// Each class that it holds, with its target.
    pub targets: Vec<(usize, f32)>,
    /// Those that are not secondary, by which it is sampled.
    pub primary: Vec<usize>,
}

impl<'a> TrainingSet<'a> {
    /// Of the recipe's own dataset, whose classes are the model's.
    pub fn own(dataset: &'a Dataset, splits: &Splits) -> Result<Self> {
        Ok(Self {
            dataset,
            recordings: Recordings::select(dataset, &splits.train)?,
            classes: (0..dataset.classes.len()).map(Some).collect(),
            notices: Vec::new(),
        })
    }

    /// Without the recordings that would leak into a split of `own` that is not learned from.
    pub fn more(more: &'a MoreData, own: &Dataset, splits: &Splits) -> Result<Self> {
        let dataset = &more.dataset;
        let mut recordings = Recordings::select(dataset, &more.splits)?;
        let clips = Vec::from_iter(recordings.readable.iter().map(|recording| &recording.clip));
        let leaks = own.leaks_into(&clips, &splits.train);
        let leaking = remove_leaks(&mut recordings, leaks);
        let mut notices = Vec::new();
        if !leaking.is_empty() {
            let notice = format!(
                "{} recordings of {} would leak into splits of {} that are held out",
                leaking.len(),
                dataset.name,
                own.name
            );
            let leaking = list_some(leaking, 3);
            if recordings.readable.is_empty() {
                return Err(Error::input(format!("all {notice}: {leaking}"))
                    .help("name other recordings; if two datasets only happen to share their groups' names, rename one's"));
            }
            notices.push(format!("{notice}, and are left out: {leaking}"));
        }
        let classes = ClassNames::new(&own.classes).pair_with(&dataset.classes);
        let labels = recordings.readable.iter().flat_map(|recording| &recording.clip.labels);
        let unknown = BTreeSet::from_iter(
            labels.filter(|label| classes[**label].is_none()).map(|label| &dataset.classes[*label]),
        );
        if !unknown.is_empty() {
            notices.push(format!(
                "{} has {} classes that {} lacks, whose labels are dropped (`labels.map` in its file renames them): {}",
                dataset.name,
                unknown.len(),
                own.name,
                list_some(unknown, 5)
            ));
        }
        Ok(Self { dataset, recordings, classes, notices })
    }

    /// The `labels` of a clip, or of a `window` of it. `None` if it has none of the model's classes
    /// and `activation` needs one.
    pub fn labels_of(
        &self,
        (clip, window): (&Clip, Option<Span>),
        labels: &[usize],
        activation: Activation,
        secondary_weight: Option<f32>,
    ) -> Option<ExampleLabels> {
        let mut own = ExampleLabels::default();
        for &label in labels {
            let Some(class) = self.classes[label] else { continue };
            if clip.is_secondary(label, window) {
                own.targets.push((class, secondary_weight.unwrap_or(1.0)));
            } else {
                own.targets.push((class, 1.0));
                own.primary.push(class);
            }
        }
        let has_a_class = own.targets.iter().any(|(_, target)| *target > 0.0);
        (has_a_class || activation == Activation::Sigmoid).then_some(own)
    }

    /// The line that tells of `count` examples for which [`Self::labels_of`] gave nothing.
    pub fn left_out(&self, count: usize) -> Option<String> {
        (count > 0).then(|| format!(
            "{count} examples of {} have none of the model's classes, which a softmax needs, and are left out",
            self.dataset.name
        ))
    }

    /// A digest of each recording's secondary labels, in each of its windows.
    pub fn secondary_key(&self) -> Key {
        let of_recording = |Recording { clip, header, .. }: &Recording| {
            let flags = |window, labels: &[usize]| {
                Vec::from_iter(labels.iter().map(|label| clip.is_secondary(*label, window)))
            };
            match self.dataset.windows(clip, header.seconds().unwrap_or(0.0)) {
                Some(all) => all.iter().flat_map(|(span, own)| flags(Some(*span), own)).collect(),
                None => flags(None, &clip.labels),
            }
        };
        Key::of(Vec::from_iter(self.recordings.readable.iter().map(of_recording)))
    }
}

/// Takes out the recordings that have a leak, and describes each.
pub(super) fn remove_leaks(
    recordings: &mut Recordings,
    leaks: Vec<Option<chorus_dataset::Leak>>,
) -> Vec<String> {
    let mut leaks = leaks.into_iter();
    let mut removed = Vec::new();
    recordings.readable.retain(|recording| {
        let leak = leaks.next().flatten();
        removed.extend(leak.iter().map(|leak| format!("{}: {leak}", recording.clip.name)));
        leak.is_none()
    });
    removed
}
