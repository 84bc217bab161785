//! Lays each system's classes over the dataset's, by name.

use std::collections::BTreeSet;

use chorus_core::{Result, Score, Task, Thresholds};
use chorus_dataset::{Dataset, Recordings};
use chorus_ensemble::ClassNames;
use chorus_model::System;

use crate::classes;

/// The columns of a run's scores.
#[derive(Debug, Clone)]
pub struct Columns {
    /// The dataset's classes. In a multi-class task, other classes that a system knows follow,
    /// because naming one of those is a wrong answer.
    pub classes: Vec<String>,
    /// How many of them are the dataset's.
    own: usize,
    positive: Option<usize>,
}

/// Where one system's scores go.
#[derive(Debug, Clone)]
pub struct Projection {
    /// For each column, the system's class of that name.
    sources: Vec<Option<usize>>,
    /// In a binary task, the positive class; every other column is its complement.
    positive: Option<usize>,
}

impl Columns {
    /// Refuses systems whose classes do not [fit](classes::check) the labels of the recordings.
    pub fn new<'a>(
        dataset: &Dataset,
        systems: &[System],
        recordings: impl IntoIterator<Item = &'a Recordings>,
    ) -> Result<Self> {
        let Self { mut classes, own, positive } = Self::of_dataset(dataset);
        classes::check(dataset, systems, recordings)?;
        if dataset.task == Task::Multiclass {
            let mut seen = BTreeSet::new();
            for system in systems {
                let spare = classes::spare(dataset, system).into_iter();
                classes.extend(spare.filter(|class| seen.insert(*class)).map(str::to_owned));
            }
        }
        Ok(Self { classes, own, positive })
    }

    /// The columns for a model that has exactly the dataset's classes, as one in training does.
    pub fn of_dataset(dataset: &Dataset) -> Self {
        Self {
            classes: dataset.classes.clone(),
            own: dataset.classes.len(),
            positive: dataset.positive.filter(|_| dataset.task == Task::Binary),
        }
    }

    /// For a system with these `classes`.
    pub fn projection(&self, classes: &[String]) -> Projection {
        // The dataset's classes choose first, so that another system's cannot take their columns.
        let (names, (own, others)) = (ClassNames::new(classes), self.classes.split_at(self.own));
        let mut sources = names.pair_with(own);
        let used: BTreeSet<usize> = sources.iter().flatten().copied().collect();
        let exact = |name: &String| {
            names.find(name).filter(|class| classes[*class] == *name && !used.contains(class))
        };
        sources.extend(others.iter().map(exact));
        Projection { positive: self.positive, sources }
    }
}

impl Projection {
    /// Keeps all of a system's `count` classes, in its own order.
    pub fn identity(count: usize) -> Self {
        Self { sources: (0..count).map(Some).collect(), positive: None }
    }

    pub fn column_count(&self) -> usize {
        self.sources.len()
    }

    /// The system's class in a column, if it has that one.
    pub fn source(&self, column: usize) -> Option<usize> {
        self.sources[column]
    }

    /// The system's own thresholds in the run's columns.
    pub fn thresholds(&self, system: &System) -> Thresholds {
        let own = |source: &Option<usize>| *system.thresholds()?.get((*source)?)?;
        self.sources.iter().map(own).collect()
    }

    /// Appends one row of the system's probabilities in the run's columns.
    pub fn append(&self, row: &[Score], scores: &mut Vec<Score>) {
        let score = |column: usize| self.sources[column].map_or(Score::ZERO, |source| row[source]);
        let columns = 0..self.sources.len();
        match self.positive {
            Some(positive) => scores.extend(columns.map(|column| {
                if column == positive { score(positive) } else { score(positive).complement() }
            })),
            None => scores.extend(columns.map(score)),
        }
    }
}
