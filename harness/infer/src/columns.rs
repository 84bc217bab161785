//! Lays each system's classes over the dataset's, by name.

use std::collections::{BTreeSet, HashMap};

use chorus_core::{Error, Result, Score, Task, Thresholds, collect_all, list_some, nearest};
use chorus_dataset::{Dataset, Recordings};
use chorus_model::System;

/// The columns of a run's scores.
#[derive(Debug, Clone)]
pub struct Columns {
    /// The dataset's classes. In a multi-class task, other classes that a system knows follow,
    /// because naming one of those is a wrong answer.
    pub classes: Vec<String>,
    positive: Option<usize>,
}

/// Where one system's scores go.
#[derive(Debug, Clone)]
pub struct Projection {
    /// For each column, the system's class of that name.
    sources: Vec<Option<usize>>,
    /// In a binary task, the system's positive class; every other column is its complement.
    positive: Option<(usize, usize)>,
}

impl Columns {
    /// Refuses systems that lack a label of the recordings.
    pub fn new<'a>(
        dataset: &Dataset,
        systems: &[System],
        recordings: impl IntoIterator<Item = &'a Recordings>,
    ) -> Result<Self> {
        let Self { mut classes, positive } = Self::of_dataset(dataset);
        let needed: BTreeSet<usize> = match positive {
            Some(positive) => [positive].into(),
            None => recordings
                .into_iter()
                .flat_map(|set| &set.readable)
                .flat_map(|recording| recording.clip.labels.iter().copied())
                .collect(),
        };
        collect_all(systems.iter().map(|system| check_labels(dataset, &needed, system)))?;
        if dataset.task == Task::Multiclass {
            let mut seen: BTreeSet<&String> = dataset.classes.iter().collect();
            classes.extend(
                systems
                    .iter()
                    .flat_map(|system| system.classes.iter())
                    .filter(|class| seen.insert(class))
                    .cloned(),
            );
        }
        Ok(Self { classes, positive })
    }

    /// The columns for a model that has exactly the dataset's classes, as one in training does.
    pub fn of_dataset(dataset: &Dataset) -> Self {
        Self {
            classes: dataset.classes.clone(),
            positive: dataset.positive.filter(|_| dataset.task == Task::Binary),
        }
    }

    /// For a system with these `classes`.
    pub fn projection(&self, classes: &[String]) -> Projection {
        let own: HashMap<&String, usize> = classes.iter().zip(0..).collect();
        let sources: Vec<Option<usize>> =
            self.classes.iter().map(|class| own.get(class).copied()).collect();
        Projection {
            positive: self.positive.and_then(|column| Some((column, sources[column]?))),
            sources,
        }
    }
}

impl Projection {
    /// The system's own thresholds in the run's columns.
    pub fn thresholds(&self, system: &System) -> Thresholds {
        let own = |source: &Option<usize>| *system.thresholds()?.get((*source)?)?;
        self.sources.iter().map(own).collect()
    }

    /// Appends one row of the system's probabilities in the run's columns.
    pub fn append(&self, row: &[Score], scores: &mut Vec<Score>) {
        match self.positive {
            Some((positive, source)) => scores.extend((0..self.sources.len()).map(|column| {
                if column == positive { row[source] } else { row[source].complement() }
            })),
            None => scores.extend(
                self.sources.iter().map(|source| source.map_or(Score::ZERO, |source| row[source])),
            ),
        }
    }
}

fn check_labels(dataset: &Dataset, needed: &BTreeSet<usize>, system: &System) -> Result<()> {
    const MAX_NAMED: usize = 20;
    let own: BTreeSet<&String> = system.classes.iter().collect();
    let missing: Vec<&String> = needed
        .iter()
        .map(|&class| &dataset.classes[class])
        .filter(|class| !own.contains(class))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    let spare = || {
        system
            .classes
            .iter()
            .filter(|class| dataset.classes.binary_search(class).is_err())
            .map(String::as_str)
    };
    let described = missing.iter().enumerate().map(|(index, label)| {
        match (index < MAX_NAMED).then(|| nearest(label, spare())).flatten() {
            Some(near) => format!("`{label}` (is it `{near}`?)"),
            None => format!("`{label}`"),
        }
    });
    let error = Error::input(format!(
        "{} lacks {} of {}'s labels: {}",
        system.name,
        missing.len(),
        dataset.name,
        list_some(described, MAX_NAMED)
    ));
    Err(error.in_file(&system.path).help("rename them with `label_map` in the model card or `labels.map` in the dataset file, or leave them out there with `labels.ignore`"))
}
